"""Where a workspace keeps things. The stage paths here are the ones in dvc.yaml."""

from dataclasses import dataclass
from pathlib import Path

from spanflow.errors import InputError

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def nearest(cls) -> "Workspace | None":
        """The workspace that holds the current folder, if one does."""
        here = Path.cwd()
        for folder in (here, *here.parents):
            if (folder / "params.yaml").is_file() and (folder / "dvc.yaml").is_file():
                return cls(folder)
        return None

    @classmethod
    def find(cls) -> "Workspace":
        workspace = cls.nearest()
        if workspace is None:
            raise InputError(
                f"{Path.cwd()} is not in a workspace (a folder with params.yaml and dvc.yaml). "
                "Change into one, or make one with: spanflow init DIR"
            )
        return workspace

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def state(self) -> Path:
        """Local state that neither git nor DVC versions: the embedded servers' data, locks, checkpoints."""
        return self.root / ".spanflow"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def report(self) -> Path:
        return self.root / "report"

    def data(self, name: str) -> Path:
        return self.root / "data" / name

    def run(self, name: str) -> Path:
        return self.root / "runs" / name
