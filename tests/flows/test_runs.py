"""Flows that run alone, with a real function."""

import asyncio
import json
from collections import Counter

import pytest

from rushes.client import AsyncClient, NewRun
from rushes.model.errors import Code
from tests.support.command import invoke
from tests.support.flows import finish, flow_stack, install, listed, run_when, start, states, step
from tests.support.histories import replay
from tests.support.stack import program, refusal
from tests.support.tools import GRPCURL, tool
from workflows.flows import foreach
from workflows.flows.routing import arm_for


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with flow_stack(tmp_path_factory.mktemp("home")) as running:
        yield running


def tally(file):
    return Counter(file.read_text().split())


async def history(stack, workflow_id):
    return await stack.temporal.get_workflow_handle(workflow_id).fetch_history()


async def test_steps_run_side_by_side_branch_join_and_replay(stack, tmp_path):
    text = f"""
inputs: {{n: {{type: integer}}, word: {{default: big}}}}
steps:
  held: {{call: probe, with: {{give: =input.n, until: {tmp_path}/go}}}}
  free: {{call: probe, with: {{tally: {tmp_path}/go, note: seen}}, priority: 1}}
  size:
    choice:
      - {{when: '=held.output > `5`', then: [large, also]}}
      - {{then: small}}
  large: {{flow: double, with: {{n: =held.output}}}}
  also: {{pass: =input.word}}
  small: {{pass: 0}}
  after_small: {{needs: small, pass: =held.output}}
  join: {{needs: [large, small], pass: '=large.output || small.output'}}
  done: {{return: [=join.output, =also.output, '=free.findings[0].kind', =after_small.state]}}
"""
    double = "inputs: {n: {}}\nsteps: {done: {return: '=multiply(input.n, `2`)'}}"
    run = await finish(stack, text, {"n": 7}, double=double)  # `held` ends only when `free` has begun
    assert run.output == [14, "big", "seen", "skipped"], run.error
    assert [name for name, state in states(run).items() if state != "succeeded"] == ["small", "after_small"]
    assert step(run, "held").log == ("probing",)
    below = await listed(stack, parent=run.id)
    assert (below.id, below.input, below.output) == (step(run, "large").sub_run, {"n": 7}, 14)

    past = await history(stack, run.id)
    scheduled = (event.activity_task_scheduled_event_attributes for event in past.events)
    assert sorted(each.priority.priority_key for each in scheduled if each.activity_id) == [0, 1]  # 0 inherits
    await replay(stack.run(run))


async def test_errors_are_retried_made_up_for_or_sent_to_a_step(stack, tmp_path):
    calls, quick = tmp_path / "calls", "retry: {attempts: 3, backoff_seconds: 0.01}"
    text = f"""
steps:
  flaky:
    call: probe
    with: {{give: flaky, fail: function_failed, tally: {calls}}}
    {quick}
    fallback: {{call: probe, with: {{give: spare}}}}
  routed:
    call: probe
    with: {{give: routed, fail: storage_error, tally: {calls}}}
    {quick}
    errors: {{storage_error: alert}}
    fallback: {{pass: unused}}
  alert: {{pass: =routed.error.code}}
  next: {{needs: routed, pass: 1}}
  slow:
    needs: [flaky, alert]
    call: probe
    with: {{until: /never}}
    timeout_seconds: 0.3
    retry: {{attempts: 1000}}
    errors: {{timed_out: late}}
  late: {{pass: =slow.error.code}}
  unserved: {{call: analyze, queue: pool-x, wait_seconds: 0.2, fallback: {{pass: local}}}}
  unanswered: {{suspend: {{prompt: Well}}, timeout_seconds: 0.1, fallback: {{pass: silence}}}}
  done: {{return: [=flaky.output, =alert.output, =next.state, =late.output, =unserved.output, =unanswered.output]}}
"""
    run = await finish(stack, text)
    assert run.output == ["spare", "storage_error", "skipped", "timed_out", "local", "silence"], run.error
    assert tally(calls) == {"flaky": 3, "routed": 1}
    assert (step(run, "flaky").error.code, step(run, "routed").state) == (Code.FUNCTION_FAILED, "handled")


