"""The same client for programs without an event loop. It runs one in a thread, so other threads can share it."""

import asyncio
import functools
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Concatenate, Self

from rushes.client.rest import AsyncClient


def _call[**P, T](method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate[Client, P], T]:
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(method(self._client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _iterate[**P, T](
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T]],
) -> Callable[Concatenate[Client, P], Iterator[T]]:
    def iterate(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._client, *args, **kwargs)
        try:
            while (item := self._run(anext(items, None))) is not None:
                yield item
        finally:
            if not self._loop.is_closed():
                self._run(items.aclose())

    functools.update_wrapper(iterate, method)
    return iterate


class Client:
    """Use it with `with`, or call `close` at the end."""

    def __init__(self, url: str | None = None, token: str | None = None, on_behalf_of: str | None = None) -> None:
        self._client = AsyncClient(url, token, on_behalf_of)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="rushes-client", daemon=True)
        self._thread.start()
        self._run(self._client.__aenter__())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._run(self._client.__aexit__())
        self._run(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run[T](self, job: Awaitable[T]) -> T:
        async def wait() -> T:
            return await job

        future = asyncio.run_coroutine_threadsafe(wait(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    create = _call(AsyncClient.create)
    submit = _call(AsyncClient.submit)
    record = _call(AsyncClient.record)
    stop = _call(AsyncClient.stop)
    upload = _call(AsyncClient.upload)
    ticket = _call(AsyncClient.ticket)
    direct_upload = _call(AsyncClient.direct_upload)
    complete_upload = _call(AsyncClient.complete_upload)
    get = _call(AsyncClient.get)
    assets = _iterate(AsyncClient.assets)
    follow = _iterate(AsyncClient.follow)
    wait = _call(AsyncClient.wait)
    events = _call(AsyncClient.events)
    approve = _call(AsyncClient.approve)
    reject = _call(AsyncClient.reject)
    cancel = _call(AsyncClient.cancel)
    retry = _call(AsyncClient.retry)
    withdraw = _call(AsyncClient.withdraw)
    delete = _call(AsyncClient.delete)
    update = _call(AsyncClient.update)
    reencode = _call(AsyncClient.reencode)
    replace_caption = _call(AsyncClient.replace_caption)
    replace_poster = _call(AsyncClient.replace_poster)
    batch = _call(AsyncClient.batch)
    approve_batch = _call(AsyncClient.approve_batch)
    retry_matching = _call(AsyncClient.retry_matching)
    usage = _call(AsyncClient.usage)
    fleet = _call(AsyncClient.fleet)
    create_key = _call(AsyncClient.create_key)
    keys = _call(AsyncClient.keys)
    revoke_key = _call(AsyncClient.revoke_key)
    create_webhook = _call(AsyncClient.create_webhook)
    webhooks = _call(AsyncClient.webhooks)
    delete_webhook = _call(AsyncClient.delete_webhook)
    deliveries = _call(AsyncClient.deliveries)
    resend = _call(AsyncClient.resend)
    policy = _call(AsyncClient.policy)
    reopen = _call(AsyncClient.reopen)
    report = _call(AsyncClient.report)
    hold = _call(AsyncClient.hold)
    lift_hold = _call(AsyncClient.lift_hold)
    schedule = _call(AsyncClient.schedule)
    playback = _call(AsyncClient.playback)
    publishing = _call(AsyncClient.publishing)
    pause = _call(AsyncClient.pause)
    resume = _call(AsyncClient.resume)
    functions = _call(AsyncClient.functions)
    call = _call(AsyncClient.call)
    findings = _call(AsyncClient.findings)
    function_file = _call(AsyncClient.function_file)
    flows = _call(AsyncClient.flows)
    start_flow = _call(AsyncClient.start_flow)
    runs = _iterate(AsyncClient.runs)
    get_run = _call(AsyncClient.get_run)
    get_step = _call(AsyncClient.get_step)
    wait_for_run = _call(AsyncClient.wait_for_run)
    resume_run = _call(AsyncClient.resume_run)
    cancel_run = _call(AsyncClient.cancel_run)
    rerun = _call(AsyncClient.rerun)
    delete_run = _call(AsyncClient.delete_run)
