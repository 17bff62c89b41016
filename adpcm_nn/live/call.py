"""A call: the microphone goes out as RTP, and the speaker plays the other side's."""

import itertools
import math
import time
from collections.abc import Iterator

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.errors import CodecError
from adpcm_nn.live.meters import Carried, Meters, Readout
from adpcm_nn.live.session import blocks_of
from adpcm_nn.packets.links import SimulatedNetwork
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.addresses import spelled
from adpcm_nn.rtp.admission import Admission, Dialler, Plain
from adpcm_nn.rtp.connection import Connection
from adpcm_nn.rtp.receiver import Receiver
from adpcm_nn.rtp.sender import Sender

LONGEST_BLOCK_S = 0.01
#: After the end of an input file, the call lasts this long, for what is still on its way.
TAIL_S = 1.0
#: A dialler that is not answered says so after the first time, and gives up after the second.
SLOW_ANSWER_S, LONGEST_RING_S = 3.0, 60.0
NO_ANSWER = "check the address, the key, and that a firewall lets UDP in there"
#: The other side has another codec if half of this many packets are rejected.
JUDGED_PACKETS = 10
RECENT_S = 0.1
#: The telephone keys that can be typed, and how many of the other side's the view shows.
KEYPAD, SHOWN_KEYS = frozenset("0123456789*#"), 40


class Call:
    """`carry` runs in the audio callback, and all else in the main thread.

    `network` adds its loss and jitter to what is received.
    """

    def __init__(
        self,
        sender: Sender,
        receiver: Receiver,
        connection: Connection,
        admission: Admission,
        network: SimulatedNetwork,
    ) -> None:
        self._sender, self._receiver, self._network = sender, receiver, network
        self._connection, self._admission = connection, admission
        media = sender.media
        self._samplerate = media.samplerate
        self._codec = media.settings.label if media.settings else media.payload
        self.length = min(sender.packet_samples, round(LONGEST_BLOCK_S * media.samplerate))
        filters = media.settings.delay_samples if media.settings else 0
        self._coding_s = (sender.packet_samples - self.length + filters) / media.samplerate
        self._unsent = silence(0)
        self._clock_s = self._concealed_ms = 0.0
        self._muted = self._rejecting = False
        self._judged = receiver.statistics

    def source(self, recording: Pcm, endless: bool) -> Iterator[Pcm]:
        """An input file's blocks, which wait until the call is answered."""
        nothing = itertools.repeat(silence(self.length))
        ringing = itertools.takewhile(lambda _: not self._admission.answered, nothing)
        blocks = blocks_of(recording, self.length, round(TAIL_S * self._samplerate / self.length))
        return itertools.chain(ringing, blocks, nothing if endless else ())

    def press(self, key: str) -> None:
        self._muted ^= key == "m"
        if key in KEYPAD:
            self._sender.press(key)

    def _send(self, samples: Pcm) -> int:
        if not self._admission.answered:  # So the first packet that leaves is a key packet.
            return 0
        self._unsent, size = joined([self._unsent, samples]), self._sender.packet_samples
        if len(self._unsent) < size:
            return 0
        datagram = self._sender.encode(self._unsent[:size])
        self._unsent = self._unsent[size:]
        if datagram:
            self._connection.outgoing.put(datagram)
        return len(datagram)

    def _receive(self) -> Pcm:
        while self._connection.incoming:
            self._network.send(self._connection.incoming.popleft(), self._clock_s)
        for datagram in self._network.deliver(self._clock_s):
            self._receiver.push(datagram)
        self._clock_s += self.length / self._samplerate
        return self._receiver.pull(self.length)

    def carry(self, samples: Pcm) -> Carried:
        spoken = silence(self.length) if self._muted else samples
        sent_bytes = self._send(spoken)
        return Carried(spoken, self._receive(), sent_bytes, self._codec)

    def check(self, over: bool = False) -> None:
        """Raises CodecError if the call cannot go on, or is `over` and was never answered."""
        admission = self._admission
        if admission.refusal:
            raise CodecError(admission.refusal)
        ringing = isinstance(admission, Dialler) and not admission.answered
        if ringing and admission.peer and (over or self._clock_s > LONGEST_RING_S):
            advice = self._connection.trouble or NO_ANSWER
            raise CodecError(f"no answer from {spelled(admission.peer)}: {advice}")

    def _status(self) -> str:
        admission = self._admission
        if (kind := admission.other_type) is not None:
            return f"payload type {kind} is arriving; see --payload and --payload-type"
        if not admission.peer:
            return "waiting for a call"
        peer = spelled(admission.peer)
        if not admission.answered:
            slow = self._clock_s > SLOW_ANSWER_S
            return f"no answer yet from {peer}" if slow else f"calling {peer}"
        if self._connection.trouble:
            return f"cannot send to {peer}: {self._connection.trouble}"
        if admission.is_quiet(time.monotonic()):
            heard = admission.heard_s > -math.inf
            return f"{peer} has gone quiet" if heard else f"sending to {peer}"
        if self._rejecting:
            return (
                f"the audio from {peer} is not played, since it is of another codec or other "
                "settings; give both sides the same --payload and codec options"
            )
        return f"connected to {peer}"

    def statistics(self, meters: Meters) -> Readout:
        """Raises CodecError if the call cannot go on."""
        self.check()
        counts = self._receiver.statistics
        if (received := counts.received - self._judged.received) >= JUDGED_PACKETS:
            self._rejecting = 2 * (counts.rejected - self._judged.rejected) >= received
            self._judged = counts
        if counts.silent_s < RECENT_S:  # The time after the other side has left is no fault.
            self._concealed_ms = counts.concealed_ms
        faults = f"{counts.lost} lost, {counts.late} late"
        faults += f", {counts.rejected} rejected" * bool(counts.rejected)
        protection = "unencrypted" if isinstance(self._admission, Plain) else "DTLS-SRTP"
        status, keys = self._status(), self._receiver.keys
        rows = {
            "line": status,
            "sending": f"{meters.kbps(recent=True):.1f} kbit/s, with RTP headers",
            "packets": f"{counts.received} received, {faults}",
            "jitter": f"{counts.jitter_ms:.1f} ms, with {counts.delay_ms:.0f} ms in the buffer",
        }
        return Readout(
            name="call",
            keys="m mute   0-9 * # telephone keys   q hang up",
            label=f"{self._codec}, {protection}{', muted' * self._muted}",
            rows=rows | ({"keys": keys[-SHOWN_KEYS:]} if keys else {}),
            summary=f"{counts.received} packets received, {faults}, "
            f"{self._concealed_ms:.0f} ms concealed, jitter {counts.jitter_ms:.1f} ms"
            + (f", keys {keys}" if keys else ""),
            delay_s=self._coding_s + counts.delay_ms / 1000,
            news=status,
        )
