"""One direction of a call over a simulated network, and its delay as the audio itself shows it."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from adpcm_nn import rtp
from adpcm_nn.packets.links import SimulatedNetwork
from adpcm_nn.pcm import Pcm

BLOCK_S = 0.01
WINDOW_S, LONGEST_DELAY_S, LEAST_CORRELATION = 0.25, 0.6, 0.6


def datagrams_of(sender: rtp.Sender, pcm: Pcm) -> list[bytes]:
    length = sender.packet_samples
    return [
        sender.encode(block) for block in pcm[: len(pcm) // length * length].reshape(-1, length)
    ]


def heard(
    datagrams: Iterable[bytes],
    receiver: rtp.Receiver,
    network: SimulatedNetwork,
    drift_ppm: float = 0,
    leaves_at: Callable[[float], float] = lambda spoken_s: spoken_s,
) -> Pcm:
    """What a listener hears who pulls 10 ms at a time. The sender's clock is `drift_ppm` fast.

    A datagram is ready once its last sample has been spoken. `leaves_at` can hold it up.
    """
    block = round(BLOCK_S * receiver.media.samplerate)
    packet_s = receiver.media.packet_ms / 1000 / (1 + drift_ppm / 1e6)
    blocks: list[Pcm] = []

    def listen_until(time_s: float) -> None:
        while (now_s := len(blocks) * BLOCK_S + 1e-9) < time_s:
            for datagram in network.deliver(now_s):
                receiver.push(datagram)
            blocks.append(receiver.pull(block))

    time_s = 0.0
    for number, datagram in enumerate(datagrams, 1):
        listen_until(time_s := leaves_at(number * packet_s))
        if datagram:
            network.send(datagram, time_s)
    listen_until(time_s + LONGEST_DELAY_S)
    return np.concatenate(blocks)


def delays_ms(
    spoken: Pcm, played: Pcm, samplerate: int, drift_ppm: float = 0
) -> NDArray[np.float64]:
    """From mouth to ear, for each quarter second. It is NaN where the audio does not show it."""
    window, reach = round(WINDOW_S * samplerate), round(LONGEST_DELAY_S * samplerate)
    # Differences, since hum would match at any delay.
    spoken_rise, played_rise = (np.diff(each.astype(np.float64)) for each in (spoken, played))
    delays = []
    for start in range(0, len(spoken_rise) - window, window):
        then = round(start / (1 + drift_ppm / 1e6))
        piece = spoken_rise[start : start + window]
        later = played_rise[then : then + window + reach]
        sums = np.concatenate([[0], np.cumsum(later**2)])
        energies = (sums[window:] - sums[:-window] + 1) * (piece @ piece + 1)
        likeness = np.correlate(later, piece) / np.sqrt(energies)
        delays.append(np.argmax(likeness) if likeness.max() > LEAST_CORRELATION else np.nan)
    return 1000 * np.array(delays, np.float64) / samplerate
