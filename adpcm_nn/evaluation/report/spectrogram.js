"use strict";

const RANGE_DB = 80;
// The top of the scale is never lower than this, so that near silence is drawn dark.
const LOWEST_TOP_DB = -30;
const WINDOW_S = 0.032;
const HOP_S = 0.012;
// Steps along the magma colour map, from weak to strong.
const SHADES = [[0, 0, 4], [81, 18, 124], [183, 55, 121], [252, 137, 97], [252, 253, 191]];

// The discrete Fourier transform of a power of two samples, as [real parts, imaginary parts].
// Each of Stockham's passes joins pairs of transforms into ones of twice the `size`.
function transform(samples) {
  const half = samples.length / 2;
  const blank = () => new Float64Array(samples.length);
  let [real, imaginary, nextReal, nextImaginary] = [Float64Array.from(samples), blank(), blank(), blank()];
  for (let size = 1; size <= half; size *= 2) {
    for (let bin = 0; bin < size; bin++) {
      const cos = Math.cos(Math.PI * bin / size);
      const sin = Math.sin(Math.PI * bin / size);
      for (let from = bin; from < half; from += size) {
        const to = 2 * from - bin;
        const turnedReal = real[from + half] * cos + imaginary[from + half] * sin;
        const turnedImaginary = imaginary[from + half] * cos - real[from + half] * sin;
        nextReal[to] = real[from] + turnedReal;
        nextImaginary[to] = imaginary[from] + turnedImaginary;
        nextReal[to + size] = real[from] - turnedReal;
        nextImaginary[to + size] = imaginary[from] - turnedImaginary;
      }
    }
    [real, imaginary, nextReal, nextImaginary] = [nextReal, nextImaginary, real, imaginary];
  }
  return [real, imaginary];
}

// For each moment, the power at each frequency in dB, where a full-scale tone is 0.
function spectra(samples, samplerate) {
  const length = 2 ** Math.floor(Math.log2(WINDOW_S * samplerate));
  const taper = Array.from({ length }, (_, n) => Math.sin(Math.PI * n / length) ** 2 * 4 / length);
  const columns = [];
  for (let start = 0; start + length <= samples.length; start += HOP_S * samplerate) {
    const [real, imaginary] = transform(taper.map((weight, n) => weight * samples[start + n]));
    const powers = real.slice(0, length / 2).map((part, bin) => part ** 2 + imaginary[bin] ** 2);
    columns.push(powers.map(power => 10 * Math.log10(power + 1e-20)));
  }
  return columns;
}

function topOfScale(columns) {
  return Math.max(LOWEST_TOP_DB, ...columns.map(column => Math.max(...column)));
}

function drawSpectra(canvas, columns, topDb) {
  canvas.width = columns.length;
  canvas.height = columns[0].length;
  const image = new ImageData(canvas.width, canvas.height);
  columns.forEach((column, x) => column.forEach((db, bin) => {
    const place = Math.min(Math.max(1 + (db - topDb) / RANGE_DB, 0), 0.999) * (SHADES.length - 1);
    const [below, above] = SHADES.slice(Math.floor(place));
    const colour = below.map((part, n) => part + (above[n] - part) * (place % 1));
    image.data.set([...colour, 255], 4 * ((canvas.height - 1 - bin) * canvas.width + x));
  }));
  canvas.getContext("2d").putImageData(image, 0, 0);
}
