"""A candidate's files: their fingerprint, and their way into the registry."""

import shutil
from pathlib import Path, PurePosixPath

from spanflow.files import digest
from spanflow.registry.candidate import Candidate
from spanflow.registry.card import model_card
from spanflow.registry.embedded_store import EmbeddedStore, store_once
from spanflow.registry.package import save_package
from spanflow.registry.store import Store
from spanflow.registry.versions import TAGGER, local_path
from spanflow.tagger.fingerprint import hashes_of
from spanflow.tagger.folder import write_choices


class ModelFiles:
    """The candidate's model folder with its decoder, thresholds and word lists. Only those are written to `draft`."""

    def __init__(self, state: Path, candidate: Candidate, draft: Path) -> None:
        self._state, self._candidate, self._draft = state, candidate, draft
        choices = {name: getattr(candidate, name) for name in ("decoder", "threshold", "flag_threshold", "lists")}
        write_choices(candidate.model, draft / TAGGER, **choices)
        own, trained = hashes_of(draft / TAGGER), hashes_of(candidate.model)
        self._hashes = {name: found for name, found in trained.items() if name not in own}
        self.fingerprint = digest(self._hashes | own)

    @property
    def card(self) -> str:
        return model_card(self._candidate, self.fingerprint)

    def put(self, store: Store, source: str) -> None:
        """Store the MLflow model at `source`, to which no usable version may point yet."""
        package = save_package(self._draft / "model", self._draft / TAGGER, self._candidate.trained_on, self.card)
        folder, target = self._candidate.model, local_path(source)
        if target and EmbeddedStore.chosen(self._state):
            for name, content in self._hashes.items():
                store_once(self._state, folder / name, content, package / TAGGER / name)
            shutil.rmtree(target, ignore_errors=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(package, target)
        else:
            artifacts = store.artifacts(source)
            artifacts.log_artifacts(str(package))
            for name in self._hashes:
                artifacts.log_artifact(str(folder / name), str(PurePosixPath(TAGGER, name).parent))
