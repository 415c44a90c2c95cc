// What video and music have in common: play, time, speed, mute and blur. The last three outlast the item.

import { fill, h } from "../dom.js";
import { clock } from "../format.js";
import { icon } from "../icons.js";
import { applyLooks, recall, remember } from "../preferences.js";
import { shortcuts } from "../shortcuts.js";

const SPEEDS = [0.5, 1, 1.25, 1.5, 2, 3, 4];

export function choice(label, names, selected, onchange) {
  const options = names.map((name, index) => h("option", { selected: index === selected }, name));
  const select = h("select", { "aria-label": label, title: label }, options);
  select.addEventListener("change", () => onchange(select.selectedIndex));
  select.step = (by, wrap = true) => {
    const index = select.selectedIndex + by;
    select.selectedIndex = wrap ? index % names.length : Math.max(0, Math.min(names.length - 1, index));
    onchange(select.selectedIndex);
  };
  return select;
}

/** A browser can refuse to start by itself. The button then says Play. */
export function play(media) {
  media.play().catch(() => {});
}

export function controls(media, line, length, signal, ...more) {
  const toggle = () => (media.paused ? play(media) : media.pause());
  const flip = (name) => {
    remember(name, !recall(name, false));
    apply();
  };
  const playing = h("button.plain", { onclick: toggle });
  const time = h("span.time");
  const mute = h("button.plain", { "aria-label": "Mute", title: "Mute (M)", onclick: () => flip("mute") });
  const blur = h(
    "button.plain",
    { "aria-label": "Blur", title: "Blur (B)", onclick: () => flip("blur") },
    icon("blur"),
  );
  const speed = choice(
    "Speed",
    SPEEDS.map((rate) => `${rate}×`),
    SPEEDS.indexOf(recall("speed", 1)),
    (index) => {
      remember("speed", SPEEDS[index]);
      apply();
    },
  );

  function apply() {
    media.muted = recall("mute", false);
    media.playbackRate = media.defaultPlaybackRate = recall("speed", 1);
    fill(mute, icon(media.muted ? "muted" : "sound")).setAttribute("aria-pressed", media.muted);
    blur.setAttribute("aria-pressed", recall("blur", false));
    applyLooks();
  }

  const showState = () =>
    fill(playing, icon(media.paused ? "play" : "pause")).setAttribute("aria-label", media.paused ? "Play" : "Pause");
  const showTime = () => fill(time, h("b", clock(media.currentTime)), ` / ${clock(length())}`);
  for (const name of ["play", "pause", "emptied"]) media.addEventListener(name, showState);
  for (const name of ["timeupdate", "seeking", "durationchange"]) media.addEventListener(name, showTime);
  media.addEventListener("click", toggle);
  signal.addEventListener("abort", () => {
    media.removeAttribute("src");
    media.load();
  });
  shortcuts(signal, {
    " ": toggle,
    ArrowLeft: () => line.seek(media.currentTime - 5),
    ArrowRight: () => line.seek(media.currentTime + 5),
    "[": () => speed.step(-1, false),
    "]": () => speed.step(1, false),
    m: () => flip("mute"),
    b: () => flip("blur"),
    g: line.nextFinding,
  });
  apply();
  showState();
  showTime();
  return h(".controls", playing, time, h(".options", more[0], speed, mute, blur, more.slice(1)));
}
