"""The params.yaml of a new workspace, cut from the one that ships with spanflow."""

import io
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from spanflow.settings.built_in import TEMPLATE, on_own_experiment

_SAMPLES = ["slang-sample", "grouping-sample"]


def first_params(datasets: Mapping[str, Any], encoder: str | None, *, papers: bool) -> str:
    """The file's text, with an experiment for each of the user's `datasets`, or else for each sample."""
    params = YAML().load((TEMPLATE / "params.yaml").read_text(encoding="utf-8"))
    if encoder is not None:
        params["recipes"]["default"]["encoder"] = encoder
    params["default_experiments"][:] = datasets or _SAMPLES
    if datasets:
        experiments = {name: {"dataset": name, "recipe": "default"} for name in datasets}
        for section, entries in (("datasets", datasets), ("experiments", experiments)):
            params[section].clear()
            params[section].update(entries)
        for sweep in params["sweeps"].values():
            sweep.update(on_own_experiment({**sweep, "base": None}, datasets))
    return _dump(params) if papers else _short(params, own_data=bool(datasets))


def _short(params: Any, *, own_data: bool) -> str:
    names = params["default_experiments"]
    built_in = "recipes, sweeps" if own_data else "recipes, sweeps, datasets, experiments"
    parts = [
        "# This workspace's settings. docs/reference.md in the spanflow repository lists every key.\n"
        f"format: {params['format']}\n"
        f"built_in: [{built_in}]  # spanflow's own can be named too; init --papers writes them out\n"
        + _block("default_experiments", names),
        _block("datasets", {name: params["datasets"][name] for name in names}),
        _block("experiments", {name: params["experiments"][name] for name in names}),
        _block("recipes", {"default": params["recipes"]["default"]}),
        "# A version becomes champion if it clears the floors on dev and beats the champion there.\n"
        + _block("promotion", params["promotion"]),
        "# What `spanflow deploy` schedules.\n"
        + _block("operations", {"deployments": params["operations"]["deployments"]}),
    ]
    return "\n".join(parts)


def _block(key: str, value: Any) -> str:
    """One key, without the comments after it: ruamel counts those of the next key among them."""
    return re.sub(r"(?:\n *(?:#.*)?)+\Z", "\n", _dump({key: value}))


def _dump(tree: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(tree, text)
    return text.getvalue()
