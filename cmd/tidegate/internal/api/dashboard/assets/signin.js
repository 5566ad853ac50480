// Signing in with a provider: the code flow with PKCE, whose state and verifier never leave this tab.

import { get, redeem } from "./api.js";
import { element, h } from "./dom.js";
import { note } from "./parts.js";
import { causeOf } from "./wording.js";

const attemptKey = "tidegate-sign-in";
const answerPrefix = "#signed-in?";

/** @param {ArrayBuffer | Uint8Array} bytes */
function base64url(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function random() {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

/** Leaves for a provider's page. @param {SignInProvider} provider */
export async function beginSignIn({ name, url }) {
  // The provider answers at the API's own address, where this page's storage would be out of reach.
  if (new URL(url).origin !== location.origin) {
    location.assign(new URL(`../../${location.hash}`, url));
    return;
  }
  const attempt = { provider: name, state: random(), verifier: random(), page: location.hash };
  sessionStorage.setItem(attemptKey, JSON.stringify(attempt));
  const challenge = base64url(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier)));
  location.assign(`${url}?${new URLSearchParams({ state: attempt.state, challenge }).toString()}`);
}

/** Takes a provider's answer, if the address holds one, and goes back to the page that was wanted. @returns {Promise<string>} What went wrong. */
export async function finishSignIn() {
  if (!location.hash.startsWith(answerPrefix)) return "";
  const answer = new URLSearchParams(location.hash.slice(answerPrefix.length));
  /** @type {{provider: string, state: string, verifier: string, page: string} | null} */
  const attempt = JSON.parse(sessionStorage.getItem(attemptKey) ?? "null");
  sessionStorage.removeItem(attemptKey);
  history.replaceState(null, "", attempt?.page || "#/");
  if (!attempt || attempt.state !== answer.get("state") || attempt.provider !== answer.get("provider")) return "That sign-in did not begin in this tab. Sign in again.";
  const code = answer.get("code");
  if (!code) return `${attempt.provider} did not sign you in: ${answer.get("error") ?? "it sent no code"}`;
  try {
    await redeem(attempt.provider, { code, verifier: attempt.verifier });
    return "";
  } catch (error) {
    return causeOf(error);
  }
}

/** Takes a token out of what people paste: a header, a line of a shell, or the token in quotes. @param {string} pasted */
export function tokenIn(pasted) {
  const token = pasted.replace(/^\W*(authorization:\s*)?bearer\s+|^\s*(export\s+)?TIDEGATE_TOKEN=/i, "").replace(/^[\s"']+|[\s"']+$/g, "");
  return /^[!-~]+$/.test(token) ? token : undefined;
}

/** @returns {Promise<SignInProvider[]>} */
export function readProviders() {
  return get("sign-in", new AbortController().signal);
}

/** @param {SignInProvider[]} providers @param {string} refusal */
export function signInForm(providers, refusal) {
  const none = providers.length === 0;
  return h("form.card.sign-in",
    h("h1", "Sign in"),
    providers.map((provider) => element("button.primary", { type: "button", "data-key": provider.name, "data-provider": JSON.stringify(provider) }, `Sign in with ${provider.name}`)),
    h("p.muted", none ? "This Tidegate needs an API token." : "Or use an API token.", " It is kept in this tab only, until you close it."),
    h("label", "Token", element("input", { id: "token", type: "password", required: "", autocomplete: "off" })),
    refusal && note("bad", refusal),
    h(none ? "button.primary" : "button", "Sign in"));
}
