"""The table of stages. Each is a module of `stages/`, which is imported by its name when it is needed."""

import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from spanflow.errors import InputError
from spanflow.workspace.layout import Workspace

STAGES: dict[str, str | None] = {
    "plan": None,
    "ingest": "IngestPlan",
    "validate": "ValidatePlan",
    "augment": "AugmentPlan",
    "distil": "DistilPlan",
    "prepare": "PreparePlan",
    "train": "TrainPlan",
    "evaluate": "EvaluatePlan",
    "register": "RegisterPlan",
    "promote": "PromotePlan",
    "report": None,
}
"""Each stage, which names its module and its entry in dvc.yaml, with the class of its plan if it has one."""


def _module(kind: str) -> ModuleType:
    if kind == "export":
        raise InputError("the train stage now does the work of dvc.yaml's export stage; run: spanflow upgrade")
    if kind not in STAGES:
        raise InputError(
            f"spanflow has no stage {kind!r}; it has {', '.join(STAGES)}. List a new one in STAGES, in {__file__}"
        )
    return importlib.import_module(f"spanflow.pipeline.stages.{kind}")


def declared_plans() -> dict[str, type[Any]]:
    return {kind: getattr(_module(kind), plan) for kind, plan in STAGES.items() if plan}


def slow_imports(kinds: Iterable[str]) -> list[str]:
    modules = [_module(kind) for kind in kinds if kind in STAGES]
    return list(dict.fromkeys(name for module in modules for name in getattr(module, "SLOW_IMPORTS", ())))


def run_stage_work(workspace: Workspace, kind: str, name: str | None) -> None:
    _module(kind).run(workspace, *([name] if name else []))
