"""A flow's run in Chromium."""

from itertools import combinations

import pytest
from playwright.async_api import expect

from tests.console.visitor import Visitor
from tests.support.flows import flow_stack, start
from tests.support.players import chromium

MARKUP = "<img src=x onerror=alert(1)>"
FLOW = """
inputs: {mended: {}, markup: {}}
steps:
  scan: {call: probe, with: {give: {score: 0.92, text: =input.markup}, note: logo}}
  frames: {foreach: [1, 2, 3], call: probe, with: {give: =item}}
  route:
    choice: [{when: '=scan.output.score > `0.8`', then: ask}, {then: wave_through}]
  wave_through: {pass: fine}
  ask: {suspend: {prompt: =input.markup, choices: [keep, drop]}}
  notify:
    needs: [ask, wave_through, frames]
    call: probe
    with: {fail: source_refused, until: =input.mended}
  done: {return: =ask.output.answer}
"""


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with flow_stack(tmp_path_factory.mktemp("home")) as running:
        yield running


def box(page, name, state):
    return page.get_by_role("button", name=f"{state} {name}")


async def test_a_run_is_drawn_answered_and_rerun_from_its_failed_step(stack, tmp_path):
    run = await start(stack, FLOW, {"mended": str(tmp_path / "mended"), "markup": MARKUP})
    async with chromium() as browser:
        person = Visitor(page := await browser.new_page(), stack.url)
        await person.sign_in(stack.token, "flows")
        await page.locator(".run-row").click()
        await person.sees(f"ask waits for a person. {MARKUP}")
        await box(page, "scan", "succeeded").click()
        for text in ('"score": 0.92', MARKUP, '"kind": "logo"', "probing"):
            await person.sees(text, ".step-card")
        await person.check_access()

        await person.button("keep").click()
        await expect(box(page, "notify", "failed")).to_be_visible()
        boxes = dict(
            await page.eval_on_selector_all(".step", "all => all.map(s => [s.dataset.key, s.getBoundingClientRect()])")
        )
        steps = (await stack.client.get_run(run.id)).steps
        assert all(boxes[before]["bottom"] < boxes[step.name]["top"] for step in steps for before in step.after)
        for a, b in combinations(boxes.values(), 2):
            assert a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"]
        await page.set_viewport_size({"width": 360, "height": 740})
        await box(page, "notify", "failed").click()
        await person.sees("It was told to.", ".step-card")
        await person.check_access()

        (tmp_path / "mended").touch()
        await person.button("Re-run from notify").click()
        await person.sees("Succeeded", ".heading")
        await person.sees('"keep"')
        assert person.errors == []
