"""Resampling for the audio callback: a fixed number of samples in, a fixed number out.

soxr gives its output in bursts, tens of milliseconds late. Here each block maps to exactly one
block, so nothing queues, and the delay is the filter's alone.
"""

import numpy as np
from numpy.typing import NDArray

#: The filter reaches this many samples of the lower rate to each side, which is also its delay.
REACH = 16
# Half the gain at this share of the lower Nyquist frequency, and -60 dB from 1.05 of it.
CUTOFF, KAISER_BETA = 0.92, 6.0


class BlockResampler:
    """A windowed-sinc filter, written out as one matrix."""

    def __init__(self, in_samples: int, out_samples: int) -> None:
        self._same = in_samples == out_samples
        stride = max(in_samples / out_samples, 1)
        reach = 0 if self._same else int(np.ceil(REACH * stride))
        #: In blocks.
        self.delay = reach / in_samples
        self._held = np.zeros(2 * reach + in_samples, np.float32)
        centres = reach + np.arange(0 if self._same else out_samples) * in_samples / out_samples
        distances = (np.arange(len(self._held)) - centres[:, None]) / stride
        taper = np.i0(KAISER_BETA * np.sqrt(np.maximum(1 - (distances / REACH) ** 2, 0))) * (
            np.abs(distances) < REACH
        )
        taps = np.sinc(CUTOFF * distances) * taper
        self._matrix = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)

    def __call__(self, block: NDArray[np.int16]) -> NDArray[np.int16]:
        if self._same:
            return block
        self._held = np.concatenate([self._held[len(block) :], block], dtype=np.float32)
        # einsum, because BLAS may hand the product to other threads and wait for them.
        return np.asarray(
            np.rint(np.einsum("oi,i", self._matrix, self._held)).clip(-32768, 32767), np.int16
        )
