"""Processes and their protocol, without Temporal."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from rushes.flows.functions import function
from rushes.flows.functions.configured import configured, hosting
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from rushes.model.function import Call, FunctionId
from rushes.model.hosting import Hosted
from rushes.storage.folder import FolderStore
from rushes.storage.footage import store_file
from rushes.storage.stores import Stores
from tests.support.processes import gone
from tests.support.stack import eventually

SAMPLES = Path(__file__).with_name("samples.py")


@pytest.fixture
def hosted(tmp_path, tmp_path_factory):
    store = FolderStore(tmp_path / "store")

    @asynccontextmanager
    async def hosted(**config):
        async with hosting(FunctionId("f"), Hosted(**config), tmp_path / "rushes.yaml", tmp_path) as host:

            async def call(given=None, **fields):
                call = Call(function="f", input=given or {}, step="s", **{"tenant": "t", **fields})
                return await host.call(call, Stores(store, store), Runner(Path(), tmp_path_factory.mktemp("call")))

            yield call

    hosted.store = store
    return hosted


async def failure(call):
    with pytest.raises(RushesError) as caught:
        await call
    return caught.value


async def test_a_warm_process_has_a_bare_environment_outlasts_errors_and_ends_when_idle(hosted, monkeypatch):
    monkeypatch.setenv("MODEL_PATH", "/m")
    terms = {"env": {"MODE": "fast"}, "pass_env": ["MODEL_*"], "idle_seconds": 1}
    async with hosted(python=f"{SAMPLES}:act", **terms) as call:
        first = (await call({"what": "tell"})).output
        assert set(first["env"]) == {"PATH", "LANG", "HOME", "TMPDIR", "MODE", "MODEL_PATH"}
        assert (await failure(call({"what": "refuse"}))).code == Code.UNDECODABLE
        raised = await failure(call({"what": "raise"}))
        assert (raised.code, raised.message) == (Code.FUNCTION_FAILED, "ZeroDivisionError: division by zero")
        assert raised.log[0] == "about to" and "samples.py" in "".join(raised.log)
        assert "return type" in (await failure(call({"what": "mistype"}))).message
        assert (await call({"what": "nan"})).output == {"score": None}
        assert (await failure(call({"what": "flood"}))).code == Code.OVER_LIMIT
        assert (await failure(call({"what": 1}))).message == "input.what: 1 is not of type 'string'"
        again = await call({"what": "tell"})
        assert (again.output["pid"], again.log) == (first["pid"], ())
        await eventually(lambda: gone(first["pid"]))


async def test_a_crash_or_a_cancel_costs_one_call_and_takes_the_children(hosted, tmp_path):
    async with hosted(python=f"{SAMPLES}:act") as call:
        assert "status 7" in (await failure(call({"what": "crash"}))).message
        hanging = asyncio.ensure_future(call({"what": "hang", "path": str(pids := tmp_path / "pids")}))
        await eventually(lambda: pids.exists() and pids.read_text())
        hanging.cancel()
        await eventually(lambda: all(map(gone, pids.read_text().split())))
        last = (await call({"what": "tell"})).output["pid"]
    assert gone(last)


async def test_a_call_that_outlasts_its_asset_leaves_nothing(hosted, tmp_path):
    asset = await store_file(hosted.store, "a", SAMPLES)
    script = """rm -r store/assets/a; echo '{"findings": [{"kind": "speech"}]}'"""
    async with hosted(command=["sh", "-c", script]) as call:
        assert (await call(asset=asset)).findings
    assert await hosted.store.list("assets") == []


async def test_large_values_pass_by_key(hosted):
    await hosted.store.put("runs/r/in.json", b'{"a": 1}')
    findings = [{"kind": "k", "start": n, "severity": "warning" if n == 150 else "info"} for n in range(200)]
    script = (
        f"import json; print(json.dumps({{'output': [json.loads(input())['input']] * 999, 'findings': {findings}}}))"
    )
    async with hosted(command=[sys.executable, "-Sc", script]) as call:
        inline, keyed = await call(), await call(input_key="runs/r/in.json", folder="runs/r/1")
    assert [each.start for each in inline.findings] == [150, *range(99)]
    assert (keyed.output, keyed.findings) == (None, ())
    assert json.loads(await hosted.store.get(keyed.output_key)) == [{"a": 1}] * 999
    assert len(json.loads(await hosted.store.get(keyed.findings_key))) == 200


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (r"""printf '{\n "output": 1\n}\n'""", 1),
        (r"""printf '\357\273\277{"output": 1}\r\n'""", 1),
        ("""cat >/dev/null; echo '{"output": "%s"}'""", "%s"),
    ],
)
async def test_a_program_for_one_call_may_write_its_reply_as_it_likes(hosted, script, expected):
    async with hosted(command=["sh", "-c", script]) as call:
        assert (await call({"more than a pipe holds": "x" * 200_000})).output == expected


@pytest.mark.parametrize(
    ("script", "warm", "said"),
    [
        ("echo Starting", False, "'Starting' is not valid"),
        ("""echo '{"result": 1}'""", False, "result: Extra inputs"),
        ("""echo '{"output": NaN}'""", False, "NaN"),
        (f"""echo '{{"output": {"[" * 198}{"]" * 198}}}'""", False, "nested more than"),
        ("""echo '{"findings": [{"kind": "a", "end": 1}]}'""", False, "end needs a start"),
        ("""echo '{"output": 1}'; echo full >&2; exit 3""", False, "status 3: full"),
        ("true", False, "gave no reply"),
        ("kill -9 $$", True, "killed by signal 9"),
        ("""echo '{"output": 1}'; cat >/dev/null""", True, "the request's id"),
        ("""echo '{"error": {"code": "mine", "message": "Sorry."}}'""", False, "Sorry."),
        ("yes", False, "over 32 MiB"),
        ("yes | tr -d '\\n'", True, "over 32 MiB"),
    ],
)
async def test_a_broken_reply_is_named(hosted, script, warm, said):
    async with hosted(command=["sh", "-c", script], warm=warm) as call:
        error = await failure(call())
    assert error.code == Code.FUNCTION_FAILED and said in error.message


# It logs each tenant's name a call late, and at last writes the name to stdout too.
LATE = """import json, os, sys
before = 'started'
for request in map(json.loads, sys.stdin):
    print(before, file=sys.stderr, flush=True)
    print(before if request['input'] else json.dumps({'id': request['id'], 'output': os.getpid()}), flush=True)
    before = request['tenant']"""


async def test_a_warm_process_serves_one_tenant_and_gives_way_when_the_slots_are_full(hosted):
    async with hosted(command=[sys.executable, "-Sc", LATE], warm=True, slots=2) as call:
        a, b, again, c = [await call(tenant=tenant) for tenant in "abac"]
        assert [each.log for each in (a, b, again, c)] == [("started",), ("started",), ("a",), ("started",)]
        assert [gone(each.output) for each in (a, b, c)] == [False, True, False]


async def test_what_a_shared_process_says_reaches_no_tenant(hosted):
    async with hosted(command=[sys.executable, "-Sc", LATE], warm=True, shared=True) as call:
        a, b = [await call(tenant=tenant) for tenant in "ab"]
        assert (b.output, b.log) == (a.output, ())
        error = await failure(call({"stray": True}, tenant="a"))
    assert (error.message, error.log) == ("The program's reply is not valid.", [])


async def test_what_a_warm_program_logs_after_its_reply_is_not_the_next_calls(hosted, tmp_path):
    script = """import json, os, sys, time
