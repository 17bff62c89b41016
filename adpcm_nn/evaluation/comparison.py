"""Runs codecs over recordings and gathers the measures."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.evaluation import summary
from adpcm_nn.evaluation.codec_names import ORIGINAL, AskedRate, CodecChooser, Codecs
from adpcm_nn.evaluation.conditions import conditions_of
from adpcm_nn.evaluation.corpus import Corpus, Paths
from adpcm_nn.evaluation.listening import ExcerptPlan, Export
from adpcm_nn.evaluation.measures import chosen_measures
from adpcm_nn.evaluation.models import Models
from adpcm_nn.evaluation.processes import own_pool
from adpcm_nn.evaluation.results import Comparison
from adpcm_nn.evaluation.sweep import Sweep
from adpcm_nn.evaluation.trial import PACKET_MS, Network
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.report import Progress
from adpcm_nn.streams.runs import thread_count

SAMPLERATES = (8000, 16000, 24000, 48000)


def compare(
    paths: Paths,
    *,
    codecs: Codecs = (),
    bit_counts: Sequence[int] = (),
    bitrates: Sequence[float] = (),
    model: Models = None,
    samplerate: int = 8000,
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
    processes: int | None = None,
    executor: Executor | None = None,
    input_options: InputOptions = AS_STATED,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> Comparison:
    """Compare codecs on audio files and folders, all mixed to mono at `samplerate`.

    codecs
        Names such as "prnn", "gru@16kbps" or "opus", `Predictor` objects, and dicts that give
        names to those, to folders of decoded audio, or to functions of (pcm, samplerate) that
        return (decoded, bytes spent). The default is every codec that we know. Those with no
        rate run at `bit_counts` and `bitrates`, or else at their usual rates.
    model
        One weights file or a list. Each runs beside the predictor's own weights.
    measures
        Any of "pesq", "stoi", "visqol", "distill_mos" and "plcmos", or "all". The default is the
        first two, if they are installed.
    loss, burst, packet_ms, expected_loss, redundancy, wait, dtx
        With any of these the audio goes in packets, of which `loss` percent are lost in runs of
        mean length `burst`. With `wait`, a receiver sees the next packet before it conceals one.
    clips, export, force
        `clips` keeps excerpts for `html_report`. `export` is a folder for all the decoded audio,
        which must be empty unless you `force` it.
    processes, executor
        The work runs in that many processes, by default one a core, or on any executor.
    options
        Those of `encode`, such as `effort`, for all of our own codecs.

    A file that cannot be used is listed in `skipped`. Raises CodecError if none can be.
    """
    if samplerate not in SAMPLERATES:
        allowed = ", ".join(map(str, SAMPLERATES))
        raise OptionError(f"samplerate must be one of {allowed}, not {samplerate!r}")
    for name in options.keys() & {"predictor", "bits", "bitrate"}:
        raise OptionError(f"compare has no option {name!r}: use codecs, bit_counts or bitrates")
    length_ms = PACKET_MS if packet_ms is None else packet_ms
    asked = Network(loss or 0.0, burst, redundancy, 1, length_ms, expected_loss, wait, dtx)
    network = asked if (loss, packet_ms, asked) != (None, None, Network()) else None
    if network:
        network.check(samplerate)
    rates = [*(AskedRate(n, "bit") for n in bit_counts), *(AskedRate(n, "kbps") for n in bitrates)]
    chooser = CodecChooser(samplerate, rates, options, network)
    contenders, notes = chooser.choose(codecs, model)
    taken, missing = chosen_measures(measures)
    corpus = Corpus(paths, input_options)
    if not contenders:
        raise CodecError("; ".join(notes))

    families = [list(group) for _, group in groupby(contenders, lambda each: each.family)]
    names = [ORIGINAL, *(contender.name for contender in contenders)]
    plan = ExcerptPlan(corpus.paths, len(contenders), samplerate) if clips else None
    exporter = None if export is None else Export(Path(export), names, corpus.paths, force)
    sweep = Sweep(corpus, chooser, families, taken, plan, exporter)
    jobs = len(corpus.paths) * len(families)
    with own_pool(1 if executor else min(thread_count(processes), jobs)) as pool:
        sweep.run(executor or pool, executor is not None, progress)
    if not sweep.rows:
        raise corpus.unusable()

    looks = {c.name: {"title": c.title, "about": c.about, "ours": c.ours} for c in contenders}
    results = [row | looks[row["codec"]] for row in summary.means(sweep.rows)]
    return Comparison(
        samplerate=samplerate,
        conditions=conditions_of(samplerate, network, options, contenders, sweep.totals()),
        results=results,
        best=summary.best_by_bitrate(results, sweep.rows),
        matches=summary.matches(results),
        files=sweep.rows,
        skipped=corpus.skipped,
        remarks=corpus.remarks,
        notes=[*notes, *missing, *corpus.notes()],
        excerpts=sweep.excerpts,
    )
