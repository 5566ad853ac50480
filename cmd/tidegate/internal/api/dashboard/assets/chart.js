// A version's share over time: so far as routers reported it, and from now on as the server projects it.

import { h } from "./dom.js";
import { card, clock, percent } from "./parts.js";
import { key, plot } from "./plot.js";
import { title, unfinished } from "./versions.js";

/** An undated share was found at its time, and nothing tells when it came about. @typedef {{at: number, value: number, undated?: boolean}} Share */

/** The part of a chart's time that one stretch without change may take before it is cut out. */
const longestRest = 0.9;
// Shares are kept in hundredths of a percent.
const precision = 0.011;

/** @param {AppStatus} app @param {VersionStatus} v */
function series(app, v) {
  const shares = new Map(v.locations.map((l) => [l.name, l.traffic]));
  /** @param {number} at @returns {Share} */
  const point = (at) => ({ at, value: [...shares.values()].reduce((sum, share) => sum + share, 0) / Math.max(1, shares.size) });
  /** @type {Share[]} */
  const past = (v.shares ?? []).map(({ at, traffic }) => ({ at: Date.parse(at), value: traffic }));
  const last = past.at(-1);
  const now = point(Math.max(last?.at ?? 0, Date.parse(app.serving.at)));
  const known = !v.locations.some((l) => l.unknown && (l.traffic > 0 || l.wanted > 0));
  const readings = v.locations.flatMap((l) => (l.readAt ? [Date.parse(l.readAt)] : []));
  const read = readings.length > 0 ? point(Math.max(last?.at ?? 0, ...readings)) : now;
  // Shares are recorded when Tidegate writes to a router. Failed hosts and edits by hand show only in the latest reading.
  if (last && Math.abs(last.value - now.value) > precision) past.push({ ...read, undated: true });
  else if (last && !unfinished(v)) past.push({ at: Math.max(last.at, Date.parse(v.finishedAt ?? v.submittedAt)), value: last.value });
  if (!last || unfinished(v)) past.push(known ? now : read);

  const forecasts = (app.projection ?? []).filter((f) => unfinished(v) && f.version === v.version && f.environment === v.environment);
  const future = forecasts.map((forecast) => {
    for (const name of forecast.locations) if (shares.has(name)) shares.set(name, forecast.traffic);
    return point(Math.max(now.at, Date.parse(forecast.at)));
  });
  return { past, now, known, future, gated: forecasts.some((f) => f.needsApproval) };
}

/** A version may serve for weeks between a rollout and a replacement that each take minutes. @param {Share[]} points */
function aroundRest(points) {
  const rests = points.map((point, i) => point.at - (points[i - 1] ?? point).at);
  const longest = Math.max(...rests);
  const cut = rests.indexOf(longest);
  const [before, after] = [points[cut - 1], points[cut]];
  if (!before || !after || longest < Math.max(60_000, longestRest * rests.reduce((sum, rest) => sum + rest))) return [points];
  if (after.undated) return [points.slice(0, cut), points.slice(cut)];
  // The second part begins a little early, to show what the share fell from.
  const lead = Math.max(1000, 0.06 * ((points.at(-1) ?? after).at - after.at));
  return [points.slice(0, cut), [{ at: after.at - lead, value: before.value }, ...points.slice(cut)]];
}

/** @param {Share[]} past It is never empty. @param {Share[]} future It begins with the present. @returns {import("./plot.js").Panel} */
function panel(past, future) {
  const [first = { at: 0, value: 0 }, present = first] = [past[0], past.at(-1)];
  const last = future.at(-1) ?? present;
  // The margin at the end shows where the last change leaves the share.
  const end = first.at + Math.max(1000, last.at - first.at) * 1.06;
  const rest = { at: end, value: last.value };
  const [seen, projected] = future.length > 0 ? [past, [...future, rest]] : [[...past, rest], []];
  // No line leads to an undated share.
  const gap = Math.max(0, past.findIndex((point) => point.undated));
  const lines = [{ name: "past", points: seen.slice(0, gap) }, { name: "past", points: seen.slice(gap) }, { name: "projected", points: projected }];
  return { start: first.at, end, lines: lines.map((line) => ({ ...line, filled: true })) };
}

/** @param {Share[]} past */
function undatedChange(past) {
  const i = past.findIndex((point) => point.undated);
  const [before, after] = [past[i - 1], past[i]];
  return before && after && ` It changed from ${percent(before.value)} between ${clock(new Date(before.at))} and ${clock(new Date(after.at))}, at a time that was not recorded.`;
}

/** @param {AppStatus} app @param {VersionStatus} v */
export function chart(app, v) {
  const { past, now, known, future, gated } = series(app, v);
  const heading = `Traffic to ${title(v)}`;
  const present = `${v.version} ${known ? "has" : "last had"} ${percent(now.value)} of the traffic${v.locations.length > 1 ? " in its locations" : ""}`;
  const first = v.shares?.[0];
  if (!first && future.length === 0) return card(heading, "", h("p.empty", `${present}. Its earlier shares were not recorded.`));

  const highest = Math.max(...past.map((point) => point.value));
  const last = future.at(-1);
  const summary = [
    present, highest > now.value + precision && `, and had up to ${percent(highest)}`, ".",
    undatedChange(past),
    !first && " Its earlier shares were not recorded.",
    first && Date.parse(first.at) > Date.parse(v.submittedAt) && ` Its shares before ${clock(new Date(first.at))} were not recorded.`,
  ].filter(Boolean).join("");
  const panels = unfinished(v) ? [{ ...panel(past, last ? [now, ...future] : []), ...(known && { dot: now }) }] : aroundRest(past).map((part) => panel(part, []));
  return card(heading, [key("past", known ? "As routers reported it" : "As last read"), last && key("projected", gated ? "Projected, if approved at once" : "Projected")],
    plot(last ? `${summary} It would have ${percent(last.value)} at ${clock(new Date(last.at))}.` : summary, 100, panels),
    h("p.muted.caption", summary, panels.length > 1 && " The time between the two parts is left out.",
      " The line joins the readings taken at Tidegate's own changes. It does not show hosts that failed, or edits at the router, between them."));
}
