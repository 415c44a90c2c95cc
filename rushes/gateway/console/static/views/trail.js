// The stages that an asset went through, and its audit trail. Both come from the catalog, which never forgets.

import { h } from "../dom.js";
import { between, moment, span, words } from "../format.js";
import { icon } from "../icons.js";
import { MOVING, card, tone } from "../parts.js";

const STAGES = {
  uploading: "Upload",
  ingesting: "Checksum",
  transcoding: "Transcode",
  in_review: "Review",
  publishing: "Publish",
};

export function stages(asset, events) {
  const changes = events.filter((event) => event.kind === "state");
  const visits = changes.map(({ at, detail }, index) => ({
    state: detail.state,
    seconds: between(at, changes[index + 1]?.at),
  }));
  const order = Object.keys(STAGES);
  const reached = order.indexOf(visits.findLast(({ state }) => state in STAGES)?.state);
  const through = ["published", "withdrawn"].includes(asset.state);

  function stage(state, index) {
    const visit = index <= reached && visits.findLast((each) => each.state === state);
    const here = index === reached && !through;
    const stopped = here && asset.state !== state;
    const look = here ? tone(asset.state) : visit ? "good" : "ahead";
    const time = visit && span(visit.seconds);
    const said = stopped
      ? words(asset.state)
      : here && !MOVING.includes(state)
        ? "Waiting"
        : time || (index < reached ? "Skipped" : "–");
    const mark = stopped ? icon("cross") : look === "good" && icon("check");
    return h(
      `li.${look}`,
      { "aria-current": here && "step" },
      h("i", mark),
      h("strong", STAGES[state]),
      h("span", said),
    );
  }

  return h("ol.stages", order.map(stage));
}

export function trail(events) {
  return card("Audit trail", h("ol.trail", events.toReversed().map(entry)));
}

function entry({ at, kind, actor, detail }) {
  const { state, approved, log, ...rest } = detail;
  const title =
    kind === "state" ? words(state) : kind === "decision" ? (approved ? "Approved" : "Rejected") : words(kind);
  const look = kind === "state" ? tone(state) : kind === "decision" ? (approved ? "good" : "bad") : "idle";
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const details = Object.entries(rest).filter(([, value]) => value !== null && value !== "");
  return h(
    `li.${look}`,
    h(
      "div",
      h("strong", title),
      actor && [" by ", h("bdi", actor)],
      details.map(([name, value]) => h("p", `${words(name)}: `, h("bdi", text(value)))),
    ),
    h("time", { datetime: at }, moment(at)),
  );
}
