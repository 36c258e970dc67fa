// Arithmetic on the call counts that GET /stats returns.

/** The pseudo-type of the calls with at least one finding. */
export const ANY_FINDING = "any";

/**
 * @typedef {Object} CallCounts
 * @property {number} callCount All calls.
 * @property {Object<string, number>} byFinding Calls by finding type, and under `ANY_FINDING`. A
 *   call can have several types, so the types' counts do not add up.
 */
/** @typedef {Object<string, CallCounts>} DailyCounts By UTC date; omits days without calls. */

/**
 * @param {Object} labelDays Counts by day and label: `days`, or a value of `groups`.
 * @param {Object} [findingDays] The matching `finding_days`, or value of `finding_groups`.
 * @returns {DailyCounts}
 */
export function buildDailyCounts(labelDays, findingDays = {}) {
  const entries = Object.entries(labelDays).map(([day, labelCounts]) => {
    const callCount = Object.values(labelCounts).reduce((sum, count) => sum + count, 0);
    return [day, { callCount, byFinding: findingDays[day] ?? {} }];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {DailyCounts} dailyCounts
 * @returns {CallCounts} The totals over all days.
 */
export function sumDailyCounts(dailyCounts) {
  const totals = { callCount: 0, byFinding: {} };
  for (const { callCount, byFinding } of Object.values(dailyCounts)) {
    totals.callCount += callCount;
    for (const [type, count] of Object.entries(byFinding)) {
      totals.byFinding[type] = (totals.byFinding[type] ?? 0) + count;
    }
  }
  return totals;
}

/**
 * @param {CallCounts} counts
 * @param {string} type A finding type, or `ANY_FINDING`.
 * @returns {number} The fraction of calls with that finding, 0 to 1; 0 if there are no calls.
 */
export function computeFindingFraction({ callCount, byFinding }, type) {
  return callCount === 0 ? 0 : (byFinding[type] ?? 0) / callCount;
}

/**
 * @param {CallCounts} counts
 * @returns {string[]} The finding types that occur, most frequent first.
 */
export function listFindingTypes({ byFinding }) {
  return Object.keys(byFinding)
    .filter((type) => type !== ANY_FINDING && byFinding[type] > 0)
    .sort((first, second) => byFinding[second] - byFinding[first]);
}
