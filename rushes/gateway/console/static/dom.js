// Building the page. Strings only ever become text nodes or attribute values, never markup.

/** `h("a.button.quiet", { href, onclick }, "Open")`. Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(given)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, rest);
}

export function svg(tag, attributes, children = []) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const drawn = new WeakMap();
const FOCUSABLE = "a, button, input, select, summary";

/** Draw `node` anew if `data` has changed. The keyboard stays on the control that looks the same. */
export function redraw(node, data, draw) {
  const signature = JSON.stringify(data);
  if (drawn.get(node) === signature) return;
  drawn.set(node, signature);
  const name = (control) => control.dataset.key ?? control.getAttribute("href") ?? control.textContent;
  const focused = node.contains(document.activeElement) ? name(document.activeElement) : null;
  fill(node, draw(data));
  if (focused === null) return;
  [...node.querySelectorAll(FOCUSABLE)].find((control) => name(control) === focused)?.focus({ preventScroll: true });
}

/** Keep a child for each item, so that a live list neither flickers nor reloads its pictures. */
export function reconcile(list, items, idOf, draw) {
  const stale = new Map([...list.children].map((row) => [row.dataset.id, row]));
  const rows = items.map((item) => {
    const row = stale.get(idOf(item)) ?? h("li", { "data-id": idOf(item) });
    stale.delete(idOf(item));
    redraw(row, item, draw);
    return row;
  });
  stale.forEach((row) => row.remove());
  rows.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index] ?? null));
}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
