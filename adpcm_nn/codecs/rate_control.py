"""One-pass rate control, in the encoder only: picks the gain of the variable-rate step law.

Quality is steadiest when the step keeps one relation to the speaker's level, so the control
tracks that level and leans only gently against the bits it has overspent.
"""

from adpcm_nn.codecs.side_information import HIGHEST_GAIN, LOWEST_GAIN, gain_period
from adpcm_nn.codecs.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

TUNE = dict(base=1.65, per_bit=1.1, decay=0.25, attack=0.5, lean=0.5, cubic=0.4, integral=0.05, margin=5.0, margin_s=2.0, credit=1.5)


def controller(bits_per_sample: float, samplerate: int) -> Fields:
    """A control that aims at `bits_per_sample` of payload."""
    period = gain_period(samplerate)
    return {
        **TUNE,
        "bits_per_sample": bits_per_sample,
        "bits_per_second": bits_per_sample * samplerate,
        "period_s": period / samplerate,
        "debt_s": 0.0,
        "bias": 0.0,
        "peak": -5.0,
        "floor": 20.0,
        "age_s": 0.0,
        "counted_bits": 0.0,
        "gain": 0,
    }


@kernel
def charge(state: Record, frame_bits: float) -> None:
    """Count the bits of the current frame, `frame_bits` so far, that are not yet counted."""
    state.debt_s += (frame_bits - state.counted_bits) / state.bits_per_second
    state.counted_bits = frame_bits


@kernel
def choose_gain(state: Record, loudness: float, companding: float) -> int:
    """The gain for the next period, given the step rule's loudness now."""
    if state.age_s == 0.0:
        state.peak = loudness
    elif state.age_s <= state.period_s:
        state.peak = state.floor = loudness
    else:
        state.floor = min(state.floor, loudness)
    state.peak += max(state.attack * (loudness - state.peak), -state.decay * state.period_s)
    doubt = state.margin * max(1.0 - state.age_s / state.margin_s, 0.0)
    level = max(state.peak, min(state.floor, state.peak) + doubt)
    state.age_s += state.period_s

    debt = max(state.debt_s, -state.credit)
    state.debt_s = debt - state.period_s
    state.bias = clamp(state.bias + state.integral * debt * state.period_s, -1.0, 4.0)
    excess = max(debt, 0.0)
    correction = state.bias + state.lean * debt + state.cubic * excess * excess * excess
    octaves = state.base - state.per_bit * state.bits_per_sample + (1.0 - companding) * level + correction
    wanted = clamp(GAIN_STEPS_PER_OCTAVE * octaves, LOWEST_GAIN, HIGHEST_GAIN)
    if abs(wanted - state.gain) > 0.75:  # Each change costs bits, so small wobbles are ignored.
        state.gain = int(wanted - LOWEST_GAIN + 0.5) + LOWEST_GAIN
    return int(state.gain)
