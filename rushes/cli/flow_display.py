"""Showing runs of flows in a terminal."""

import sys
from collections.abc import Sequence

from rushes.cli.frame import FAILED, answer, indented, printable
from rushes.client import AsyncClient
from rushes.model.flow_run import FlowRun, StepRun


async def finish(client: AsyncClient, run: FlowRun, wait: bool, as_json: bool) -> int:
    """Show the run, perhaps once it has ended. Returns the exit status."""
    said: set[str] = set()

    def tell(now: FlowRun) -> None:
        steps = (f"{step.name}: {step.state}" for step in now.steps if step.state != "pending")
        for line in (f"Run {now.id}", *steps, now.notice):
            if line and line not in said and not now.ended_at:
                said.add(line)
                print(printable(line), file=sys.stderr)

    run = await client.wait_for_run(run.id, tell) if wait else run
    answer(run, _lines(run), as_json)
    return FAILED if wait and run.state != "succeeded" else 0


def _lines(run: FlowRun) -> list[str]:
    asked = ", ".join(f"{name}: {value}" for name, value in run.verdicts.model_dump(exclude_none=True).items())
    rows = {"id": run.id, "flow": f"{run.flow} ({run.version})", "state": run.state, "asset": run.asset_id}
    rows |= {"hook": run.hook, "notice": run.notice}
    rows["error"] = f"{run.error.code}: {run.error.message}" if run.error else None
    rows["verdicts"] = asked and (asked if run.hook else f"{asked} (carried out only at a hook)")
    lines = [f"{name:<10}{value}" for name, value in rows.items() if value]
    width = max((len(step.name) for step in run.steps), default=0)
    lines += [f"  {step.name:<{width}}  {_progress(step)}".rstrip() for step in run.steps]
    return lines + ([] if run.output is None else indented(run.output))


def _progress(step: StepRun) -> str:
    took = f"{(step.ended_at - step.started_at).total_seconds():.2f} s" if step.started_at and step.ended_at else ""
    items = "" if step.items is None else f"{step.items_done}/{step.items} items"
    choices = f"[{' | '.join(step.choices)}]" if step.choices else ""
    return f"{step.state:<10}{took:>10}  {' '.join(filter(None, [step.label, choices, items]))}"


def show_step(step: StepRun, as_json: bool) -> None:
    error = [f"{step.error.code}: {step.error.message}"] if step.error else []
    lines = [f"{step.name}  {_progress(step)}", *error, *indented(step.output), *step.log]
    answer(step, lines, as_json)


def show_runs(runs: Sequence[FlowRun], as_json: bool) -> None:
    def line(run: FlowRun) -> str:
        when = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
        return f"{run.id}  {run.state:<10} {when}  {run.flow}  {run.hook or ''} {run.asset_id or ''}".rstrip()

    answer({"runs": runs}, map(line, runs), as_json)
