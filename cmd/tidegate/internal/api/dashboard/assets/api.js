// The JSON API and its event stream. Paths are relative, so that a proxy may serve Tidegate under a prefix.

const tokenKey = "tidegate-token";
const renewalKey = "tidegate-renewal";
// The server gives a verdict within 10 seconds, and writes to an idle stream every 15.
const answerWait = 15_000;
const streamSilence = 25_000;
// It is what the server's Retry-After asks for.
const busyWait = 1000;

/** Refusal is an answer with an error status. It has no reason if it is a proxy's. */
export class Refusal extends Error {
  /** @param {number} status @param {string} reason @param {string} message */
  constructor(status, reason, message) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export function heldToken() {
  return sessionStorage.getItem(tokenKey);
}

/** @param {string} token An empty one forgets the last. */
export function setToken(token) {
  sessionStorage.removeItem(renewalKey);
  if (token) sessionStorage.setItem(tokenKey, token);
  else sessionStorage.removeItem(tokenKey);
}

/** @returns {{provider: string, refreshToken: string} | null} */
function renewal() {
  return JSON.parse(sessionStorage.getItem(renewalKey) ?? "null");
}

/** Waits its turn, since a whole office may share one address's rate. @param {string} provider @param {string} step @param {Proof} proof */
async function prove(provider, step, proof) {
  const giveUpAt = performance.now() + answerWait;
  for (;;) {
    try {
      return await callOnce(`sign-in/${provider}/${step}`, { method: "POST", body: JSON.stringify(proof), signal: AbortSignal.timeout(answerWait) });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 429) || performance.now() > giveUpAt) throw error;
    }
    await sleep(busyWait);
  }
}

/** @param {string} provider @param {string} refreshToken */
function revoke(provider, refreshToken) {
  prove(provider, "revoke", { refreshToken }).catch(() => {});
}

/** Gets a token from a provider, and keeps it. @param {string} provider @param {Proof} proof */
export async function redeem(provider, proof) {
  const before = heldToken();
  /** @type {{token: string, refreshToken?: string}} */
  const { token, refreshToken } = await (await prove(provider, "token", proof)).json();
  // A renewal that was under way must not undo a sign-out.
  if (heldToken() !== before) {
    if (refreshToken) revoke(provider, refreshToken);
    return;
  }
  setToken(token);
  if (refreshToken) sessionStorage.setItem(renewalKey, JSON.stringify({ provider, refreshToken }));
}

/** Forgets the token at once, and has its provider end the sign-in if it can. */
export function signOut() {
  const held = renewal();
  if (held) revoke(held.provider, held.refreshToken);
  setToken("");
}

/** Calls that are refused together share it, since a refresh token may be good only once. @type {Promise<void> | undefined} */
let renewing;

/** Makes a call, and once more with a new token if the first has expired. @param {string} path @param {RequestInit} init */
async function call(path, init) {
  const sent = heldToken();
  try {
    return await callOnce(path, init);
  } catch (error) {
    const held = renewal();
    if (!(error instanceof Refusal && error.status === 401 && held)) throw error;
    if (heldToken() === sent) {
      renewing ??= redeem(held.provider, { refreshToken: held.refreshToken }).finally(() => (renewing = undefined));
      await renewing;
    }
    return callOnce(path, init);
  }
}

/** @param {string} path @param {RequestInit} init */
async function callOnce(path, init) {
  const headers = new Headers(init.headers);
  headers.set("Tidegate-Actor", "dashboard");
  if (heldToken()) headers.set("Authorization", `Bearer ${heldToken()}`);
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" });
  if (response.ok) return response;
  // A proxy's error is not JSON.
  /** @type {{reason?: string, message?: string}} */
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.reason ?? "", body.message ?? `The server answered with status ${response.status}.`);
}

/** @template T @param {string} path @param {AbortSignal} signal @returns {Promise<T>} */
export async function get(path, signal) {
  const response = await call(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(answerWait)]) });
  return response.json();
}

/** @param {Command} command @param {string} id Makes it safe to send again. @returns {Promise<Answer>} */
export async function send(command, id) {
  const response = await call("requests", {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": id },
    body: JSON.stringify({ kind: "Command", ...command }),
    signal: AbortSignal.timeout(answerWait),
  });
  return response.json();
}

/**
 * Reads events until the connection ends. EventSource cannot send a token, so this uses fetch.
 * @param {{query: string, lastId: string}} place Where to go on from. It is moved along.
 * @param {AbortSignal} signal
 * @param {(events: RolloutEvent[]) => void} heard Called at first with none, once the stream is open.
 */
export async function readEvents(place, signal, heard) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), streamSilence);
  let watchdog = watch();
  try {
    const response = await call(`events?${place.query}`, {
      headers: place.lastId ? { "Last-Event-ID": place.lastId } : {},
      signal: AbortSignal.any([signal, silence.signal]),
    });
    heard([]);
    let rest = "";
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const frames = (rest + chunk.value).split("\n\n");
      rest = frames.pop() ?? "";
      const lines = frames.flatMap((frame) => frame.split("\n"));
      /** @param {string} field */
      const values = (field) => lines.filter((line) => line.startsWith(field)).map((line) => line.slice(field.length));
      place.lastId = values("id: ").at(-1) ?? place.lastId;
      heard(values("data: ").map((data) => JSON.parse(data)));
    }
  } finally {
    clearTimeout(watchdog);
  }
}
