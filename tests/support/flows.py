"""A stack with functions and a flows' folder, and waiting for runs."""

import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from rushes.client import NewRun
from tests.support.stack import eventually, running_stack

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples/flows"


@asynccontextmanager
async def flow_stack(home, slots=2, **functions):
    functions["probe"] = {"python": f"{TESTS}/flows/probe.py:probe", "slots": slots}
    shutil.copytree(EXAMPLES, home / "flows")
    (home / "config.yaml").write_text(yaml.safe_dump({"functions": functions}))
    async with running_stack(home, config=home / "config.yaml") as stack:

        async def announced():
            return set(functions) <= {each.name for each in await stack.service.functions.known()}

        await eventually(announced)
        yield stack


def install(stack, name, text):
    (stack.settings.flows_folder / f"{name}.yaml").write_text(text)
    return name


async def start(stack, text, given=None, **files):
    return await stack.client.start_flow(NewRun(flow="main", files={"main": text, **files}, input=given or {}))


async def finish(stack, text, given=None, **files):
    return await stack.client.wait_for_run((await start(stack, text, given, **files)).id)


async def run_when(stack, run, test):
    async def look():
        return test(now := await stack.client.get_run(run.id)) and now

    return await eventually(look)


async def listed(stack, **filters):
    """The newest run that matches, once there is one."""

    async def look():
        return [run async for run in stack.client.runs(**filters)]

    return await stack.client.get_run((await eventually(look))[0].id)


def states(run):
    return {step.name: step.state for step in run.steps}


def step(run, name):
    return next(step for step in run.steps if step.name == name)
