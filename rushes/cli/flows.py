"""The commands on flows and their runs."""

import json
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from rushes.cli.frame import FAILED, Json, answer, command, connect
lazy from rushes.cli.flow_display import finish, show_runs, show_step
lazy from rushes.cli.flow_files import faults_in, new_run
lazy from rushes.flows.schema import json_schema

app = typer.Typer(help="Check and run flows, and steer their runs.", no_args_is_help=True)
RunId = Annotated[str, typer.Argument(metavar="RUN")]
Wait = Annotated[bool, typer.Option(help="Until the run has ended. Then exit 0 only if it succeeded.")]


@app.command()
@command
async def check(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", exists=True, dir_okay=False)] = None,
    hook: Annotated[str | None, typer.Option(help="Check it for this hook too.")] = None,
    as_json: Json = False,
) -> int:
    """Name each fault with its line. Without files, check the flows' folder and the policy's hooks."""
    checked, faults = await faults_in(files or [], hook)
    listed = [dict(zip(("file", "line", "message"), each, strict=True)) for each in faults]
    lines = list(map(str, faults)) or [f"No faults in {', '.join(checked)}."]
    answer({"ok": not faults, "faults": listed}, lines, as_json)
    return FAILED if faults else 0


@app.command()
def schema() -> None:
    """Print the JSON Schema of flows, for editors."""
    print(json.dumps(json_schema(), indent=2))


@app.command()
@command
async def run(
    flow: Annotated[str, typer.Argument(metavar="FILE|NAME")],
    given: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="JSON, text or @FILE. Can be repeated.")
    ] = None,
    asset: Annotated[str | None, typer.Option(metavar="ID", help="The asset that its functions read.")] = None,
    priority: Annotated[int, typer.Option(min=1, max=5)] = 3,
    wait: Wait = True,
    as_json: Json = False,
) -> int:
    """Run a flow alone, on the running stack."""
    request = new_run(flow, given or [], asset_id=asset, priority=priority)
    async with connect() as client:
        return await finish(client, await client.start_flow(request), wait, as_json)


@app.command("list")
@command
async def list_flows(as_json: Json = False) -> None:
    """List the operator's flows, as the gateway has them."""
    async with connect() as client:
        found = await client.flows()
    lines = (f"{f.name:<24} {f.version or 'faulty':<12}  {' '.join(f.faults) or f.description}" for f in found)
    answer({"flows": found}, lines, as_json)


@app.command()
@command
async def runs(
    flow: str | None = None,
    state: Annotated[str | None, typer.Option(help="running, waiting, succeeded, failed or cancelled.")] = None,
    asset: Annotated[str | None, typer.Option(metavar="ID")] = None,
    parent: Annotated[str | None, typer.Option(metavar="RUN", help="List its sub-flows.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    found = []
    async with (
        connect() as client,
        aclosing(client.runs(flow=flow, state=state, asset_id=asset, parent=parent)) as all_,
    ):
        async for each in all_:
            found.append(each)
            if len(found) == limit:
                break
    show_runs(found, as_json)


@app.command()
@command
async def status(
    run_id: RunId,
    step: Annotated[str | None, typer.Option(help="Show this step's output and log.")] = None,
    wait: Wait = False,
    as_json: Json = False,
) -> int:
    """Show a run and its steps."""
    async with connect() as client:
        if not step:
            return await finish(client, await client.get_run(run_id), wait, as_json)
        show_step(await client.get_step(run_id, step), as_json)
    return 0


@app.command()
@command
async def resume(
    run_id: RunId,
    choice: Annotated[str, typer.Argument(metavar="[ANSWER]", help="One of the step's choices, if it has any.")] = "",
    step: Annotated[str | None, typer.Option(help="Needed if several steps wait.")] = None,
    wait: Wait = False,
    as_json: Json = False,
) -> int:
    """Answer a step that waits for a person, or cut a timer short."""
    async with connect() as client:
        return await finish(client, await client.resume_run(run_id, choice, step), wait, as_json)


@app.command()
@command
async def cancel(run_id: RunId, as_json: Json = False) -> int:
    """Stop a run. An asset that waits for it is suspended."""
    async with connect() as client:
        return await finish(client, await client.cancel_run(run_id), False, as_json)


@app.command()
@command
async def rerun(
    run_id: RunId,
    latest: Annotated[bool, typer.Option("--latest", help="Start afresh with the flow as it is now.")] = False,
    wait: Wait = False,
    as_json: Json = False,
) -> int:
    """Go on from the step that failed."""
    async with connect() as client:
        return await finish(client, await client.rerun(run_id, latest), wait, as_json)


@app.command()
@command
async def delete(run_id: RunId, as_json: Json = False) -> None:
    """Erase a run that is about no asset, with its outputs."""
    async with connect() as client:
        await client.delete_run(run_id)
    answer({"id": run_id, "deleted": True}, [f"Deleted {run_id}."], as_json)
