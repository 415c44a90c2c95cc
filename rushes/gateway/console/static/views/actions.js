// What can be done to an asset. These only offer: the asset's workflow decides, and its refusal is shown.

import { changed, may, send } from "../api.js";
import { ask, field } from "../dialogs.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { MOVING } from "../parts.js";
import { askWhy } from "../reasons.js";
import { complain } from "../toasts.js";

/** `question` resolves with the request's body, with true for none, or with null to do nothing. */
export function command(label, method, url, { question = () => true, look = "button", then } = {}) {
  async function onclick() {
    const answer = await question();
    if (!answer) return;
    button.disabled = true;
    await send(method, url, answer === true ? undefined : answer).then(then, (error) => complain(error.message));
    button.disabled = false;
    changed();
  }
  const button = h(look, { onclick }, label);
  return button;
}

export function confirming(title, consequence, confirm) {
  return async () => (await ask({ title, body: h("p", consequence), confirm, tone: "danger" })) && true;
}

export function explaining(title, consequence, confirm) {
  const reason = () => field("Reason", h("input", { name: "reason", maxlength: 2000, autocomplete: "off" }));
  return () => ask({ title, body: [h("p", consequence), reason()], confirm });
}

async function askRelease({ release_at }) {
  const local = (time) => new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  const time = field(
    "Your local time",
    h("input", { type: "datetime-local", name: "at", value: release_at && local(new Date(release_at)) }),
  );
  const body = [h("p", "Leave it empty to publish as soon as it is approved."), time];
  const answer = await ask({ title: "Release time", body, confirm: "Save" });
  return answer && { release_at: answer.at ? new Date(answer.at).toISOString() : null };
}

export function retryButtons({ id, state, error, intake }) {
  if (state !== "suspended" || !may("submit")) return null;
  const url = `/v1/assets/${id}/retry`;
  const badUpload = error.code === "checksum_mismatch" && !intake.link;
  return h(
    ".buttons",
    command([icon("retry"), "Retry"], "POST", url, { look: "button.primary" }),
    badUpload && command("Upload it again", "POST", url, { question: () => ({ size: intake.size }) }),
  );
}

export function actions(asset) {
  const { id, state, hold, live_revision: live } = asset;
  const url = `/v1/assets/${id}`;
  const open = [...MOVING, "in_review", "suspended"].includes(state);
  const reopenable =
    ["rejected", "withdrawn"].includes(state) || (!open && asset.flags.some((flag) => flag.kind === "reported"));
  const offer = (shown, label, method, path, question, more) =>
    shown && command(label, method, url + path, { question, ...more });
  return [
    state === "in_review" && may("review") && h("a.button.primary", { href: `#/review/${id}` }, "Review"),
    offer(
      reopenable && may("review"),
      "Reopen",
      "POST",
      "/reopen",
      explaining("Reopen it?", "It goes back to the review queue.", "Reopen"),
    ),
    offer(open && (may("submit") || may("review")), "Release time", "PUT", "/release", () => askRelease(asset)),
    offer(live && (may("submit") || may("review")), "Report", "POST", "/report", () => askWhy([asset], "Report")),
    offer(
      !hold && may("admin"),
      "Legal hold",
      "PUT",
      "/hold",
      explaining("Place a legal hold?", "Nothing of it can be erased until the hold is lifted.", "Place hold"),
    ),
    offer(
      hold && may("admin"),
      "Lift hold",
      "DELETE",
      "/hold",
      confirming("Lift the hold?", "Retention rules apply again, and it can be deleted.", "Lift hold"),
    ),
    offer(
      open && asset.intake.recording && !asset.intake.uploaded && may("submit"),
      "Stop recording",
      "POST",
      "/stop",
      confirming("Stop recording?", "What has been recorded goes on to transcoding and review.", "End it here"),
    ),
    offer(
      open && may("submit"),
      "Cancel",
      "POST",
      "/cancel",
      confirming("Cancel it?", "The work stops. The source is kept.", "Stop the work"),
    ),
    offer(
      live && may("review"),
      "Withdraw",
      "POST",
      "/withdraw",
      confirming("Withdraw it?", "It comes off every origin and cache.", "Withdraw"),
    ),
    offer(
      !hold && may("admin"),
      "Delete",
      "DELETE",
      "",
      confirming("Delete it for good?", "Its source and renditions are erased. This cannot be undone.", "Delete"),
      {
        look: "button.danger",
        then: () => (location.hash = "#/assets"),
      },
    ),
  ];
}
