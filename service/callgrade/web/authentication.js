// Signing in, with a link or with the form.
import { clearApiKey, fetchJson, getApiKey, storeApiKey } from "./api.js";
import { createAlert, createField, createForm, createHeading } from "./components.js";
import { createElement } from "./dom.js";

// Printable ASCII. fetch() rejects a header value with a line break or a non-Latin-1 character.
const API_KEY_PATTERN = /^[ -~]+$/;

/**
 * If the URL is a sign-in link (`#key=KEY`, percent-encoded), stores the key and removes it from
 * the address bar and the current history entry.
 * @param {string} replacementHash The fragment that replaces the key: "#calls", or "" for none.
 */
export function storeApiKeyFromUrl(replacementHash) {
  if (!location.hash.startsWith("#key=")) return;
  const apiKey = new URLSearchParams(location.hash.slice(1)).get("key");
  const url = new URL(location.href);
  url.hash = replacementHash;
  history.replaceState(null, "", url);
  if (apiKey.trim()) storeApiKey(apiKey);
}

/**
 * Fetches the rights of the stored key, or of a client without a key if none is stored.
 * @returns {Promise<string[]>} Empty if the server does not accept the key, or requires one.
 * @throws {Error} If the request fails with anything but status 401.
 */
export async function fetchRights() {
  const apiKey = getApiKey();
  if (apiKey && !API_KEY_PATTERN.test(apiKey)) return [];
  try {
    return await fetchJson("rights");
  } catch (error) {
    if (error.status === 401) return [];
    throw error;
  }
}

/**
 * Creates the form that stores a typed API key.
 * @param {?string} errorMessage Why the previous key was rejected, if one was.
 * @param {() => void} onSignIn Called after the key is stored.
 * @returns {HTMLElement}
 */
export function createSignInForm(errorMessage, onSignIn) {
  function handleSubmit(formData) {
    storeApiKey(formData.get("key"));
    onSignIn();
  }

  const instructions = [
    "Open the link that ",
    createElement("code", "callgrade serve"),
    " printed, or enter the output of ",
    createElement("code", "callgrade key"),
    ". If someone else runs this server, ask them for a key.",
  ];
  const keyInput = createElement("input", {
    name: "key",
    type: "password",
    required: true,
    pattern: API_KEY_PATTERN.source,
  });
  return createElement(
    ".card.sign-in",
    createHeading("Sign in", instructions),
    errorMessage && createAlert(errorMessage),
    createForm(
      handleSubmit,
      createField("API key", keyInput),
      createElement("button.primary", "Sign in"),
    ),
  );
}

/**
 * Creates the button that removes the stored API key.
 * @param {() => void} onSignOut Called after the key is removed.
 * @returns {HTMLButtonElement}
 */
export function createSignOutButton(onSignOut) {
  function handleClick() {
    clearApiKey();
    onSignOut();
  }

  return createElement("button.sign-out", { onclick: handleClick }, "Sign out");
}
