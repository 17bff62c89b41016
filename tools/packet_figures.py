"""Regenerate the tables of docs/packets.md.

    python tools/packet_figures.py SPEECH_8K SPEECH_16K SPEECH_48K [--only PART...] [--docs docs]

Run the `speed` part on an idle machine with two cores.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import soundfile

from adpcm_nn.evaluation import measures, opus
from adpcm_nn.files.folders import audio_files
from adpcm_nn.packets.links import Link, losses, our_link, standard_link
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.pcm import Pcm
from doc_tables import Docs, measuring_parser

#: The percentage lost, and the mean length of a run of losses.
NETWORKS = {"No loss": (0, 1), "3%": (3, 1), "10%": (10, 1), "10% in bursts of 3": (10, 3)}
#: PESQ is the mean over this many patterns of loss for each clip.
PATTERNS = 2
#: PLCMOS, and Opus's neural decoder for wideband, are slow. They get one clip in this many.
THINNING = 3
Measure = Callable[[Pcm, Pcm, int], float | None]


class Speech(NamedTuple):
    clips: list[Pcm]
    samplerate: int

    @classmethod
    def read(cls, folder: Path) -> Speech:
        clips, rates = zip(
            *(soundfile.read(path, dtype="int16") for path in audio_files([folder])), strict=True
        )
        return cls(list(clips), rates[0])


class Trial:
    """One codec's packets for all the clips, ready to be sent through any network."""

    def __init__(
        self, speech: Speech, connect: Callable[[], Link | opus.OpusLink], packet_ms: float = 20
    ) -> None:
        self._speech, self._connect = speech, connect
        self._length = round(packet_ms * speech.samplerate / 1000)
        self.packets = [
            list(map(connect().send, blocks(pcm, self._length))) for pcm in speech.clips
        ]
        self.kbps = float(
            np.mean([8 * np.mean(list(map(len, each))) / packet_ms for each in self.packets])
        )

    def _heard(self, clip: int, network: tuple[int, int], pattern: int, waits: bool) -> Pcm:
        lost = losses(*network, seed=PATTERNS * clip + pattern)
        arrived = [None if next(lost) else packet for packet in self.packets[clip]]
        link = self._connect()
        pairs = itertools.pairwise([*arrived, None])
        pcm = np.concatenate(
            [link.receive(packet, after if waits else None) for packet, after in pairs]
        )
        if isinstance(link, Link):
            start = link.delay_packets * self._length + link.delay_samples
        else:
            start = link.look_ahead
        return pcm[start:][: len(self._speech.clips[clip])]

    def scores(
        self, network: tuple[int, int], waits: bool = False, also: Measure | None = None
    ) -> str:
        """PESQ, and another measure on the first pattern of loss."""
        pesqs, opinions = [], []
        thinning = THINNING if also is measures.plcmos else 1
        for clip, pcm in enumerate(self._speech.clips):
            for pattern in range(PATTERNS if network[0] else 1):
                heard = self._heard(clip, network, pattern, waits)
                pesqs.append(measures.pesq(pcm, heard, self._speech.samplerate))
                if also and not pattern and not clip % thinning:
                    opinions.append(also(pcm, heard, self._speech.samplerate))
        means = ([each for each in scores if each is not None] for scores in (pesqs, opinions))
        return " / ".join(f"{np.mean(scores):.2f}" for scores in means if scores)


def blocks(pcm: Pcm, length: int) -> Pcm:
    """With one to spare, for a codec that gives its audio late."""
    return np.pad(pcm, (0, -len(pcm) % length + length)).reshape(-1, length)


def ours(speech: Speech, **options: Unpack[PacketOptions]) -> Trial:
    connect = partial(our_link, speech.samplerate, **options)
    return Trial(speech, connect, options.get("packet_ms", 20))


def rival(speech: Speech, kbps: float, packet_ms: float = 20, fec_percent: float = 0) -> Trial:
    """Opus, really spending `kbps`."""
    request = opus.request_for(kbps, speech.clips, speech.samplerate, packet_ms, fec_percent)
    connect = partial(opus.OpusLink, speech.samplerate, packet_ms, request, fec_percent)
    return Trial(speech, connect, packet_ms)


