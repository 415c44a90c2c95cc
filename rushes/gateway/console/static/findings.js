// Findings, as a card beside the player and as lanes on its timeline.

import { get, may } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes, clock, words } from "./format.js";
import { icon } from "./icons.js";
import { card } from "./parts.js";

const PLACES = 1000; // along a lane; of the findings that share one, the first is drawn
const ROWS_AT_ONCE = 200;
const PAGE = 10000;
const HEADINGS = new Map(Object.entries({ shot: "Shots", label: "Labels" }));

export const isWarning = (finding) => finding.severity === "warning";
const text = ({ kind, message }) => message || words(kind);
const grouped = (findings, nameOf) => [...Map.groupBy(findings, nameOf)];

/** What the pipeline noticed, with what functions found. It waits for the last page, where a warning may be. */
export async function readInspection(assetId, signal) {
  const [own, noted] = await Promise.all([
    get(`api/assets/${assetId}/inspection`, signal),
    may("review") ? readNoted(assetId, signal) : { findings: [] },
  ]);
  const black = noted.findings.filter(({ kind }) => kind === "black"); // which is exact, and a thumbnail is not
  const rough = own.findings.filter(({ start, end }) => !black.some((exact) => start < exact.end && exact.start < end));
  const findings = rough.concat(noted.findings).sort((a, b) => (a.start ?? -1) - (b.start ?? -1));
  return { ...own, findings, files: noted.files };
}

async function readNoted(assetId, signal) {
  const url = `../v1/assets/${assetId}/findings?limit=${PAGE}`;
  const pages = [await get(url, signal)];
  while (pages.at(-1).cursor) pages.push(await get(`${url}&cursor=${pages.at(-1).cursor}`, signal));
  return { findings: pages.flatMap((page) => page.findings), files: pages[0].files };
}

/** Warnings lie on top, and shots next to the pictures. A finding goes to the first lane of its sort that is free. */
export function lanes(findings, length, seek) {
  const sortOf = (finding) => (isWarning(finding) ? "!" : finding.kind);
  const rank = ([sort]) => (sort === "!" ? 0 : sort === "shot" ? 2 : 1);
  const mark = (finding) => {
    const name = `${text(finding)} at ${clock(finding.start)}`;
    const place = { "--from": finding.start / length, "--to": Math.min(1, (finding.end ?? finding.start) / length) };
    const wide = place["--to"] - place["--from"] > 0.04 && finding.kind !== "shot";
    // The card has them all for the keyboard, which should not have to pass a thousand shots.
    const terms = { title: name, "aria-label": name, tabindex: !isWarning(finding) && -1, dir: "auto" };
    return h("button.mark", { ...terms, ...place, onclick: () => seek(finding.start) }, wide && text(finding));
  };
  return grouped(findings, sortOf)
    .sort((a, b) => rank(a) - rank(b))
    .map(([sort, own]) => packed(own, length).map((lane) => h(".lane", { "data-sort": sort }, lane.map(mark))));
}

function packed(findings, length) {
  const rows = [];
  for (const finding of findings) {
    const free = rows.find((row) => (row.at(-1).end ?? row.at(-1).start) <= finding.start + 0.001);
    const row = free ?? (rows.length < 3 ? rows[rows.push([]) - 1] : rows.at(-1));
    const taken = row.length && (finding.end ?? finding.start) - row.at(-1).start < length / PLACES;
    if (!taken) row.push(finding);
  }
  return rows;
}

export function findingsCard(findings, files, assetId, seek) {
  const row = (finding) => {
    const { start, end, score, asset_id } = finding;
    const when = start !== null && `${clock(start)}${end === null ? "" : `–${clock(end)}`}`;
    return h(
      isWarning(finding) ? "li.waiting" : "li.idle",
      icon(isWarning(finding) ? "alert" : "info"),
      h("span", { dir: "auto" }, text(finding), score != null && h("small", ` ${Number(score.toPrecision(2))}`)),
      when && h("button.chip", { onclick: () => seek(start) }, when),
      asset_id && h("a.button", { href: `#/assets/${asset_id}` }, "Earlier"),
    );
  };
  const rows = (all, from = 0) => {
    const rest = all.length - from - ROWS_AT_ONCE;
    const onclick = () => more.replaceWith(...rows(all, from + ROWS_AT_ONCE));
    const more = h("li", h("button", { onclick }, `${rest} more`));
    return [...all.slice(from, from + ROWS_AT_ONCE).map(row), ...(rest > 0 ? [more] : [])];
  };
  const isBackground = (finding) => !isWarning(finding) && finding.start !== null;
  const first = findings.filter((finding) => !isBackground(finding));
  const folded = grouped(findings.filter(isBackground), (finding) => finding.kind).map(([kind, own]) => {
    const list = h("ul.findings");
    const ontoggle = () => list.firstChild || fill(list, rows(own));
    return h("details", { ontoggle }, h("summary", `${HEADINGS.get(kind) ?? words(kind)} (${own.length})`), list);
  });
  const file = ([name, size]) =>
    h("li", h("span", h("a", { href: `../v1/assets/${assetId}/files/${name}`, download: name }, name)), bytes(size));
  const written = Object.entries(files ?? {}).map(file);
  return card(
    "Findings",
    h("ul.findings", first.length ? rows(first) : h("li.good", icon("check"), h("span", "Nothing was flagged."))),
    folded,
    written.length > 0 && h("details", h("summary", `Files (${written.length})`), h("ul.findings", written)),
  );
}
