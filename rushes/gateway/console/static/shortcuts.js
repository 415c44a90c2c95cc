// Single keys, which stay out of the way of typing, of dialogs, and of the browser's own.

const TYPING = "input:not([type=checkbox], [type=range]), textarea";

export function shortcuts(signal, actions) {
  function onKey(event) {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const moves = key.startsWith("Arrow");
    if (!Object.hasOwn(actions, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest(TYPING) || document.querySelector("dialog[open]")) return;
    if (key === " " && event.target.closest("button, select, summary, [type=checkbox]")) return;
    if (moves && event.target.closest("select")) return;
    event.preventDefault();
    if (!event.repeat || moves) actions[key](); // a key that is held down must not approve the whole queue
  }
  addEventListener("keydown", onKey, { signal });
}
