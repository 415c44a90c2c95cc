// The frame round every view, and which view an address shows.

import { get, may, poll, send, session } from "./api.js";
import { showKeys } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { applyLooks, recall, remember } from "./preferences.js";
import { shortcuts } from "./shortcuts.js";
import { complain } from "./toasts.js";
import { acceptDrops, pickFiles, tray } from "./tray.js";
import { sendHeld } from "./verdicts.js";
import { assetView } from "./views/asset.js";
import { flowView } from "./views/flow.js";
import { flowsView } from "./views/flows.js";
import { listView } from "./views/list.js";
import { overview } from "./views/overview.js";
import { queueView } from "./views/queue.js";
import { reviewView } from "./views/review.js";
import { signInView } from "./views/signin.js";

const forever = new AbortController().signal;
let leaving = new AbortController();

function address() {
  const [path, query] = location.hash.slice(2).split("?");
  const [section, id] = path.split("/");
  return { section, id: /^[\w-]+$/.test(id ?? "") ? id : null, query: new URLSearchParams(query) };
}

function route(main) {
  const { section, id, query } = address();
  const views = {
    assets: id ? assetView : listView,
    review: id ? reviewView : queueView,
    flows: id ? flowView : flowsView,
  };
  const view = Object.hasOwn(views, section) ? views[section] : overview;
  leaving.abort();
  leaving = new AbortController();
  fill(main, view({ id, query, signal: leaving.signal }));
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${section}` && "page");
  }
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = recall("theme", system) === "dark" ? "light" : "dark";
  remember("theme", wanted === system ? null : wanted);
  applyLooks();
}

async function signOut() {
  await sendHeld();
  await send("DELETE", "api/session").then(
    () => location.reload(),
    (error) => complain(error.message),
  );
}

function search() {
  const box = document.querySelector("[type=search]");
  if (box) box.focus();
  else location.hash = "#/assets?search=";
}

function sidebar(waiting) {
  const link = (href, symbol, name, ...more) => h("a", { href }, icon(symbol), h("span", name), more);
  const tool = (label, symbol, onclick) =>
    h("button.plain", { "aria-label": label, title: label, onclick }, icon(symbol));
  return h(
    "header.sidebar",
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Rushes"),
    may("submit") && h("button.primary.upload", { onclick: pickFiles }, icon("upload"), "Upload"),
    h(
      "nav",
      link("#/", "overview", "Overview"),
      may("review") && link("#/review", "review", "Review", waiting),
      link("#/assets", "film", "Assets"),
      may("review") && link("#/flows", "flow", "Flows"),
    ),
    h(
      ".account",
      h(".who", h("strong", session.name), h("span", session.tenant)),
      h(
        ".tools",
        tool("Keyboard shortcuts", "keys", showKeys),
        tool("Light or dark", "theme", switchTheme),
        tool("Sign out", "leave", signOut),
      ),
    ),
  );
}

function showConsole(app) {
  const [main, waiting] = [h("main", { tabindex: -1 }), h("b.count")];
  const offline = h(".offline-note", { role: "status" }, icon("alert"), "The gateway does not answer. Trying again…");
  fill(app, sidebar(waiting), main, offline, may("submit") && tray);
  // Single sign-on comes back to the front page, whichever was asked for.
  if (!location.hash && recall("wanted")) history.replaceState(null, "", recall("wanted"));
  remember("wanted", null);
  addEventListener("hashchange", () => route(main));
  route(main);
  shortcuts(forever, { "?": showKeys, "/": search });
  if (may("submit")) acceptDrops();
  if (may("review"))
    poll(forever, 3000, async () => void fill(waiting, (await get("api/queue?limit=1")).total || null));
}

applyLooks();
const app = document.getElementById("app");
try {
  Object.assign(session, await get("api/session"));
  if (session.name) showConsole(app);
  else fill(app, signInView(address().query));
} catch (error) {
  complain(`${error.message} Reload the page to try again.`);
}
