// The power spectrum of one STFT frame. The Web Audio API exposes its FFT only during rendering.

export const FFT_SIZE = 512;
export const BIN_COUNT = FFT_SIZE / 2;
/** The magnitude of a 16-bit sample at 0 dBFS. */
export const PCM_FULL_SCALE = 32768;

const ANGLES = Float32Array.from(
  { length: FFT_SIZE },
  (_, index) => (2 * Math.PI * index) / FFT_SIZE,
);
const COSINES = ANGLES.map(Math.cos);
const SINES = ANGLES.map(Math.sin);
const BIT_REVERSED_INDICES = Array.from({ length: FFT_SIZE }, (_, index) => reverseBits(index));

/**
 * Adds the power spectrum of one Hann-windowed STFT frame to `powerSums`, in place.
 * @param {Float32Array} powerSums [BIN_COUNT]. A full-scale sine adds 1 to its bin.
 * @param {Int16Array} samples Indices outside the array are read as 0.
 * @param {number} startIndex Index in `samples` of the first of FFT_SIZE samples.
 */
export function addPowerSpectrum(powerSums, samples, startIndex) {
  const real = new Float32Array(FFT_SIZE);
  const imaginary = new Float32Array(FFT_SIZE);
  for (let offset = 0; offset < FFT_SIZE; offset++) {
    const sample = (samples[startIndex + offset] ?? 0) / PCM_FULL_SCALE;
    const windowWeight = (1 - COSINES[offset]) / BIN_COUNT;
    real[BIT_REVERSED_INDICES[offset]] = sample * windowWeight;
  }
  applyButterflies(real, imaginary);
  for (let bin = 0; bin < BIN_COUNT; bin++) {
    powerSums[bin] += real[bin] ** 2 + imaginary[bin] ** 2;
  }
}

/** Computes an in-place radix-2 FFT of input that is in bit-reversed order. */
function applyButterflies(real, imaginary) {
  for (let halfSize = 1; halfSize < FFT_SIZE; halfSize *= 2) {
    const twiddleStride = BIN_COUNT / halfSize;
    for (let blockStart = 0; blockStart < FFT_SIZE; blockStart += 2 * halfSize) {
      for (let offset = 0; offset < halfSize; offset++) {
        const evenIndex = blockStart + offset;
        const oddIndex = evenIndex + halfSize;
        const cosine = COSINES[offset * twiddleStride];
        const sine = SINES[offset * twiddleStride];
        const productReal = real[oddIndex] * cosine + imaginary[oddIndex] * sine;
        const productImaginary = imaginary[oddIndex] * cosine - real[oddIndex] * sine;
        real[oddIndex] = real[evenIndex] - productReal;
        imaginary[oddIndex] = imaginary[evenIndex] - productImaginary;
        real[evenIndex] += productReal;
        imaginary[evenIndex] += productImaginary;
      }
    }
  }
}

function reverseBits(index) {
  const bits = index.toString(2).padStart(Math.log2(FFT_SIZE), "0");
  return parseInt([...bits].reverse().join(""), 2);
}
