// A decision is held here for a few seconds before it is sent, and that is all that undo is: nothing has been
// published that would have to be taken back. A tab that closes sends what it holds. One that crashes sends nothing,
// and its items return to the queue when their claims expire.

import { changed, send, session } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { askWhy } from "./reasons.js";
import { complain, toast } from "./toasts.js";

const held = [];
const unanswered = new Set();

/** Whether it has been decided here, although the server may still call it in review. */
export function isDecided(id) {
  return [...held, ...unanswered].some((decision) => decision.assets.some((asset) => asset.id === id));
}

/** Resolves with null if the person thinks better of a rejection. */
export async function verdictOn(assets, approved) {
  const why = approved ? {} : await askWhy(assets, "Reject");
  return why && { approved, ...why };
}

export function decide(assets, verdict, onUndo) {
  const what = assets.length === 1 ? assets[0].title : count(assets.length, "item");
  const decision = { assets, verdict, onUndo };
  const button = h("button", { onclick: () => undo(decision) }, "Undo", h("kbd", { "aria-hidden": "true" }, "U"));
  const said = h("span", h("b", verdict.approved ? "Approved " : "Rejected "), h("bdi", what));
  const fuse = h("i.fuse", { "--seconds": `${session.undo_seconds}s` });
  decision.toast = toast(icon(verdict.approved ? "check" : "cross"), said, button, fuse);
  decision.timer = setTimeout(() => deliver(decision), session.undo_seconds * 1000);
  held.push(decision);
}

export function undo(decision = held.at(-1)) {
  if (decision && letGo(decision)) decision.onUndo();
}

export function sendHeld() {
  return Promise.all([...held].map(deliver));
}

function letGo(decision) {
  clearTimeout(decision.timer);
  decision.toast.remove();
  return held.includes(decision) && held.splice(held.indexOf(decision), 1);
}

async function deliver(decision) {
  const { assets, verdict } = decision;
  const items = assets.map((asset) => ({ asset_id: asset.id, revision: asset.revision }));
  letGo(decision);
  unanswered.add(decision);
  try {
    const { outcomes } = await send("POST", "api/decisions", { ...verdict, items }, { keepalive: true });
    const refused = outcomes.flatMap(({ error }, index) => (error ? [`${assets[index].title}: ${error.message}`] : []));
    const more = refused.length > 1 ? ` ${count(refused.length - 1, "other")} did not count either.` : "";
    if (refused.length) complain(`The decision did not count. ${refused[0]}${more}`);
  } catch (error) {
    complain(`The decision on ${assets[0].title} may not have arrived. ${error.message}`);
  }
  unanswered.delete(decision);
  changed();
}

addEventListener("pagehide", sendHeld);
// A phone may end a hidden page without another word.
document.addEventListener("visibilitychange", () => document.hidden && sendHeld());
