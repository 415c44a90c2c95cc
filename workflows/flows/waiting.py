"""The `suspend` step: waiting for a timer, or for a person's answer."""

from datetime import timedelta

from temporalio import workflow

from rushes.model.asset import Problem
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Step
from rushes.model.flow_run import Value
from rushes.model.flow_work import Answering, Place, Result
from rushes.tasks import together
from workflows.flows.board import Board
from workflows.flows.values import text_of
from workflows.steps import within


class Waiting:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._answers: dict[str, Answering | None] = {}  # None if the time was up

    async def suspend(self, name: str, step: Step, place: Place) -> Result:
        """A person can cut a timer short."""
        assert step.suspend
        board, terms, flow = self._board, step.suspend, self._board.run.flow
        if terms.seconds:
            label = f"Until {(workflow.now() + timedelta(seconds=terms.seconds)).isoformat(timespec='seconds')}"
            board.notify(name, f"The flow {flow} waits at {name}. {label}.")
            board.change(name, label=label)
        else:
            label = await text_of(place, terms.prompt or "", board.scope)
            board.notify(name, f"The flow {flow} waits for a person at {name}: rushes flow resume {place.run_id}")
            board.change(name, state="waiting", label=label, choices=terms.choices)
        await board.save(tell=not terms.seconds)
        if seconds := terms.seconds or step.timeout_seconds:
            await within(seconds, name, lambda: name in self._answers)
        else:
            await together(workflow.wait_condition(lambda: name in self._answers))
        board.notify(name, None)
        board.change(name, state="running")
        given = self._answers.setdefault(name, None)
        await board.save()
        if not given and not terms.seconds:
            raise RushesError(Code.TIMED_OUT, "Nobody answered in time.")
        return Result(output=Value(data=given and {"answer": given.answer, "actor": given.actor}))

    def answer(self, given: Answering) -> Problem | None:
        """Take it, or return why not."""
        asking = {
            name: step
            for name, step in self._board.steps.items()
            if step.kind == "suspend" and step.label and not step.ended_at and name not in self._answers
        }
        if not asking or (given.step and given.step not in asking):
            return Problem(code=Code.WRONG_STATE, message=f"{given.step or 'The run'} is not waiting.")
        if not given.step and len(asking) > 1:
            return Problem(code=Code.INVALID_REQUEST, message=f"step: name one of {', '.join(asking)}.")
        step = asking[given.step or next(iter(asking))]
        if step.choices and given.answer not in step.choices:
            return Problem(code=Code.INVALID_REQUEST, message=f"answer: must be one of {', '.join(step.choices)}.")
        self._answers[step.name] = given
        return None
