"""The search for the best word grouper."""

from itertools import product

import numpy as np
import pytest

from benchmarks.record import average
from spanflow.scoring.sweeps import HELD_OUT, SweepResult
from spanflow.settings.grid import expand
from spanflow.settings.loading import Configuration
from spanflow.tagger.heads.decoders import Scores
from spanflow.tagger.heads.viterbi import Chain
from tests.conftest import ROOT


def path_score(scores, path):
    own, chain = scores.logits[range(len(path)), path].sum(), scores.chain
    return own + (
        chain.start[path[0]] + chain.transitions[path[:-1], path[1:]].sum() + chain.end[path[-1]] if chain else 0
    )


@pytest.mark.parametrize("chains", [(True, True), (True, False, True), (False, False)])
def test_an_average_gives_each_path_the_mean_of_its_scores(chains):
    draw = np.random.default_rng(1).normal
    models = [
        Scores(
            draw(size=(3, 3)), np.array([3]), Chain(draw(size=3), draw(size=(3, 3)), draw(size=3)) if chain else None
        )
        for chain in chains
    ]
    for path in product(range(3), repeat=3):
        assert path_score(average(models), path) == pytest.approx(np.mean([path_score(each, path) for each in models]))


def test_indicwg_best_is_the_recipe_that_leads_the_cross_validation():
    runs = SweepResult.load(ROOT / "results" / "sweeps" / "record.json").runs
    leader = max(runs, key=lambda run: run.splits[HELD_OUT].metrics["exact_match"])
    configuration = Configuration.load(ROOT / "params.yaml")
    validated = next(
        cell.experiment for cell in expand(configuration, "record").cells if cell.variant == leader.variant
    )
    best = configuration.experiment("indicwg-best")
    assert (best.fit, best.augment, best.decoder) == (validated.fit, validated.augment, validated.decoder)
