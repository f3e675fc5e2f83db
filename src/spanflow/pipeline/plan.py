"""The part of the settings that each stage uses, as one file per stage.

A stage depends on its own plan and not on params.yaml. So DVC reruns it only when something that it uses has changed,
wherever that was written: in a recipe, an experiment, a sweep or a `--set`.
"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from spanflow.errors import UnavailableError
from spanflow.files import digest, read_versioned, sha256_of, write_versioned
from spanflow.pipeline.teachers import find_teacher
from spanflow.settings.augment import Augment
from spanflow.settings.base import Metric, Settings, unless_default
from spanflow.settings.data import Dataset, Fold, Split
from spanflow.settings.distil import Distil
from spanflow.settings.model import Decoder, Fit, Subwords
from spanflow.settings.params import Experiment, Params
from spanflow.settings.promotion import Promotion
from spanflow.settings.reading import ReadOptions
from spanflow.settings.validation import Validation
from spanflow.version import __version__
from spanflow.workspace.layout import SPLITS, DataFolder, StageFolder, Workspace
from spanflow.workspace.sources import SourceFile, locate

log = logging.getLogger(__name__)


class Plan(Settings):
    stage: ClassVar[str]

    def save(self, folder: StageFolder) -> None:
        write_versioned(folder.plan(self.stage), self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: StageFolder) -> Self:
        return cls.model_validate(read_versioned(folder.plan(cls.stage)))


class QuickPlan(Plan):
    """The plan of a stage that a new release reruns. Training follows only if what it reads comes out different."""

    release: str = __version__


class IngestPlan(QuickPlan):
    stage = "ingest"
    sources: str
    """A hash of the dataset's sources as params.yaml lists them."""
    files: list[SourceFile]
    mirror: str
    read: ReadOptions
    split: Split


class ValidatePlan(QuickPlan):
    stage = "validate"
    validation: Validation
    max_length: int


class AugmentPlan(QuickPlan):
    stage = "augment"
    augment: Augment
    files: list[SourceFile]
    mirror: str


class TextSource(Settings):
    files: list[SourceFile]
    read: ReadOptions


class DistilPlan(Plan):
    stage = "distil"
    teacher: str | None = None
    teacher_files: str | None = None
    sources: tuple[TextSource, ...] = ()
    sentences: int | None = None
    mirror: str = ""
    logits: bool = unless_default(False)
    precision: str = unless_default("float32")


class PreparePlan(QuickPlan):
    stage = "prepare"
    encoder: str
    encoder_files: str | None
    subwords: Subwords
    train_sentences: int | None
    augment_use: str
    augment_labels: str = unless_default("groups")
    distil_use: str | None = unless_default(None)
    distil_temperature: float | None = unless_default(None)
    fold: Fold | None = unless_default(None)


class TrainPlan(Plan):
    stage = "train"
    data: str
    fit: Fit
    encoder_files: str | None
    keep_weights: bool
    teacher: str | None = unless_default(None)
    """The model whose encoder's weights training starts with."""
    teacher_files: str | None = unless_default(None)


class EvaluatePlan(QuickPlan):
    stage = "evaluate"
    decoder: Decoder


class RegisterPlan(Plan):
    stage = "register"
    settings: dict[str, Any]
    decoder: Decoder
    metric: Metric
    credits: list[dict[str, str]]


class PromotePlan(Plan):
    stage = "promote"
    metric: Metric
    promotion: Promotion


