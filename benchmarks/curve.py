"""Whether `spanflow curve`, fitted on half of a corpus, foresees the score on the whole.

Each measurement is kept in the work folder, so a part that is cut short goes on from there.
"""

import random
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.weeks import CORPORA, LIGHT, recipe, sentences_of
from spanflow.corpus.splitting import sample
from spanflow.curation.curve import FOLDS, SHARES, Curve, Measured, measure
from spanflow.files import read_json, write_json
from spanflow.scoring.statistics import metric_of

_MOST, _SEEDS = 500, (1,)


def _measured(work: Path, corpus: str, half: int | None) -> Measured:
    """The curve on the half that this seed draws, or else one point on the whole."""
    from spanflow.training.folds import Heads

    stored = work / "curve" / f"{corpus}-{half or 'whole'}.json"
    if not stored.is_file():
        whole = sample(sentences_of(corpus, with_test=False), _MOST)
        sentences = random.Random(half).sample(whole, len(whole) // 2) if half else whole
        found = measure(sentences, Heads(recipe(LIGHT).fit).answers, "span_f1", SHARES if half else (1,))
        write_json(stored, [found.sizes, [each.tolist() for each in found.counts], found.folds])
    sizes, counts, folds = read_json(stored)
    return Measured(sizes, [np.array(each, np.int32) for each in counts], folds)


def _trial(work: Path, corpus: str, seed: int) -> dict[str, Any]:
    curve, whole = Curve(_measured(work, corpus, seed)), _measured(work, corpus, None)
    (size, last), forecast = max(curve.points().items()), curve.forecast(whole.sizes[0])
    found = {"half": size, "on half": last.value, "whole": whole.sizes[0], **vars(forecast)}
    return {"corpus": corpus, "seed": seed, **found, "on whole": float(metric_of(whole.counts[0].sum(0)))}


def from_half(bench: Bench) -> Table:
    trials = [_trial(bench.work, corpus, seed) for seed in _SEEDS for corpus in CORPORA]
    rows = [
        {
            "Corpus": each["corpus"],
            "Score on the half": f"{100 * each['on half']:.1f} ({each['half']} sentences)",
            "Forecast": f"{100 * each['value']:.1f} [{100 * each['low']:.1f}, {100 * each['high']:.1f}]",
            "Score on the whole": f"{100 * each['on whole']:.1f} ({each['whole']} sentences)",
            "Within": "yes" if each["low"] <= each["on whole"] <= each["high"] else "no",
        }
        for each in trials
    ]
    method = (
        f"Span F1 in percent, in {FOLDS} folds of each corpus's train and dev splits, or of {_MOST:,} of their "
        f"sentences. The curve sees only a random half. Brackets hold its 95% "
        "interval. The heads are the lighter ones of the gate's simulation."
    )
    return Table("The learning curve's forecast", method, rows, trials)
