// Names and badges of findings. style.css gives each type a colour; an unknown type has a default.
import { fetchJson } from "./api.js";
import { createElement } from "./dom.js";
import { createBadge } from "./labels.js";

/**
 * @typedef {Object} FindingDefinition An item of GET /findings.
 * @property {string} type
 * @property {string} title
 * @property {string} advice What to check first; empty for an unknown type.
 * @property {?string} related_label The class that the fault belongs to.
 */
/** @typedef {Map<string, FindingDefinition>} Catalog By type, most serious first. */

const MIN_UNAMBIGUOUS_CONFIDENCE = 0.7;

/** @returns {Promise<Catalog>} */
export async function fetchCatalog() {
  const definitions = await fetchJson("findings");
  return new Map(definitions.map((definition) => [definition.type, definition]));
}

/**
 * @param {Catalog} catalog
 * @param {string} type
 * @returns {FindingDefinition} The catalog's, or one whose title is derived from `type`.
 */
export function getDefinition(catalog, type) {
  const title = type.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());
  return catalog.get(type) ?? { type, title, advice: "", related_label: null };
}

/** @returns {boolean} Whether the evidence for `finding` also has a harmless explanation. */
export function isAmbiguous(finding) {
  return finding.confidence < MIN_UNAMBIGUOUS_CONFIDENCE;
}

/**
 * @param {Object} finding
 * @param {Object[]} channels The verdict's channels.
 * @returns {string} Such as "Leg agent", or "Whole call" for a finding without a channel.
 */
export function formatFindingLeg(finding, channels) {
  return finding.channel === null ? "Whole call" : formatLeg(channels[finding.channel]);
}

/** @returns {string} The leg's name for a stored call's `channel`, or else its index. */
export function formatLeg(channel) {
  return `Leg ${channel.leg ?? channel.channel}`;
}

/**
 * Creates a colour swatch followed by the type's title.
 * @param {Catalog} catalog
 * @param {string} type
 * @param {string} [suffix] Follows the title.
 * @returns {HTMLElement}
 */
export function createFindingBadge(catalog, type, suffix = "") {
  const swatch = createElement("span.swatch", { "data-finding": type });
  return createElement("span.badge", swatch, getDefinition(catalog, type).title + suffix);
}

/**
 * Creates one badge for each type. A question mark follows a type that has only ambiguous findings.
 * @param {Catalog} catalog
 * @param {Object[]} findings
 * @returns {HTMLElement[]}
 */
export function createFindingBadges(catalog, findings) {
  return [...Map.groupBy(findings, (finding) => finding.type)].map(([type, group]) =>
    createFindingBadge(catalog, type, group.every(isAmbiguous) ? "?" : ""),
  );
}

/**
 * Creates the badge of a call or leg that has no findings.
 * @param {string} status A status other than "ok" is shown instead, since no audio was classified.
 * @returns {HTMLElement}
 */
export function createNoFindingsBadge(status) {
  if (status !== "ok") return createBadge(status);
  return createElement("span.badge", createElement("span.swatch.no_impairment"), "No findings");
}
