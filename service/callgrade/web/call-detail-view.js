// One stored call: its tags, verdict, audio and feedback.
import { fetchBlob, fetchJson } from "./api.js";
import { createTable } from "./components.js";
import { createElement } from "./dom.js";
import { fetchCatalog } from "./findings.js";
import { formatDateTime } from "./formatting.js";
import { createSurveySummary } from "./survey-summary.js";
import { renderVerdict } from "./verdict-view.js";

/**
 * Fetches and renders a stored call.
 * @param {string} callId
 * @returns {Promise<HTMLElement[]>}
 */
export async function renderCallDetailView(callId) {
  const encodedId = encodeURIComponent(callId);
  const [call, catalog] = await Promise.all([fetchJson(`calls/${encodedId}`), fetchCatalog()]);
  const fetchWav = ({ leg }) => fetchBlob(`audio/${encodedId}`, { query: { leg } });
  const tagChips = formatTags(call.tags).map((tag) => createElement("span.chip", tag));
  return [
    createElement(
      ".toolbar",
      createElement("a", { href: "#calls" }, "← All calls"),
      createElement(
        ".chips",
        createElement("span.muted", formatDateTime(call.started_at)),
        tagChips,
      ),
    ),
    createElement(
      "article.card",
      await renderVerdict(callId, call, catalog, fetchWav, createSurveySummary(call, catalog)),
    ),
    createElement(
      "section.card",
      createElement("h2", "Feedback"),
      createFeedbackTable(call.feedback),
    ),
  ];
}

/**
 * @param {Object<string, string>} tags Values by tag name.
 * @returns {string[]} Each tag as "name=value", the form that the `tag` filter takes.
 */
export function formatTags(tags) {
  return Object.entries(tags).map(([name, value]) => `${name}=${value}`);
}

function createFeedbackTable(feedbackItems) {
  if (feedbackItems.length === 0) {
    return createElement("p.muted", "None yet. Send a survey to POST /feedback.");
  }
  const rows = feedbackItems.map((feedback) => [
    feedback.source,
    feedback.rater,
    feedback.leg,
    feedback.labels.join(", "),
    feedback.rating,
    feedback.comment,
  ]);
  return createTable(["Source", "Rater", "Leg", "Labels", "Rating", "Comment"], rows);
}
