"""Keeps the imports of earlier releases working. Workspaces' flows, registered models and users' programs hold them."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "corpus.extents": "corpus.offsets",
    "registry.contest": "registry.promotion.gate",
    "registry.decisions": "registry.promotion.decisions",
    "registry.embedded": "registry.store.embedded",
    "registry.faults": "registry.store.faults",
    "registry.invocations": "serving.invocations",
    "registry.ledger": "registry.promotion.ledger",
    "registry.quiet": "registry.store.quiet",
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
    "training.progress": "progress",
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
    "corpus.formats.annotations.flatten_task": "compat._flatten_task",
    "corpus.formats.annotations.is_task": "corpus.formats.exports.is_task",
    "corpus.formats.records.says_no": "corpus.formats.marked_rows.says_no",
    "corpus.formats.records.sentence_from_words": "corpus.formats.entries.sentence_from_words",
    "corpus.formats.detection.FORMAT_OF_EXTENSION": "compat._FORMAT_OF_EXTENSION",
    "corpus.offsets.with_phrases": "compat._with_phrases",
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
    **{
        f"pipeline.runner.{name}": f"pipeline.repro.{name}"
        for name in ("Action", "OVERRIDES_VARIABLE", "REPLY_VARIABLE", "overrides_of_run", "reply_with")
    },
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
        return getattr(_module(place), attribute)

    return find


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"spanflow.{name}")


def __getattr__(name: str) -> Any:
    if name != "_FORMAT_OF_EXTENSION":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    formats = _module("corpus.formats").file_formats().values()
    return {extension: each.name for each in formats for extension in each.extensions}


def _with_phrases(sentence: Any, cells: Any, origin: Any, source: Any) -> Any:
    phrases = _module("corpus.phrases")
    return phrases.with_phrases(sentence, [phrases.Phrase(*cell, origin) for cell in cells], origin, source)


def _flatten_task(task: Any, origin: Any, source: Any) -> Any:
    records = _module("corpus.formats.exports").Export([task], source).plain(task, origin)
    done = [record for record in records if record.get("annotation_id", 0) is not None]
    return min(done, key=lambda record: not record.get("ground_truth"), default=None)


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
