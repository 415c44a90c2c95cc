from datetime import UTC, datetime, timedelta

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rushes.fleet.scaling import decide
from rushes.model.base import parse
from rushes.model.config import Config
from rushes.model.errors import RushesError
from rushes.model.fleet import Override, QueueLoad, Scaling, Worker

NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)  # a Monday
RULE = Scaling(max=10, slots=4, warm_seconds=60)


def load(workers=0, name="cpu", slots=None, **facts):
    return QueueLoad(name=name, workers=[Worker(name=f"{n}@a", slots=slots) for n in range(workers)], **facts)


def rule(text):
    return parse(Scaling, yaml.safe_load(text), "rule")


@pytest.mark.parametrize(
    ("facts", "workers"),
    [
        ({}, 0),
        ({"backlog": 1}, 1),
        ({"backlog": 9}, 3),  # from zero, nobody else will take it
        ({"backlog": 9, "running": 4, "workers": 1, "oldest_seconds": 1}, 1),
        ({"backlog": 9, "running": 4, "workers": 1, "oldest_seconds": 5}, 4),
        ({"running": 9, "workers": 3}, 3),  # busy encoders stay, though nothing waits
        ({"backlog": 1000}, 10),
        ({"backlog": 1000, "idle_work": 1000}, 1),
        ({"backlog": 1000, "idle_work": 992}, 2),
        ({"name": "io", "backlog": 17}, 2),
        ({"name": "control"}, 1),
    ],
)
def test_the_count_follows_the_work(facts, workers):
    assert decide(RULE.replace(warm_seconds=0), load(**facts), NOON, None).workers == workers


def test_without_slots_in_the_rule_those_that_workers_state_count():
    busy = load(1, slots=8, running=8, backlog=9, oldest_seconds=60)
    assert decide(Scaling(max=10), busy, NOON, None).workers == 3


def test_it_shrinks_in_steps_each_a_warm_period_after_that_count_was_needed():
    last, seen = None, []
    for second, backlog in ((0, 40), (30, 8), (59, 0), (60, 0), (89, 0), (90, 0)):
        last = decide(RULE, load(backlog=backlog), NOON + timedelta(seconds=second), last)
        seen.append(last[:2])
    assert seen == [(10, "work"), (10, "warm"), (10, "warm"), (2, "warm"), (2, "warm"), (0, "work")]


def test_a_restart_of_the_autoscaler_does_not_shrink_the_fleet():
    assert decide(RULE, load(7), NOON, None)[:2] == (7, "warm")


def test_a_function_in_the_config_has_a_rule_with_its_slots_and_is_started_once_to_announce_itself():
    functions = {name: {"command": ["true"], "slots": 3} for name in ("blur", "tag@2")}
    rules = Config(functions=functions, scaling={"fn-blur@1": {"max": 5}}).scaling_rules
    assert [(rules[queue].max, rules[queue].slots) for queue in ("fn-blur@1", "fn-tag@2")] == [(5, 3), (1, 3)]
    first = decide(rules["fn-tag@2"], load(name="fn-tag@2"), NOON, None)
    later = decide(rules["fn-tag@2"], load(1, name="fn-tag@2"), NOON + timedelta(minutes=5), first)
    assert (first.workers, later.workers) == (1, 0)


def test_an_override_holds_until_it_ends_and_within_max():
    held = load(backlog=8, override=Override(workers=0, until=NOON + timedelta(hours=1)))
    assert decide(RULE.replace(min=1), held, NOON, None)[:2] == (0, "override")
    assert decide(RULE, held, NOON + timedelta(hours=1), None).workers == 2
    assert decide(RULE, load(override=Override(workers=99)), NOON, None).workers == 10


@pytest.mark.parametrize(
    ("utc", "quiet", "flooded"),
    [
        ("2030-01-07T06:59", 1, 9),
        ("2030-01-07T07:00", 4, 9),
        ("2030-07-08T06:00", 4, 9),  # summer time
        ("2030-01-07T17:29", 4, 9),
        ("2030-01-07T17:30", 1, 9),
        ("2030-01-08T12:00", 1, 9),
        ("2030-01-06T21:00", 0, 0),  # Sunday night
        ("2030-01-07T04:59", 0, 0),
        ("2030-01-06T04:59", 1, 9),
    ],
)
def test_a_schedule_changes_the_bounds_by_local_time(utc, quiet, flooded):
    scheduled = rule("""
        min: 1
        max: 9
        timezone: Europe/Berlin
        schedule:
          - {days: [mon], start: 08:00, end: 18:30, min: 4}
          - {days: [sun], start: 22:00, end: 6:00, max: 0}
    """)
    now = datetime.fromisoformat(f"{utc}Z")
    assert [decide(scheduled, load(backlog=n), now, None).workers for n in (0, 99)] == [quiet, flooded]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cpu: {min: 2}", "min is over max"),
        ("cpu: {schedule: [{min: 2}]}", "period's min"),
        ("cpu: {schedule: [{max: 2}]}", "period's max"),
        ("cpu: {schedule: [{start: 8}]}", '"18:30"'),
        ("cpu: {schedule: [{start: '08:00+01:00'}]}", "timezone"),
        ("cpu: {timezone: Mars/Base}", "timezone"),
        ("fn-blur: {}", "scaling.fn-blur"),  # its queue has the version too
        ("cpus: {}", "scaling.cpus"),
    ],
)
def test_a_wrong_rule_is_refused(text, cause):
    with pytest.raises(RushesError, match=cause):
        parse(Config, {"scaling": yaml.safe_load(text)}, "config")


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 60), st.integers(0, 9)), max_size=12), st.integers(0, 3))
def test_it_keeps_its_bounds_and_room_for_all_that_ran_within_the_warm_period(steps, least):
    now, last, ran = NOON, None, []
    for seconds, backlog, age in steps:
        now += timedelta(seconds=seconds)
        workers = last.workers if last else 0
        running = min(backlog, workers * 4)
        ran.append((now, running))
        facts = load(workers, backlog=backlog - running, running=running, oldest_seconds=age)
        last = decide(RULE.replace(min=least), facts, now, last)
        assert least <= last.workers <= RULE.max
        assert last.workers * 4 >= max(count for at, count in ran if now - at < timedelta(seconds=60))
        assert last.workers or not backlog
