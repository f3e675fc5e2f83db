import tracemalloc

import pytest
from scipy import stats

from spanflow.scoring.metrics import score
from spanflow.scoring.statistics import Lead, sentence_counts
from tests.support.scoring import tagged

RIGHT, WRONG = tagged("B I O"), tagged("O O O")


def lead(gold, ours, theirs, metric, resamples):
    return Lead.between(sentence_counts(gold, ours, metric), sentence_counts(gold, theirs, metric), resamples)


@pytest.mark.parametrize("metric", ["exact_match", "span_f1", "macro_f1"])
def test_share_better_is_the_chance_of_drawing_a_sentence_that_differs(metric):
    gold, champion = [RIGHT] * 40, [WRONG] * 20 + [RIGHT] * 20
    challenger = [RIGHT] * 2 + champion[2:]
    found = lead(gold, challenger, champion, metric, 4000)
    assert (found.ours, found.theirs) == pytest.approx([score(gold, each)[metric] for each in (challenger, champion)])
    assert found.share_above(0) == pytest.approx(stats.binom.sf(0, 40, 2 / 40), abs=0.02)
    behind, level = (lead(gold, champion, other, metric, 500) for other in (challenger, champion))
    assert (behind.share_above(0), behind.is_behind(0.8), behind.is_behind(0.95)) == (0, True, False)
    assert (level.share_above(0), level.is_behind(0.5)) == (0, False)


def test_memory_does_not_grow_with_the_resamples():
    gold = [RIGHT] * 1000
    tracemalloc.start()
    found = lead(gold, gold, [WRONG] * 1000, "exact_match", 20_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.share_above(0.99) == 1
    assert peak < 50e6  # all the draws at once would take 160 MB
