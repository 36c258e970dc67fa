// Bar charts of the daily fraction of calls with a finding.
import { createElement } from "./dom.js";
import { computeFindingFraction } from "./finding-counts.js";
import { formatPercent } from "./formatting.js";

/** @import { CallCounts, DailyCounts } from "./finding-counts.js" */
/** @typedef {{type: string, title: string}} Series A finding type, or `ANY_FINDING`. */

const AXIS_DATE_FORMAT = { weekday: "short", day: "numeric", month: "short", timeZone: "UTC" };
// Keeps a floating-point sum such as 0.1 + 0.2 from rounding up to 0.4.
const ROUNDING_TOLERANCE = 1e-9;

/**
 * Computes the upper limit of the vertical axis.
 * @param {CallCounts[]} barCounts The counts of every bar that shares the axis.
 * @param {Series} series
 * @returns {number} The largest fraction, rounded up to a positive multiple of 0.1.
 */
export function computeAxisMaximum(barCounts, series) {
  const fractions = barCounts.map((counts) => computeFindingFraction(counts, series.type));
  const maxFraction = Math.max(0, ...fractions);
  const tenths = Math.ceil(10 * maxFraction - ROUNDING_TOLERANCE);
  return Math.max(tenths, 1) / 10;
}

/**
 * Creates one bar per day, without axes.
 * @param {string[]} days UTC dates, as YYYY-MM-DD.
 * @param {DailyCounts} dailyCounts
 * @param {Series} series
 * @param {number} axisMaximum The fraction of calls that fills a bar's full height.
 * @param {(day: string) => string} [buildDayUrl] If given, days with calls are links to this URL.
 * @returns {HTMLElement}
 */
export function createBars(days, dailyCounts, series, axisMaximum, buildDayUrl) {
  const bars = days.map((day) => {
    const counts = dailyCounts[day] ?? { callCount: 0, byFinding: {} };
    const fraction = computeFindingFraction(counts, series.type);
    const title = [
      `Calls on ${day}: ${counts.callCount}`,
      `${series.title}: ${counts.byFinding[series.type] ?? 0} (${formatPercent(fraction)})`,
    ].join("\n");
    const style = { height: `${(100 * fraction) / axisMaximum}%` };
    const bar = createElement(".bar", { style, "data-finding": series.type });
    if (buildDayUrl && day in dailyCounts) {
      return createElement("a", { href: buildDayUrl(day), title, "aria-label": title }, bar);
    }
    return createElement("div", { title }, bar);
  });
  return createElement(".bars", bars);
}

/**
 * Creates bars with a percentage axis and a date axis.
 * @param {string[]} days UTC dates, as YYYY-MM-DD, in ascending order.
 * @param {DailyCounts} dailyCounts
 * @param {Series} series
 * @param {(day: string) => string} buildDayUrl Returns the link target of a day's bar.
 * @returns {HTMLElement}
 */
export function createDailyChart(days, dailyCounts, series, buildDayUrl) {
  const axisMaximum = computeAxisMaximum(Object.values(dailyCounts), series);
  const percentTicks = [axisMaximum, axisMaximum / 2, 0].map((fraction) =>
    createElement("span", formatPercent(fraction)),
  );
  const middleDay = days[Math.floor(days.length / 2)];
  const dateTicks = [days[0], middleDay, days.at(-1)].map((day) =>
    createElement("span", new Date(day).toLocaleDateString("en-GB", AXIS_DATE_FORMAT)),
  );
  return createElement(
    ".chart",
    createElement(".y-axis", percentTicks),
    createBars(days, dailyCounts, series, axisMaximum, buildDayUrl),
    createElement(".x-axis", dateTicks),
  );
}
