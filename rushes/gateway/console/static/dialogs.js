// Modal questions.

import { h } from "./dom.js";

/** Resolves with the form's fields, or with null if it was dismissed. */
export function ask({ title, body, confirm, tone = "primary", onkeydown }) {
  return new Promise((resolve) => {
    const close = (answer) => {
      dialog.close();
      dialog.remove();
      resolve(answer);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      close(Object.fromEntries(new FormData(event.target)));
    };
    const buttons = h(
      ".buttons",
      h("button", { type: "button", onclick: () => close(null) }, confirm ? "Cancel" : "Close"),
      confirm && h(`button.${tone}`, confirm),
    );
    const form = h("form", { onsubmit, onkeydown }, h("h2", { id: "question" }, title), body, buttons);
    const dialog = h("dialog", { "aria-labelledby": "question", onclose: () => close(null) }, form);
    document.body.appendChild(dialog).showModal();
  });
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

const KEYS = {
  Review: { A: "Approve", R: "Reject", "1–9": "Pick the reason", N: "Skip to the next", U: "Undo the decision" },
  Player: {
    Space: "Play or pause",
    "← →": "Five seconds back or on",
    ", .": "One frame back or on",
    "[ ]": "Slower or faster",
    G: "Go to the next finding",
    B: "Blur",
    M: "Mute",
    C: "Next subtitles",
    T: "Next sound track",
    F: "Full screen",
  },
  Anywhere: { "/": "Search", "?": "This list" },
};

export function showKeys() {
  const row = ([keys, does]) => [
    h("dt", does),
    h(
      "dd",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
  ];
  const groups = Object.entries(KEYS).map(([name, keys]) => [
    h("h3", name),
    h("dl.facts", Object.entries(keys).map(row)),
  ]);
  ask({
    title: "Keyboard shortcuts",
    body: h(".keys", groups),
  });
}
