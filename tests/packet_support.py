"""What the packet tests share."""

from functools import cache

import numpy as np

from adpcm_nn import PacketDecoder, PacketEncoder
from support import SPEECH

BLOCKS = SPEECH[: 190 * 160].reshape(-1, 160)
FIXED = {"predictor": "rls", "bits": 3}
G726 = {"predictor": "rls", "quantizer": "g726"}
#: One setting for each way of framing the codes.
FRAMINGS = {"variable": {}, "constant": {"packet_bytes": 40}, "fixed": FIXED, "g726": G726}


def send(pcm, samplerate=8000, **options):
    """The packets, and the encoder's reconstruction of each."""
    encoder = PacketEncoder(samplerate, **options)
    pcm = np.ravel(pcm)
    blocks = pcm[: len(pcm) - len(pcm) % encoder.packet_samples].reshape(-1, encoder.packet_samples)
    pairs = [(encoder.encode(block), encoder.reconstructed) for block in blocks]
    return [packet for packet, _ in pairs], [clean for _, clean in pairs]


@cache
def sent(first=0, **options):
    """`send` for the speech from block `first` on. Leave the result as it is."""
    return send(BLOCKS[first:], **options)


def exact_decoder(samplerate=8000, **options):
    return PacketDecoder(samplerate, enhance=False, **options)


def received(packets, samplerate=8000, **options):
    """A row for each packet's time."""
    decoder = exact_decoder(samplerate, **options)
    pcm = np.concatenate([*map(decoder.decode, packets), decoder.flush()])
    return pcm.reshape(-1, decoder.packet_samples)[decoder.redundancy :]


def differing(first, second):
    return np.flatnonzero((np.array(first) != np.array(second)).any(axis=1)).tolist()


def kbps(packets, packet_ms=20):
    return 8 * np.mean([len(packet) for packet in packets]) / packet_ms
