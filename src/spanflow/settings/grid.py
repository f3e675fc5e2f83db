"""Expands a sweep into its runs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spanflow.settings.base import Tree
from spanflow.settings.data import Fold
from spanflow.settings.loading import Configuration
from spanflow.settings.params import Experiment, Sweep
from spanflow.settings.problems import SettingError, require, typed

BLOCKS = ("dataset", "encoder")
"""Settings across which variants are repeated but not compared."""
SEED_KEYS = ("seeds", "seed")
MAX_RUNS = 10_000
_LISTS_OF_NUMBERS = ("frozen.context", "frozen.layers")


@dataclass(frozen=True)
class Cell:
    """One variant of a sweep at one seed, and in a cross-validation on one fold."""

    variant: dict[str, str]
    experiment: Experiment
    fold: Fold | None = None


@dataclass(frozen=True)
class Grid:
    """A sweep's runs. `baseline` is the variant that the others are tested against."""

    name: str
    baseline: dict[str, str]
    cells: list[Cell]
    keep_weights: bool
    folds: int | None = None


def _label(value: Any) -> str:
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _names_several(key: str, value: Any) -> bool:
    """A list is an axis, unless the setting itself takes such a list."""
    return isinstance(value, list) and not (key in _LISTS_OF_NUMBERS and all(isinstance(each, int) for each in value))


def _narrow(name: str, sweep: Sweep, overrides: Tree) -> tuple[Sweep, Tree]:
    """Overrides of the sweep's own keys and axes change the sweep. The rest are returned, to apply to every run."""
    tree, rest = sweep.model_dump(), {}
    for key, value in overrides.items():
        values = value if _names_several(key, value) else [value]
        axis = sweep.grid.get(key)
        if key in SEED_KEYS:
            tree["seeds"] = values
        elif key in ("base", "keep_weights", "folds"):
            tree[key] = value
        elif isinstance(axis, dict):
            for bundle in values:
                require(_label(bundle), axis, "variant", ("sweeps", name, key))
            tree["grid"][key] = {_label(bundle): axis[_label(bundle)] for bundle in values}
        elif axis is not None or _names_several(key, value):
            tree["grid"][key] = values
        else:
            rest[key] = value
    return typed(Sweep, tree, ("sweeps", name)), rest


def _axes(sweep: Sweep) -> dict[str, dict[str, Tree]]:
    return {
        key: axis if isinstance(axis, dict) else {_label(value): {key: value} for value in axis}
        for key, axis in sweep.grid.items()
    }


def _cells(configuration: Configuration, name: str, sweep: Sweep, overrides: Tree) -> Iterator[Cell]:
    axes = _axes(sweep)
    for seed, *labels in itertools.product(dict.fromkeys(sweep.seeds), *axes.values()):
        chosen = dict(zip(axes, labels, strict=True))
        layers = [sweep.set, *(axes[key][label] for key, label in chosen.items()), overrides, {"seed": seed}]
        experiment = configuration.variant(sweep.base, layers, ("sweeps", name))
        variant = {key: label for key, label in chosen.items() if key not in BLOCKS}
        if sweep.folds is None:
            yield Cell(variant, experiment)
        else:
            blind = _choosing_nothing(experiment, name)
            yield from (Cell(variant, blind, Fold(number=n + 1, of=sweep.folds)) for n in range(sweep.folds))


def _choosing_nothing(experiment: Experiment, sweep: str) -> Experiment:
    """A held-out fold is scored, so it must neither pick the epoch nor have taught a teacher."""
    if experiment.distil:
        raise SettingError(("sweeps", sweep, "folds"), "can't be used with distil: the teacher has seen the folds")
    training = experiment.training.model_copy(update={"keep_last": experiment.training.keep_last or 1})
    return experiment.model_copy(update={"training": training})


def expand(configuration: Configuration, name: str) -> Grid:
    """Every variant at the first seed, then at the second, so that a sweep cut short still compares like with like."""
    with configuration.explaining():
        require(name, configuration.params.sweeps, "sweep")
        sweep, overrides = _narrow(name, configuration.params.sweeps[name], configuration.experiment_overrides)
        require(sweep.base, configuration.params.experiments, "experiment", ("sweeps", name, "base"))
        cells = list(itertools.islice(_cells(configuration, name, sweep, overrides), MAX_RUNS + 1))
        if len(cells) > MAX_RUNS:
            raise SettingError(("sweeps", name), f"has more than {MAX_RUNS:,} runs; narrow it with --set")
    return Grid(name, cells[0].variant, cells, sweep.keep_weights, sweep.folds)
