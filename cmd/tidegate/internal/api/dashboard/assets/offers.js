// Words the commands that a person can send now. The server says which those are, and pins each to what was seen.

import { get } from "./api.js";
import { callerName } from "./caller.js";
import { title, unfinished } from "./versions.js";
import { causeOf, forPage } from "./wording.js";

/** Offers take the server more work than a status, so they are read when the rollouts change, and otherwise only this often. */
const rereadAfter = 15_000;
/** A page is drawn without its offers if they take longer. */
const patience = 1000;
/** @typedef {{whose: string, about: string, at: number, offers: Rehearsed[], reading?: Promise<void>, trouble?: string}} Known */
/** @type {Known} */
let last = { whose: "", about: "", at: 0, offers: [] };

/** @param {AppStatus} status @param {AbortSignal} signal */
export async function addOffers(status, signal) {
  const whose = JSON.stringify([callerName(), status.app]);
  const about = JSON.stringify([status.weights?.message, status.environments?.map((each) => each.weights?.message),
    status.versions.map((v) => [title(v), v.number, v.ship, v.phase, v.reason, v.phase === "Paused" && v.message.split(" It is also held by ")[1], v.wave, v.step, v.locations?.map((l) => l.status)])]);
  if (whose !== last.whose) last = { whose, about: "", at: 0, offers: [] };
  const known = last;
  if (about !== known.about || Date.now() - known.at > rereadAfter) {
    known.reading ??= read(known, status.app, about, signal).finally(() => (known.reading = undefined));
    await Promise.race([known.reading, new Promise((resolve) => setTimeout(resolve, patience))]);
  }
  // Abort and Pause only stop a rollout, however it has moved on, so they stay while the rest are out of date.
  status.offers = known.offers.filter((o) => about === known.about || (["abort", "pause"].includes(o.command.action) && status.versions.some((v) => isAbout(o, v) && goesOn(v))));
  if (known.trouble) status.warnings = [...(status.warnings ?? []), `Some buttons may be missing. ${known.trouble}`];
}

/** @param {VersionStatus} v */
function goesOn(v) {
  return unfinished(v) && v.phase !== "RollingBack";
}

/** The page is worth showing even if this fails. @param {Known} known @param {string} app @param {string} about @param {AbortSignal} signal */
async function read(known, app, about, signal) {
  try {
    Object.assign(known, { offers: await get(`apps/${app}/offers`, signal), about, at: Date.now(), trouble: undefined });
  } catch (error) {
    if (!signal.aborted) known.trouble = causeOf(error);
  }
}

/** Offers are read after the status, so one may be for a gate that the page does not show yet. @param {Rehearsed} o @param {VersionStatus} v */
function isAbout({ number, environment, command: { ship, wave, step } }, v) {
  return number === v.number && environment === v.environment && (!ship || ship === v.ship) && (!wave || (wave === v.wave && step === String(v.step)));
}

/** @param {AppStatus} status @param {VersionStatus} v @returns {Offer[]} */
export function offers(status, v) {
  return (status.offers ?? [])
    .filter((o) => isAbout(o, v))
    .map((o) => ({ command: o.command, ...(o.command.action === "rollback" ? rollback(status.app, o) : steering(`${status.app} ${title(v)}`, o, v)) }));
}

/** What a pause or a resume does to weights that were set by hand. */
const weightEffects = {
  paused: "The weights stop moving, and the traffic stays as it is until someone resumes them.",
  resumed: "The traffic goes on moving to the weights that were set.",
  dropped: "The versions follow their plans again.",
};
const dropsWeights = "This drops the weights that were set by hand, which may move traffic at once.";

/** @param {string} name @param {Rehearsed} rehearsed @param {VersionStatus} v @returns {Omit<Offer, "command">} */
function steering(name, { command, answer, weights, held }, v) {
  /** @param {string} label @param {Offer["style"]} style @param {string} effect */
  const worded = (label, style, effect) => ({ label, style, effect, question: `${label} ${name}?`, warning: weights === "dropped" ? dropsWeights : undefined });
  const started = v.number > 0;
  switch (command.action) {
    case "approve":
      if (held) return worded("Approve", "primary", `The gate opens, but the rollout does not go on yet. ${held}`);
      return worded("Approve", "primary", started ? `The rollout goes on past wave ${command.wave}, step ${command.step}.` : "The rollout starts there.");
    case "resume":
      if (weights) return worded("Resume", "primary", held ? `The traffic does not move on yet. ${held}` : weightEffects[weights]);
      if (held) return worded("Resume", "primary", `${v.reason === "WorseThanBefore" ? "Its present rate of bad requests is accepted" : "The pause ends"}, but the rollout does not go on yet. ${held}`);
      return worded("Resume", "primary", v.reason === "WorseThanBefore" ? "The rollout goes on, and its present rate of bad requests is accepted." : "The rollout goes on from where it was paused.");
    case "pause":
      return worded("Pause", "", weights ? weightEffects[weights] : "It takes no further step until someone resumes it. Its checks go on.");
    default:
      return {
        ...worded("Abort", "danger", started ? forPage(answer) : "It does not start there, and goes no further."),
        ...(v.rollbackOf && { question: `Abort the rollback of ${command.app} to ${title(v)}?`, warning: `This cancels the rollback: ${v.rollbackOf} stays.` }),
      };
  }
}

/** @param {string} app @param {Rehearsed} rehearsed @returns {Omit<Offer, "command">} */
function rollback(app, { version, environment, answer, to = [], stays, weights }) {
  const target = to.join(" and ");
  return {
    label: `Roll back to ${target}`, style: "danger", question: `Roll ${app} back to ${target}${environment ? ` in ${environment}` : ""}?`,
    effect: forPage(answer) + (weights === "dropped" ? " The weights that were set by hand are dropped." : ""),
    warning: stays && `This does not take ${version} out of service everywhere: it goes on serving in ${stays.length === 1 ? stays[0] : `${stays.length} locations`}.`,
  };
}

/** What a replay and a drop do, by the job's state. @type {Record<string, Record<string, string>>} */
const jobEffects = {
  Retrying: { replay: "It is still being tried. This only tries it again at once.", drop: "It is taken off this list, and goes on being tried." },
  Leftover: { replay: "A worker tries again to clear up after a rollout that has ended.", drop: "It is taken off this list, and what it was to clear up stays." },
  Obsolete: { drop: "It is taken off this list. Nothing needs it any more, so no traffic changes." },
};
/** @type {Record<string, string>} */
const awaitedJob = {
  replay: "A worker tries it again. Mend the cause first, or it will die again.",
  drop: "It is taken off this list, and its work stays undone. Whatever waits for it goes on waiting.",
};
const overwrite = {
  style: /** @type {const} */ ("danger"),
  warning: "This overwrites the router with what Tidegate has stored. That may move all traffic at once, or bring back a route that was taken down.",
  effect: "The router has seen a later decision than any that is stored, as after a restore. Look at the app's page first.",
};

/** @param {DeadJob} job @returns {Offer[]} */
export function jobOffers(job) {
  const effects = jobEffects[job.state ?? ""] ?? awaitedJob;
  return (job.actions ?? []).map((action) => {
    const label = action === "replay" ? "Replay" : "Drop";
    return {
      label, effect: effects[action] ?? "", style: "", question: `${label} the job of ${job.app} in ${job.location}?`, command: { app: job.app, action, job: job.id },
      ...(action === "replay" && job.reason === "StateBehindRouter" && overwrite),
    };
  });
}
