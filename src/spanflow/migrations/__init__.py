"""The one table of the formats that spanflow stores, with the steps from each version to the next.

Stored data is migrated in memory as it is read. Files are left as they are, since a model is known by its bytes.
"""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from spanflow.errors import InputError, Origin
from spanflow.migrations.sweeps import name_the_release

Step = Callable[[dict[str, Any]], dict[str, Any]]
"""Turns an object of one version into one of the next. It gets and returns the object without its `format` key."""


def _unchanged(stored: dict[str, Any]) -> dict[str, Any]:
    """The step to a version that only adds keys with defaults, or that earlier releases would misread."""
    return stored


def _origin_to_provenance(row: dict[str, Any]) -> dict[str, Any]:
    origin = row.pop("origin")
    return row | {"provenance": origin and {"origin": {"file": origin[0], "line": origin[1]}}}


def _from_to_provenance(added: dict[str, Any]) -> dict[str, Any]:
    origin = added.pop("from")
    file, _, line = origin.rpartition(":") if origin else ("", "", "")
    place = {"file": file, "line": int(line)} if line.isdecimal() else {"file": origin}
    return added | {"provenance": {"origin": origin and place}}


class Stored(Enum):
    """Each format: what holds it, then its steps. Its version is one more than the number of steps."""

    PARAMS = "params.yaml"
    TEMPLATE = "template.lock"
    ADDITIONS = "a record of the files that `add` writes", _from_to_provenance
    DATASET_LOG = "a line of the log of a dataset's sources, batches and erasures"
    SENTENCES = "a line of the files that stages hand to each other", _origin_to_provenance
    SUGGESTION = "the mark on a suggested sentence"
    ANSWERS = "a line of the labelling page's answers"
    FINDINGS = "the findings of the data checks"
    MODEL = "a model's spanflow.json", _unchanged, _unchanged
    CALIBRATION = "a model's calibration.json", _unchanged
    LISTS = "a model's word lists"
    SPELLINGS = "a model's knowledge of how its training text is spelt"
    PROFILE = "a model's profile of its training text"
    DECISION = "a promotion decision, on its version and in the ledger"
    LEDGER = "the MLflow run that lists a model's changes of champion"
    SWEEP = "a sweep's scores", name_the_release
    RECORD = "any other JSON file, such as a plan, a history or a receipt"

    def __init__(self, holder: str, *steps: Step) -> None:
        self.holder, self.steps = holder, steps

    @property
    def version(self) -> int:
        """The one that this release writes."""
        return len(self.steps) + 1

    def check(self, version: int, origin: Origin | None = None) -> None:
        """Refuse a version that a later release wrote."""
        if version > self.version:
            raise InputError(f"format {version} is from a later release; upgrade spanflow to read it", origin)

    def stamped(self, value: Mapping[str, Any]) -> dict[str, Any]:
        """The object to store: `value`, with the current version under `format`."""
        return {"format": self.version, **value}

    def migrated(self, stored: Any, origin: Origin | None = None) -> dict[str, Any]:
        """A stored object of any version up to this release's, in the current version and without `format`."""
        try:
            value = {**stored}
            version = int(value.pop("format"))
            self.check(version, origin)
            for step in self.steps[max(version, 1) - 1 :]:
                value = step(value)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"this file is damaged or was not written by spanflow ({error})", origin) from error
        return value
