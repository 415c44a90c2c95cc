// One step of a run: what it gave, what it logged, and what it asks.

import { get } from "../api.js";
import { ask, field } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { count, moment, words } from "../format.js";
import { factList, notice } from "../parts.js";
import { complain } from "../toasts.js";
import { command } from "../views/actions.js";
import { what } from "./graph.js";
import { statePill, took } from "./states.js";

const LETTERS_SHOWN = 100_000;

function text(title, content) {
  const more = content.length > LETTERS_SHOWN && `\n… and ${count(content.length - LETTERS_SHOWN, "more character")}`;
  return [h("h3", title), h("pre.value", { tabindex: 0 }, content.slice(0, LETTERS_SHOWN), more)];
}

export function value(title, data) {
  const nothing = data === null || JSON.stringify(data) === "{}" || (title === "Findings" && !data.length);
  return !nothing && text(title, JSON.stringify(data, null, 2));
}

/** What is too large for the run's own record is fetched when it is asked for. */
function valueOf(run, step, name) {
  if (!step.stored[name]) return value(words(name), step[name]);
  const onclick = () =>
    get(`/v1/runs/${run.id}/steps/${step.name}`).then(
      (whole) => fill(slot, value(words(name), whole[name])),
      (error) => complain(error.message),
    );
  const slot = h(".slot", h("button", { onclick }, `Show the ${name}`));
  return slot;
}

export function question(run, { name, label, choices }) {
  const url = `/v1/runs/${run.id}/resume`;
  const body = () => [h("p", label), field("Answer", h("input", { name: "answer", maxlength: 2000 }))];
  const typed = async () => {
    const given = await ask({ title: `Resume ${name}`, body: body(), confirm: "Resume" });
    return given && { step: name, ...given };
  };
  const buttons = choices.length
    ? choices.map((answer) => command(answer, "POST", url, { question: () => ({ step: name, answer }) }))
    : command("Answer", "POST", url, { question: typed });
  return notice("waiting", h("strong", `${name} waits for a person. `), h("bdi", label), h(".buttons", buttons));
}

export function stepCard(run, step) {
  const { error, items } = step;
  const timer = step.kind === "suspend" && step.state === "running" && step.label;
  const madeUp = { succeeded: " The fallback stood in.", handled: ` It went on at ${step.chosen[0]}.` }[step.state];
  return h(
    "section.card.step-card",
    { "aria-label": "Step" },
    h("h2", step.name, statePill(step)),
    step.description && h("p.hint", step.description),
    factList({
      Kind: what(step),
      Started: step.started_at && moment(step.started_at),
      Time: took(step),
      Items: items !== null && `${step.items_done.toLocaleString("en")} of ${items.toLocaleString("en")}`,
      [timer ? "Timer" : "Asked"]: step.kind === "suspend" && h("bdi", step.label || "–"),
      "Sub-flow": step.sub_run && h("a", { href: `#/flows/${step.sub_run}` }, "Open its run"),
      "Sub-flows": step.kind === "flow" && items > 0 && h("a", { href: `#/flows?parent=${run.id}` }, "List the runs"),
    }),
    timer && command("Go on now", "POST", `/v1/runs/${run.id}/resume`, { question: () => ({ step: step.name }) }),
    error && notice(madeUp ? "idle" : "bad", h("strong", words(error.code)), h("p", error.message, madeUp)),
    valueOf(run, step, "output"),
    valueOf(run, step, "findings"),
    step.log.length > 0 && text("Log", step.log.join("\n")),
  );
}
