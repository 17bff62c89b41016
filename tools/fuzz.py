"""Feed mangled input to our parsers, with numba's bounds checks on.

    python tools/fuzz.py [--rounds N] [--seed N]

Anything but a result or a CodecError is a fault. Half of the inputs get their checksums mended
after the mangling, so that it reaches the code behind them.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import tempfile
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.random import Generator

import adpcm_nn
import made_captures
from adpcm_nn import rtp
from adpcm_nn.captures.identification import PayloadHints
from adpcm_nn.captures.listing import CapturedStream, read_capture
from adpcm_nn.codecs.container.frames import End, Track, pack_end, pack_frame
from adpcm_nn.evaluation.checker import vowels
from adpcm_nn.files.api import describe
from adpcm_nn.files.audio_reader import format_of
from adpcm_nn.files.conversion import Conversion, convert
from adpcm_nn.files.g726 import headers as g726_headers
from adpcm_nn.files.jobs import Job
from adpcm_nn.files.source import Source
from adpcm_nn.packets import header
from adpcm_nn.packets.options import packet_settings
from adpcm_nn.predictors.gru.model import Model, shipped_model
from adpcm_nn.streams.scanner import Scanner
from simulated_call import datagrams_of

SPEECH = vowels(0.2)
MODES: list[Any] = [
    {},
    {"bits": 3},
    {"predictor": "prnn", "bitrate": 48},
    {"predictor": "pole-zero", "quantizer": "g726"},
]
MEMORY_CAP_BYTES, PATIENCE_S = 3 << 30, 60


def mangled(random: Generator, data: bytes, within: int | None = None) -> bytes:
    """`data` with a few runs of bytes replaced, removed or added, perhaps only near its start."""
    result = bytearray(data)
    for _ in range(random.integers(1, 5)):
        start, size = (
            random.integers(min(within or len(result), len(result)) + 1),
            int(random.choice([1, 1, 2, 4, 99])),
        )
        filling = (random.bytes(size), b"\xff" * size, bytes(size))[random.integers(3)]
        result[start : start + size * (random.random() < 0.9)] = filling * (random.random() < 0.9)
    return bytes(result[: random.integers(len(result) + 1)] if random.random() < 0.1 else result)


def adnn(random: Generator, folder: Path) -> None:
    samplerate, mode = int(random.choice([8000, 8000, 48000])), MODES[random.integers(len(MODES))]
    data = adpcm_nn.encode(SPEECH, samplerate, key_interval=0.05, band=4000, **mode)
    if random.random() < 0.5:
        data = mangled(random, data, int(random.choice([40, len(data)])))
    else:
        scanner = Scanner()
        frames = [
            frame._replace(
                tracks=[
                    Track(random.bytes(1)[0], layout, mangled(random, data), mangled(random, top))
                    for _, layout, data, top in frame.tracks
                ]
            )
            for frame in scanner.scan(data)
        ]
        assert scanner.header
        header = scanner.header
        if random.random() < 0.5:
            field = random.choice(["samplerate", "channels", "frame_samples", "frames_per_key"])
            change: Any = {field: int(2 ** random.uniform(-1, random.choice([12, 50])))}
            header = replace(header, as_read=b"", **change)
        length = header.output_length(len(SPEECH)) if header.narrowed_rate else len(SPEECH)
        data = (
            header.pack()
            + b"".join(pack_frame(header, frame) for frame in frames)
            + pack_end(header, End(len(SPEECH), min(length, len(SPEECH))))
            if header.frame_samples
            else header.pack()
        )
    adpcm_nn.decode(data, conceal=random.random() < 0.8, start=0.07 * (random.random() < 0.5))


def packets(random: Generator, folder: Path) -> None:
    options, redundancy = MODES[random.integers(len(MODES))], random.random() < 0.5
    encoder = adpcm_nn.PacketEncoder(8000, redundancy=redundancy, **options)
    decoder = adpcm_nn.PacketDecoder(8000, redundancy=redundancy, **options)
    identity = packet_settings(8000, options).identity
    for number, block in enumerate(SPEECH.reshape(-1, 160)):
        data = encoder.encode(block)
        forged = header.pack(number, random.bytes(len(data) - 2), identity)
        try:
            decoder.decode((data, None, mangled(random, data), forged)[random.integers(4)])
        except adpcm_nn.CodecError as error:
            raise AssertionError("a packet decoder must never raise") from error


def g726_files(random: Generator, folder: Path) -> None:
    container, bits = str(random.choice(["wav", "au", "g726"])), int(random.integers(3, 6))
    header = g726_headers.pack_header(container, bits, "standard", len(SPEECH))
    (path := folder / f"in.{container}").write_bytes(
        mangled(random, header + adpcm_nn.g726.encode(SPEECH, bits), 100)
    )
    with contextlib.suppress(adpcm_nn.CodecError), Source(path) as source:
        describe(source, format_of(source))
    convert(Job(str(path), str(folder / "out.wav")), Conversion("WAV", force=True))


def weights(random: Generator, folder: Path) -> None:
    body = mangled(random, shipped_model().data[:-4], int(random.choice([400, 1 << 20])))
    model = Model(
        body + (zlib.crc32(body).to_bytes(4, "little") if random.random() < 0.8 else bytes(4))
    )
    (path := folder / "fuzzed.model").write_bytes(model.data)
    try:
        adpcm_nn.decode(adpcm_nn.encode(SPEECH, 8000, model=path), model=path)
    except adpcm_nn.CodecError as error:
        raise AssertionError("a model that loads must stay in lockstep") from error


def rtp_datagrams(random: Generator, folder: Path) -> None:
    payload = str(random.choice(rtp.PAYLOAD_NAMES)) if random.random() < 0.7 else "ADPCM-NN"
    sender, receiver = rtp.Sender(8000, payload=payload), rtp.Receiver(8000, payload=payload)
    datagrams = datagrams_of(sender, SPEECH) * 3
    try:
        for data in datagrams:
            earlier = datagrams[random.integers(len(datagrams))]
            choices = (data, data, earlier, mangled(random, data, 12), mangled(random, data), b"")
            receiver.push(choices[random.integers(len(choices))])
            count = int(random.choice([0, 1, 160, 160, 2000]))
            assert len(receiver.pull(count)) == count
    except adpcm_nn.CodecError as error:
        raise AssertionError("a receiver must never raise") from error
    assert min(receiver.statistics) >= 0


def captures(random: Generator, folder: Path) -> None:
    sender = rtp.Sender(8000, payload=str(random.choice(rtp.PAYLOAD_NAMES)))
    sender.ssrc, sender.sequence, sender.timestamp = 1, 65530, 2**32 - 999
    description = sender.media.sdp(made_captures.BOB, 5004).encode()
    datagrams = datagrams_of(sender, np.tile(SPEECH, 2))
    deep = random.random() < 0.5
    if deep:  # The file and its frames stay sound, so that the mangling reaches RTP and SDP.
        description = mangled(random, description)
        datagrams = [
            mangled(random, each, 16) if random.random() < 0.3 else each for each in datagrams
        ]
    frames = [
        made_captures.invitation(description.decode("latin-1")),
        *made_captures.stream(datagrams),
    ]
    data = made_captures.capture(frames, next_generation=random.random() < 0.5)
    with read_capture(
        [data if deep else mangled(random, data, int(random.choice([200, len(data)])))]
    ) as capture:
        for stream in capture.streams:
            found = CapturedStream(capture, stream, PayloadHints())
            json.dumps(found.facts())
            deque(found.audio().blocks, maxlen=0)


TARGETS: list[Callable[[Generator, Path], None]] = [
    adnn,
    packets,
    g726_files,
    weights,
    rtp_datagrams,
    captures,
]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        for target in TARGETS:
            refused = 0
            for seed in range(arguments.seed, arguments.seed + arguments.rounds):
                signal.alarm(PATIENCE_S)  # A hang ends the process.
                try:
                    target(np.random.default_rng(seed), Path(folder))
                except adpcm_nn.CodecError:
                    refused += 1
                except Exception as error:
                    error.add_note(f"in {target.__name__}, with --seed {seed} --rounds 1")
                    raise
            print(
                f"{target.__name__}: {arguments.rounds} inputs, {refused} refused, no fault",
                flush=True,
            )


if __name__ == "__main__":
    main()
