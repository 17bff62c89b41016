"""Prediction gain over many files and predictors: what the `gain` verb prints."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from adpcm_nn.evaluation.corpus import Clip, Corpus
from adpcm_nn.evaluation.excerpts import loudest
from adpcm_nn.evaluation.file_loop import measure_files
from adpcm_nn.evaluation.gain import PREVIOUS, prediction_gain
from adpcm_nn.evaluation.summary import half_interval
from adpcm_nn.evaluation.weights import Models, variants
from adpcm_nn.files.report import Progress
from adpcm_nn.option_checks import whole_number
from adpcm_nn.plugins import parse_predictor, predictor_classes
from adpcm_nn.predictors.base import Predictor


def survey(
    corpus: Corpus,
    names: Sequence[str],
    progress: Progress,
    *,
    model: Models = None,
    samplerate: int | None = None,
    loudest_samples: int | None = None,
    threads: int | None = None,
    **method: Any,
) -> dict[str, Any]:
    """The mean for the baseline and each predictor, a row for each file, and what was skipped.

    By default each file keeps its sample rate and all its samples. `method` is `prediction_gain`'s.
    """
    for name, number in (("samplerate", samplerate), ("loudest", loudest_samples)):
        if number is not None:
            whole_number(name, number, 2, 4_000_000)
    named = [parse_predictor(name) for name in names or predictor_classes() if name != PREVIOUS]
    predictors: dict[str, tuple[Predictor | str, str | None]] = {PREVIOUS: (PREVIOUS, None)}
    for each in (variant for some in variants(named, model) for variant in some):
        used = each.predictor if each.is_pinned else each.predictor.precise()
        predictors[f"{used}{each.suffix}"] = used, each.weights(used)

    def job(predictor: Predictor | str, clip: Clip) -> Callable[[], float]:
        pcm = clip.pcm[loudest(clip.pcm, loudest_samples)] if loudest_samples else clip.pcm
        return partial(prediction_gain, pcm, clip.samplerate, predictor=predictor, **method)

    jobs = [partial(job, predictor) for predictor, _ in predictors.values()]
    read = partial(corpus.read, samplerate=samplerate)
    rows: list[dict[str, Any]] = [
        {"predictor": name, "file": str(clip.path), "gain_db": gain_db}
        for clip, gains in measure_files(corpus, read, jobs, progress, threads)
        for name, gain_db in zip(predictors, gains, strict=True)
    ]
    results = []
    for name, (_, weights) in predictors.items():
        own = [row["gain_db"] for row in rows if row["predictor"] == name]
        figures = {"gain_db": fmean(own), "ci95": half_interval(own), "files": len(own)}
        results.append({"predictor": name, **figures, "weights": weights})
    notes = ["{file}: {remark}".format(**row) for row in corpus.remarks] + corpus.notes()
    return {"results": results, "files": rows, "skipped": corpus.skipped, "notes": notes}
