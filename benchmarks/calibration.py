"""How well span scores are calibrated on test, and the comparison on dev that chose the method.

These parts time nothing. Each training is kept in the work folder, so a part that is cut short goes on from there.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmarks.bench import ROOT, Bench, Splits
from benchmarks.default_recipe import splits_of
from benchmarks.tables import Table, spread
from spanflow.corpus.splitting import sample
from spanflow.scoring.calibration import Calibration, Values
from spanflow.scoring.thresholds import BINS, ScoredSpans
from spanflow.settings.base import merge
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.tagger.calibrating import calibrate, scores_and_hits
from spanflow.tagger.emissions import decode_saved
from spanflow.training.prepare import prepare

CORPORA, SEEDS = ("IndicWG", "PARSEME", "HiNER"), (1, 2, 3, 4, 5)
_MOST = {"train": None, "dev": 400, "test": 1000}
_FOLDS, _DRAWS, _PRECISION, _DECODER = 5, 1000, 0.9, "viterbi"

Mapper = Callable[[Values], Values]
Fitter = Callable[[Values, NDArray[np.bool_]], Mapper]


@cache
def _splits(corpus: str) -> Splits:
    return {split: sample(splits_of(corpus)[split], most) for split, most in _MOST.items()}


def trained(work: Path, corpus: str, seed: int, *, keep_weights: bool = False) -> Path:
    folder = work / "calibration" / corpus.lower()
    if not (out := folder / str(seed)).is_dir():
        from spanflow.training.run import train

        default = load_params(ROOT / "params.yaml").recipes["default"].fit
        fit = Fit.model_validate(merge(default.model_dump(), {"seed": seed, "frozen": {"fine_tune": "never"}}))
        if not (folder / "prepared").is_dir():
            prepare(_splits(corpus), fit.encoder, fit.subwords, folder / "prepared")
        train(folder / "prepared", fit, out, folder / f"checkpoints-{seed}", keep_weights=keep_weights)
    return out


def _isotonic(scores: Values, right: NDArray[np.bool_]) -> Mapper:
    from scipy.optimize import isotonic_regression

    order = np.argsort(scores)
    fitted = isotonic_regression(right[order].astype(float)).x
    return lambda new: np.interp(new, scores[order], fitted)


_FITTERS: dict[str, Fitter] = {"as it is": lambda *_: Calibration(), "Platt": Calibration.fit, "isotonic": _isotonic}


def _cross_validated(fitter: Fitter, scores: Values, right: NDArray[np.bool_]) -> dict[str, float]:
    """Folds are runs of spans, so that a sentence's spans nearly always share one."""
    found = np.empty(len(scores))
    for fold in np.array_split(np.arange(len(scores)), _FOLDS):
        found[fold] = fitter(np.delete(scores, fold), np.delete(right, fold))(scores[fold])
    return {"error": ScoredSpans(found, right, 0).calibration_error, "brier": float(np.square(found - right).mean())}


def _methods_on_dev(work: Path, corpus: str, seed: int) -> dict[str, dict[str, float]]:
    out, dev = trained(work, corpus, seed), _splits(corpus)["dev"]
    return {
        f"{score}, {name}": _cross_validated(fitter, *spans)
        for score, calibration in {"Mean of the words": None, "Whole span": Calibration()}.items()
        for spans in [scores_and_hits(dev, decode_saved(out, "dev", dev, _DECODER, calibration))]
        for name, fitter in _FITTERS.items()
    }


def methods_on_dev(bench: Bench) -> Table:
    found = {corpus: [_methods_on_dev(bench.work, corpus, seed) for seed in SEEDS] for corpus in CORPORA}
    rows = [
        {"Probability and scaling": method}
        | {
            f"{corpus} {title}": spread((run[method][name] for run in runs), digits=3)
            for corpus, runs in found.items()
            for name, title in (("error", "error"), ("brier", "Brier score"))
        }
        for method in found[CORPORA[0]][0]
    ]
    method = (
        f"Expected calibration error and Brier score of the predicted spans, cross-validated within dev in {_FOLDS} "
        f"folds: mean ± standard deviation over {len(SEEDS)} seeds of the default recipe. Lower is better."
    )
    return Table("Ways to calibrate span scores", method, rows, found)


def _error_by_chance(scores: Values) -> float:
    """The mean error that these scores would show if each were exactly its span's chance of being right."""
    draws = np.random.default_rng(0).random((_DRAWS, len(scores))) < scores
    return fmean(ScoredSpans(scores, right, 0).calibration_error for right in draws)


def _on_test(work: Path, corpus: str, seed: int) -> dict[str, float]:
    out, splits = trained(work, corpus, seed), _splits(corpus)

    def spans(split: str, calibration: Calibration | None) -> ScoredSpans:
        return ScoredSpans.of(splits[split], decode_saved(out, split, splits[split], _DECODER, calibration))

    fitted = calibrate(out, splits["dev"], _DECODER)
    after, dev = spans("test", fitted), spans("dev", fitted)
    threshold = dev.threshold_for(_PRECISION)
    return {
        "dev_spans": fitted.spans,
        "test_spans": len(after.scores),
        "before": spans("test", None).calibration_error,
        "after": after.calibration_error,
        "by_chance": _error_by_chance(after.scores),
        "precision": after.at(0).precision,
        "recall": after.at(0).recall,
        "threshold": threshold,
        "dev_precision_at_threshold": dev.at(threshold).precision,
        "precision_at_threshold": after.at(threshold).precision,
        "recall_at_threshold": after.at(threshold).recall,
    }


def on_test(bench: Bench) -> Table:
    found = {corpus: [_on_test(bench.work, corpus, seed) for seed in SEEDS] for corpus in CORPORA}
    columns = {
        "before": "Error before",
        "after": "Error after",
        "by_chance": "Error by chance",
        "precision": "Precision",
        "recall": "Recall",
        "precision_at_threshold": "Precision with the threshold",
        "recall_at_threshold": "Recall with the threshold",
    }
    rows = [
        {"Corpus": corpus, "Test spans": f"{fmean(run['test_spans'] for run in runs):.0f}"}
        | {title: spread((run[name] for run in runs), digits=3) for name, title in columns.items()}
        for corpus, runs in found.items()
    ]
    method = (
        f"Expected calibration error of span scores on test, in {BINS} equally wide bins: mean ± standard deviation "
        f"over {len(SEEDS)} seeds of the default recipe. Before, a score is the mean of its words' probabilities. The "
        "error by chance is what perfectly calibrated scores would show on as many spans. The threshold is chosen on "
        f"dev for a precision of {_PRECISION}. HiNER has 1,000 training, {_MOST['dev']} dev and {_MOST['test']:,} test "
        "sentences."
    )
    return Table("Calibration of span scores", method, rows, found)
