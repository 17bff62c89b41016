"""Turns a stream's packets, and the gaps between them, into sound: for a receiver or a capture."""

from collections import deque
from collections.abc import Mapping

from adpcm_nn.codecs.adpcm.layouts import Noise
from adpcm_nn.dsp.recent import silence
from adpcm_nn.packets.payloads import AudioDecoder
from adpcm_nn.packets.timeline import MEMORY, NUMBERS, Placed
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.playback.comfort_noise import LARGEST_ORDER, ComfortNoise

#: A longer gap has faded to silence by its end, so there is nothing to join.
LONGEST_BRIDGE_PACKETS = 10
#: A description of noise that is louder than this, in dB below full scale, is a mistake.
LOUDEST_NOISE = 20
_SILENCE = b""


def _description(payload: bytes) -> bytes:
    """Our description of the noise in an RFC 3389 payload, which it lays out in section 3."""
    if not payload or not LOUDEST_NOISE <= payload[0] < 128:
        return _SILENCE
    reflections = [258 * (min(code, 254) - 127) / 32768 for code in payload[1:][:LARGEST_ORDER]]
    return Noise(FULL_SCALE * 10 ** (-payload[0] / 20), 0, reflections).pack()


class Renderer:
    """Takes packets in order. Those of a `kind` that has no decoder describe comfort noise."""

    def __init__(self, decoders: Mapping[int, AudioDecoder], realtime: bool) -> None:
        self._decoders, self._decoder = decoders, next(iter(decoders.values()))
        self._noise = ComfortNoise(realtime=realtime)
        #: The order of the latest packet played.
        self.order = 0
        #: Samples made up in place of audio that should have come, and in the sender's pauses.
        self.concealed = self.paused = 0
        # The noise to play, while the sender is known to be in a pause, or has not begun.
        self._pause: bytes | None = _SILENCE
        self._events: deque[int] = deque(maxlen=MEMORY)

    def note_event(self, order: int) -> None:
        """This number went to a telephone event, so no audio is missing there."""
        self._events.append(order)

    def end_noise(self) -> None:
        """The sender has gone, so what is made up from here on is missing audio."""
        self._pause = None

    def play(self, placed: Placed) -> Pcm:
        self.order, packet = placed.order, placed.packet
        while self._events and self._events[0] < placed.order:
            self._events.popleft()
        if packet.kind not in self._decoders:
            self._pause = _description(packet.payload)
            return self._in_pause(0)
        self._pause, self._decoder = None, self._decoders[packet.kind]
        pcm = self._decoder.decode(packet.payload)
        return pcm if self._decoder.in_step and not self._decoder.pausing else self._counted(pcm)

    def skip(self) -> None:
        self._decoder.skip()

    def wait(self, count: int) -> Pcm:
        """Samples to play while it is not known what comes next."""
        if self._pause is not None or self.order + 1 in self._events:
            return self._in_pause(count)
        return self._counted(self._decoder.stretch(count))

    def fill(self, gap: int, following: Placed, most: int) -> Pcm:
        """The start of the gap before `following`: `most` samples of it, or one packet's."""
        decoder, length = self._decoder, self._decoder.packet_samples
        events = sum(self.order < each < following.order for each in self._events)
        missing = following.order - self.order - 1 - events
        # Across a restart of the numbers, only the gap's length tells a loss from a pause.
        lost = gap <= LONGEST_BRIDGE_PACKETS * length if missing > NUMBERS else missing > 0
        unsent = not lost or (events and gap > missing * length)
        if self._pause is not None or (unsent and not decoder.pausing):
            return self._in_pause(min(gap, most))
        unbridged = gap - LONGEST_BRIDGE_PACKETS * length
        if odd := min(unbridged, most) if unbridged > 0 else gap % length:
            decoder.skip()
            return self._counted(decoder.stretch(odd))
        joins = gap == length and self._decoders.get(following.packet.kind) is decoder
        return self._counted(decoder.decode(None, following.packet.payload if joins else None))

    def _in_pause(self, count: int) -> Pcm:
        self._decoder.skip()
        self.paused += count
        self._pause = self._pause or _SILENCE
        return self._noise.generate(self._pause, count) if self._pause else silence(count)

    def _counted(self, pcm: Pcm) -> Pcm:
        self.paused += len(pcm) * self._decoder.pausing
        self.concealed += len(pcm) * (not self._decoder.pausing)
        return pcm
