import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.scoring.calibration import FEWEST_SPANS, Calibration
from spanflow.scoring.metrics import Hits
from spanflow.scoring.thresholds import ScoredSpans, missed_target
from tests.support.scoring import tagged
from tests.support.tags import with_tags


def spans_of(scores, right, gold=100):
    return ScoredSpans(np.array(scores, float), np.array(right, bool), gold)


def test_the_fit_finds_the_line_that_made_the_data():
    random = np.random.default_rng(0)
    claimed = random.beta(2, 0.4, 20_000)
    right = random.random(len(claimed)) < Calibration(slope=0.4, intercept=-0.7)(claimed)
    fitted = Calibration.fit(claimed, right)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.4, -0.7), abs=0.05)
    assert spans_of(fitted(claimed), right).calibration_error < 0.02 < 0.2 < spans_of(claimed, right).calibration_error


@pytest.mark.parametrize("right", [[True] * 12, [False] * 12, [True] * 6 + [False] * 6, [False] * 6 + [True] * 6])
def test_few_spans_that_leave_no_doubt_give_scores_that_still_rise(right):
    scores = Calibration.fit(np.linspace(0, 1, 12), np.array(right))(np.array([0.1, 0.5, 0.9]))
    assert 0.001 < scores[0] < scores[1] < scores[2] < 0.999


def test_too_few_spans_change_nothing():
    probabilities = np.linspace(0.1, 0.9, FEWEST_SPANS - 1)
    fitted = Calibration.fit(probabilities, probabilities < 0)
    assert fitted.spans == 0
    assert fitted(probabilities) == pytest.approx(probabilities)


def test_the_error_weighs_each_bin_by_its_size():
    assert spans_of([0.9, 1, 0.95, 0.15], [1, 0, 1, 1]).calibration_error == pytest.approx((0.85 + 0.85) / 4)
    assert spans_of([], []).calibration_error == 0


def test_spans_are_right_only_with_the_same_words_and_label():
    gold = tagged("B-A I-A O B-B B-A")
    spans = ScoredSpans.of([gold], [with_tags(gold, ["B-A", "I-A", "I-B", "B-A", "O"], [0.8, 0.6, 1, 0.5, 1])])
    assert (spans.at(0.5), spans.at(0.7), spans.at(0.71)) == (Hits(1, 3, 2), Hits(1, 3, 1), Hits(0, 3, 0))


@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=40), st.floats(0.1, 1), st.sampled_from([12, 1e4])
)
def test_the_threshold_keeps_the_most_spans_that_reach_the_precision_or_says_that_none_does(drawn, precision, scale):
    spans = spans_of([round(score / scale, 4) for score, _ in drawn], [right for _, right in drawn])
    usable = [hits for hits in map(spans.at, spans.scores) if hits.predicted >= FEWEST_SPANS]
    reaching = [hits.predicted for hits in usable if hits.precision >= precision]
    threshold = spans.threshold_for(precision)
    chosen = spans.at(threshold)
    assert (missed_target(precision, threshold, chosen) is None) == bool(reaching)
    if reaching:
        assert chosen.predicted == max(reaching)
    elif usable:
        assert chosen.precision == max(hits.precision for hits in usable)
    else:
        assert threshold == 0
