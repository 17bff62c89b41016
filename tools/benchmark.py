"""Time the API beside its peers, all in one run, on a folder of speech.

    python tools/benchmark.py SPEECH_FOLDER [--docs docs]

The speech should be at 16 kHz.
Needs libspandsp2, libopus 1.6 and FFmpeg, and an otherwise idle machine. The contenders take turns,
and each one's best turn counts.
"""

import multiprocessing
import os
import platform
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import adpcm_nn
import spandsp
from adpcm_nn import g711, g726, rtp
from adpcm_nn.evaluation.codec import timed
from adpcm_nn.evaluation.opus import OpusLink, version
from adpcm_nn.evaluation.rivals import run_ffmpeg
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from adpcm_nn.packets.links import our_link
from adpcm_nn.pcm import Pcm
from adpcm_nn.streams.runs import thread_count
from doc_tables import Docs, measuring_parser

TURNS, PACKET = 7, 160
#: Chooses the code that an x86 processor without AVX-512 gets.
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
}
#: Gives the seconds that one turn took.
Turn = Callable[[], float]


def clocked(function: Callable[..., Any], *arguments: Any, **options: Any) -> Turn:
    return lambda: timed(partial(function, *arguments, **options))[1]


def each_of(start: Callable[[], Callable[[Any], Any]], items: Any) -> Turn:
    """A turn at giving `items`, one by one, to a fresh coder's method."""

    def turn() -> float:
        method = start()
        return timed(lambda: [method(item) for item in items])[1]

    return turn


def race(turns: dict[Any, Turn], samples: int, count: int = TURNS) -> dict[Any, float]:
    """Each one's best time, in nanoseconds a sample."""
    best = np.min([[turn() for turn in turns.values()] for _ in range(count)], axis=0)
    return dict(zip(turns, 1e9 * best / samples, strict=True))


def ffmpeg_turn(data: bytes, reading: list[str], writing: list[str]) -> Turn:
    """FFmpeg's processor time, less what it needs only to pass the input through."""
    command = [*reading, "-i", "-"]
    return lambda: (
        run_ffmpeg(data, *command, *writing, "-f", "null")[1]
        - run_ffmpeg(data, *command, "-c", "copy", "-f", "null")[1]
    )


def standard(speech: Pcm, docs: Docs) -> None:
    speech, rows = np.tile(speech, 20), []
    for bits in (2, 3, 4, 5):
        data, size = g726.encode(speech, bits), ["-code_size", str(bits)]
        times = race(
            {
                "ours encode": clocked(g726.encode, speech, bits),
                "SpanDSP encode": clocked(spandsp.encode, speech, bits),
                "FFmpeg encode": ffmpeg_turn(
                    speech.tobytes(),
                    ["-f", "s16le", "-ar", "8000"],
                    ["-c", "g726", "-b:a", f"{8 * bits}k"],
                ),
                "ours decode": clocked(g726.decode, data, bits),
                "SpanDSP decode": clocked(spandsp.decode, g726.encode(speech, bits, None), bits),
                "FFmpeg decode": ffmpeg_turn(data, ["-f", "g726", *size], []),
            },
            len(speech),
        )
        for way in ("encode", "decode"):
            ours, *peers = (times[f"{name} {way}"] for name in ("ours", "SpanDSP", "FFmpeg"))
            rows.append(
                [
                    f"{8 * bits} kbit/s, {way}",
                    *(f"{each:.1f}" for each in (ours, *peers)),
                    f"{min(peers) / ours:.2f}",
                ]
            )
    docs.table("speed-g726", ["ns a sample", "Ours", "SpanDSP", "FFmpeg", "Our lead, times"], rows)


