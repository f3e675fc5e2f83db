"""An MLflow run and a model version, unless the registry has this model already."""

import subprocess
from pathlib import Path

from spanflow.files import read_json, read_versioned, sha256_of, write_versioned
from spanflow.pipeline.plan import IngestPlan, RegisterPlan
from spanflow.registry.candidate import Candidate, Credit
from spanflow.registry.register import register
from spanflow.workspace.layout import SPLITS, Workspace


def _git(root: Path, *arguments: str) -> str | None:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def run(workspace: Workspace, name: str) -> None:
    data, folder = workspace.data(name), workspace.run(name)
    plan = RegisterPlan.load(folder)
    changed = _git(workspace.root, "status", "--porcelain", "--", ".", ":!data", ":!runs", ":!results", ":!dvc.lock")
    candidate = Candidate(
        name=name,
        model=folder.trained / "model",
        decoder=plan.decoder,
        metric=plan.metric,
        trained_on=read_versioned(data.trained_on)["keys"],
        settings=plan.settings,
        history=read_versioned(folder.history),
        metrics=read_json(folder.metrics),
        git_commit=_git(workspace.root, "rev-parse", "--verify", "HEAD"),
        git_dirty=bool(changed),
        data_hashes={split: sha256_of(data.corpus(split)) for split in SPLITS}
        | {f"source {file.name}": file.fingerprint for file in IngestPlan.load(data).files},
        datasets=[Credit(**credit) for credit in plan.credits],
        artifacts=[folder.metrics, folder.history],
    )
    registration = register(workspace.state, candidate)
    write_versioned(folder.registration, {"version": registration.version, "run_id": registration.run_id})
