"""Expands a sweep into its runs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spanflow.settings.loading import Configuration
from spanflow.settings.params import Experiment, Sweep
from spanflow.settings.problems import SettingError, require, typed
from spanflow.settings.tree import Tree

BLOCKS = ("dataset", "encoder")
"""Settings across which variants are repeated but not compared."""
SEED_KEYS = ("seeds", "seed")
MAX_RUNS = 10_000


@dataclass(frozen=True)
class Cell:
    """One variant of a sweep at one seed."""

    variant: dict[str, str]
    experiment: Experiment


@dataclass(frozen=True)
class Grid:
    name: str
    baseline: dict[str, str]
    cells: list[Cell]
    keep_weights: bool


def _label(value: Any) -> str:
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _narrow(name: str, sweep: Sweep, overrides: Tree) -> tuple[Sweep, Tree]:
    """Overrides of the sweep's own keys and axes change the sweep. The rest are returned, to apply to every run."""
    tree, rest = sweep.model_dump(), {}
    for key, value in overrides.items():
        values = value if isinstance(value, list) else [value]
        axis = sweep.grid.get(key)
        if key in SEED_KEYS:
            tree["seeds"] = values
        elif key in ("base", "keep_weights"):
            tree[key] = value
        elif isinstance(axis, dict):
            for bundle in values:
                require(_label(bundle), axis, "variant", ("sweeps", name, key))
            tree["grid"][key] = {_label(bundle): axis[_label(bundle)] for bundle in values}
        elif axis is not None or isinstance(value, list):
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
        yield Cell({key: label for key, label in chosen.items() if key not in BLOCKS}, experiment)


def expand(configuration: Configuration, name: str) -> Grid:
    """Every variant at the first seed, then at the second, so that a sweep cut short still compares like with like."""
    with configuration.explaining():
        require(name, configuration.params.sweeps, "sweep")
        sweep, overrides = _narrow(name, configuration.params.sweeps[name], configuration.experiment_overrides)
        require(sweep.base, configuration.params.experiments, "experiment", ("sweeps", name, "base"))
        cells = list(itertools.islice(_cells(configuration, name, sweep, overrides), MAX_RUNS + 1))
        if len(cells) > MAX_RUNS:
            raise SettingError(("sweeps", name), f"has more than {MAX_RUNS:,} runs; narrow it with --set")
    return Grid(name, cells[0].variant, cells, sweep.keep_weights)
