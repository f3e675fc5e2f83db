"""Reads params.yaml, applies `--set`, and points each problem at its line or flag."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedBase

from spanflow.errors import InputError, Origin
from spanflow.settings.base import Tree, merge, nest, parse_overrides
from spanflow.settings.built_in import TEMPLATE, with_built_in
from spanflow.settings.params import Experiment, Params
from spanflow.settings.problems import Key, SettingError, require, typed

MAX_BYTES = 1_000_000
_SHORTHANDS = ("promotion",)
"""Keys of both the file and an experiment. `--set` gives them to the experiment, so that they win."""
_FROZEN_RATE, _FINE_TUNING_RATE = 2e-3, 5e-5
"""The default recipe's rate, which would undo an encoder's pretraining, and the one that takes its place."""


def _section(tree: Any, key: str) -> Tree:
    value = tree.get(key) if isinstance(tree, dict) else None
    return value if isinstance(value, dict) else {}


def _inherits_frozen_rate(tree: Any, layers: Sequence[Any]) -> bool:
    """Whether the encoder would learn at the default recipe's rate, though none of the layers asks for it."""
    if any("learning_rate" in _section(layer, "training") for layer in layers):
        return False
    return _section(tree, "training").get("learning_rate") == _FROZEN_RATE and tree.get("frozen") is None


def changed_recipe(recipe: Tree, layers: Sequence[Any]) -> Any:
    """The recipe under layers of settings, later ones winning. With `frozen: null` they get a rate for fine-tuning."""
    tree = reduce(merge, layers, recipe)
    if recipe.get("frozen") is not None and _inherits_frozen_rate(tree, layers):
        return merge(tree, {"training": {"learning_rate": _FINE_TUNING_RATE}})
    return tree


def _refuse_pasted_spaces(text: str, name: str) -> None:
    """To YAML a no-break space is a letter, so in an indent or after a key it would change the meaning unseen."""
    if found := re.search(r"^[ -]*(?:[\w.-]+: *)?\u00a0", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        raise InputError("there is a no-break space where YAML needs a plain one; type it again", Origin(name, line))


@lru_cache(maxsize=4)
def _parse(text: str) -> Any:
    """A run reads params.yaml several times, and parsing it is the slow part."""
    return YAML(typ="safe", pure=True).load(text)


def _read(path: Path) -> tuple[str, Tree]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES:,} bytes", Origin(path.name))
    try:
        text = path.read_text(encoding="utf-8-sig")
        _refuse_pasted_spaces(text, path.name)
        tree = copy.deepcopy(_parse(text))
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it with that encoding", Origin(path.name)) from error
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        hint = "; indent with spaces, not tabs" if "\\t" in str(problem) else ""
        raise InputError(f"not valid YAML: {problem}{hint}", Origin(path.name, mark and mark.line + 1)) from error
    if not isinstance(tree, dict):
        raise InputError("should hold keys such as `datasets:` and `experiments:`", Origin(path.name))
    return text, tree


def _line_of(key: Key, text: str) -> int | None:
    node, line = YAML().load(text), None
    for part in key:
        if not isinstance(node, CommentedBase) or part not in (node.lc.data or {}):
            break
        line, node = node.lc.data[part][0] + 1, node[part]  # type: ignore[index]
    return line


