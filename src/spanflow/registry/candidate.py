"""A trained model with all that is recorded about it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spanflow.settings.base import Metric
from spanflow.settings.model import Decoder


@dataclass(frozen=True)
class Credit:
    """Whose data a model learnt from, and on what terms."""

    name: str
    credit: str = ""
    licence: str = ""
    note: str = ""
    """What a user of the model must know about this data, such as that it is model-labelled."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A trained model that is to be registered, with all that its run and its card will say."""

    name: str
    model: Path
    """A model folder."""
    decoder: Decoder
    threshold: float = 0.0
    """In place of the model's own, unless it is 0."""
    flag_threshold: float | None = None
    """The same for whole texts, unless it is None."""
    lists: Path | None = None
    """The file of word lists that it gets."""
    metric: Metric
    """The headline metric."""
    trained_on: Collection[str]
    """The `sentence_key` of every sentence that it was trained on, in any phase."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    history: Mapping[str, Any] = field(default_factory=dict)
    """What training wrote to history.json."""
    metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The scores of each split."""
    git_commit: str | None = None
    git_dirty: bool = False
    data_hashes: Mapping[str, str] = field(default_factory=dict)
    """The hash that names the dataset, and that of each split and file."""
    datasets: Sequence[Credit] = ()
    skipped_rows: int = 0
    """How many bad rows of the corpus were left out."""
    artifacts: Sequence[Path] = ()
    """Files to keep with the run, under their own names."""
