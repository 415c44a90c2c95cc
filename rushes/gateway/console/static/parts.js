// Small pieces that several views show.

import { h } from "./dom.js";
import { bytes, clock, words } from "./format.js";
import { icon } from "./icons.js";

export const STATES = [
  "uploading",
  "ingesting",
  "transcoding",
  "in_review",
  "publishing",
  "published",
  "rejected",
  "suspended",
  "failed",
  "cancelled",
  "withdrawn",
];
export const MOVING = ["uploading", "ingesting", "transcoding", "publishing"];

export function tone(state) {
  if (MOVING.includes(state)) return "busy";
  return { in_review: "waiting", published: "good", suspended: "bad", failed: "bad", rejected: "bad" }[state] ?? "idle";
}

export function pill({ state, progress }) {
  const share = MOVING.includes(state) && progress > 0 && ` ${Math.floor(progress * 100)}%`;
  return h(`span.pill.${tone(state)}`, words(state), share);
}

export function meter(share, label) {
  const terms = { role: "progressbar", "aria-label": label, "aria-valuenow": Math.round(share * 100) };
  return h(".meter", { ...terms, "--share": share });
}

export function thumbnail({ preview, facts }) {
  const src = preview.poster ?? preview.cover;
  const picture = src
    ? h("img.picture", { src, alt: "", loading: "lazy" })
    : icon(facts?.kind === "music" ? "music" : "film");
  return h(".thumbnail", picture, facts && h("span", clock(facts.seconds)));
}

export function summary({ facts, source, intake }) {
  const size = source?.size ?? intake.size;
  const shape = facts?.width ? `${facts.width}×${facts.height}` : facts && words(facts.kind);
  return [shape, facts?.codec, size && bytes(size)].filter(Boolean).join(" · ");
}

export function heading(title, ...rest) {
  document.title = `${title} · Rushes`;
  return h(".heading", h("h1", { dir: "auto" }, title), rest);
}

export function card(title, ...content) {
  return h("section.card", h("h2", title), content);
}

export function empty(symbol, title, ...rest) {
  return h(".empty", icon(symbol), h("h2", title), rest);
}

export function notice(kind, ...content) {
  return h(`.notice.${kind}`, icon({ bad: "alert", waiting: "lock" }[kind] ?? "info"), h("div", content));
}

/** Rows whose value is missing are left out. */
export function factList(facts) {
  return h(
    "dl.facts",
    Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}
