// What this browser remembers. Where storage is forbidden, it lasts as long as the page.

const unsaved = new Map();

export function recall(name, fallback = null) {
  try {
    return JSON.parse(localStorage.getItem(`rushes.${name}`)) ?? fallback;
  } catch {
    return unsaved.get(name) ?? fallback;
  }
}

export function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(`rushes.${name}`);
    else localStorage.setItem(`rushes.${name}`, JSON.stringify(value));
  } catch {
    unsaved.set(name, value);
  }
}

/** Blur covers every picture in the console, so that a list shows no more than the player. */
export function applyLooks() {
  document.documentElement.dataset.theme = recall("theme", "system");
  document.documentElement.classList.toggle("blurred", recall("blur", false));
}
