"""Rerun the experiments of both papers on a folder of speech, and write the tables and figures.

    python tools/papers.py SPEECH_FOLDER [--docs docs]

Each file gives its loudest 10,000 samples at 8 kHz. Wherever the papers tuned a constant, it is
tuned here on one grid for networks and linear filters alike, for the best mean over the files.
Each verdict is worked out from what was measured, so it cannot outlive its figures.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import adpcm_nn
from adpcm_nn.evaluation import excerpts, measures
from adpcm_nn.evaluation.gain import gain_db
from adpcm_nn.evaluation.summary import half_interval
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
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
NETWORKS = {"Elman": "elman:", "REPN": "repn:"}
OTHER_NETWORKS = {"fully recurrent": "elman:feedback=full,", "NARX": "elman:feedback=narx,"}
SECOND_LINEAR = {
    "LMS": f"lms:{LINEAR},normalised=false,rate=0.2",
    "RLS": f"rls:{LINEAR},forgetting=0.998",
}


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
        name = predictor if predictor == "previous" else changed(predictor)  # One spelling of each.
        return self.gains(name, self.seeds)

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


def changed(predictor: str, **options: Any) -> str:
    return str(dataclasses.replace(parse_predictor(predictor), **options))


def network(name: str, rule: str, **options: Any) -> str:
    """One of the second paper's networks, with its constants and three inputs."""
    return changed(f"{(NETWORKS | OTHER_NETWORKS)[name]}{RNN},{RULES[rule]},inputs=3", **options)


class Claim(NamedTuple):
    """That some differences in gain lie from `low` to `high` dB."""

    text: str
    low: float
    high: float
    #: For each case that it covers, the difference in each file.
    cases: dict[str, Any]

    def verdict(self, differences: Any) -> str:
        """Outside the range, a difference may still be clearly of the sign that was claimed."""
        found, interval = differences.mean(), half_interval(differences) or 0
        if self.low <= found <= self.high:
            return "yes"
        if self.low - interval <= found <= self.high + interval:
            return "unclear"
        has_sign = self.low * self.high >= 0 and found * (self.low + self.high) > 0
        if has_sign and abs(found) > interval:
            return "by less" if abs(found) < min(abs(self.low), abs(self.high)) else "by more"
        return "no"

    def row(self) -> list[str]:
        verdicts = [self.verdict(each) for each in self.cases.values()]
        is_mixed = len(set(verdicts)) > 1
        measured = (
            f"{name} {lead(each, 0)}{f' ({verdict})' * is_mixed}".strip()
            for (name, each), verdict in zip(self.cases.items(), verdicts, strict=True)
        )
        overall = "by case" if is_mixed else verdicts[0]
        span = f"{self.low:+g} to {self.high:+g}"
        if math.isinf(self.low):
            span = f"{self.high:+g} or less"
        if math.isinf(self.high):
            span = f"{self.low:+g} or more"
        return [self.text, span, "; ".join(measured), f"**{overall.capitalize()}**"]


