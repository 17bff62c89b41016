"""The encoder's plain loop: each sample takes the nearest code, and no later sample is seen."""

from functools import cache

from adpcm_nn.codecs.adpcm.decoding_loop import Array, FrameLoop
from adpcm_nn.codecs.adpcm.lockstep import lockstep, to_pcm
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.adpcm.trace import Hook
from adpcm_nn.encoding.strategy import Strategy


@cache
def greedy_loop(scheme: Scheme, strategy: Strategy, hook: Hook | None) -> FrameLoop:
    start, expect, advance, _ = lockstep(scheme)
    quantize = scheme.rate.rule.method("quantize")
    start_writing, write, finish_writing, bits_so_far = map(
        scheme.rate.method, ("start_writing", "write", "finish_writing", "bits_so_far")
    )
    side_due, write_side, apply_side = map(
        scheme.rate.method, ("side_due", "write_side", "apply_side")
    )
    choose_side, close_frame = map(strategy.control.method, ("choose_side", "close_frame"))
    shape, remember, listen = map(strategy.shaper.method, ("target", "remember", "listen"))

    def encode_frame(
        constants: Array,
        states: Array,
        key_level: float,
        cues: Array,
        samples: Array,
        data: Array,
        pcm: Array,
        log: Array,
    ) -> int:
        parts = constants[0]
        channel = states[0]
        shared = channel.shared
        if key_level:
            start(parts, shared, key_level)
        start_writing(parts.rate, channel.rate, data, shared.rule, key_level > 0.0, cues)
        logged_bits = 0.0
        for index in range(len(pcm)):
            if side_due(parts.rate, channel.rate):
                bits = bits_so_far(parts.rate, channel.rate, True)
                side = choose_side(parts.control, channel.control, shared.rule, bits, cues)
                write_side(parts.rate, channel.rate, data, side)
                apply_side(parts.rate, shared.rule, side)
            expect(parts, shared)
            sample = float(samples[index])
            target = shape(parts.shaper, channel.shaper, channel.errors, sample)
            code = quantize(parts.rule, shared.rule, target - shared.prediction)
            write(parts.rate, channel.rate, data, shared.rule, code)
            if hook is not None:
                bits = bits_so_far(parts.rate, channel.rate, True)
                hook(log[index], shared, code, bits - logged_bits, target)
                logged_bits = bits
            reconstructed = advance(parts, shared, code)
            pcm[index] = to_pcm(reconstructed)
            remember(parts.shaper, channel.errors, reconstructed - target, shared.step)
            listen(parts.shaper, channel.shaper, sample)
        size: int = finish_writing(parts.rate, channel.rate, data, shared.rule)
        close_frame(parts.control, channel.control, 8.0 * size)
        return size

    return encode_frame
