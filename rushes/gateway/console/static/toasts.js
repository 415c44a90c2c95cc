// Short messages at the foot of the page.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export function toast(...children) {
  return document.getElementById("toasts").appendChild(h(".toast", ...children));
}

/** It stays until it is dismissed: the person may have moved on, believing that the thing was done. */
export function complain(message) {
  const dismiss = h("button.plain", { "aria-label": "Dismiss", onclick: () => shown.remove() }, icon("cross"));
  const shown = toast({ role: "alert" }, icon("alert"), h("span", message), dismiss);
}
