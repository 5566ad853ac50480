// The pages about Tidegate itself: locations, processes and dead jobs.

import { get } from "./api.js";
import { h } from "./dom.js";
import { jobOffers } from "./offers.js";
import { appLink, badge, count, listPage, offerButton, prose, relative, words } from "./parts.js";
import { routerNames } from "./routers.js";

/** @type {Record<string, {tone: string, answer: string}>} */
const statuses = { True: { tone: "good", answer: "yes" }, False: { tone: "bad", answer: "no" } };

const worstFirst = ["unhealthy", "unknown", "healthy", ""];

/** @param {LocationStatus} location */
function verdict({ conditions }) {
  const found = new Set(conditions?.map((condition) => condition.status));
  return found.has("False") ? "unhealthy" : found.has("Unknown") ? "unknown" : found.has("True") ? "healthy" : "";
}

/** @param {LocationStatus} location */
function routerName(location) {
  return Object.keys(location.router).map((key) => routerNames[key]).find(Boolean);
}

/** @param {LocationStatus} location @returns {Child} */
function health({ conditions }) {
  if (!conditions?.length) return h("span.muted", "No routes, and no watch");
  return conditions.map(({ type, status, message, readAt }) => h("div.condition",
    badge(statuses[status]?.tone ?? "", `${words(type)}: ${statuses[status]?.answer ?? "unknown"}`),
    h("div.muted", prose(message), readAt && status !== "Unknown" && [" Read ", relative(readAt), "."])));
}

/** @type {Page} */
export const locationsPage = {
  title: "Locations",
  section: "#/locations",
  async load(signal) {
    /** @type {LocationStatus[]} */
    const locations = await get("locations", signal);
    const { unhealthy = [], unknown = [] } = Object.groupBy(locations, verdict);
    return (_, search) => listPage({
      title: "Locations",
      summary: [count(locations.length, "location"), unhealthy.length > 0 && `${unhealthy.length} unhealthy`, unknown.length > 0 && `${unknown.length} of unknown health`].filter(Boolean).join(", "),
      empty: "There are no locations yet. Submit one with `tidegate apply -f FILE`.",
      columns: ["Location", "Region", "Router", "Pool", "Health"],
      items: locations.toSorted((a, b) => worstFirst.indexOf(verdict(a)) - worstFirst.indexOf(verdict(b))),
      key: (l) => l.name,
      text: (l) => [l.name, l.environment, l.region, l.pool ?? "default", routerName(l), verdict(l), l.schedulable === false ? "cordoned" : "", ...(l.conditions ?? []).flatMap((c) => [c.reason, c.message])],
      cells: (l) => [[h("span.name", l.name), " ", l.schedulable === false && badge("warn", "Cordoned"), h("div.muted", l.environment)], l.region ?? "–", routerName(l), l.pool ?? "default", health(l)],
    }, search);
  },
};

/** @type {Page} */
export const workersPage = {
  title: "Workers",
  section: "#/workers",
  async load(signal) {
    /** @type {Process[]} */
    const processes = await get("workers", signal);
    const workers = processes.filter((p) => p.role === "worker").length;
    return (_, search) => listPage({
      title: "Workers",
      summary: `${count(workers, "worker")} and ${count(processes.length - workers, "scheduler")}`,
      empty: "No scheduler or worker is running.",
      columns: ["Process", "Role", "Pool", "Slots", "Host", "Started"],
      items: processes.toSorted((a, b) => Number(b.leader) - Number(a.leader)),
      key: (p) => `${p.role} ${p.id}`,
      text: (p) => [p.id, p.role, p.pool, p.host, p.role === "worker" ? "" : p.leader ? "leader" : "standby"],
      cells: (p) => [
        h("span.name", p.id),
        p.role === "worker" ? "Worker" : ["Scheduler ", p.leader ? badge("good", "Leader") : badge("", "Standby")],
        p.pool ?? "–", String(p.slots ?? "–"), `${p.host}, pid ${p.pid}`, h("span.muted", relative(p.startedAt)),
      ],
    }, search);
  },
};

export const jobColumns = ["Job", "State", "Last error", "Action"];

const awaited = { tone: "bad", label: "Waited for", meaning: "A rollout or a repair stands still until it is replayed." };
/** @type {Record<string, typeof awaited>} */
const jobStates = {
  Retrying: { tone: "bad", label: "Still being tried", meaning: "It takes traffic back, and lands once the cause is mended." },
  Leftover: { tone: "warn", label: "Left over", meaning: "Its rollout has ended, and only clearing up is left." },
  Obsolete: { tone: "", label: "Obsolete", meaning: "Its change is no longer wanted. Nothing waits for it." },
};

/** @param {DeadJob} job */
function jobState(job) {
  return jobStates[job.state ?? ""] ?? awaited;
}

/** @param {DeadJob} job @returns {Child[]} */
export function jobCells(job) {
  const { tone, label, meaning } = jobState(job);
  return [
    [appLink(job.app), ` ${job.version} in ${job.location}`, h("div.job-id", job.id)],
    [badge(tone, label), h("div.muted", meaning)],
    [job.error, h("div.muted", `${words(job.reason)}. Died `, relative(job.diedAt), `, after ${count(job.attempts, "attempt")}.`)],
    h("div.buttons", jobOffers(job).map(offerButton)),
  ];
}

/** @type {Page} */
export const jobsPage = {
  title: "Dead jobs",
  section: "#/jobs",
  async load(signal) {
    /** @type {DeadJob[]} */
    const jobs = await get("jobs", signal);
    return (_, search) => listPage({
      title: "Dead jobs",
      summary: "Jobs that ran out of retries, or met an error that retrying cannot mend",
      empty: "There are no dead jobs.",
      columns: jobColumns,
      items: jobs.toSorted((a, b) => Number(jobState(b).tone === "bad") - Number(jobState(a).tone === "bad")),
      key: (job) => job.id,
      text: (job) => [job.id, job.version, job.state, jobState(job).label, job.reason, job.error],
      cells: jobCells,
    }, search);
  },
};
