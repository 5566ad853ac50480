// Keeps one page's data fresh. An event prompts a read, and a timer covers what changes without one, such as evidence.

import { readEvents, sleep } from "./api.js";
import { followOutages } from "./outages.js";

const leastRest = 300;
const pollEvery = 2000;
const retryAfter = 1000;
// A page rests for this many times as long as its read took, so that it eases off a large or busy server.
const restPerRead = 4;
const longestRest = 10_000;
// A read is overdue after this long, or after twice as long as reads take if that is more.
const leastPatience = 2500;
const keptEvents = 100;

export class Live {
  /** Draws the last data that was read. @type {Awaited<ReturnType<Page["load"]>> | undefined} */
  view;
  /** @type {unknown} */
  readError;
  /** @type {unknown} */
  streamError;
  /** @type {Date | undefined} */
  readAt;
  /** Whether the last data was read since the page was last started. */
  fresh = false;
  /** By id, since an event may come twice. There is none until the stream has opened. @type {Map<string, RolloutEvent> | undefined} */
  #events;
  #stop = new AbortController();
  #news = Promise.withResolvers();
  #place;
  #patience = leastPatience;
  #lastTook = Infinity;

  /** @param {Page} page @param {() => void} changed */
  constructor(page, changed) {
    this.page = page;
    this.changed = changed;
    this.#place = { query: new URLSearchParams({ ...(page.app && { app: page.app }), ...(!page.showsEvents && { since: "0s" }) }).toString(), lastId: "" };
  }

  /** Starts over from the data that it has. In a hidden tab it only stops, since a browser has just six connections to a server. */
  start() {
    this.stop();
    if (document.hidden) return;
    this.#stop = new AbortController();
    void this.#poll();
    void this.#follow();
    void followOutages(this.#stop.signal, this.changed);
  }

  readSoon() {
    this.#news.resolve(undefined);
  }

  get events() {
    return this.#events && [...this.#events.values()];
  }

  stop() {
    this.#stop.abort();
    this.fresh = false;
  }

  async #poll() {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const began = performance.now();
      this.#news = Promise.withResolvers();
      await this.#read(signal);
      if (signal.aborted) return;
      await sleep(this.readError ? leastRest : this.#pace(performance.now() - began));
      await Promise.race([this.#news.promise, sleep(pollEvery)]);
    }
  }

  /** Goes by the quicker of two reads, so that one which sat out an outage does not slow the page. @param {number} took @returns {number} How long to rest. */
  #pace(took) {
    const usual = Math.min(took, this.#lastTook);
    this.#lastTook = took;
    this.#patience = Math.max(leastPatience, 2 * usual);
    return Math.min(longestRest, Math.max(leastRest, restPerRead * usual));
  }

  /** An overdue read counts as an outage, and is still waited for. The first has none to be measured by. @param {AbortSignal} signal */
  async #read(signal) {
    /** @param {unknown} error */
    const ended = (error) => {
      if (signal.aborted) return;
      this.readError = error;
      this.changed();
    };
    const overdue = setTimeout(() => this.view && ended(this.readError ?? new Error("the read is overdue")), this.#patience);
    const view = await this.page.load(signal).catch(ended);
    clearTimeout(overdue);
    if (!view || signal.aborted) return;
    this.view = view;
    this.readAt = new Date();
    this.fresh = true;
    ended(undefined);
  }

  async #follow() {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const began = performance.now();
      // Otherwise a tab that was hidden overnight would fetch the night's events, only to be prompted to read.
      if (!this.page.showsEvents) this.#place.lastId = "";
      try {
        await readEvents(this.#place, signal, (events) => this.#heard(events));
        // A stream ends when its token expires, which is no outage. The next call renews the token.
        if (performance.now() - began > retryAfter) continue;
        this.streamError = new Error("the stream ended");
      } catch (error) {
        if (!signal.aborted) this.streamError = error;
      }
      if (signal.aborted) return;
      this.changed();
      await sleep(retryAfter);
    }
  }

  /** @param {RolloutEvent[]} events */
  #heard(events) {
    if (events.length > 0 || this.streamError) this.#news.resolve(undefined);
    this.streamError = undefined;
    if (!this.page.showsEvents) return;
    if (!this.#events) this.#news.resolve(undefined);
    this.#events ??= new Map();
    for (const event of events) this.#events.set(event.id, event);
    for (const id of this.#events.keys()) {
      if (this.#events.size <= keptEvents) break;
      this.#events.delete(id);
    }
  }
}
