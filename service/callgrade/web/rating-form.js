// The form in which a rater scores and labels one clip. Every control has a keyboard shortcut.
import { createAlert, createForm } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { LABEL_NAMES } from "./labels.js";
import { createPlayer } from "./player.js";

// Ratings 1 to 5 of ITU-T P.800.
const RATING_NAMES = ["Bad", "Poor", "Fair", "Good", "Excellent"];
const LABEL_SHORTCUTS = {
  background_noise: "n",
  reverberation: "r",
  speech_distortion: "d",
  low_volume: "l",
  no_impairment: "c",
};

/**
 * Replaces the children of `container` with a rating form, and focuses it.
 * @param {HTMLElement} container
 * @param {Object} options
 * @param {string} options.title
 * @param {() => Promise<Blob>} options.fetchWav Returns the clip, as for `createPlayer`.
 * @param {boolean} options.requiresLabels Whether to ask for labels as well as a rating.
 * @param {(feedback: {rating: number, labels: string[]}) => ?Promise<void>} options.onSubmit
 *   Receives valid feedback, with a rating from 1 to 5. If it throws, the form shows the error and
 *   can be submitted again.
 */
export function showRatingForm(container, { title, fetchWav, requiresLabels, onSubmit }) {
  const player = createPlayer(fetchWav, { showSpectrogram: false });
  const errorContainer = createElement("div");
  const submitButton = createElement("button.primary", "Next ", createElement("kbd", "enter"));

  function validateFeedback({ rating, labels }) {
    if (!player.hasPlayed()) throw new Error("Play the clip first.");
    if (!rating) throw new Error("Choose a quality from 1 to 5.");
    if (requiresLabels && labels.length === 0) {
      throw new Error("Select what you hear, or No impairment.");
    }
  }

  async function handleSubmit(formData) {
    const feedback = { rating: Number(formData.get("rating")), labels: formData.getAll("labels") };
    submitButton.disabled = true;
    try {
      validateFeedback(feedback);
      await onSubmit(feedback);
    } catch (error) {
      setChildren(errorContainer, createAlert(error.message));
      submitButton.disabled = false;
    }
  }

  function handleKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (key === "p") {
      player.togglePlayback();
    } else if (key === "enter" && event.target === form) {
      event.preventDefault(); // Otherwise the key also activates the button that is focused next.
      submitButton.click();
    } else {
      const controls = [...form.elements];
      controls.find((control) => control.getAttribute("aria-keyshortcuts") === key)?.click();
    }
  }

  const form = createForm(
    handleSubmit,
    createElement(
      ".title",
      createElement("h2", title),
      createElement("span.muted", createElement("kbd", "p"), " plays or pauses"),
    ),
    player.element,
    createRatingFieldset(),
    requiresLabels && createLabelFieldset(),
    errorContainer,
    submitButton,
  );
  form.onkeydown = handleKeyDown;
  form.tabIndex = -1;
  setChildren(container, form);
  form.focus({ preventScroll: true });
}

function createRatingFieldset() {
  const options = RATING_NAMES.map((text, index) => {
    const rating = index + 1;
    return createOption({ type: "radio", name: "rating", value: rating }, rating, text);
  });
  return createElement("fieldset", createElement("legend", "How good is the sound?"), options);
}

function createLabelFieldset() {
  const options = Object.entries(LABEL_NAMES).map(([label, text]) =>
    createOption({ type: "checkbox", name: "labels", value: label }, LABEL_SHORTCUTS[label], text),
  );
  const fieldset = createElement("fieldset", createElement("legend", "What do you hear?"), options);
  // "No impairment" and the impairments are mutually exclusive.
  const isImpairment = (checkbox) => checkbox.value !== "no_impairment";
  fieldset.onchange = ({ target: changedCheckbox }) => {
    for (const checkbox of fieldset.elements) {
      if (isImpairment(checkbox) !== isImpairment(changedCheckbox)) checkbox.checked = false;
    }
  };
  return fieldset;
}

function createOption(inputAttributes, shortcut, text) {
  const input = createElement("input", { ...inputAttributes, "aria-keyshortcuts": shortcut });
  return createElement("label.option", input, createElement("kbd", shortcut), text);
}
