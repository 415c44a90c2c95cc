// Runs of flows, the newest first: all of them, or an asset's.

import { changed, get, may, poll } from "../api.js";
import { h, reconcile, redraw } from "../dom.js";
import { RUN_STATES, isUnderWay, runRow } from "../flows/states.js";
import { words } from "../format.js";
import { heading } from "../parts.js";

export function flowsView({ query, signal }) {
  const wanted = { state: RUN_STATES.find((state) => state === query.get("state")), parent: query.get("parent") };
  const [chips, pager] = [h(".chips", { role: "group", "aria-label": "State" }), h(".pager")];
  const rows = h("ul.rows", { "data-none": "No flow has run that matches." });
  const terms = (more) => new URLSearchParams(Object.entries({ ...wanted, ...more }).filter(([, value]) => value));
  const asking = () => `/v1/runs?${terms({ cursor: cursors.at(-1) })}`;
  let cursors = [];

  function turn(to, state = wanted.state) {
    [cursors, wanted.state] = [to, state];
    history.replaceState(null, "", `#/flows?${terms()}`);
    changed();
  }

  const chip = (state) =>
    h(
      "button.chip",
      { "aria-pressed": String(state === (wanted.state ?? "")), onclick: () => turn([], state) },
      words(state || "all"),
    );

  poll(signal, 2500, async () => {
    const asked = asking();
    const { runs, cursor } = await get(asked, signal);
    if (asked !== asking()) return 0;
    reconcile(rows, runs, (run) => run.id, runRow);
    redraw(chips, [wanted.state], () => ["", ...RUN_STATES].map(chip));
    redraw(pager, [cursors, cursor], () => [
      cursors.length > 0 && h("button", { onclick: () => turn(cursors.slice(0, -1)) }, "Newer"),
      cursor && h("button", { onclick: () => turn([...cursors, cursor]) }, "Older"),
    ]);
    return null;
  });
  return [heading(wanted.parent ? "Sub-flows" : "Flows"), chips, h("section.card.flush", rows), pager];
}

export function assetFlows(id, signal) {
  const slot = h(".slot");
  const list = (runs) => h("ul.rows", runs.map((run) => h("li", runRow(run))));
  async function look() {
    const { runs } = await get(`/v1/runs?asset_id=${id}`, signal);
    redraw(slot, runs, () => runs.length > 0 && h("section.card.flush", h("h2", "Flows"), list(runs)));
    return runs.some(isUnderWay) ? 1000 : null;
  }
  if (may("review")) poll(signal, 2500, look);
  return slot;
}
