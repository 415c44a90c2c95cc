// Asking why, with the reason codes of the assets' own policies.

import { get } from "./api.js";
import { ask, field } from "./dialogs.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { complain } from "./toasts.js";

const known = new Map(); // an asset keeps the policy that it was created under

export async function reasonCodes(id) {
  if (!known.has(id)) known.set(id, (await get(`/v1/assets/${id}/policy`)).review.reason_codes);
  return known.get(id);
}

/** Resolves with `reason` and `reason_code`, or with null. A digit picks the code, and Enter confirms. */
export async function askWhy(assets, verb) {
  const sets = await Promise.all(assets.map(({ id }) => reasonCodes(id))).catch((error) => complain(error.message));
  if (!sets) return null;
  const codes = Object.entries(sets[0]).filter(([code]) => sets.every((set) => Object.hasOwn(set, code)));
  const radios = codes.map(([value]) => h("input", { type: "radio", name: "reason_code", value, required: true }));
  const key = (index) => index < 9 && h("kbd", { "aria-hidden": "true" }, index + 1);
  const options = codes.map(([, label], index) => h("label.reason", radios[index], label, key(index)));
  const onkeydown = (event) => {
    const radio = event.target.name !== "reason" && /^[1-9]$/.test(event.key) && radios[event.key - 1];
    if (radio) Object.assign(radio, { checked: true }).focus();
  };
  const body = [
    codes.length > 0 && h("fieldset.reasons", h("legend", "Reason"), options),
    field("Note", h("input", { name: "reason", maxlength: 2000, autocomplete: "off", required: !codes.length })),
  ];
  const title = `${verb} ${assets.length === 1 ? "this item" : count(assets.length, "item")}`;
  return ask({ title, body, confirm: verb, tone: "danger", onkeydown });
}
