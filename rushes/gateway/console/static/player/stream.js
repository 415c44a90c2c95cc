// Playing CMAF tracks through Media Source Extensions. It never adapts: a reviewer judges the rung that they chose.

import { Refusal, request } from "../api.js";
import { sleep } from "../dom.js";

const Source = globalThis.MediaSource ?? globalThis.ManagedMediaSource;
const AHEAD = 20; // seconds at normal speed
const BEHIND = 30;
const RELOAD_MS = 1500;

export const canStream = Boolean(Source);

export function canPlay(track) {
  return Source.isTypeSupported(track.type);
}

/** The first of these events. */
function next(target, names, signal) {
  const heard = new AbortController();
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    for (const name of names) target.addEventListener(name, resolve, { signal: heard.signal });
    signal.addEventListener("abort", () => reject(signal.reason), { signal: heard.signal });
  }).finally(() => heard.abort());
}

/** A gateway that restarts should not end the viewing. */
async function patiently(attempt, signal) {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (signal.aborted || tries === 5 || (error instanceof Refusal && !error.passing)) throw error;
      await sleep(500 * tries);
    }
  }
}

/** Feed the tracks to `video` from `start` on, until `signal` aborts. It rejects if they cannot be played. */
export async function stream(video, tracks, start, signal) {
  const source = new Source();
  const url = URL.createObjectURL(source);
  video.disableRemotePlayback = true; // or an iPhone does not open the source
  video.src = url;
  video.currentTime = start;
  await next(source, ["sourceopen"], signal).finally(() => URL.revokeObjectURL(url));
  const lists = await Promise.all(tracks.map((track) => patiently(track.load, signal)));
  source.duration = Math.max(...lists.map((list) => list.segments.at(-1).end));
  const buffers = tracks.map((track) => source.addSourceBuffer(track.type));
  const complete = new Set();
  const position = () => (video.readyState ? video.currentTime : start);

  async function feed(buffer, index) {
    const download = (file) => patiently(async () => (await request("GET", file, { signal })).arrayBuffer(), signal);
    const change = async (action) => {
      signal.throwIfAborted();
      action();
      if ((await next(buffer, ["updateend", "error"], signal)).type === "error")
        throw new Error("It cannot be decoded.");
    };
    let list = lists[index];
    let data = await download(list.init);
    await change(() => buffer.appendBuffer(data));
    let ahead = AHEAD;
    const given = new Set(); // so that a segment which leaves no range behind is not fetched for ever
    for (const name of ["seeking", "waiting"]) video.addEventListener(name, () => given.clear(), { signal });
    while (true) {
      const now = position();
      const from = Math.min(now, list.segments.at(-1).start); // one track can end before another
      const lacking = (segment) => segment.end > from && !given.has(segment.url) && !holds(buffer, segment);
      const wanted = list.segments.find(lacking);
      if (wanted && wanted.start <= now + ahead * video.playbackRate) {
        complete.delete(buffer);
        data = await download(wanted.url);
        const first = buffer.buffered.length ? buffer.buffered.start(0) : now;
        if (first < now - 2 * BEHIND) await change(() => buffer.remove(0, now - BEHIND));
        try {
          await change(() => buffer.appendBuffer(data));
          given.add(wanted.url);
        } catch (error) {
          if (error.name !== "QuotaExceededError" || ahead < 1) throw error;
          ahead /= 2;
          await change(() => buffer.remove(wanted.end, Infinity));
        }
      } else if (!list.ended) {
        await sleep(RELOAD_MS);
        list = await patiently(tracks[index].load, signal);
        const end = list.segments.at(-1).end;
        if (end > source.duration && !buffers.some((each) => each.updating)) source.duration = end;
      } else {
        complete[wanted ? "delete" : "add"](buffer);
        if (complete.size === buffers.length && source.readyState === "open") source.endOfStream();
        await next(video, ["timeupdate", "seeking", "waiting"], signal);
      }
    }
  }

  await Promise.all(buffers.map(feed));
}

function holds(buffer, segment) {
  const margin = Math.min(0.25, (segment.end - segment.start) / 2);
  const ranges = buffer.buffered;
  for (let index = 0; index < ranges.length; index++) {
    if (ranges.start(index) <= segment.start + margin && segment.end - margin <= ranges.end(index)) return true;
  }
  return false;
}