for line in sys.stdin:
    print(json.dumps({'id': json.loads(line)['id']}), flush=True)
    while not os.path.exists('answered'): time.sleep(0.01)
    if not os.path.exists('said'): os.write(2, b'late\\n'), open('said', 'w')"""
    async with hosted(command=[sys.executable, "-Sc", script], warm=True) as call:
        await call()
        (tmp_path / "answered").touch()
        await eventually((tmp_path / "said").exists)
        assert (await call()).log == ()


async def test_what_a_program_leaves_running_neither_holds_up_its_call_nor_survives_it(hosted):
    async with hosted(command=["sh", "-c", r"""sleep 600 & echo "{\"output\": $!}" """]) as call:
        pid = (await call()).output
        await eventually(lambda: gone(pid))


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"python": f"{SAMPLES}:Box"}, "no function Box with the @function decorator"),
        ({"command": ["true"], "input_schema": {"type": "text"}}, "input_schema.type"),
        ({"command": ["true"], "input_schema": {"$ref": "#/$defs/absent"}}, "ref that leads nowhere"),
        ({"command": ["./absent"]}, "./absent cannot be started"),
    ],
)
async def test_a_mistake_in_the_config_is_named(hosted, config, said):
    with pytest.raises(RushesError, match=said):
        async with hosted(**config) as call:
            await call()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{a: {}}", "either python or command"),
        ("{a: {python: 'a:b', sound: {}}}", "states its own sound"),
        ("{analyze: {command: [x]}}", "exists already"),
        ("{a: {command: [x]}, a@1: {command: [y]}}", "exists already"),
    ],
)
def test_a_config_that_makes_no_sense_is_refused(tmp_path, text, said):
    (tmp_path / "c.yaml").write_text(f"functions: {text}")
    with pytest.raises(RushesError, match=said):
        configured(tmp_path / "c.yaml")


def test_a_parameter_needs_a_type_and_may_have_any_name():
    with pytest.raises(TypeError, match="`size` must be"):
        function(lambda size: size)

    @function
    def named(json: int, copy: int, model_name: int, model_config: int = 1, _own: int = 2) -> int:
        return json + copy + model_name + model_config + _own

    assert named.declaration.input_schema["required"] == ["json", "copy", "model_name"]
    assert named.start({"json": 10, "copy": 20, "model_name": 30, "_own": 3}, None) == 64
