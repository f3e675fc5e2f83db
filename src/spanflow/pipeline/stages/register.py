"""An MLflow run and a model version, unless the registry has this model already."""

import subprocess
from pathlib import Path
from typing import Any, Self

from spanflow.files import read_versioned, write_versioned
from spanflow.pipeline.plan import Plan, Planner, Subject
from spanflow.pipeline.stages.evaluate import choices_of
from spanflow.pipeline.stages.ingest import IngestPlan
from spanflow.quality.findings import load_findings, skipped_rows
from spanflow.settings.base import Metric
from spanflow.settings.model import Decoder
from spanflow.workspace.experiments import dataset_hashes, load_metrics
from spanflow.workspace.layout import Workspace


class RegisterPlan(Plan):
    """What is recorded with the version: its settings, and the credits of its data."""

    stage = "register"
    settings: dict[str, Any]
    decoder: Decoder
    metric: Metric
    credits: list[dict[str, str]]

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        experiment = subject.experiment
        datasets = {name: planner.params.datasets[name] for name in experiment.datasets}
        pin = planner.pinned_encoder(subject) or planner.encoder_files(experiment.encoder)
        return cls(
            settings=experiment.model_dump(mode="json", exclude={"promotion"}) | ({"encoder_pin": pin} if pin else {}),
            decoder=experiment.decoder,
            metric=planner.dataset(subject).metric,
            credits=[{"name": name, "credit": each.credit, "licence": each.licence} for name, each in datasets.items()],
        )


def _git(root: Path, *arguments: str) -> str | None:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def run(workspace: Workspace, name: str) -> None:
    from spanflow.registry.candidate import Candidate, Credit
    from spanflow.registry.promotion.list_edits import register_relisted
    from spanflow.registry.register import register

    data, folder = workspace.data(name), workspace.run(name)
    plan = RegisterPlan.load(folder)
    changed = _git(workspace.root, "status", "--porcelain", "--", ".", ":!data", ":!runs", ":!results", ":!dvc.lock")
    metrics, _ = load_metrics(folder)
    candidate = Candidate(
        name=name,
        model=folder.trained / "model",
        decoder=plan.decoder,
        **choices_of(folder),
        metric=plan.metric,
        trained_on=read_versioned(data.trained_on)["keys"],
        settings=plan.settings,
        history=read_versioned(folder.history),
        metrics=metrics,
        git_commit=_git(workspace.root, "rev-parse", "--verify", "HEAD"),
        git_dirty=bool(changed),
        data_hashes=dataset_hashes(data)
        | {f"source {file.name}": file.fingerprint for file in IngestPlan.load(data).files},
        datasets=[Credit(**credit) for credit in plan.credits],
        artifacts=[folder.metrics, folder.history],
        skipped_rows=skipped_rows(load_findings(data.findings)),
    )
    relisted = register_relisted(workspace.state, candidate)
    registration = register(workspace.state, candidate)
    versions = {"version": registration.version, "run_id": registration.run_id}
    write_versioned(folder.registration, versions | ({"relisted": relisted} if relisted else {}))
