// Who asked for what, why, and what came of it.

import { get } from "./api.js";
import { element, h } from "./dom.js";
import { appLink, badge, clock, listPage, prose, words } from "./parts.js";
import { abortedRollback, phaseBadge, title } from "./versions.js";

export const historyColumns = ["When", "Who", "Request", "Why", "Result"];

/** @param {string} app @param {{version: string, number?: number, environment?: string}} v */
export function versionLink(app, { version, number, environment }) {
  const label = title({ version, environment });
  if (!number) return h("span.name", label);
  return element("a.name", { href: `#/apps/${app}/versions/${number}${environment ? `/${environment}` : ""}` }, label);
}

/** @param {string} app */
export function historyLink(app) {
  return element("a", { href: `#/apps/${app}/history` }, "History");
}

/** Links are users' text, so only those to web pages can be followed. @param {Record<string, string>} all */
export function links(all = {}) {
  return h("ul.links", Object.entries(all).map(([name, address]) => {
    const url = URL.parse(address);
    if (!url || !["http:", "https:"].includes(url.protocol)) return h("li", `${name}: ${address}`);
    return h("li", element("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, name), h("span.muted", ` ${url.host}`));
  }));
}

/** @param {HistoryEntry} entry */
export function historyKey({ at, requestId, number, environment }) {
  return `${at} ${requestId} ${number} ${environment}`;
}

/** @param {HistoryEntry} entry */
function aborted({ request, phase = "", outcome = "" }) {
  return abortedRollback({ phase, reason: "", message: outcome }, request === "rollback");
}

/** @param {string} app @param {HistoryEntry} entry @returns {Child[]} */
export function historyCells(app, entry) {
  const { at, version, environment, phase } = entry;
  const undone = aborted(entry);
  const result = undone ? badge("bad", undone) : phase ? phaseBadge({ phase, reason: "", message: "" }) : badge("", "Accepted");
  return [
    element("time", { datetime: at }, clock(new Date(at))),
    entry.actor,
    [entry.request, " ", version ? versionLink(app, { ...entry, version }) : environment && `in ${environment}`],
    [entry.note, entry.links && links(entry.links)],
    [entry.accepted ? result : badge("bad", "Refused"), h("p.muted", prose(entry.outcome || entry.answer))],
  ];
}

/** @param {string} app @returns {Page} */
export function historyPage(app) {
  const heading = `History of ${app}`;
  return {
    title: heading,
    section: "#/",
    app,
    async load(signal) {
      /** @type {HistoryEntry[]} */
      const entries = await get(`apps/${app}/history`, signal);
      return (_, search) => h("div.history", listPage({
        title: heading, summary: "The last 100 requests in each environment, newest first.", above: h("p", "Back to ", appLink(app)),
        empty: "No requests are kept for this app.", columns: historyColumns, items: entries.toReversed(), key: historyKey,
        text: (e) => [
          e.actor, e.request, e.version, e.environment, e.note, e.accepted ? "accepted" : "refused", aborted(e) ?? `${e.phase ?? ""} ${words(e.phase ?? "")}`, e.outcome || e.answer,
          ...Object.entries(e.links ?? {}).flat(),
        ],
        cells: (entry) => historyCells(app, entry),
      }, search));
    },
  };
}
