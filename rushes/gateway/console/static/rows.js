// Assets as the rows of a live list.

import { h, reconcile } from "./dom.js";
import { ago } from "./format.js";
import { MOVING, meter, pill, summary, thumbnail } from "./parts.js";

export function showRows(list, assets) {
  const items = assets.map((asset) => ({ ...asset, eta_seconds: null, age: ago(asset.created_at) }));
  reconcile(list, items, (asset) => asset.id, row);
}

function row(asset) {
  const trouble = asset.error?.message ?? asset.notice;
  return h(
    "a.row",
    { href: `#/assets/${asset.id}` },
    thumbnail(asset),
    h(
      ".name",
      h("strong", { dir: "auto" }, asset.title),
      h(trouble ? "span.cause" : "span", trouble ?? summary(asset)),
    ),
    h(".state", pill(asset), MOVING.includes(asset.state) && meter(asset.progress, "Progress")),
    h("span.age", asset.age),
  );
}
