// Compares the faults that users reported on a stored call with its findings.
import { createElement } from "./dom.js";
import { createFindingBadge, formatFindingLeg, formatLeg, getDefinition } from "./findings.js";

/**
 * Lists the findings that feedback confirms, and the reported faults that match no finding.
 * @param {Object} call The response of GET /calls/{id}.
 * @param {import("./findings.js").Catalog} catalog
 * @returns {?HTMLElement} Null if no feedback names a fault or has an unknown token.
 */
export function createSurveySummary(call, catalog) {
  const reports = call.feedback.flatMap((feedback) =>
    feedback.finding_types.map((type) => ({ type, leg: feedback.leg, feedback })),
  );

  // A report of a class, such as noise, also confirms a finding of that class, such as hum.
  function isMatch(report, finding) {
    const { type, related_label: relatedLabel } = getDefinition(catalog, finding.type);
    const leg = call.channels[finding.channel]?.leg;
    const isSameLeg = !report.leg || !leg || report.leg === leg;
    return isSameLeg && [type, relatedLabel].includes(report.type);
  }

  function createReportChip(type, legName, matchingReports) {
    const responseCount = new Set(matchingReports.map((report) => report.feedback)).size;
    const count = `${responseCount} of ${call.feedback.length}`;
    const details = createElement("span.muted", legName ? `${legName} · ${count}` : count);
    return createElement("span.chip", createFindingBadge(catalog, type), details);
  }

  const confirmedChips = call.findings.flatMap((finding) => {
    const matches = reports.filter((report) => isMatch(report, finding));
    if (matches.length === 0) return [];
    return createReportChip(finding.type, formatFindingLeg(finding, call.channels), matches);
  });
  const types = [...catalog.keys()];
  reports.sort((first, second) => types.indexOf(first.type) - types.indexOf(second.type));
  const unmatchedGroups = Map.groupBy(
    reports.filter((report) => !call.findings.some((finding) => isMatch(report, finding))),
    (report) => JSON.stringify([report.type, report.leg]),
  );
  const unmatchedChips = [...unmatchedGroups.values()].map((group) => {
    const [report] = group;
    return createReportChip(report.type, report.leg && formatLeg(report), group);
  });
  const unknownTokens = new Set(call.feedback.flatMap((feedback) => feedback.unknown_labels));
  const rows = [
    ["Confirmed by users", confirmedChips],
    ["Reported, but not found", unmatchedChips],
    ["Unknown tokens", [...unknownTokens].map((token) => createElement("span.chip", token))],
  ]
    .filter(([, chips]) => chips.length > 0)
    .map(([title, chips]) =>
      createElement(
        ".chips",
        { role: "group", "aria-label": title },
        createElement("span.muted", title),
        chips,
      ),
    );
  return rows.length > 0 ? createElement(".survey-summary", rows) : null;
}
