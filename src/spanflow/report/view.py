"""What the report is told about an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from spanflow.corpus.sentence import Sentence
from spanflow.errors import Origin
from spanflow.quality.findings import Example, Finding
from spanflow.settings.base import Metric


@dataclass(frozen=True)
class Standing:
    """How a version stands in the registry."""

    version: int
    champion: int | None
    outcome: str | None = None
    """That of the latest decision about it."""
    reason: str = ""
    replaced: int | None = None
    """If it is champion, the champion before it."""

    @property
    def rival(self) -> int | None:
        """The version to compare it with."""
        return self.replaced if self.version == self.champion else self.champion

    @property
    def status(self) -> str:
        if self.version == self.champion:
            return "champion"
        return "replaced" if self.outcome in ("promoted", "set by hand") else self.outcome or "not judged"


@dataclass(frozen=True)
class Rival:
    """The champion, or the version that the champion replaced."""

    version: int
    threshold: float
    answers: Mapping[str, Sequence[Sentence | None]]
    """For each sentence of dev and test, before the threshold. None where the version was trained on it."""


@dataclass(frozen=True, kw_only=True)
class ExperimentView:
    """All that the report needs of an experiment, so that it reads no workspace itself."""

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
    standing: Standing | None = None
    """The registry's state now, which is shown in place of `decision`."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """For each source that is not in the workspace, the path of its copy there."""
    trained_on: Sequence[Sentence] | None = None
    """The sentences that the model learnt from, if they are not just `train`."""
    threshold: float = 0.0
    unfiltered: Mapping[str, Sequence[Sentence]] = field(default_factory=dict)
    """Each split's predictions before the threshold, if there is one."""
    rival: Rival | None = None
    tricks: Mapping[str, float] = field(default_factory=dict)
    """The recall on some dev sentences under each spelling trick, and under `none`."""
    cases_shown: int = 5
    """Of each finding. A file has all of them."""

    @cached_property
    def _by_origin(self) -> dict[Origin | None, list[Sentence]]:
        found: dict[Origin | None, list[Sentence]] = {}
        for sentences in (self.train, *(gold for gold, _ in self.splits.values())):
            for sentence in sentences:
                found.setdefault(sentence.origin, []).append(sentence)
        return found

    def sentences_of(self, case: Example) -> list[Sentence]:
        """The sentence that a finding's case is about, and then the one that it disagrees with, if any.

        A place that holds several sentences, such as a JSON file of one line, gives none.
        """
        sentences = []
        for origin in (case.origin, case.data.get("other") and Origin(**case.data["other"])):
            if not origin or len(there := self._by_origin.get(origin, [])) != 1:
                break
            sentences += there
        return sentences
