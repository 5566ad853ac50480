// What became of the commands that were sent. A success is a passing toast. Anything else stays on every page until it is dismissed.

import { get } from "./api.js";
import { byId, element, h, render } from "./dom.js";
import { prose } from "./parts.js";
import { forPage } from "./wording.js";

const storageKey = "tidegate-outcomes";
const toastFor = 8000;
const askEvery = 2000;
const toast = byId("toast", HTMLElement);
const list = byId("outcomes", HTMLElement);
let toastTimer = 0;

/** One that waits is looked for in its app's history. @typedef {{id: string, app: string, subject: string, tone: string, message: string, waits: boolean, command?: string}} Outcome */

/** They are stored, so that a reload keeps them. @returns {Outcome[]} */
function kept() {
  return JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");
}

/** @param {Outcome[]} outcomes */
function keep(outcomes) {
  if (outcomes.length > 0) sessionStorage.setItem(storageKey, JSON.stringify(outcomes));
  else sessionStorage.removeItem(storageKey);
  render(list, outcomes.map(({ id, subject, tone, message }) => element(`div.note.${tone}`, { "data-key": id },
    h("p", h("b", subject, ": "), prose(message)), element("button", { type: "button", "data-id": id }, "Dismiss"))));
}

/** @param {string} message */
export function announce(message) {
  render(toast, prose(message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(toast, ""), toastFor);
}

/** @param {Outcome} outcome */
export function post(outcome) {
  keep([...kept().filter(({ id }) => id !== outcome.id), outcome]);
}

/** @param {string | undefined} id */
export function dismiss(id) {
  keep(kept().filter((outcome) => outcome.id !== id));
}

/** An answer to a command ends the doubt about its earlier tries. @param {Command} command */
export function settle(command) {
  keep(kept().filter((outcome) => !outcome.waits || outcome.command !== JSON.stringify(command)));
}

export function forgetOutcomes() {
  render(toast, "");
  keep([]);
}

/** Sending a command again would also tell, but would add to the queue for as long as no scheduler leads. @param {Outcome} outcome */
async function lookFor(outcome) {
  /** @type {{requestId: string, accepted: boolean, answer: string}[]} */
  const history = await get(`apps/${outcome.app}/history`, new AbortController().signal).catch(() => []);
  const entry = history.find(({ requestId }) => requestId === outcome.id);
  if (!entry || !kept().some(({ id }) => id === outcome.id)) return;
  if (outcome.command) settle(JSON.parse(outcome.command));
  const done = entry.accepted && !entry.answer.startsWith("Nothing changed");
  post({ ...outcome, waits: false, tone: done ? "good" : "bad", message: `${done ? "Accepted." : "Not done."} ${forPage(entry.answer)}` });
}

async function watch() {
  if (!document.hidden) await Promise.all(kept().filter(({ waits }) => waits).map(lookFor));
  setTimeout(watch, askEvery);
}

list.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) dismiss(target.dataset.id);
});

keep(kept());
void watch();
