// Pieces that several pages show.

import { element, h } from "./dom.js";

/** How many rows a list shows at once. Its search finds the rest. */
export const shownRows = 200;
/** Each item's text is made once, since a large list is searched at every key. @type {WeakMap<object, string>} */
const searchable = new WeakMap();
const units = /** @type {const} */ ([["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]]);

/** A time of day, with the date unless that is today's. It is in UTC, and written as in the server's sentences. @param {Date} time */
export function clock(time) {
  const [date, ofDay = ""] = time.toISOString().split("T");
  const today = new Date().toISOString().startsWith(`${date}T`);
  return `${today ? "" : `${date} `}${ofDay.slice(0, 8)} UTC`;
}

/** A length of time in its largest unit and the next, never rounded up: "1 hour 31 minutes". @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(Math.abs(milliseconds) / 1000);
  const parts = units.map(([unit, size], i) => ({ unit, n: Math.floor((seconds % (units[i - 1]?.[1] ?? Infinity)) / size) }));
  const first = parts.findIndex(({ n }) => n > 0);
  if (first < 0) return "under a second";
  return parts.slice(first, first + 2).filter(({ n }) => n > 0).map(({ n, unit }) => count(n, unit)).join(" ");
}

/** Such as "3 minutes 5 seconds ago" or "in 1 hour 31 minutes". @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  const text = Math.abs(ahead) < 1000 ? "just now" : ahead > 0 ? `in ${duration(ahead)}` : `${duration(ahead)} ago`;
  return element("time", { datetime: time, title: clock(new Date(time)) }, text);
}

/** @param {number} share */
export function percent(share) {
  return `${Number(share.toFixed(2))}%`;
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** Turns "RolledBack" into "Rolled back". @param {string} name */
export function words(name) {
  return name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

/** A message from the server, which puts commands between backticks. @param {string} message */
export function prose(message) {
  return message.split(/`(tidegate [^`]*)`/).map((part, i) => (i % 2 ? h("code", part) : part));
}

/** @param {string} tone @param {string} label */
export function badge(tone, label) {
  return h(`span.badge.${tone}`, label);
}

/** @param {string} tone @param {string} message */
export function note(tone, message) {
  return h(`p.note.${tone}`, prose(message));
}

/** @param {string} app */
export function appLink(app) {
  return element("a.name", { href: `#/apps/${encodeURIComponent(app)}` }, app);
}

/** @param {Offer} offer */
export function offerButton(offer) {
  return element(`button.${offer.style}`, { type: "button", "data-key": offer.label, "data-offer": JSON.stringify(offer) }, offer.label);
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
  return element("section.card", { "data-key": title }, h("header", h("h2", title), h("span.muted", aside)), content);
}

/** In a narrow window each row becomes a block, whose cells carry their own labels. @param {string[]} columns @param {{key: string, cells: Child[]}[]} rows */
export function table(columns, rows) {
  return h("table",
    h("thead", h("tr", columns.map((column) => element("th", { scope: "col" }, column)))),
    h("tbody", rows.map(({ key, cells }) => element("tr", { "data-key": key },
      cells.map((cell, i) => element("td", { "data-label": columns[i] ?? "" }, h("div", cell)))))));
}

/**
 * @template T
 * @typedef {{title: string, summary: string, above?: Child, empty: string, columns: string[], items: T[],
 *   key: (item: T) => string, cells: (item: T) => Child[]}} List
 */

/**
 * A page that is one table with a search.
 * @template {object} T
 * @param {List<T> & {text: (item: T) => (string | undefined)[]}} list
 * @param {string} search
 * @returns {Child}
 */
export function listPage(list, search) {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  const found = terms.length === 0 ? list.items : list.items.filter((item) => {
    // Each term is looked for by itself, so "rolled back" finds the name RolledBack too.
    const text = searchable.get(item) ?? list.text(item).join(" ").toLowerCase();
    searchable.set(item, text);
    return terms.every((term) => text.includes(term));
  });
  return foundPage({ ...list, items: found }, search, found.length, list.items.length);
}

/**
 * The same, for a list that has been searched.
 * @template T
 * @param {List<T>} list Its items are the first that were found.
 * @param {string} search @param {number} found @param {number} all
 * @returns {Child}
 */
export function foundPage(list, search, found, all) {
  const rows = list.items.slice(0, shownRows).map((item) => ({ key: list.key(item), cells: list.cells(item) }));
  return element("div.stack", { "data-key": list.title },
    h("header.heading",
      h("div", h("h1", list.title), h("p.muted", list.summary)),
      element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${list.title.toLowerCase()}`, value: search })),
    list.above,
    h("section.card.flush",
      rows.length > 0 ? table(list.columns, rows) : h("p.empty", prose(all > 0 ? "Nothing matches the search." : list.empty)),
      found > rows.length && h("p.empty", `These are the first ${rows.length} of ${found.toLocaleString("en")}. Search to find the others.`)));
}
