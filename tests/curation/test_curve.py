import json

import numpy as np
import pytest

import spanflow
from spanflow.curation.curve import Curve, Measured, measure
from spanflow.errors import InputError
from tests.support.models import SMALL_CONTEXT, toy_splits
from tests.support.workspaces import edit_params, make_workspace

SIZES = (100, 160, 250, 400)


def measured(law, seed, sentences=500):
    """Exact match where each sentence has a difficulty of its own, and each training some luck."""
    random = np.random.default_rng(seed)
    difficulty = random.random(sentences)
    counts = np.ones((len(SIZES), sentences, 1, 3), np.int32)
    for row, size in zip(counts, SIZES, strict=True):
        drawn = np.where(random.random(sentences) < 0.1, random.random(sentences), difficulty)
        row[:, 0, 0] = drawn < law(size) + np.repeat(random.normal(0, 0.01, 5), sentences // 5)
    return Measured(SIZES, list(counts), [sentences // 5] * 5)


def test_the_intervals_hold_a_known_law_at_twice_the_size():
    def law(size):
        return 0.85 - 4 * size**-0.5

    curves = [Curve(measured(law, seed)) for seed in range(30)]
    for truth, found, widest in (
        (law(800), [each.forecast(800) for each in curves], 0.13),
        (law(500) - law(400), [each.gain(400, 100) for each in curves], 0.025),
    ):
        assert sum(each.low <= truth <= each.high for each in found) >= 26
        assert np.mean([each.high - each.low for each in found]) < widest


@pytest.mark.parametrize("law", [lambda _: 0.7, lambda _: 2, lambda _: -1, lambda size: 0.9 - size / 1000])
def test_a_level_or_falling_curve_promises_next_to_nothing(law):
    curve = Curve(measured(law, 0))
    assert 0 <= curve.gain(400, 100).value < 0.005
    assert 0 <= curve.forecast(800).low <= curve.forecast(800).high <= 1


def test_picks_are_trained_on_but_not_scored_and_no_head_sees_what_it_is_scored_on():
    fair = toy_splits(train=100)["train"]
    picks, trained, scored = [each.with_provenance(picked=True) for each in fair[60:]], set(), []

    def answers(train, asked):
        assert set(train).isdisjoint(asked)
        trained.update(train)
        scored.extend(asked)
        return asked

    found = measure([*fair[:60], *picks], answers, "span_f1")
    assert (trained, set(scored), len(scored)) == (set(fair), set(fair[:60]), 60 * len(found.sizes))
    with pytest.raises(InputError, match="needs 50 labelled sentences and 20 spans, but train and dev have 49"):
        measure(fair[:49], answers, "span_f1")


@pytest.mark.slow
def test_the_command_draws_a_workspace_that_has_never_run_and_python_agrees(tmp_path, tiny_encoder, cli, monkeypatch):
    workspace = make_workspace(tmp_path, tiny_encoder, "slang", toy_splits("slang", train=60, dev=20))
    frozen, training = SMALL_CONTEXT | {"members": 1}, {"epochs": 3, "learning_rate": 2e-2}
    edit_params(workspace, {"experiments.slang.frozen": frozen, "experiments.slang.training": training})
    monkeypatch.chdir(workspace.root)
    found = spanflow.curve("slang", more=50)
    assert found.points[0].value < found.points[-1].value
    assert (found.sentences, found.points[-1].sentences <= 64, found.forecasts[-1].sentences) == (60, True, 120)
    monkeypatch.setattr("spanflow.api.curation.curve", lambda *_, **__: found)
    lines = cli("curve", "slang").out.splitlines()
    assert [line.split()[0] for line in lines[1:5] if "●" in line] == [str(each.sentences) for each in found.points]
    assert f"The next 50, drawn at random, are likely to add {100 * found.gain.value:.1f} points" in lines[-1]
    assert json.loads(cli("curve", "slang", "--json").out) == found
