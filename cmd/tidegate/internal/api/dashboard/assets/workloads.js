// What runs the versions: the Deployments that an app follows, and the hosts of a release in place.

import { h } from "./dom.js";
import { badge, card, count, prose, relative, table } from "./parts.js";
import { where } from "./serving.js";

const shownRows = 30;
const shownOutputLines = 15;
/** @type {Record<string, string>} */
const tones = { Serving: "good", Paused: "warn", Blocked: "bad", Rejected: "bad", Failed: "bad" };

/** The worst come first, so that a list that is cut has them. @param {string} state */
function urgency(state) {
  return ["good", "busy", "warn", "bad"].indexOf(tones[state] ?? "busy");
}

/** @param {string} state */
function stateBadge(state) {
  return badge(tones[state] ?? "busy", state);
}

/** @param {string} title @param {string[]} columns @param {{key: string, state: string, cells: Child[]}[]} rows @param {Child} below @returns {Child} */
function worstFirst(title, columns, rows, below = false) {
  return rows.length > 0 && card(title, rows.length > shownRows && `The worst ${shownRows} of ${rows.length}`,
    table(columns, rows.toSorted((a, b) => urgency(b.state) - urgency(a.state)).slice(0, shownRows)), below);
}

/** Locations where a Deployment stands alike share a row. @param {DeploymentStatus[]} all */
export function deployments(all) {
  const alike = Map.groupBy(all, (d) => JSON.stringify([d.namespace, d.name, d.phase, d.message, d.serving, d.git]));
  return worstFirst("Followed Deployments", ["Deployment", "Services lead to", "In Git", "State"], [...alike.values()].flatMap(([d, ...others]) => (d ? [{
    key: d.location,
    state: d.phase,
    cells: [
      [h("span.name", `${d.namespace}/${d.name}`), h("div.muted", where({ locations: [d, ...others].map((each) => each.location), count: others.length + 1 }))],
      d.serving ?? "No known version",
      d.git,
      [stateBadge(d.phase), h("p.muted", prose(d.message))],
    ],
  }] : [])));
}

/** Each host that is on the move has a row. Those that serve a version in a location share one. @param {VersionStatus[]} versions */
export function hosts(versions) {
  const places = versions.flatMap((v) => v.locations.map((l) => ({ v, location: l.name, all: l.hosts ?? [] })));
  const rows = places.flatMap(({ v, location, all }) =>
    [...Map.groupBy(all, (host) => (host.state === "Serving" ? "" : host.address))].flatMap(([address, [host, ...others]]) => (host ? [{
      key: `${v.number} ${location} ${address}`,
      state: host.state,
      cells: [
        location,
        h("span.name", v.version),
        [stateBadge(host.state), host.since && h("div.muted", relative(host.since))],
        host.message ? prose(host.message) : `${count(others.length + 1, "host")}: ${[host, ...others].map((each) => each.address).join(", ")}`,
      ],
    }] : [])));
  const failed = places.flatMap(({ all }) => all).find((host) => host.state === "Failed" && host.output);
  return worstFirst("Hosts", ["Location", "Version", "State", "Hosts"], rows, failed && [
    h("p.muted", `The deploy on ${failed.address} printed:`), h("pre.output", failed.output?.split("\n").slice(-shownOutputLines).join("\n")),
  ]);
}
