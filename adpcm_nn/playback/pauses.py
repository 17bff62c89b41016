"""A frame's audio as it is heard, with comfort noise in its pauses."""

from collections.abc import Sequence

from adpcm_nn.codecs.adpcm.layouts import Pause, assemble
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.comfort_noise import ComfortNoise


def frame_audio(frame: Frame, coded: Sequence[Pcm]) -> Pcm:
    """Of shape (n, channels), from the samples that each channel coded."""

    def noise(channel: int, pause: Pause) -> Pcm:
        # The generator's near seeds give related noise, so they are spread out.
        seed = hash((frame.number * len(coded) + channel, pause.start))
        return ComfortNoise(seed).generate(pause.noise, pause.stop - pause.start)

    return assemble([track.layout for track in frame.tracks], coded, frame.length, noise)
