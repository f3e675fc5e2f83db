"""The part of the settings that each stage uses, as one file per stage.

A stage depends on its own plan and not on params.yaml. So DVC reruns it only when something that it uses has changed,
wherever that was written: in a recipe, an experiment, a sweep or a `--set`. Each stage's module declares its plan.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from spanflow.dataset.additions import History, added_folder
from spanflow.dataset.sources import SourceFile, list_files, locate
from spanflow.errors import InputError, SpanflowError, UnavailableError
from spanflow.files import digest, read_versioned, write_text, write_versioned
from spanflow.pipeline.stage_table import declared_plans
from spanflow.pipeline.teachers import find_teacher, teacher_fingerprint
from spanflow.settings.base import Settings, Tree, nest
from spanflow.settings.data import Dataset, Fold
from spanflow.settings.optional_stages import Lists
from spanflow.settings.params import Experiment, Params
from spanflow.version import __version__
from spanflow.workspace.layout import DataFolder, StageFolder, Workspace

PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Subject:
    """What plans are made for: an experiment, or one run of a sweep."""

    experiment: Experiment
    data: str = ""
    """The name of its folder under data/."""
    earlier: DataFolder | None = None
    """The folder whose plans say what the last run used."""
    fold: Fold | None = None
    keep_weights: bool = True

    @property
    def has_list(self) -> bool:
        """Whether a word list can be its model while there are too few labels to learn from, or to score with."""
        return bool(self.experiment.lists.always) and self.fold is None


class Plan(Settings):
    """The settings and the hashes that one stage's outputs depend on.

    A subclass declares its fields and makes them in `of`.
    """

    stage: ClassVar[str]
    makes_data: ClassVar[bool] = False
    """Whether the stage comes before training and writes under data/. A sweep's runs share such stages."""
    code_in: ClassVar[tuple[str, ...]] = ()
    """Patterns of the files of spanflow that decide the stage's outputs."""

    code: str = ""
    """A hash of those files."""

    @classmethod
    def of(cls, planner: "Planner", subject: Subject) -> Self:
        raise NotImplementedError

    @classmethod
    def code_hash(cls) -> str:
        """A hash of the files of `code_in`. A pattern that has lost its files would hide every change to them."""
        texts: dict[str, str] = {}
        for pattern in cls.code_in:
            if not (files := list(PACKAGE.glob(pattern))):
                raise SpanflowError(f"{cls.__name__}.code_in names {pattern}, which matches no file in {PACKAGE}")
            texts |= {file.relative_to(PACKAGE).as_posix(): file.read_text(encoding="utf-8") for file in files}
        return digest(texts)[:16] if texts else ""

    def folder(self, workspace: Workspace, name: str) -> StageFolder:
        return workspace.data(name) if self.makes_data else workspace.run(name)

    def is_saved(self, folder: StageFolder) -> bool:
        with suppress(FileNotFoundError, InputError):
            return read_versioned(folder.plan(self.stage)) == self.model_dump(mode="json")
        return False

    def save(self, folder: StageFolder) -> None:
        if not self.is_saved(folder):
            write_versioned(folder.plan(self.stage), self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: StageFolder) -> Self:
        return cls.model_validate(read_versioned(folder.plan(cls.stage)))


class QuickPlan(Plan):
    """The plan of a stage that a new release reruns. Training follows only if what it reads comes out different."""

    release: str = __version__


