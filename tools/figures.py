"""Regenerate the docs' quality tables, the rate-quality plot and the listening clips.

    python tools/figures.py SPEECH_8K SPEECH_16K SPEECH_48K [--music FOLDER] [--docs docs]

The scores come from `adpcm_nn.compare`. It needs the
optional measures, libopus 1.6, FFmpeg, flac and wavpack. `--only swapping` needs just PESQ.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from matplotlib.figure import Figure
from numpy.random import default_rng

import adpcm_nn
from adpcm_nn import g711
from adpcm_nn.evaluation import measures, opus, plots, tables
from adpcm_nn.evaluation.summary import Row
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from adpcm_nn.pcm import Pcm, rounded, to_int16
from doc_tables import Docs, measuring_parser

QUALITY = ("kbps", "snr_db", "segsnr_db", "pesq")
PERCEPTUAL = ("pesq", "visqol", "distill_mos")
QUALITY_HEADINGS = [tables.COLUMNS[measure][0] for measure in QUALITY]
SWAPPING_KBPS = 16
#: For each sample rate, the kbit/s at which we meet Opus, and the one that the README shows.
RIVAL_KBPS = {8000: (6, 8, 12, 16), 16000: (10, 13, 16, 24), 48000: (16, 24, 32)}
HEADLINES = {(8000, 6), (8000, 8), (8000, 16), (16000, 10), (16000, 16), (48000, 16), (48000, 32)}
SAMPLES = Path(__file__).parent.parent / "samples"
#: For each sample rate: a clip to listen to, and its codecs.
LISTENING = {
    8000: ("italian-male-8k.wav", ("gru@8kbps", "opus@8kbps", "gru@16kbps", "g726@4bit")),
    16000: ("cards-16k.wav", ("gru@10kbps", "opus@10kbps", "gru@16kbps", "opus@16kbps")),
}


def cells(row: Row, names: tuple[str, ...] = QUALITY) -> list[str]:
    return [tables.cell(row, name) for name in names]


def one(folder: Path, codec: str, **options: Any) -> Row:
    return adpcm_nn.compare(folder, codecs=[codec], **{"measures": "pesq", **options}).results[0]


def rivals(folders: dict[int, Path], docs: Docs) -> None:
    """Ours beside Opus at the same real bitrate, on all three measures."""
    rows, headlines = [], []
    for samplerate, bitrates in RIVAL_KBPS.items():
        measured = partial(one, folders[samplerate], samplerate=samplerate, measures=PERCEPTUAL)
        for bitrate in bitrates:
            ours = measured(f"gru@{bitrate}kbps")
            theirs = measured(f"opus@{max(ours['kbps'], 6):.2f}kbps")  # It takes no less.
            both = [" / ".join(f"{row[n]:.2f}" for n in PERCEPTUAL) for row in (ours, theirs)]
            lead = " / ".join(f"{ours[n] - theirs[n]:+.2f}" for n in PERCEPTUAL)
            row = [f"{samplerate // 1000} kHz", f"{ours['kbps']:.1f}", *both]
            rows.append([*row, f"{theirs['kbps']:.1f}", lead])
            headlines += [row] * ((samplerate, bitrate) in HEADLINES)
    headings = ["Speech", "kbit/s", "**adpcm-nn**", str(opus.version())]
    docs.table("quality-rivals", [*headings, "Its kbit/s", "Our lead"], rows)
    docs.table("headline", headings, headlines)


def rate_quality(results: list[Row]) -> Figure:
    measures = plots.panels(results)
    figure = Figure(figsize=(2.6 + 4.2 * len(measures), 4.2), dpi=130, layout="constrained")
    row = figure.subplots(1, len(measures), squeeze=False)[0]
    for measure, axes in zip(measures, row, strict=True):
        plots.draw(axes, results, measure)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def overview(folder: Path, docs: Docs) -> None:
    codecs = [
        *("g726@2bit", "g726@3bit", "g726@4bit", "g711", "ima-adpcm"),
        *(f"{name}@{kbps}kbps" for name in ("gru", "prnn", "opus") for kbps in (8, 16, 24)),
        *(f"{name}@{bits}bit" for name in ("gru", "prnn") for bits in (2, 4)),
    ]
    results = adpcm_nn.compare(folder, codecs=codecs, measures="pesq").results
    rows = [[f"`{row['codec']}`", *(tables.cell(row, n, "± ") for n in QUALITY)] for row in results]
    docs.table("quality", ["Codec", *QUALITY_HEADINGS], rows)
    shown = [row for row in results if row["codec"].startswith(("g726", "gru", "prnn", "opus"))]
    docs.figure("rate-quality.png", rate_quality(shown))


def swapping(folder: Path, docs: Docs) -> None:
    """What swapping only the predictor gives: every other option is at its default."""
    names = [f"{name}@{SWAPPING_KBPS}kbps" for name in ("pole-zero", "rls", "elman", "prnn", "gru")]
    measured = partial(adpcm_nn.compare, folder, codecs=["g726@4bit", *names], measures="pesq")
    rows = []
    for files, packets in zip(measured().results, measured(loss=0).results, strict=True):
        name = f"`{files['codec'].partition('@')[0]}`" if files["ours"] else files["title"]
        rows.append([name, *cells(files, ("kbps", "pesq")), *cells(packets, ("kbps", "pesq"))])
    headings = ["Predictor", "Files: kbit/s", "PESQ", "20 ms packets: kbit/s", "PESQ"]
    docs.table("swapping", headings, rows)


def listening(docs: Docs) -> None:
    for samplerate, (clip, codecs) in LISTENING.items():
        found = adpcm_nn.compare(SAMPLES / clip, codecs=codecs, samplerate=samplerate, clips=True)
        for name in codecs:
            path = docs.path(f"listen/{samplerate // 1000}k-{name.replace('@', '-')}.wav")
            soundfile.write(path, found.clips[name], samplerate)


def parts(folder: Path, docs: Docs) -> None:
    steps: dict[str, tuple[str, Any]] = {
        "`rls`, 2 bits, white noise": ("rls@2bit", {"shaping": False, "effort": 0}),
        "+ variable rate": ("rls@16kbps", {"shaping": False, "effort": 0}),
        "+ `gru` and its learned scale": ("gru@16kbps", {"shaping": False, "effort": 0}),
        "+ the search: `--no-shaping`": ("gru@16kbps", {"shaping": False}),
        "+ noise shaping and its step law": ("gru@16kbps", {"enhance": False}),
        "+ the enhancer: the default": ("gru@16kbps", {}),
    }
    docs.table(
        "quality-parts",
        ["Step", *QUALITY_HEADINGS],
        [[label, *cells(one(folder, codec, **more))] for label, (codec, more) in steps.items()],
    )
    rows = [[str(effort), *cells(one(folder, "gru@8kbps", effort=effort))] for effort in range(3)]
    docs.table("quality-effort", ["`--bitrate 8 --effort`", *QUALITY_HEADINGS], rows)
    rows = [
        [f"`{name}`", f"`{rule}`", *cells(one(folder, f"{name}@4bit", quantizer=rule))]
        for name in ("prnn", "rls")
        for rule in ("envelope", "g726")
    ]
    docs.table("quality-rules", ["Predictor", "Step rule", *QUALITY_HEADINGS], rows)


def _bytes_from(command: list[str], pcm: Pcm, samplerate: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/in.wav", pcm, samplerate)
        subprocess.run([*command, "in.wav", "-o", "out.wv"], cwd=folder, check=True)
        return Path(folder, "out.wv").stat().st_size


def lossless(folders: dict[int, Path], docs: Docs) -> None:
    peers = (
        ["flac", "-8", "--no-padding", "--no-seektable", "-s"],
        ["wavpack", "-q", "-hh", "-x3"],
    )
    rows = []
    for samplerate, folder in folders.items():
        clips = [read_audio(path, samplerate)[0] for path in audio_files([folder])]
        ours = sum(len(adpcm_nn.encode(pcm, samplerate, lossless=True)) for pcm in clips)
        flac, wavpack = (sum(_bytes_from(peer, pcm, samplerate) for pcm in clips) for peer in peers)
        bits = [f"{8 * size / sum(map(len, clips)):.2f}" for size in (ours, flac, wavpack)]
        rows.append([f"16 bits, {samplerate // 1000} kHz", *bits, f"{1 - ours / flac:.1%}"])
    octets = [g711.encode(read_audio(path, 8000)[0]) for path in audio_files([folders[8000]])]
    ours = sum(len(adpcm_nn.encode(each, 8000, lossless="mu")) for each in octets)
    rows.append(["µ-law, 8 kHz", f"{8 * ours / sum(map(len, octets)):.2f}", "", "", ""])
    docs.table("quality-lossless", ["Bits a sample", "Ours", "FLAC", "WavPack", "Under FLAC"], rows)


def calls(folder: Path, docs: Docs) -> None:
    """Each pair of clips takes turns on two channels, over faint noise."""
    clips, random = [read_audio(path, 8000)[0] for path in audio_files([folder])], default_rng(1)
    sizes, scores, seconds = np.zeros(2), np.zeros((2, len(clips) // 2, 2)), 0.0
    for number, (first, second) in enumerate(zip(clips[::2], clips[1::2], strict=False)):
        talk = np.stack([np.append(first, 0 * second), np.append(0 * first, second)], axis=1)
        call = rounded((talk + random.normal(0, 20, talk.shape)) / 32768)
        seconds += len(call) / 8000
        for dtx in (False, True):
            sizes[int(dtx)] += len(data := adpcm_nn.encode(call, 8000, dtx=dtx))
            heard, _ = adpcm_nn.decode(data)
            turns = np.s_[: len(first), 0], np.s_[len(first) :, 1]
            scores[int(dtx), number] = [measures.pesq(call[at], heard[at], 8000) for at in turns]
    rows = [
        [name, f"{size / 125 / seconds:.1f}", f"{size / sizes[0]:.0%}", f"{each.mean():.3f}"]
        for name, size, each in zip(("The default", "`--dtx`"), sizes, scores, strict=True)
    ]
    docs.table("quality-dtx", ["Two channels", "kbit/s", "Size", "PESQ of the speech"], rows)


def other_signals(wide: Path, music: Path | None) -> Iterator[tuple[str, int, list[Pcm]]]:
    files, time = audio_files([wide])[::5], np.arange(40_000) / 8000
    speech, random = [read_audio(path, 8000)[0] for path in files], default_rng(1)
    yield (
        "speech in white noise at 10 dB",
        8000,
        [to_int16((x + random.normal(0, 0.316 * x.std(), len(x))) / 32768) for x in speech],
    )
    if music:
        yield "music", 8000, [read_audio(path, 8000, 240_000)[0] for path in audio_files([music])]
    yield (
        "tones",
        8000,
        [
            to_int16(0.3 * np.sin(2 * np.pi * hertz * time))
            for hertz in (220, 440, 1000, 2100, 3123)
        ],
    )
    keys = [
        (np.sin(2 * np.pi * low * time) + np.sin(2 * np.pi * high * time))[:800]
        for low in (697, 770, 852, 941)
        for high in (1209, 1336, 1477)
    ]
    yield "DTMF", 8000, [to_int16(0.25 * np.pad(keys, ((0, 0), (0, 800))).ravel())]
    yield "16 kHz speech resampled to 48 kHz", 48000, [read_audio(path, 48000)[0] for path in files]


def generality(wide: Path, music: Path | None, docs: Docs) -> None:
    rows = []
    for label, samplerate, signals in other_signals(wide, music):
        with tempfile.TemporaryDirectory() as folder:
            for number, pcm in enumerate(signals):
                soundfile.write(f"{folder}/{number}.wav", pcm, samplerate)
            found = adpcm_nn.compare(
                folder,
                codecs=["gru", "rls"],
                bit_counts=(2, 4),
                samplerate=samplerate,
                measures="pesq",
            ).files
        gru, rls = (
            np.reshape(
                [row["segsnr_db"] for row in found if row["codec"].startswith(name)], (-1, 2)
            )
            for name in ("gru", "rls")
        )
        rows.append(
            [label, *(f"{each:+.1f}" for each in (*(gru - rls).mean(axis=0), (gru - rls).min()))]
        )
    docs.table(
        "quality-generality",
        ["segSNR of `gru` less `rls`, dB", "2 bits", "4 bits", "Worst single case"],
        rows,
    )


def main() -> None:
    parser = measuring_parser(__doc__, "narrow", "wide", "full")
    parser.add_argument("--music", type=Path)
    parser.add_argument("--only", nargs="+", metavar="PART", help="such as rivals or lossless")
    arguments = parser.parse_args()
    narrow, wide = arguments.narrow, arguments.wide
    jobs: dict[str, Callable[[Docs], None]] = {
        "rivals": partial(rivals, {8000: narrow, 16000: wide, 48000: arguments.full}),
        "lossless": partial(lossless, {8000: narrow, 16000: wide}),
        **{job.__name__: partial(job, narrow) for job in (overview, swapping, parts, calls)},
        "listening": listening,
        "generality": partial(generality, wide, arguments.music),
    }
    for name in arguments.only or jobs:
        jobs[name](arguments.docs)


if __name__ == "__main__":
    main()
