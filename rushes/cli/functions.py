"""The commands for functions and their findings."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rushes.cli.frame import AssetId, Json, answer, command, connect, indented, printable
lazy from rushes.flows.functions.scaffold import scaffold
lazy from rushes.model.function import Finding, Outcome, Signature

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


def show_outcome(outcome: Outcome, as_json: bool) -> None:
    for line in () if as_json else outcome.log:
        print(printable(line), file=sys.stderr)
    answer(outcome, [*indented(outcome.output), *_finding_lines(outcome.findings, outcome.files)], as_json)


def show_signatures(found: Sequence[Signature], as_json: bool) -> None:
    def lines(each: Signature) -> Iterable[str]:
        name = f"{each.id}({', '.join(each.input_schema.get('properties', ()))})"
        return filter(str.strip, (name, f"    {each.description}", f"    workers on {each.queue}: {each.workers}"))

    answer(found, (line for each in found for line in lines(each)), as_json)


def _finding_lines(findings: Iterable[Finding], files: Iterable[str]) -> Iterator[str]:
    for each in findings:
        times = "".join(" " * 10 if time is None else f"{time:10.3f}" for time in (each.start, each.end))
        yield f"{times}  {each.severity:<8} {each.kind:<8} {each.message}"
    yield from (f"{'file':>20}  {name}" for name in files)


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
    files = list(map(str, scaffold(name, folder := folder or Path(name))))
    answer({"files": files}, [*files, f"Read {folder / 'README.md'} next."], as_json)


@app.command()
@command
async def findings(
    asset_id: AssetId,
    save: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Fetch the files too.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Show only the first so many.")] = None,
    as_json: Json = False,
) -> None:
    """Show what functions and flows found in an asset, and the files that they wrote."""
    async with connect() as client:
        found = await client.findings(asset_id, limit)
        for name in found.files if save else ():
            assert save
            save.mkdir(parents=True, exist_ok=True)
            (save / Path(name).name).write_bytes(await client.function_file(asset_id, name))
    answer(found, _finding_lines(found.findings, found.files), as_json)
