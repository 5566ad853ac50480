// Who is signed in, and what they may do.

import { get, heldToken } from "./api.js";
import { element } from "./dom.js";

/** @type {Caller | undefined} */
let caller;
/** @type {string | null} */
let askedWith = null;

/** Asks once for each token, since a renewed one may have other roles. @param {AbortSignal} signal */
export async function learnCaller(signal) {
  const token = heldToken();
  if (caller && token === askedWith) return;
  caller = await get("me", signal);
  askedWith = token;
}

export function forgetCaller() {
  caller = undefined;
  askedWith = null;
}

export function callerName() {
  return caller?.name;
}

/** @returns {Child} */
export function callerLabel() {
  if (!caller) return "";
  if (!caller.name) return element("span", { title: "There are no tokens, so anyone on this machine may do anything." }, "No sign-in");
  const rights = caller.rights.map(({ role, apps, environments }) => role + (apps ? ` of ${apps.join(", ")}` : "") + (environments ? ` in ${environments.join(", ")}` : ""));
  const roles = new Set(caller.rights.map((right) => right.role));
  return element("span", { title: rights.join("\n") }, `${caller.name} · ${[...roles].join(", ")}`);
}
