// Reviewing one item, under a claim. A decision leads straight on to the next.

import { get, poll, send, session } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { ago, words } from "../format.js";
import { icon } from "../icons.js";
import { empty, heading, notice } from "../parts.js";
import { badges, isApprovedByMe, policyNotices } from "../policy.js";
import { reasonCodes } from "../reasons.js";
import { screening } from "../screening.js";
import { shortcuts } from "../shortcuts.js";
import { complain } from "../toasts.js";
import { decide, isDecided, undo, verdictOn } from "../verdicts.js";
import { isOpenToMe } from "./queue.js";

const IDLE_MS = 10 * 60 * 1000; // after which someone who has walked away stops renewing their claim
const GLANCE_MS = 500; // a key that bounces must not approve the next item unseen
const skipped = new Set();

const claimUrl = (id) => `api/assets/${id}/claim`;

/** Go to the first item that this person can claim. What they skipped comes last. */
async function goOn(signal, leaving) {
  const open = (await get("api/queue", signal)).items.filter(isOpenToMe).map(({ asset }) => asset.id);
  for (const id of [...open.filter((id) => !skipped.has(id)), ...[...skipped].filter((id) => open.includes(id))]) {
    if (id !== leaving && (await send("PUT", claimUrl(id), undefined, { signal })).claim?.mine)
      return location.replace(`#/review/${id}`);
  }
  location.replace("#/review");
}

export function reviewView({ id, signal }) {
  let going = null;
  function next() {
    if (signal.aborted) return;
    going = new AbortController();
    goOn(AbortSignal.any([signal, going.signal]), id).catch(
      (error) => error.name === "AbortError" || complain(error.message),
    );
  }
  if (id === "next") return next();

  const [top, notices, panel] = [h(".slot"), h(".slot"), h(".verdict")];
  let [item, watched, media, active] = [null, null, null, Date.now()];
  const parts = screening(signal, { autoplay: true, onPlayer });
  const page = h(
    ".slot",
    top,
    notices,
    h(
      ".columns.screening",
      h(".stack", parts.stage, parts.below),
      h(".stack", panel, parts.findings, parts.facts, parts.poster),
    ),
  );

  function onPlayer(player, asset) {
    [watched, media] = [null, player.media];
    const allow = () => {
      if (media === player.media) watched = asset;
      if (!signal.aborted) draw();
    };
    media.addEventListener("loadedmetadata", () => setTimeout(allow, GLANCE_MS), { once: true });
  }

  const mayReject = () => Boolean(item?.claim?.mine) && !isDecided(id);
  const mayApprove = () => mayReject() && watched?.revision === item.asset.revision && !isApprovedByMe(item.asset);

  async function settle(approved) {
    if (!(approved ? mayApprove() : mayReject())) return;
    const assets = [item.asset];
    if (!approved) media?.pause();
    const verdict = await verdictOn(assets, approved);
    if (!verdict) return;
    decide(assets, verdict, () => {
      going?.abort();
      location.hash = `#/review/${id}`;
      if (!signal.aborted) draw();
    });
    draw();
    next();
  }

  function skip() {
    skipped.delete(id);
    skipped.add(id);
    next();
  }

  function draw() {
    const { asset, claim } = item;
    const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
    redraw(top, [asset.version, ago(asset.state_since)], () =>
      heading(
        asset.title,
        h(".chips", badges(asset), asset.state === "in_review" && h("span.hint", `Queued ${ago(asset.state_since)}`)),
        h("a.button", { href: `#/assets/${id}` }, "Details"),
      ),
    );
    redraw(notices, [asset.version, claim?.mine || claim?.actor], () => [
      claim &&
        !claim.mine &&
        notice("waiting", h("strong", claim.actor), " is reviewing this. You can watch, but not decide."),
      asset.state !== "in_review" &&
        notice("idle", `This is not in review. It is ${words(asset.state).toLowerCase()}.`),
      policyNotices(asset),
    ]);
    redraw(panel, [mayApprove(), mayReject()], ([approvable, rejectable]) => [
      h("button.approve", { disabled: !approvable, onclick: () => settle(true) }, icon("check"), "Approve", key("A")),
      h("button.danger", { disabled: !rejectable, onclick: () => settle(false) }, icon("cross"), "Reject", key("R")),
      h("button", { onclick: skip }, "Skip", key("N")),
    ]);
  }

  function release() {
    if (item?.claim?.mine && !isDecided(id))
      send("DELETE", claimUrl(id), undefined, { keepalive: true }).catch(() => {});
  }

  async function renew() {
    if (isDecided(id) && item) return;
    if (media && !media.paused) active = Date.now();
    if (Date.now() - active > IDLE_MS) return;
    item = await send("PUT", claimUrl(id));
    if (signal.aborted) return release();
    parts.show(item.asset);
    draw();
  }

  poll(
    signal,
    Math.min(3000, session.claim_seconds * 300),
    renew,
    (error) => void fill(page, empty("alert", error.message)),
  );
  reasonCodes(id).catch(() => {}); // so that the dialog is there before the digit that follows R
  for (const name of ["pointermove", "keydown"]) addEventListener(name, () => (active = Date.now()), { signal });
  addEventListener("pagehide", release, { signal });
  signal.addEventListener("abort", release);
  shortcuts(signal, { a: () => settle(true), r: () => settle(false), n: skip, u: undo });
  return page;
}
