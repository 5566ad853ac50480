// The address names the page and its search, and the history's entry holds how far it was scrolled. So Back and Reload restore all three.

/** A pattern for the part of the address after "#", and the page for what its groups match. @typedef {[RegExp, (...parts: string[]) => Page]} Route */

function read() {
  const [path = "", query] = location.hash.slice(1).split(/\?(.*)/);
  return { path, query: new URLSearchParams(query) };
}

/** @param {Route[]} routes @returns {Page | undefined} */
export function addressedPage(routes) {
  const { path } = read();
  for (const [pattern, page] of routes) {
    const match = pattern.exec(path);
    if (match) return page(...match.slice(1));
  }
  return undefined;
}

export function addressedSearch() {
  return read().query.get("q") ?? "";
}

/** Writes the search and the scroll position into the present entry. @param {string} search */
export function keepPlace(search) {
  const query = search && `?${new URLSearchParams({ q: search }).toString()}`;
  history.replaceState({ scrollY }, "", `#${read().path || "/"}${query}`);
}

/** @returns {number} */
export function keptScroll() {
  return history.state?.scrollY ?? 0;
}

// The browser would scroll before the page has been read.
history.scrollRestoration = "manual";
