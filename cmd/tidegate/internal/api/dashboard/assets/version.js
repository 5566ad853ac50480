// One rollout of a version, past or present: how it went, the evidence, and the requests about it.

import { get, Refusal } from "./api.js";
import { chart } from "./chart.js";
import { element, h } from "./dom.js";
import { evidence } from "./evidence.js";
import { historyCells, historyColumns, historyKey, historyLink, links } from "./history.js";
import { card, table } from "./parts.js";
import { comparisons } from "./rates.js";
import { standing } from "./standing.js";
import { waves } from "./tiles.js";

/** The cards that tell how a version has fared. @param {AppStatus} app @param {VersionStatus} v @returns {Child} */
export function record(app, v) {
  return [chart(app, v), evidence(v), comparisons(v)];
}

/** An app's history outlasts its oldest rollouts. @param {unknown} error */
function unlessForgotten(error) {
  if (error instanceof Refusal && ["UnknownVersion", "UnknownEnvironment"].includes(error.reason)) return undefined;
  throw error;
}

/** An environment's gate is passed before the rollout there has a number, so such requests name only its Ship.
 * @param {HistoryEntry[]} history @param {number} number */
function requestsAbout(history, number) {
  const start = history.find((entry) => entry.number === number && entry.ship);
  return history.filter((entry) => entry.number === number
    || start && !entry.number && entry.ship === start.ship && entry.environment === start.environment && entry.requestId !== start.requestId);
}

/** @param {string} name @param {string} number @param {string} [environment] @returns {Page} */
export function versionPage(name, number, environment) {
  const within = environment ? `environment=${environment}` : "";
  return {
    title: `Rollout ${number} of ${name}`,
    section: "#/",
    app: name,
    async load(signal) {
      /** @type {[AppStatus | undefined, HistoryEntry[]]} */
      const [app, history] = await Promise.all([
        get(`apps/${name}?number=${number}&${within}`, signal).catch(unlessForgotten), get(`apps/${name}/history?${within}`, signal),
      ]);
      const requests = requestsAbout(history, Number(number)).toReversed();
      return () => element("div.stack.history", { "data-key": `version ${name} ${number}` },
        h("h1", element("a.crumb", { href: "#/" }, "Apps"), element("a.crumb", { href: `#/apps/${name}` }, name), `Rollout ${number}`),
        app ? app.versions.map((v) => [standing(app, v, []), v.links && links(v.links), record(app, v), waves(app, v)])
          : h("p.card.empty", "No such rollout is kept. An app keeps up to 20 that have ended in each environment."),
        requests.length > 0 && card("Requests", historyLink(name), table(historyColumns, requests.map((entry) => ({ key: historyKey(entry), cells: historyCells(name, entry) })))));
    },
  };
}
