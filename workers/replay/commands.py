"""`rushes history` and `rushes replay`. They talk to Temporal itself, as workers do."""

import json
from pathlib import Path
from typing import Annotated

import typer
lazy from temporalio.client import WorkflowHistory

from rushes.cli.frame import FAILED, Json, command, printable
lazy from rushes.logs import configure_logs
lazy from rushes.settings import load_settings
lazy from rushes.temporal import connect
lazy from workers.replay import checking
lazy from workers.replay.histories import as_document, fetch_runs, files_at, read_runs, write_document

app = typer.Typer()


async def _fetched(workflow_id: str) -> list[WorkflowHistory]:
    return await fetch_runs(await connect(load_settings()), workflow_id)


@app.command()
@command
async def history(
    workflow_id: Annotated[str, typer.Argument(metavar="ID", help="An asset's, or any workflow's.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Compressed, if it ends in .gz.")] = None,
    as_json: Json = False,
) -> None:
    """Export the runs of an asset and of its child workflows, as JSON."""
    runs = await _fetched(workflow_id)
    if not out:
        return print(json.dumps(as_document(runs), indent=1))
    write_document(as_document(runs), out)
    return print(json.dumps({"file": str(out), "runs": len(runs)}) if as_json else f"Runs in {out}: {len(runs)}")


@app.command()
@command
async def replay(
    sources: Annotated[list[str], typer.Argument(metavar="ID|FILE|FOLDER...")], as_json: Json = False
) -> int:
    """Check that this code can carry on these runs, and say where it cannot. Exit 1 if so."""
    configure_logs("critical")
    results = []
    for source in sources:
        is_file = (path := Path(source)).exists() or path.suffix in (".json", ".gz")
        for name in map(str, files_at(path)) if is_file else [source]:
            runs = read_runs(Path(name)) if is_file else await _fetched(name)
            results += [(name, run) for run in await checking.replay(runs)]
    parted = sum(bool(run.parting) for _, run in results)
    if as_json:
        found = [{"source": name, **run.model_dump(mode="json")} for name, run in results]
        print(json.dumps({"ok": not parted, "runs": found}, indent=2))
    else:
        for name, run in results:
            print(printable(str(run) if name in sources and len(sources) == 1 else f"{name}: {run}"))
        print(f"{len(results) - parted} of {len(results)} runs fit this code.")
    return FAILED if parted else 0
