// Counts, the latest assets, and the fleet.

import { get, may, poll, session } from "../api.js";
import { field } from "../dialogs.js";
import { h, redraw } from "../dom.js";
import { bytes, count, span } from "../format.js";
import { icon } from "../icons.js";
import { MOVING, card, factList, heading, meter } from "../parts.js";
import { recall, remember } from "../preferences.js";
import { showRows } from "../rows.js";
import { pickFiles } from "../tray.js";
import { pauseControls } from "./pause.js";

export function overview({ signal }) {
  const [tiles, rows, fleet, storage] = [
    h(".tiles"),
    h("ul.rows", { "data-none": "Nothing has been uploaded yet." }),
    h(".slot"),
    h(".slot"),
  ];
  poll(signal, 2000, async () => {
    const [usage, page] = await Promise.all([get("/v1/usage", signal), get("/v1/assets?limit=7", signal)]);
    redraw(tiles, usage.assets, counts);
    redraw(storage, usage, storageCard);
    showRows(rows, page.assets);
    return page.assets.some((asset) => MOVING.includes(asset.state)) ? 1000 : null;
  });
  if (session.operator) poll(signal, 4000, async () => redraw(fleet, await get("/v1/fleet", signal), fleetCard));
  const pause = pauseControls(signal);
  const start = may("review") && h("a.button", { href: "#/review/next" }, "Start reviewing", icon("next"));
  return [
    heading("Overview", h(".buttons", pause.button, start)),
    pause.banner,
    tiles,
    h(
      ".columns",
      h(
        ".stack",
        may("submit") && dropZone(),
        h("section.card.flush", h("h2", "Latest", h("a", { href: "#/assets" }, "All assets")), rows),
      ),
      h(".stack", fleet, storage),
    ),
  ];
}

function counts(assets) {
  function tile(tone, name, about, states, href) {
    const present = states.filter((state) => assets[state]);
    const total = present.reduce((sum, state) => sum + assets[state], 0);
    const parts = present.map((state) => `${assets[state]} ${state}`).join(" · ");
    const link = href ?? `#/assets?state=${present[0] ?? states[0]}`;
    return h(
      `a.tile.${total ? tone : "idle"}`,
      { href: link },
      h("span.label", name),
      h("b", total.toLocaleString("en")),
      h("span", (states.length > 1 && parts) || about),
    );
  }
  return [
    tile("waiting", "Waiting for review", "Ready for a decision", ["in_review"], may("review") ? "#/review" : null),
    tile("busy", "In progress", "Nothing under way", MOVING),
    tile("good", "Published", "Approved and live", ["published"]),
    tile("idle", "Turned away", "Rejected or withdrawn", ["rejected", "withdrawn", "cancelled"]),
    tile("bad", "Need attention", "Nothing has failed", ["suspended", "failed"]),
  ];
}

function dropZone() {
  const options = session.profiles.map((name) =>
    h("option", { selected: name === recall("profile", "default") }, name),
  );
  return h(
    ".dropzone",
    icon("upload"),
    h(
      ".name",
      h("strong", "Drop video or music anywhere"),
      h("span", "An upload that breaks goes on where it stopped."),
    ),
    field("Profile", h("select", { onchange: (event) => remember("profile", event.target.value) }, options)),
    h("button", { onclick: pickFiles }, "Choose files"),
  );
}

function fleetCard({ queues }) {
  const used = queues.filter((queue) => queue.name !== "gpu" || queue.backlog || queue.workers.length);
  const row = ({ name, backlog, oldest_seconds, workers }) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td", backlog, backlog > 0 && oldest_seconds > 0 && h("small", ` for ${span(oldest_seconds)}`)),
      h(workers.length ? "td" : "td.cause", workers.length || "None"),
    );
  const hosts = Map.groupBy(
    used.flatMap((queue) => queue.workers.map((worker) => ({ ...worker, queue: queue.name }))),
    (worker) => worker.name,
  );
  const host = ([name, roles]) => {
    const serves = roles.map(({ queue, slots }) => (slots ? `${queue} (${count(slots, "slot")})` : queue));
    return h("li.name", h("code", name), h("span", serves.join(" · ")));
  };
  const columns = ["Queue", "Waiting", "Workers"].map((name) => h("th", { scope: "col" }, name));
  return [
    card("Queues", h("table", h("thead", h("tr", columns)), h("tbody", used.map(row)))),
    hosts.size > 0 && card("Workers", h("ul.hosts", [...hosts].map(host))),
  ];
}

function storageCard({ stored_bytes, quota_bytes, media_seconds }) {
  const stored = bytes(stored_bytes) + (quota_bytes ? ` of ${bytes(quota_bytes)}` : "");
  return card(
    "Library",
    factList({ Stored: stored, Media: media_seconds ? span(media_seconds) : "None" }),
    quota_bytes > 0 && meter(Math.min(1, stored_bytes / quota_bytes), "Quota"),
  );
}
