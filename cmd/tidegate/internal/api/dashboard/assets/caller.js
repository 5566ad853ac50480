// Who is signed in, and what they may do.

import { get } from "./api.js";
import { element } from "./dom.js";

/** @type {Caller | undefined} */
let caller;

/** Asks, unless it is known. @param {AbortSignal} signal */
export async function learnCaller(signal) {
  caller ??= await get("me", signal);
}

export function forgetCaller() {
  caller = undefined;
}

export function callerName() {
  return caller?.name;
}

/** Whether the caller is at least a deployer of an app there, which is all that its jobs need. @param {string} app @param {string} environment */
export function mayAct(app, environment = "default") {
  return caller?.rights.some(({ role, apps, environments }) =>
    role !== "viewer" && (apps?.includes(app) ?? role !== "deployer") && (environments?.includes(environment) ?? true)) ?? false;
}

/** @returns {Child} */
export function callerLabel() {
  if (!caller) return "";
  if (!caller.name) return element("span", { title: "There are no tokens, so anyone on this machine may do anything." }, "No sign-in");
  const rights = caller.rights.map(({ role, apps, environments }) => role + (apps ? ` of ${apps.join(", ")}` : "") + (environments ? ` in ${environments.join(", ")}` : ""));
  const roles = new Set(caller.rights.map((right) => right.role));
  return element("span", { title: rights.join("\n") }, `${caller.name} · ${[...roles].join(", ")}`);
}
