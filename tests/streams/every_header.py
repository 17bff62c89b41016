"""Runs every stage over the range of rates, channels and lengths that a header allows.

test_any_header.py runs this with bounds checks on, which must be set before anything is compiled.
"""

import numpy as np

import adpcm_nn
from adpcm_nn.codecs.adpcm.layouts import Layout, Pause
from adpcm_nn.codecs.adpcm.top_band import Top
from adpcm_nn.codecs.container import header as limits
from adpcm_nn.codecs.container.frames import End, Frame, Track, audio_check, pack_end, pack_frame
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.predictors.gru.model import shipped_model

RATES = [1, 2, 7, 100, 199, 250, 999, 1000, 1001, 6000, 7999, 8000, 8001, 11025, 13999, 24000]
RATES += [24001, 44100, 44101, 96000, 384000, 1_000_003, 3_999_999, 4_000_000]
CHANNELS = [1, 1, 1, 2, 2, 3, 64, 1024]


def sound(random, length, channels):
    tone = 9000 * np.sin(random.uniform(0, 3) * np.arange(length))
    pieces = [tone, random.normal(0, 30, length), random.choice([-32768, 32767], length), 0 * tone]
    return np.stack([pieces[random.integers(4)] for _ in range(channels)], 1).astype(np.int16)


def ours(random, samplerate, channels):
    """What the encoder writes decodes to its own reconstruction."""
    pcm = sound(random, int(random.choice([0, 1, 63, 65, 700, 20_000])) // channels, channels)
    modes = [{}, {"lossless": True}, {"bits": 3}, {"dtx": samplerate >= 8000}, {"band": 4000}]
    options = {"key_interval": random.choice([0, 1, 300 / samplerate]), **random.choice(modes)}
    try:
        encoder = adpcm_nn.Encoder(samplerate, channels=channels, **options)
    except adpcm_nn.OptionError as error:
        assert "raise the bitrate or the key interval" in str(error)
        return ours(random, samplerate, channels)
    data, most = encoder.encode(pcm), encoder.reconstructed
    data += encoder.flush()
    decoded = adpcm_nn.decode(data, enhance=False)[0].reshape(pcm.shape)
    assert np.array_equal(decoded, np.concatenate([most, encoder.reconstructed]))
    return data, len(pcm)


def anothers(random, samplerate, channels):
    """A stream that our encoder would not write: any coded rate and frame length, all pauses."""
    narrowed = int(random.integers(8000, min(samplerate, 30_000))) if samplerate > 8000 else None
    longest = min(limits.longest_frame(narrowed or samplerate, channels), 4000 // channels)
    size = int(random.choice([1, 2, max(longest, 1)]))
    top = Top(int(random.integers(1, 9)), int(random.choice([16, 160, 10**6])))
    header = Header(
        samplerate, channels, size, int(random.integers(3)), "learned", None, "gru",
        shipped_model().hash, narrowed_rate=narrowed, has_layouts=True, enhance=True,
        top=top if narrowed else None,
    )  # fmt: skip
    data, check = header.pack(), audio_check([])
    for number in range(4):
        layout = Layout(pauses=(Pause(0, size, random.bytes(random.integers(33))),))
        level = int(random.integers(256)) if header.is_key(number) else None
        track = Track(level, layout, b"", random.bytes(random.integers(40)))
        data += pack_frame(header, Frame(number, size, check, [track] * channels))
    length = header.output_length(4 * size)
    return data + pack_end(header, End(4 * size, length)), length


def main():
    random = np.random.default_rng(0)
    for samplerate in RATES:
        for write in (ours, ours, anothers):
            channels = int(random.choice(CHANNELS))
            print(write.__name__, samplerate, channels, flush=True)
            data, length = write(random, samplerate, channels)
            assert len(adpcm_nn.decode(data)[0]) == length
            damaged = bytearray(data)
            damaged[len(data) * 2 // 3] ^= 1
            start = random.uniform(0, length) / samplerate
            assert len(adpcm_nn.decode(damaged, conceal=True)[0]) == length
            part = adpcm_nn.decode(damaged, conceal=True, start=start, duration=9 / samplerate)[0]
            assert len(part) <= 9
    print("no fault")


if __name__ == "__main__":
    main()