def words(options: PacketOptions) -> str:
    return f"`{', '.join(f'{name}={value}' for name, value in options.items())}`"


def against_opus(
    speech: Speech, plain_kbps: int, protected_kbps: int, also: Measure | None = None
) -> list[list[str]]:
    rows = []
    for kbps, fec_percent in ((plain_kbps, 0), (protected_kbps, 10)):
        options: PacketOptions = {"bitrate": kbps}
        if fec_percent:
            options["expected_loss"] = fec_percent
        first = ours(speech, **options)
        second = rival(speech, first.kbps, fec_percent=fec_percent)
        names = words(options), "Opus with FEC for 10%" if fec_percent else "Opus"
        for name, trial in zip(names, (first, second), strict=True):
            cells = [trial.scores(each, bool(fec_percent), also) for each in NETWORKS.values()]
            rows.append([name, "yes" if fec_percent else "no", f"{trial.kbps:.1f}", *cells])
    return rows


def loss(narrow: Speech, wide: Speech, docs: Docs) -> None:
    headings = ["Codec", "Next packet at hand", "kbit/s", *NETWORKS]
    docs.table("packets-narrow", headings, rows := against_opus(narrow, 16, 18, measures.plcmos))
    headlines, opus_delay_ms = [], opus.OpusLink(narrow.samplerate, 20, 16).delay_ms
    for name, waits, kbps, *scores in rows:
        is_opus = name.startswith("Opus")
        delay_ms = (opus_delay_ms if is_opus else 20) + 20 * (waits == "yes")
        label = name if is_opus else f"**adpcm-nn**, {name}"
        headlines.append([label, kbps, f"{delay_ms:g}", *(each.split()[0] for each in scores[:3])])
    lost = ["No loss", "3% lost", "10% lost"]
    docs.table("headline-calls", ["Codec", "kbit/s", "Delay, ms", *lost], headlines)


def wideband(narrow: Speech, wide: Speech, docs: Docs) -> None:
    headings = ["Codec", "Next packet at hand", "kbit/s", *NETWORKS]
    thinned = wide._replace(clips=wide.clips[::THINNING])
    docs.table("packets-wide", headings, against_opus(thinned, 24, 28))


def small(narrow: Speech, wide: Speech, docs: Docs, full: Speech) -> None:
    rows = []

    def add(speech: Speech, name: str, trial: Trial) -> None:
        also = measures.visqol if speech is full else None
        cells = [trial.scores(each, also=also) for each in list(NETWORKS.values())[:3]]
        rows.append([f"{speech.samplerate // 1000} kHz", name, f"{trial.kbps:.1f}", *cells])

    for speech, kbps, packet_ms in (
        (narrow, 8, 20),
        (wide, 16, 20),
        (full, 24, 20),
        (narrow, 16, 5),
    ):
        add(
            speech,
            f"Ours, {packet_ms} ms",
            trial := ours(speech, bitrate=kbps, packet_ms=packet_ms),
        )
        add(speech, f"Opus, {packet_ms} ms", rival(speech, trial.kbps, packet_ms))
    add(narrow, "`prnn` by default", ours(narrow, predictor="prnn"))
    for packet_ms in (20, 10):
        trial = ours(narrow, predictor="prnn", bitrate=16, packet_ms=packet_ms)
        add(narrow, f"`prnn`, {packet_ms} ms", trial)
    add(narrow, "G.726, with our concealer", Trial(narrow, partial(standard_link, 8000, 160, 4)))
    docs.table("packets-small", ["Speech", "Codec", "kbit/s", *list(NETWORKS)[:3]], rows)


