// One run of a flow: its graph, and the step that is chosen.

import { get, may, poll } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { graph } from "../flows/graph.js";
import { isUnderWay, statePill, took } from "../flows/states.js";
import { question, stepCard, value } from "../flows/step.js";
import { moment, words } from "../format.js";
import { icon } from "../icons.js";
import { card, empty, factList, heading, notice } from "../parts.js";
import { command, confirming } from "./actions.js";

const TELLING = ["failed", "waiting", "running"]; // the step that is shown until a person picks one

export function flowView({ id, signal }) {
  const [top, notices, detail, about] = [0, 1, 2, 3].map(() => h(".slot"));
  const canvas = h("section.card.canvas", { "aria-label": "Steps" });
  const page = h(".slot", top, notices, h(".columns.flow", canvas, h(".stack", detail, about)));
  let [run, picked] = [null, null];

  function draw() {
    const telling = TELLING.map((state) => run.steps.find((step) => step.state === state)).find(Boolean);
    const step = run.steps.find(({ name }) => name === picked) ?? telling ?? run.steps.findLast((s) => s.started_at);
    const ticking = (what) => what && isUnderWay(what) && Math.floor(Date.now() / 1000);
    const first = !canvas.querySelector(".graph");
    redraw(top, [run.state, run.attempt], () => heading(run.flow, statePill(run), h(".buttons", actions(run))));
    const asking = run.steps.filter(({ state }) => state === "waiting");
    redraw(notices, [run.error, run.notice, asking], () => [
      run.error && notice("bad", h("strong", words(run.error.code)), h("p", run.error.message)),
      asking.length ? asking.map((each) => question(run, each)) : run.notice && notice("busy", run.notice),
    ]);
    redraw(canvas, [run.steps, step?.name, ticking(run)], () =>
      run.steps.length ? graph(run.steps, step?.name, pick) : h("p.hint", "No step has started."),
    );
    if (first) centre(canvas.querySelector("[aria-pressed=true]"));
    redraw(detail, [step, ticking(step)], () => step && stepCard(run, step));
    redraw(about, [run.state, run.attempt], () => runCard(run));
  }

  function centre(box) {
    const [within, it] = [canvas, box ?? canvas].map((node) => node.getBoundingClientRect());
    canvas.scrollLeft += (it.left + it.right - within.left - within.right) / 2;
  }

  function pick(name) {
    picked = name;
    draw();
    detail.firstChild.scrollIntoView({ block: "nearest" });
  }

  async function look() {
    run = await get(`/v1/runs/${id}`, signal);
    draw();
    return run.state === "running" ? 700 : run.state === "succeeded" ? 60_000 : null;
  }

  const fitting = new ResizeObserver(([{ contentRect }]) => canvas.style.setProperty("--room", contentRect.width));
  fitting.observe(canvas);
  signal.addEventListener("abort", () => fitting.disconnect());

  const gone = (error) => void fill(page, empty("alert", error.message, h("a", { href: "#/flows" }, "All runs")));
  poll(signal, 2500, look, gone);
  return page;
}

function actions(run) {
  if (!may("admin") || run.state === "succeeded") return null;
  const url = `/v1/runs/${run.id}`;
  if (isUnderWay(run)) {
    const consequence = "Its steps stop. An asset that waits for it is suspended.";
    return command("Cancel", "POST", `${url}/cancel`, { question: confirming("Cancel it?", consequence, "Stop the run") });
  }
  const then = (next) => (location.hash = `#/flows/${next.id}`);
  const from = run.steps.find(({ state }) => state === "failed");
  return [
    command([icon("retry"), from ? `Re-run from ${from.name}` : "Re-run"], "POST", `${url}/rerun`, {
      look: "button.primary",
      then,
    }),
    command("Run the latest version", "POST", `${url}/rerun`, { question: () => ({ latest: true }), then }),
  ];
}

function runCard(run) {
  const asked = Object.entries(run.verdicts).map(([name, said]) => [words(name), said && h("bdi", said)]);
  return card(
    "Run",
    factList({
      Version: h("code", run.version),
      Hook: run.hook && words(run.hook),
      Asset: run.asset_id && h("a", { href: `#/assets/${run.asset_id}` }, "Open the asset"),
      "Called by": run.parent && h("a", { href: `#/flows/${run.parent}` }, "Open its parent"),
      Started: moment(run.created_at),
      Time: run.ended_at && took(run),
      Attempt: run.attempt > 1 && run.attempt,
      ...Object.fromEntries(asked),
    }),
    value("Input", run.input),
    value("Output", run.output),
  );
}
