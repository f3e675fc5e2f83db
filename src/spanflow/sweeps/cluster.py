"""The driver's side of a sweep on a cluster: inputs go out through S3, and results come back as DVC's outputs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from spanflow.errors import InputError
from spanflow.files import digest, sha256_of
from spanflow.pipeline.executor import run_stage
from spanflow.settings.operations import Operations
from spanflow.storage import s3
from spanflow.sweeps.driver import Job, SweepRun
from spanflow.sweeps.worker import RemoteJob, training_release
from spanflow.version import __version__
from spanflow.workspace.layout import Workspace


def exchange_of(operations: Operations) -> str:
    if operations.exchange is None:
        raise InputError(
            "work on a cluster passes its data through S3; set operations.exchange in params.yaml "
            "to a prefix that the workers can read and write, such as s3://spanflow/exchange"
        )
    return operations.exchange.removesuffix("/")


def sweeps_prefix(workspace: Workspace, operations: Operations) -> str:
    """A workspace's own part of the exchange, which `erase` can empty without harm to the sweeps of another."""
    return f"{exchange_of(operations)}/sweeps/{digest(workspace.root.resolve())[:16]}"


def upload_folder(folder: Path, exchange: str) -> str:
    """Its address. Inputs are named by their content, so each goes up once, however many jobs use it."""
    files = sorted(filter(Path.is_file, folder.iterdir()))
    uri = f"{exchange}/inputs/{digest({file.name: sha256_of(file) for file in files})[:24]}.zip"
    if not s3.exists(uri):
        s3.upload_archive(folder, files, uri)
    return uri


@dataclass
class Transfers:
    """Carries a sweep's jobs to a cluster and their results back, through the S3 `prefix`."""

    run: SweepRun
    prefix: str
    _sent: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def of(cls, run: SweepRun) -> Self:
        return cls(run, sweeps_prefix(run.workspace, run.params.operations))

    def send(self, job: Job) -> RemoteJob | None:
        """Upload what the job reads, and describe it for a worker. None if DVC has its result already."""
        if not run_stage(self.run.workspace, job.stages[-1], action="status"):
            return None
        local = job.plan.job(self.run.workspace)
        prepared = self._upload(local.prepared)
        encoder = self._upload(Path(local.fit.encoder)) if job.plan.encoder_files else None
        teacher = self._upload(local.teacher) if local.teacher else None
        name = digest([__version__, job.plan.model_dump(mode="json"), prepared, encoder])[:24]
        result = f"{self.prefix}/results/{name}.zip"
        return RemoteJob(training_release(), local.fit, local.keep_weights, prepared, encoder, result, teacher)

    def collect(self, job: Job, remote: RemoteJob) -> None:
        """Make a worker's result the output of the job's stage, as if it had been trained here."""
        s3.download_archive(remote.result, self.run.workspace.run(job.item).trained)
        run_stage(self.run.workspace, job.stages[-1], action="commit")
        s3.delete(remote.result)

    def _upload(self, folder: Path) -> str:
        if folder not in self._sent:
            self._sent[folder] = upload_folder(folder, self.prefix)
        return self._sent[folder]
