"""The model in the form that it ships in, its learning curves and its word scores on dev and test."""

import gc
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from spanflow.pipeline.plan import Plan, Planner, Subject, planned_encoder
from spanflow.pipeline.processes import uninterrupted
from spanflow.pipeline.stages.register import RegisterPlan
from spanflow.pipeline.teachers import planned_teacher
from spanflow.settings.model import Fit
from spanflow.settings.optional_stages import Export
from spanflow.workspace.experiments import dataset_hashes
from spanflow.workspace.layout import Workspace

if TYPE_CHECKING:
    from spanflow.training.history import Epoch

log = logging.getLogger(__name__)

SLOW_IMPORTS = ("torch", "spanflow.training.run", "mlflow", "transformers.modeling_utils")


@dataclass(frozen=True)
class TrainingJob:
    """All that one training needs, as paths on this machine."""

    prepared: Path
    fit: Fit
    """Its encoder is a folder, or a Hub model with its commit."""
    keep_weights: bool
    teacher: Path | None
    """The model whose encoder's weights training starts with, or to which a student hands what it doubts."""
    export: Export | None = None
    """Without it the model stays as it was trained, as in a sweep."""

    def run(self, out: Path, checkpoints: Path, on_epoch: "Callable[[Epoch, str], None] | None" = None) -> None:
        from spanflow.training.run import train

        history = train(
            self.prepared,
            self.fit,
            out,
            checkpoints,
            keep_weights=self.keep_weights,
            teacher=self.teacher,
            export=self.export,
            on_epoch=on_epoch,
        )
        if history.form:
            log.info("The model ships as %s", history.form)
        gc.collect()  # the process lives on, and the network is held in cycles


class TrainPlan(Plan):
    """All that decides the weights, and the data folder to learn from."""

    stage = "train"
    code_in = (
        "training/**/*.py",
        "tagger/*.py",
        "tagger/context/**/*.py",
        "tagger/encoder/**/*.py",
        "tagger/export/*.py",
        "tagger/spelling/*.py",
        "tagger/heads/**/*.py",
        "tagger/profile/**/*.py",
        "scoring/calibration.py",
        "scoring/metrics.py",
    )
    data: str
    fit: Fit
    encoder_files: str | None
    keep_weights: bool
    teacher: str | None = None
    """The model whose encoder's weights training starts with, or to which a student hands what it doubts."""
    teacher_files: str | None = None
    pinned: str | None = None
    """A Hub encoder with its commit."""
    export: Export | None = None
    """None for a sweep's run, which is never shipped."""

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        experiment = subject.experiment
        distil, export = experiment.distil, experiment.export if subject.earlier else None
        hands_over = export and not experiment.has_transformer
        teacher = distil.teacher if distil and (distil.start == "teacher" or hands_over) else None
        return cls(
            data=subject.data,
            fit=experiment.fit,
            encoder_files=planner.encoder_files(experiment.encoder),
            keep_weights=subject.keep_weights,
            teacher=teacher,
            teacher_files=teacher and planner.teacher_files(teacher),
            pinned=planner.pinned_encoder(subject),
            export=export,
        )

    def job(self, workspace: Workspace) -> TrainingJob:
        fit = self.fit.model_copy(update={"encoder": planned_encoder(workspace, self.fit.encoder, self.pinned)})
        teacher = planned_teacher(workspace, self.teacher, self.teacher_files) if self.teacher else None
        return TrainingJob(workspace.data(self.data).prepared, fit, self.keep_weights, teacher, self.export)


def run(workspace: Workspace, name: str) -> None:
    from spanflow.tagger.folder import write_unlearnt
    from spanflow.training.history import History
    from spanflow.training.prepare import Prepared

    folder = workspace.run(name)
    plan = TrainPlan.load(folder)
    shutil.rmtree(folder.path / "exported", ignore_errors=True)  # an earlier release's, of the model being replaced
    if not Prepared.has_lessons(workspace.data(plan.data).prepared):
        write_unlearnt(folder.trained / "model")
        History().write(folder.history)
        return
    job = plan.job(workspace)
    if not folder.plan(RegisterPlan.stage).is_file():  # a sweep logs its runs itself
        job.run(folder.trained, workspace.checkpoints(name))
        return
    from spanflow.registry.tracking import training_run
    from spanflow.tagger.encoder.devices import describe_device

    settings = RegisterPlan.load(folder).settings
    with training_run(
        workspace.state,
        name,
        settings=settings,
        device=describe_device(plan.fit.training),
        dataset=settings["dataset"],
        data_hashes=dataset_hashes(workspace.data(plan.data)),
        history=folder.history,
    ) as log_epoch:

        def on_epoch(epoch: "Epoch", phase: str) -> None:
            with uninterrupted:  # a write that is cut short could keep the run from being marked as killed
                log_epoch(epoch, phase)

        job.run(folder.trained, workspace.checkpoints(name), on_epoch)
