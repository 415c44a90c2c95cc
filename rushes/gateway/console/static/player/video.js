// The video player. Approval covers every sound and subtitle track, so each can be chosen.

import { fill, h } from "../dom.js";
import { clock } from "../format.js";
import { icon } from "../icons.js";
import { shortcuts } from "../shortcuts.js";
import { choice, controls, play } from "./controls.js";
import { readManifest } from "./manifest.js";
import { readStoryboard } from "./storyboard.js";
import { canPlay, canStream, stream } from "./stream.js";
import { timeline } from "./timeline.js";

const FRAMES_SHOWN = 48;

export function videoPlayer(asset, signal, { autoplay = false, start = 0 } = {}) {
  const { preview, facts } = asset;
  const video = h("video.picture", { playsinline: true, poster: preview.poster, "aria-label": asset.title });
  const length = () => (preview.dash ? facts.seconds : video.duration || 0);
  const line = timeline(video, length, signal);
  const [trouble, tracks, frames] = [h(".trouble", { role: "alert" }), h(".tracks"), h(".frames")];
  const fullScreen = () =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : (node.requestFullscreen?.() ?? video.webkitEnterFullscreen());
  const expand = h(
    "button.plain",
    { "aria-label": "Full screen", title: "Full screen (F)", onclick: fullScreen },
    icon("expand"),
  );
  const screen = h(".screen", { "--aspect": facts?.width ? facts.width / facts.height : 16 / 9 }, video, trouble);
  const node = h(".player", screen, line.node, controls(video, line, length, signal, tracks, expand));
  let feeding = new AbortController();

  function fail(error) {
    if (error.name !== "AbortError" && !signal.aborted)
      fill(trouble, icon("alert"), `It does not play. ${error.message}`);
  }

  function feed(chosen, from, playing) {
    feeding.abort();
    feeding = new AbortController();
    fill(trouble);
    stream(video, chosen.filter(Boolean), from, feeding.signal).catch(fail);
    if (playing) play(video);
  }

  async function open() {
    const { rungs: all, sounds, texts } = await readManifest(preview, signal);
    const rungs = canStream ? all.filter(canPlay) : [];
    const picked = {
      rung: Math.max(
        0,
        rungs.findIndex((rung) => rung.side <= 1080),
      ),
      sound: 0,
    };
    const pick = (kind) => (index) => {
      picked[kind] = index;
      if (canStream) feed([rungs[picked.rung], sounds[picked.sound]], video.currentTime, !video.paused);
      else [...video.audioTracks].forEach((track, number) => (track.enabled = number === index));
    };
    if (!canStream)
      video.src = preview.hls; // an older iPhone, which plays HLS itself
    else if (rungs.length) feed([rungs[picked.rung], sounds[0]], start, autoplay);
    else throw new Error(`This browser has no decoder for ${all[0].type}.`);

    const shown = texts.map((text) =>
      video.appendChild(h("track", { kind: "subtitles", label: text.name, src: text.url })),
    );
    const showText = (index) =>
      shown.forEach(({ track }, number) => (track.mode = number === index - 1 ? "showing" : "disabled"));
    const names = (list) => list.map((track) => track.name);
    const text = texts.length > 0 && choice("Subtitles", ["No subtitles", ...names(texts)], 1, showText);
    const sound = sounds.length > 1 && choice("Sound track", names(sounds), 0, pick("sound"));
    showText(1);
    fill(tracks, text, sound, rungs.length > 0 && choice("Quality", names(rungs), picked.rung, pick("rung")));
    shortcuts(signal, { c: () => text && text.step(1), t: () => sound && sound.step(1) });
  }

  async function openStoryboard() {
    const storyboard = await readStoryboard(preview.storyboard, signal);
    const every = Math.ceil(storyboard.shots.length / FRAMES_SHOWN);
    const frame = (shot) =>
      h(
        "button.frame",
        { "aria-label": `Go to ${clock(shot.start)}`, onclick: () => line.seek(shot.start) },
        storyboard.draw(shot),
        h("span", clock(shot.start)),
      );
    line.showStoryboard(storyboard);
    fill(frames, storyboard.shots.filter((_, index) => index % every === 0).map(frame));
  }

  function stepFrames(by) {
    const rate = facts?.frame_rate ?? 25;
    video.pause();
    line.seek((Math.floor(video.currentTime * rate + 0.01) + by + 0.5) / rate); // a frame's middle is safe from rounding
  }

  video.addEventListener("error", () => fail(new Error(video.error.message)));
  signal.addEventListener("abort", () => feeding.abort());
  shortcuts(signal, { ",": () => stepFrames(-1), ".": () => stepFrames(1), f: fullScreen });
  open().catch(fail);
  if (preview.storyboard) openStoryboard().catch(fail);
  return { node, media: video, line, below: preview.storyboard && h("section.card", h("h2", "Storyboard"), frames) };
}
