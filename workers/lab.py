"""`rushes lab`."""

from pathlib import Path
from typing import Annotated

import typer

from rushes.cli.frame import Json, command, printable
lazy from rushes.flows.lab.page import lines, page
lazy from rushes.settings import load_settings
lazy from workers.lab_run import Experiment, run_experiment

app = typer.Typer()


@app.command()
@command
async def lab(
    sources: Annotated[list[Path], typer.Argument(metavar="FILE|FOLDER...", exists=True)],
    profile: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Repeat it. The first is the baseline. By default: default, efficient."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the report goes.")] = Path("lab"),
    start: Annotated[float, typer.Option(min=0, help="Where in each source to begin, in seconds.")] = 0,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="How much of each source to encode.")] = 20,
    crf_offset: Annotated[
        list[float] | None, typer.Option(help="Repeat it. Besides each profile's own CRF; by default -4, 4 and 8.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Encode sources under several profiles at idle priority, and report rate, quality and CPU cost."""
    settings = load_settings()
    experiment = Experiment.of(
        settings, sources, profile or ["default", "efficient"], start, seconds, crf_offset or [-4, 4, 8]
    )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"{out}: {error.strerror}", param_hint="--out") from None
    report = await run_experiment(settings, experiment)
    (out / "report.json").write_text(document := report.model_dump_json(indent=2), "utf-8")
    (out / "report.html").write_text(page(report), "utf-8")
    print(document if as_json else "\n".join(map(printable, [*lines(report), "", str(out / "report.html")])))
