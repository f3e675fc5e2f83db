"""The paired test, by simulation. `SPANFLOW_TRIALS=1000 pytest -s` prints the rates that docs/scoring.md gives."""

import os
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from spanflow.scoring.statistics import (
    ALPHA,
    Difference,
    fold_difference,
    holm,
    metric_of,
    paired_difference,
    spread_of,
)

TRIALS, SENTENCES = int(os.environ.get("SPANFLOW_TRIALS", 150)), 200
NOISE = {"seeds": (0.3, 0), "sentences": (0, 1.0), "both": (0.15, 1.0)}
"""Standard deviations in log-odds: of a run's skill, and of how well a sentence suits a variant whatever the seed."""


def simulate(random, metric, seeds, noise, gain=0.0):
    """Two variants' runs on a fresh sample of sentences. With no gain, neither is better in the long run."""
    difficulty = random.normal(size=(SENTENCES, 1))
    per_sentence = [0.5, 1, 15] if metric == "macro_f1" else [2]  # B, I and O are far from equally common
    gold = random.poisson(per_sentence, (SENTENCES, len(per_sentence)))
    if metric == "exact_match":
        gold = np.ones_like(gold)
    for skill in (gain, 0):
        luck, suits = random.normal(0, noise[0], (seeds, 1, 1)), random.normal(0, noise[1], (SENTENCES, 1))
        correct = random.binomial(gold, special.expit(skill + difficulty + luck + suits))
        predicted = gold if metric == "exact_match" else correct + random.binomial(gold - correct, 0.6)
        yield np.stack(np.broadcast_arrays(correct, gold, predicted), axis=-1)


def rejection_rate(p_value, *arguments):
    random = np.random.default_rng(0)
    return np.mean([p_value(*simulate(random, *arguments)) < ALPHA for _ in range(TRIALS)])


def ours(variant, baseline):
    return paired_difference(variant, baseline).p_value


def over_seeds_alone(variant, baseline):
    return stats.ttest_rel(metric_of(variant.sum(axis=1)), metric_of(baseline.sum(axis=1))).pvalue


def over_sentences_alone(variant, baseline):
    return stats.ttest_rel(variant[:, :, 0, 0].mean(axis=0), baseline[:, :, 0, 0].mean(axis=0)).pvalue


def test_false_positives_are_at_most_as_stated():
    def most(trials):
        """What a true 5% can show in this many trials."""
        return stats.binom.ppf(0.99, trials, ALPHA) / trials

    rates = []
    for metric, seeds, noise in product(["exact_match", "span_f1", "macro_f1"], [3, 5], NOISE):
        rates.append(rejection_rate(ours, metric, seeds, NOISE[noise]))
        print(f"false positives, {metric}, {seeds} seeds, noise from {noise}: {rates[-1]:.1%}")
    assert max(rates) <= most(TRIALS)
    assert np.mean(rates) <= most(TRIALS * len(rates))


@pytest.mark.parametrize(("simpler", "noise"), [(over_seeds_alone, "sentences"), (over_sentences_alone, "seeds")])
def test_the_simulation_catches_a_test_that_ignores_one_kind_of_noise(simpler, noise):
    rate = rejection_rate(simpler, "span_f1", 5, NOISE[noise])
    print(f"false positives, {simpler.__name__}, noise from {noise}: {rate:.1%}")
    assert rate > 2 * ALPHA


@pytest.mark.parametrize(("seeds", "gain", "least"), [(3, 0.5, 0.1), (5, 0.5, 0.5), (3, 1.0, 0.7), (5, 1.0, 0.95)])
def test_a_real_gain_is_found(seeds, gain, least):
    arguments = "span_f1", seeds, NOISE["both"], gain
    random = np.random.default_rng(0)
    found = [paired_difference(*simulate(random, *arguments)) for _ in range(max(100, TRIALS * 2 // 5))]
    rate = np.mean([one.p_value < ALPHA and one.mean > 0 for one in found])
    print(f"power, {seeds} seeds, a gain of {np.mean([one.mean for one in found]):.1%}: {rate:.1%}")
    assert rate >= least


@pytest.mark.parametrize("seeds", [2, 3, 5, 30])
@pytest.mark.parametrize("t", [0.5, 3, 12])
def test_with_seed_variance_alone_it_is_students_test(seeds, t):
    found = Difference(t / 100, seeds, 10**6, seed_variance=1e-4, sentence_variance=0, residual_variance=0)
    assert found.p_value == pytest.approx(2 * stats.t.sf(t, seeds - 1), rel=0.01, abs=1e-7)
    assert found.interval == pytest.approx(stats.t.interval(0.95, seeds - 1, t / 100, 0.01), abs=1e-3)


def test_seeds_that_agree_exactly_leave_the_paired_test_over_sentences():
    variant, baseline = simulate(np.random.default_rng(1), "exact_match", 1, NOISE["sentences"], 0.3)
    found = paired_difference([variant[0]] * 3, [baseline[0]] * 3)
    assert found.p_value == pytest.approx(over_sentences_alone(variant, baseline))
    assert replace(found, mean=found.interval[1] - found.mean).p_value == pytest.approx(ALPHA)


def test_identical_runs_do_not_differ():
    runs, _ = simulate(np.random.default_rng(1), "span_f1", 3, NOISE["both"])
    found = paired_difference(runs, runs)
    assert (found.p_value, *found.interval) == pytest.approx((1, 0, 0), abs=1e-9)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_spread_over_seeds():
    found = spread_of([0.4, 0.5, 0.6])
    assert (found.mean, found.deviation) == pytest.approx((0.5, 0.1))
    assert found.interval == pytest.approx(stats.t.interval(0.95, 2, 0.5, 0.1 / 3**0.5))
    assert (spread_of([0.4]).deviation, spread_of([0.4]).interval) == (None, None)


def test_the_test_over_folds_is_students_paired_one():
    variant, baseline = [0.41, 0.47, 0.38, 0.52, 0.45], [0.40, 0.42, 0.39, 0.47, 0.41]
    found, expected = fold_difference(variant, baseline), stats.ttest_rel(variant, baseline)
    assert (found.p_value, *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    assert fold_difference(baseline, baseline).p_value == 1
