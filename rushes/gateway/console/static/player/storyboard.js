// Thumbnails, cut from the sheets that storyboard.vtt names.

import { request } from "../api.js";
import { h } from "../dom.js";

export async function readStoryboard(url, signal) {
  const text = await (await request("GET", url, { signal })).text();
  const seconds = (stamp) => stamp.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  const cues = [...text.matchAll(/^([\d:.]+) --> .*\n(.+)#xywh=(.+)$/gm)];
  const shots = cues.map(([, start, sheet, box]) => ({
    start: seconds(start),
    sheet,
    box: box.split(",").map(Number),
  }));
  const sheets = new Map();

  function sheet(name) {
    if (!sheets.has(name)) {
      const image = h("img", { src: url.replace("storyboard.vtt", name) });
      sheets.set(
        name,
        image.decode().then(
          () => image,
          () => null,
        ),
      );
    }
    return sheets.get(name);
  }

  return {
    shots,
    aspect: shots[0].box[2] / shots[0].box[3],
    at: (time) => shots.findLast((shot) => shot.start <= time) ?? shots[0],
    draw(shot) {
      const [, , width, height] = shot.box;
      const canvas = h("canvas.picture", { width, height });
      sheet(shot.sheet).then(
        (image) => image && canvas.getContext("2d").drawImage(image, ...shot.box, 0, 0, width, height),
      );
      return canvas;
    },
  };
}
