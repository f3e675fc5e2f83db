import tracemalloc

import pytest
from scipy import stats

from spanflow.scoring.metrics import score
from spanflow.scoring.statistics import Comparison, paired_bootstrap
from tests.support.scoring import tagged

RIGHT, WRONG = tagged("B I O"), tagged("O O O")


@pytest.mark.parametrize("metric", ["exact_match", "span_f1", "macro_f1"])
def test_share_better_is_the_chance_of_drawing_a_sentence_that_differs(metric):
    gold, champion = [RIGHT] * 40, [WRONG] * 20 + [RIGHT] * 20
    challenger = [RIGHT] * 2 + champion[2:]
    found = paired_bootstrap(gold, challenger, champion, metric, resamples=4000)
    assert found.difference == pytest.approx(score(gold, challenger)[metric] - score(gold, champion)[metric])
    assert found.share_better == pytest.approx(stats.binom.sf(0, 40, 2 / 40), abs=0.02)
    assert paired_bootstrap(gold, champion, challenger, metric, resamples=500).share_better == 0
    assert paired_bootstrap(gold, champion, champion, metric, resamples=500) == Comparison(0, 0)


def test_the_seed_decides_the_resamples():
    sides = [RIGHT] * 30, [RIGHT, WRONG] * 15, [WRONG, RIGHT] * 15
    first, again, other = (paired_bootstrap(*sides, "span_f1", resamples=999, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_memory_does_not_grow_with_the_resamples():
    gold = [RIGHT] * 1000
    tracemalloc.start()
    found = paired_bootstrap(gold, gold, [WRONG] * 1000, "exact_match", resamples=20_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == Comparison(1, 1)
    assert peak < 50e6  # all the draws at once would take 160 MB


def test_no_sentences_show_no_gain():
    assert paired_bootstrap([], [], [], "macro_f1", resamples=10) == Comparison(0, 0)
