// One app: each environment's rollouts under way, or else its newest, and what has happened.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { element, h } from "./dom.js";
import { evidence } from "./evidence.js";
import { addOffers, offers } from "./offers.js";
import { card, clock, note, offerButton, percent, prose, relative, table, words } from "./parts.js";
import { servingCard, trafficBar } from "./serving.js";
import { jobCells, jobColumns } from "./system.js";
import { phaseBadge, phaseTone, position, title, unfinished } from "./versions.js";

const shownEvents = 100;
const shownVersions = 10;
/** @type {Record<string, string>} */
const eventTones = {
  "request.rejected": "bad", "check.failed": "bad", "job.dead": "bad", "rollout.blocked": "bad", "rollout.rolling-back": "bad",
  "rollout.rolled-back": "bad", "rollout.paused": "warn", "rollout.warning": "warn", "drift.repaired": "warn", "rollout.completed": "good", "step.reached": "busy",
};

/** @param {string} name @returns {Page} */
export function appPage(name) {
  return {
    title: name,
    section: "#/",
    app: name,
    async load(signal) {
      /** @type {[AppStatus, DeadJob[]]} */
      const [app, jobs] = await Promise.all([get(`apps/${name}`, signal), get(`jobs?app=${name}`, signal)]);
      await addOffers(app, signal);
      const inView = (app.environments ?? [{ name: "" }]).flatMap((environment) => {
        const line = app.versions.filter((v) => (v.environment ?? "") === environment.name);
        return line.some(unfinished) ? line.filter(unfinished) : line.slice(0, 1);
      });
      return (events) => element("div.stack", { "data-key": `app ${name}` },
        h("h1", element("a.crumb", { href: "#/" }, "Apps"), name),
        servingCard(app.serving, inView[0]?.version ?? ""),
        app.warnings?.map((warning) => note("warn", warning)),
        app.weights && note("busy", app.weights.message),
        [...new Set([...inView, ...app.versions.filter((v) => offers(app, v).length > 0)])].map((v) => standing(app, v)),
        jobs.length > 0 && card("Dead jobs", "", table(jobColumns, jobs.map((job) => ({ key: job.id, cells: jobCells(job) })))),
        h("div.columns",
          h("div.stack", inView.filter((v) => v.number > 0).map((v) => [waves(app, v), chart(app, v, events), evidence(v)])),
          h("div.stack", log(events), versions(app))));
    },
  };
}

/** @param {AppStatus} app @param {VersionStatus} v */
function standing(app, v) {
  const facts = [
    unfinished(v) && position(v),
    ["Submitted ", relative(v.submittedAt), v.actor && ` by ${v.actor}`],
    v.finishedAt && ["Ended ", relative(v.finishedAt)],
    v.endsAt && Date.parse(v.endsAt) > Date.now() && ["Ends ", relative(v.endsAt), " at the earliest"],
  ];
  return element(`section.card.standing.${phaseTone(v)}`, { "data-key": `${v.number} ${title(v)}` },
    h("div", h("h2", title(v), phaseBadge(v)), h("p", prose(v.message)), h("ul.facts", facts.map((fact) => fact && h("li", fact)))),
    h("div.buttons", offers(app, v).map(offerButton)));
}

/** @param {AppStatus} app @param {VersionStatus} v */
function waves(app, v) {
  const readings = Map.groupBy(app.serving.readings ?? [], (reading) => reading.location);
  /** @param {VersionLocation} l */
  const tile = (l) => element("li.tile", { "data-key": l.name },
    h("header", h("span.name", l.name), h("span.muted", words(l.status))),
    readings.get(l.name)?.map((reading, _, all) => [all.length > 1 && h("p.muted", reading.route), trafficBar(reading, v.version)]),
    h("p.muted", [
      l.wanted !== l.traffic && `Moving to ${percent(l.wanted)}`,
      l.measured !== undefined && `${unfinished(v) ? "Measured" : "Last measured"} ${percent(l.measured)}`,
      l.replicas && `${l.replicas.unknown ? "An unknown number" : l.replicas.ready} of ${l.replicas.wanted} replicas ready`,
    ].filter(Boolean).join(" · ")),
    l.message && h("p.error", l.message));
  return card(`Waves of ${title(v)}`, "As the routers report it", [...Map.groupBy(v.locations, (l) => l.wave)].map(([wave, locations]) => {
    const current = unfinished(v) && wave === v.wave;
    return h(`div.wave.${current ? "current" : ""}`,
      h("h3", `Wave ${wave}`, current && h("span", `Step ${v.step} of ${v.steps}`)), h("ul.tiles", locations.map(tile)));
  }));
}

/** @param {RolloutEvent[]} events */
function log(events) {
  if (events.length === 0) return card("Events", "", h("p.empty", "No events are kept for this app."));
  return card("Events", "Newest first", element("ol.log", { tabindex: "0", "aria-label": "Events" },
    events.slice(-shownEvents).toReversed().map(({ id, type, time, data }) => element(`li.${eventTones[type] ?? ""}`, { "data-key": id },
      h("div.muted", h("span", type, type.startsWith("request.") && data.actor && ` · ${data.actor}`), element("time", { datetime: time }, clock(new Date(time)))),
      h("p", prose(data.message))))));
}

/** @param {AppStatus} app */
function versions(app) {
  return card("Versions", app.versions.length > shownVersions && `The newest ${shownVersions}`,
    h("ul.versions", app.versions.slice(0, shownVersions).map((v) => h("li", h("span.name", title(v)), h("span.muted", relative(v.submittedAt)), phaseBadge(v)))));
}
