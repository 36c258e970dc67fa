// The Label view: the rating task of Reddy, Cutler and Gehrke, section 3.1. A rater plays the
// examples, passes a qualification test, and then labels clips from the queue.
import { fetchBlob, fetchJson, sendRequest } from "./api.js";
import {
  createAlert,
  createEmptyState,
  createField,
  createForm,
  createHeading,
  renderAsync,
} from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { LABEL_NAMES, createBadge } from "./labels.js";
import { showRatingForm } from "./rating-form.js";

const EXAMPLES = {
  no_impairment: ["clean.wav", "Clear speech. An ordinary telephone sound is no fault."],
  background_noise: ["noisy.wav", "Noise or other people behind the talker."],
  reverberation: ["reverberant.wav", "The talker sounds far away, in a hollow room."],
  speech_distortion: ["choppy.wav", "The voice is chopped, robotic or harsh."],
  low_volume: ["quiet.wav", "Too quiet to follow with ease."],
};
const QUALIFICATION_CLIPS = [
  { fileName: "0.wav", acceptedRatings: [1, 2] },
  { fileName: "1.wav", acceptedRatings: [4, 5] },
  { fileName: "2.wav", acceptedRatings: [4, 5] },
  { fileName: "3.wav", acceptedRatings: [1, 2] },
];
// Bounds the requests if the queue repeatedly returns clips whose audio is missing.
const MAX_CONSECUTIVE_SKIPS = 3;

/** @typedef {{rater: string, expert: boolean}} RaterIdentity The fields that /queue takes. */

/**
 * Renders the Label view at its first step, which asks for the rater's name.
 * @param {{rights: string[]}} context The "manage" right allows labelling as an expert.
 * @returns {HTMLElement}
 */
export function renderLabelView({ rights }) {
  const container = createElement("section.card");

  function handleSubmit(formData) {
    const identity = { rater: formData.get("rater").trim(), expert: formData.has("expert") };
    sessionStorage.setItem("rater", identity.rater);
    if (identity.expert || sessionStorage.getItem("qualified") === identity.rater) {
      showNextClip(container, identity);
    } else {
      showExamples(container, identity);
    }
  }

  const nameInput = createElement("input", {
    name: "rater",
    required: true,
    maxlength: 100,
    value: sessionStorage.getItem("rater"),
  });
  const expertCheckbox = createElement(
    "label.checkbox-field",
    createElement("input", { type: "checkbox", name: "expert" }),
    "I am an expert: show low-confidence calls, and trust my labels",
  );
  container.append(
    createForm(
      handleSubmit,
      createField("Your name", nameInput),
      rights.includes("manage") && expertCheckbox,
      createElement("button.primary", "Start"),
    ),
  );
  return createElement(
    ".medium-width",
    createHeading("Label calls", "Listen with headphones, and say what you hear."),
    container,
  );
}

function showExamples(container, identity, errorMessage = null) {
  const examples = Object.entries(EXAMPLES).map(([label, [fileName, description]]) =>
    createElement(
      ".example",
      createElement("div", createBadge(label), createElement("p.muted", description)),
      createElement("audio", {
        controls: true,
        preload: "none",
        src: `web/examples/${fileName}`,
        "aria-label": LABEL_NAMES[label],
      }),
    ),
  );
  const startButton = createElement(
    "button.primary",
    { onclick: () => runQualificationTest(container, identity) },
    "Take the short test",
  );
  setChildren(
    container,
    errorMessage && createAlert(errorMessage),
    createElement("h2", "First, some examples"),
    createElement("p", "Set your volume so that the first is comfortable, and then leave it."),
    examples,
    startButton,
  );
  startButton.focus({ preventScroll: true });
}

async function runQualificationTest(container, identity) {
  const clips = shuffleItems(QUALIFICATION_CLIPS);
  let hasPassed = true;
  for (const [index, clip] of clips.entries()) {
    const { rating } = await new Promise((resolve) =>
      showRatingForm(container, {
        title: `Test clip ${index + 1} of ${clips.length}`,
        fetchWav: () => fetchBlob(`web/qualification/${clip.fileName}`),
        requiresLabels: false,
        onSubmit: resolve,
      }),
    );
    if (!clip.acceptedRatings.includes(rating)) hasPassed = false;
  }
  if (hasPassed) {
    sessionStorage.setItem("qualified", identity.rater);
    showNextClip(container, identity);
  } else {
    showExamples(
      container,
      identity,
      "That test was not passed. Check your headphones, and try again.",
    );
  }
}

function shuffleItems(items) {
  return items
    .map((item) => ({ item, sortKey: Math.random() }))
    .sort((first, second) => first.sortKey - second.sortKey)
    .map(({ item }) => item);
}

/**
 * Requests a ticket from the queue and shows its clip. Status 404 on the ticket means that it has
 * expired or that its call was deleted; the view then continues with a new ticket.
 * @param {HTMLElement} container
 * @param {RaterIdentity} identity
 * @param {Object} [progress]
 * @param {number} [progress.labelledCount] Clips whose feedback the server has accepted.
 * @param {number} [progress.skipCount] Clips skipped in a row because their audio returned 404.
 * @param {?string} [progress.errorMessage] Why the previous feedback was not stored.
 */
function showNextClip(
  container,
  identity,
  { labelledCount = 0, skipCount = 0, errorMessage = null } = {},
) {
  async function fetchClipWav(ticket) {
    try {
      return await fetchBlob(`queue/${ticket}`);
    } catch (error) {
      if (error.status === 404) skipClip(error);
      throw error;
    }
  }

  function skipClip(error) {
    if (skipCount < MAX_CONSECUTIVE_SKIPS) {
      showNextClip(container, identity, { labelledCount, skipCount: skipCount + 1, errorMessage });
      return;
    }
    const retry = () => showNextClip(container, identity, { labelledCount });
    const retryButton = createElement("button.primary", { onclick: retry }, "Try another clip");
    setChildren(container, createAlert(error.message), retryButton);
    retryButton.focus({ preventScroll: true });
  }

  async function submitFeedback(ticket, feedback) {
    try {
      await sendRequest(`queue/${ticket}`, { method: "POST", json: { ...identity, ...feedback } });
    } catch (error) {
      if (error.status !== 404) throw error;
      showNextClip(container, identity, {
        labelledCount,
        errorMessage: "The previous clip expired or was deleted, so its rating was not saved.",
      });
      return;
    }
    showNextClip(container, identity, { labelledCount: labelledCount + 1 });
  }

  renderAsync(container, async () => {
    const { ticket } = await fetchJson("queue", { query: identity });
    if (ticket) {
      showRatingForm(container, {
        title: `Clip ${labelledCount + 1}`,
        fetchWav: () => fetchClipWav(ticket),
        requiresLabels: true,
        onSubmit: (feedback) => submitFeedback(ticket, feedback),
      });
    } else {
      const summary = `You labelled ${labelledCount}. Come back when more calls are stored.`;
      setChildren(container, createEmptyState("Nothing is left to label", summary));
    }
    if (errorMessage) container.prepend(createAlert(errorMessage));
  });
}
