// Taking files, by a drop anywhere or by the picker, and showing their uploads on every page.

import { changed, send, session } from "./api.js";
import { h, reconcile } from "./dom.js";
import { bytes } from "./format.js";
import { icon } from "./icons.js";
import { meter } from "./parts.js";
import { recall } from "./preferences.js";
import { complain } from "./toasts.js";
import { upload } from "./upload.js";

const AT_ONCE = 2; // of the browser's six connections
const list = h("ul");
const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => take(picker.files) });
export const tray = h("aside.tray", { "aria-label": "Uploads" }, list, picker);
const jobs = new Map();
let serial = 0;

export function pickFiles() {
  picker.click();
}

/** For an asset that was created elsewhere, or that waits for its file again after a retry. */
export function pickFileFor({ id, intake }) {
  const onchange = () => {
    if (input.files[0].size === intake.size) take(input.files, id);
    else complain(`That is another file: this asset's has ${intake.size.toLocaleString("en")} bytes.`);
  };
  const input = h("input", { type: "file", onchange });
  input.click();
}

export function isSending(id) {
  return [...jobs.values()].some((job) => job.id === id && ["waiting", "sending"].includes(job.state));
}

export function acceptDrops() {
  const hint = (shown) => document.body.classList.toggle("dropping", shown);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || hint(false));
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length) event.preventDefault();
    hint(false);
    take(event.dataTransfer.files);
  });
  addEventListener("beforeunload", (event) => inState("sending").length && event.preventDefault());
}

function inState(state) {
  return [...jobs.values()].filter((job) => job.state === state);
}

function take(files, into) {
  for (const file of files) {
    const same = (job) => ["name", "size", "lastModified"].every((field) => job.file[field] === file[field]);
    if ([...inState("waiting"), ...inState("sending")].some(same)) continue;
    const key = String(serial++);
    const profile = session.profiles.find((name) => name === recall("profile")) ?? "default";
    jobs.set(key, { key, file, profile, into, id: into, state: "waiting", sent: 0, stop: new AbortController() });
  }
  picker.value = "";
  advance();
}

function advance() {
  inState("waiting")
    .slice(0, AT_ONCE - inState("sending").length)
    .forEach(run);
  draw();
}

async function run(job) {
  job.state = "sending";
  const report = (news) => {
    Object.assign(job, news);
    if (news.id) changed();
    draw();
  };
  try {
    await upload(job, report, job.stop.signal);
    job.state = "done";
    setTimeout(() => dismiss(job), 8000);
  } catch (error) {
    const unreadable = error instanceof DOMException;
    Object.assign(job, { state: "failed", cause: unreadable ? "It cannot be read. Is it a folder?" : error.message });
    if (job.stop.signal.aborted && job.id && !job.into)
      await send("DELETE", `/v1/assets/${job.id}/source`).catch(() => {});
  }
  changed();
  advance();
}

function dismiss(job) {
  job.stop.abort();
  jobs.delete(job.key);
  draw();
}

function draw() {
  reconcile(
    list,
    [...jobs.values()],
    (job) => job.key,
    (job) => {
      const sending = job.stalled ? "Connection lost. Trying again…" : `${bytes(job.sent)} of ${bytes(job.file.size)}`;
      const status = { waiting: "Waiting", sending, done: "Uploaded", failed: job.cause }[job.state];
      const label = `${["done", "failed"].includes(job.state) ? "Dismiss" : "Cancel"} ${job.file.name}`;
      return [
        h(
          ".name",
          h(job.id ? "a" : "strong", { href: job.id && `#/assets/${job.id}` }, job.file.name),
          h(job.cause ? "span.cause" : "span", status),
        ),
        // The row is drawn anew as bytes go out, so a press and its release can meet different buttons.
        h(
          "button.plain",
          {
            "aria-label": label,
            "data-key": "dismiss",
            onpointerdown: () => dismiss(job),
            onclick: () => dismiss(job),
          },
          icon("cross"),
        ),
        job.state === "sending" && meter(job.sent / (job.file.size || 1), "Upload"),
      ];
    },
  );
}
