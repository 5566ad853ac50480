// How a version stands, what it waits for, and what can be done about it.

import { element, h } from "./dom.js";
import { offers } from "./offers.js";
import { duration, offerButton, prose, relative } from "./parts.js";
import { why } from "./serving.js";
import { abortedRollback, phaseBadge, phaseTone, position, standstill, title, unfinished } from "./versions.js";

/** What waits has a length left, but no time at which it ends. @param {AppStatus} app @param {VersionStatus} v @returns {Child[]} */
function outlook(app, v) {
  const { awaits, waitsFor, endsAt } = v;
  const outage = standstill(v);
  const needs = [awaits, waitsFor].filter(Boolean).join(", and ");
  const left = endsAt ? Date.parse(endsAt) - Date.parse(app.serving.at) : 0;
  return [
    outage && `Cannot go on, as ${why(outage)}`,
    needs && `Needs ${needs}`,
    left >= 1000 && (needs || outage ? `At least ${duration(left)} to go` : `Ends in ${duration(left)} at the earliest`),
  ];
}

/** @param {AppStatus} app @param {VersionStatus} v */
export function standing(app, v, offered = offers(app, v)) {
  const facts = [
    v.rollbackOf && `${abortedRollback(v, true) ? "An aborted" : "A"} rollback from ${v.rollbackOf}`,
    unfinished(v) && position(v),
    ["Submitted ", relative(v.submittedAt), v.actor && ` by ${v.actor}`],
    v.finishedAt && ["Ended ", relative(v.finishedAt)],
    ...outlook(app, v),
  ];
  return element(`section.card.standing.${phaseTone(v)}`, { "data-key": `${v.number} ${title(v)}` },
    h("div", h("h2", title(v), phaseBadge(v)), h("p", prose(v.message)), h("ul.facts", facts.map((fact) => fact && h("li", fact)))),
    h("div.buttons", offered.map(offerButton)));
}
