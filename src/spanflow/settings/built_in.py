"""The recipes, sweeps, datasets and experiments that ship with spanflow, which a short params.yaml may name."""

from collections.abc import Collection
from pathlib import Path

from spanflow.settings.base import Tree

_PACKAGE = Path(__file__).parent.parent
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent.parent
"""The folder with the files of a new workspace: the checkout, or a wheel's copy of them."""


def with_built_in(tree: Tree, shipped: Tree) -> Tree:
    """`tree` with the shipped entries of the sections that it lists under `built_in`. Its own replace them whole.

    What is malformed is left as it is, for the typed settings to refuse.
    """
    sections, tree = tree["built_in"], dict(tree)
    for section in ("recipes", "datasets", "experiments", "sweeps"):
        own = tree.get(section, {})
        if isinstance(sections, list) and section in sections and isinstance(own, dict):
            entries = {name: entry for name, entry in shipped.get(section, {}).items() if name not in own}
            if section == "sweeps" and isinstance(names := tree.get("experiments"), dict) and names:
                entries = {name: on_own_experiment(sweep, names) for name, sweep in entries.items()}
            tree[section] = own | entries
    return tree


def on_own_experiment(sweep: Tree, experiments: Collection[str]) -> Tree:
    """The sweep, moved to the first of the experiments if its base is none of them.

    It then loses the variants that use augmentation, whose rules and corpus are for word groups.
    """
    if sweep["base"] in experiments:
        return sweep
    grid = {
        key: {name: each for name, each in axis.items() if each.get("augment.use", "none") == "none"}
        if isinstance(axis, dict)
        else axis
        for key, axis in sweep["grid"].items()
    }
    return {**sweep, "base": next(iter(experiments)), "grid": grid}
