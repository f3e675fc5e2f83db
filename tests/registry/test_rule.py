import numpy as np
import pytest

from spanflow.registry.promotion.rule import Contest, NewSentences
from spanflow.registry.runs import flatten, recipe_in
from spanflow.settings.loading import load_params
from spanflow.settings.params import Recipe
from spanflow.settings.promotion import Promotion
from tests.conftest import ROOT


def right(*ranges, size=100):
    """Counts for exact match, in which the sentences in these ranges are right."""
    counts = np.ones((size, 1, 3), np.int32)
    counts[:, 0, 0] = [any(place in each for each in ranges) for place in range(size)]
    return counts


HALF, FAR_AHEAD, FAR_BEHIND = right(range(50)), right(range(70)), right(range(30))
NARROWLY_AHEAD, NARROWLY_BEHIND = right(range(10, 64)), right(range(10, 58))


def verdict(change, dev=HALF, taught=None, untaught=HALF, champion=HALF, picks=True):
    new = None if taught is None else NewSentences(taught, untaught, champion, picks)
    return Contest(1, "exact_match", Promotion(), change, (dev, HALF), new, "Nothing is new").verdict()


@pytest.mark.parametrize("change", ["labels", "other"])
def test_a_gain_on_the_new_sentences_wins_unless_dev_is_detectably_worse(change):
    assert verdict(change, NARROWLY_BEHIND, FAR_AHEAD).passed
    worse = verdict(change, FAR_BEHIND, FAR_AHEAD)
    assert not worse.passed
    assert all(part in worse.reason for part in ("worse on dev", "30.0% against 50.0%", "have 70.0%", "correct dev"))


@pytest.mark.parametrize("change", ["labels", "other"])
def test_what_any_other_model_gains_on_picks_does_not_count(change):
    found = verdict(change, taught=FAR_AHEAD, untaught=FAR_AHEAD)
    assert not found.passed
    assert "70.0% for a control that learnt none of them (the allowance for picks" in found.reason


def test_labels_that_do_harm_on_the_old_sentences_are_refused_though_they_agree_with_themselves():
    ahead = right(range(56))
    assert verdict("labels", taught=ahead).passed
    found = verdict("labels", taught=np.vstack([ahead, FAR_BEHIND]), untaught=np.vstack([HALF, HALF]))
    assert not found.passed
    assert all(part in found.reason for part in ("seem to do harm", "they have 30.0% against 50.0%"))


def test_many_old_sentences_do_not_drown_the_new_ones():
    taught, untaught = right(range(100, 4900), size=10_000), right(range(5000), size=10_000)
    assert verdict("labels", taught=np.vstack([FAR_AHEAD, taught]), untaught=np.vstack([HALF, untaught])).passed


def test_a_changed_recipe_is_held_against_the_champion_itself():
    assert verdict("other", taught=FAR_AHEAD, untaught=FAR_AHEAD, picks=False).passed
    assert not verdict("other", taught=HALF, untaught=FAR_BEHIND).passed
    assert verdict("labels", taught=HALF, untaught=FAR_BEHIND).passed  # both heads are lighter than the champion


@pytest.mark.parametrize("change", ["labels", "other"])
def test_dev_and_the_new_sentences_add_up(change):
    slightly_ahead = right(range(10, 63))
    assert not verdict(change, HALF, slightly_ahead).passed
    assert verdict(change, right(range(56)), slightly_ahead).passed
    assert not verdict(change, right(range(20, 62)), right(range(56))).passed
    assert "its lead is +4.0 points" in verdict(change, right(range(56)), slightly_ahead).reason


def test_a_few_new_sentences_do_not_outvote_a_large_dev():
    on_dev = right(range(100, 590), size=1000), right(range(500), size=1000)
    few, many = (
        NewSentences(right(range(7 * size // 10), size=size), *[right(range(size // 2), size=size)] * 2, False)
        for size in (10, 100)
    )
    passed = [Contest(1, "exact_match", Promotion(), "labels", on_dev, new).verdict().passed for new in (few, many)]
    assert passed == [False, True]


def test_a_refusal_says_how_many_more_sentences_would_settle_a_lead():
    dev, taught = right(range(20, 70)), right(range(20, 73))
    refused = verdict("labels", dev, taught)
    more = int(refused.reason.partition("real, about ")[2].split()[0].replace(",", ""))
    assert (refused.passed, 100 < more <= 800) == (False, True)
    dev, taught, half = (np.concatenate([each] * 6) for each in (dev, taught, HALF))
    new = NewSentences(taught, half, half, False)
    assert Contest(1, "exact_match", Promotion(), "labels", (dev, half), new).verdict().passed


def test_a_win_on_dev_stands_unless_the_new_labels_do_harm():
    assert verdict("labels", FAR_AHEAD, NARROWLY_BEHIND).passed
    harmed = verdict("labels", FAR_AHEAD, FAR_BEHIND)
    assert (harmed.passed, "Check the new labels" in harmed.reason) == (False, True)


def test_another_seed_must_lead_by_a_margin_however_large_dev_is():
    on_dev = right(range(1010), size=2000), right(range(1000), size=2000)
    passed = [Contest(1, "exact_match", Promotion(), each, on_dev).verdict().passed for each in ("seed", "other")]
    assert passed == [False, True]
    assert verdict("seed", FAR_AHEAD).passed
    assert "Nothing is new" in verdict("seed").reason


def test_every_experiments_recipe_is_read_back_from_the_parameters_of_its_run():
    for experiment in load_params(ROOT / "params.yaml").experiments.values():
        params = dict(flatten(experiment.model_dump(mode="json"))) | {"fingerprint": "0"}
        assert recipe_in(params) == Recipe(**{key: getattr(experiment, key) for key in Recipe.model_fields})
    assert recipe_in({"head.kind": "from a later release"}) is None
