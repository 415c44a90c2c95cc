// How runs and their steps are shown in small.

import { h } from "../dom.js";
import { ago, between, span, words } from "../format.js";

export const RUN_STATES = ["running", "waiting", "succeeded", "failed", "cancelled"];
const TONES = { running: "busy", waiting: "waiting", succeeded: "good", failed: "bad", handled: "waiting" };

export const isUnderWay = ({ state }) => ["running", "waiting"].includes(state);
export const toneOf = ({ state }) => TONES[state] ?? "idle";
export const statePill = (what) => h(`span.pill.${toneOf(what)}`, words(what.state));

export function took({ started_at, created_at = started_at, ended_at }) {
  return created_at && span(between(created_at, ended_at));
}

export function runRow(run) {
  const about = [run.hook ? words(run.hook) : "Alone", run.parent && "sub-flow", took(run)].filter(Boolean).join(" · ");
  return h(
    "a.row.run-row",
    { href: `#/flows/${run.id}` },
    h(".name", h("strong", run.flow), run.error ? h("span.cause", run.error.message) : h("span", about)),
    h("div", statePill(run)),
    h("time.age", { datetime: run.created_at }, ago(run.created_at)),
  );
}
