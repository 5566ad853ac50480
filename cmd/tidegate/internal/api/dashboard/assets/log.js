// An app's latest events.

import { element, h } from "./dom.js";
import { card, clock, prose } from "./parts.js";

/** @type {Record<string, string>} */
const eventTones = {
  "request.rejected": "bad", "check.failed": "bad", "job.dead": "bad", "rollout.blocked": "bad", "rollout.rolling-back": "bad",
  "rollout.rolled-back": "bad", "rollout.paused": "warn", "rollout.warning": "warn", "drift.repaired": "warn", "rollout.completed": "good", "step.reached": "busy",
};

/** @param {RolloutEvent[] | undefined} events */
export function log(events) {
  if (!events) return card("Events", "", h("p.empty", "The events have not been read yet."));
  if (events.length === 0) return card("Events", "", h("p.empty", "No events are kept for this app."));
  return card("Events", "Newest first", element("ol.log", { tabindex: "0", "aria-label": "Events" },
    events.toReversed().map(({ id, type, time, data }) => element(`li.${eventTones[type] ?? ""}`, { "data-key": id },
      h("div.muted", h("span", type, type.startsWith("request.") && data.actor && ` · ${data.actor}`), element("time", { datetime: time }, clock(new Date(time)))),
      h("p", prose(data.message))))));
}
