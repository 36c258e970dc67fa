// The findings of a verdict, each with its leg, measurements, intervals and advice.
import { createDescriptionList } from "./components.js";
import { createElement } from "./dom.js";
import {
  createFindingBadge,
  formatFindingLeg,
  formatLeg,
  getDefinition,
  isAmbiguous,
} from "./findings.js";
import { formatPercent, formatTimeRange } from "./formatting.js";
import { formatMeasurement } from "./measurements.js";

const MAX_LISTED_INTERVALS = 6;

/**
 * Creates the list of `verdict.findings`.
 * @param {Object} verdict
 * @param {import("./findings.js").Catalog} catalog
 * @param {import("./leg-view.js").Leg[]} legs One for each of `verdict.channels`.
 * @returns {HTMLElement}
 */
export function createFindingList(verdict, catalog, legs) {
  const items = verdict.findings.map((finding) => {
    const { title, advice } = getDefinition(catalog, finding.type);
    return createElement(
      "li.finding",
      createElement(
        ".finding-name",
        createFindingBadge(catalog, finding.type),
        createElement("span.muted", formatFindingLeg(finding, verdict.channels)),
        finding.call_id && createElement("span.muted", `Call-ID ${finding.call_id}`),
        isAmbiguous(finding) &&
          createElement("em", `Ambiguous (${formatPercent(finding.confidence)})`),
      ),
      createElement(
        ".finding-advice",
        advice && createElement("p", advice),
        createIntervalChips(finding.intervals, title, legs[finding.channel]),
      ),
      createDescriptionList(listMeasurements(finding, verdict.channels)),
    );
  });
  return createElement("ul.findings", { "aria-label": "Findings" }, items);
}

function listMeasurements(finding, channels) {
  return Object.entries(finding.measurements).map(([name, value]) =>
    name === "source_channel"
      ? ["Source", formatLeg(channels[value])]
      : formatMeasurement(name, value),
  );
}

/** `leg` is undefined for a finding without a channel. An interval without audio is only text. */
function createIntervalChips(intervals, title, leg) {
  const chips = intervals.slice(0, MAX_LISTED_INTERVALS).map((interval) => {
    const timeRange = formatTimeRange(interval);
    if (!leg?.canPlay(interval)) return createElement("span.chip", timeRange);
    const attributes = {
      "aria-label": `${title} at ${timeRange}: play`,
      onclick: () => leg.playFinding(interval),
    };
    return createElement("button.play", attributes, timeRange);
  });
  const omittedCount = intervals.length - chips.length;
  return createElement(
    ".chips",
    chips,
    omittedCount > 0 && createElement("span.muted", `${omittedCount} more`),
  );
}
