import pytest
from scipy.stats import binomtest

from spanflow.report.terminal import evaluation_text
from spanflow.scoring.evaluation import evaluation
from tests.support.scoring import tagged


@pytest.mark.parametrize(("fixed", "broken"), [(4, 0), (6, 0), (14, 5), (3, 12), (5, 5)])
def test_for_exact_match_the_comparison_is_the_sign_test(fixed, broken):
    right, wrong = tagged("B I O", "a b c"), tagged("B I I", "a b c")
    ours, theirs = (
        [right] * fixed + [wrong] * broken + [wrong, right],
        [wrong] * fixed + [right] * broken + [wrong, right],
    )
    found = evaluation([right] * len(ours), ours, theirs)
    exact = binomtest(fixed, fixed + broken).pvalue
    assert found.against.p_value == pytest.approx(exact, abs=0.01)
    assert found.against.differs == (exact < 0.05)
    assert found.against.difference == pytest.approx((fixed - broken) / len(ours))
    assert (len(found.against.fixed), len(found.against.broken)) == (fixed, broken)
    verdict = "not detectably different from" if exact > 0.05 else "better than" if fixed > broken else "worse than"
    assert f"new is {verdict} old." in evaluation_text(found, "new", "old")


def test_typed_spans_are_compared_by_span_f1_and_only_disputed_spans_are_listed():
    gold, other = tagged("B-X O B-Y", "a b c"), tagged("B-X O O", "a b c")
    found = evaluation([gold], [gold], [other])
    assert (found.against.metric, found.against.difference) == ("span_f1", pytest.approx(1 / 3))
    assert "a b c\n    gold: [c Y]\n    predicted: [c Y]\n    against: -\n" in evaluation_text(found, "new", "old")
