// Asks before a command is sent. The command is fixed when the dialog opens, whatever the page shows by then.

import { Refusal, send } from "./api.js";
import { byId, h, render } from "./dom.js";
import { announce, dismiss, forgetOutcomes, post, settle } from "./outcomes.js";
import { clock, note, prose } from "./parts.js";
import { causeOf, forPage, inThePast } from "./wording.js";

const dialog = byId("confirm", HTMLDialogElement);
const question = byId("confirm-title", HTMLElement);
const effect = byId("confirm-effect", HTMLElement);
const reason = byId("confirm-reason", HTMLInputElement);
const problem = byId("confirm-error", HTMLElement);
const button = byId("confirm-send", HTMLButtonElement);
const cancel = byId("confirm-cancel", HTMLButtonElement);
/** One is in doubt once a try may have been stored. @typedef {{offer: Offer, id: string, sending: boolean, inDoubt: boolean}} Asked */
/** @type {Asked | undefined} */
let asked;
/** Counts sign-outs, so that an answer is never shown to the next person. */
let sitting = 0;

// crypto.randomUUID is missing on a page that is served without TLS.
function newId() {
  return `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}

/** @param {Offer} offer */
export function confirm(offer) {
  asked = { offer, id: newId(), sending: false, inDoubt: false };
  render(question, offer.question);
  render(effect, [offer.warning && note("warn", offer.warning), h("p", prose(offer.effect))]);
  render(problem, "");
  render(button, offer.label);
  render(cancel, "Cancel");
  button.className = offer.style === "danger" ? "primary danger" : "primary";
  button.ariaDisabled = null;
  button.hidden = false;
  reason.readOnly = false;
  reason.value = "";
  dialog.showModal();
}

/** The same command can come to do more than the open dialog says, as when weights are set by hand meanwhile. @param {Offer[]} drawn */
export function withdrawIfOutdated(drawn) {
  if (!asked || asked.sending || asked.inDoubt || button.hidden) return;
  const { command, warning } = asked.offer;
  const now = drawn.find((offer) => JSON.stringify(offer.command) === JSON.stringify(command));
  if (!now?.warning || now.warning === warning) return;
  render(problem, note("bad", `Nothing was sent, since this has changed while the dialog was open. ${now.warning}`));
  render(cancel, "Close");
  button.hidden = true;
  cancel.focus();
}

/** @param {Offer} offer */
function subjectOf(offer) {
  return offer.question.slice(0, -1);
}

/** @param {Asked} request @param {string} message @param {boolean} waits */
function leaveNotice({ offer, id }, message, waits) {
  post({ id, app: offer.command.app, subject: subjectOf(offer), tone: waits ? "warn" : "bad", message, waits, command: JSON.stringify(offer.command) });
}

/** A command that is on its way goes on, and its outcome is shown on the page, also after a reload. */
export function closeDialog() {
  if (asked?.sending) leaveNotice(asked, `Sent at ${clock(new Date())}, with no answer yet.`, true);
  asked = undefined;
  dialog.close();
  for (const part of [question, effect, problem, button]) render(part, "");
  reason.value = "";
}

export function forgetCommands() {
  sitting++;
  closeDialog();
  forgetOutcomes();
}

/** By HTTP status. @type {Record<number, "final" | "forbidden">} */
const refusals = { 403: "forbidden", 422: "final" };

/**
 * What came of one try. A final one is the scheduler's answer. One that is forbidden may not have reached it, and one that is unsure may have been stored.
 * @param {Command} command @param {string} id
 * @returns {Promise<{result: "done" | "queued" | "final" | "forbidden" | "unsent" | "unsure", message: string}>}
 */
async function attempt(command, id) {
  try {
    const answer = await send(command, id);
    if (answer.verdict === "queued") return { result: "queued", message: "Waiting for a scheduler to answer. The request is stored, and need not be sent again." };
    return { result: answer.reason === "NothingToDo" ? "final" : "done", message: forPage(answer.message) };
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) return { result: refusals[error.status] ?? "unsent", message: causeOf(error) };
    return { result: "unsure", message: `${causeOf(error)} This may or may not have been stored. It is safe to try again.` };
  }
}

/** @param {Asked} request */
async function submit(request) {
  const { offer, id } = request;
  const sentIn = sitting;
  request.sending = true;
  // A second try is safe only as the same document under the same id.
  reason.readOnly = true;
  button.ariaDisabled = "true";
  render(problem, h("p.muted", "Waiting for the answer…"));
  render(cancel, "Close");
  const { result, message } = await attempt({ ...offer.command, reason: reason.value.trim() || undefined }, id);
  request.sending = false;
  if (sentIn !== sitting) return;
  const shown = asked === request && dialog.open;
  const waits = result === "queued" || result === "unsure";
  const answered = result === "done" || result === "final";
  // A try that was turned away says nothing of an earlier one, whose notice stays.
  if (answered || !request.inDoubt) dismiss(id);
  if (answered) settle(offer.command);
  if (result === "done") announce(`${subjectOf(offer)}: ${message}`);
  else if (waits || (!shown && (answered || !request.inDoubt))) leaveNotice(request, result === "unsure" ? `At ${clock(new Date())}, ${inThePast(message)}` : message, waits);
  request.inDoubt ||= waits;
  if (!shown) return;
  if (result === "done" || result === "queued") {
    closeDialog();
    return;
  }
  render(problem, note("bad", message));
  button.ariaDisabled = null;
  button.hidden = result === "final" || result === "forbidden";
  reason.readOnly = button.hidden || request.inDoubt;
  if (button.hidden) cancel.focus();
}

cancel.addEventListener("click", closeDialog);
dialog.addEventListener("cancel", closeDialog);

byId("confirm-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  if (asked && !asked.sending && !button.hidden) void submit(asked);
});

// A key that is held down would open the dialog and then confirm it.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});
