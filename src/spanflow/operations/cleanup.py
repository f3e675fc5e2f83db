"""What `spanflow prune` frees: old versions, earlier outputs in DVC's cache, and unused files in the user's cache."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rich.filesize import decimal

from spanflow.cache import encoders_folder
from spanflow.pipeline.dvc_cache import old_outputs
from spanflow.pipeline.executor import only_run
from spanflow.quality.findings import printable
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.pruning import ROLLBACK, PruningPlan, plan_pruning, prune
from spanflow.settings.loading import load_params
from spanflow.tagger.encoder.cached import states_folder
from spanflow.workspace.layout import Workspace

_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Cleanup:
    """What `spanflow prune` would delete. `plan` finds it, `str` shows it, and `carry_out` deletes it."""

    workspace: Workspace
    registry: PruningPlan
    outputs: dict[Path, int]
    states: dict[Path, int]
    """As `outputs`, each file with its size."""
    encoders: dict[Path, int] = field(default_factory=dict)
    """The folders of encoders in the user's cache."""

    @classmethod
    def plan(cls, workspace: Workspace, names: Sequence[str], *, rollbacks: int | None, cache_days: int) -> Self:
        """On a server, which others use too, only this workspace's models are pruned unless others are named."""
        params = load_params(workspace.params)
        own = [name for name in params.experiments if workspace.outcome(name).is_file()]
        chosen = names or (None if EmbeddedStore.chosen(workspace.state) else own)
        keep = list(_texts(params.model_dump(mode="json")))
        registry = plan_pruning(workspace.state, chosen, rollbacks=rollbacks, keep=keep, optional=own)
        if names:
            return cls(workspace, registry, {}, {})
        states = _sizes(states_folder().glob("*/*.states"), older_than=cache_days * _DAY)
        unused = _sizes(encoders_folder().glob("*"), older_than=cache_days * _DAY)
        encoders = {folder: sum(_sizes(folder.glob("*")).values()) for folder in unused}
        return cls(workspace, registry, _sizes(old_outputs(workspace)), states, encoders)

    def __bool__(self) -> bool:
        return bool(self.registry or self.outputs or self.states or self.encoders)

    def __str__(self) -> str:
        kept = [f"  {version}, because {reason}" for version, reason in self.registry.kept.items()]
        if list(self.registry.kept.values()).count(ROLLBACK) > 1 and self.registry.rollbacks is None:
            kept.append("  With --rollbacks 1, only what the next rollback needs is kept.")
        going = []
        if self.registry:
            versions = ", ".join(map(str, self.registry.versions))
            going.append((self.registry.size, f"the files of {versions}" if versions else "files that no version uses"))
        if self.outputs:
            going.append((sum(self.outputs.values()), "earlier runs' outputs in DVC's cache"))
        if self.states:
            going.append((sum(self.states.values()), f"unused encoder states in {states_folder()}"))
        if self.encoders:
            going.append((sum(self.encoders.values()), f"unused encoders in {encoders_folder()}"))
        lines = ["To keep:", *kept] if kept else []
        lines.append("To delete:" if going else "There is nothing to delete.")
        return "\n".join(map(printable, lines + [f"  {decimal(size):>9}  {what}" for size, what in going]))

    def carry_out(self) -> str:
        """Delete what was shown, less what has come into use since."""
        with only_run(self.workspace):
            outputs = self.outputs.keys() & old_outputs(self.workspace) if self.outputs else set()
            for path in (*outputs, *self.states):
                path.unlink(missing_ok=True)
            for folder in self.encoders:
                shutil.rmtree(folder, ignore_errors=True)
            freed = prune(self.workspace.state, self.registry)  # last, since it writes, and the disk may be full
        spared = [str(version) for version in self.registry.versions if version not in freed]
        return f"Deleted, but for what is needed now: {', '.join(spared)}." if spared else "Deleted."


def _texts(settings: object) -> Iterator[str]:
    """A teacher, a deployment or a sweep's grid can name a version, so every text in params.yaml counts."""
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(value)


def _sizes(files: Iterable[Path], older_than: float | None = None) -> dict[Path, int]:
    sizes = {}
    for path in files:
        with suppress(FileNotFoundError):
            stat = path.stat()
            if older_than is None or time.time() - stat.st_mtime >= older_than:
                sizes[path] = stat.st_size
    return sizes
