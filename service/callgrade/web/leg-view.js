// One channel of a verdict: its timeline, audio player, packet statistics and class probabilities.
import { createDescriptionList } from "./components.js";
import { createElement } from "./dom.js";
import {
  createFindingBadges,
  createNoFindingsBadge,
  formatLeg,
  getDefinition,
} from "./findings.js";
import { formatDuration, formatPercent } from "./formatting.js";
import { LABEL_NAMES, createBadge } from "./labels.js";
import { formatMeasurement } from "./measurements.js";
import { createPlayer } from "./player.js";
import { createTrack } from "./timeline.js";

/** @import { Interval } from "./timeline.js" */

const DECODED_STATUSES = ["ok", "no_speech"];
// Played on each side of a finding's interval, because a dropout alone is only silence.
const FINDING_CONTEXT_SECONDS = 0.5;
// Every other numeric field of `rtp` is shown as a measurement.
const DESCRIBED_RTP_FIELDS = ["ssrc", "call", "start_s", "duration_s", "packets", "lost"];

/**
 * @typedef {Object} Leg
 * @property {HTMLElement} element
 * @property {(interval: Interval) => boolean} canPlay Whether the leg has audio in `interval`.
 * @property {(interval: Interval) => void} playFinding Plays `interval` with some context.
 */

/**
 * Creates the section of one channel.
 * @param {Object} channel An item of `verdict.channels`.
 * @param {Object} verdict
 * @param {import("./findings.js").Catalog} catalog
 * @param {Object<string, string>} advice The response of GET /advice.
 * @param {(channel: Object) => Promise<Blob>} fetchWav Returns the channel's audio.
 * @returns {Leg}
 */
export function createLeg(channel, verdict, catalog, advice, fetchWav) {
  const findings = verdict.findings.filter((finding) => finding.channel === channel.channel);
  // Findings are on the verdict's clock; a stream's audio and segments start at `offsetSeconds`.
  const offsetSeconds = channel.rtp?.start_s ?? 0;
  const audioEndSeconds = offsetSeconds + (channel.rtp?.duration_s ?? verdict.duration_s);
  // A finding can outlast the audio, as when a stream stops in mid-call.
  const findingEndsSeconds = findings.map((finding) => finding.intervals.at(-1)?.end_s ?? 0);
  const axis = { start_s: offsetSeconds, end_s: Math.max(audioEndSeconds, ...findingEndsSeconds) };
  // Only the channels of a stored call have `has_audio`.
  const isAudioMissing = channel.has_audio === false;
  const hasAudio = DECODED_STATUSES.includes(channel.status) && !isAudioMissing;
  const playerOptions = { durationSeconds: axis.end_s - axis.start_s, offsetSeconds };
  const player = hasAudio ? createPlayer(() => fetchWav(channel), playerOptions) : null;

  function canPlay(interval) {
    return hasAudio && interval.start_s < audioEndSeconds && interval.end_s > offsetSeconds;
  }

  function play(interval, contextSeconds = 0) {
    const startSeconds = Math.max(interval.start_s - offsetSeconds - contextSeconds, 0);
    player.playInterval(startSeconds, interval.end_s - offsetSeconds + contextSeconds);
  }

  const playFinding = (interval) => play(interval, FINDING_CONTEXT_SECONDS);
  const findingTracks = findings.map(({ type, intervals }) => {
    const { title } = getDefinition(catalog, type);
    return createTrack({ title, findingType: type, intervals, axis, canPlay, play: playFinding });
  });
  const speechIntervals = channel.segments.map((segment) => ({
    start_s: offsetSeconds + segment.start_s,
    end_s: offsetSeconds + segment.end_s,
  }));
  // The advice of a packet_loss finding already names the network.
  const hasPacketLoss = findings.some((finding) => finding.type === "packet_loss");
  const originAdvice = !hasPacketLoss && advice[channel.rtp?.distortion_origin];
  const element = createElement(
    "section.leg",
    createElement(
      ".leg-audio",
      createLegTitle(channel, findings, catalog),
      channel.rtp && createElement("p.muted", describeRtpStream(channel.rtp)),
      channel.rtp && createDescriptionList(listRtpMeasurements(channel.rtp)),
      findingTracks,
      createTrack({ title: "Speech", intervals: speechIntervals, axis, canPlay, play }),
      isAudioMissing && createElement("p.muted", "Its audio is not stored."),
      player?.element,
    ),
    createElement(
      ".measurements",
      channel.label && createClassPanel(channel),
      originAdvice && createElement("p.note", originAdvice),
    ),
  );
  return { element, canPlay, playFinding };
}

function createLegTitle(channel, findings, catalog) {
  const badges =
    findings.length === 0
      ? createNoFindingsBadge(channel.status)
      : [createFindingBadges(catalog, findings), !channel.label && createBadge(channel.status)];
  return createElement(".title", createElement("h3", formatLeg(channel)), badges);
}

function createClassPanel(channel) {
  const probabilityBars = Object.entries(channel.probabilities).map(([label, probability]) =>
    createProbabilityBar(label, probability),
  );
  return [
    createElement("h4", "Class probabilities"),
    probabilityBars,
    createDescriptionList([
      ["Level", `${channel.speech_level_dbfs.toFixed(0)} dBFS`],
      ["SNR", `${channel.snr_db.toFixed(0)} dB`],
      ["Speech", formatDuration(channel.speech_s)],
    ]),
  ];
}

/** `no_impairment` excludes only the other four classes, so it is not named or coloured as fine. */
function createProbabilityBar(label, probability) {
  const isImpairment = label !== "no_impairment";
  const style = { width: `${100 * probability}%` };
  return createElement(
    ".probability",
    createElement("span", isImpairment ? LABEL_NAMES[label] : "None of these four"),
    createElement(".meter", createElement(isImpairment ? `.${label}` : ".neutral", { style })),
    createElement("span", formatPercent(probability)),
  );
}

function describeRtpStream(rtp) {
  return [
    rtp.call_id ? `Call ${rtp.call} (${rtp.call_id})` : `Call ${rtp.call}`,
    `${rtp.source} → ${rtp.destination}`,
    rtp.codec,
    `${rtp.packets} packets, ${rtp.lost} lost`,
  ].join(" · ");
}

function listRtpMeasurements(rtp) {
  return Object.entries(rtp)
    .filter(([name, value]) => typeof value === "number" && !DESCRIBED_RTP_FIELDS.includes(name))
    .map(([name, value]) => formatMeasurement(name, value));
}
