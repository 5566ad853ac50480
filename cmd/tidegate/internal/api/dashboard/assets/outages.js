// The notice on every page that a part of Tidegate itself is away.

import { get, sleep } from "./api.js";
import { element, h } from "./dom.js";
import { prose } from "./parts.js";

const shownOutages = 3;
const pollEvery = 2000;
/** They outlast a page, so that the notice does not blink on the way to the next. @type {Finding[]} */
let outages = [];

/** Asks apart from a page's own reads, which an outage may break or hold up. @param {AbortSignal} signal @param {() => void} changed */
export async function followOutages(signal, changed) {
  while (!signal.aborted) {
    /** No answer does not mean that an outage is over. @type {Finding[]} */
    const found = await get("outages", signal).catch(() => outages);
    if (signal.aborted) return;
    if (JSON.stringify(found) !== JSON.stringify(outages)) {
      outages = found;
      changed();
    }
    await sleep(pollEvery);
  }
}

export function forgetOutages() {
  outages = [];
}

/** Whether some or all rollouts cannot move. */
export function impaired() {
  return outages.some(stopsWork);
}

/** @param {Finding} outage */
function headline({ check, subject, status }) {
  if (check === "pool") return `Nothing moves in pool ${subject}.`;
  if (check === "nats") return status === "broken" ? "Nothing moves without NATS." : `NATS has lost ${subject}.`;
  return check === "redis" ? "Nothing moves without Redis." : "Nothing moves without a leader.";
}

/** @param {Finding} outage */
function stopsWork({ status }) {
  return status === "broken";
}

/** @param {Finding} outage */
function outageNote(outage) {
  return element(`p.note.${stopsWork(outage) ? "bad" : "warn"}`, { "data-key": `${outage.check} ${outage.subject}` },
    h("b", headline(outage)), " ", prose(`${outage.message} ${outage.fix ?? ""}`));
}

/** @returns {Child} */
export function outageNotice() {
  const more = outages.slice(shownOutages).map(headline);
  return [outages.slice(0, shownOutages).map(outageNote), more.length > 0 && h("p.note.bad", more.join(" "))];
}
