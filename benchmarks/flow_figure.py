"""The README's figure: flow's and the CRF's difference from softmax. Sweeps train only what has no stored score."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy import stats

from benchmarks.bench import ROOT, Bench
from benchmarks.tables import Table
from spanflow.scoring.statistics import Difference
from spanflow.scoring.summary import summarise
from spanflow.scoring.sweeps import SweepResult

SWEEPS = {"frozen-heads": "With context layers", "frozen-heads-alone": "Without context layers"}
_CORPORA = {
    "indicwg": ("IndicWG", ["base=indicwg"]),
    "parseme": ("PARSEME", []),
    "hiner": ("HiNER", ["base=hiner", "train_sentences=1000", "seeds=[1,2,3,4,5]"]),  # its seeds differ little
    "slang-sample": ("Slang sample", ["base=slang-sample"]),
}
_MORE_SEEDS = {("frozen-heads-alone", "parseme"): [f"seeds={list(range(1, 41))}"]}  # twenty leave over a point of doubt
_ENCODERS = {"xlm-r": "XLM-R", "mbert": "mBERT"}
_HEADS = {"flow": ("Flow", "#c2410c", -0.17), "crf": ("CRF", "#1d4ed8", 0.17)}


def _over_seeds(test: Difference) -> list[float]:
    margin = stats.t.ppf(0.975, test.seeds - 1) * test.seed_variance**0.5
    return [test.mean - margin, test.mean + margin]


def differences(folder: Path) -> list[dict[str, Any]]:
    """On test, in points, for every stored variant against the softmax head under the same decoder."""
    found = []
    for result in map(SweepResult.load, sorted(folder.glob("frozen-heads*.json"))):
        runs = [
            replace(run, block={**run.block, "decoder": run.decoder}, variant={"head": run.variant["head.kind"]})
            for run in result.runs
        ]
        for row in summarise(replace(result, runs=runs, baseline={"head": "softmax"}), "test"):
            if isinstance(test := row.test, Difference):
                ends = {"over_seeds": _over_seeds(test), "with_sentences": test.interval}
                found.append(
                    {"sweep": result.name, **row.block, **row.variant, "seeds": test.seeds}
                    | {"difference": round(100 * test.mean, 2)}
                    | {name: [round(100 * float(end), 2) for end in pair] for name, pair in ends.items()}
                )
    return found


def draw(found: list[dict[str, Any]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    places = [(corpus, encoder) for corpus in _CORPORA for encoder in _ENCODERS]
    figure = Figure(figsize=(8, 4), layout="constrained")
    for axes, (sweep, title) in zip(figure.subplots(1, 2, sharey=True), SWEEPS.items(), strict=True):
        axes.axvline(0, color="#666", linewidth=0.8)
        for head, (name, colour, shift) in _HEADS.items():
            rows = [each for each in found if (each["sweep"], each["head"]) == (sweep, head)]
            heights = [places.index((each["dataset"], each["encoder"])) + shift for each in rows]
            for interval, width in (("with_sentences", 0.8), ("over_seeds", 3)):
                lows, highs = ([each[interval][end] for each in rows] for end in (0, 1))
                axes.hlines(heights, lows, highs, colour, linewidth=width)
            axes.plot([each["difference"] for each in rows], heights, "o", color=colour, markersize=5, label=name)
        axes.set(title=title, xlabel="Points above softmax on test", ylim=(len(places) - 0.5, -0.5))
        axes.set_yticks(range(len(places)), [f"{_CORPORA[corpus][0]}, {_ENCODERS[name]}" for corpus, name in places])
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "flow"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def against_softmax(bench: Bench) -> Table:
    for sweep in SWEEPS:
        for corpus, (_, own) in _CORPORA.items():
            overrides = own + _MORE_SEEDS.get((sweep, corpus), [])
            flags = [part for override in overrides for part in ("--set", override)]
            subprocess.run([sys.executable, "-m", "spanflow", "sweep", sweep, *flags], cwd=ROOT, check=True)
    return table(differences(ROOT / "results" / "sweeps"))


def table(found: list[dict[str, Any]]) -> Table:
    shown = [each for each in found if each["decoder"] == "viterbi"]
    draw(shown, ROOT / "docs" / "flow.svg")
    rows = [{key.replace("_", " ").capitalize(): str(value) for key, value in each.items()} for each in shown]
    method = "Differences from softmax on test, in points of exact match for IndicWG and of span F1 for the others."
    return Table("Flow and the CRF on frozen states", method, rows, found)
