"""What an experiment's stages have left in the workspace."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from spanflow.corpus.normalise import fingerprints
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import into_folds
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import read_json, read_versioned, write_versioned
from spanflow.settings.base import Metric
from spanflow.settings.data import Fold
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import SPLITS, WEAK, DataFolder, RunFolder, Workspace


@dataclass(frozen=True)
class Outcome:
    """Where an experiment ended: results/experiments/NAME.json. It holds no corpus text."""

    name: str
    metric: Metric
    scores: dict[str, dict[str, float]]
    version: int
    champion: int | None
    decision: str
    details: str
    """A hash of the findings and predictions, so that the report follows them."""
    dataset: str | None = None
    """The hash of the dataset that the scores are on."""

    def save(self, workspace: Workspace) -> None:
        write_versioned(workspace.outcome(self.name), asdict(self))

    @classmethod
    def load(cls, workspace: Workspace, name: str) -> Self:
        return cls(**read_versioned(workspace.outcome(name)))


def load_splits(data: DataFolder) -> dict[str, list[Sentence]]:
    return {split: load_sentences(data.corpus(split)) for split in SPLITS}


def load_weak(data: DataFolder) -> list[Sentence]:
    """An earlier release's ingest wrote no such file."""
    return load_sentences(data.corpus(WEAK)) if data.corpus(WEAK).is_file() else []


def dataset_hashes(data: DataFolder) -> dict[str, str]:
    """The hash that names the ingested dataset, and that of each split."""
    return fingerprints(load_splits(data) | {WEAK: load_weak(data)})


def load_metrics(folder: RunFolder) -> tuple[dict[str, dict[str, float]], str | None]:
    """Each split's scores, and the hash of their dataset if the release that wrote them recorded it."""
    scores = read_json(folder.metrics)
    hashes = {each.pop("dataset", None) for each in scores.values()}
    return scores, next(iter(hashes), None)


def load_scored(data: DataFolder, split: str) -> list[Sentence]:
    """The sentences of dev or test that a model is scored on: all, or a fold, less any that its teacher learnt from."""
    return load_sentences(data.prepared / f"{split}.jsonl")


def load_fold(data: DataFolder, fold: Fold) -> dict[str, list[Sentence]]:
    """Train and dev, dealt out anew so that the fold is dev. There is no test split."""
    folds = into_folds([*load_sentences(data.corpus("train")), *load_sentences(data.corpus("dev"))], fold.of)
    held_out = folds.pop(fold.number - 1)
    return {"train": [sentence for other in folds for sentence in other], "dev": held_out}


def judged_on(data: DataFolder) -> dict[str, Any]:
    """The splits that the gate may see, by the names of its arguments. It never sees test."""
    return {split: load_sentences(path) for split in ("train", "dev", WEAK) if (path := data.corpus(split)).is_file()}


def promotion_inputs(workspace: Workspace, name: str) -> dict[str, Any]:
    """The arguments of `promote` for the experiment that registers as `name`: its splits, metric and gate."""
    configuration = Configuration.load(workspace.params)
    experiment, splits = configuration.experiment(name), judged_on(workspace.data(name))
    if "dev" not in splits:
        raise InputError(f"{name} has no dev split in this workspace yet; run `spanflow run {name}` or `dvc pull`")
    metric = configuration.params.datasets[experiment.dataset].metric
    return {**splits, "metric": metric, "settings": experiment.promotion}