def codecs(speech: Pcm, docs: Docs) -> None:
    turns: dict[Any, Turn] = {
        ("SpanDSP G.726, 4 bits", 0): clocked(spandsp.encode, speech),
        ("SpanDSP G.726, 4 bits", 1): clocked(spandsp.decode, spandsp.encode(speech)),
    }
    cases: dict[str, Any] = {
        "`gru`, 16 kbit/s": {},
        **{f"the same, `effort={effort}`": {"effort": effort} for effort in (0, 2)},
        "the same, `enhance=False`": {"enhance": False},
        "`gru`, lossless": {"lossless": True},
        **{
            f"`{name}`, 4 bits": {"predictor": name, "bits": 4}
            for name in ("gru", "prnn", "elman", "repn", "rls", "lms", "pole-zero")
        },
    }
    for label, options in cases.items():
        data = adpcm_nn.encode(speech, 8000, **options)
        turns[label, 0] = clocked(adpcm_nn.encode, speech, 8000, threads=1, **options)
        turns[label, 1] = clocked(adpcm_nn.decode, data, threads=1)
    times, rows = race(turns, len(speech)), []
    for label in dict.fromkeys(label for label, _ in turns):
        encode, decode = times[label, 0], times[label, 1]
        ratio = encode / times["SpanDSP G.726, 4 bits", 0]
        rows.append([label, f"{encode:.0f}", f"{decode:.0f}", f"{ratio:.2f}"])
    headings = ["Codec", "Encode, ns", "Decode, ns", "Encode time over SpanDSP's"]
    docs.table("speed-codecs", headings, rows)


