"""A long call with every kind of trouble, through a receiver and through a capture."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from adpcm_nn import rtp
from adpcm_nn.captures.identification import PayloadHints
from adpcm_nn.captures.listing import CapturedStream, read_capture
from adpcm_nn.rtp.rtp_packet import RtpPacket, parse
from made_captures import BOB, capture, invitation, stream
from support import SPEECH

TROUBLES = ("none", "tone", "bursts", "freezes", "numbers", "stamps", "both", "stall", "noise",
            "keys", "loss", "jitter", "copies")  # fmt: skip
#: A packet is known by this many samples at its end, which no cross-fade reaches.
MARK = 12


@dataclass
class Call:
    options: dict
    #: The time and the bytes of each datagram that arrives.
    arrivals: list = field(default_factory=list)
    #: For each packet of audio that arrives, the sample at which it was spoken and its mark.
    audio: list = field(default_factory=list)
    keys: str = ""
    lost: int = 0
    copies: int = 0
    peak: int = 0


def make_call(seed, seconds, **options):
    random, call, sender = np.random.default_rng(seed), Call(options), rtp.Sender(8000, **options)
    sender.ssrc, sender.sequence, sender.timestamp = seed, 60000, 2**32 - 10**6
    decoder, length, spoken = sender.media.decoder(realtime=False), sender.packet_samples, 0
    while spoken < 8000 * seconds:
        # Each round has every trouble once, in any order.
        for trouble in ["none", *random.permutation(TROUBLES)]:
            count = int(random.uniform(2, 7) * 8000 / length)
            pcm = np.resize(np.roll(SPEECH, random.integers(len(SPEECH))), count * length) / 2
            if trouble == "tone":
                pcm = 6000 * np.sin(np.arange(len(pcm)) * random.uniform(0.2, 2))
            pcm = (pcm + random.normal(0, 150, len(pcm))).astype(np.int16)
            call.peak = max(call.peak, np.abs(pcm).max())
            if trouble in ("numbers", "both"):
                sender.sequence = int(sender.sequence + random.choice([-75, -3000, 20000])) % 2**16
            if trouble in ("stamps", "both"):
                sender.timestamp += int(random.choice([-8000, 16000, 2**30]))
            if trouble == "stall":
                spoken += length * int(random.uniform(0.3, 4) * 8000 / length)
            if trouble == "noise":
                header = sender.sequence, sender.timestamp, sender.ssrc
                noise = RtpPacket(False, 13, *header, bytes([45, 30, 140]))
                call.arrivals.append(((spoken + length) / 8000, noise.pack()))
                pause = length * int(random.uniform(0.3, 6) * 8000 / length)
                sender.sequence, sender.timestamp = header[0] + 1, header[1] + pause
                spoken += pause
            if trouble == "keys":
                call.keys += (keys := "".join(random.choice(list("0123456789*#"), 3)))
                sender.press(keys)
            period, began = random.uniform(0.3, 2), spoken / 8000
            for number, block in enumerate(pcm.reshape(-1, length)):
                datagram, spoken = sender.encode(block), spoken + length
                time_s, phase = spoken / 8000, (spoken / 8000 - began) % period
                if trouble == "loss" and 2 < number < count - 2 and random.random() < 0.1:
                    call.lost += 1
                    continue
                if trouble == "bursts":
                    time_s = min(time_s - phase + period, began + count * length / 8000)
                time_s += max(0.15 - phase, 0) * (trouble == "freezes" and number > 2)
                time_s += random.exponential(0.015) * (trouble == "jitter")
                call.arrivals.append((time_s, datagram))
                if trouble == "copies" and random.random() < 0.3:
                    call.arrivals.append((time_s + random.uniform(0.001, 0.3), datagram))
                    call.copies += 1
                if (packet := parse(datagram)).payload_type == sender.media.payload_type:
                    call.audio.append((spoken, decoder.decode(packet.payload)[-MARK:].tobytes()))
    call.arrivals.sort(key=lambda each: round(each[0], 6))
    return call


@pytest.fixture(
    scope="module",
    params=[(1, 3600, {"payload": "PCMU", "packet_ms": 60}), (2, 240, {"payload": "PCMU"}),
            (3, 50, {"enhance": False})],
    ids=["an hour", "short packets", "ours"],
)  # fmt: skip
def call(request):
    seed, seconds, options = request.param
    return make_call(seed, seconds, **options)


def ends_of(call, pcm):
    """The sample at which each packet ends in `pcm`, looking only after the packet before."""
    data, at, ends = pcm.tobytes(), 0, []
    for _, mark in call.audio:
        found = data.find(mark, at, at + 2 * 8000 * 15)
        at = found + len(mark) if found >= 0 else at
        ends.append(at // 2 if found >= 0 else np.nan)
    return np.array(ends)


def repeats(call, pcm, ends):
    """How many packets end a second time in `pcm`, within a second."""
    data, marks = pcm.tobytes(), (mark for _, mark in call.audio)
    found = ((2 * int(end), mark) for end, mark in zip(ends, marks, strict=True) if end > 0)
    return sum(data.find(mark, at, at + 16000) >= 0 for at, mark in found)


def test_a_receiver_plays_it_once_and_in_order_and_accounts_for_the_rest(call):
    receiver = rtp.Receiver(8000, **call.options)
    length, pieces, pulled = receiver.media.packet_samples, [], 0
    for time_s, datagram in call.arrivals:
        if (due := round(100 * (time_s - call.arrivals[0][0])) * 80) > pulled:
            pieces.append(receiver.pull(due - pulled))
            pulled = due
        receiver.push(datagram)
    pcm, counts = np.concatenate([*pieces, receiver.pull(3 * 8000)]), receiver.statistics
    assert (receiver.keys, counts.lost, counts.duplicates) == (call.keys, call.lost, call.copies)
    assert counts.rejected == 0 and np.abs(pcm).max() < 1.2 * call.peak
    # Only the first of a run of bursts may be taken for a backlog.
    assert counts.late < 0.02 * len(call.audio)
    # A stretch may cut through a mark, and a short call has more of its share of them.
    ends = ends_of(call, pcm)
    assert np.isnan(ends).sum() <= counts.late + 50 + 0.01 * len(call.audio)
    assert repeats(call, pcm, ends) <= 2 + 0.001 * len(call.audio)  # A stretch may repeat one.
    made_up = 8 * (
        counts.concealed_ms + counts.paused_ms + counts.stretched_ms - counts.shortened_ms
    )
    explained = 80 + (len(call.audio) - counts.late) * length + made_up
    assert 0 <= explained - len(pcm) < length  # The rest of a piece waits for the next pull.


def test_a_capture_gives_all_of_it_at_its_own_time(call):
    frames = [invitation(rtp.Sender(8000, **call.options).media.sdp(BOB, 5004))]
    frames += [stream([datagram], time_s)[0] for time_s, datagram in call.arrivals]
    with read_capture([capture(frames)]) as found:
        (only,) = (
            CapturedStream(found, each, PayloadHints(enhance=False)) for each in found.streams
        )
        facts, pcm = only.facts(), only.audio().read()[:, 0]
    assert (facts["keys"], facts["lost"], facts["duplicates"]) == (
        call.keys,
        call.lost,
        call.copies,
    )
    assert not facts["faults"] and np.abs(pcm).max() < 1.2 * call.peak
    ends = ends_of(call, pcm)
    errors = ends - [spoken for spoken, _ in call.audio]
    assert not np.isnan(errors).any() and np.percentile(np.abs(errors), 90) == 0
    assert not repeats(call, pcm, ends)
    assert np.abs(errors).max() < 2 * 8000 and errors[-1] == 0
