// Every asset, the newest first. The search and the filter are in the address.

import { changed, get, poll } from "../api.js";
import { h, redraw } from "../dom.js";
import { words } from "../format.js";
import { icon } from "../icons.js";
import { MOVING, STATES, heading } from "../parts.js";
import { showRows } from "../rows.js";

const PAGE = 50;

export function listView({ query, signal }) {
  const wanted = {
    search: query.get("search") ?? "",
    state: STATES.find((state) => state === query.get("state")) ?? "",
  };
  const [chips, pager] = [h(".chips", { role: "group", "aria-label": "State" }), h(".pager")];
  const rows = h("ul.rows", { "data-none": "No asset matches." });
  const terms = (more) => new URLSearchParams(Object.entries({ ...wanted, ...more }).filter(([, value]) => value));
  const asking = () => `/v1/assets?${terms({ limit: PAGE, cursor: cursors.at(-1) })}`;
  let cursors = [];

  function want(changes) {
    Object.assign(wanted, changes);
    history.replaceState(null, "", `#/assets?${terms()}`);
    turn([]);
  }

  function turn(to) {
    cursors = to;
    changed();
  }

  function chip(state, name, number) {
    const marks = { "aria-pressed": String(state === wanted.state), "data-key": name };
    return h("button.chip", { ...marks, onclick: () => want({ state }) }, name, h("b", number));
  }

  poll(signal, 2500, async () => {
    const asked = asking();
    const [page, { assets }] = await Promise.all([get(asked, signal), get("/v1/usage", signal)]);
    if (asked !== asking()) return 0;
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
    redraw(pager, [cursors, page.cursor], () => [
      cursors.length > 0 && h("button", { onclick: () => turn(cursors.slice(0, -1)) }, "Newer"),
      page.cursor && h("button", { onclick: () => turn([...cursors, page.cursor]) }, "Older"),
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
    oninput: () => want({ search: box.value.trim() }),
  });
  return [heading("Assets", h(".search", icon("search"), box)), chips, h("section.card.flush", rows), pager];
}
