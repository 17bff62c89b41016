"""The enhancer's loop over one block: a correction from each frame, overlapped and added."""

import math
from collections.abc import Callable
from typing import Any

from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import store, vector, window
from adpcm_nn.kernels.records import Record
from adpcm_nn.playback.enhancer.fourier import SIGNALS
from adpcm_nn.playback.enhancer.frame import (
    EMPHASIS,
    SCALE,
    SOUND,
    STEP,
    TRACKS,
    best_lag,
    copy_frame,
    make_up_future,
)
from adpcm_nn.playback.enhancer.network import PARTS, find_gains, remember, summarise
from adpcm_nn.playback.enhancer.views import (
    HANN_POWER,
    describe_bins,
    describe_step,
    mix,
    synthesise,
    take_views,
)

#: The columns of a block's workspace after its tracks: the sum of the frames' corrections, the sum
#: of their windows, and how much of the correction each sample may take.
CORRECTION, COVER, SHARE = range(TRACKS, COLUMNS := TRACKS + 3)
#: A frame's correction is spread over this many hops.
SPREAD_HOPS = 2.4
#: The correction fades out between these ratios of the scale to the step. They are those of
#: about 3.3 and 3.9 bits a sample, where the noise is no longer heard.
FULL_RATIO, NO_RATIO = 2.0, 3.0
#: A hop whose samples average no more than this is digital silence, perhaps with a stray 1.
SILENCE = 0.125


@kernel
def _lay_out(constants: Record, state: Record, pcm: Any, step: Any, scale: Any, work: Any) -> None:
    """Put a window's length of the past in `work`, then the block; and keep its end."""
    length = constants.length
    for index in range(length):
        store(work[index], 0, window(state.past[index], 0, TRACKS))
    for index in range(len(pcm)):
        last = work[length + index - 1]
        sound = pcm[index]
        bright = sound - EMPHASIS * last[SOUND]
        # The correction is zero at both ends, so blocks join without a click.
        edge = index if 2 * index < len(pcm) else len(pcm) - 1 - index
        share = clamp((edge + 0.5) / constants.fade, 0.0, 1.0)
        row = vector(last, (sound, bright, step[index], scale[index], 0, 0, share))
        if not step[index] > 0.0:
            row = vector(last, (sound, bright, last[STEP], last[SCALE], 0, 0, 0))
        store(work[length + index], 0, row)
    for index in range(length):
        store(state.past, index, window(work[len(pcm) + index], 0, TRACKS))


@kernel
def _strength(hop: Any) -> float:
    """How much of its frame's correction a hop takes. In digital silence it takes none at all."""
    sound = step = scale = 0.0
    for index in range(len(hop)):
        sound += abs(hop[index, SOUND]) * hop[index, SHARE]
        # The first half may open a packet, where the scale is high for want of a past.
        if index >= len(hop) // 2:
            step += hop[index, STEP]
            scale += hop[index, SCALE]
    if sound > SILENCE * len(hop):
        return clamp((NO_RATIO - scale / step) / (NO_RATIO - FULL_RATIO), 0.0, 1.0)
    for index in range(len(hop)):
        hop[index, SHARE] = 0.0
    return 0.0


@kernel
def _correct_frame(constants: Record, state: Record, work: Any, centre: int, column: int) -> float:
    """Mix the correction of the frame at `centre` into `column`. Return its unit."""
    frame = state.frame
    network = state.network
    length = constants.length
    known = min(len(work) - centre + length, 2 * length + constants.fade)
    copy_frame(frame, work[centre - length :], min(known, 2 * length))
    middle = 3 * length // 4
    latest = min(middle, known - length // 2)
    back, back_likeness = best_lag(frame, length, latest, -1)
    make_up_future(frame, length, known, constants.fade, back)
    ahead, ahead_likeness = best_lag(frame, length, middle, 1)
    power = describe_step(constants.views, frame, length, network.cues)
    made_up = clamp(2.0 - known / length, 0.0, 1.0)
    missing = clamp(2.0 - (state.age + centre) / length, 0.0, 1.0)
    lags = (4 * back / length, 4 * ahead / length, back_likeness, ahead_likeness)
    cues = vector(network.cues, (*lags, made_up, missing, constants.rate_octaves))
    store(network.cues, 2 * PARTS, cues)
    take_views(constants.views, state.views, frame, length, back, ahead, power)
    describe_bins(constants.fourier, state.views, length, network.inputs[:])
    summarise(constants.weights, network, length // 2)
    remember(constants.weights, network)
    find_gains(constants.weights, network, length // 2)
    mix(constants.fourier, state.views, length, network.gains, column)
    return math.sqrt(HANN_POWER * length * power)


@kernel
def _overlap(constants: Record, state: Record, work: Any, column: int) -> None:
    """Add a frame's correction to `work`, which starts where its window does."""
    gain = state.gains[column]
    for index in range(constants.margin, min(constants.length - constants.margin, len(work))):
        spread = constants.spread[index]
        work[index, CORRECTION] += gain * spread * state.views.samples[index, column]
        work[index, COVER] += spread * constants.views.windows[index, 0]


def block_loop() -> Callable[..., None]:
    """The loop. `work` has `COLUMNS` columns, and is a window longer than the block."""

    def enhance_block(
        tables: Any, states: Any, pcm: Any, step: Any, scale: Any, work: Any, enhanced: Any
    ) -> None:
        constants = tables[0]
        state = states[0]
        length = constants.length
        _lay_out(constants, state, pcm, step, scale, work)
        frames = (len(pcm) + constants.hop // 2) // constants.hop or 1
        # One transform turns as many frames into samples as it has columns.
        for first in range(0, frames, SIGNALS):
            columns = min(SIGNALS, frames - first)
            for column in range(columns):
                start = length + (first + column) * len(pcm) // frames
                end = length + (first + column + 1) * len(pcm) // frames
                centre = (start + end) // 2
                gain = _strength(work[start:end])
                if gain > 0.0:
                    gain *= _correct_frame(constants, state, work, centre, column)
                state.gains[column] = gain
                state.centres[column] = centre
            synthesise(constants.fourier, state.views, length)
            for column in range(columns):
                _overlap(constants, state, work[state.centres[column] - length // 2 :], column)
        for index in range(len(pcm)):
            row = work[length + index]
            sample = row[SOUND] + row[SHARE] * row[CORRECTION] / row[COVER]
            enhanced[index] = math.floor(clamp(sample, -32768.0, 32767.0) + 0.5)
        state.age += len(pcm)

    return enhance_block
