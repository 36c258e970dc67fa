// Waveform and spectrogram plots. The spectrogram's cost is bounded by its width in pixels, not by
// the duration of the audio.
import { BIN_COUNT, FFT_SIZE, PCM_FULL_SCALE, addPowerSpectrum } from "./fft.js";

const COLUMN_COUNT = 1100;
const WAVEFORM_HEIGHT_PX = 120;
const WAVEFORM_COLOR = "#6f88b8";
const MAX_STFT_FRAMES_PER_COLUMN = 4;
const MIN_POWER_DB = -95;
const MAX_POWER_DB = -25;
// RGB stops, evenly spaced from MIN_POWER_DB to MAX_POWER_DB.
const COLOR_MAP = [
  [8, 10, 28],
  [52, 28, 110],
  [160, 48, 120],
  [246, 124, 84],
  [252, 240, 180],
];
const BYTES_PER_PIXEL = 4;

/**
 * Draws each column's peak amplitude on a square-root scale, which keeps low levels visible.
 * @param {HTMLCanvasElement} canvas Is resized.
 * @param {Int16Array} samples Mono audio.
 * @param {number} plotSampleCount Samples that the width spans; may exceed `samples.length`.
 */
export function drawWaveform(canvas, samples, plotSampleCount) {
  canvas.width = COLUMN_COUNT;
  canvas.height = WAVEFORM_HEIGHT_PX;
  const context = canvas.getContext("2d");
  context.fillStyle = WAVEFORM_COLOR;
  for (let column = 0; column < COLUMN_COUNT; column++) {
    const columnSamples = samples.subarray(
      getSampleIndex(column, plotSampleCount),
      getSampleIndex(column + 1, plotSampleCount),
    );
    let peak = 0;
    for (let index = 0; index < columnSamples.length; index++) {
      peak = Math.max(peak, Math.abs(columnSamples[index]));
    }
    const height = Math.max(Math.sqrt(peak / PCM_FULL_SCALE) * canvas.height, 1);
    context.fillRect(column, (canvas.height - height) / 2, 1, height);
  }
}

/**
 * Draws a spectrogram from 0 Hz (bottom) to half the sample rate (top).
 * @param {HTMLCanvasElement} canvas Is resized.
 * @param {Int16Array} samples Mono audio.
 * @param {number} plotSampleCount Samples that the width spans; may exceed `samples.length`.
 */
export function drawSpectrogram(canvas, samples, plotSampleCount) {
  canvas.width = COLUMN_COUNT;
  canvas.height = BIN_COUNT;
  const image = new ImageData(COLUMN_COUNT, BIN_COUNT);
  const samplesPerColumn = plotSampleCount / COLUMN_COUNT;
  const stftFrameCount = Math.min(
    Math.ceil(samplesPerColumn / FFT_SIZE),
    MAX_STFT_FRAMES_PER_COLUMN,
  );
  for (let column = 0; column < COLUMN_COUNT; column++) {
    const powerSums = new Float32Array(BIN_COUNT);
    for (let frameIndex = 0; frameIndex < stftFrameCount; frameIndex++) {
      const centerIndex = getSampleIndex(column + frameIndex / stftFrameCount, plotSampleCount);
      addPowerSpectrum(powerSums, samples, centerIndex - FFT_SIZE / 2);
    }
    for (let bin = 0; bin < BIN_COUNT; bin++) {
      const row = BIN_COUNT - 1 - bin;
      const powerDb = 10 * Math.log10(powerSums[bin] / stftFrameCount);
      setPixelColor(image.data, BYTES_PER_PIXEL * (row * COLUMN_COUNT + column), powerDb);
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Returns the index of the sample at `column`, which may be fractional. */
function getSampleIndex(column, plotSampleCount) {
  return Math.floor((column * plotSampleCount) / COLUMN_COUNT);
}

/** Writes the opaque RGBA colour for `powerDb`, interpolated linearly in COLOR_MAP. */
function setPixelColor(pixels, byteOffset, powerDb) {
  const intensity = (powerDb - MIN_POWER_DB) / (MAX_POWER_DB - MIN_POWER_DB);
  // Clamped below 1, so that an upper stop always exists.
  const position = Math.min(Math.max(intensity, 0), 0.999) * (COLOR_MAP.length - 1);
  const stopIndex = Math.floor(position);
  const lowerStop = COLOR_MAP[stopIndex];
  const upperStop = COLOR_MAP[stopIndex + 1];
  for (let component = 0; component < 3; component++) {
    const difference = upperStop[component] - lowerStop[component];
    pixels[byteOffset + component] = lowerStop[component] + difference * (position - stopIndex);
  }
  pixels[byteOffset + 3] = 255;
}
