// Entry point and router. The URL fragment is `#VIEW?QUERY`, `#sign-in` or `#key=KEY`.
import { clearApiKey, getApiKey } from "./api.js";
import {
  createSignInForm,
  createSignOutButton,
  fetchRights,
  storeApiKeyFromUrl,
} from "./authentication.js";
import { renderCallsView } from "./calls-view.js";
import { renderAsync } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { renderInspectView } from "./inspect-view.js";
import { renderLabelView } from "./label-view.js";
import { renderModelsView } from "./models-view.js";

// `render` receives `{ query, rights }` and returns the view's content, or a promise of it.
const VIEWS = [
  { route: "inspect", title: "Inspect", right: "classify", render: renderInspectView },
  { route: "calls", title: "Calls", right: "manage", render: renderCallsView },
  { route: "label", title: "Label", right: "label", render: renderLabelView },
  { route: "models", title: "Models", right: "manage", render: renderModelsView },
];
const SIGN_IN_ROUTE = "sign-in";

const navigationBar = document.querySelector("nav");
const mainElement = document.querySelector("main");
let currentHash = "";
let currentNavigation = new AbortController();

async function handleNavigation() {
  // A sign-in link that is opened in this tab returns to the view that was requested before it.
  storeApiKeyFromUrl(currentHash);
  currentHash = location.hash;
  currentNavigation.abort();
  currentNavigation = new AbortController();

  const focusedId = document.activeElement.id;
  await renderAsync(mainElement, () => renderCurrentView(currentNavigation.signal));
  const focusTarget =
    document.getElementById(focusedId) ??
    mainElement.querySelector("form > .field > input") ??
    mainElement;
  focusTarget.focus({ preventScroll: true });
}

async function renderCurrentView(abortSignal) {
  const { rights, errorMessage } = await authenticate(abortSignal);
  const permittedViews = listPermittedViews(rights);
  const [route, queryString] = currentHash.slice(1).split("?");
  const view = errorMessage ? null : selectView(route, permittedViews);

  updateNavigationBar(permittedViews, view);
  document.title = `${view?.title ?? "Sign in"} · callgrade`;
  if (!view) return createSignInForm(errorMessage, handleNavigation);
  return view.render({ query: Object.fromEntries(new URLSearchParams(queryString)), rights });
}

/**
 * Fetches the user's rights. A stored key that permits no view is removed; the result then has the
 * rights of a client without a key, and an `errorMessage`. Throws once `abortSignal` is aborted,
 * so that a late response cannot remove a newer key or overwrite a newer navigation bar.
 */
async function authenticate(abortSignal) {
  const rights = await fetchRights();
  abortSignal.throwIfAborted();
  if (!getApiKey() || listPermittedViews(rights).length > 0) return { rights, errorMessage: null };

  const errorMessage =
    rights.length > 0
      ? "That key only sends feedback, and opens no view."
      : "That key is not known to this server.";
  clearApiKey();
  return { ...(await authenticate(abortSignal)), errorMessage };
}

function listPermittedViews(rights) {
  return VIEWS.filter((view) => rights.includes(view.right));
}

/** Returns the view to show for `route`, or null if the user has to sign in first. */
function selectView(route, permittedViews) {
  const requestedView = VIEWS.find((view) => view.route === route);
  if (permittedViews.includes(requestedView)) return requestedView;
  if (!getApiKey() && (requestedView || route === SIGN_IN_ROUTE)) return null;
  return permittedViews[0] ?? null;
}

/** `currentView` is null while the sign-in form is shown. */
function updateNavigationBar(permittedViews, currentView) {
  const items = permittedViews.map((view) =>
    createNavigationLink(view.route, view.title, view === currentView),
  );
  if (getApiKey()) {
    items.push(createSignOutButton(handleNavigation));
  } else if (permittedViews.length > 0 && permittedViews.length < VIEWS.length) {
    items.push(createNavigationLink(SIGN_IN_ROUTE, "Sign in", currentView === null));
  }
  setChildren(navigationBar, items);
}

function createNavigationLink(route, title, isCurrent) {
  return createElement(
    "a",
    { href: `#${route}`, "aria-current": isCurrent ? "page" : null },
    title,
  );
}

addEventListener("hashchange", handleNavigation);
handleNavigation();
