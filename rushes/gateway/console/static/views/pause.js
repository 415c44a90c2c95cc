// Whether publishing is paused, and an admin's switch for the tenant.

import { get, may, poll } from "../api.js";
import { h, redraw } from "../dom.js";
import { notice } from "../parts.js";
import { command, explaining } from "./actions.js";

export function pauseControls(signal) {
  const [banner, button] = [h(".slot"), h(".slot")];
  const question = explaining(
    "Pause publishing?",
    "Approved assets wait until you resume. What is live stays live.",
    "Pause",
  );
  const said = (act) =>
    act &&
    notice(
      "waiting",
      h("strong", `${act.actor} has paused publishing. `),
      "Approved assets wait. ",
      h("bdi", act.reason),
    );
  const toggle = (paused) =>
    paused
      ? command("Resume publishing", "POST", "/v1/publishing/resume")
      : command("Pause publishing", "POST", "/v1/publishing/pause", { question });
  poll(signal, 5000, async () => {
    const { tenant, operator } = await get("/v1/publishing", signal);
    redraw(banner, [operator, tenant], (acts) => acts.map(said));
    redraw(button, Boolean(tenant), (paused) => may("admin") && toggle(paused));
  });
  return { banner, button };
}
