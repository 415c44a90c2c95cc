import asyncio

import pytest

from rushes.tasks import bounded, first_of


async def test_a_race_that_is_collected_runs_no_more_code():
    """Python closes the coroutines of an abandoned workflow run in whichever thread collects them."""
    job = asyncio.get_running_loop().create_future()
    race = first_of(job)
    race.send(None)
    race.close()
    assert not job.cancelled()


async def test_a_failure_begins_no_more_work_and_abandons_none():
    done = []

    async def write(number):
        await asyncio.sleep(0.01 * number)
        if number in (0, 2):
            raise OSError(number)
        done.append(number)

    with pytest.raises(OSError, match="0"):
        await bounded(range(9), 4, write)
    assert done == [1, 3]
