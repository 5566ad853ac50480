// How far each Ship has come on its way through the environments.

import { element, h } from "./dom.js";
import { badge, card } from "./parts.js";
import { phaseBadge, unfinished } from "./versions.js";

/** Only its rollout can tell whether it stands still. @param {AppStatus} app @param {ShipStatus} ship */
function way(app, ship) {
  const run = app.versions.find((v) => v.ship === ship.number && (v.environment ?? "") === ship.environment);
  const at = ship.environments.indexOf(ship.environment);
  const ahead = unfinished(ship) ? "To come" : "Not reached";
  return h("ol.way", ship.environments.map((name, i) =>
    h("li", name || "default", i === at ? phaseBadge({ ...run, ...ship }) : i < at ? badge("good", "Passed") : badge("", ahead))));
}

/** Those on their way, and the newest if it stopped short. @param {AppStatus} app @returns {Child} */
export function ships(app) {
  const shown = (app.ships ?? []).filter((ship, i) => ship.environments.length > 1 && (unfinished(ship) || (i === 0 && ship.phase !== "Completed")));
  return shown.length > 0 && card("Ships", "", h("ul.ships", shown.map((ship) =>
    element("li", { "data-key": String(ship.number) }, h("span", h("span.name", ship.version), h("span.muted", ` Ship ${ship.number}`)), way(app, ship)))));
}
