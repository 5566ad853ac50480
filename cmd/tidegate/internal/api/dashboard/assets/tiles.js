// A version's locations by wave, and the others of its environment, each with what serves there now.

import { element, h } from "./dom.js";
import { card, count, percent, words } from "./parts.js";
import { servingIn, trafficBar, why } from "./serving.js";
import { title, unfinished } from "./versions.js";

/** Where the bare word would seem to be about the location, the version is named. @param {VersionStatus} v @param {VersionLocation} l */
function presence(v, l) {
  if (l.status === "Deleting") return `${v.version} is leaving`;
  if (l.rolledBack) return `${v.version} was taken back`;
  return l.status === "Deleted" ? `${v.version} is not here` : words(l.status);
}

/** @param {string} version @param {VersionLocation} l */
function size(version, { replicas, hosts = [] }) {
  const serving = hosts.filter((host) => host.state === "Serving").length;
  if (replicas?.unknown) return h("p.muted", `${version}: ${count(replicas.wanted, "replica")} wanted; how many are ready is unknown, as ${why(replicas.unknown)}`);
  if (replicas?.wanted || replicas?.ready) return h("p.muted", `${version}: ${replicas.ready} of ${count(replicas.wanted, "replica")} ready`);
  return serving > 0 && h("p.muted", `${version}: ${count(serving, "host")}`);
}

/** @param {VersionStatus} v @param {VersionLocation} l */
function progress(v, l) {
  return [
    h("p.muted", [
      l.wanted !== l.traffic && `Wanted ${percent(l.wanted)}`,
      l.measured !== undefined && `${unfinished(v) ? "Measured" : "Last measured"} ${percent(l.measured)}`,
    ].filter(Boolean).join(" · ")),
    l.message && h("p.error", l.message),
  ];
}

/** @param {AppStatus} app @param {VersionStatus} v Any of the app's versions, listed in its status or not. */
export function waves(app, v) {
  const readings = Map.groupBy(servingIn(app, v.environment)?.readings ?? [], (reading) => reading.location);
  const beside = [v, ...app.versions.filter((other) => other.number !== v.number)];
  const sizes = Map.groupBy(beside.flatMap(({ version, locations }) => locations.map((l) => ({ version, l }))), ({ l }) => l.name);
  /** @param {string} name @param {VersionLocation} [l] */
  const tile = (name, l) => element("li.tile", { "data-key": name },
    h("header", h("span.name", name), h("span.muted", l && presence(v, l))),
    readings.get(name)?.map((reading, _, all) => [all.length > 1 && h("p.muted", reading.route), trafficBar(reading, v.version)]),
    sizes.get(name)?.map((each) => size(each.version, each.l)),
    l && progress(v, l));
  const planned = new Set(v.locations.map((l) => l.name));
  const elsewhere = [...readings].filter(([name, [reading]]) => !planned.has(name) && !reading?.global).map(([name]) => tile(name));
  return card(`Waves of ${title(v)}`, "As the routers report it now",
    [...Map.groupBy(v.locations, (l) => l.wave)].map(([wave, locations]) => {
      const current = unfinished(v) && wave === v.wave;
      return h(`div.wave.${current ? "current" : ""}`,
        h("h3", `Wave ${wave}`, current && h("span", `Step ${v.step} of ${v.steps}`)), h("ul.tiles", locations.map((l) => tile(l.name, l))));
    }),
    elsewhere.length > 0 && h("div.wave.elsewhere", h("h3", "Not in its plan"), h("ul.tiles", elsewhere)));
}
