// An asset's player, and the cards that go with it: findings, source facts and the poster.

import { fill, h, redraw } from "./dom.js";
import { findingsCard, readInspection } from "./findings.js";
import { bytes, clock } from "./format.js";
import { card, factList } from "./parts.js";
import { musicPlayer } from "./player/music.js";
import { videoPlayer } from "./player/video.js";
import { flagFindings } from "./policy.js";

/** `show` takes each newer copy of the asset. `onPlayer` hears of each new player, and of the asset that it plays. */
export function screening(signal, { autoplay = false, onPlayer } = {}) {
  const [stage, below, findings, facts, poster] = [0, 1, 2, 3, 4].map(() => h(".slot"));
  let playing = new AbortController();
  let [shown, player, latest, inspection, looks] = [undefined, null, null, null, 0];
  let options = { autoplay };
  signal.addEventListener("abort", () => playing.abort());

  function open(asset) {
    playing.abort();
    playing = new AbortController();
    const make = asset.preview.hls ? videoPlayer : musicPlayer;
    player = shown ? make(asset, playing.signal, options) : null;
    fill(stage, player?.node);
    fill(below, player?.below);
    fill(poster, asset.preview.poster && posterCard(asset.preview));
    if (player) onPlayer?.(player, asset);
    inspection = null;
    looks++;
    if (asset.revision) inspect(asset, playing.signal);
  }

  async function inspect(asset, whilePlaying) {
    const failed = (error) => ({
      findings: [{ kind: "note", message: `Findings could not be read. ${error.message}`, start: null }],
    });
    const found = await readInspection(asset.id, whilePlaying).catch(failed);
    if (whilePlaying.aborted) return;
    inspection = found;
    looks++;
    player?.line.showFindings(found.findings);
    player?.showTags?.(found.tags ?? {});
    describe();
  }

  function describe() {
    redraw(facts, [latest.facts, latest.source, latest.metadata, latest.external_id, looks], () =>
      sourceCard(latest, inspection),
    );
    const seek = (time) => player?.line.seek(time);
    const all = () => [...flagFindings(latest), ...inspection.findings];
    // `looks` stands for the inspection, which can be too large to compare at every poll.
    redraw(findings, [latest.flags, looks], () => inspection && findingsCard(all(), inspection.files, latest.id, seek));
  }

  function show(asset) {
    const source = Object.values(asset.preview)[0] ?? null;
    latest = asset;
    if (source !== shown) {
      // Someone who was watching it grow goes on from the same moment.
      if (shown?.includes("/growing/")) options = { autoplay: !player.media.paused, start: player.media.currentTime };
      shown = source;
      open(asset);
    }
    describe();
  }

  return { stage, below, findings, facts, poster, show };
}

function posterCard({ poster, animation }) {
  const picture = (src, alt) => h(".poster", h("img.picture", { src, alt, loading: src === animation && "lazy" }));
  const moving =
    animation && h("details", h("summary", "Animated preview"), picture(animation, "The animated preview"));
  return card("Poster", picture(poster, "The poster"), moving);
}

function sourceCard({ facts, source, intake, metadata, external_id, batch }, inspection) {
  const size = source?.size ?? intake.size;
  const list = (names) => names?.map((name) => (name === "und" ? "unlabelled" : name)).join(", ");
  const own = { ...inspection?.tags, ...metadata };
  return card(
    "Source",
    factList({
      Length: facts && clock(facts.seconds),
      Picture: facts?.width && `${facts.width}×${facts.height} at ${Number(facts.frame_rate.toFixed(3))} fps`,
      Format: facts && [...new Set([facts.codec, facts.container])].join(" in "),
      ...inspection?.source,
      Languages: facts?.sound_tracks.some((name) => name !== "und") && list(facts.sound_tracks),
      Subtitles: list(facts?.subtitle_tracks),
      Rungs: list(facts?.rungs),
      Size: size && bytes(size),
      "SHA-256": source && h("code.hash", { title: source.sha256 }, source.sha256),
      Batch: batch,
      "External id": external_id,
    }),
    Object.keys(own).length > 0 &&
      h("details", { open: facts?.kind === "music" }, h("summary", "Tags and metadata"), factList(own)),
  );
}