@dataclass
class Planner:
    """Plans experiments, looking at each dataset, encoder and teacher only once."""

    workspace: Workspace
    params: Params
    pins: bool = True
    """Whether to ask the Hub for the commit of an encoder that no earlier plan has pinned."""

    def __post_init__(self) -> None:
        self._files: dict[str, list[SourceFile]] = {}
        self._histories: dict[str, History] = {}
        self._pins: dict[str, str | None] = {}
        self.code = cache(lambda kind: kind.code_hash())
        self.teacher_files = cache(lambda teacher: teacher_fingerprint(find_teacher(self.workspace, teacher)))
        self.encoder_files = cache(self._encoder_files)

    def data_plans(
        self, experiment: Experiment, earlier: DataFolder | None = None, fold: Fold | None = None
    ) -> list[Plan]:
        """With `earlier`, sources that are gone stand as that folder has them, as in a clone after `dvc pull`."""
        subject = Subject(experiment, earlier=earlier, fold=fold)
        return [self._make(kind, subject) for kind in declared_plans().values() if kind.makes_data]

    def train_plan(self, experiment: Experiment, data: str, *, keep_weights: bool = True) -> Any:
        return self._make(declared_plans()["train"], Subject(experiment, data, keep_weights=keep_weights))

    def plans(self, name: str, experiment: Experiment) -> list[Plan]:
        subject = Subject(experiment, name, self.workspace.data(name))
        return [self._make(kind, subject) for kind in declared_plans().values()]

    def write(self, name: str, experiment: Experiment, overrides: Tree | None = None) -> None:
        """Save the plans of all of an experiment's stages, and give its sources to DVC."""
        plans = self.plans(name, experiment)
        self.version_sources()
        for plan in plans:
            plan.save(plan.folder(self.workspace, name))
        text = json.dumps(nest(overrides or {}), ensure_ascii=False, indent=1, default=str)
        write_text(self.workspace.run(name).overrides, text + "\n")

    def version_sources(self) -> None:
        from spanflow.pipeline.dvc_cache import version_sources

        for history in self._histories.values():
            history.save()
        version_sources(self.workspace, [file for files in self._files.values() for file in files])

    def _make(self, kind: type[Plan], subject: Subject) -> Plan:
        return kind.of(self, subject).model_copy(update={"code": self.code(kind)})

    def dataset(self, subject: Subject) -> Dataset:
        return self.params.datasets[subject.experiment.dataset]

    def files(self, dataset: str) -> list[SourceFile]:
        if dataset not in self._files:
            self._files[dataset] = locate(self.workspace, self.params.datasets[dataset])
        return self._files[dataset]

    def list_files(self, lists: Lists) -> list[SourceFile]:
        if (key := lists.model_dump_json()) not in self._files:
            self._files[key] = list_files(self.workspace, lists)
        return self._files[key]

    def history(self, dataset: str) -> History:
        """Ask for the dataset's `files` first, so that new ones are noted as arriving."""
        if dataset not in self._histories:
            self._histories[dataset] = History.load(self.workspace, dataset, self._files.get(dataset, ()))
        return self._histories[dataset]

    def added_files(self, dataset: str) -> list[SourceFile]:
        if (folder := added_folder(dataset)) not in self._files:
            self._files[folder] = self.history(dataset).batch_files()
        return self._files[folder]

    def _encoder_files(self, encoder: str) -> str | None:
        """A hash of the encoder, if it is a folder."""
        from spanflow.tagger.encoder.sources import folder_fingerprint

        folder = self.workspace.locate(encoder)
        return folder_fingerprint(folder) if folder.is_dir() else None

    def pinned_encoder(self, subject: Subject) -> str | None:
        """`name@commit` for a Hub model. It stays as an earlier plan has it, so that a clone uses the same weights."""
        from spanflow.tagger.encoder.sources import pin_encoder

        encoder = subject.experiment.encoder
        if self.encoder_files(encoder):
            return None
        if subject.earlier and subject.earlier.plan("prepare").is_file():
            with suppress(InputError):
                earlier = read_versioned(subject.earlier.plan("prepare"))
                if earlier.get("encoder") == encoder and earlier.get("pinned"):
                    return earlier["pinned"]
        if self.pins and encoder not in self._pins:
            self._pins[encoder] = None
            with suppress(UnavailableError):  # the stage that needs the encoder says so
                self._pins[encoder] = pin_encoder(encoder)
        return self._pins.get(encoder)


def planned_encoder(workspace: Workspace, encoder: str, pinned: str | None) -> str:
    """The encoder as a stage must load it."""
    folder = workspace.locate(encoder)
    return pinned or (str(folder) if folder.is_dir() else encoder)
