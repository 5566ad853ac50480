// One app: what serves in each environment, its rollouts under way or else its newest, and what has happened.

import { get } from "./api.js";
import { element, h } from "./dom.js";
import { historyLink, versionLink } from "./history.js";
import { log } from "./log.js";
import { addOffers, offers } from "./offers.js";
import { card, note, relative, table } from "./parts.js";
import { servingCard } from "./serving.js";
import { ships } from "./ships.js";
import { standing } from "./standing.js";
import { jobCells, jobColumns } from "./system.js";
import { waves } from "./tiles.js";
import { record } from "./version.js";
import { phaseBadge, unfinished } from "./versions.js";
import { deployments, hosts } from "./workloads.js";

/** @param {string} name @returns {Page} */
export function appPage(name) {
  return {
    title: name,
    section: "#/",
    app: name,
    showsEvents: true,
    async load(signal) {
      /** @type {[AppStatus, DeadJob[]]} */
      const [app, jobs] = await Promise.all([get(`apps/${name}`, signal), get(`jobs?app=${name}`, signal)]);
      await addOffers(app, signal);
      const environments = app.environments ?? [{ name: "", serving: app.serving, weights: app.weights }];
      const started = environments.flatMap((each) => inView(within(each.name, app.versions).filter((v) => v.number > 0)))
        .toSorted((a, b) => Number(unfinished(b)) - Number(unfinished(a)));
      return (events) => element("div.stack", { "data-key": `app ${name}` },
        h("header.heading", h("h1", element("a.crumb", { href: "#/" }, "Apps"), name), historyLink(name)),
        app.warnings?.map((warning) => note("warn", warning)),
        ships(app),
        environments.map((each) => environment(app, each)),
        jobs.length > 0 && card("Dead jobs", "", table(jobColumns, jobs.map((job) => ({ key: job.id, cells: jobCells(job) })))),
        h("div.columns",
          h("div.stack", started.map((v) => [waves(app, v), record(app, v)])),
          h("div.stack", log(events), versions(app))));
    },
  };
}

/** @template {{environment?: string}} T @param {string} name @param {T[]} all */
function within(name, all = []) {
  return all.filter((each) => (each.environment ?? "") === name);
}

/** @param {VersionStatus[]} line The versions of one environment. */
function inView(line) {
  return line.some(unfinished) ? line.filter(unfinished) : line.slice(0, 1);
}

/** @param {AppStatus} app @param {EnvironmentStatus} status */
function environment(app, { name, serving, weights }) {
  const line = within(name, app.versions);
  const shown = inView(line);
  return element("section.stack.environment", { "data-key": name },
    // Only the whole app's message says how to ship a first version.
    servingCard(app.environments ? `Serving in ${name || "default"}` : "Serving",
      app.serving.groups.length > 0 ? serving : app.serving, shown.find((v) => v.number > 0)?.version ?? ""),
    weights && note("busy", weights.message),
    [...new Set([...shown, ...line.filter((v) => offers(app, v).length > 0)])].map((v) => standing(app, v)),
    deployments(within(name, app.deployments)),
    hosts(line));
}

/** @param {AppStatus} app */
function versions(app) {
  return card("Versions", "",
    h("ul.versions", app.versions.map((v) => h("li", versionLink(app.app, v), h("span.muted", relative(v.submittedAt)), phaseBadge(v)))));
}
