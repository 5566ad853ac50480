// Words the commands that a person can send now. The server says which those are, and pins each to what was seen.

import { get, Refusal } from "./api.js";
import { callerName, mayAct } from "./caller.js";
import { title } from "./versions.js";
import { forPage } from "./wording.js";

/** Offers take the server more work than a status, so they are read when the rollouts change, and otherwise only this often. */
const rereadAfter = 15_000;
let last = { about: "", at: 0, offers: /** @type {Rehearsed[]} */ ([]) };

/** @param {AppStatus} status @param {AbortSignal} signal */
export async function addOffers(status, signal) {
  const about = JSON.stringify([callerName(), status.app, status.weights?.message,
    status.versions.map((v) => [title(v), v.number, v.ship, v.phase, v.reason, v.wave, v.step, v.locations?.map((l) => l.status)])]);
  if (about !== last.about || Date.now() - last.at > rereadAfter) {
    try {
      last = { about, at: Date.now(), offers: await get(`apps/${status.app}/offers`, signal) };
    } catch (error) {
      // During an upgrade an older server may answer. The page is still worth showing.
      if (!(error instanceof Refusal && error.reason === "UnknownPath")) throw error;
    }
  }
  status.offers = about === last.about ? last.offers : [];
}

/** Offers are read after the status, so one may be for a gate that the page does not show yet. @param {Rehearsed} o @param {VersionStatus} v */
function isAbout({ number, environment, command: { ship, wave, step } }, v) {
  return number === v.number && environment === v.environment && (!ship || ship === v.ship) && (!wave || (wave === v.wave && step === String(v.step)));
}

/** @param {AppStatus} status @param {VersionStatus} v @returns {Offer[]} */
export function offers(status, v) {
  return (status.offers ?? [])
    .filter((o) => isAbout(o, v))
    .map((o) => ({ command: o.command, ...(o.command.action === "rollback" ? rollback(status.app, o) : steering(`${status.app} ${title(v)}`, o.command, v)) }));
}

/** What a resume does, by the reason for the pause. @type {Record<string, string>} */
const resumes = {
  WorseThanBefore: "The rollout goes on, and its present rate of bad requests is accepted.",
  HeldByWeights: "The weights that hold it are dropped, and it goes back to its plan.",
};

/** @param {string} name @param {Command} command @param {VersionStatus} v @returns {Omit<Offer, "command">} */
function steering(name, command, v) {
  const started = v.number > 0;
  /** @param {string} label @param {Offer["style"]} style @param {string} effect */
  const worded = (label, style, effect) => ({ label, style, effect, question: `${label} ${name}?` });
  if (command.action === "abort" && v.rollbackOf) {
    return {
      label: "Abort", style: "danger", question: `Abort the rollback of ${command.app} to ${title(v)}?`,
      warning: `This cancels the rollback: ${v.rollbackOf} stays.`,
      effect: `Any traffic that ${v.version} has been given goes back to ${v.rollbackOf}.`,
      done: `The rollback is cancelled, and ${v.rollbackOf} stays.`,
    };
  }
  switch (command.action) {
    case "approve":
      return worded("Approve", "primary", started ? `The rollout goes on past wave ${command.wave}, step ${command.step}.` : "The rollout starts there.");
    case "resume":
      return worded("Resume", "primary", resumes[v.reason] ?? "The rollout goes on from where it was paused.");
    case "pause":
      return worded("Pause", "", "It takes no further step until someone resumes it. Its checks go on.");
    default:
      return worded("Abort", "danger", started ? `All traffic is taken back from ${title(v)}, in every location.` : "It does not start there, and goes no further.");
  }
}

/** @param {string} app @param {Rehearsed} rehearsed @returns {Omit<Offer, "command">} */
function rollback(app, { version, environment, answer, to = [], stays }) {
  const target = to.join(" and ");
  return {
    label: `Roll back to ${target}`, style: "danger", question: `Roll ${app} back to ${target}${environment ? ` in ${environment}` : ""}?`,
    effect: forPage(answer),
    warning: stays && `This does not take ${version} out of service everywhere: it goes on serving in ${stays.length === 1 ? stays[0] : `${stays.length} locations`}.`,
  };
}

/** What a replay and a drop do, by the job's state. @type {Record<string, {replay?: string, drop: string}>} */
const jobEffects = {
  Retrying: { replay: "It is still being tried. This only tries it again at once.", drop: "It is taken off this list, and goes on being tried." },
  Leftover: { replay: "A worker tries again to clear up after a rollout that has ended.", drop: "It is taken off this list, and what it was to clear up stays." },
  Obsolete: { drop: "It is taken off this list. Nothing needs it any more, so no traffic changes." },
};
const awaitedJob = {
  replay: "A worker tries it again. Mend the cause first, or it will die again.",
  drop: "It is taken off this list, and its work stays undone. A rollout that needs it stays blocked until it is aborted or replaced.",
};
const overwrite = {
  style: /** @type {const} */ ("danger"),
  warning: "This overwrites the router with what Tidegate has stored. That may move all traffic at once, or bring back a route that was taken down.",
  effect: "The router has seen a later decision than any that is stored, as after a restore. Look at the app's page first.",
};

/** @param {DeadJob} job @returns {Offer[]} */
export function jobOffers(job) {
  if (!mayAct(job.app, job.environment)) return [];
  const { replay, drop } = jobEffects[job.state ?? ""] ?? awaitedJob;
  /** @param {string} label @param {string} effect @returns {Offer} */
  const offer = (label, effect) => ({
    label, effect, style: "", question: `${label} the job of ${job.app} in ${job.location}?`, command: { app: job.app, action: label.toLowerCase(), job: job.id },
  });
  if (!replay) return [offer("Drop", drop)];
  return [
    { ...offer("Replay", replay), ...(job.reason === "StateBehindRouter" && overwrite) },
    // The answer advises an abort, which a take-back is past.
    { ...offer("Drop", drop), ...(job.state === "Retrying" && { done: drop }) },
  ];
}
