// One track of a leg's timeline: the intervals of a finding, or those of speech.
import { createElement } from "./dom.js";
import { formatTimeRange } from "./formatting.js";

/** @typedef {{start_s: number, end_s: number}} Interval On the verdict's clock. */

/**
 * Creates a track. It is a single tab stop, and the arrow keys move between its intervals.
 * @param {Object} track
 * @param {string} track.title
 * @param {string} [track.findingType] Sets the colour. Omitted for speech.
 * @param {Interval[]} track.intervals They are clipped to `axis`.
 * @param {Interval} track.axis The time that the track's width spans.
 * @param {(interval: Interval) => boolean} track.canPlay
 * @param {(interval: Interval) => void} track.play
 * @returns {?HTMLElement} Null if no interval overlaps `axis`.
 */
export function createTrack({ title, findingType, intervals, axis, canPlay, play }) {
  const getFraction = (seconds) =>
    (Math.max(seconds, axis.start_s) - axis.start_s) / (axis.end_s - axis.start_s);
  const visibleIntervals = intervals.filter((interval) => interval.end_s > axis.start_s);
  if (visibleIntervals.length === 0) return null;

  const elements = visibleIntervals.map((interval) => {
    const leftFraction = getFraction(interval.start_s);
    const widthFraction = getFraction(interval.end_s) - leftFraction;
    const description = `${title}, ${formatTimeRange(interval)}`;
    const attributes = {
      style: { left: `${100 * leftFraction}%`, width: `${100 * widthFraction}%` },
      title: description,
      "data-finding": findingType,
    };
    if (!canPlay(interval)) {
      return createElement("span.segment", { ...attributes, role: "img" });
    }
    return createElement("button.segment", {
      ...attributes,
      "aria-label": `Play ${description}`,
      tabindex: -1,
      onclick: () => play(interval),
    });
  });
  const buttons = elements.filter((element) => element.matches("button"));
  buttons[0]?.setAttribute("tabindex", 0);

  function handleKeyDown({ key, target }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) buttons[buttons.indexOf(target) + step]?.focus();
  }

  return createElement(
    ".track",
    createElement("span.track-title", title),
    createElement(
      ".timeline",
      { role: "toolbar", "aria-label": `${title} timeline`, onkeydown: handleKeyDown },
      elements,
    ),
  );
}
