"""Rerun the experiments of both papers on a folder of speech, and write the tables and figures.

    python tools/papers.py SPEECH_FOLDER [--docs docs]

Each file gives its loudest 10,000 samples at 8 kHz. Wherever the papers tuned a constant, it is
tuned here on one grid for networks and linear filters alike, for the best mean over the files.
"""

import dataclasses
import itertools
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import adpcm_nn
from adpcm_nn.evaluation import excerpts, measures
from adpcm_nn.evaluation.summary import half_interval
from adpcm_nn.files.folders import audio_files
from adpcm_nn.files.pcm_reader import read_audio
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.streams.runs import run_all, thread_count
from doc_tables import Docs, measuring_parser

SIGNAL_SAMPLES = 10_000
FORGETTING = (0.97, 0.98, 0.99, 0.995, 0.998, 1.0)
LMS_RATES = (0.03, 0.1, 0.2, 0.35, 0.5)
GD_RATES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
UNCERTAINTIES = (0.1, 1, 10, 100, 1000)

# The settings that the papers give.
LINEAR = "setup=paper,taps=12"
PRNN_GD = (
    "prnn:setup=paper,bias=true,learning=gd,modules=5,neurons=2,inputs=4,slope=1,module_decay=0.9"
)
PRNN_ERLS = "prnn:setup=paper,bias=true,learning=erls,inputs=8,slope=2.75"
RNN = (
    "setup=paper,neurons=5,slope=1,rate=0.3,forgetting=1,uncertainty=1000,"
    "linear_rate=0.2,linear_forgetting=1"
)
RULES = {"RTRL": "learning=gd", "DEKF": "learning=dekf"}
STAGES = {"RTRL": "LMS", "DEKF": "RLS"}


