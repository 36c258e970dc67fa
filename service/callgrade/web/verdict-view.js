// A verdict: its headline, its findings, and then each leg.
import { fetchJson } from "./api.js";
import { createElement } from "./dom.js";
import { createFindingList } from "./finding-list.js";
import { createFindingBadges, createNoFindingsBadge } from "./findings.js";
import { formatDuration } from "./formatting.js";
import { createLeg } from "./leg-view.js";

/**
 * Fetches the advice texts and renders a verdict.
 * @param {string} title The file name or call id.
 * @param {Object} verdict The response of POST /classify or GET /calls/{id}.
 * @param {import("./findings.js").Catalog} catalog
 * @param {(channel: Object) => Promise<Blob>} fetchWav Returns the audio of an item of
 *   `verdict.channels`, as for `createPlayer`.
 * @param {import("./dom.js").Content} [surveySummary] Is shown below the findings.
 * @returns {Promise<import("./dom.js").Content>}
 */
export async function renderVerdict(title, verdict, catalog, fetchWav, surveySummary) {
  const advice = await fetchJson("advice");
  const legs = verdict.channels.map((channel) =>
    createLeg(channel, verdict, catalog, advice, fetchWav),
  );
  const hasFindings = verdict.findings.length > 0;
  return [
    createElement(
      ".title.headline",
      createElement("h2", title),
      hasFindings
        ? createFindingBadges(catalog, verdict.findings)
        : createNoFindingsBadge(verdict.status),
      createElement("span.muted", `${formatDuration(verdict.duration_s)} · ${verdict.model}`),
    ),
    hasFindings
      ? createFindingList(verdict, catalog, legs)
      : createElement("p.note", describeVerdictWithoutFindings(verdict, advice)),
    surveySummary,
    verdict.notes.map((note) => createElement("p.note", note)),
    legs.map((leg) => leg.element),
  ];
}

function describeVerdictWithoutFindings(verdict, advice) {
  if (verdict.status !== "ok") return "No speech was classified, so the audio quality is unknown.";
  const isComplete =
    verdict.notes.length === 0 &&
    verdict.channels.every(({ status }) => status === "ok" || status === "no_speech");
  return isComplete
    ? advice.no_impairment
    : "Part of this call could not be read. The remainder has no findings.";
}