def claims_table(docs: Docs, name: str, claims: list[Claim]) -> None:
    docs.table(name, ["Claim", "Taken as", "Measured", "Holds"], [each.row() for each in claims])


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
        rows.append([name, printed, f"{mean(original)} / {mean(modified)}"])
    docs.table(
        "papers-ordering",
        ["Predictor", "Theirs, s2: original / modified", "Ours"],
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
    theirs = {
        "previous sample": ("previous", ""),
        "LMS": (SECOND_LINEAR["LMS"], "8.99 / 7.98 / 5.82"),
        "RLS": (SECOND_LINEAR["RLS"], "13.32 / 11.60 / 9.66"),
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
    for kind, axes in zip(("elman", "repn"), figure.subplots(1, 2, sharey=True), strict=True):
        for label, rule in rules.items():
            axes.plot(
                orders,
                [lab(changed(f"{kind}:{RNN},{rule}", inputs=order)).mean() for order in orders],
                "o-",
                label=label,
            )
        for (label, spec), style in zip(
            {"previous sample": "previous", **SECOND_LINEAR}.items(), ("-", "--", ":"), strict=True
        ):
            axes.axhline(lab(spec).mean(), color="black", lw=1, ls=style, label=label)
        axes.set(
            title=f"{kind}, 5 neurons",
            xlabel="input order p",
            ylabel="prediction gain, dB",
            xticks=orders,
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    docs.figure("gain-against-order.png", figure)


def first_claims(lab: Lab, docs: Docs, tuned: dict[str, str]) -> None:
    """The ranges are those of the paper's three signals, where it gives them."""
    best = "ERLS + RLS, N=1"

    def gains(name: str, **options: Any) -> Any:
        return lab(changed(tuned[name], **options))

    def over(name: str, other: str) -> dict[str, Any]:
        return {"": gains(name) - gains(other)}

    def with_inputs(name: str, *orders: int) -> dict[str, Any]:
        return {f"p = {order}": gains(name, inputs=order) - gains(name) for order in orders}

    ordered = ("SG + LMS", "SG + RLS", "ERLS + RLS, N=2")
    ordering = {name: gains(name) - gains(name, ordering="original") for name in ordered}
    stage = {
        f"M = {count}": gains(best, modules=count) - gains(best, modules=count, linear="none")
        for count in (1, 3, 11)
    }
    few = {"": gains(best) - gains(best, modules=1)}
    many = {"": gains(best, modules=11) - gains(best)}
    bias = {name: gains(name) - gains(name, bias=False) for name in ("LMS", "RLS")}
    single = over(best, "one RNN of 3 neurons")
    claims = [
        Claim("With ERLS and an RLS stage, the PRNN beats RLS", 1.6, 2.1, over(best, "RLS")),
        Claim("ERLS beats gradient descent", 1.6, 1.8, over(best, "SG + RLS")),
        Claim("Gradient descent with an LMS stage beats LMS", 1, 1.5, over("SG + LMS", "LMS")),
        Claim("It loses to RLS", -2.5, -1.9, over("SG + LMS", "RLS")),
        Claim("With an RLS stage it is slightly above RLS", 0.05, 0.3, over("SG + RLS", "RLS")),
        Claim("The modified ordering costs nothing", -0.05, math.inf, ordering),
        Claim("A second neuron does not help", -math.inf, 0.05, over("ERLS + RLS, N=2", best)),
        Claim("Three modules beat one by 0.26 dB", 0.15, 0.35, few),
        Claim("Eleven beat three by 0.11 dB", 0.05, 0.2, many),
        Claim("The linear stage adds as much for any number of modules", 0.2, 0.3, stage),
        Claim("The PRNN beats one RNN of as many neurons", 0.5, 1, single),
        Claim(
            "With SG, over 4 inputs do not help", -math.inf, 0.05, with_inputs("SG + RLS", 8, 12)
        ),
        Claim("With ERLS, 8 inputs are best", -math.inf, 0, with_inputs(best, 4, 12)),
        Claim("A linear filter needs a bias input", 0.1, math.inf, bias),
    ]
    claims_table(docs, "papers-first-claims", claims)


def linear_stages(lab: Lab, docs: Docs) -> None:
    """The second paper's networks alone, and before a linear stage with either timing."""
    rows = []
    for rule, name in itertools.product(RULES, NETWORKS | OTHER_NETWORKS):
        stages = [{"linear": STAGES[rule].lower(), "linear_delay": delay} for delay in (1, 0)]
        gains = (mean(lab(network(name, rule, **each))) for each in ({}, *stages))
        rows.append([name, f"{rule} + {STAGES[rule]}", *gains])
    headings = ["Network, p = 3", "Learning", "Alone", "Stage reads û[t]", "Stage reads û[t+1]"]
    docs.table("papers-networks", headings, rows)


def g721_experiment(folder: Path, docs: Docs) -> dict[str, Any]:
    """The networks in place of G.721's predictor, with its quantizer, on whole files.

    Returns each file's prediction gain inside that loop, which is what the paper compares.
    """
    codecs = {"G.721's own": "pole-zero"}
    codecs |= {f"{name}, {rule}": network(name, rule) for name in NETWORKS for rule in RULES}
    codecs |= {f"our `{name}`": name for name in ("elman", "repn")}
    recordings = [read_audio(path, 8000)[0] for path in audio_files([folder])]

    def measured(pcm: Any, spec: str) -> list[float]:
        loop = adpcm_nn.trace(pcm, 8000, predictor=spec, bits=4, quantizer="g726", key_interval=0)
        pair = pcm, loop.reconstructed
        gain = gain_db(pcm.astype(np.float64), loop.prediction)
        return [gain, measures.snr_db(*pair), measures.segsnr_db(*pair, 8000)]

    found = {
        label: np.array([measured(pcm, spec) for pcm in recordings]).T
        for label, spec in codecs.items()
    }
    rows = [[label, *map(mean, columns)] for label, columns in found.items()]
    docs.table("papers-g721", ["Predictor", "Prediction gain", "SNR", "segSNR"], rows)
    return {label: columns[0] for label, columns in found.items()}


def second_claims(lab: Lab, docs: Docs, tuned: dict[str, str], g721: dict[str, Any]) -> None:
    """Where the paper has only words, such as "similar", the range is our reading of them."""

    def gains(name: str, rule: str, **options: Any) -> Any:
        return lab(network(name, rule, **options))

    def each(difference: Callable[[str, str], Any], *rules: str) -> dict[str, Any]:
        """For both networks, with one learning rule or both."""
        pairs = itertools.product(rules, NETWORKS)
        return {n + f", {r}" * (len(rules) > 1): difference(n, r) for r, n in pairs}

    def change(**options: Any) -> Callable[[str, str], Any]:
        return lambda name, rule: gains(name, rule, **options) - gains(name, rule)

    def pretrained(**epochs: int) -> dict[str, Any]:
        return each(
            lambda n, r: lab.gains(network(n, r), lab.seeds, epochs[r]) - gains(n, r), *RULES
        )

    def in_g721(rule: str) -> dict[str, Any]:
        return each(lambda n, r: g721[f"{n}, {r}"] - g721["G.721's own"], rule)

    lms, rls = map(lab, SECOND_LINEAR.values())
    kalman = each(lambda n, r: gains(n, r) - gains(n, "RTRL"), "DEKF")
    over_lms = each(lambda n, r: gains(n, r) - lms, "DEKF")
    over_rls = each(lambda n, r: gains(n, r) - rls, "DEKF")
    over_rls["PRNN, RTRL + RLS"] = lab(tuned["SG + RLS"]) - rls
    prnn = {"": lab(tuned["ERLS + RLS, N=1"]) - rls}
    stage = each(lambda n, r: change(linear=STAGES[r].lower(), linear_delay=1)(n, r), *RULES)
    order = each(lambda n, r: -change(inputs=1)(n, r), "DEKF")
    less = each(lambda n, r: -change(inputs=1)(n, r) - order[n], "RTRL")
    elman = {rule: gains("Elman", rule) - gains("REPN", rule) for rule in RULES}
    others = {
        f"{name}, {rule}": gains(name, rule) - (gains("Elman", rule) + gains("REPN", rule)) / 2
        for rule, name in itertools.product(RULES, OTHER_NETWORKS)
    }
    one, ten = change(neurons=1), change(neurons=10)
    claims = [
        Claim("DEKF beats RTRL", 1, 3, kalman),
        Claim("With DEKF, the Elman net and REPN beat LMS by about 3 dB", 2.5, 3.5, over_lms),
        Claim("The PRNN with DEKF and RLS beats RLS, as this paper sets it", 1, 2, prnn),
        Claim("No other network does", -math.inf, 0, over_rls),
        Claim("A linear stage makes the Elman net and REPN worse", -math.inf, 0, stage),
        Claim("With RTRL, one neuron does as well as five", -0.5, 0.5, each(one, "RTRL")),
        Claim("With DEKF, it is 1 dB worse", -1.5, -0.5, each(one, "DEKF")),
        Claim("With RTRL, ten neurons change little", -0.5, 0.5, each(ten, "RTRL")),
        Claim("With DEKF, they add a little", 0, 0.5, each(ten, "DEKF")),
        Claim("Leaving out pretraining costs much", -math.inf, -1, pretrained(RTRL=0, DEKF=0)),
        Claim(
            "So do 10 epochs of RTRL, or 100 of DEKF", -math.inf, -1, pretrained(RTRL=10, DEKF=100)
        ),
        Claim("With DEKF, three inputs clearly beat one", 0.3, math.inf, order),
        Claim("With RTRL they gain less than that", -math.inf, 0, less),
        Claim("The Elman net is slightly better than REPN", 0, 1, elman),
        Claim("The fully recurrent and NARX nets are near the mean of those two", -1, 1, others),
        Claim("In G.721, DEKF's prediction gain is like the standard's", -1, 1, in_g721("DEKF")),
        Claim("RTRL's is much lower", -math.inf, -2, in_g721("RTRL")),
    ]
    claims_table(docs, "papers-second-claims", claims)


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    parser.add_argument("--seeds", type=int, default=7, help="starting weights to average over")
    arguments = parser.parse_args()
    lab, docs = Lab(arguments.speech, arguments.seeds), arguments.docs
    tuned = first_paper(lab, docs)
    modules_figure(lab, docs, tuned)
    first_claims(lab, docs, tuned)
    second_paper(lab, docs, tuned)
    linear_stages(lab, docs)
    second_claims(lab, docs, tuned, g721_experiment(arguments.speech, docs))


if __name__ == "__main__":
    main()
