"""Properties of the planner, on made-up packet indexes."""

from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rushes.media.ladder import build_ladder
from rushes.media.packets import Packets
from rushes.media.planner import make_plan
from rushes.media.probe import Frame, Probe, Stream
from rushes.media.survey import Survey
from rushes.media.tiling import Cuts
from rushes.model.profile import Profile, RungSpec

RATES = st.sampled_from([Fraction(n * 1000, 1001) for n in (24, 30, 60)]) | st.fractions(1, 60, max_denominator=7)
CLOCKS = st.sampled_from([Fraction(1, 1000), Fraction(1, 90000), Fraction(1, 600)])


def planned(ticks, keys, clock, slots=3, height=360, sizes=(9999,), begun=(0,), **video):
    stream = Stream(index=0, codec_type="video", codec_name="h264", time_base=clock)
    packets = Packets(stream)
    for number, tick in enumerate(ticks):
        packets.add(tick, tick, 0, sizes[number % len(sizes)], 100, b"K" if number == 0 or number in keys else b"_")
    probe = Probe(format={"format_name": "mov"}, streams=[stream])
    survey = Survey(probe, {0: packets}, stream, None, [Frame(width=height * 16 // 9, height=height)], 0)
    return make_plan(survey, Profile(video=video), (), "", Cuts(slots, begun))


def assert_tiled(plan, ticks, keys, clock):
    video = plan.video
    assert video.boundaries[0] == 0 and all(a < b for a, b in pairwise(video.boundaries))
    assert [n for chunk in video.chunks for n in range(chunk.first, chunk.last)] == list(
        range(len(video.boundaries) - 1)
    )
    assert all(chunk.first < chunk.last for chunk in video.chunks)
    key_times = [ticks[n] * clock for n in sorted(keys | {0}) if n < len(ticks)]
    for chunk in video.chunks:
        for seek in chunk.seeks[:-1]:
            landing = max(time for time in key_times if time <= seek.time)
            assert round(plan.timeline.to_output(landing) * video.rate) <= video.boundaries[chunk.first]


@given(
    rate=RATES,
    frames=st.integers(1, 2500),
    clock=CLOCKS,
    start=st.integers(-1000, 10**7),
    keys=st.sets(st.integers(0, 2500), max_size=60),
    segment=st.floats(1, 10),
    chunk=st.none() | st.floats(0.1, 60),
)
def test_a_steady_source_has_each_frame_in_exactly_one_chunk(rate, frames, clock, start, keys, segment, chunk):
    ticks = [start + round(number / rate / clock) for number in range(frames)]
    plan = planned(ticks, keys, clock, segment_seconds=segment, chunk_seconds=chunk)
    assert_tiled(plan, ticks, keys, clock)
    assert plan.video.boundaries[-1] == frames
    assert [round(plan.timeline.to_output(tick * clock) * plan.video.rate) for tick in ticks] == list(range(frames))


@given(
    steps=st.lists(st.integers(1, 80) | st.integers(1, 4000), min_size=1, max_size=300),
    keys=st.sets(st.integers(0, 300), max_size=30),
    chunk=st.floats(0.1, 20),
)
def test_any_variable_rate_is_tiled_and_keeps_its_length(steps, keys, chunk):
    clock, ticks = Fraction(1, 1000), [sum(steps[:n]) for n in range(len(steps) + 1)]
    plan = planned(ticks, keys, clock, chunk_seconds=chunk)
    assert_tiled(plan, ticks, keys, clock)
    assert 1 <= plan.video.rate <= 61
    assert -1 <= plan.timeline.duration - ticks[-1] * clock <= max(steps) * clock + 2 / plan.video.rate


@pytest.mark.parametrize(
    ("seconds", "cuts"),
    [(5, [(0, 2, 2)]), (10, [(0, 1, 1), (1, 2, 1), (2, 3, 1)]), (20, [(0, 1, 1), (1, 3, 1), (3, 5, 1)])],
)
def test_a_brief_title_is_one_wave_of_chunks_and_a_sole_chunk_has_two_threads(seconds, cuts):
    chunks = planned(range(25 * seconds), set(), Fraction(1, 25)).video.chunks
    assert [(chunk.first, chunk.last, chunk.threads) for chunk in chunks] == cuts


@pytest.mark.parametrize(
    ("source", "opening"),
    [
        ({"height": 720}, (3, ())),
        ({"height": 720, "preset": "medium"}, (1, ("360p",))),
        ({"height": 1080}, (1, ("360p",))),
        ({"height": 1080, "sizes": [100]}, (3, ())),
    ],
)
def test_on_two_cores_a_cheap_title_is_one_chunk_and_a_costly_one_opens_with_its_low_rung(source, opening):
    first = planned(range(250), set(), Fraction(1, 25), slots=2, **source).video.chunks[0]
    assert (first.last, first.only) == opening


@pytest.mark.parametrize(
    ("sizes", "keys", "stillness", "look_at"),
    [
        ([90_000, *[50] * 24], range(0, 250, 25), 3, None),  # a keyframe each second
        ([*[50] * 99, 90_000], (), 3, None),  # a slide every four
        ([300], (), 1, None),  # a pointer that moves
        ([*[300] * 25, *[800] * 25], (), 1, None),  # and now and then a window
        ([*[20] * 31, 20_000], (), 0, 25),  # slow movement in a deep pyramid of B-frames
        ([*[50] * 50, *[2000] * 200], (), 0, 50),  # a title card, which says nothing of what follows
        ([4000], (), 0, None),
        ([20_000], range(250), 0, None),  # nothing but keyframes
    ],
)
def test_stillness_goes_by_what_most_seconds_spend(sizes, keys, stillness, look_at):
    (chunk,) = planned(range(250), set(keys), Fraction(1, 25), height=720, sizes=sizes, chunk_seconds=12).video.chunks
    assert (chunk.stillness, chunk.look_at) == (stillness, look_at)


def test_a_cheap_chunk_is_not_worth_a_look():
    chunks = planned(range(125), set(), Fraction(1, 25), height=720, sizes=[2000], chunk_seconds=4).video.chunks
    assert [chunk.look_at for chunk in chunks] == [25, None]


def test_a_last_chunk_that_is_left_alone_has_two_threads():
    chunks = planned(range(300), set(), Fraction(1, 25), begun=(0, 100, 200)).video.chunks
    assert [chunk.threads for chunk in chunks] == [1, 1, 2]


@given(width=st.integers(16, 8192), height=st.integers(16, 8192), sizes=st.sets(st.integers(64, 4320), min_size=1))
def test_rungs_are_even_and_never_larger_than_the_source(width, height, sizes):
    rungs = build_ladder((width, height), Fraction(30), [RungSpec(size=size) for size in sizes])
    assert rungs and len({rung.name for rung in rungs}) == len(rungs)
    for rung in rungs:
        assert rung.width % 2 == rung.height % 2 == 0
        assert rung.width <= width and rung.height <= height
        assert abs(rung.width * height - rung.height * width) <= 2 * (width + height)
