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
/** @type {{offer: Offer, id: string, sending: boolean} | undefined} */
let asked;
/** Counts sign-outs, so that an answer is never shown to the next person. */
let sitting = 0;

// crypto.randomUUID is missing on a page that is served without TLS.
function newId() {
  return `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}

/** @param {Offer} offer */
export function confirm(offer) {
  asked = { offer, id: newId(), sending: false };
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

/** A command that is on its way goes on, and its outcome is shown on the page. */
export function closeDialog() {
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

/**
 * What came of one try. A final one would come again. One that is unsure may have been stored.
 * @param {Command} command @param {string} id
 * @returns {Promise<{result: "done" | "queued" | "final" | "unsent" | "unsure", message: string}>}
 */
async function attempt(command, id) {
  try {
    const answer = await send(command, id);
    if (answer.verdict === "queued") return { result: "queued", message: "Waiting for a scheduler to answer. The request is stored, and need not be sent again." };
    return { result: answer.reason === "NothingToDo" ? "final" : "done", message: forPage(answer.message) };
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) return { result: [403, 422].includes(error.status) ? "final" : "unsent", message: causeOf(error) };
    return { result: "unsure", message: `${causeOf(error)} This may or may not have been stored. It is safe to try again.` };
  }
}

/** @param {NonNullable<typeof asked>} request */
async function submit(request) {
  const { offer, id } = request;
  const sentIn = sitting;
  request.sending = true;
  button.ariaDisabled = "true";
  render(problem, h("p.muted", "Waiting for the answer…"));
  render(cancel, "Close");
  const { result, message } = await attempt({ ...offer.command, reason: reason.value.trim() || undefined }, id);
  request.sending = false;
  if (sentIn !== sitting) return;
  const shown = asked === request && dialog.open;
  const waits = result === "queued" || result === "unsure";
  dismiss(id);
  if (result === "done" || result === "final") settle(offer.command);
  const subject = offer.question.slice(0, -1);
  if (result === "done") announce(`${subject}: ${offer.done ?? message}`);
  else if (waits || !shown) {
    const lasting = result === "unsure" ? `At ${clock(new Date())}, ${inThePast(message)}` : message;
    post({ id, app: offer.command.app, subject, tone: waits ? "warn" : "bad", message: lasting, waits, command: JSON.stringify(offer.command) });
  }
  if (!shown) return;
  if (result === "done" || result === "queued") {
    closeDialog();
    return;
  }
  render(problem, note("bad", message));
  button.ariaDisabled = null;
  button.hidden = result === "final";
  // A second try is safe only as the same document under the same id.
  reason.readOnly ||= result !== "unsent";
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
