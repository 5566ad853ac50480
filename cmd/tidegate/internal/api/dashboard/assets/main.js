// Picks the page that the address names, and shows it, or why it cannot be shown.

import { addressedPage, addressedSearch, keepPlace, keptScroll } from "./address.js";
import { heldToken, Refusal, setToken, signOut } from "./api.js";
import { appPage } from "./app.js";
import { callerLabel, forgetCaller, learnCaller } from "./caller.js";
import { closeDialog, confirm, forgetCommands, withdrawIfOutdated } from "./confirm.js";
import { byId, h, render } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { historyPage } from "./history.js";
import { Live } from "./live.js";
import { forgetOutages, impaired, outageNotice } from "./outages.js";
import { clock, note } from "./parts.js";
import { beginSignIn, finishSignIn, readProviders, signInForm, tokenIn } from "./signin.js";
import { jobsPage, locationsPage, workersPage } from "./system.js";
import { versionPage } from "./version.js";
import { causeOf } from "./wording.js";

/** @type {import("./address.js").Route[]} */
const routes = [
  [/^\/apps\/([\w-]+)$/, appPage],
  [/^\/apps\/([\w-]+)\/history$/, historyPage],
  [/^\/apps\/([\w-]+)\/versions\/(\d+)(?:\/([\w-]+))?$/, versionPage],
  [/^\/locations$/, () => locationsPage],
  [/^\/workers$/, () => workersPage],
  [/^\/jobs$/, () => jobsPage],
];

const main = byId("page", HTMLElement);
const signOutButton = byId("sign-out", HTMLButtonElement);
let signInFailure = await finishSignIn();
/** @type {SignInProvider[]} */
let providers = [];
let search = addressedSearch();
/** Where to scroll to once the page has been read. @type {number | undefined} */
let scrollDue = keptScroll();
/** There is none while the page asks to sign in. @type {Live | undefined} */
let live;

function open() {
  const page = addressedPage(routes) ?? fleetPage;
  live?.stop();
  live = new Live({ ...page, load: (signal) => learnCaller(signal).then(() => page.load(signal)) }, draw);
  live.start();
  draw();
}

function draw() {
  if (!live) return;
  const { page, readError, streamError, view } = live;
  const unknown = [readError, streamError].find((error) => error instanceof Refusal && error.status === 401);
  if (unknown) {
    void askToSignIn(heldToken() ? causeOf(unknown) : signInFailure);
    return;
  }
  showFrame(page.title, page.section);
  if (refusesPage(readError)) {
    showConnection("Refused", "", "");
    render(main, [h("h1", page.title), note("bad", causeOf(readError))]);
    return;
  }
  const drawn = tryToRender(() => (view ? view(live?.events, search) : h("p.empty", readError ? "This page has not been read yet." : "Loading…")));
  withdrawIfOutdated([...main.querySelectorAll("button")].flatMap(({ dataset }) => (dataset.offer ? [JSON.parse(dataset.offer)] : [])));
  if (!drawn) showConnection("Out of date", "bad", "Tidegate's last answer cannot be shown, so this page is out of date. If that lasts, reload it.");
  else if (readError) showConnection("Disconnected", "bad", `Disconnected. ${causeOf(readError)}${live.readAt ? ` This page is as of ${clock(live.readAt)}.` : ""} Trying again…`);
  else if (!live.fresh) showConnection("Connecting", "", "");
  else if (impaired()) showConnection("Impaired", "bad", "");
  else if (streamError) showConnection("No events", "warn", "");
  else showConnection("Live", "good", "");
  if (view && scrollDue !== undefined) {
    scrollTo(0, scrollDue);
    scrollDue = undefined;
  }
}

/** A proxy with no server behind it, or an older server in an upgrade, answers 404 too. That is an outage. @param {unknown} error */
function refusesPage(error) {
  return error instanceof Refusal && [400, 403, 404].includes(error.status) && !["", "UnknownPath", "NotAnAPI"].includes(error.reason);
}

/** An answer that cannot be drawn, such as another release's, must not end the reading. @param {() => Child} content */
function tryToRender(content) {
  try {
    render(main, content());
    return true;
  } catch (error) {
    reportError(error);
    return false;
  }
}

/** @param {string} title @param {string} section */
function showFrame(title, section) {
  document.title = `${title} · Tidegate`;
  signOutButton.hidden = !heldToken();
  render(byId("caller", HTMLElement), callerLabel());
  render(byId("outages", HTMLElement), outageNotice());
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
}

/** @param {string} label @param {string} tone @param {string} notice */
function showConnection(label, tone, notice) {
  const badge = byId("connection", HTMLElement);
  badge.className = `badge ${tone}`;
  render(badge, label);
  render(byId("offline", HTMLElement), notice);
}

/** Forgets all that was shown or typed, without waiting for the API. @param {string} refusal */
async function askToSignIn(refusal) {
  live?.stop();
  live = undefined;
  // The search in a link is kept for someone who has yet to sign in.
  if (heldToken()) keepPlace(search = "");
  signOut();
  forgetCaller();
  forgetCommands();
  forgetOutages();
  showFrame("Sign in", "");
  showConnection("Signed out", "", "");
  render(main, signInForm(providers, signInFailure = refusal));
  providers = await readProviders().catch(() => providers);
  if (live) return;
  render(main, signInForm(providers, signInFailure));
  signInFailure = "";
  /** @type {HTMLElement | null} */
  const first = main.querySelector("button, input");
  if (!main.querySelector("form")?.contains(document.activeElement)) first?.focus();
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const token = tokenIn(byId("token", HTMLInputElement).value);
  if (!token) {
    render(main, signInForm(providers, "That is not a token: a token is one word, with no spaces. Paste it again."));
    return;
  }
  setToken(token);
  open();
});

main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.type !== "search") return;
  search = target.value;
  keepPlace(search);
  if (live?.page.searchesOnServer) live.readSoon();
  draw();
});

main.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.offer) confirm(JSON.parse(target.dataset.offer));
  if (target instanceof HTMLButtonElement && target.dataset.provider) void beginSignIn(JSON.parse(target.dataset.provider));
});

signOutButton.addEventListener("click", () => void askToSignIn(""));

// A click on a link may come before the scrolling has ended.
for (const type of ["scrollend", "click"]) addEventListener(type, () => scrollDue === undefined && keepPlace(search));

addEventListener("hashchange", () => {
  search = addressedSearch();
  scrollDue = keptScroll();
  closeDialog();
  open();
  main.focus({ preventScroll: true });
});

// Back from another site may bring the page back as it was left.
addEventListener("pagehide", closeDialog);

document.addEventListener("visibilitychange", () => {
  live?.start();
  draw();
});

open();
