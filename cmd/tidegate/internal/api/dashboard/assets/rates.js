// Each comparison over time: both versions' rates, against what is allowed.

import { h } from "./dom.js";
import { card, percent } from "./parts.js";
import { key, plot } from "./plot.js";
import { title } from "./versions.js";

const sides = /** @type {const} */ (["allowed", "old", "new"]);

/** The least round number that leaves a value room. @param {number} highest */
function topFor(highest) {
  return [0.2, 0.5, 1, 2, 3, 5, 10, 20, 30, 50].find((top) => top > highest) ?? 100;
}

/** @param {VersionStatus} v @param {Rates} rates */
function subject(v, { old, percentile, slowerThan, oldSlowerThan }) {
  if (!percentile) return `The share of requests that were ${slowerThan ? `slower than ${slowerThan}` : "bad"}.`;
  const [limit, bound] = [slowerThan, oldSlowerThan].map((time) => (time ? ` (last ${time})` : ""));
  return `The share of requests that were slow, not the p${percentile} itself. For ${v.version}, slow means over the limit for its p${percentile}${limit}. ` +
    `For ${old ?? "the old version"}, it means over its own p${percentile}${bound}.`;
}

/** An advisory check fails without becoming the version's failure. @param {VersionStatus} v @param {string} check */
function hasFailed(v, check) {
  return v.failure?.check === check || v.locations.some((l) => l.checks?.some(({ name, verdict }) => name === check && verdict === "fail"));
}

/** @param {VersionStatus} v @param {Rates} rates */
function comparison(v, rates) {
  const { windows } = rates;
  const [start, end] = [Date.parse(windows[0]?.from ?? ""), Date.parse(windows.at(-1)?.until ?? "")];
  const names = { new: v.version, old: rates.old ?? "Old", allowed: "Allowed" };
  const over = { new: " over its limit", old: ` over its p${rates.percentile}`, allowed: "" };
  const drawn = sides.filter((side) => windows.some((w) => w[side] !== undefined));
  // What is allowed is drawn last, so that no other line hides it.
  const lines = drawn.toSorted((a, b) => Number(a === "allowed") - Number(b === "allowed")).map((side) => ({
    name: side,
    points: windows.flatMap((w, i) => [
      { at: Date.parse(w.from), value: w[side] },
      ...(w.until === windows[i + 1]?.from ? [] : [{ at: Date.parse(w.until), value: undefined }]),
    ]),
  }));
  const latest = drawn.toReversed().flatMap((side) => {
    const value = windows.at(-1)?.[side];
    return value === undefined ? [] : [`${side === "allowed" ? "allowed" : names[side]} ${percent(value)}`];
  }).join(", ");
  const summary = `${subject(v, rates)} Latest: ${latest}.`;
  const byChance = !hasFailed(v, rates.check) && windows.some((w) => (w.new ?? 0) > (w.allowed ?? 100));
  return card(`Comparison ${rates.check} of ${title(v)}`, drawn.toReversed().map((side) => key(side, names[side] + (rates.percentile ? over[side] : ""))),
    plot(summary, topFor(Math.max(...windows.flatMap((w) => sides.map((side) => w[side] ?? 0)))), [{ start, end, lines }]),
    h("p.muted.caption", summary, byChance && " The verdict weighs all requests, so one stretch may be over what is allowed by chance."));
}

/** @param {VersionStatus} v */
export function comparisons(v) {
  return (v.rates ?? []).map((rates) => comparison(v, rates));
}
