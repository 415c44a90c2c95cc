// Runs of flows, the newest first: all of them, or an asset's.

import { get, may, poll } from "../api.js";
import { h, reconcile, redraw } from "../dom.js";
import { RUN_STATES, isUnderWay, runRow } from "../flows/states.js";
import { words } from "../format.js";
import { paging } from "../paging.js";
import { heading } from "../parts.js";

export function flowsView({ query, signal }) {
  const wanted = { state: RUN_STATES.find((state) => state === query.get("state")), parent: query.get("parent") };
  const chips = h(".chips", { role: "group", "aria-label": "State" });
  const rows = h("ul.rows", { "data-none": "No flow has run that matches." });
  const pages = paging("flows", "/v1/runs", wanted);

  const chip = (state) =>
    h(
      "button.chip",
      { "aria-pressed": String(state === (wanted.state ?? "")), onclick: () => pages.want({ state }) },
      words(state || "all"),
    );

  poll(signal, 2500, async () => {
    const page = await pages.read(signal);
    if (!page) return 0;
    reconcile(rows, page.runs, (run) => run.id, runRow);
    redraw(chips, [wanted.state], () => ["", ...RUN_STATES].map(chip));
    return null;
  });
  return [heading(wanted.parent ? "Sub-flows" : "Flows"), chips, h("section.card.flush", rows), pages.node];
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