async def test_a_rerun_keeps_its_version_and_does_only_what_is_missing(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(foreach, "BATCH", 4)
    monkeypatch.setattr("workflows.flows.interpreter.BATCH", 4)
    calls, items = tmp_path / "calls", [{"n": n, "fail": "bad_input" if n == 6 else ""} for n in range(10)]
    install(stack, "inner", f"""
steps:
  each:
    foreach: {json.dumps(items)}
    concurrency: 1
    call: probe
    with: {{give: =item.n, fail: =item.fail, until: "=item.fail && '{tmp_path}/mended'", tally: {calls}}}
  done: {{return: =each.output}}
""")  # fmt: skip
    text = f"steps:\n  first: {{call: probe, with: {{give: first, tally: {calls}}}}}\n"
    text += "  rest: {needs: first, flow: inner}\n  done: {return: =rest.output}"
    run = await stack.client.start_flow(NewRun(flow=install(stack, "outer", text)))
    run = await stack.client.wait_for_run(run.id)
    assert (run.error.code, run.error.message) == (Code.BAD_INPUT, "rest: each: item 6: It was told to.")
    assert states(run) == {"first": "succeeded", "rest": "failed", "done": "pending"}

    install(stack, "inner", "steps: {done: {return: edited}}")
    latest = await stack.client.wait_for_run((await stack.client.rerun(run.id, latest=True)).id)
    assert latest.output == "edited" and latest.version != run.version and latest.id != run.id
    (tmp_path / "mended").touch()
    again = await stack.client.wait_for_run((await stack.client.rerun(step(run, "rest").sub_run)).id)
    assert (again.id, again.version, again.attempt, again.output) == (run.id, run.version, 2, list(range(10)))
    assert tally(calls) == {"first": 2, "6": 2} | {str(n): 1 for n in range(10) if n != 6}
    assert await refusal(stack.client.rerun(run.id)) == Code.WRONG_STATE


async def test_large_values_and_long_lists_stay_out_of_the_history(stack):
    text = """
inputs: {text: {}, list: {}}
steps:
  echo: {call: probe, with: {give: =input.text}}
  each: {foreach: =input.list, pass: [=index, =item]}
  big: {foreach: [1, 2], call: probe, with: {give: =echo.output}}
  done: {if: =big.output, return: {each: =each.output, sizes: '=big.output[].length(@)'}}
"""
    numbers = [f"{n:020}" for n in range(450)]
    run = await finish(stack, text, {"text": "é" * 1_500_000, "list": numbers})  # over Temporal's limit for a payload
    assert run.output == {"each": [list(pair) for pair in enumerate(numbers)], "sizes": [1_500_000] * 2}, run.error
    assert (step(run, "echo").output, step(run, "each").items_done) == (None, 450)
    assert (await stack.client.get_step(run.id, "echo")).output == "é" * 1_500_000
    assert sum(event.ByteSize() for event in (await history(stack, run.id)).events) < 40_000
    await replay(stack.run(run), stack.temporal.get_workflow_handle(f"{run.id}/each-200"))
    await stack.client.delete_run(run.id)
    assert await stack.service.stores.private.list(f"flows/{run.id}") == []
    assert await refusal(stack.client.get_run(run.id)) == Code.NOT_FOUND


@pytest.mark.parametrize(
    ("fields", "code", "said"),
    [
        ("{foreach: [1, 2], max_items: 1, pass: 1}", Code.OVER_LIMIT, "a: The list has 2 items"),
        ("{foreach: =run.id, pass: 1}", Code.BAD_EXPRESSION, "foreach needs a list"),
        ("{if: '=asset.source.size > `1`', pass: 1}", Code.BAD_EXPRESSION, "neither true nor false"),
        ("{asset: {reject: no, reason_code: '=run'}}", Code.BAD_EXPRESSION, "it gives no code"),
        ("{call: probe, with: {fail: handed_back}, retry: {attempts: 1}}", Code.FUNCTION_FAILED, "It was told to."),
        ("{call: probe, with: {tally: '=`1`'}}", Code.BAD_INPUT, "input.tally"),
        ("{call: analyze, queue: pool-x}}\ntimeout_seconds: 0.2\ninputs: {", Code.TIMED_OUT, "still at a after 0.2 s"),
    ],
)
async def test_a_run_that_cannot_go_on_fails_with_its_cause(stack, fields, code, said):
    run = await finish(stack, f"steps: {{a: {fields}}}")
    assert (run.state, run.error.code) == ("failed", code) and said in run.error.message


async def test_a_split_goes_by_its_key_and_a_sub_flow_by_its_timeout(stack):
    text = """
inputs: {keys: {}}
steps:
  arms: {foreach: =input.keys, flow: trial, with: {key: =item}}
  slow: {flow: ask, timeout_seconds: 0.1, errors: {timed_out: late}}
  late: {pass: =slow.error.message}
  done: {return: [=arms.output, =late.output]}
"""
    trial = "inputs: {key: {}}\nsteps: {s: {split: {a: 1, b: 1}, key: =input.key}, a: {pass: 1}, b: {pass: 1}"
    files = {"trial": trial + ", z: {return: =s.output}}", "ask": "steps: {ask: {suspend: {prompt: Well}}}"}
    arms = [arm_for({"a": 1, "b": 1}, f"trial/s/{key}") for key in range(6)]
    run = await finish(stack, text, {"keys": [*range(6)]}, **files)
    assert run.output == [arms, "The run was still at ask after 0.1 s."] and len(set(arms)) == 2


async def test_a_person_answers_and_a_return_stops_the_rest(stack):
    text = """
steps:
  ask: {suspend: {prompt: '=join(`" "`, [`"Keep"`, run.tenant])', choices: [yes, no]}}
  nap: {suspend: {seconds: 0.05}}
  long: {suspend: {seconds: 1000}}
  early: {needs: ask, return: =ask.output}
"""
    run = await start(stack, text)
    run = await run_when(stack, run, lambda run: run.notice and states(run).get("nap") == "succeeded")
    assert (run.state, step(run, "ask").label) == ("waiting", "Keep default")
    assert (await listed(stack, state="waiting")).id == run.id
    async with AsyncClient(stack.url, await stack.key("review")) as reviewer:
        assert await refusal(reviewer.resume_run(run.id, "yes")) == Code.INVALID_REQUEST  # which step?
        assert await refusal(reviewer.resume_run(run.id, "maybe", "ask")) == Code.INVALID_REQUEST
        assert await refusal(reviewer.resume_run(run.id, "", "nap")) == Code.WRONG_STATE
        assert await refusal(reviewer.cancel_run(run.id)) == Code.FORBIDDEN
        await reviewer.resume_run(run.id, "no", "ask")
    run = await stack.client.wait_for_run(run.id)
    assert (run.output, states(run)["long"]) == ({"answer": "no", "actor": "review"}, "cancelled")


async def test_a_cancelled_or_terminated_run_shows_so_and_can_go_on(stack):
    run = await start(
        stack, "steps: {a: {flow: below, fallback: {pass: 1}}}", below="steps: {ask: {suspend: {prompt: Well}}}"
    )
    below = await run_when(stack, await listed(stack, parent=run.id), lambda run: run.state == "waiting")
    assert f"rushes flow resume {below.id}" in (await stack.client.get_run(run.id)).notice
    assert (await stack.client.cancel_run(below.id)).state == "cancelled"
    assert (await stack.client.wait_for_run(run.id)).state == "cancelled"  # and no fallback has stood in
    await stack.client.rerun(run.id)
    await run_when(stack, below, lambda run: run.state == "waiting")
    await stack.temporal.get_workflow_handle(run.id).terminate()
    assert (await stack.client.get_run(run.id)).error.code == Code.WORKER_LOST
    await stack.client.rerun(run.id)
    await run_when(stack, below, lambda run: (run.state, run.attempt) == ("waiting", 3))
    await stack.client.resume_run(below.id)
    assert (await stack.client.wait_for_run(run.id)).state == "succeeded"


async def test_requests_are_checked_made_once_and_kept_to_their_tenant(stack):
    name = install(stack, "named", "inputs: {n: {not: {const: x}}}\nsteps: {done: {return: =input.n}}")
    request = NewRun(flow=name, input={"n": 1})
    run, same = await asyncio.gather(*(stack.client.start_flow(request, "key") for _ in range(2)))
    assert run.id == same.id
    assert await refusal(stack.client.start_flow(request.replace(input={"n": 2}), "key")) == Code.KEY_REUSED
    assert await refusal(stack.client.start_flow(request.replace(input={"n": "x"}))) == Code.BAD_INPUT
    assert await refusal(start(stack, "steps: {a: {call: nothing}}")) == Code.INVALID_REQUEST
    for value in ("NaN", '"\\ud800"', "[" * 220 + "]" * 220):
        body, kind = f'{{"flow": "named", "input": {{"n": {value}}}}}', {"Content-Type": "application/json"}
        assert (await stack.http("POST", "/v1/runs", data=body, headers=kind)).status == 422
    async with AsyncClient(stack.url, await stack.key("admin", tenant="other")) as other:
        for call in (other.get_run, other.cancel_run, other.rerun, other.resume_run, other.delete_run):
            assert await refusal(call(run.id)) == Code.NOT_FOUND
        assert await refusal(other.start_flow(request.replace(files={name: "steps: {a: {pass: 1}}"}))) == Code.FORBIDDEN
        own = [(await other.start_flow(request, key)).id for key in ("key", "b", "c")]
        assert [each.id async for each in other.runs(limit=2)] == own[::-1] and run.id not in own


async def test_the_commands_check_run_and_steer(stack, tmp_path, monkeypatch):
    for name, value in {"URL": stack.url, "TOKEN": stack.token, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(f"RUSHES_{name}", value)

    async def cli(*words, status=0):
        done = await invoke("flow", *words, status=status)
        return json.loads(done.stdout) if "--json" in words else done.stdout

    (file := tmp_path / "my flow.yaml").write_text(
        "inputs: {n: {}}\nsteps:\n  a: {flow: beside}\n  z: {return: =input.n}"
    )
    (beside := tmp_path / "beside.yml").write_text("steps:\n  b:\n    call: prob")
    assert (
        await cli("check", file, status=1)
        == f"{beside}:3: steps.b.call: there is no function prob. Did you mean probe?\n"
    )
    beside.write_text("steps: {b: {call: probe}}")
    assert await cli("check", file, "--json") == {"ok": True, "faults": []}
    run = await cli("run", file, "--input", "n=[1]", "--json")
    assert run["output"] == [1]
    assert "succeeded" in await cli("status", run["id"])
    assert run["id"] in await cli("runs", "--flow", "my-flow")
    assert "encoder-trial" in await cli("list")
    await cli("delete", run["id"])
    file.write_text("steps: {ask: {suspend: {prompt: Well}}, then: {needs: ask, call: probe, with: {fail: bad_input}}}")
    run_id = (await cli("run", file, "--no-wait", "--json"))["id"]
    assert (await cli("cancel", run_id, "--json"))["state"] == "cancelled"
    await cli("rerun", run_id)
    await listed(stack, flow="my-flow", state="waiting")
    assert "bad_input: then: It was told to." in await cli("resume", run_id, "--wait", status=1)
    assert "probing" in await cli("status", run_id, "--step", "then")


async def test_grpc_has_the_same_calls(stack):
    async def call(method, **message):
        words = ["-plaintext", "-H", f"authorization: Bearer {stack.token}", "-d", json.dumps(message)]
        return json.loads(await program(tool(GRPCURL), *words, stack.grpc_address, f"rushes.v1.AssetService/{method}"))

    text = "inputs: {n: {}}\nsteps: {ask: {suspend: {prompt: Well}}, z: {return: '=to_string(input.n)'}}"
    one = {"run_id": (await call("StartFlow", flow="g", files={"g": text}, input={"n": 1}))["run"]["id"]}
    assert (await call("CancelRun", **one))["run"]["state"] == "cancelled"
    assert (await call("Rerun", **one))["run"]["attempt"] == 2
    await listed(stack, flow="g", state="waiting")
    await call("ResumeRun", answer="fine", **one)
    await stack.client.wait_for_run(one["run_id"])
    assert (await call("GetRun", **one))["run"]["output"] == "1"
    assert (await call("GetStep", name="ask", **one))["step"]["output"]["answer"] == "fine"
    assert len((await call("ListRuns", flow="g"))["runs"]) == 1
    assert "encoder-trial" in [flow["name"] for flow in (await call("ListFlows"))["flows"]]
    await call("DeleteRun", **one)
    assert await call("ListRuns", flow="g") == {}