def opus_ratios(speech: Pcm, samplerate: int, kbps: int) -> dict[str, float]:
    """Our time over libopus's, for each job."""
    blocks = speech.reshape(-1, samplerate // 50)
    link = partial(OpusLink, samplerate, 20, kbps)
    encode = partial(adpcm_nn.encode, speech, samplerate, bitrate=kbps, threads=1)

    def call(effort: int | None) -> Callable[[Pcm], Pcm]:
        ours = our_link(samplerate, bitrate=kbps, effort=effort)
        return lambda block: ours.receive(ours.send(block))

    turns = {
        "Encoding at `effort=0`": clocked(encode, effort=0),
        "Encoding by default": clocked(encode),
        "Opus encodes": each_of(lambda: link().send, blocks),
        "Decoding": clocked(adpcm_nn.decode, encode(), threads=1),
        "A call: 20 ms packets, encoded and decoded": each_of(partial(call, None), blocks),
        "A call at `effort=0`": each_of(partial(call, 0), blocks),
        "Opus decodes": each_of(lambda: link().receive, list(map(link().send, blocks))),
    }
    times = race(turns, len(speech), 2 * TURNS)
    encodes, decodes = times.pop("Opus encodes"), times.pop("Opus decodes")
    rivals = {"Encoding": encodes, "Decoding": decodes, "A": encodes + decodes}
    return {job: time / rivals[job.split()[0]] for job, time in times.items()}


def opus(speech: Pcm, docs: Docs, wide: Pcm) -> None:
    cases = {"8 kHz, 16 kbit/s": (speech, 8000, 16), "16 kHz, 24 kbit/s": (wide, 16000, 24)}
    limits: dict[str, dict[str, str]] = {"This processor": {}}
    if platform.machine() == "x86_64":
        limits["AVX2 only"] = AVX2_ONLY
    columns = []
    for variables in limits.values():
        fresh = multiprocessing.get_context("spawn")
        with mock.patch.dict(os.environ, variables), fresh.Pool(1) as pool:
            columns.append(dict(zip(cases, pool.starmap(opus_ratios, cases.values()), strict=True)))
    rows = [
        [case, job, *(f"{column[case][job]:.2f}" for column in columns)]
        for case, jobs in columns[0].items()
        for job in jobs
    ]
    docs.table("speed-opus", ["Speech", "Our time over Opus's", *limits], rows)


def interfaces(speech: Pcm, docs: Docs) -> None:
    blocks, second = speech.reshape(-1, PACKET), speech[8000:16000]
    stream, data, short = (
        adpcm_nn.encode(speech, 8000),
        g726.encode(speech),
        adpcm_nn.encode(second, 8000),
    )
    packets = list(map(adpcm_nn.PacketEncoder(8000).encode, blocks))
    datagrams = list(map(rtp.Sender(8000).encode, blocks))
    lossy = [packet if number % 10 else None for number, packet in enumerate(packets, 1)]
    octets = list(map(g711.encode, blocks))
    clips = len(speech) // len(second)

    def pieces(whole: bytes) -> list[bytes]:
        size = len(whole) // len(blocks)
        return [whole[start : start + size] for start in range(0, len(whole), size)]

    def rtp_receiver() -> Callable[[bytes], Pcm]:
        receiver = rtp.Receiver(8000)

        def receive(datagram: bytes) -> Pcm:
            receiver.push(datagram)
            return receiver.pull(PACKET)

        return receive

    turns: dict[str, tuple[Turn, Turn]] = {
        "`encode` / `decode`, one call": (
            clocked(adpcm_nn.encode, speech, 8000, threads=1),
            clocked(adpcm_nn.decode, stream, threads=1),
        ),
        "the same, a call for each 1 s clip": (
            each_of(lambda: partial(adpcm_nn.encode, samplerate=8000), [second] * clips),
            each_of(lambda: adpcm_nn.decode, [short] * clips),
        ),
        "`Encoder` / `Decoder`, 20 ms a call": (
            each_of(lambda: adpcm_nn.Encoder(8000).encode, blocks),
            each_of(lambda: adpcm_nn.Decoder().decode, pieces(stream)),
        ),
        "`PacketEncoder` / `PacketDecoder`": (
            each_of(lambda: adpcm_nn.PacketEncoder(8000).encode, blocks),
            each_of(lambda: adpcm_nn.PacketDecoder(8000).decode, packets),
        ),
        "the same, with a tenth of the packets lost": (
            each_of(lambda: adpcm_nn.PacketEncoder(8000).encode, blocks),
            each_of(lambda: adpcm_nn.PacketDecoder(8000).decode, lossy),
        ),
        "`rtp.Sender` / `rtp.Receiver`": (
            each_of(lambda: rtp.Sender(8000).encode, blocks),
            each_of(rtp_receiver, datagrams),
        ),
        "`g726.encode` / `g726.decode`, one call": (
            clocked(g726.encode, speech),
            clocked(g726.decode, data),
        ),
        "`g726.Encoder` / `g726.Decoder`, 20 ms a call": (
            each_of(lambda: g726.Encoder().encode, blocks),
            each_of(lambda: g726.Decoder().decode, pieces(data)),
        ),
        "`g711.encode` / `g711.decode`, 20 ms a call": (
            each_of(lambda: g711.encode, list(blocks)),
            each_of(lambda: g711.decode, octets),
        ),
    }
    times = race(
        {(label, way): pair[way] for label, pair in turns.items() for way in (0, 1)}, len(speech)
    )
    rows = [
        [label, *(f"{times[label, way] * PACKET / 1000:.1f}" for way in (0, 1))] for label in turns
    ]
    docs.table("speed-interfaces", ["µs for 20 ms of audio", "Encode", "Decode"], rows)


def cores(speech: Pcm, docs: Docs) -> None:
    count, rows = thread_count(None), []
    for name, seconds in (("gru", 4), ("gru", 300), ("prnn", 300)):
        pcm = np.resize(speech, 8000 * seconds)
        stream = adpcm_nn.encode(pcm, 8000, predictor=name)
        turns: dict[Any, Turn] = {
            (0, n): clocked(adpcm_nn.encode, pcm, 8000, predictor=name, threads=n)
            for n in (1, count)
        }
        turns |= {(1, n): clocked(adpcm_nn.decode, stream, threads=n) for n in (1, count)}
        times = race(turns, len(pcm), 2 if seconds > 60 else TURNS)
        speed_ups = (f"{times[way, 1] / times[way, count]:.2f}" for way in (0, 1))
        rows.append([f"`{name}`, {seconds} s of mono", *speed_ups])
    docs.table("speed-cores", [f"Speed-up from {count} cores", "Encode", "Decode"], rows)


def main() -> None:
    print(version())
    parser = measuring_parser(__doc__, "speech")
    parser.add_argument("--only", choices=("opus", "standard", "codecs", "interfaces", "cores"))
    arguments = parser.parse_args()
    paths = audio_files([arguments.speech])
    # A second of each clip in turn, so that half a minute has many voices.
    speech, wide = (
        np.resize(
            np.concatenate([read_audio(path, rate)[0][rate : 2 * rate] for path in paths]),
            30 * rate,
        )
        for rate in (8000, 16000)
    )
    parts: dict[str, Callable[[Pcm, Docs], None]] = {"opus": partial(opus, wide=wide)}
    parts |= {part.__name__: part for part in (standard, codecs, interfaces, cores)}
    for name in [arguments.only] if arguments.only else parts:
        parts[name](speech, arguments.docs)


if __name__ == "__main__":
    main()
