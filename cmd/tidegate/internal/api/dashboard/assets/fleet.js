// What runs where: every app by environment, with the ones that need a person first.

import { addressedSearch } from "./address.js";
import { get } from "./api.js";
import { element, h } from "./dom.js";
import { appLink, badge, count, foundPage, prose, shownRows, words } from "./parts.js";
import { age, trafficBar, where } from "./serving.js";

/** The most urgent first. A rare one is counted only while some app is in it. */
const states = [
  { name: "NeedsPerson", label: "Need a person", tone: "warn" },
  { name: "Moving", label: "Moving", tone: "busy" },
  { name: "TakenBack", label: "Rolled back or killed", tone: "bad" },
  { name: "Unknown", label: "Unknown", tone: "", rare: true },
  { name: "Steady", label: "Steady", tone: "good" },
  { name: "Empty", label: "No versions", tone: "", rare: true },
];
const longestSearch = 1000;
const mostColumns = 4;

/** @param {Summary} summary */
function stateOf(summary) {
  return states.find(({ name }) => name === summary.state);
}

/** @param {Summary} summary */
function label({ phase, reason }) {
  if (reason === "NoQueue") return "No NATS";
  return words(phase && !["AwaitingApproval", "Frozen", "RouterNotFollowing", "WaitingForApp", "WaitingForEnvironment"].includes(reason) ? phase : reason);
}

/** @param {Summary} summary */
function stateBadge(summary) {
  return badge(summary.phase === "Blocked" || summary.reason === "NotServing" ? "bad" : (stateOf(summary)?.tone ?? ""), label(summary));
}

/** @param {string} environment */
function named(environment) {
  return environment || "default";
}

/** Whether an app is in any environment but the default one. @param {Overview} app */
function divided(app) {
  return app.environments.some(({ name }) => name);
}

/** Puts all environments in an order that agrees with each app's, as far as one can. @param {Overview[]} apps */
function environmentOrder(apps) {
  /** @type {string[]} */
  const order = [];
  for (const { environments } of apps.filter(divided)) {
    let next = order.length;
    for (const { name } of environments.toReversed()) {
      if (order.includes(name)) next = order.indexOf(name);
      else order.splice(next, 0, name);
    }
    if (order.length > mostColumns) return [];
  }
  return order;
}

/** Whether there is nothing to say of it. @param {Summary} summary */
function quiet({ phase }) {
  return phase === "Completed";
}

/** @param {EnvironmentOverview} here @param {number} column 0 if the environments are too many to have a column each. @param {boolean} alone */
function place(here, column, alone) {
  const { groups } = here;
  return element("li", { "data-key": here.name, style: column ? `--column: ${column}` : "" },
    !alone && h("header", h("span.name", named(here.name)), !quiet(here) && here.reason !== "NoVersions" && stateBadge(here)),
    groups.length === 0 && h("div.shares", "Nothing runs here"),
    groups.map((group) => [
      trafficBar(group, here.version ?? ""),
      h("div.shares", h("span", where(group)), h("span", age(group))),
    ]),
    here.cut && h("div.shares", "It differs elsewhere"));
}

/** @param {ShipOnItsWay} ship */
function way({ version, environments, environment }) {
  const at = environments.indexOf(environment);
  return h("p.shipping", `Shipping ${version}: `, environments.map((name, i) => [i > 0 && " → ", i === at ? h("b", named(name)) : `${named(name)}${i < at ? " ✓" : ""}`]));
}

/** @param {Overview} app @param {string[]} order @returns {Child[]} */
function cells(app, order) {
  const alone = !divided(app);
  return [
    appLink(app.app),
    [
      h("div.state", stateBadge(app), h("span.muted", app.version)),
      !quiet(app) && element("div.clamp", { title: app.message }, prose(app.message)),
    ],
    [
      element("ul.places", { style: `--columns: ${alone ? 1 : order.length || mostColumns - 1}` }, app.environments.map((here) => place(here, alone ? 1 : order.indexOf(here.name) + 1, alone))),
      app.ships?.map(way),
    ],
  ];
}

/** @type {Page} */
export const fleetPage = {
  title: "Apps",
  section: "#/",
  searchesOnServer: true,
  async load(signal) {
    const searched = addressedSearch();
    const query = new URLSearchParams({ limit: String(shownRows), search: searched.slice(0, longestSearch) });
    /** @type {Fleet} */
    const { counts, found, apps } = await get(`overview?${query.toString()}`, signal);
    const order = environmentOrder(apps);
    const all = Object.values(counts).reduce((sum, n) => sum + n, 0);
    return (_, search) => foundPage({
      title: "Apps",
      summary: count(all, "app") + (search === searched ? "" : " · Searching…"),
      above: h("dl.totals", states.map(({ name, label: title, tone, rare }) => {
        const total = counts[name] ?? 0;
        return (total > 0 || !rare) && h(`div.card.${total > 0 ? tone : ""}`, h("dt", title), h("dd", total.toLocaleString("en")));
      })),
      empty: "There are no apps yet. Submit a rollout with `tidegate apply -f FILE`.",
      columns: ["App", "State", "What runs where"],
      items: apps,
      key: (app) => app.app,
      cells: (app) => cells(app, order),
    }, search, found, all);
  },
};
