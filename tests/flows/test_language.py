import json
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from rushes.flows.expressions import evaluate, reads
from rushes.flows.library import Library
from rushes.flows.schema import json_schema
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import Verdicts
from rushes.model.function import Signature
from rushes.model.profile import Profile
from workflows.flows.routing import arm_for

ROOT = Path(__file__).parents[2]
SCAN = Signature(
    name="scan",
    input_schema={
        "type": "object",
        "properties": {"level": {"type": "integer"}, "tags": {"anyOf": [{"items": {"type": "integer"}}]}},
        "required": ["level"],
        "additionalProperties": False,
    },
    output_schema={"type": "object", "properties": {"score": {"type": "number"}}},
)
START = "steps:\n  a:\n    call: scan\n    with: {level: 1}\n  b:\n"  # b's fields begin on line 6


def faults(text, hook=None, **others):
    library = Library({"main": text, **others}, Path("/nowhere"))
    return [str(fault) for fault in library.faults(library.gather("main"), [SCAN, Signature(name="analyze")], hook)]


def version(source):
    return Library({"main": source}, Path("/nowhere")).bundle("main", lambda _: Profile()).version


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ("call: scna", "6: steps.b.call: there is no function scna. Did you mean scan?"),
        ("call: scan@2", "6: steps.b.call: there is no function scan@2"),
        ("call: scan", "5: steps.b: 'level' is a required property"),
        ("call: scan\nwith:\n  level: high", "8: steps.b.with.level: 'high' is not of type 'integer'"),
        ("call: scan\nwith:\n  level: 1\n  levle: 1", "9: steps.b.with.levle: there is no such input"),
        ("pass: 1\nneeds: [a, c]", "7: steps.b.needs.1: there is no step c"),
        ("pass: =b.output", "5: steps.b: a cycle: b waits for b"),
        ("pass: =a.score", "6: steps.b.pass: there is no field of a called score"),
        ("pass: =a.output.scroe", "6: steps.b.pass: there is no field of a.output called scroe. Did you mean score?"),
        ("pass: =input.size", "6: steps.b.pass: there is no field of input called size"),
        ("pass: =asset.metadata", "6: steps.b.pass: there is no field of asset called metadata"),
        ("pass: =item", "6: steps.b.pass: there is no step or variable item"),
        ("pass: =a.output.score > 0.5", "6: steps.b.pass: "),
        ("pass: =a.output.score == true", "6: steps.b.pass: write true in backticks"),
        ("pass: =lenght(a.findings)", "6: steps.b.pass: expressions have no function lenght()"),
        ("pass: =length(a, a)", "6: steps.b.pass: length() takes 1 arguments, not 2"),
        ("pass: =keys(@)", "6: steps.b.pass: start with the name"),
        ("pass: 1\nif: a.output", "7: steps.b.if: an expression starts with ="),
        ("pass: 1\ncall: scan", "5: steps.b: give exactly one of call, pass"),
        ("call:", "5: steps.b: call is empty"),
        ("pass: 1\nqueue: gpu", "5: steps.b: queue does not go with pass"),
        ("call: scan\nwith: {level: 1}\nqueue: gpu", "8: steps.b.queue: scan@1 runs only on its own"),
        ("call: analyze\nqueue: io", "7: steps.b.queue: analyze runs on cpu, gpu or pool-NAME"),
        ("pass: 1\nconcurrency: 2", "5: steps.b: foreach needs a list"),
        ("pass: 1\npass: 2", "7: pass is there twice"),
        ("pass: 1\nerrors:\n  timeout: fail", "8: steps.b.errors.timeout: there is no such error code"),
        ("pass: 1\nerrors:\n  timed_out: alert", "8: steps.b.errors.timed_out: there is no step alert"),
        ("pass: 1\nfallback:\n  call: scna", "8: steps.b.fallback.call: there is no function scna"),
        ("flow: other", "6: steps.b.flow: there is no flow other"),
        ("flow: main", "6: steps.b.flow: a cycle of sub-flows: main calls main"),
        ("suspend: {seconds: 9e6}", "6: steps.b.suspend: the flow's timeout_seconds would end it first"),
        ("asset: {profile: best}", "6: steps.b.asset.profile: there is no profile best"),
        ("asset: {findings: [{message: x}]}", "6: steps.b.asset.findings.0: 'kind' is a required property"),
        ("asset: {reject: x, reason_code: Spam.}", "6: steps.b.asset.reason_code: String should match"),
        ("asset: {approve: yes}", "6: steps.b.asset.approve: there is no such field"),
        ("pass: [1\nif: =a", "7: "),
        ("pass: !!python/name:os.system", "6: could not determine a constructor"),
        ("pass: &x [*x]", "1: its aliases make it too large"),
    ],
)
def test_a_fault_is_named_with_its_line(fields, fault):
    [found] = faults(START + "".join(f"    {line}\n" for line in fields.split("\n")))
    assert found.startswith(f"main:{fault}")


