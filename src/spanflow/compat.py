"""Keeps the imports of earlier releases working. Workspaces' flows, registered models and users' programs hold them."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from spanflow import progress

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
    "tagger.halves": "compat",
    "tagger.inspection": "tagger.encoder.inspection",
    "tagger.onnx_encoder": "tagger.encoder.exported",
    "tagger.packed": "tagger.encoder.packed",
    "tagger.shortlist": "tagger.encoder.shortlist",
    "tagger.sources": "tagger.encoder.sources",
    "tagger.subwords": "tagger.encoder.subwords",
    "tagger.windows": "tagger.encoder.windows",
    "training.memory": "compat",
    "training.progress": "compat",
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
    "pipeline.repro.main": "compat._act",
    "pipeline.runner.answer_parent": "compat._answer_parent",
    "pipeline.runner.run_apart": "compat._run_apart",
    "pipeline.runner.collect_seldom": "pipeline.processes.collect_seldom",
    "pipeline.runner.share_of_machine": "pipeline.processes.share_of_machine",
    **{
        f"pipeline.runner.{name}": f"pipeline.repro.{name}"
        for name in ("Action", "OVERRIDES_VARIABLE", "REPLY_VARIABLE", "overrides_of_run", "reply_with")
    },
    "storage.locations.Place": "storage.locations.Location",
    "storage.locations.place_at": "storage.locations.location_at",
    "operations.deployments.Launch": "operations.deployments.PlannedDeployment",
    "sweeps.cluster.Exchange": "compat._Exchange",
    "sweeps.worker.Order": "sweeps.worker.RemoteJob",
    "sweeps.worker.fulfil": "compat._fulfil",
    "sweeps.worker.fulfil_on_dask": "compat._fulfil_on_dask",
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
    if name == "_Exchange":
        return _exchange_class()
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


def feed_forward(states: Any, layer: Any, gelu: str) -> Any:
    activate = importlib.import_module("torch.nn.functional").gelu
    return layer.down(activate(layer.up(states), approximate=gelu))


def keep_freed_memory() -> None:
    """Has glibc keep what a training step frees for the next step. spanflow itself leaves the allocator as it is."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


class Meter(progress.Meter):
    def track(self, batches: Iterable[Any], title: str) -> Iterator[Any]:
        with self.showing(title) as advance:
            for batch in batches:
                yield batch
                advance(1)

    def report(self, title: str, epoch: Any) -> None:
        progress.log.info("%s: %s; %s", title, epoch, self.time_left())


def _act(action: str, address: str) -> bool:
    runner, (file, _, name) = _module("pipeline.runner"), address.rpartition(":")
    stage = runner.Stage(file or "dvc.yaml", name)
    return runner.run_stage(runner.Workspace.find(), stage, runner.overrides_of_run(), action=action)


_answers: list[bool] = []


def _run_apart(
    what: str, module_and_arguments: Sequence[str], folder: Path, variables: Mapping[str, str], wanted: Any = None
) -> bool:
    with _module("pipeline.processes").Child(folder, variables) as child:
        return child.call(what, partial(_run_as_main, list(module_and_arguments)), wanted)


def _run_as_main(arguments: list[str]) -> bool:
    import runpy

    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")
    if not _answers:
        raise _module("errors").SpanflowError(f"{arguments[0]} ended without calling answer_parent")
    return _answers.pop()


def _answer_parent(work: Callable[[], bool]) -> None:
    _answers.append(work())


def _fulfil(order: Any, folder: Path, variables: dict[str, str], wanted: Callable[[], bool]) -> None:
    _module("sweeps.worker").run_job(order, folder, variables, wanted)


def _fulfil_on_dask(order: Any) -> None:
    _module("sweeps.worker").run_on_dask(order)


@cache
def _exchange_class() -> type:
    transfers = _module("sweeps.cluster").Transfers
    return type("_Exchange", (transfers,), {"collect": lambda self, job, order: transfers.collect(self, job, order)})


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
