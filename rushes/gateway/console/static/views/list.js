// Every asset, the newest first. The search and the filter are in the address.

import { get, poll } from "../api.js";
import { h, redraw } from "../dom.js";
import { words } from "../format.js";
import { icon } from "../icons.js";
import { paging } from "../paging.js";
import { MOVING, STATES, heading } from "../parts.js";
import { showRows } from "../rows.js";

export function listView({ query, signal }) {
  const wanted = {
    search: query.get("search") ?? "",
    state: STATES.find((state) => state === query.get("state")) ?? "",
  };
  const chips = h(".chips", { role: "group", "aria-label": "State" });
  const rows = h("ul.rows", { "data-none": "No asset matches." });
  const pages = paging("assets", "/v1/assets", wanted);

  function chip(state, name, number) {
    const marks = { "aria-pressed": String(state === wanted.state), "data-key": name };
    return h("button.chip", { ...marks, onclick: () => pages.want({ state }) }, name, h("b", number));
  }

  poll(signal, 2500, async () => {
    const [page, { assets }] = await Promise.all([pages.read(signal), get("/v1/usage", signal)]);
    if (!page) return 0;
    showRows(rows, page.assets);
    redraw(chips, [assets, wanted.state], () => [
      chip(
        "",
        "All",
        Object.values(assets).reduce((sum, number) => sum + number, 0),
      ),
      STATES.filter((state) => assets[state] || state === wanted.state).map((state) =>
        chip(state, words(state), assets[state] ?? 0),
      ),
    ]);
    return page.assets.some((asset) => MOVING.includes(asset.state)) ? 1000 : null;
  });

  const box = h("input", {
    type: "search",
    value: wanted.search,
    maxlength: 200,
    placeholder: "Search titles, ids and batches",
    "aria-label": "Search",
    autofocus: query.has("search"),
    oninput: () => pages.want({ search: box.value.trim() }),
  });
  return [heading("Assets", h(".search", icon("search"), box)), chips, h("section.card.flush", rows), pages.node];
}
