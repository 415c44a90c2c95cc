// What waits for review, and decisions on many at once.

import { get, poll } from "../api.js";
import { h, reconcile, redraw } from "../dom.js";
import { ago, count } from "../format.js";
import { icon } from "../icons.js";
import { empty, heading, summary, thumbnail } from "../parts.js";
import { badges, isApprovedByMe } from "../policy.js";
import { shortcuts } from "../shortcuts.js";
import { decide, isDecided, undo, verdictOn } from "../verdicts.js";
import { pauseControls } from "./pause.js";

export function isOpenToMe({ asset, claim }) {
  return (!claim || claim.mine) && !isDecided(asset.id) && !isApprovedByMe(asset);
}

export function queueView({ signal }) {
  const [grid, bar, rest] = [h("ul.grid"), h(".bulk"), h(".slot")];
  const chosen = new Map(); // each as it was when it was ticked, so a decision names the revision that was seen
  let queue = null;

  function choose(assets, on) {
    for (const asset of assets) on ? chosen.set(asset.id, asset) : chosen.delete(asset.id);
    draw();
  }

  async function settle(approved) {
    const assets = [...chosen.values()];
    const verdict = assets.length && (await verdictOn(assets, approved));
    if (!verdict) return;
    decide(assets, verdict, () => choose(assets, true));
    choose(assets, false);
  }

  function tile({ asset, claim, open, ticked, waited }) {
    const onchange = (event) => choose([asset], event.target.checked);
    return [
      h(
        "a",
        { href: `#/review/${asset.id}` },
        thumbnail(asset),
        h(".name", h("strong", { dir: "auto" }, asset.title), h("span", `${waited} · ${summary(asset)}`)),
        h(".chips", claim && !claim.mine && h("span.pill.idle", `${claim.actor} is reviewing`), badges(asset)),
      ),
      open &&
        h(
          "label.tick",
          h("input", { type: "checkbox", checked: ticked, "aria-label": `Select ${asset.title}`, onchange }),
        ),
    ];
  }

  function toolbar(open) {
    const all = h("input", {
      type: "checkbox",
      checked: chosen.size === open.length,
      onchange: () => choose(open, all.checked),
    });
    all.indeterminate = chosen.size > 0 && chosen.size < open.length;
    return [
      h("label", all, chosen.size ? `${chosen.size} selected` : `Select all ${open.length}`),
      h("button.danger", { disabled: !chosen.size, onclick: () => settle(false) }, icon("cross"), "Reject"),
      h("button.approve", { disabled: !chosen.size, onclick: () => settle(true) }, icon("check"), "Approve"),
    ];
  }

  function draw() {
    const items = queue.items.filter(({ asset }) => !isDecided(asset.id));
    const open = items.filter(isOpenToMe).map(({ asset }) => asset);
    for (const [id, seen] of chosen)
      if (!open.some((asset) => asset.id === id && asset.revision === seen.revision)) chosen.delete(id);
    const tiles = items.map((item) => ({
      asset: item.asset,
      claim: item.claim && { ...item.claim, expires_at: null },
      open: isOpenToMe(item),
      ticked: chosen.has(item.asset.id),
      waited: ago(item.asset.state_since),
    }));
    reconcile(grid, tiles, ({ asset }) => asset.id, tile);
    redraw(bar, [chosen.size, open.map((asset) => [asset.id, asset.revision])], () => open.length > 0 && toolbar(open));
    redraw(rest, [items.length > 0, queue.total - queue.items.length], ([any, more]) => [
      !any && empty("check", "All caught up", h("p", "New uploads appear here as soon as they can be reviewed.")),
      more > 0 && h("p.hint", `${count(more, "more item")} behind these.`),
    ]);
  }

  poll(signal, 2000, async () => {
    queue = await get("api/queue", signal);
    draw();
  });
  shortcuts(signal, {
    a: () => settle(true),
    r: () => settle(false),
    u: undo,
    n: () => (location.hash = "#/review/next"),
  });
  const start = h("a.button.primary", { href: "#/review/next" }, "Start reviewing", icon("next"));
  return [heading("Review", start), pauseControls(signal).banner, bar, grid, rest];
}
