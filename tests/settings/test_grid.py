import pytest

from spanflow.errors import InputError
from spanflow.settings.grid import expand
from spanflow.settings.loading import Configuration
from spanflow.settings.model import ENCODERS
from tests.conftest import ROOT


def grid(name, *overrides):
    return expand(Configuration.load(ROOT / "params.yaml", overrides), name)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("encoders", 6 * 2),
        ("generators", 6 * 5),
        ("curriculum", 6 * 4),
        ("constraints", 6 * 4),
        ("freezing", 6 * 5),
        ("regularisers", 3 * 4),
        ("grouping", 3 * 5),
        ("heads", 3 * 3),
    ],
)
def test_each_sweep_covers_its_table_with_distinct_settings(name, cells):
    found = grid(name, "seeds=[1, 2]").cells
    assert len(found) == len({cell.experiment.model_dump_json() for cell in found}) == cells * 2


def test_set_narrows_an_axis_and_points_the_sweep_elsewhere():
    narrowed = grid("curriculum", "encoder=minilm", "dataset=parseme", "curriculum=[weak, medium]", "seeds=4")
    assert narrowed.baseline == {"curriculum": "weak"}
    assert [
        (each.encoder, each.dataset, each.head.strength_max, each.seed, each.training.batch_size)
        for each in (cell.experiment for cell in narrowed.cells)
    ] == [(ENCODERS["minilm"], "parseme", 0.3, 4, 32), (ENCODERS["minilm"], "parseme", 0.5, 4, 32)]


def test_a_list_for_any_other_setting_adds_an_axis():
    cells = grid("heads", "head.kind=crf", "decoder=viterbi", "seeds=1", "training.epochs=[2, 3]").cells
    assert [(cell.variant["training.epochs"], cell.experiment.training.epochs) for cell in cells] == [
        ("2", 2),
        ("3", 3),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["head"], "no sweep 'head'; did you mean 'heads'"),
        (["curriculum", "curriculum=week"], "--set curriculum: .*did you mean 'weak'"),
        (["generators", "head.generators=[0]"], "--set head.generators: 0 is not allowed"),
        (["heads", "dataset=parsme"], "--set dataset: .*did you mean 'parseme'"),
        (["heads", "seeds=[]"], "--set seeds"),
    ],
)
def test_a_bad_narrowing_names_itself(arguments, message):
    with pytest.raises(InputError, match=message):
        grid(*arguments)


@pytest.mark.parametrize(
    ("key", "typed", "values"),
    [
        ("context", "[]", [()]),
        ("context", "[1, 2]", [(1, 2)]),
        ("context", "[[], [1, 2]]", [(), (1, 2)]),
        ("layers", "[6, 12]", [(6, 12)]),
        ("layers", "[null, [6]]", [None, (6,)]),
    ],
)
def test_a_setting_that_takes_a_list_is_an_axis_only_as_a_list_of_lists(key, typed, values):
    one = ("encoder=xlm-r", "head.kind=crf", "decoder=viterbi", "seeds=1")
    cells = grid("frozen-heads", *one, f"frozen.{key}={typed}").cells
    assert [getattr(cell.experiment.frozen, key) for cell in cells] == values
