import { send, session } from "../api.js";
import { field } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { remember } from "../preferences.js";

const REFUSALS = new Map([
  ["forbidden", "None of your groups has a role in Rushes. Ask the operator."],
  ["unauthenticated", "The sign-in was not completed. Try again."],
  ["unavailable", "The identity provider does not answer."],
]);

export function signInView(query) {
  const key = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    placeholder: "rk_…",
  });
  const problem = h("p.cause", { role: "alert" }, REFUSALS.get(query.get("refused")));

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await send("POST", "api/session", { key: key.value });
      location.reload();
    } catch (error) {
      fill(problem, error.status === 401 ? "That key is not valid, or has been revoked." : error.message);
    }
  }

  document.title = "Sign in · Rushes";
  return h(
    "main.door",
    h(
      "form.card",
      { onsubmit },
      h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", "Sign in to Rushes"),
      session.oidc && [
        h(
          "a.button.primary",
          { href: "oidc/start", onclick: () => remember("wanted", location.hash) },
          "Continue with single sign-on",
        ),
        h(".or", "or"),
      ],
      field("API key", key),
      problem,
      h(session.oidc ? "button" : "button.primary", "Sign in"),
      h("p.hint", "An operator makes a key with", h("code", "rushes keys create --role admin")),
    ),
  );
}
