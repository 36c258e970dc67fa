// Formats a measurement from the unit suffix of its name.

// A suffix precedes any shorter one that it ends with.
const UNIT_BY_SUFFIX = {
  _per_s: "/s",
  _ms: " ms",
  _s: " s",
  _dbfs: " dBFS",
  _db: " dB",
  _hz: " Hz",
  _fraction: "%",
  _percent: "%",
};
const DISPLAY_WORDS = new Map([
  ["snr", "SNR"],
  ["mos", "MOS"],
]);
const DISPLAY_NAMES = new Map([
  ["level_db", "Relative level"],
  ["e_model_mos", "E-model MOS"],
]);

/**
 * @param {string} name Such as "delay_ms". An unknown suffix stays in the name.
 * @param {number} value
 * @returns {[string, string]} The display name and the value, such as ["Delay", "250 ms"].
 */
export function formatMeasurement(name, value) {
  const suffix = Object.keys(UNIT_BY_SUFFIX).find((candidate) => name.endsWith(candidate)) ?? "";
  const words = name.slice(0, name.length - suffix.length).split("_");
  const text =
    DISPLAY_NAMES.get(name) ?? words.map((word) => DISPLAY_WORDS.get(word) ?? word).join(" ");
  const number = suffix === "_fraction" ? 100 * value : value;
  const rounded = Number(number.toFixed(Math.abs(number) < 10 ? 2 : 1));
  return [text[0].toUpperCase() + text.slice(1), `${rounded}${UNIT_BY_SUFFIX[suffix] ?? ""}`];
}
