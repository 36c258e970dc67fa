// The Models view: the registered models, promotion and rollback, and the retraining run reports.
import { fetchJson } from "./api.js";
import {
  createAlert,
  createEmptyState,
  createHeading,
  createTable,
  renderAsync,
} from "./components.js";
import { createElement } from "./dom.js";
import { formatDateTime, formatPercent } from "./formatting.js";
import { DISPLAY_NAMES } from "./labels.js";

// In the order of a confusion matrix's rows and columns.
const SHORT_LABEL_NAMES = ["Noise", "Reverb", "Distorted", "Quiet", "Clean"];
// Above this probability a cell's background is dark enough to need white text.
const HIGH_PROBABILITY_THRESHOLD = 0.55;

/**
 * Fetches and renders the Models view.
 * @returns {Promise<HTMLElement[]>}
 */
export async function renderModelsView() {
  const container = createElement("div");

  async function renderRegistry() {
    const registry = await fetchJson("models");
    return [createModelsCard(registry, postModelChange), createRunsCard(registry.runs)];
  }

  function postModelChange(path) {
    renderAsync(container, async () => {
      let errorAlert = null;
      try {
        await fetchJson(path, { method: "POST" });
      } catch (error) {
        errorAlert = createAlert(error.message);
      }
      return [errorAlert, await renderRegistry()];
    });
  }

  container.append(...(await renderRegistry()));
  const summary = "A retrained model is promoted only if it passes the promotion gate.";
  return [createHeading("Models", summary), container];
}

function createModelsCard(registry, postModelChange) {
  const rows = registry.models.map((model) => [
    [createElement("code", model.id), createElement("p.muted", describeModelOrigin(model))],
    model.serving
      ? createElement("strong", "✓ Promoted")
      : createPromoteButton(model.id, postModelChange),
  ]);
  const rollBack = () => postModelChange("models/rollback");
  return createElement(
    "section.card",
    createElement(
      ".title",
      createElement("h2", "Serving ", createElement("code", registry.serving)),
      createElement("button.align-end", { onclick: rollBack }, "Roll back"),
    ),
    createTable(["Model", "Status"], rows),
  );
}

function createPromoteButton(modelId, postModelChange) {
  const promote = () => postModelChange(`models/${encodeURIComponent(modelId)}/promote`);
  return createElement(
    "button",
    { onclick: promote, "aria-label": `Promote ${modelId}` },
    "Promote",
  );
}

function describeModelOrigin(model) {
  const origin = model.registered_at ? formatDateTime(model.registered_at) : "Bundled";
  const parentId = model.card.training_data.parent;
  return parentId ? `${origin}, from ${parentId}` : origin;
}

/** `runs` is sorted newest first. The newest run that trained a challenger is expanded. */
function createRunsCard(runs) {
  if (runs.length === 0) {
    const command = createElement("code", "callgrade retrain");
    return createEmptyState(
      "No retraining run yet",
      "Send calls and feedback, then run ",
      command,
      ".",
    );
  }
  const expandedRun = runs.find((run) => run.challenger);
  const reports = runs.map((run) => createRunReport(run, run === expandedRun));
  return createElement("section.card", createElement("h2", "Retraining runs"), reports);
}

function createRunReport(run, isExpanded) {
  const decision = run.promoted ? `✓ Promoted ${run.challenger}` : `Kept ${run.parent}`;
  const dataCounts = Object.entries(run.data).map(
    ([name, count]) => `${name.replace("_", " ")}: ${count.toLocaleString()}`,
  );
  const panels = Object.entries(run.noise_matrices).map(([source, confusionMatrix]) =>
    createConfusionMatrixPanel(source, confusionMatrix),
  );
  if (run.raters.length > 0) panels.push(createRatersPanel(run.raters));
  if (run.scores.anchors) panels.push(createRegressionSetPanel(run.scores.anchors));
  return createElement(
    "details",
    { open: isExpanded },
    createElement(
      "summary",
      createElement("strong", decision),
      createElement("span.muted", ` ${formatDateTime(run.started_at)}`),
      createElement("p", run.reason),
    ),
    createElement("p.muted", dataCounts.join(" · ")),
    createElement(".panels", panels),
  );
}

/** `confusionMatrix` is P(given label | true class), [true class, given label]. */
function createConfusionMatrixPanel(source, confusionMatrix) {
  const rows = confusionMatrix.map((probabilities, trueClassIndex) => [
    SHORT_LABEL_NAMES[trueClassIndex],
    ...probabilities.map(createHeatMapCell),
  ]);
  return createElement(
    "div",
    createElement("h3", `Confusion matrix of ${source} feedback`),
    createElement(".confusion-matrix", createTable(["True ↓", ...SHORT_LABEL_NAMES], rows)),
  );
}

function createHeatMapCell(probability) {
  const style = { "--probability": formatPercent(probability) };
  const cell = createElement(".heat-map-cell", { style }, probability.toFixed(2));
  cell.classList.toggle("high-probability", probability > HIGH_PROBABILITY_THRESHOLD);
  return cell;
}

function createRatersPanel(raters) {
  const rows = raters.map((entry) => [
    entry.rater ?? "(unnamed)",
    entry.source,
    entry.answers,
    formatPercent(entry.reliability),
  ]);
  return createElement(
    ".raters-panel",
    createElement("h3", "Raters"),
    createTable(["Rater", "Source", "Answers", "Reliability"], rows),
  );
}

/** Each argument maps subset names, which start with a label, to scores from 0 to 1. */
function createRegressionSetPanel({ parent: parentScores, challenger: challengerScores }) {
  const formatScore = (score) => (100 * score).toFixed(1);
  const rows = Object.keys(parentScores).map((subsetName) => [
    subsetName.replace(/^\w+/, (label) => DISPLAY_NAMES[label]),
    formatScore(parentScores[subsetName]),
    formatScore(challengerScores[subsetName]),
  ]);
  return createElement(
    "div",
    createElement("h3", "Regression set"),
    createTable(["Clips", "Parent", "Challenger"], rows),
  );
}
