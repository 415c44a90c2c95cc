// A run's steps as a graph. Each is a button, in the order in which the flow has them.

import { h, svg } from "../dom.js";
import { words } from "../format.js";
import { icon } from "../icons.js";
import { meter } from "../parts.js";
import { HEIGHT, WIDTH, layOut } from "./layout.js";
import { toneOf, took } from "./states.js";

const MARKS = { succeeded: "check", failed: "cross", handled: "alert", waiting: "pause", cancelled: "cross" };

export function what({ kind, label, items }) {
  const named = ["call", "flow"].includes(kind) ? `${kind} ${label}` : kind;
  return items === null ? named : `foreach · ${label || kind}`;
}

function how(step) {
  if (step.items !== null && step.state !== "succeeded") return `${step.items_done}/${step.items}`;
  return ["succeeded", "running"].includes(step.state) ? took(step) : words(step.state);
}

function mark({ state, error }) {
  return MARKS[state] && icon(error && state === "succeeded" ? "retry" : MARKS[state]); // a fallback stood in
}

export function graph(steps, chosen, choose) {
  const { slots, lines, width, height } = layOut(steps);
  const reached = new Set(steps.filter((step) => step.started_at).map((step) => step.name));
  const line = ({ from, to, path }) => svg("path", { d: path, class: reached.has(from) && reached.has(to) ? "taken" : "" });
  const box = (step) =>
    h(
      `button.step.${toneOf(step)}`,
      {
        "--x": slots.get(step.name).x - WIDTH / 2,
        "--y": slots.get(step.name).y,
        "data-key": step.name,
        "data-state": step.state,
        "aria-pressed": String(step.name === chosen),
        onclick: () => choose(step.name),
      },
      h("i", { role: "img", "aria-label": step.state }, mark(step)),
      h("strong", step.name),
      h("b", how(step)),
      h("span", what(step)),
      step.items > 0 && step.state === "running" && meter(step.items_done / step.items, "Items"),
    );
  const size = { "--width": width, "--height": height, "--step-width": WIDTH, "--step-height": HEIGHT };
  return h(".graph", size, svg("svg", { width, height, "aria-hidden": "true" }, lines.map(line)), steps.map(box));
}