def test_a_cycle_is_spelled_out():
    text = "steps:\n  a: {pass: 1, needs: c}\n  b: {pass: =a.output}\n  c: {pass: 1, needs: b}"
    assert faults(text) == ["main:2: steps.a: a cycle: a waits for c waits for b waits for a"]


def test_what_an_expression_gives_is_not_held_against_it():
    assert faults(START + "    call: scan\n    with: {level: =a.output.score, tags: [1, =a.output.score]}") == []


def test_a_sub_flow_is_checked_with_its_caller_and_for_the_hook():
    below = "inputs: {n: {type: integer}}\nsteps:\n  no: {asset: {reject: no}}"
    assert faults("steps: {a: {flow: below, with: {n: x}}}", "on_reject", below=below) == [
        "main:1: steps.a.with.n: 'x' is not of type 'integer'",
        "below:3: steps.no.asset.reject: it is too late for this at on_reject",
    ]
    assert faults(below, "before_review") == ["main:1: inputs.n: a hook gives no input, so this needs a default"]


def test_only_a_change_of_meaning_makes_a_new_version(tmp_path):
    text = "steps:\n  a: {pass: [é, no, 1:30, 2030-01-01, 010]}\n"
    for encoding in ("utf-8-sig", "utf-16"):
        (file := tmp_path / "a.yaml").write_bytes(f"# note\n{text}".replace("\n", "\r\n").encode(encoding))
        assert version(file) == version(text)
    quoted = 'steps: {"a": {"pass": ["é", "no", "1:30", "2030-01-01", "010"]}}'
    assert version(quoted) == version(text) != version(text.replace("no", "false"))


def test_expressions_are_evaluated_once_and_know_what_they_read():
    template = {"a": ["=x.text", "==x", "x"], "b": "=divide(add(x.n, `1`), `4`)"}
    assert evaluate(template, {"x": {"text": "=x.n", "n": 2}}) == {"a": ["=x.n", "=x", "x"], "b": 0.75}
    assert reads("=max_by(a.output.l[?k == 'x'], &n).m || {v: b.output[0].c, w: !c}") == (
        ("a", "output", "l"),
        ("b", "output"),
        ("c",),
    )
    for expression in ("=divide(`1`, `0`)", "=length(`1`)", "=to_number('nan')", "=`1` < 'a'"):
        with pytest.raises(RushesError) as caught:
            evaluate(expression, {})
        assert caught.value.code == Code.BAD_EXPRESSION


_FIELDS = ["steps", "inputs", "call", "pass", "flow", "with", "if", "needs", "choice", "then", "split", "asset"]
_WORDS = st.sampled_from([*_FIELDS, "errors", "a", "=a", "=[", "$ref"])


@given(st.recursive(_WORDS | st.none() | st.integers(0, 3), lambda s: st.lists(s) | st.dictionaries(_WORDS, s)))
def test_any_document_gets_faults_and_no_crash(step):
    for document in (step, {"steps": {"a": step}}, {"inputs": {"a": step}, "steps": {"a": {"return": step}}}):
        assert all(fault.startswith("main:") for fault in faults(yaml.safe_dump(document)))


def test_a_split_keeps_its_weights_and_moves_few_keys_when_they_change():
    before, after = ([arm_for({"a": a, "none": 0, "b": 100 - a}, str(key)) for key in range(10_000)] for a in (80, 70))
    moves = Counter(zip(before, after, strict=True))
    assert moves == pytest.approx({("a", "a"): 7000, ("a", "b"): 1000, ("b", "b"): 2000}, abs=120)


def test_a_later_step_cannot_take_back_a_verdict():
    first = Verdicts(reject="bad", reason_code="hate", second_review="look")
    assert first.then(Verdicts()).then(Verdicts(reject="ugly", reason_code="quality")) == first


def test_a_reason_code_stays_with_its_verdict():
    doubt = Verdicts(second_review="look", reason_code="violence")
    assert doubt.then(Verdicts(reject="ugly")).reason_code is None
    assert doubt.then(Verdicts(profile="fast")).reason_code == "violence"


def test_the_schema_for_editors_is_current_and_agrees_with_the_examples():
    schema = json.loads((ROOT / "docs/flow.schema.json").read_text())
    assert schema == json_schema(), "run `rushes flow schema > docs/flow.schema.json`"
    validator, examples = Draft202012Validator(schema), list((ROOT / "examples/flows").glob("*.yaml"))
    assert examples
    for file in examples:
        validator.validate(yaml.safe_load(file.read_text()))
    for wrong in ({"cal": "x"}, {}, {"call": "x", "pass": 1}, {"pass": 1, "errors": {"oops": "fail"}}):
        assert not validator.is_valid({"steps": {"a": wrong}})
