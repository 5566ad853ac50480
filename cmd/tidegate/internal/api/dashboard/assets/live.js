// Keeps one page's data fresh. An event prompts a read, and a timer covers what changes without one, such as evidence.

import { readEvents } from "./api.js";

const leastRest = 300;
const pollEvery = 2000;
const retryAfter = 1000;
// A page rests for this many times as long as its read took, so that it eases off a large or busy server.
const restPerRead = 4;
const longestRest = 10_000;
const keptEvents = 5000;

/** @param {number} milliseconds @returns {Promise<void>} */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export class Live {
  /** Draws the last data that was read. @type {Awaited<ReturnType<Page["load"]>> | undefined} */
  view;
  /** @type {unknown} */
  readError;
  /** @type {unknown} */
  streamError;
  /** @type {Date | undefined} */
  readAt;
  /** By id, since an event may come twice. @type {Map<string, RolloutEvent>} */
  #events = new Map();
  #stop = new AbortController();
  #news = Promise.withResolvers();

  /** @param {Page} page @param {() => void} changed */
  constructor(page, changed) {
    this.page = page;
    this.changed = changed;
    void this.#poll();
    void this.#follow();
  }

  get events() {
    return [...this.#events.values()];
  }

  stop() {
    this.#stop.abort();
  }

  async #poll() {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const began = performance.now();
      this.#news = Promise.withResolvers();
      try {
        this.view = await this.page.load(signal);
        this.readAt = new Date();
        this.readError = undefined;
      } catch (error) {
        this.readError = error;
      }
      if (signal.aborted) return;
      this.changed();
      await sleep(Math.min(longestRest, Math.max(leastRest, restPerRead * (performance.now() - began))));
      await Promise.race([this.#news.promise, sleep(pollEvery)]);
    }
  }

  async #follow() {
    const { signal } = this.#stop;
    const { app } = this.page;
    const place = { query: new URLSearchParams(app ? { app } : { since: "0s" }).toString(), lastId: "" };
    while (!signal.aborted) {
      const began = performance.now();
      try {
        await readEvents(place, signal, (events) => this.#heard(events));
        // A stream ends when its token expires, which is no outage. The next call renews the token.
        if (performance.now() - began > retryAfter) continue;
        this.streamError = new Error("the stream ended");
      } catch (error) {
        this.streamError = error;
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
    if (!this.page.app) return;
    for (const event of events) this.#events.set(event.id, event);
    for (const id of this.#events.keys()) {
      if (this.#events.size <= keptEvents) break;
      this.#events.delete(id);
    }
  }
}
