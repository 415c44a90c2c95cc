// The scrubber: a strip of pictures or a waveform, the findings above it, and the playhead.

import { fill, h } from "../dom.js";
import { isWarning, lanes } from "../findings.js";
import { clock } from "../format.js";

export function timeline(media, length, signal) {
  const strip = h(".strip", { "aria-hidden": "true" });
  const marks = h(".marks");
  const glance = h(".glance", { "aria-hidden": "true" });
  // A real slider lies over the strip, so touch, keys and screen readers work as they do everywhere.
  const slider = h("input", { type: "range", min: 0, step: "any", value: 0, "aria-label": "Position" });
  const node = h(".timeline", marks, h(".track", strip, h(".playhead"), slider, glance));
  let storyboard = null;
  let findings = [];

  const seek = (time) => (media.currentTime = Math.max(0, Math.min(time, (media.duration || length()) - 0.001)));

  function follow() {
    slider.max = length();
    slider.value = media.currentTime;
    slider.setAttribute("aria-valuetext", `${clock(media.currentTime)} of ${clock(length())}`);
    node.style.setProperty("--played", Math.min(1, media.currentTime / length() || 0));
  }

  function glide() {
    follow();
    if (!media.paused && !signal.aborted) requestAnimationFrame(glide);
  }

  function drawStrip() {
    if (!storyboard || !strip.clientWidth) return;
    const cells = Math.max(1, Math.min(40, Math.round(strip.clientWidth / (strip.clientHeight * storyboard.aspect))));
    fill(
      strip,
      Array.from({ length: cells }, (_, cell) => storyboard.draw(storyboard.at(((cell + 0.5) / cells) * length()))),
    );
  }

  slider.addEventListener("input", () => seek(Number(slider.value)));
  slider.addEventListener("pointermove", (event) => {
    const share = Math.max(0, Math.min(1, event.offsetX / slider.clientWidth));
    glance.style.setProperty("--at", share);
    fill(glance, storyboard?.draw(storyboard.at(share * length())), h("span", clock(share * length())));
  });
  for (const name of ["timeupdate", "seeking", "durationchange"]) media.addEventListener(name, follow);
  media.addEventListener("play", glide);
  const resizing = new ResizeObserver(drawStrip);
  resizing.observe(strip);
  signal.addEventListener("abort", () => resizing.disconnect());

  return {
    node,
    seek,
    showStoryboard(found) {
      storyboard = found;
      drawStrip();
    },
    showWaveform(peaks) {
      fill(
        strip,
        peaks.map((peak) => h("i", { "--peak": peak })),
      );
    },
    showFindings(all) {
      const timed = all.filter((finding) => finding.start !== null);
      findings = timed.some(isWarning) ? timed.filter(isWarning) : timed;
      fill(marks, lanes(timed, length(), seek));
    },
    nextFinding() {
      const found = findings.find((finding) => finding.start > media.currentTime + 0.05) ?? findings[0];
      if (found) seek(found.start);
    },
  };
}
