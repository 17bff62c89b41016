"""How an encoder cuts a stream into frames, and the frames into runs that threads can share.

A run is the key intervals of about a second. One coder takes it from start to end, so that rate
control has time to work. It depends on the input alone, and not on other runs.
"""

import math
from dataclasses import dataclass

from adpcm_nn.codecs.container.header import SHORTEST_FRAME_SAMPLES, longest_frame

SHORTEST_RUN_SAMPLES = 8000


@dataclass(frozen=True)
class Schedule:
    frame_samples: int
    #: With 0 of these, the first frame is the only key frame, and the stream is one run.
    frames_per_key: int
    frames_per_run: int

    def run_of(self, frame_number: int) -> int:
        return frame_number // self.frames_per_run if self.frames_per_run else 0


def keys_per_run(key_samples: int, samplerate: int) -> int:
    return math.ceil(max(samplerate, SHORTEST_RUN_SAMPLES) / key_samples)


def schedule(key_samples: int, samplerate: int, channels: int) -> Schedule:
    """Frames are at most a second long. `key_samples` is the key interval, or 0 for none."""
    longest = longest_frame(samplerate, channels)
    if not key_samples:
        return Schedule(longest, 0, 0)
    frames_per_key = -(-key_samples // longest)
    frame_samples = max(key_samples // frames_per_key, SHORTEST_FRAME_SAMPLES)
    keys = keys_per_run(frames_per_key * frame_samples, samplerate)
    return Schedule(frame_samples, frames_per_key, keys * frames_per_key)
