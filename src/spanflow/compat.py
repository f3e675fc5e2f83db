"""Keeps the imports of earlier releases working. Workspaces' flows, registered models and users' programs hold them."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "corpus.extents": "corpus.offsets",
    "registry.contest": "registry.comparison",
    "registry.invocations": "serving.invocations",
    "registry.served": "serving.pyfunc",
    "stages": "pipeline.stages",
    "storage.parcels": "storage.archives",
    "storage.places": "storage.locations",
    "tagger.anatomy": "tagger.encoder.parts",
    "tagger.inspection": "tagger.encoder.inspection",
    "tagger.onnx_encoder": "tagger.encoder.exported",
    "tagger.packed": "tagger.encoder.packed",
    "tagger.shortlist": "tagger.encoder.shortlist",
    "tagger.sources": "tagger.encoder.sources",
    "tagger.subwords": "tagger.encoder.subwords",
    "tagger.windows": "tagger.encoder.windows",
    "workspace.batch": "operations.batch",
    "workspace.deployments": "operations.deployments",
    "workspace.exchange": "sweeps.cluster",
    "workspace.flows": "pipeline.flows",
    "workspace.graph": "pipeline.graph",
    "workspace.orders": "sweeps.worker",
    "workspace.pipeline": "pipeline.run",
    "workspace.plan": "pipeline.plan",
    "workspace.remote": "pipeline.remote",
    "workspace.repro": "pipeline.repro",
    "workspace.runner": "pipeline.runner",
    "workspace.summary": "pipeline.summary",
    "workspace.sweep": "sweeps.driver",
    "workspace.teachers": "pipeline.teachers",
}
"""Each earlier module or package under `spanflow`, and where it is now."""

RENAMED = {
    "tagger.encoder.parts.Anatomy": "tagger.encoder.parts.EncoderParts",
    "tagger.encoder.parts.anatomy_of": "tagger.encoder.parts.parts_of",
    "tagger.encoder.TorchEncoder": "tagger.encoder.pretrained.TorchEncoder",
    "tagger.encoder.load_pretrained": "tagger.encoder.pretrained.load_pretrained",
    **{
        f"pipeline.plan.{stage.title()}Plan": f"pipeline.stages.{stage}.{stage.title()}Plan"
        for stage in ("ingest", "validate", "augment", "distil", "prepare", "train", "evaluate", "register", "promote")
    },
    "pipeline.plan.TextSource": "pipeline.stages.distil.TextSource",
    "pipeline.runner.collect_seldom": "pipeline.processes.collect_seldom",
    "pipeline.runner.share_of_machine": "pipeline.processes.share_of_machine",
    "storage.locations.Place": "storage.locations.Location",
    "storage.locations.place_at": "storage.locations.location_at",
    "operations.deployments.Launch": "operations.deployments.PlannedDeployment",
    "sweeps.cluster.Exchange": "sweeps.cluster.Transfers",
    "sweeps.worker.Order": "sweeps.worker.RemoteJob",
    "sweeps.worker.fulfil": "sweeps.worker.run_job",
    "sweeps.worker.fulfil_on_dask": "sweeps.worker.run_on_dask",
    "registry.promotion.gate.Contest": "registry.promotion.gate.Gate",
    "scoring.statistics.paired_bootstrap": "scoring.significance.paired_bootstrap",
    "scoring.statistics.Comparison": "scoring.significance.Comparison",
    "scoring.significance.Spread": "scoring.statistics.Spread",
}
"""Each name that a module no longer has, and what it is now. That module sets `__getattr__ = earlier_names(...)`."""


def earlier_names(module: str) -> Callable[[str], Any]:
    def find(name: str) -> Any:
        if (new := RENAMED.get(f"{module.removeprefix('spanflow.')}.{name}")) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        place, _, attribute = new.rpartition(".")
        return getattr(importlib.import_module(f"spanflow.{place}"), attribute)

    return find


def _new_name(name: str) -> str | None:
    for old, new in MOVED.items():
        if f"{name}.".startswith(f"spanflow.{old}."):
            return f"spanflow.{new}{name.removeprefix(f'spanflow.{old}')}"
    return None


class _MovedModules:
    """Makes an earlier name stand for the very same module, and imports nothing until it is asked for."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("spanflow.") or (new := _new_name(name)) is None:
            return None
        return ModuleSpec(name, self, origin=new)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(_new_name(module.__name__)))


def keep_earlier_imports() -> None:
    sys.meta_path.insert(0, _MovedModules())
