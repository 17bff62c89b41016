"""A call's route: the microphone goes out as RTP, and the speaker plays the other side's."""

import time

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.live.meters import Meters
from adpcm_nn.live.route import Passage, Route
from adpcm_nn.live.switchboard import label_of
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.addresses import spelled
from adpcm_nn.rtp.admission import Dialler, Gate, PlainGate
from adpcm_nn.rtp.connection import Line
from adpcm_nn.rtp.receiver import Receiver
from adpcm_nn.rtp.sender import Sender
from adpcm_nn.rtp.simulation import SimulatedNetwork

LONGEST_BLOCK_S = 0.01
#: After the end of an input file, the call lasts this long, for what is still on its way.
TAIL_S = 1.0
#: A dialler that is not answered says so after the first time, and gives up after the second.
SLOW_ANSWER_S, LONGEST_RING_S = 3.0, 60.0
NO_ANSWER = "check the address, the key, and that a firewall lets UDP in there"


class Call(Route):
    """`network` adds its loss and jitter to what is received."""

    name = "call"
    keys = "m mute   q hang up"
    outlasts_input = True

    def __init__(
        self,
        sender: Sender,
        receiver: Receiver,
        line: Line,
        gate: Gate,
        network: SimulatedNetwork,
    ) -> None:
        self._sender, self._receiver, self._network = sender, receiver, network
        self._line, self._gate = line, gate
        self.samplerate = sender.media.samplerate
        self.block_samples = min(sender.packet_samples, round(LONGEST_BLOCK_S * self.samplerate))
        self._unsent = np.zeros(0, np.int16)
        self._clock_s = 0.0
        self._muted = False
        self._said = ""

    @property
    def is_open(self) -> bool:
        return self._gate.answered

    @property
    def delay_blocks(self) -> float:
        waiting = self._receiver.statistics.delay_ms * self.samplerate / 1000
        return (self._sender.packet_samples + waiting) / self.block_samples - 1

    @property
    def tail_blocks(self) -> int:
        return round(TAIL_S * self.samplerate / self.block_samples)

    @property
    def label(self) -> str:
        media = self._sender.media
        codec = label_of(media.settings) if media.settings else media.payload
        protection = "unencrypted" if isinstance(self._gate, PlainGate) else "SRTP"
        return f"{codec}, {protection}{', muted' * self._muted}"

    def press(self, key: str) -> None:
        self._muted ^= key == "m"

    def _send(self, samples: Pcm) -> int:
        self._unsent = np.concatenate([self._unsent, samples])
        if len(self._unsent) < self._sender.packet_samples:
            return 0
        block, self._unsent = np.split(self._unsent, [self._sender.packet_samples])
        datagram = self._sender.encode(block)
        if not (datagram and self.is_open):
            return 0
        self._line.outgoing.put(datagram)
        return len(datagram)

    def _receive(self) -> Pcm:
        while self._line.incoming:
            self._network.send(self._line.incoming.popleft(), self._clock_s)
        for datagram in self._network.deliver(self._clock_s):
            self._receiver.push(datagram)
        self._clock_s += self.block_samples / self.samplerate
        return self._receiver.pull(self.block_samples)

    def carry(self, samples: Pcm) -> Passage:
        spoken = np.zeros_like(samples) if self._muted else samples
        began = time.perf_counter()
        sent_bytes = self._send(spoken)
        played = self._receive()
        return Passage(spoken, played, sent_bytes, time.perf_counter() - began)

    @property
    def unanswered(self) -> CodecError | None:
        """The error of a call that was dialled and never answered."""
        if isinstance(self._gate, Dialler) and self._gate.peer and not self._gate.answered:
            advice = self._line.trouble or NO_ANSWER
            return CodecError(f"no answer from {spelled(self._gate.peer)}: {advice}")
        return None

    def _status(self) -> str:
        gate = self._gate
        if gate.other_type is not None:
            return f"payload type {gate.other_type} is arriving; see --payload and --payload-type"
        if not gate.peer:
            return "waiting for a call"
        peer = spelled(gate.peer)
        if not gate.answered:
            return (
                f"calling {peer}" if self._clock_s < SLOW_ANSWER_S else f"no answer yet from {peer}"
            )
        if self._line.trouble:
            return f"cannot send to {peer}: {self._line.trouble}"
        if not gate.is_quiet(time.monotonic()):
            return f"connected to {peer}"
        return f"{peer} has gone quiet" if gate.heard_s > -np.inf else f"sending to {peer}"

    def news(self) -> list[str]:
        if self._gate.refusal:
            raise CodecError(self._gate.refusal)
        if self._clock_s > LONGEST_RING_S and self.unanswered:
            raise self.unanswered
        said, self._said = self._said, self._status()
        return [self._said] if self._said != said else []

    def figures(self, meters: Meters) -> dict[str, str]:
        counts = self._receiver.statistics
        return {
            "line": self._status(),
            "sending": f"{meters.kbps(recent=True):.1f} kbit/s, with RTP headers",
            "packets": f"{counts.received} received, {counts.lost} lost, {counts.late} late",
            "jitter": f"{counts.jitter_ms:.1f} ms, with {counts.delay_ms:.0f} ms in the buffer",
        }

    def summary(self, meters: Meters) -> str:
        counts = self._receiver.statistics
        return (
            f"{counts.received} packets received, {counts.lost} lost, {counts.late} late, "
            f"jitter {counts.jitter_ms:.1f} ms"
        )
