"""The commands for functions and their findings."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rushes.cli.frame import AssetId, Json, command, connect, printable

if TYPE_CHECKING:
    from rushes.model.function import Finding, Outcome, Signature

app = typer.Typer()
app.add_typer(function := typer.Typer(help="Write, list and call functions.", no_args_is_help=True), name="function")
FunctionArgument = Annotated[str, typer.Argument(metavar="NAME[@VERSION]")]
Input = Annotated[str, typer.Option("--input", metavar="JSON", help="The function's input.")]


def read_input(text: str) -> dict[str, Any]:
    try:
        if isinstance(given := json.loads(text), dict):
            return given
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--input") from None
    raise typer.BadParameter("must be a JSON object", param_hint="--input")


def show_outcome(outcome: "Outcome", as_json: bool) -> None:
    if as_json:
        print(outcome.model_dump_json(indent=2))
        return
    for line in outcome.log:
        print(printable(line), file=sys.stderr)
    print(*map(printable, json.dumps(outcome.output, indent=2, ensure_ascii=False).split("\n")), sep="\n")
    _show_findings(outcome.findings, outcome.files)


def show_signatures(found: Iterable["Signature"], as_json: bool) -> None:
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in found], indent=2))
        return
    for each in found:
        name = f"{each.id}({', '.join(each.input_schema.get('properties', ()))})"
        for line in filter(
            str.strip, (name, f"    {each.description}", f"    workers on {each.queue}: {each.workers}")
        ):
            print(printable(line))


def _show_findings(findings: Iterable["Finding"], files: Iterable[str]) -> None:
    for each in findings:
        times = "".join(" " * 10 if time is None else f"{time:10.3f}" for time in (each.start, each.end))
        print(f"{times}  {each.severity:<8} {each.kind:<8} {printable(each.message)}")
    for name in files:
        print(f"{'file':>20}  {name}")


@function.command("list")
@command
async def list_functions(as_json: Json = False) -> None:
    """List the functions, and how many workers each has. With --json, their schemas too."""
    async with connect() as client:
        show_signatures(await client.functions(), as_json)


@function.command()
@command
async def call(
    name: FunctionArgument,
    given: Input = "{}",
    asset: Annotated[str | None, typer.Option(metavar="ID", help="The asset that it is about.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS")] = 60,
    as_json: Json = False,
) -> None:
    """Call a running function, and wait for its outcome."""
    async with connect() as client:
        show_outcome(await client.call(name, read_input(given), asset, timeout), as_json)


@function.command()
@command
async def new(name: str, folder: Annotated[Path | None, typer.Argument()] = None, as_json: Json = False) -> None:
    """Write a working function with its test, config and image recipe, in a folder of its name."""
    from rushes.flows.functions.scaffold import scaffold

    files = list(map(str, scaffold(name, folder := folder or Path(name))))
    print(json.dumps({"files": files}) if as_json else "\n".join([*files, f"Read {folder / 'README.md'} next."]))


@app.command()
@command
async def findings(
    asset_id: AssetId,
    save: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Fetch the files too.")] = None,
    as_json: Json = False,
) -> None:
    """Show what functions and flows found in an asset, and the files that they wrote."""
    async with connect() as client:
        found = await client.findings(asset_id)
        for name in found.files if save else ():
            assert save
            save.mkdir(parents=True, exist_ok=True)
            (save / Path(name).name).write_bytes(await client.function_file(asset_id, name))
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _show_findings(found.findings, found.files)
