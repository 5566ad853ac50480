// Picks the page that the address names, and shows it, or why it cannot be shown.

import { addressedPage, addressedSearch, keepPlace, keptScroll } from "./address.js";
import { get, hasToken, Refusal, setToken, signOut } from "./api.js";
import { appPage } from "./app.js";
import { confirm } from "./confirm.js";
import { byId, h, render } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { Live } from "./live.js";
import { clock, note } from "./parts.js";
import { beginSignIn, finishSignIn, signInForm } from "./signin.js";
import { jobsPage, locationsPage, workersPage } from "./system.js";

/** @type {import("./address.js").Route[]} */
const routes = [
  [/^\/apps\/([\w-]+)$/, appPage],
  [/^\/locations$/, () => locationsPage],
  [/^\/workers$/, () => workersPage],
  [/^\/jobs$/, () => jobsPage],
];

const main = byId("page", HTMLElement);
const caller = byId("caller", HTMLElement);
const signOutButton = byId("sign-out", HTMLButtonElement);
let signInFailure = await finishSignIn();
let search = addressedSearch();
/** Where to scroll to once the page has been read. @type {number | undefined} */
let scrollDue = keptScroll();
let live = new Live(route(), draw);

/** @returns {Page} */
function route() {
  return addressedPage(routes) ?? fleetPage;
}

function restart() {
  live.stop();
  live = new Live(route(), draw);
}

function draw() {
  const { page, readError, view } = live;
  document.title = `${page.title} · Tidegate`;
  signOutButton.hidden = !hasToken();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === page.section ? "page" : null;
  if (readError instanceof Refusal && readError.status === 401) {
    // A token that is refused is not sent again and again.
    live.stop();
    showConnection("Signed out", "", "");
    void askToSignIn(hasToken() ? readError.message : signInFailure);
    signInFailure = "";
    setToken("");
    signOutButton.hidden = true;
    render(caller, "");
  } else if (readError instanceof Refusal && [400, 403, 404].includes(readError.status)) {
    showConnection("Refused", "", "");
    render(main, [h("h1", page.title), note("bad", readError.message)]);
  } else {
    const error = readError ?? live.streamError;
    if (!error) void showCaller();
    if (error) showConnection("Disconnected", "bad", outage(error));
    else if (view) showConnection("Live", "good", "");
    render(main, view ? view(live.events, search) : h("p.empty", "Loading…"));
    if (view && scrollDue !== undefined) {
      scrollTo(0, scrollDue);
      scrollDue = undefined;
    }
  }
}

/** @param {unknown} error */
function outage(error) {
  const cause = error instanceof Refusal ? error.message : "Tidegate does not answer.";
  const age = live.readError && live.readAt ? ` This page is as of ${clock(live.readAt)}.` : "";
  return `Disconnected. ${cause}${age} Trying again…`;
}

/** @param {string} label @param {string} tone @param {string} notice */
function showConnection(label, tone, notice) {
  const badge = byId("connection", HTMLElement);
  badge.className = `badge ${tone}`;
  render(badge, label);
  render(byId("offline", HTMLElement), notice);
}

/** @param {string} refusal */
async function askToSignIn(refusal) {
  const refused = live;
  const form = await signInForm(refusal);
  if (live !== refused) return;
  render(main, form);
  /** @type {HTMLElement | null} */
  const first = main.querySelector("button, input");
  first?.focus();
}

/** Asks until it knows, each time that the page has been read. */
async function showCaller() {
  if (!hasToken() || caller.textContent) return;
  /** @type {{name: string} | undefined} */
  const me = await get("me", new AbortController().signal).catch(() => undefined);
  if (hasToken()) render(caller, me?.name ?? "");
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const input = byId("token", HTMLInputElement);
  setToken(input.value.trim());
  input.value = "";
  restart();
});

main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.type !== "search") return;
  search = target.value;
  keepPlace(search);
  draw();
});

main.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.offer) confirm(JSON.parse(target.dataset.offer));
  if (target instanceof HTMLButtonElement && target.dataset.provider) void beginSignIn(JSON.parse(target.dataset.provider));
});

signOutButton.addEventListener("click", () => {
  signOut();
  render(caller, "");
  restart();
});

// A click on a link may come before the scrolling has ended.
for (const type of ["scrollend", "click"]) addEventListener(type, () => scrollDue === undefined && keepPlace(search));

addEventListener("hashchange", () => {
  search = addressedSearch();
  scrollDue = keptScroll();
  restart();
  draw();
  main.focus({ preventScroll: true });
});

// A browser has only six connections to a server, so a hidden tab gives its stream up.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) {
    live.stop();
  } else {
    showConnection("Connecting", "", "");
    restart();
  }
});
