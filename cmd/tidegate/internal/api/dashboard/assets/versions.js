// What a version's state means.

import { badge, words } from "./parts.js";

/** @type {Record<string, string>} */
const tones = { Progressing: "busy", Pending: "busy", Paused: "warn", Blocked: "bad", RollingBack: "bad", RolledBack: "bad", Completed: "good" };

/** @param {Standing} v */
export function unfinished(v) {
  return !["Completed", "RolledBack", "Superseded", "Killed"].includes(v.phase);
}

/** The outage that holds a rollout up, if any. Its phase cannot say, since only a working leader writes that. @param {Standing} v */
export function standstill(v) {
  const reached = unfinished(v) ? v.locations?.filter(({ wave }) => wave <= (v.wave ?? 0)) : [];
  return reached?.map(({ unknown }) => unknown ?? "").find((doubt) => ["NoQueue", "NoLeader", "NoWorker"].includes(doubt));
}

/** A rollback that is turned back has a phase that reads as its success. @param {Standing} v @param {boolean} isRollback */
export function abortedRollback({ phase, message }, isRollback) {
  if (!isRollback || !/^Aborted(?! in )/.test(message)) return undefined;
  return { RollingBack: "Aborting rollback", Blocked: "Rollback aborted, blocked", RolledBack: "Rollback aborted" }[phase];
}

/** @param {Standing} v */
function stalled(v) {
  return tones[v.phase] === "busy" && standstill(v);
}

/** @param {Standing} v */
export function phaseTone(v) {
  return stalled(v) ? "warn" : (tones[v.phase] ?? "");
}

/** @param {Standing} v */
export function phaseBadge(v) {
  if (stalled(v)) return badge(phaseTone(v), "Standing still");
  return badge(phaseTone(v), abortedRollback(v, Boolean(v.rollbackOf)) ?? (v.reason === "AwaitingApproval" ? "Awaiting approval" : words(v.phase)));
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
