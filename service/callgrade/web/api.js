// Client of the HTTP API. The API key is in sessionStorage, so it is discarded with the tab.

const API_KEY_STORAGE_NAME = "key";

/** A response with a status outside 200-299. `message` is the problem document's `detail`. */
export class HttpError extends Error {
  /**
   * @param {number} status HTTP status code.
   * @param {string} detail Description to show to the user.
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @returns {?string} The stored API key, or null if the user is not signed in. */
export function getApiKey() {
  return sessionStorage.getItem(API_KEY_STORAGE_NAME);
}

/** @param {string} apiKey The bearer token for later requests. Surrounding spaces are removed. */
export function storeApiKey(apiKey) {
  sessionStorage.setItem(API_KEY_STORAGE_NAME, apiKey.trim());
}

/** Removes the stored API key. */
export function clearApiKey() {
  sessionStorage.removeItem(API_KEY_STORAGE_NAME);
}

/**
 * Encodes a query string, without the leading "?".
 * @param {Object<string, *>} parameters Falsy values, including 0 and false, are omitted.
 * @returns {string}
 */
export function encodeQuery(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => value);
  return new URLSearchParams(entries).toString();
}

/**
 * Sends a request with the stored API key.
 * @param {string} path URL path relative to the page.
 * @param {Object} [options]
 * @param {string} [options.method] HTTP method; GET by default.
 * @param {Object<string, *>} [options.query] Query parameters, as for `encodeQuery`.
 * @param {Object} [options.json] Value to send as a JSON body.
 * @param {FormData} [options.body] Multipart body; ignored if `json` is given.
 * @returns {Promise<Response>} A successful response.
 * @throws {HttpError} If the status is not 2xx.
 * @throws {Error} If the connection fails.
 */
export async function sendRequest(path, { method = "GET", query = {}, json, body } = {}) {
  const headers = {};
  const apiKey = getApiKey();
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }

  let response;
  try {
    response = await fetch(`${path}?${encodeQuery(query)}`, { method, headers, body });
  } catch (cause) {
    throw new Error("The server cannot be reached. Check that it is running.", { cause });
  }
  if (response.ok) return response;

  // A proxy's error response may not be JSON.
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw new HttpError(response.status, problem.detail);
}

/**
 * Calls `sendRequest` and parses the response body as JSON.
 * @param {string} path URL path relative to the page.
 * @param {Object} [options] As for `sendRequest`.
 * @returns {Promise<*>}
 */
export async function fetchJson(path, options) {
  const response = await sendRequest(path, options);
  return response.json();
}

/**
 * Calls `sendRequest` and returns the response body as binary data.
 * @param {string} path URL path relative to the page.
 * @param {Object} [options] As for `sendRequest`.
 * @returns {Promise<Blob>}
 */
export async function fetchBlob(path, options) {
  const response = await sendRequest(path, options);
  return response.blob();
}
