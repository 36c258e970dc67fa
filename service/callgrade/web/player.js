// The audio player of one channel: plots, a playhead and the browser's native controls.
import { drawSpectrogram, drawWaveform } from "./audio-plots.js";
import { createAlert } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { formatDuration } from "./formatting.js";

const SAMPLE_RATE_HZ = 16000;
const WAV_HEADER_BYTES = 44;
const AXIS_TICK_FRACTIONS = [0, 0.25, 0.5, 0.75, 1];
// Shorter audio has its axis in tenths of a second.
const MIN_MINUTE_AXIS_SECONDS = 20;
const loadedAudioElements = new Set();

/**
 * @typedef {Object} Player
 * @property {HTMLElement} element
 * @property {(startSeconds: number, endSeconds?: number) => Promise<void>} playInterval Plays to
 *   `endSeconds`, or to the end.
 * @property {() => void} togglePlayback Pauses or resumes; restarts if the audio has ended.
 * @property {() => boolean} hasPlayed Whether any part of the audio has been played.
 */

/**
 * Creates a player. Starting it pauses every other player.
 * @param {() => Promise<Blob>} fetchWav Returns 16 kHz, 16-bit mono WAV with a 44-byte header. It
 *   is called once, when the player becomes visible or is started, because a capture may have
 *   hundreds of channels. If it throws, the error replaces the player's content.
 * @param {Object} [options]
 * @param {number} [options.durationSeconds] Length of the time axis; the audio's by default.
 * @param {number} [options.offsetSeconds] Is added to the time axis labels; 0 by default.
 * @param {boolean} [options.showSpectrogram] True by default.
 * @returns {Player}
 */
export function createPlayer(
  fetchWav,
  { durationSeconds, offsetSeconds = 0, showSpectrogram = true } = {},
) {
  const audio = createElement("audio", { controls: true, onplay: handlePlay });
  const waveformCanvas = createCanvas("waveform", "Waveform");
  const spectrogramCanvas = showSpectrogram
    ? createCanvas("spectrogram", "Spectrogram, 0 to 8 kHz")
    : null;
  const playhead = createElement(".playhead");
  const plots = createElement(
    ".plots",
    { onclick: handlePlotClick },
    waveformCanvas,
    spectrogramCanvas,
    playhead,
  );
  const timeAxis = createElement(".x-axis");
  const element = createElement(".player", { "aria-busy": "true" }, plots, timeAxis, audio);
  let loadPromise = null;
  let audioDurationSeconds = 0;
  let stopTimeSeconds = Infinity;

  async function loadAudio() {
    const wav = await fetchWav();
    const samples = new Int16Array(await wav.arrayBuffer(), WAV_HEADER_BYTES);
    audioDurationSeconds = samples.length / SAMPLE_RATE_HZ;
    durationSeconds ??= audioDurationSeconds;
    const plotSampleCount = durationSeconds * SAMPLE_RATE_HZ;
    drawWaveform(waveformCanvas, samples, plotSampleCount);
    if (spectrogramCanvas) drawSpectrogram(spectrogramCanvas, samples, plotSampleCount);
    setChildren(timeAxis, createAxisTicks(offsetSeconds, durationSeconds));
    releaseDetachedAudio();
    loadedAudioElements.add(audio);
    audio.src = URL.createObjectURL(wav);
    element.removeAttribute("aria-busy");
  }

  function ensureLoaded() {
    loadPromise ??= loadAudio().catch((error) => setChildren(element, createAlert(error.message)));
    return loadPromise;
  }

  async function playInterval(startSeconds, endSeconds = Infinity) {
    await ensureLoaded();
    // The axis can outlast the audio, and play() at the end would restart from 0.
    if (startSeconds >= audioDurationSeconds) return;
    audio.currentTime = startSeconds;
    stopTimeSeconds = endSeconds;
    audio.play().catch(() => {}); // play() rejects if pause() is called before playback starts.
  }

  function togglePlayback() {
    if (audio.paused) {
      playInterval(audio.ended ? 0 : audio.currentTime);
    } else {
      audio.pause();
    }
  }

  function handlePlotClick(event) {
    playInterval((event.offsetX / event.target.clientWidth) * durationSeconds);
  }

  function handlePlay() {
    for (const otherAudio of loadedAudioElements) {
      if (otherAudio !== audio) otherAudio.pause();
    }
    updatePlayhead();
  }

  function updatePlayhead() {
    playhead.style.left = `${(100 * audio.currentTime) / durationSeconds}%`;
    if (audio.currentTime >= stopTimeSeconds) audio.pause();
    if (audio.paused) {
      stopTimeSeconds = Infinity;
    } else {
      requestAnimationFrame(updatePlayhead);
    }
  }

  const visibilityObserver = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) ensureLoaded();
  });
  visibilityObserver.observe(element);
  return { element, playInterval, togglePlayback, hasPlayed: () => audio.played.length > 0 };
}

function createCanvas(className, description) {
  return createElement(`canvas.${className}`, { role: "img", "aria-label": description });
}

function createAxisTicks(offsetSeconds, durationSeconds) {
  const usesMinutes = offsetSeconds + durationSeconds >= MIN_MINUTE_AXIS_SECONDS;
  return AXIS_TICK_FRACTIONS.map((fraction) => {
    const seconds = offsetSeconds + fraction * durationSeconds;
    return createElement("span", usesMinutes ? formatDuration(seconds) : `${seconds.toFixed(1)} s`);
  });
}

/** Revokes the object URLs of players that are no longer in the document, freeing their audio. */
function releaseDetachedAudio() {
  for (const audio of loadedAudioElements) {
    if (!audio.isConnected) {
      URL.revokeObjectURL(audio.src);
      loadedAudioElements.delete(audio);
    }
  }
}