@dataclass
class Planner:
    """Plans experiments, looking at each dataset's files and each encoder folder only once."""

    workspace: Workspace
    params: Params

    def __post_init__(self) -> None:
        self._files: dict[str, list[SourceFile]] = {}
        self._encoders: dict[str, str | None] = {}
        self._teachers: dict[str, str] = {}

    def data_plans(
        self, experiment: Experiment, earlier: DataFolder | None = None, fold: Fold | None = None
    ) -> list[Plan]:
        """With `earlier`, sources that are gone stand as that folder has them, as in a clone after `dvc pull`."""
        dataset, augment = self.params.datasets[experiment.dataset], experiment.augment
        sources = digest(dataset.model_dump(mode="json", include={*SPLITS, "files"}))
        try:
            files = self._locate(experiment.dataset)
        except UnavailableError as error:
            files = _files_as_ingested(earlier, sources, error)
        used = augment.use != "none"
        return [
            IngestPlan(sources=sources, files=files, mirror=self.params.mirror, read=dataset.read, split=dataset.split),
            ValidatePlan(validation=dataset.validation, max_length=experiment.subwords.max_length),
            AugmentPlan(
                augment=augment if used else Augment(),
                files=self._locate(augment.source) if used else [],
                mirror=self.params.mirror,
            ),
            self._distil_plan(experiment.distil) if experiment.distil else DistilPlan(),
            PreparePlan(
                encoder=experiment.encoder,
                encoder_files=self._encoder_files(experiment.encoder),
                subwords=experiment.subwords,
                train_sentences=experiment.train_sentences,
                augment_use=augment.use,
                augment_labels=augment.labels if used else "groups",
                distil_use=experiment.distil.use if experiment.distil else None,
                distil_temperature=experiment.distil.temperature if experiment.distil else None,
                fold=fold,
            ),
        ]

    def _teacher_files(self, teacher: str) -> str:
        if teacher not in self._teachers:
            self._teachers[teacher] = find_teacher(self.workspace, teacher).fingerprint
        return self._teachers[teacher]

    def _distil_plan(self, distil: Distil) -> DistilPlan:
        return DistilPlan(
            teacher=distil.teacher,
            teacher_files=self._teacher_files(distil.teacher),
            sources=tuple(
                TextSource(files=self._locate(name), read=self.params.datasets[name].read) for name in distil.sources
            ),
            sentences=distil.sentences,
            mirror=self.params.mirror,
            logits=distil.temperature is not None,
            precision=distil.precision,
        )

    def train_plan(self, experiment: Experiment, data: str, *, keep_weights: bool = True) -> TrainPlan:
        teacher = experiment.distil.teacher if experiment.distil and experiment.distil.start == "teacher" else None
        return TrainPlan(
            data=data,
            fit=experiment.fit,
            encoder_files=self._encoder_files(experiment.encoder),
            keep_weights=keep_weights,
            teacher=teacher,
            teacher_files=teacher and self._teacher_files(teacher),
        )

    def write(self, name: str, experiment: Experiment) -> None:
        """Save the plans of all of an experiment's stages."""
        data, dataset = self.workspace.data(name), self.params.datasets[experiment.dataset]
        for plan in self.data_plans(experiment, data):
            plan.save(data)
        for plan in (
            self.train_plan(experiment, name),
            EvaluatePlan(decoder=experiment.decoder),
            RegisterPlan(
                settings=experiment.model_dump(mode="json", exclude={"promotion"}),
                decoder=experiment.decoder,
                metric=dataset.metric,
                credits=[_credit(each, self.params.datasets[each]) for each in experiment.datasets],
            ),
            PromotePlan(metric=dataset.metric, promotion=experiment.promotion),
        ):
            plan.save(self.workspace.run(name))

    def _locate(self, dataset: str) -> list[SourceFile]:
        if dataset not in self._files:
            self._files[dataset] = locate(self.workspace, self.params.datasets[dataset])
        return self._files[dataset]

    def _encoder_files(self, encoder: str) -> str | None:
        if encoder not in self._encoders:
            self._encoders[encoder] = _folder_hash(self.workspace.root / encoder)
        return self._encoders[encoder]


def _folder_hash(folder: Path) -> str | None:
    if not folder.is_dir():
        return None
    return digest({file.name: sha256_of(file) for file in folder.iterdir() if file.is_file()})


def _credit(name: str, dataset: Dataset) -> dict[str, str]:
    return {"name": name, "credit": dataset.credit, "licence": dataset.licence}


def _files_as_ingested(earlier: DataFolder | None, sources: str, error: UnavailableError) -> list[SourceFile]:
    if earlier is None or not earlier.raw.is_dir() or not earlier.plan("ingest").is_file():
        raise error
    plan = IngestPlan.load(earlier)
    if plan.sources != sources:
        raise error
    log.warning("%s Going on with the copy that DVC has.", error)
    return plan.files
