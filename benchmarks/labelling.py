"""Simulated labelling: a corpus's own labels are revealed for the sentences that `suggest`, or chance, picks.

These parts time nothing. Each curve is kept in the work folder, so a part that is cut short goes on from there.
"""

import logging
import random
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from benchmarks.bench import ROOT, Bench
from benchmarks.default_recipe import _FILES, splits_of
from benchmarks.tables import Table
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import complete_splits, sample
from spanflow.curation.suggest import RULE, Rule, choose, keys_of, new_texts
from spanflow.files import digest, read_json, write_json
from spanflow.scoring.metrics import score
from spanflow.settings.base import merge
from spanflow.settings.data import Split
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.subwords import Floats

log = logging.getLogger(__name__)

Curve = list[dict[str, float]]
"""The sentences and words that are labelled after each round, and the span F1 that they give."""

SEEDS, SCREENING_SEED = (1, 2, 3, 4, 5), 0
_FIRST, _POOL, _DEV, _TEST = 100, 2000, 400, 1000
_LIGHTER = {
    "frozen": {"members": 1, "width": 64, "spelling": 0, "fine_tune": "never"},
    "head": {"kind": "softmax"},
    "training": {"epochs": 5, "learning_rate": 4e-3},
}
_REFERENCE = {"HiNER": 1000, "PARSEME": 400, "IndicWG": 300}
"""How many random sentences `suggest` is to match."""
_SHARES = {"HiNER": (0.25, 0.45, 0.7), "PARSEME": (0.45, 0.7, 1.0), "IndicWG": (0.5, 0.7, 1.0)}
"""The words labelled after each round, as shares of those in the reference."""
_RANDOM_SHARES = {"HiNER": (0.45, 0.7, 1.0), "PARSEME": (0.7, 1.0), "IndicWG": (0.7, 1.0)}
_STRONGLY_VARIED = Rule(enough=0.5, new_enough=1.0)
RULES = {
    "Doubt per sentence": Rule(overhead=1e6, varied=False),
    "Doubt per word": Rule(varied=False),
    "Doubt per word, strongly varied": _STRONGLY_VARIED,
    "Doubt per word, less strongly varied": Rule(enough=2.0, new_enough=1.0),
    "Doubt per word, mildly varied (the default)": RULE,
}


class Simulation:
    def __init__(self, pool: Sequence[Sentence], scored: Sequence[Sentence], fit: Fit) -> None:
        with new_texts(pool, {key for each in scored for key in keys_of(each)}) as distinct:
            self.pool = list(distinct)
        self._scored, self._fit = [each for each in scored if each], fit

    def _train(self, labelled: list[Sentence], seed: int, rest: list[Sentence]) -> tuple[float, list[Floats]]:
        """The span F1 of a new model, and its log probabilities for each of `rest`."""
        from spanflow.training.folds import Heads

        heads, count = Heads(self._fit.model_copy(update={"seed": seed})), len(self._scored)
        found, chances = zip(*heads.answers_with_logits(labelled, [*self._scored, *rest]), strict=True)
        return score(self._scored, found[:count])["span_f1"], list(chances[count:])

    def curve(self, seed: int, rule: Rule | None, first: int, reference: int, shares: Sequence[float]) -> Curve:
        """Without a rule the choice is random, and the curve leaves out the first sentences, which both ways share."""
        shuffled = random.Random(seed).sample(self.pool, len(self.pool))
        budgets = [share * _words(shuffled[:reference]) for share in shares]
        if rule is None:
            rounds = [_within(shuffled, budget) for budget in budgets]
            return [_point(labelled, self._train(labelled, seed, [])[0]) for labelled in rounds]
        labelled, rest, points = shuffled[:first], shuffled[first:], []
        for budget in budgets:
            f1, by_sentence = self._train(labelled, seed, rest)
            points.append(_point(labelled, f1))
            ranked = choose(zip(rest, by_sentence, strict=True), reference, rule)
            labelled = _within([*labelled, *ranked], budget)
            taken = set(labelled)
            rest = [each for each in rest if each not in taken]
        return [*points, _point(labelled, self._train(labelled, seed, [])[0])]


def _words(sentences: Sequence[Sentence]) -> int:
    return sum(map(len, sentences))


def _within(sentences: Sequence[Sentence], words: float) -> list[Sentence]:
    return [each for each, total in zip(sentences, accumulate(map(len, sentences)), strict=True) if total <= words]


def _point(labelled: Sequence[Sentence], f1: float) -> dict[str, float]:
    spans = sum(len(each.spans) for each in labelled)
    return {"sentences": len(labelled), "words": _words(labelled), "spans": spans, "span_f1": f1}


def words_to_reach(curve: Curve, f1: float) -> float | None:
    """Where the straight lines between the curve's points first reach the score, if they do."""
    if curve[0]["span_f1"] >= f1:
        return curve[0]["words"]
    for low, high in pairwise(curve):
        if high["span_f1"] >= f1:
            return float(np.interp(f1, (low["span_f1"], high["span_f1"]), (low["words"], high["words"])))
    return None


