"""Batch tagging on a Dask cluster. As in a sweep, a worker gets all that it needs through the exchange in S3.

The source, the target and the receipts stay with the driver, so they may be folders that no worker sees.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from spanflow.files import digest
from spanflow.operations.batch import Batch, Outcome, tag_copy
from spanflow.settings.operations import Operations, TagDeployment
from spanflow.storage import s3
from spanflow.sweeps.cluster import exchange_of, upload_folder
from spanflow.sweeps.worker import fetch_folder, job_process, require_release, this_worker, training_release
from spanflow.workspace.layout import Workspace

if TYPE_CHECKING:
    from spanflow.tagger.tagger import Tagger


@dataclass(frozen=True)
class RemoteFile:
    """One file to tag. `model`, `text` and `output` are in the exchange, and `address` is what messages call it."""

    release: str
    settings: TagDeployment
    model: str
    text: str
    output: str
    address: str


class ClusterBatch(Batch):
    """A batch whose files each go through `send`, `tag_on_dask`, `collect` and, whatever happens, `discard`."""

    def __init__(
        self, workspace: Workspace, settings: TagDeployment, find_model: Callable[[str], Path], operations: Operations
    ) -> None:
        super().__init__(workspace, settings, find_model)
        self._exchange = exchange_of(operations)

    @cached_property
    def _sent_model(self) -> str:
        return upload_folder(self._model[0], self._exchange)

    def send(self, name: str) -> RemoteFile:
        """A run that was killed leaves a copy under the same name, which the next one replaces and deletes."""
        own = f"{self._exchange}/tagging/{digest(self.target.address(name))[:24]}"
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            model, copy = self._sent_model, self._take(name, Path(scratch))
            s3.upload(copy, text := f"{own}/{copy.name}")
        return RemoteFile(training_release(), self.settings, model, text, f"{own}/out", self.source.address(name))

    def collect(self, name: str, fingerprint: str, remote: RemoteFile, outcome: Outcome) -> None:
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            if outcome.refusal is None:
                s3.download(remote.output, Path(scratch) / "out")
            self._conclude(name, fingerprint, outcome, Path(scratch) / "out")

    def discard(self, remote: RemoteFile) -> None:
        """No text stays in the exchange."""
        for uri in (remote.text, remote.output):
            s3.delete(uri)


def tag_on_dask(remote: RemoteFile) -> Outcome:
    """Tag in the process of this worker's thread, which keeps its model loaded from one file to the next."""
    require_release(remote.release)
    folder, variables, wanted = this_worker()
    model = fetch_folder(remote.model, folder)
    with job_process(folder, variables) as child:
        return child.call("tagging", partial(_tag, remote, model), wanted)


@lru_cache(maxsize=1)
def _loaded(model: Path) -> "Tagger":
    from spanflow.tagger.tagger import Tagger

    return Tagger(model)


def _tag(remote: RemoteFile, model: Path) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        copy, output = Path(scratch) / PurePosixPath(remote.text).name, Path(scratch) / "out"
        s3.download(remote.text, copy)
        outcome = tag_copy(_loaded(model), copy, remote.address, remote.settings, output)
        if outcome.refusal is None:
            s3.upload(output, remote.output)
    return outcome
