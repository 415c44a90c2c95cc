// Music: the cover, the tags, a waveform, and every file that would be published.

import { request } from "../api.js";
import { fill, h } from "../dom.js";
import { words } from "../format.js";
import { icon } from "../icons.js";
import { controls, play } from "./controls.js";
import { timeline } from "./timeline.js";

const BARS = 140;
const LONGEST_DRAWN = 20 * 60; // seconds; the browser decodes the whole file into memory

export function musicPlayer(asset, signal, { autoplay = false } = {}) {
  const files = Object.entries(asset.preview).filter(([, url]) => /\.(mp3|flac)$/.test(url));
  const audio = h("audio", { preload: "auto" });
  const length = () => audio.duration || asset.facts.seconds;
  const line = timeline(audio, length, signal);
  const [credits, trouble] = [h(".credits"), h(".trouble", { role: "alert" })];
  const cover = asset.preview.cover ? h("img.picture", { src: asset.preview.cover, alt: "Cover" }) : icon("music");
  const buttons = files.map(([name], index) => h("button.chip", { onclick: () => open(index, true) }, words(name)));
  const waveforms = new Map();
  let current = null;

  async function open(index, playing) {
    const [name, url] = files[index];
    // The bitrates of a track are the same sound: they keep the position, and the lightest is drawn for all.
    const sound = (file) => file.replace(/(\d+k|lossless)$/, "");
    const position = current === sound(name) ? audio.currentTime : 0;
    current = sound(name);
    fill(trouble);
    audio.src = url;
    audio.currentTime = position;
    buttons.forEach((button, number) => button.setAttribute("aria-pressed", number === index));
    if (playing) play(audio);
    if (asset.facts.seconds > LONGEST_DRAWN) return;
    const lightest = files.findLast(([other, file]) => sound(other) === current && file.endsWith(".mp3"))[1];
    if (!waveforms.has(lightest))
      waveforms.set(
        lightest,
        peaks(lightest, signal).catch(() => []),
      );
    const found = await waveforms.get(lightest);
    if (current === sound(name)) line.showWaveform(found);
  }

  function showTags(tags) {
    const tag = (wanted) => Object.entries(tags).find(([name]) => name.toLowerCase() === wanted)?.[1];
    fill(
      credits,
      h("strong", tag("title") ?? asset.title),
      h("span", [tag("artist"), tag("album")].filter(Boolean).join(" · ")),
    );
  }

  audio.addEventListener("error", () => fill(trouble, icon("alert"), `It does not play. ${audio.error.message}`));
  const sleeve = h(
    ".sleeve",
    h(".cover", cover),
    h(".about", credits, h(".chips", { role: "group", "aria-label": "File" }, buttons)),
    trouble,
  );
  const node = h(".player.music", sleeve, audio, line.node, controls(audio, line, length, signal));
  showTags({});
  open(0, autoplay);
  return { node, media: audio, line, showTags };
}

async function peaks(url, signal) {
  const data = await (await request("GET", url, { signal })).arrayBuffer();
  const samples = (await new OfflineAudioContext(1, 1, 8000).decodeAudioData(data)).getChannelData(0);
  const levels = Array.from({ length: BARS }, (_, bar) => {
    const part = samples.subarray((bar * samples.length) / BARS, ((bar + 1) * samples.length) / BARS);
    return Math.sqrt(part.reduce((sum, sample) => sum + sample * sample, 0) / (part.length || 1));
  });
  const loudest = Math.max(...levels, 0.02); // so that silence looks like silence
  return levels.map((level) => level / loudest);
}
