import asyncio

from rushes.tasks import first_of


async def test_a_race_that_is_collected_runs_no_more_code():
    """Python closes the coroutines of an abandoned workflow run in whichever thread collects them."""
    job = asyncio.get_running_loop().create_future()
    race = first_of(job)
    race.send(None)
    race.close()
    assert not job.cancelled()
