// Reading Rushes' own manifests into tracks. A track has a `name`, a MIME `type`, and `load()`, which gives its
// `init` URL, its `segments` and whether it has `ended`.

import { request } from "../api.js";

async function text(url, signal) {
  return (await request("GET", url, { signal })).text();
}

function beside(url, name) {
  return url.slice(0, url.lastIndexOf("/") + 1) + name;
}

/** A finished revision is read as DASH: that takes one request, and it is CMAF even where the HLS is MPEG-TS. */
export function readManifest(preview, signal) {
  return preview.dash ? readDash(preview.dash, signal) : readHls(preview.hls, signal);
}

async function readDash(url, signal) {
  const root = new DOMParser().parseFromString(await text(url, signal), "application/xml");
  const all = (kind) => [...root.querySelectorAll(`AdaptationSet[contentType=${kind}] Representation`)];
  const label = (node) => node.parentNode.querySelector("Label")?.textContent;

  function track(node) {
    const template = (name) => node.querySelector("SegmentTemplate").getAttribute(name);
    const load = async () => {
      const lengths = [...node.querySelectorAll("S")].flatMap((run) =>
        Array(Number(run.getAttribute("r")) + 1).fill(run.getAttribute("d") / template("timescale")),
      );
      const names = lengths.map((_, index) => template("media").replace("$Number$", index + 1));
      return { init: beside(url, template("initialization")), segments: placed(url, names, lengths), ended: true };
    };
    const type = `${node.parentNode.getAttribute("mimeType")}; codecs="${node.getAttribute("codecs")}"`;
    return {
      name: label(node) ?? node.id,
      type,
      side: Math.min(node.getAttribute("width"), node.getAttribute("height")),
      load,
    };
  }

  const texts = all("text").map((node) => ({
    name: label(node),
    url: beside(url, node.querySelector("BaseURL").textContent),
  }));
  return { rungs: all("video").map(track), sounds: all("audio").map(track), texts };
}

async function readHls(url, signal) {
  const lines = (await text(url, signal)).split("\n");
  const attribute = (line, name) => line.match(new RegExp(`[:,]${name}="([^"]*)"`))?.[1];
  const track = (uri, more) => ({ ...more, load: () => readPlaylist(beside(url, uri), signal) });
  const variants = lines.flatMap((line, index) =>
    line.startsWith("#EXT-X-STREAM-INF") ? [[line, lines[index + 1]]] : [],
  );
  const codecs = (line) => attribute(line, "CODECS").split(",");
  const rungs = variants.map(([line, uri]) => {
    const side = Math.min(...line.match(/RESOLUTION=(\d+)x(\d+)/).slice(1));
    return track(uri, { name: uri.split("/")[0], type: `video/mp4; codecs="${codecs(line)[0]}"`, side });
  });
  const sounds = lines
    .filter((line) => line.startsWith("#EXT-X-MEDIA:TYPE=AUDIO"))
    .map((line) => {
      const type = `audio/mp4; codecs="${codecs(variants[0][0])[1]}"`;
      return track(line.match(/,URI="([^"]*)"$/)[1], { name: attribute(line, "NAME"), type });
    });
  return { rungs, sounds, texts: [] };
}

async function readPlaylist(url, signal) {
  const playlist = await text(url, signal);
  const found = [...playlist.matchAll(/^#EXTINF:([\d.]+),\n(.+)$/gm)];
  return {
    init: beside(url, playlist.match(/#EXT-X-MAP:URI="(.+)"/)[1]),
    segments: placed(
      url,
      found.map((match) => match[2]),
      found.map((match) => Number(match[1])),
    ),
    ended: playlist.includes("#EXT-X-ENDLIST"),
  };
}

function placed(url, names, lengths) {
  let end = 0;
  return names.map((name, index) => ({ url: beside(url, name), start: end, end: (end += lengths[index]) }));
}
