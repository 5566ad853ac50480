// What a version's state means.

import { badge, words } from "./parts.js";

/** @type {Record<string, string>} */
const tones = { Progressing: "busy", Pending: "busy", Paused: "warn", Blocked: "bad", RollingBack: "bad", RolledBack: "bad", Completed: "good" };

/** @param {Standing} v */
export function unfinished(v) {
  return !["Completed", "RolledBack", "Superseded", "Killed"].includes(v.phase);
}

/** @param {Standing} v */
export function phaseTone(v) {
  return tones[v.phase] ?? "";
}

/** @param {Standing} v */
export function phaseBadge(v) {
  return badge(phaseTone(v), v.reason === "AwaitingApproval" ? "Awaiting approval" : words(v.phase));
}

/** A version's name, with its environment unless that is the default one. @param {{version: string, environment?: string | undefined}} v */
export function title(v) {
  return v.environment ? `${v.version} in ${v.environment}` : v.version;
}

/** @param {VersionStatus} v */
export function position(v) {
  if (v.number === 0) return `Waits to start${v.environment ? ` in ${v.environment}` : ""}`;
  return `Wave ${v.wave} of ${v.waves}, step ${v.step} of ${v.steps}`;
}
