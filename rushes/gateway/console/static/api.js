// Talking to the gateway, as the person who is signed in.

import { sleep } from "./dom.js";

export const session = {};

export class Refusal extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The gateway answered ${status}.` : "The gateway does not answer."));
    this.status = status;
  }

  /** Whether the same request could work later. */
  get passing() {
    return !this.status || this.status === 429 || this.status >= 500;
  }
}

export function may(role) {
  return session.roles.includes(role);
}

export function proof() {
  return { "Rushes-CSRF": session.proof ?? "none" };
}

export async function request(method, url, { headers, ...options } = {}) {
  const reply = await fetch(url, { method, headers: { ...proof(), ...headers }, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(0);
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && session.name) location.reload(); // to the sign-in page, and then back here
  throw new Refusal(reply.status, await reply.json().catch(() => null));
}

export async function send(method, url, body, { headers, ...options } = {}) {
  const json = body ? { "Content-Type": "application/json" } : {};
  const reply = await request(method, url, {
    body: body && JSON.stringify(body),
    headers: { ...json, ...headers },
    ...options,
  });
  return reply.status === 204 ? null : reply.json();
}

export function get(url, signal) {
  return send("GET", url, undefined, { signal });
}

/** Something was changed from this page, so live views should look again now. */
export function changed() {
  dispatchEvent(new Event("changed"));
}

/**
 * Call `look` until `signal` aborts; it can return its next pause. A browser has six connections to a host, so
 * streams of events would soon starve the player. A hidden tab rests.
 */
export async function poll(signal, pause, look, onRefusal) {
  while (!signal.aborted) {
    const round = new AbortController();
    const woken = new Promise((resolve) => {
      addEventListener("changed", resolve, { signal: round.signal });
      document.addEventListener("visibilitychange", resolve, { signal: round.signal });
    });
    let next = pause;
    try {
      if (!document.hidden) next = (await look()) ?? pause;
      document.body.classList.remove("offline");
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof Refusal)) reportError(error);
      else if (error.passing) document.body.classList.add("offline");
      else if (onRefusal) return onRefusal(error);
    } finally {
      await Promise.race([sleep(next), woken]);
      round.abort();
    }
  }
}
