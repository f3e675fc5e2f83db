"""One thin module per DVC stage: read inputs, call below, write outputs.

A module has `run(workspace, name)`. It may declare a `Plan`, and list in `SLOW_IMPORTS` what `run` imports, which a
run then imports while it waits for Prefect. Planning imports every module, so none imports a heavy library at its top.
"""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from spanflow.errors import InputError
from spanflow.workspace.layout import Workspace

if TYPE_CHECKING:
    from spanflow.pipeline.plan import Plan


@cache
def _modules() -> dict[str, ModuleType]:
    return {each.name: importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)}


@cache
def declared_plans() -> dict[str, type["Plan"]]:
    return {
        kind: value
        for kind, module in _modules().items()
        for value in vars(module).values()
        if isinstance(value, type) and getattr(value, "stage", None) == kind
    }


def slow_imports(kinds: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in getattr(_modules().get(kind), "SLOW_IMPORTS", ())))


def run_stage_work(workspace: Workspace, kind: str, name: str | None) -> None:
    if kind not in _modules():
        raise InputError(f"spanflow has no stage {kind!r}; it has {', '.join(_modules())}")
    _modules()[kind].run(workspace, *([name] if name else []))
