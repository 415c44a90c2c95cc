// How the review and publishing policies show on an asset.

import { session } from "./api.js";
import { h } from "./dom.js";
import { count, moment, words } from "./format.js";
import { notice } from "./parts.js";

/** As the workflow counts them: a person is one approver, whichever keys act for them. */
function person(actor) {
  return actor.split(" (via ")[0].toLowerCase().trim().replace(/\s+/g, " ");
}

export function isApprovedByMe(asset) {
  return asset.state === "in_review" && asset.approvals.some(({ actor }) => person(actor) === person(session.name));
}

export function badges(asset) {
  const reviewing = asset.state === "in_review";
  const badge = (tone, text) => h(`span.pill.${tone}`, text);
  return [
    reviewing &&
      asset.approvals_needed > 1 &&
      badge("busy", `${asset.approvals.length} of ${asset.approvals_needed} approvals`),
    reviewing && asset.escalated && badge("bad", "Escalated"),
    reviewing && asset.priority < 3 && badge("waiting", `Priority ${asset.priority}`),
    asset.flags.map((flag) => badge("bad", flag.kind === "same_as_rejected" ? "Rejected before" : words(flag.kind))),
    asset.hold && badge("waiting", "Legal hold"),
    asset.stage !== "full" && badge("idle", words(asset.stage)),
    asset.playback !== "public" && badge("idle", `${words(asset.playback)} playback`),
    asset.live_revision && asset.state !== "published" && badge("good", "Live"),
  ];
}

export function flagFindings({ flags }) {
  return flags.map(({ kind, message, reason_code, count: times, asset_id }) => {
    const parts = [
      kind === "reported" && `${count(times, "report")}.`,
      reason_code && `${words(reason_code)}.`,
      message,
    ];
    return { kind, message: parts.filter(Boolean).join(" "), severity: "warning", start: null, asset_id };
  });
}

export function policyNotices(asset) {
  const { hold, approvals, release_at } = asset;
  const reviewing = asset.state === "in_review";
  const lacking = asset.approvals_needed - approvals.length;
  const scheduled = release_at && Date.parse(release_at) > Date.now() && !asset.notice;
  return [
    reviewing &&
      approvals.length > 0 &&
      notice(
        "busy",
        "Approved by ",
        h("strong", approvals.map(({ actor }) => actor).join(", ")),
        `. It needs ${count(lacking, "more approval")}.`,
      ),
    reviewing &&
      asset.stage === "proxy" &&
      notice("idle", "This is a quick proxy. The full rungs are encoded after approval."),
    hold &&
      notice(
        "waiting",
        h("strong", `Legal hold by ${hold.actor}. `),
        "Nothing of it can be erased. ",
        h("bdi", hold.reason),
      ),
    scheduled && notice("idle", `It is not published before ${moment(release_at)}.`),
  ];
}
