// Display names of labels and statuses. style.css gives each a colour and a pattern under the same
// name, so that colour is never the only distinction.
import { createElement } from "./dom.js";

export const LABEL_NAMES = {
  background_noise: "Background noise",
  reverberation: "Reverberation",
  speech_distortion: "Speech distortion",
  low_volume: "Low volume",
  no_impairment: "No impairment",
};

/** The labels, and the statuses that are shown in place of a label. */
export const DISPLAY_NAMES = {
  ...LABEL_NAMES,
  no_speech: "No speech",
  encrypted: "Encrypted",
  unknown_codec: "Unknown codec",
  truncated: "Truncated packets",
};

/**
 * Creates a colour swatch followed by the display name.
 * @param {string} labelOrStatus A key of `DISPLAY_NAMES`.
 * @returns {HTMLElement}
 */
export function createBadge(labelOrStatus) {
  const swatch = createElement(`span.swatch.${labelOrStatus}`);
  return createElement("span.badge", swatch, DISPLAY_NAMES[labelOrStatus]);
}
