"""The stored scores of a sweep's runs. They hold no corpus text, so they can be committed."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from spanflow.corpus.normalise import fingerprint
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_text
from spanflow.migrations import Stored
from spanflow.scoring.metrics import TITLES, ratio, score
from spanflow.scoring.statistics import Counts, sentence_counts
from spanflow.settings.base import Metric

HELD_OUT = "cv"
"""The one split of a cross-validation: its folds, one after another."""
LOG_LOSS = "gap_log_loss"

FoldResult = tuple[Sequence[Sentence], Sequence[Sentence], Sequence[float]]
"""A held-out fold's gold sentences, predicted sentences and loss at each gap."""


def _fold_metrics(gold: Sequence[Sentence], predicted: Sequence[Sentence], losses: Sequence[float]) -> dict[str, float]:
    found = score(gold, predicted) | {LOG_LOSS: ratio(sum(losses), len(losses))}
    return {name: round(found[name], 6) for name in (*TITLES, LOG_LOSS)}


@dataclass(frozen=True)
class SplitScore:
    """A run's scores on one split, with the counts for each sentence that paired tests need."""

    metrics: dict[str, int | float]
    gold: str
    """The `fingerprint` of the gold sentences. Only runs that share it can be paired."""
    classes: int
    counts: str
    """The headline metric's counts: little-endian int32 of shape (3, classes, sentences), zlib, base64."""
    folds: list[dict[str, float]] = field(default_factory=list)
    """In a cross-validation, each fold's own scores."""

    def __post_init__(self) -> None:
        if not self.metrics.keys() >= TITLES.keys():
            raise ValueError("a score is missing")
        self.sentence_counts()

    @classmethod
    def measure(cls, gold: Sequence[Sentence], predicted: Sequence[Sentence], metric: Metric) -> Self:
        counts = sentence_counts(gold, predicted, metric)
        return cls(
            metrics={name: round(value, 6) for name, value in score(gold, predicted).items()},
            gold=fingerprint(gold),
            classes=counts.shape[1],
            counts=base64.b64encode(zlib.compress(counts.T.astype("<i4").tobytes(), 9)).decode(),
        )

    @classmethod
    def of_folds(cls, folds: Sequence[FoldResult], metric: Metric) -> Self:
        gold = [sentence for own, _, _ in folds for sentence in own]
        predicted = [sentence for _, own, _ in folds for sentence in own]
        pooled, losses = cls.measure(gold, predicted, metric), [loss for *_, own in folds for loss in own]
        metrics = pooled.metrics | {LOG_LOSS: round(ratio(sum(losses), len(losses)), 6)}
        return replace(pooled, metrics=metrics, folds=[_fold_metrics(*fold) for fold in folds])

    def sentence_counts(self) -> Counts:
        shape = (3, self.classes, int(self.metrics["sentences"]))
        return np.frombuffer(zlib.decompress(base64.b64decode(self.counts)), "<i4").reshape(shape).T


@dataclass(frozen=True)
class RunScore:
    """One variant of a sweep at one seed: its scores on each split, or the `error` that stopped it."""

    block: dict[str, str]
    """The dataset and the encoder. Variants are compared only within a block."""
    variant: dict[str, str]
    """A label for each axis of the grid."""
    seed: int
    run_id: str
    metric: Metric
    error: str | None = None
    splits: dict[str, SplitScore] = field(default_factory=dict)
    decoder: str | None = None
    """None in scores from the first release."""
    measured_with: str = ""
    """The release, its code and the encoder's commit. Only runs that share this are averaged."""

    def stored(self) -> dict[str, Any]:
        optional = ("folds", "decoder", "measured_with")
        return asdict(self, dict_factory=lambda pairs: {key: own for key, own in pairs if own or key not in optional})


@dataclass(frozen=True)
class SweepResult:
    """The scores of a sweep. `SweepResult.load(path)` reads those in `results/sweeps/NAME.json`."""

    name: str
    command: str
    """The command that made it."""
    baseline: dict[str, str]
    """The variant that the others in each block are tested against."""
    runs: list[RunScore]
    credits: list[str] = field(default_factory=list)
    """A line on each dataset's authors and terms, shown under the tables."""
    folds: int | None = None

    @property
    def splits(self) -> tuple[str, ...]:
        return (HELD_OUT,) if self.folds else ("dev", "test")

    def save(self, path: Path) -> None:
        """Write JSON with one run a line, so that a new run is a small change under version control."""
        head = Stored.SWEEP.stamped({key: own for key, own in vars(self).items() if key != "runs" and own is not None})
        runs = ",\n".join(json.dumps(run.stored(), ensure_ascii=False, separators=(",", ":")) for run in self.runs)
        write_text(path, f'{json.dumps(head, ensure_ascii=False)[:-1]}, "runs": [\n{runs}\n]}}\n')

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_versioned(path, Stored.SWEEP)
        try:
            return TypeAdapter(cls).validate_python(stored)
        except (ValueError, KeyError, zlib.error) as error:
            message = "these are not a sweep's scores, or they are damaged. Remove the file and run the sweep again"
            raise InputError(message, Origin(str(path))) from error
