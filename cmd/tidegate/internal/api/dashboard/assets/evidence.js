// What each check has found, the worst first.

import { h } from "./dom.js";
import { badge, card, count, percent, relative, table } from "./parts.js";
import { where, why } from "./serving.js";
import { title } from "./versions.js";

const verdicts = [
  { name: "fail", label: "Fail", tone: "bad" },
  { name: "unknown", label: "Unknown", tone: "warn" },
  { name: "error", label: "Error", tone: "warn" },
  { name: "no-data", label: "No data", tone: "" },
  { name: "pass", label: "Pass", tone: "good" },
];
const shownFindings = 30;

/** @param {Comparison} comparison */
function sides(comparison) {
  return [comparison.new, comparison.old].filter((side) => side.version).map(({ version, requests, bad }) =>
    h("div", h("b", version), ` ${bad.toLocaleString("en")} bad of ${count(requests, "request")} (${percent((100 * bad) / Math.max(1, requests))})`));
}

/** @typedef {CheckStatus & {location: string}} Finding */

/**
 * A failure outlives the checks of a version that has been rolled back. Its comparison may be another check's.
 * One that an earlier release stored has its evidence only in the version's message.
 * @param {VersionStatus} v @returns {Finding[]}
 */
function ofFailure({ failure, message }) {
  if (!failure) return [];
  const { check, location, together, summary, errors, comparedBy, comparison } = failure;
  return [{
    name: check, location: together ? `${where({ locations: together, count: together.length })} together` : location, verdict: "fail",
    summary, errors: errors ?? [message], comparison: comparedBy === check ? comparison : undefined,
  }];
}

/** @param {Finding} f @returns {Child} */
function measured({ readAt, unknown }) {
  return readAt && h("div.muted", unknown ? "Last measured " : "Measured ", relative(readAt), unknown && unknown !== "Stopped" && `; ${why(unknown)}`);
}

/** @param {Finding} f @returns {Child} */
function grounds({ verdict, summary, comparison, errors = [] }) {
  const further = errors.filter((error) => error !== summary).map((error) => (summary && error.startsWith(`${summary}; `) ? error.slice(summary.length + 2) : error));
  return [summary ? h("div", summary) : comparison && sides(comparison), further.map((error) => h(verdict === "no-data" ? "div.muted" : "div.error", error))];
}

/** @param {VersionStatus} v Any version, with or without the checks of its locations. @returns {Child} */
export function evidence(v) {
  /** @type {Finding[]} */
  const findings = v.locations.flatMap((l) => (l.checks ?? []).map((check) => ({ ...check, location: l.name })));
  if (!findings.some((f) => f.name === v.failure?.check && f.location === v.failure.location && f.verdict === "fail")) findings.push(...ofFailure(v));
  // Locations where a check has found the very same share a row.
  const rows = verdicts.flatMap(({ name, label, tone }) => {
    const alike = Map.groupBy(findings.filter((f) => f.verdict === name), (f) => JSON.stringify([f.name, f.summary, f.comparison, f.errors, f.unknown]));
    return [...alike.values()].flatMap(([f, ...others]) => (f ? [{
      key: `${f.name} ${f.location}`,
      cells: [
        [h("span.name", f.name), f.advisory && h("div.muted", "advisory")],
        where({ locations: [f, ...others].map((each) => each.location), count: others.length + 1 }),
        [badge(f.unknown === "Stopped" && name !== "fail" ? "" : tone, label), measured(f)],
        grounds(f),
      ],
    }] : []));
  });
  const pools = (v.pools ?? []).map((pool) => ({ key: pool.check, cells: [h("span.name", pool.check), `${pool.locations} together`, "", pool.summary] }));
  return rows.length > 0 && card(`Checks of ${title(v)}`, rows.length > shownFindings ? `The worst ${shownFindings} of ${rows.length}` : v.checksCut && "Only the worst are kept",
    table(["Check", "Where", "Verdict", "Evidence"], [...rows.slice(0, shownFindings), ...pools]));
}
