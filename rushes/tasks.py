"""Running coroutines side by side, so that none outlives its caller."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any


async def together(*jobs: Awaitable[Any]) -> list[Any]:
    """Like gather, but a failure or a cancel stops the other jobs and waits for them to end.

    Unlike a TaskGroup it raises the first error as it is, and cancels in a fixed order, as workflows must.
    """
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        # Shielded, so that a job which swallows its cancel cannot swallow the caller's.
        return await asyncio.gather(*map(asyncio.shield, tasks))
    except Exception, asyncio.CancelledError:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def first_of(*jobs: Awaitable[Any]) -> Any:
    """The outcome of the job that ends first. The others are stopped and waited for, and theirs is dropped."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    ended: asyncio.Queue[asyncio.Future[Any]] = asyncio.Queue()
    for task in tasks:
        task.add_done_callback(ended.put_nowait)

    async def stop() -> None:
        for task in tasks:
            task.cancel()
        await together(asyncio.gather(*tasks, return_exceptions=True))

    # Not `finally`: that also runs when an abandoned run is collected, which can be inside another workflow.
    try:
        first = await ended.get()
    except asyncio.CancelledError:
        await stop()
        raise
    await stop()
    return first.result()


async def wait_at_most(seconds: float, job: Awaitable[object]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await job


async def bounded[T, R](items: Iterable[T], width: int, work: Callable[[T], Awaitable[R]]) -> list[R]:
    """Apply `work` to the items in order, `width` at a time. The results keep the items' order.

    After a failure nothing more is begun, but what is under way may end: a store can carry out a write that was
    abandoned, and do so after the sweep that should have erased it.
    """
    queue = list(enumerate(items))
    pending = iter(queue)
    results: dict[int, R] = {}
    failures: list[Exception] = []

    async def lane() -> None:
        try:
            for index, item in takewhile(lambda _: not failures, pending):
                results[index] = await work(item)
        except Exception as error:
            failures.append(error)

    await together(*(lane() for _ in range(min(width, len(queue)))))
    if failures:
        raise failures[0]
    return [results[index] for index, _ in queue]
