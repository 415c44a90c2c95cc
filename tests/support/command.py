"""The `rushes` command in the test's own process, which saves starting one."""

import asyncio

from structlog.testing import capture_logs
from typer.testing import CliRunner

from workers.main import app


async def invoke(*words, status=0, **options):
    with capture_logs():  # a stack's, which would land in the command's output
        done = await asyncio.to_thread(CliRunner().invoke, app, list(map(str, words)), **options)
    assert done.exit_code == status, (done.output, done.exception)
    return done