class Lab:
    """Measures prediction gain on the files' excerpts, remembering each result."""

    def __init__(self, folder: Path, seeds: int) -> None:
        recordings = (read_audio(path, 8000)[0] for path in audio_files([folder]))
        self.signals = [pcm[excerpts.loudest(pcm, SIGNAL_SAMPLES)] for pcm in recordings]
        self.seeds, self.gains = seeds, cache(self._gains)

    def _gains(self, predictor: str, seeds: int, epochs: int | None = None) -> Any:
        measure = partial(
            adpcm_nn.prediction_gain, predictor=predictor, pretrain=True, epochs=epochs, seeds=seeds
        )
        return np.array(
            run_all([partial(measure, signal) for signal in self.signals], thread_count(None))
        )

    def __call__(self, predictor: str) -> Any:
        """Each file's gain, averaged over the seeds."""
        return self.gains(predictor, self.seeds)

    def tuned(self, predictor: str, **grids: tuple[float, ...]) -> str:
        """`predictor` with the best value of each option, found one at a time, twice over."""
        best = {name: grid[len(grid) // 2] for name, grid in grids.items()}

        def named(values: dict[str, float]) -> str:
            return ",".join([predictor, *(f"{name}={value:g}" for name, value in values.items())])

        for name, grid in [*grids.items()] * 2:
            best = max(
                (best | {name: value} for value in grid),
                key=lambda each: self.gains(named(each), 1).mean(),
            )
        print(f"{self.gains(named(best), 1).mean():6.2f} dB  {named(best)}", flush=True)
        return named(best)


def mean(gains: Any) -> str:
    return f"{gains.mean():.2f}"


def lead(gains: Any, others: Any) -> str:
    """The mean of the differences by file, with its 95% interval."""
    return f"{(gains - others).mean():+.2f} ± {half_interval(list(gains - others)) or 0:.2f}"


def first_paper(lab: Lab, docs: Docs) -> dict[str, str]:
    """Tables I to IV, and the comparison with one network. Returns the tuned predictors."""
    erls: Any = {
        "forgetting": FORGETTING,
        "uncertainty": UNCERTAINTIES,
        "linear_forgetting": FORGETTING,
    }
    tuned = {
        "LMS": lab.tuned(f"lms:{LINEAR},bias=true,normalised=false", rate=LMS_RATES),
        "RLS": lab.tuned(f"rls:{LINEAR},bias=true", forgetting=FORGETTING),
        "SG + LMS": lab.tuned(f"{PRNN_GD},linear=lms", rate=GD_RATES, linear_rate=LMS_RATES),
        "SG + RLS": lab.tuned(f"{PRNN_GD},linear=rls", rate=GD_RATES, linear_forgetting=FORGETTING),
        "ERLS + RLS, N=1": lab.tuned(f"{PRNN_ERLS},modules=3,neurons=1", **erls),
        "ERLS + RLS, N=2": lab.tuned(f"{PRNN_ERLS},modules=3,neurons=2", **erls),
        "one RNN of 3 neurons": lab.tuned(f"{PRNN_ERLS},modules=1,neurons=3", **erls),
    }
    docs.table(
        "papers-settings",
        ["Predictor", "Tuned settings"],
        [[name, f"`{spec}`"] for name, spec in tuned.items()],
    )
    theirs = {
        "SG + LMS": "9.49 / 9.49",
        "SG + RLS": "11.80 / 11.80",
        "ERLS + RLS, N=2": "13.08 / 13.40",
    }
    rows = []
    for name, printed in theirs.items():
        original, modified = lab(f"{tuned[name]},ordering=original"), lab(tuned[name])
        rows.append(
            [name, printed, f"{mean(original)} / {mean(modified)}", lead(modified, original)]
        )
    docs.table(
        "papers-ordering",
        ["Predictor", "Theirs, s2: original / modified", "Ours", "Our modified less original"],
        rows,
    )
    theirs = {
        "LMS": "9.24 / 8.06 / 6.31",
        "RLS": "12.70 / 11.55 / 9.19",
        "SG + LMS": "10.25 / 9.49 / 7.30",
        "SG + RLS": "13.01 / 11.80 / 9.24",
        "ERLS + RLS, N=1": "14.73 / 13.59 / 10.90",
        "ERLS + RLS, N=2": "14.77 / 13.40 / 9.85",
        "one RNN of 3 neurons": "14.15 / 13.06 / 9.92",
    }
    gains = {name: lab(spec) for name, spec in tuned.items()}
    gains["RLS, forgetting 0.998"] = lab(f"rls:{LINEAR},bias=true,forgetting=0.998")
    gains |= {
        f"our `{name}`, as in the codec": lab.gains(name, 1) for name in ("rls", "prnn", "gru")
    }
    rows = [
        [
            name,
            theirs.get(name, ""),
            mean(each),
            *(lead(each, gains[base]) for base in ("LMS", "RLS")),
        ]
        for name, each in gains.items()
    ]
    docs.table(
        "papers-gains",
        ["Predictor", "Theirs: s1 / s2 / s3", "Ours", "Over tuned LMS", "Over tuned RLS"],
        rows,
    )
    return tuned


def modules_figure(lab: Lab, docs: Docs, tuned: dict[str, str]) -> None:
    """The first paper's Figure 4."""
    counts, figure = (
        (1, 2, 3, 5, 7, 9, 11),
        Figure(figsize=(5.5, 3.4), dpi=120, layout="constrained"),
    )
    axes = figure.subplots()
    for label, stage in (("PRNN + RLS", ""), ("PRNN alone", ",linear=none")):
        predictors = [
            tuned["ERLS + RLS, N=1"].replace("modules=3", f"modules={count}") + stage
            for count in counts
        ]
        axes.plot(counts, [lab(each).mean() for each in predictors], "o-", label=label)
    axes.axhline(lab(tuned["RLS"]).mean(), color="black", ls=":", label="tuned RLS")
    axes.set(xlabel="modules, of one neuron each", ylabel="prediction gain, dB", xticks=counts)
    axes.legend(frameon=False)
    docs.figure("gain-against-modules.png", figure)


def second_paper(lab: Lab, docs: Docs, tuned: dict[str, str]) -> None:
    """Tables 1 and 2, and Figures 2 to 4, with the constants that it gives."""
    linear = {
        "LMS": f"lms:{LINEAR},normalised=false,rate=0.2",
        "RLS": f"rls:{LINEAR},forgetting=0.998",
    }
    theirs = {
        "previous sample": ("previous", ""),
        "LMS": (linear["LMS"], "8.99 / 7.98 / 5.82"),
        "RLS": (linear["RLS"], "13.32 / 11.60 / 9.66"),
        "PRNN (RTRL) + LMS": (tuned["SG + LMS"], "10.25 / 9.49 / 7.30"),
        "PRNN (RTRL) + RLS": (tuned["SG + RLS"], "13.01 / 11.80 / 9.24"),
        "PRNN (DEKF) + RLS": (tuned["ERLS + RLS, N=1"], "14.73 / 13.59 / 10.90"),
    }
    rows = [[name, printed, mean(lab(spec))] for name, (spec, printed) in theirs.items()]
    docs.table("papers-second", ["Predictor", "Theirs: s1 / s2 / s3", "Ours"], rows)

    orders, figure = (1, 2, 3), Figure(figsize=(9.5, 3.6), dpi=120, layout="constrained")
    rules = {
        "RTRL": "learning=gd",
        "RTRL + LMS": "learning=gd,linear=lms",
        "DEKF": "learning=dekf",
        "DEKF + RLS": "learning=dekf,linear=rls",
    }
    for network, axes in zip(("elman", "repn"), figure.subplots(1, 2, sharey=True), strict=True):
        for label, rule in rules.items():
            axes.plot(
                orders,
                [lab(f"{network}:{RNN},{rule},inputs={order}").mean() for order in orders],
                "o-",
                label=label,
            )
        for (label, spec), style in zip(
            {"previous sample": "previous", **linear}.items(), ("-", "--", ":"), strict=True
        ):
            axes.axhline(lab(spec).mean(), color="black", lw=1, ls=style, label=label)
        axes.set(
            title=f"{network}, 5 neurons",
            xlabel="input order p",
            ylabel="prediction gain, dB",
            xticks=orders,
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    docs.figure("gain-against-order.png", figure)


def changed(predictor: str, **options: Any) -> str:
    return str(dataclasses.replace(parse_predictor(predictor), **options))


def inputs_and_bias(lab: Lab, docs: Docs, tuned: dict[str, str]) -> None:
    """The first paper's remarks on the input order p, and on the linear filters' bias input."""
    orders = (2, 4, 8, 12)
    rows = [
        [name, *(mean(lab(changed(tuned[name], inputs=order))) for order in orders)]
        for name in ("SG + RLS", "ERLS + RLS, N=1")
    ]
    docs.table("papers-inputs", ["Predictor", *(f"p = {order}" for order in orders)], rows)
    rows = [
        [name, lead(lab(tuned[name]), lab(changed(tuned[name], bias=False)))]
        for name in ("LMS", "RLS", "SG + LMS", "SG + RLS", "ERLS + RLS, N=1")
    ]
    docs.table("papers-bias", ["Predictor", "With a bias input, less without"], rows)


def linear_stages(lab: Lab, docs: Docs) -> None:
    """The second paper's networks alone, and before a linear stage with either timing."""
    networks = {
        "Elman": "elman:",
        "REPN": "repn:",
        "fully recurrent": "elman:feedback=full,",
        "NARX": "elman:feedback=narx,",
    }
    rows = []
    for (label, rule), (name, start) in itertools.product(RULES.items(), networks.items()):
        alone = f"{start}{RNN},{rule},inputs=3"
        cascade = f"{alone},linear={STAGES[label].lower()}"
        gains = (mean(lab(each)) for each in (alone, f"{cascade},linear_delay=1", cascade))
        rows.append([name, f"{label} + {STAGES[label]}", *gains])
    headings = ["Network, p = 3", "Learning", "Alone", "Stage reads û[t]", "Stage reads û[t+1]"]
    docs.table("papers-networks", headings, rows)


def neurons_and_pretraining(lab: Lab, docs: Docs) -> None:
    """The second paper's remarks on other sizes of network, and on the epochs of pretraining."""
    other_epochs = {"RTRL": 10, "DEKF": 100}
    rows = []
    for (label, rule), network in itertools.product(RULES.items(), ("elman", "repn")):
        usual = f"{network}:{RNN},{rule},inputs=3"
        variants = (
            *(lab(changed(usual, neurons=count)) for count in (1, 10)),
            *(lab.gains(usual, lab.seeds, epochs) for epochs in (0, other_epochs[label])),
        )
        rows.append([f"{network}, {label}", *(lead(each, lab(usual)) for each in variants)])
    headings = [
        "Change in gain",
        "N = 1",
        "N = 10",
        "No pretraining",
        "10 epochs of RTRL, 100 of DEKF",
    ]
    docs.table("papers-variants", headings, rows)


def g721_experiment(folder: Path, docs: Docs) -> None:
    """The networks in place of G.721's predictor, with its quantizer, on whole files."""
    codecs = {"G.721's own": "pole-zero"}
    for network, (label, rule) in itertools.product(
        ("elman", "repn"), {"RTRL": "gd", "DEKF": "dekf"}.items()
    ):
        codecs[f"{network}, {label}"] = f"{network}:{RNN},learning={rule},inputs=3"
    codecs |= {f"our `{name}`": name for name in ("elman", "repn")}
    rows = []
    for label, spec in codecs.items():
        measured = []
        for path in audio_files([folder]):
            pcm, _ = read_audio(path, 8000)
            decoded, _ = adpcm_nn.decode(
                adpcm_nn.encode(pcm, 8000, predictor=spec, bits=4, quantizer="g726", key_interval=0)
            )
            measured.append([measures.snr_db(pcm, decoded), measures.segsnr_db(pcm, decoded, 8000)])
        rows.append([label, *(f"{value:.1f}" for value in np.mean(measured, axis=0))])
    docs.table("papers-g721", ["Predictor", "SNR", "segSNR"], rows)


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    parser.add_argument("--seeds", type=int, default=7, help="starting weights to average over")
    arguments = parser.parse_args()
    lab, docs = Lab(arguments.speech, arguments.seeds), arguments.docs
    tuned = first_paper(lab, docs)
    modules_figure(lab, docs, tuned)
    inputs_and_bias(lab, docs, tuned)
    second_paper(lab, docs, tuned)
    linear_stages(lab, docs)
    neurons_and_pretraining(lab, docs)
    g721_experiment(arguments.speech, docs)


if __name__ == "__main__":
    main()
