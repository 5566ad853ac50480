// What serves where, as routers reported it. What is unknown is never drawn as a share.

import { element, h } from "./dom.js";
import { card, note, percent, prose, relative } from "./parts.js";

/** @type {Record<string, string>} */
const doubts = {
  NoQueue: "NATS is not connected", NoLeader: "no scheduler leads", NoWorker: "its pool has no worker", Unreadable: "the last attempt to read it failed",
  Changed: "the router was changed", NotRead: "it has not been read yet", Stale: "a new reading is overdue", Stopped: "it is no longer measured",
};

/** @param {string} doubt */
export function why(doubt) {
  return doubts[doubt] ?? doubt;
}

/** The version in view has the accent, and the others have greys. @param {Reading} reading @param {string} focus */
export function trafficBar({ traffic, unknown }, focus) {
  if (!traffic) return h("div.traffic", h("div.bar"), h("div.shares", `Unknown, as ${why(unknown ?? "NotRead")}`));
  const shares = Object.entries(traffic.versions).toSorted(([a], [b]) => Number(b === focus) - Number(a === focus))
    .map(([name, share], i) => ({ name, share, colour: name === focus ? "focus" : `other-${i % 2}` }));
  if (traffic.foreign) shares.push({ name: "Strangers", share: traffic.foreign, colour: "foreign" });
  return h("div.traffic",
    h("div.bar", shares.map((s) => element(`span.${s.colour}`, { "data-key": s.name, style: `width: ${s.share}%` }))),
    h("div.shares", shares.length === 0 && "No traffic", shares.map((s) => h("span", h(`i.swatch.${s.colour}`), `${s.name} `, h("b", percent(s.share))))));
}

/** @param {ServingGroup} group */
export function where({ locations, count, routes }) {
  const places = count > 3 ? `${locations.slice(0, 2).join(", ")} and ${count - 2} more` : locations.join(", ");
  return routes ? `${places}: ${routes.join(", ")}` : places;
}

/** @param {Freshness} fact @returns {Child} */
export function age({ readAt, unknown }) {
  return readAt && [unknown ? "Last read " : "Read ", relative(readAt)];
}

/** @param {AppStatus} app @param {string} environment */
export function servingIn(app, environment = "") {
  return app.environments ? app.environments.find(({ name }) => name === environment)?.serving : app.serving;
}

/** @param {string} title @param {Serving} serving @param {string} focus */
export function servingCard(title, serving, focus) {
  return card(title, serving.cut && `Only ${serving.groups.length} of its groups of locations`,
    serving.warning && note("warn", serving.warning),
    serving.groups.length === 0 ? h("p.muted", prose(serving.message)) : h("ul.tiles.groups", serving.groups.map((group) =>
      h("li.tile", h("header", h("span.name", where(group)), h("span.muted", age(group))), trafficBar(group, focus)))));
}