def _fit() -> Fit:
    return Fit.model_validate(merge(load_params(ROOT / "params.yaml").recipes["default"].fit.model_dump(), _LIGHTER))


@cache
def _simulation(corpus: str, split: str) -> Simulation:
    splits = splits_of(corpus)
    pool = splits["train"]
    if corpus == "HiNER":  # sentences beside the few that the other parts train on
        whole = complete_splits({"train": read_corpus(_FILES[corpus]["train"]).sentences}, Split())["train"]
        others = set(pool)
        pool = [each for each in sample(whole, len(pool) + _POOL) if each not in others]
    return Simulation(pool, sample(splits[split], _TEST if split == "test" else _DEV), _fit())


def measure(work: Path, corpus: str, split: str, seed: int, rule: Rule | None, shares: Sequence[float]) -> Curve:
    key = digest([corpus, split, seed, rule and asdict(rule), shares, _REFERENCE[corpus], _fit().model_dump()])
    stored = work / "labelling" / f"{key[:16]}.json"
    if not stored.is_file():
        write_json(stored, _simulation(corpus, split).curve(seed, rule, _FIRST, _REFERENCE[corpus], shares))
        log.info("%s, seed %d, %s: %s", corpus, seed, rule or "random", read_json(stored))
    return read_json(stored)


def curves_of(work: Path, corpus: str, seed: int) -> dict[str, Curve]:
    suggested = measure(work, corpus, "test", seed, RULE, _SHARES[corpus])
    by_chance = [measure(work, corpus, "test", seed, None, [share])[0] for share in _RANDOM_SHARES[corpus]]
    curves = {"suggest": suggested, "random": [suggested[0], *by_chance]}
    if corpus == "HiNER":
        curves["suggest without variety"] = measure(work, corpus, "test", seed, Rule(varied=False), _SHARES[corpus])
        curves["suggest, strongly varied"] = measure(work, corpus, "test", seed, _STRONGLY_VARIED, _SHARES[corpus])
    return curves


def _mean_curve(curves: Sequence[Curve]) -> Curve:
    return [{key: fmean(each[key] for each in points) for key in points[0]} for points in zip(*curves, strict=True)]


def _share_to_match(curves: dict[str, Curve]) -> float | None:
    reference = curves["random"][-1]
    words = words_to_reach(curves["suggest"], reference["span_f1"])
    return words and words / reference["words"]


def against_random(bench: Bench) -> Table:
    found = {corpus: [curves_of(bench.work, corpus, seed) for seed in SEEDS] for corpus in _REFERENCE}
    rows, matched = [], {}
    for corpus, seeds in found.items():
        means = {way: _mean_curve([each[way] for each in seeds]) for way in seeds[0]}
        matched[corpus] = {"mean_curves": _share_to_match(means), "seeds": list(map(_share_to_match, seeds))}
        for way, curve in means.items():
            for place, point in enumerate(curve):
                spread = stdev(each[way][place]["span_f1"] for each in seeds)
                rows.append(
                    {
                        "Corpus": corpus,
                        "Choice": way,
                        "Words": f"{point['words']:,.0f} ({point['words'] / means['random'][-1]['words']:.0%})",
                        "Sentences": f"{point['sentences']:,.0f}",
                        "Spans": f"{point['spans']:,.0f}",
                        "Test span F1": f"{100 * point['span_f1']:.1f} ± {100 * spread:.1f}",
                    }
                )
    results = (
        f"{_REFERENCE[corpus]:,} random sentences of {corpus} "
        + (f"with {share:.0%} of their words" if (share := each["mean_curves"]) else "at no point measured")
        for corpus, each in matched.items()
    )
    method = (
        f"Each of {len(SEEDS)} seeds starts from {_FIRST} random sentences of train (for HiNER, of {_POOL:,} of them), "
        "and trains anew after each round, with a lighter recipe than the default: one member of width 64, a softmax "
        "head, no spelling features, and five epochs at twice the rate. Scores are mean ± standard deviation, in "
        f"percent; HiNER is scored on {_TEST:,} sentences. "
        f"On the mean curves, `suggest` reaches the score of {'; '.join(results)}."
    )
    return Table("Labelling with suggest and at random", method, rows, {"curves": found, "share_to_match": matched})


def of_rules(bench: Bench) -> Table:
    shares = (0.25, 0.45)
    rules: dict[str, Rule | None] = {"Random": None, **RULES}
    found = {name: measure(bench.work, "HiNER", "dev", SCREENING_SEED, rule, shares) for name, rule in rules.items()}
    rows = [
        {"Rule": name}
        | {
            f"{share:.0%} of the words": f"{100 * point['span_f1']:.1f} ({point['sentences']} sentences)"
            for share, point in zip(shares, curve[-len(shares) :], strict=True)
        }
        for name, curve in found.items()
    ]
    method = (
        f"Span F1 in percent on {_DEV} dev sentences of HiNER, with one seed that the report does not use. Shares are "
        f"of the words in {_REFERENCE['HiNER']:,} random sentences."
    )
    return Table("Screening for the rule of suggest", method, rows, found)
