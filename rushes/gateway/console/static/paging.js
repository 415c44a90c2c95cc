// A live list, page by page. What is wanted of it stands in the address.

import { changed, get } from "./api.js";
import { h, redraw } from "./dom.js";

/** `section` is the view's address, and `url` the API's list. */
export function paging(section, url, wanted) {
  const node = h(".pager");
  const terms = (more) => new URLSearchParams(Object.entries({ ...wanted, ...more }).filter(([, value]) => value));
  const asking = () => `${url}?${terms({ cursor: cursors.at(-1) })}`;
  let cursors = [];

  function turn(to) {
    cursors = to;
    changed();
  }

  function want(changes) {
    Object.assign(wanted, changes);
    history.replaceState(null, "", `#/${section}?${terms()}`);
    turn([]);
  }

  /** Resolves with null if another page has been asked for meanwhile. */
  async function read(signal) {
    const asked = asking();
    const page = await get(asked, signal);
    if (asked !== asking()) return null;
    redraw(node, [cursors, page.cursor], () => [
      cursors.length > 0 && h("button", { onclick: () => turn(cursors.slice(0, -1)) }, "Newer"),
      page.cursor && h("button", { onclick: () => turn([...cursors, page.cursor]) }, "Older"),
    ]);
    return page;
  }

  return { node, want, read };
}
