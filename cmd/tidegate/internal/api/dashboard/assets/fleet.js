// What runs where: every app by environment, with the ones that need a person first.

import { get } from "./api.js";
import { element, h } from "./dom.js";
import { appLink, badge, count, listPage, prose, words } from "./parts.js";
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
const shownGroups = 2;
const mostColumns = 4;

/** @param {Summary} summary */
function stateOf(summary) {
  return states.find(({ name }) => name === summary.state);
}

/** Within a state, a rollout that is held up comes before an app that is only unwatched. @param {Summary} summary */
function rank(summary) {
  const within = summary.phase === "Blocked" ? 0 : summary.version ? 1 : 2;
  return 3 * states.findIndex(({ name }) => name === summary.state) + within;
}

/** @param {Summary} summary */
function label({ phase, reason }) {
  if (reason === "NoQueue") return "No NATS";
  return words(phase && !["AwaitingApproval", "Frozen", "RouterNotFollowing"].includes(reason) ? phase : reason);
}

/** @param {Summary} summary */
function stateBadge(summary) {
  return badge(summary.phase === "Blocked" ? "bad" : (stateOf(summary)?.tone ?? ""), label(summary));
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
function quiet({ state, reason }) {
  return state === "Steady" && reason !== "RollbackAborted";
}

/** A group that is unknown, split, or has the version in question is never left out. @param {EnvironmentOverview} here */
function groupsToDraw(here) {
  const telling = here.groups.filter(({ traffic }) => {
    const versions = Object.keys(traffic?.versions ?? {});
    return !traffic || traffic.foreign || versions.length > 1 || (!quiet(here) && versions.includes(here.version ?? ""));
  });
  return [...new Set([...telling, ...here.groups])].slice(0, Math.max(shownGroups, telling.length));
}

/** @param {EnvironmentOverview} here @param {number} column 0 if the environments are too many to have a column each. @param {boolean} alone */
function place(here, column, alone) {
  const groups = groupsToDraw(here);
  return element("li", { "data-key": here.name, style: column ? `--column: ${column}` : "" },
    !alone && h("header", h("span.name", named(here.name)), !quiet(here) && here.state !== "Empty" && stateBadge(here)),
    groups.length === 0 && h("div.shares", "Nothing runs here"),
    groups.map((group) => [
      trafficBar(group, here.version ?? ""),
      h("div.shares", h("span", where(group)), h("span", age(group))),
    ]),
    here.groups.length > groups.length && h("div.shares", "It differs elsewhere"));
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

/** @param {Overview} app */
function searched(app) {
  return [
    // That one label would make "rolled back" find what was killed.
    app.app, app.state === "TakenBack" ? "" : stateOf(app)?.label,
    ...[app, ...app.environments].flatMap((s) => [s.version, s.phase, s.reason, label(s), quiet(s) ? "" : s.message]),
    ...app.environments.flatMap((e) => [e.name, ...e.groups.flatMap((g) => [...g.locations, ...Object.keys(g.traffic?.versions ?? {})])]),
  ];
}

/** @type {Page} */
export const fleetPage = {
  title: "Apps",
  section: "#/",
  async load(signal) {
    /** @type {Overview[]} */
    const apps = await get("overview", signal);
    const items = apps.toSorted((a, b) => rank(a) - rank(b));
    const order = environmentOrder(apps);
    const byState = Map.groupBy(apps, (app) => app.state);
    return (_, search) => listPage({
      title: "Apps",
      summary: count(apps.length, "app"),
      above: h("dl.totals", states.map(({ name, label: title, tone, rare }) => {
        const total = byState.get(name)?.length ?? 0;
        return (total > 0 || !rare) && h(`div.card.${total > 0 ? tone : ""}`, h("dt", title), h("dd", total.toLocaleString("en")));
      })),
      empty: "There are no apps yet. Submit a rollout with `tidegate apply -f FILE`.",
      columns: ["App", "State", "What runs where"],
      items,
      key: (app) => app.app,
      text: searched,
      cells: (app) => cells(app, order),
    }, search);
  },
};
