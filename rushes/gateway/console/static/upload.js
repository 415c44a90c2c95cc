// One resumable upload, by tus. The same file, given again after a reload, goes on where it stopped.

import { Refusal, proof, request, send, session } from "./api.js";
import { sleep } from "./dom.js";
import { recall, remember } from "./preferences.js";

const PIECE = 16 * 2 ** 20;
const TAIL_WORTHWHILE = 8 * 2 ** 20;
const LONGEST_TAIL = 64 * 2 ** 20;
const TUS = { "Tus-Resumable": "1.0.0" };

/** Calls `report` with `{ id, sent, stalled }` as it goes. It waits out a broken connection for as long as it takes. */
export async function upload({ file, profile, into }, report, signal) {
  const name = `upload.${[session.tenant, file.name, file.size, file.lastModified, await sample(file), profile]}`;
  for (let failures = 0; ; failures++) {
    try {
      const id = into ?? (await begin(name, file, profile));
      const source = `/v1/assets/${id}/source`;
      report({ id });
      let sent = Number((await request("HEAD", source, { headers: TUS, signal })).headers.get("Upload-Offset"));
      if (!sent) await sendIndex(file, source, signal);
      while (sent < file.size) {
        const from = sent;
        sent = await sendPiece(source, file.slice(from, from + PIECE), from, signal, (more) =>
          report({ sent: from + more, stalled: false }),
        );
        failures = 0;
      }
      return remember(name, null);
    } catch (error) {
      // A 409 is another offset: part of a broken request arrived after all.
      const curable = error instanceof Refusal && (error.passing || (error.status === 409 && failures < 3));
      if (signal.aborted || !curable) {
        if (error.status !== 401) remember(name, null);
        throw error;
      }
      report({ stalled: true });
      await sleep(Math.min(10000, 500 * 2 ** failures));
    }
  }
}

/** A few of its bytes, so that another file of the same name, size and date is not appended to this one's start. */
async function sample(file) {
  const places = [0, 0.25, 0.5, 0.75, 1].map((share) => Math.floor(Math.max(0, file.size - 4096) * share));
  const data = new Uint8Array(await new Blob(places.map((at) => file.slice(at, at + 4096))).arrayBuffer());
  return data.reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 0);
}

async function begin(name, file, profile) {
  const create = () => {
    if (!recall(name)) remember(name, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const wanted = { size: file.size, title: file.name.toWellFormed(), profile };
    return send("POST", "/v1/assets", wanted, { headers: { "Idempotency-Key": recall(name) } });
  };
  const earlier = await create().catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const usable = earlier && (earlier.state === "uploading" || earlier.intake.uploaded);
  if (!usable) remember(name, null); // what was begun has since expired, or been cancelled or deleted
  return (usable ? earlier : await create()).id;
}

/** With the index of an MP4 that has it at the end, encoding starts during the upload. */
async function sendIndex(file, source, signal) {
  for (let at = 0; file.size >= TAIL_WORTHWHILE && at + 16 <= file.size;) {
    const header = new DataView(await file.slice(at, at + 16).arrayBuffer());
    const kind = new TextDecoder().decode(header.buffer.slice(4, 8));
    const length = header.getUint32(0) === 1 ? Number(header.getBigUint64(8)) : header.getUint32(0);
    at += length;
    if (!["ftyp", "wide", "free", "uuid", "mdat"].includes(kind) || length < 8 || at >= file.size) return;
    if (kind !== "mdat") continue;
    if (file.size - at <= LONGEST_TAIL) await request("PUT", `${source}/tail`, { body: file.slice(at), signal });
    return;
  }
}

/** Only XMLHttpRequest tells how far a request has come. */
function sendPiece(url, piece, offset, signal, onProgress) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const call = new XMLHttpRequest();
    const headers = { ...proof(), ...TUS, "Upload-Offset": offset, "Content-Type": "application/offset+octet-stream" };
    const abort = () => call.abort();
    call.open("PATCH", url);
    call.responseType = "json";
    for (const [name, value] of Object.entries(headers)) call.setRequestHeader(name, value);
    call.upload.onprogress = (event) => onProgress(event.loaded);
    call.onloadend = () => {
      signal.removeEventListener("abort", abort);
      if (call.status === 204) resolve(Number(call.getResponseHeader("Upload-Offset")));
      else reject(new Refusal(call.status, call.response));
    };
    signal.addEventListener("abort", abort);
    call.send(piece);
  });
}
