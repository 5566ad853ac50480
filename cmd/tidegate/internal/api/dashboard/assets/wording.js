// The API's answers are written for programs and the command line. This words them for someone who has only the page.

import { Refusal } from "./api.js";

/** By the API's reason. @type {Record<string, string>} */
const causes = {
  QueueUnavailable: "Tidegate cannot reach its queue (NATS).",
  StateUnavailable: "Tidegate cannot reach its store (Redis).",
  QueueFull: "Too many requests are waiting for a scheduler.",
  TooManyRequests: "Tidegate is getting too many calls from you.",
  TooManyStreams: "Too many tabs or programs are following Tidegate's events.",
  UnknownPath: "This page is newer than the server that answered it.",
};

/** Leaves out a last sentence that only helps at a terminal. @param {string} message */
export function forPage(message) {
  return message
    .replace(/ (Look again with `tidegate status \S+`|`tidegate [^`]*` (lists|gives|shows) [^.]*)\.$/, "")
    .replace(/: to roll one of them back, add --location\.$/, ".")
    .replace(/^.*?line \d+: reason: (.*?)\.?$/s, "The reason cannot be used. $1.");
}

/** For a notice that outlasts its cause. @param {string} message */
export function inThePast(message) {
  return message.replace(/^Tidegate cannot/, "Tidegate could not").replace(/^Tidegate does not/, "Tidegate did not").replace(/^The /, "the ");
}

/** @param {unknown} error */
export function causeOf(error) {
  if (!(error instanceof Refusal)) return "Tidegate does not answer.";
  return causes[error.reason] ?? forPage(error.message.replace(/may not call \w+ \/\S+?\./, "may not do this."));
}
