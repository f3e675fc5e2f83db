"""What the report is told about an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import Finding
from spanflow.settings.base import Metric


@dataclass(frozen=True, kw_only=True)
class ExperimentView:
    name: str
    credit: str
    """Who wrote and labelled the dataset, and its terms. It stands beside the scores wherever they appear."""
    metric: Metric
    settings: Mapping[str, Any]
    history: Mapping[str, Any]
    """Training's history.json."""
    findings: Sequence[Finding]
    train: Sequence[Sentence]
    splits: Mapping[str, tuple[Sequence[Sentence], Sequence[Sentence]]]
    """The gold and the predicted sentences of dev and test."""
    decision: str | None = None
    """What promotion decided, in words."""