@dataclass(frozen=True)
class Configuration:
    """params.yaml with its overrides. Those that name no section of the file apply to the experiment asked for."""

    name: str
    text: str
    tree: Tree
    overrides: Tree

    @classmethod
    def load(cls, path: Path, overrides: Sequence[str] = ()) -> "Configuration":
        text, tree = _read(path)
        parsed = parse_overrides(overrides)
        if "built_in" in parsed:
            tree = tree | {"built_in": parsed["built_in"]}
        if "built_in" in tree:
            tree = with_built_in(tree, _read(TEMPLATE / "params.yaml")[1])
        configuration = cls(path.name, text, merge(tree, nest(_to_sections(parsed))), parsed)
        configuration.params  # noqa: B018  (a bad setting anywhere in the file is refused now)
        return configuration

    @property
    def experiment_overrides(self) -> Tree:
        return {key: value for key, value in self.overrides.items() if key not in _to_sections(self.overrides)}

    @cached_property
    def params(self) -> Params:
        with self.explaining():
            shared = {"validation": _section(self.tree, "validation")}
            datasets = {name: merge(shared, own) for name, own in _section(self.tree, "datasets").items()}
            experiments = {name: self._experiment_tree(name, ()) for name in _section(self.tree, "experiments")}
            merged = {key: value for key, value in (("datasets", datasets), ("experiments", experiments)) if value}
            params = typed(Params, self.tree | merged)
            for index, name in enumerate(params.default_experiments):
                require(name, params.experiments, "experiment", ("default_experiments", index))
            for name, sweep in params.sweeps.items():
                require(sweep.base, params.experiments, "experiment", ("sweeps", name, "base"))
            for name, experiment in params.experiments.items():
                _check_names(experiment, params, ("experiments", name))
            return params

    def experiment(self, name: str, layers: Sequence[Mapping[str, Any]] | None = None) -> Experiment:
        """An experiment under layers of dotted settings, later ones winning. By default, under the overrides."""
        with self.explaining():
            require(name, self.params.experiments, "experiment")
            return self.variant(name, [self.experiment_overrides] if layers is None else layers, ("experiments", name))

    def variant(self, name: str, layers: Sequence[Mapping[str, Any]], under: Key) -> Experiment:
        """Like `experiment`, but raises SettingError with keys that start with `under`."""
        experiment = typed(Experiment, self._experiment_tree(name, layers), under)
        _check_names(experiment, self.params, under)
        return experiment

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns a SettingError into an InputError that names the flag or the line at fault."""
        try:
            yield
        except SettingError as error:
            if not error.key:
                raise InputError(error.problem) from None
            whole, inner = (".".join(map(str, key)) for key in (error.key, error.key[2:]))
            for flag in self.overrides:
                if any(key and f"{flag}.".startswith(f"{key}.") for key in (whole, inner)):
                    raise InputError(f"--set {flag}: {error.problem}") from None
            raise InputError(str(error), Origin(self.name, _line_of(error.key, self.text))) from None

    def _experiment_tree(self, name: str, layers: Sequence[Mapping[str, Any]]) -> Any:
        stack = [self.tree["experiments"][name], *map(nest, layers)]
        recipe = next((each["recipe"] for each in reversed(stack) if isinstance(each, dict) and "recipe" in each), None)
        recipes = _section(self.tree, "recipes")
        tree = merge({"promotion": _section(self.tree, "promotion")}, _section(recipes, str(recipe)))
        tree = changed_recipe(tree, stack)
        if recipe == "default" and _inherits_frozen_rate(tree, stack):
            problem = (
                "2e-3 suits a frozen encoder, and without `frozen` it would undo the encoder's pretraining; "
                f"change it to 5e-5. If you do want 2e-3, set it in the experiment {name}"
            )
            raise SettingError(("recipes", "default", "training", "learning_rate"), problem)
        return tree


def _to_sections(overrides: Tree) -> Tree:
    sections = Params.model_fields.keys() - set(_SHORTHANDS)
    return {key: value for key, value in overrides.items() if key.split(".")[0] in sections}


def _check_names(experiment: Experiment, params: Params, under: Key) -> None:
    require(experiment.dataset, params.datasets, "dataset", (*under, "dataset"))
    if experiment.recipe is not None:
        require(experiment.recipe, params.recipes, "recipe", (*under, "recipe"))
    if experiment.augment.use != "none":
        require(experiment.augment.source, params.datasets, "dataset", (*under, "augment", "source"))
    for source in experiment.distil.sources if experiment.distil else ():
        require(source, params.datasets, "dataset", (*under, "distil", "sources"))


def load_params(path: Path) -> Params:
    return Configuration.load(path).params
