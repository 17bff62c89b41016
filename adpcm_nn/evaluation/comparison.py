"""Runs codecs over recordings and gathers the measures."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby, islice
from os import PathLike
from pathlib import Path
from typing import Any

import adpcm_nn
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.evaluation import opus, summary
from adpcm_nn.evaluation.codec import ORIGINAL, PACKET_MS, ComparedCodec, Network
from adpcm_nn.evaluation.codec_names import USUAL_KBPS, AskedRate, CodecChooser, Codecs, is_named
from adpcm_nn.evaluation.corpus import Clip, Corpus, Paths
from adpcm_nn.evaluation.file_loop import measure_files
from adpcm_nn.evaluation.gain import prediction_gain
from adpcm_nn.evaluation.listening import Excerpt, ExcerptPlan, Export
from adpcm_nn.evaluation.measures import chosen_measures, scores
from adpcm_nn.evaluation.summary import Row
from adpcm_nn.evaluation.weights import Models
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.report import Progress
from adpcm_nn.option_checks import refuse_unknown
from adpcm_nn.packets.links import losses
from adpcm_nn.packets.options import PacketOptions, packet_settings
from adpcm_nn.pcm import Pcm
from adpcm_nn.streams.options import StreamOptions

SHORTEST_S = 0.25
NO_BD_RATES = "There are no BD-rates: the anchor and one other codec must have known bitrates."

#: Each codec's row, and the part of its decoded audio that is kept.
Scored = list[tuple[Row, Pcm]]


@dataclass
class Comparison:
    """What `compare` found. Each row is a dict; docs/compare.md lists the keys."""

    samplerate: int
    #: The losses, options and versions that the figures hold for.
    conditions: Row
    #: One row for each codec: means over the files.
    results: list[Row]
    #: The best codec within each bitrate.
    best: list[Row]
    #: For each curve, how much more it spends than the anchor does on the same quality.
    bd_rates: list[Row]
    #: One row for each codec and file.
    files: list[Row]
    #: The files that could not be used, and why.
    skipped: list[Row]
    #: What is odd about files that were used.
    remarks: list[Row]
    notes: list[str]
    #: A stretch of each file to listen to, if that was asked for.
    excerpts: list[Excerpt] = field(default_factory=list, repr=False)

    @property
    def clips(self) -> dict[str, Pcm]:
        """The first file's excerpt, under "original" and each codec's name."""
        return self.excerpts[0].audio if self.excerpts else {}

    def as_dict(self) -> dict[str, Any]:
        """All but the audio, ready for JSON."""
        return {name: value for name, value in vars(self).items() if name != "excerpts"}


def _score(codecs: list[ComparedCodec], clip: Clip, measures: list[str], kept: slice) -> Scored:
    seconds, scored = len(clip.pcm) / clip.samplerate, []
    gain_db = cache(lambda each: prediction_gain(clip.pcm, clip.samplerate, predictor=each))
    for codec in codecs:
        trial = codec.run(clip)
        row = {
            "codec": codec.name,
            "file": str(clip.path),
            "name": clip.name,
            "seconds": seconds,
            "kbps": None if trial.bytes is None else trial.bytes * 8 / 1000 / seconds,
            "delay_ms": trial.delay_ms,
            **scores(clip.pcm, trial.decoded, clip.samplerate, measures),
            "gain_db": codec.predictor and gain_db(codec.predictor),
            "encode_speed": seconds / trial.encode_s if trial.encode_s else None,
            "decode_speed": seconds / trial.decode_s if trial.decode_s else None,
        }
        scored.append((row, trial.decoded[kept].copy()))
    return scored


def _portable(codec: ComparedCodec, clip: Clip) -> ComparedCodec:
    """One that must stay here is run now, and only its result travels."""
    trial = codec.run(clip) if codec.stays_here else None
    return codec._replace(run=lambda clip: trial) if trial else codec


def _packet_counts(network: Network | None, clip: Clip) -> Row:
    if not network:
        return {}
    sent = -(-len(clip.pcm) // round(network.packet_ms * clip.samplerate / 1000))
    return {"packets": sent, "packets_lost": sum(islice(network.losses(clip), sent))}


def _conditions(chooser: CodecChooser, rows: list[Row], corpus: Corpus, has_opus: bool) -> Row:
    network, files = chooser.network, {row["file"]: row for row in rows}
    added = ("seconds", "packets", "packets_lost")
    rates = [corpus.samplerates.get(Path(file), 0) for file in files]
    return {
        "samplerate": chooser.samplerate,
        "files": len(files),
        "skipped": len(corpus.skipped),
        "narrowed": sum(rate > chooser.samplerate for rate in rates),
        **{name: sum(row.get(name, 0) for row in files.values()) for name in added},
        "loss_percent": network and network.loss_percent,
        "burst": network and network.burst,
        "packet_ms": network and network.packet_ms,
        "expected_loss": network and network.expected_loss,
        "redundancy": bool(network and network.redundancy),
        "repair_copies": bool(network and network.repairs),
        "waits": bool(network and network.waits),
        "dtx": bool(network and network.dtx),
        "options": {name: value for name, value in chooser.options.items() if value is not None},
        "version": adpcm_nn.__version__,
        "libopus": opus.version() if has_opus else None,
    }


def compare(
    paths: Paths,
    *,
    codecs: Codecs = (),
    anchor: str | None = None,
    bit_counts: Sequence[int] = (),
    bitrates: Sequence[float] = (),
    model: Models = None,
    samplerate: int | None = None,
    measures: str | Sequence[str] | None = None,
    loss: float | None = None,
    burst: float = 1.0,
    packet_ms: float | None = None,
    expected_loss: float | None = None,
    redundancy: bool = False,
    wait: bool = False,
    dtx: bool = False,
    clips: bool = False,
    export: str | PathLike[str] | None = None,
    force: bool = False,
    threads: int | None = None,
    processes: int | None = None,
    executor: Executor | None = None,
    input_options: InputOptions = AS_STATED,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> Comparison:
    """Compare codecs on audio files and folders, in mono, by default at the rate that most have.

    codecs
        Names such as "prnn", "gru@16kbps" or "opus", `Predictor` objects, and dicts that give
        names to those, to folders of decoded audio, or to functions of (pcm, samplerate) that
        return (decoded, bytes spent). The default is "usual"; "all" is every one that we know.
        Those with no rate run at `bit_counts` and `bitrates`, or else at their usual rates.
    anchor
        The name of the codec that BD-rates are against, which is run too. The default is Opus.
    model
        One weights file or a list. Each runs beside the shipped weights of its size.
    measures
        Any of "pesq", "stoi", "visqol", "distill_mos" and "plcmos", or "all". The default is the
        first two, and above 16 kHz the third, if they are installed.
    loss, burst, packet_ms, expected_loss, redundancy, wait, dtx
        With any of these the audio goes in packets, of which `loss` percent are lost in runs of
        mean length `burst`. With `wait`, a receiver sees the next packet before it conceals one.
    clips, export, force
        `clips` keeps excerpts for `html_report`. `export` is a folder for all the decoded audio,
        which must be empty unless you `force` it.
    threads or processes, executor
        The work runs on that many cores, by default all, in a process each; or on any executor.
    options
        Those of `encode`, such as `effort`, for all of our own codecs.

    A file that cannot be used is listed in `skipped`. Raises CodecError if none can be.
    """
    if samplerate not in (None, *USUAL_KBPS):
        allowed = ", ".join(map(str, USUAL_KBPS))
        raise OptionError(f"samplerate must be one of {allowed}, not {samplerate!r}")
    for name in options.keys() & {"predictor", "bits", "bitrate"}:
        raise OptionError(f"compare has no option {name!r}: use codecs, bit_counts or bitrates")
    refuse_unknown(options, StreamOptions.__annotations__ | PacketOptions.__annotations__)
    corpus = Corpus(paths, input_options)
    samplerate = samplerate or corpus.usual_samplerate(list(USUAL_KBPS))
    length_ms = PACKET_MS if packet_ms is None else packet_ms
    asked = Network(loss or 0.0, burst, length_ms, expected_loss, redundancy, wait, dtx)
    network = asked if (loss, packet_ms, asked) != (None, None, Network()) else None
    if network:  # Each raises OptionError for what is out of range.
        losses(network.loss_percent, network.burst)
        packet_settings(samplerate, network.options())
    rates = [*(AskedRate(n, "bit") for n in bit_counts), *(AskedRate(n, "kbps") for n in bitrates)]
    chooser = CodecChooser(samplerate, rates, options, network, executor is not None)
    chosen = chooser.choose(codecs, model)
    anchors = [each.name for each in chosen if anchor and is_named(each.name, anchor)]
    if anchor and not anchors:
        added = chooser.choose(anchor)
        if not (anchors := [each.name for each in added]):
            raise CodecError(f"the anchor {chooser.notes[-1]}")
        chosen = list({each.name: each for each in (*chosen, *added)}.values())
    taken, missing = chosen_measures(measures, samplerate)
    if not chosen:
        raise CodecError("; ".join(chooser.notes))

    plan = ExcerptPlan(corpus.paths if clips else [], len(chosen), samplerate)
    names = [ORIGINAL, *(codec.name for codec in chosen)]
    exporter = None if export is None else Export(Path(export), names, corpus.paths, force)

    def job(curve: list[ComparedCodec], clip: Clip) -> Callable[[], Scored]:
        kept = slice(None) if exporter else plan.stretch(clip) or slice(0)
        return partial(_score, [_portable(codec, clip) for codec in curve], clip, taken, kept)

    jobs = [partial(job, [*each]) for _, each in groupby(chosen, lambda c: c.labels["title"])]
    read = partial(corpus.read, samplerate=samplerate, shortest_s=SHORTEST_S)
    cores = processes if threads is None else threads
    rows, excerpts = [], []
    for clip, curves in measure_files(corpus, read, jobs, progress, cores, executor):
        scored, counts = [each for curve in curves for each in curve], _packet_counts(network, clip)
        rows += [row | counts for row, _ in scored]
        audio = {row["codec"]: pcm for row, pcm in scored}
        if exporter:
            exporter.write(clip, {ORIGINAL: clip.pcm, **audio})
        if stretch := plan.stretch(clip):
            audio = (
                {name: pcm[stretch].copy() for name, pcm in audio.items()} if exporter else audio
            )
            audio = {ORIGINAL: clip.pcm[stretch].copy(), **audio}
            start_s, whole_s = stretch.start / samplerate, len(clip.pcm) / samplerate
            excerpts.append(Excerpt(clip.name, start_s, whole_s, audio))

    results = [row | codec.labels for row, codec in zip(summary.means(rows), chosen, strict=True)]
    has_opus = any("opus" in row.get("rival", "") for row in results)
    bd_rates = summary.bd_rates(results, rows, anchors)
    notes = [*chooser.notes, *missing]
    notes += [opus.HOW_TO_UPGRADE] * (has_opus and opus.is_old(opus.version()))
    notes += [NO_BD_RATES] * bool(anchor and not bd_rates)
    return Comparison(
        samplerate,
        _conditions(chooser, rows, corpus, has_opus),
        results,
        summary.best_by_bitrate(results, rows, samplerate),
        bd_rates,
        rows,
        corpus.skipped,
        corpus.remarks,
        notes + corpus.notes(),
        excerpts,
    )
