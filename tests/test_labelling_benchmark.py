from benchmarks.labelling import Simulation, words_to_reach
from spanflow.curation.suggest import RULE
from tests.support.models import tiny_fit, toy_splits


def test_a_curve_keeps_to_its_budgets_of_words(tiny_encoder):
    splits = toy_splits("chunks", train=40)
    simulation = Simulation(splits["train"], splits["test"], tiny_fit(tiny_encoder, frozen={}, epochs=1))
    first, suggested = simulation.curve(1, RULE, 8, 24, [1])
    [by_chance] = simulation.curve(1, None, 8, 24, [1])
    assert (first["sentences"], by_chance["sentences"]) == (8, 24)
    assert 0 <= by_chance["words"] - suggested["words"] < max(map(len, splits["train"]))


def test_a_score_is_reached_between_two_points_or_never():
    curve = [{"words": words, "span_f1": f1} for words, f1 in ((100, 0.5), (200, 0.25), (300, 0.75))]
    assert [words_to_reach(curve, f1) for f1 in (0.5, 0.625, 0.8)] == [100, 275, None]