def settings(narrow: Speech, wide: Speech, docs: Docs) -> None:
    choices: Sequence[PacketOptions] = (
        {"bitrate": 16, "expected_loss": 0},
        {"bitrate": 16, "packet_ms": 10},
        {"packet_bytes": 40},
        {"bits": 2},
        {"redundancy": True},
    )
    trials = [(words(options), ours(narrow, **options)) for options in choices]
    rows = [
        [name, f"{trial.kbps:.1f}", trial.scores((0, 1)), trial.scores((3, 1))]
        for name, trial in trials
    ]
    docs.table("packets-settings", ["Codec", "kbit/s", "No loss", "3%"], rows)


def pauses(narrow: Speech, wide: Speech, docs: Docs) -> None:
    white = np.random.default_rng(0).standard_normal(10 * narrow.samplerate)
    room = np.convolve(white, 0.95 ** np.arange(200), "same")
    rows = []
    for level_db in (-60, -45, -35):
        noise = (room / room.std() * 32768 * 10 ** (level_db / 20)).astype(np.int16)
        link = our_link(narrow.samplerate, dtx=True)
        packets = [link.send(block) for block in noise.reshape(-1, link.packet_samples)]
        heard = np.concatenate([link.receive(packet) for packet in packets])
        error_db = 20 * np.log10(heard.std() / noise.std())
        rows.append(
            [f"{level_db} dBFS", f"{np.mean(list(map(len, packets))):.1f}", f"{error_db:+.1f}"]
        )
    docs.table("packets-pauses", ["Noise", "Bytes a packet", "Comfort noise level, dB"], rows)


def block_times(speech: Speech, waits: bool, **options: Unpack[PacketOptions]) -> list[float]:
    """The processor time that each 10 ms packet takes to encode and decode, with 10% lost."""
    options["packet_ms"] = 10
    link, lost, times = our_link(speech.samplerate, **options), losses(10), []
    held: bytes | None = None
    for block in blocks(np.concatenate(speech.clips[:8]), link.packet_samples):
        began = time.thread_time()
        packet = link.send(block)
        arrived = None if next(lost) else packet
        link.receive(held, arrived if waits else None)
        times.append(time.thread_time() - began)
        held = arrived
    return times


def calls_carried(speech: Speech, threads: int) -> float:
    """Seconds of audio encoded and decoded in a second, with a link for each thread."""
    pcm = np.concatenate(speech.clips[:8])

    def carry(link: Link) -> None:
        for block in blocks(pcm, link.packet_samples):
            link.receive(link.send(block))

    links = [our_link(speech.samplerate, release_gil=True) for _ in range(threads)]
    began = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(carry, links))
    return threads * len(pcm) / speech.samplerate / (time.perf_counter() - began)


def speed(narrow: Speech, wide: Speech, docs: Docs) -> None:
    choices: Sequence[PacketOptions] = ({"bitrate": 32}, {"bitrate": 32, "expected_loss": 10})
    rows = []
    for options in choices:
        times = block_times(wide, "expected_loss" in options, **options)
        rows.append(
            [words(options), *(f"{each / 0.01:.1%}" for each in np.percentile(times, [50, 99]))]
        )
    docs.table("packets-load", ["Options", "Median", "99th percentile"], rows)
    one, two = (max(calls_carried(narrow, threads) for _ in range(3)) for threads in (1, 2))
    row = [f"{one:.0f}", f"{two:.0f}", f"{two / one:.2f}"]
    docs.table("packets-threads", ["Calls on one thread", "On two", "Ratio"], [row])


def main() -> None:
    parser = measuring_parser(__doc__, "narrow", "wide", "full")
    parser.add_argument("--only", nargs="+", metavar="PART", help="such as small or speed")
    arguments = parser.parse_args()
    narrow, wide, full = map(Speech.read, (arguments.narrow, arguments.wide, arguments.full))
    parts: dict[str, Callable[[Speech, Speech, Docs], None]] = {"small": partial(small, full=full)}
    parts |= {part.__name__: part for part in (loss, wideband, settings, pauses, speed)}
    print(f"against {opus.version()}")
    for name in arguments.only or parts:
        parts[name](narrow, wide, arguments.docs)


if __name__ == "__main__":
    main()
