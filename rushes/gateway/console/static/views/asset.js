// One asset: what it is, how its run went, and what can be done about it.

import { get, may, poll } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { span, words } from "../format.js";
import { icon } from "../icons.js";
import { MOVING, card, empty, factList, heading, meter, notice, pill } from "../parts.js";
import { badges, policyNotices } from "../policy.js";
import { screening } from "../screening.js";
import { isSending, pickFileFor } from "../tray.js";
import { actions, retryButtons } from "./actions.js";
import { assetFlows } from "./flows.js";
import { runCard } from "./run.js";
import { stages, trail } from "./trail.js";

export function assetView({ id, signal }) {
  const [top, notices, progress, way, outputs, events] = [0, 1, 2, 3, 4, 5].map(() => h(".slot"));
  const [parts, run] = [screening(signal), runCard()];
  const page = h(
    ".slot",
    top,
    notices,
    h("section.card", { "aria-label": "Stages" }, way, progress),
    h(
      ".columns",
      h(".stack", parts.stage, assetFlows(id, signal), run.node, events),
      h(".stack", outputs, parts.findings, parts.facts, parts.poster),
    ),
  );
  let [asset, history, traced] = [null, [], null];

  async function look() {
    const before = asset;
    asset = await get(`/v1/assets/${id}`, signal);
    const moving = MOVING.includes(asset.state);
    parts.show(asset);
    redraw(top, asset.version, () =>
      heading(asset.title, h(".chips", pill({ state: asset.state }), badges(asset)), h(".buttons", actions(asset))),
    );
    redraw(notices, [asset.version, asset.notice, isSending(id)], () => troubles(asset));
    redraw(progress, moving && [asset.progress, asset.eta_seconds], () => moving && progressBar(asset));
    redraw(outputs, asset.outputs, outputsCard);
    if (!moving || asset.version !== before?.version) history = await get(`/v1/assets/${id}/events`, signal);
    redraw(way, [asset.version, history.length, moving && Date.now()], () => stages(asset, history));
    redraw(events, history.length, () => trail(history));
    if (moving || asset.version !== traced) trace();
    return moving || asset.tidying ? 700 : null;
  }

  // A long history takes a while to read, and the rest of the page does not wait for it.
  let tracing = false;
  async function trace() {
    if (tracing) return;
    const { version } = asset;
    tracing = true;
    await get(`api/assets/${id}/run`, signal).then(
      (found) => (run.show(found), (traced = version)),
      () => {},
    );
    tracing = false;
  }

  poll(
    signal,
    2500,
    look,
    (error) => void fill(page, empty("alert", error.message, h("a", { href: "#/assets" }, "All assets"))),
  );
  return page;
}

function troubles(asset) {
  const { error, decision } = asset;
  const log =
    error?.log.length > 0 && h("details", h("summary", "The log's last lines"), h("pre", error.log.join("\n")));
  const why =
    decision && [decision.reason_code && words(decision.reason_code), decision.reason].filter(Boolean).join(": ");
  return [
    error && notice("bad", h("strong", words(error.code)), h("p", error.message), log, retryButtons(asset)),
    asset.state === "uploading" && may("submit") && !isSending(asset.id) && waitingForFile(asset),
    asset.notice && notice("busy", asset.notice),
    asset.state === "rejected" &&
      decision &&
      notice("bad", h("strong", `Rejected by ${decision.actor}. `), h("bdi", why)),
    policyNotices(asset),
  ];
}

function waitingForFile(asset) {
  const button = h("button", { onclick: () => pickFileFor(asset) }, icon("upload"), "Choose the file");
  return notice("idle", "If its upload has stopped, you can go on with it from here.", button);
}

function progressBar({ state, progress, eta_seconds }) {
  const left = eta_seconds >= 1 ? ` · about ${span(eta_seconds)} left` : "";
  return h(".progress", meter(progress, words(state)), h("span.hint", `${Math.floor(progress * 100)}%${left}`));
}

function outputsCard(outputs) {
  const link = (url) =>
    h("a", { href: /^https?:/.test(url) && url, target: "_blank", rel: "noopener" }, url.split("/").at(-1));
  const rows = Object.entries(outputs).map(([kind, url]) => [
    { hls: "HLS", dash: "DASH" }[kind] ?? words(kind),
    link(url),
  ]);
  return rows.length > 0 && card("Published at", factList(Object.fromEntries(rows)));
}
