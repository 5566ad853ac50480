// Percentages over time, as lines that step.

import { element, h } from "./dom.js";
import { clock, percent } from "./parts.js";

/** A value that holds until the next point. The line has a gap where there is none. @typedef {{at: number, value: number | undefined}} Point */
/** @typedef {{name: string, points: Point[], filled?: boolean}} Line */
/** @typedef {{start: number, end: number, lines: Line[], dot?: Point}} Panel */

/** @param {number} top @param {Panel} panel */
function draw(top, { start, end, lines, dot }) {
  /** @param {number} at */
  const x = (at) => Math.min(100, Math.max(0, (100 * (at - start)) / Math.max(1, end - start))).toFixed(2);
  /** @param {number} value */
  const y = (value) => Number((100 - (100 * value) / top).toFixed(2));
  const paths = lines.map(({ name, points, filled }) => {
    const d = points.map(({ at, value }, i) => {
      const joined = points[i - 1]?.value !== undefined;
      if (value === undefined) return joined ? `H${x(at)}` : "";
      return joined ? `H${x(at)}V${y(value)}` : `M${x(at)} ${y(value)}`;
    }).join("");
    return d && [filled && element(`path.area.${name}`, { d: `${d}V100H${x(points[0]?.at ?? start)}Z` }), element(`path.line.${name}`, { d })];
  });
  return h("div",
    h("div.plot",
      element("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, element("path.rule", { d: "M0 0H100M0 50H100M0 100H100" }), paths),
      dot?.value !== undefined && element("span.now", { style: `left: ${x(dot.at)}%; top: ${y(dot.value)}%` })),
    h("div.x-axis", [start, end].map((at) => h("span", clock(new Date(at))))));
}

/** Panels stand side by side, each with its own stretch of time. @param {string} description @param {number} top @param {Panel[]} panels */
export function plot(description, top, panels) {
  return element("div.chart", { role: "img", "aria-label": description },
    h("div.y-axis", [top, top / 2, 0].map((value) => h("span", percent(value)))),
    h("div.panels", panels.map((panel) => draw(top, panel))));
}

/** @param {string} name A line's. @param {string} label */
export function key(name, label) {
  return h("span.legend", h(`i.key.${name}`), label);
}
