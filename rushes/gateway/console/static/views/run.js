// The run as Temporal saw it: a map of the chunks, and every step on a common clock.

import { fill, h, redraw } from "../dom.js";
import { between, count, span, words } from "../format.js";
import { icon } from "../icons.js";
import { notice } from "../parts.js";

const TONES = { queued: "ahead", running: "busy", done: "good", failed: "bad", cancelled: "idle" };
const ROWS_SHOWN = 40;
const PAUSE_SHOWN = 0.05; // of the working time: the longest that a wait, such as for a review, is drawn

const seconds = (step) => (step.started_at ? between(step.started_at, step.ended_at) : 0);
const look = (step) => (step.failure && step.state === "queued" ? "bad" : TONES[step.state]);

function story(step) {
  const retries = step.attempt > 1 && `attempt ${step.attempt}`;
  const parts = [
    words(step.summary),
    step.state,
    step.started_at && span(seconds(step)),
    step.host,
    retries,
    step.failure,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function runCard() {
  const [head, map, failures, table] = [0, 1, 2, 3].map(() => h(".slot"));
  const detail = h("p.hint.detail");
  const node = h("section.card.run", head, map, detail, failures, table);
  const tell = (step) => fill(detail, story(step));

  function show({ steps, notice: missing, url }) {
    const link =
      url && h("a", { href: url, target: "_blank", rel: "noopener" }, "Open in Temporal UI", icon("outside"));
    redraw(head, [missing, url, steps.length > 0], () => [
      h("h2", "Run", link),
      missing ? notice("idle", missing) : !steps.length && h("p.hint", "No step has started yet."),
    ]);
    const ticking = [steps, steps.some((step) => step.state === "running") && Date.now()];
    redraw(map, ticking, () => chunkMap(steps, tell));
    redraw(
      failures,
      steps.filter((step) => step.failure),
      (failed) => failed.slice(-5).map(failure),
    );
    redraw(table, ticking, () => steps.length > 0 && waterfall(steps));
  }

  return { node, show };
}

function failure(step) {
  const outcome =
    step.state === "failed"
      ? `failed on attempt ${step.attempt}`
      : `failed on attempt ${step.attempt - 1}, and was tried again`;
  return notice("bad", h("strong", `${words(step.summary)} ${outcome}. `), step.failure);
}

/** A cell for each chunk of the latest plan. The arrow keys move among them. */
function chunkMap(steps, tell) {
  const numbered = steps.flatMap((step) => {
    const [, number, total] = step.summary.match(/^chunk (\d+)\/(\d+)/) ?? [];
    return number ? [{ step, number: Number(number), total: Number(total) }] : [];
  });
  if (!numbered.length) return null;
  const latest = new Map(numbered.map(({ number, step }) => [number, step]));
  const chunks = Array.from(
    { length: numbered.at(-1).total },
    (_, index) => latest.get(index + 1) ?? { summary: `chunk ${index + 1}`, state: "queued" },
  );
  const cells = chunks.map((step, index) => {
    const marks = { title: story(step), "data-key": index, tabindex: index ? -1 : 0 };
    const told = { onfocus: () => tell(step), onpointerenter: () => tell(step) };
    const time = chunks.length <= 60 && [h("b", index + 1), h("span", step.started_at ? span(seconds(step)) : "–")];
    return h(`button.cell.${look(step)}${step.attempt > 1 ? ".retried" : ""}`, { ...marks, ...told }, time);
  });
  const onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.stopPropagation();
    cells[cells.indexOf(event.target) + by]?.focus();
  };
  const done = chunks.filter((step) => step.state === "done").length;
  const hosts = new Set(chunks.map((step) => step.host).filter(Boolean));
  const retries = chunks.reduce((sum, step) => sum + (step.attempt ?? 1) - 1, 0);
  return [
    h(
      "h3",
      "Chunks",
      h("span", `${done} of ${chunks.length} done · ${count(hosts.size, "worker")} · ${retries} retried`),
    ),
    h(chunks.length > 60 ? ".cells.dense" : ".cells", { role: "toolbar", "aria-label": "Chunks", onkeydown }, cells),
  ];
}

function waterfall(all) {
  const steps =
    all.length > ROWS_SHOWN ? all.filter((step) => !/^(chunk|sound) /.test(step.summary)).slice(-ROWS_SHOWN) : all;
  const times = steps.map((step) => {
    const end = step.ended_at ? Date.parse(step.ended_at) : Date.now();
    return { start: step.started_at ? Date.parse(step.started_at) : end, end };
  });
  const longestPause = PAUSE_SHOWN * times.reduce((sum, { start, end }) => sum + end - start, 0);
  let [reached, cut] = [null, 0];
  for (const time of times.toSorted((a, b) => a.start - b.start)) {
    cut += reached === null ? time.start : Math.max(0, time.start - reached - longestPause);
    reached = Math.max(reached ?? 0, time.end);
    Object.assign(time, { start: time.start - cut, end: time.end - cut });
  }
  const whole = reached - cut || 1;
  const row = (step, index) =>
    h(
      `tr.${look(step)}`,
      h(
        "th",
        { scope: "row", title: step.summary },
        words(step.summary.replace(/ [0-9a-f]{16}| 1\/1|,.*/g, "")),
        step.attempt > 1 && h("b.cause", ` ×${step.attempt}`),
      ),
      h("td.host", h("code", step.host)),
      h("td.lane", h("i", { "--from": times[index].start / whole, "--to": times[index].end / whole })),
      h("td", ["done", "running"].includes(step.state) ? span(seconds(step)) : words(step.state)),
    );
  const columns = [
    ["Step", "th"],
    ["Worker", "th.host"],
    ["When", "th"],
    ["Time", "th"],
  ].map(([name, cell]) => h(cell, { scope: "col" }, name));
  return h("table.waterfall", h("thead", h("tr", columns)), h("tbody", steps.map(row)));
}
