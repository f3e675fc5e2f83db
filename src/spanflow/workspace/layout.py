"""Where a workspace keeps things. The stage paths here are the ones in dvc.yaml."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from spanflow.errors import InputError

SPLITS = ("train", "dev", "test")
SCORED = ("dev", "test")
WEAK = "weak"
"""Beside the splits: sentences that a model or a list labelled, which are only trained on."""
SOURCES = "sources"


def is_corpus_name(name: str) -> bool:
    """Whether a file of this name is read when it lies in a source that is a folder."""
    from spanflow.corpus.bad_rows import SUFFIX as BAD_ROWS
    from spanflow.corpus.reading import EXTENSIONS

    path = PurePosixPath(name)
    is_document = path.stem.lower() in ("readme", "license", "licence") or path.name.endswith(BAD_ROWS)
    return path.suffix.lower() in EXTENSIONS and not is_document and not is_hidden(path)


def is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


@dataclass(frozen=True)
class Workspace:
    """The paths in a workspace: a folder with params.yaml and dvc.yaml."""

    root: Path

    @classmethod
    def nearest(cls, start: Path | None = None) -> "Workspace | None":
        """The workspace that holds `start`, or the current folder, if one does."""
        here = start or Path.cwd()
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
    def home(self) -> Path:
        """The root, or the workspace that this one is a copy of, in a temporary or queued DVC experiment."""
        original = Path(os.environ.get("DVC_ROOT", self.root))
        return original if self.root.is_relative_to(original / ".dvc" / "tmp") else self.root

    def locate(self, name: str) -> Path:
        """A path of params.yaml. A DVC experiment's copy has only what is versioned, and finds the rest at home."""
        path = Path(name).expanduser()
        return self.root / path if (self.root / path).exists() else self.home / path

    @property
    def state(self) -> Path:
        """Local state that neither git nor DVC versions: the embedded servers' data, downloads, locks."""
        return self.home / ".spanflow"

    def checkpoints(self, name: str) -> Path:
        """Under the root, so that DVC experiments that run at once keep theirs apart."""
        return self.root / ".spanflow" / "checkpoints" / name

    def last_decision(self, name: str) -> Path:
        """What the promote stage last said. The outcome keeps the reason why a champion won."""
        return self.root / ".spanflow" / "decisions" / f"{name}.txt"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def report(self) -> Path:
        return self.root / "report"

    def data(self, name: str) -> "DataFolder":
        return DataFolder(self.root / "data" / name)

    def run(self, name: str) -> "RunFolder":
        return RunFolder(self.root / "runs" / name)

    def outcome(self, name: str) -> Path:
        return self.results / "experiments" / f"{name}.json"

    @property
    def sweep_results(self) -> Path:
        return self.results / "sweeps"


@dataclass(frozen=True)
class StageFolder:
    """A folder that holds some stages' outputs, and their plans."""

    path: Path

    def plan(self, stage: str) -> Path:
        return self.path / "plan" / f"{stage}.json"

    @property
    def pipeline(self) -> Path:
        """The stages of dvc.yaml for something that is not a default experiment."""
        return self.path / "dvc.yaml"


class DataFolder(StageFolder):
    """data/NAME: an experiment's sentences, from the raw files to the prepared pieces."""

    @property
    def raw(self) -> Path:
        return self.path / "raw"

    def corpus(self, split: str) -> Path:
        return self.path / "corpus" / f"{split}.jsonl"

    @property
    def notes(self) -> Path:
        return self.path / "corpus" / "notes.json"

    @property
    def findings(self) -> Path:
        return self.path / "findings.json"

    @property
    def augmented(self) -> Path:
        return self.path / "augmented.jsonl"

    @property
    def distilled(self) -> Path:
        return self.path / "distilled.jsonl"

    @property
    def prepared(self) -> Path:
        return self.path / "prepared"

    @property
    def trained_on(self) -> Path:
        return self.path / "trained-on.json"


class RunFolder(StageFolder):
    """runs/NAME: an experiment's model, predictions and scores."""

    @property
    def trained(self) -> Path:
        return self.path / "trained"

    @property
    def history(self) -> Path:
        return self.trained / "history.json"

    def predictions(self, split: str, decoder: str = "") -> Path:
        return self.path / "predictions" / decoder / f"{split}.jsonl"

    @property
    def lists(self) -> Path:
        """The experiment's word lists as a model holds them, if it has any."""
        return self.path / "predictions" / "lists.json"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def headline(self) -> Path:
        """The few scores that DVC shows."""
        return self.path / "scores.json"

    @property
    def overrides(self) -> Path:
        """What `--set` changed, for `dvc params diff`."""
        return self.plan("set")

    @property
    def plots(self) -> Path:
        return self.path / "plots"

    @property
    def registration(self) -> Path:
        return self.path / "registration.json"
