"""The int8 export and its check on dev. A model that can't have one is a result, not a failure of the pipeline."""

import logging
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import digest, read_versioned, sha256_of, write_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.pipeline.stages.evaluate import choices_of
from spanflow.settings.model import Decoder
from spanflow.settings.optional_stages import Export
from spanflow.workspace.experiments import load_scored
from spanflow.workspace.layout import RunFolder, Workspace

log = logging.getLogger(__name__)


class ExportPlan(QuickPlan):
    stage = "export"
    code_in = ("tagger/export/*.py", "pipeline/stages/export.py")
    decoder: Decoder
    export: Export

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        return cls(decoder=subject.experiment.decoder, export=subject.experiment.export)


@dataclass(frozen=True)
class Exported:
    """What the stage leaves for registration."""

    passed: bool
    note: str
    """The scores of the check, or why there is no export."""
    model: str = ""
    """What it was made of, since a dvc.yaml without this stage would leave it lying beside a later model."""

    @classmethod
    def load(cls, folder: RunFolder, decoder: str) -> "Exported | None":
        path = folder.exported / "check.json"
        found = cls(**read_versioned(path)) if path.is_file() else None
        return found if found and found.model and found.model == _identity(folder, decoder) else None

    def save(self, folder: RunFolder, decoder: str) -> None:
        write_versioned(folder.exported / "check.json", asdict(self) | {"model": _identity(folder, decoder)})


def _identity(folder: RunFolder, decoder: str) -> str:
    from spanflow.tagger.folder import HEAD_WEIGHTS

    return digest([sha256_of(folder.trained / "model" / HEAD_WEIGHTS), sha256_of(folder.metrics), decoder])[:16]


def _attempt(workspace: Workspace, name: str, plan: ExportPlan, target: Path) -> Exported:
    from spanflow.tagger.export.run import Check, require_exportable, write_export
    from spanflow.tagger.folder import write_choices
    from spanflow.tagger.tagger import Tagger

    folder, dev = workspace.run(name), load_scored(workspace.data(name), "dev")
    require_exportable(folder.trained / "model", dev)
    write_export(folder.trained / "model", target, dev)
    write_choices(target, target, decoder=plan.decoder, **choices_of(folder))
    after = list(Tagger.load(target, cached_states=True).stream(dev))
    check, limit = Check.of(dev, load_sentences(folder.predictions("dev")), after), plan.export.max_loss
    if check.loss <= limit:
        return Exported(True, str(check))
    return Exported(False, f"it loses {check.loss:.1f} points, and export.max_loss is {limit:g} ({check})")


def run(workspace: Workspace, name: str) -> None:
    from spanflow.tagger.folder import HEAD_WEIGHTS

    folder = workspace.run(name)
    plan, target = ExportPlan.load(folder), folder.exported / "model"
    shutil.rmtree(folder.exported, ignore_errors=True)
    result = Exported(False, "export.enabled is false")
    if not (folder.trained / "model" / HEAD_WEIGHTS).is_file():  # a word list alone needs none
        folder.exported.mkdir()
        write_versioned(folder.exported / "check.json", asdict(Exported(False, "")))
        return
    if plan.export.enabled:
        try:
            result = _attempt(workspace, name, plan, target)
        except InputError as error:
            result = Exported(False, str(error))
        except Exception as error:  # torch, onnx and its runtime each raise their own
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            result = Exported(False, f"exporting failed ({cause}); to try again, run: dvc repro -sf {_address(folder)}")
        if result.passed:
            log.info("The int8 export of %s passed its check: %s", name, result.note)
        else:
            log.warning("%s gets no int8 export, so it is served more slowly: %s", name, result.note)
    if not result.passed:
        shutil.rmtree(target, ignore_errors=True)
    result.save(folder, plan.decoder)


def _address(folder: RunFolder) -> str:
    name = folder.path.name
    return f"runs/{name}/dvc.yaml:export@{name}" if folder.pipeline.is_file() else f"export@{name}"
