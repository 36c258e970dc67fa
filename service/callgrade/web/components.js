// Elements shared by the views.
import { createElement, setChildren } from "./dom.js";

/** @import { Content } from "./dom.js" */

/**
 * Shows a loading message, then the rendered content or the error that rendering threw. The
 * result is discarded if the container's children were replaced in the meantime.
 * @param {Element} container
 * @param {() => Promise<Content>} render
 * @param {string} [loadingMessage]
 * @returns {Promise<void>} Resolves when `render` has settled; never rejects.
 */
export async function renderAsync(container, render, loadingMessage = "Loading…") {
  const placeholder = createElement("p.muted", { role: "status" }, loadingMessage);
  setChildren(container, placeholder);
  const content = await render().catch((error) => createAlert(error.message));
  if (placeholder.parentNode) setChildren(container, content);
}

/**
 * Creates an error message that screen readers announce.
 * @param {string} errorMessage
 * @returns {HTMLElement}
 */
export function createAlert(errorMessage) {
  return createElement("p.error", { role: "alert" }, errorMessage);
}

/**
 * Creates a row of named values.
 * @param {[string, string][]} entries [name, value] pairs.
 * @returns {HTMLElement}
 */
export function createDescriptionList(entries) {
  const items = entries.map(([name, value]) =>
    createElement("div", createElement("dt", name), createElement("dd", value)),
  );
  return createElement("dl", items);
}

/**
 * Creates the placeholder for a list without items.
 * @param {string} title
 * @param {...Content} instructions What the user can do to get items.
 * @returns {HTMLElement}
 */
export function createEmptyState(title, ...instructions) {
  return createElement(
    ".empty-state",
    createElement("h2", title),
    createElement("p", instructions),
  );
}

/**
 * Creates a labelled form control.
 * @param {string} labelText
 * @param {HTMLElement} control
 * @returns {HTMLLabelElement}
 */
export function createField(labelText, control) {
  return createElement("label.field", createElement("span", labelText), control);
}

/**
 * Creates the top-level heading of a view.
 * @param {string} title
 * @param {Content} summary
 * @returns {HTMLElement}
 */
export function createHeading(title, summary) {
  return createElement(".heading", createElement("h1", title), createElement("p.muted", summary));
}

/**
 * Creates a form whose submission calls a handler instead of navigating.
 * @param {(formData: FormData) => void} handleSubmit
 * @param {...Content} children
 * @returns {HTMLFormElement}
 */
export function createForm(handleSubmit, ...children) {
  const form = createElement("form", children);
  form.onsubmit = (event) => {
    event.preventDefault();
    handleSubmit(new FormData(form));
  };
  return form;
}

/**
 * Creates a table in a horizontally scrolling container.
 * @param {string[]} columnNames
 * @param {Content[][]} rows Cell contents, [row, column].
 * @returns {HTMLElement}
 */
export function createTable(columnNames, rows) {
  const headerCells = columnNames.map((name) => createElement("th", { scope: "col" }, name));
  const header = createElement("thead", createElement("tr", headerCells));
  const body = createElement("tbody", rows.map(createTableRow));
  return createElement(".scroll-container", createElement("table", header, body));
}

/**
 * Creates a row for a table's body.
 * @param {Content[]} cellContents One item per column.
 * @returns {HTMLTableRowElement}
 */
export function createTableRow(cellContents) {
  const cells = cellContents.map((content) => createElement("td", content));
  return createElement("tr", cells);
}
