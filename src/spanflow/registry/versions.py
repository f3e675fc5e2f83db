"""A registered model's versions and aliases, and what a version's artifacts hold."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlparse
from urllib.request import url2pathname

from spanflow.errors import InputError
from spanflow.tagger.fingerprint import TAGGER as TAGGER  # registered versions' entry points import it from here

CHAMPION = "champion"
CHALLENGER = "challenger"

EXPORTED = "exported"
"""Where the second release kept a version's int8 form, beside the tagger's folder. Nothing but `prune` needs it."""
MAX_BYTES = 2_000_000
MAX_TEXTS = 1_000
MAX_TEXT_CHARACTERS = 10_000
MAX_CHARACTERS = 100_000


def local_path(uri: str) -> Path | None:
    parts = urlparse(uri)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return None if parts.scheme else Path(uri)


@dataclass(frozen=True)
class RunRecord:
    """The parameters, tags and metrics of an MLflow run."""

    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float]
    """The last value of each."""


@dataclass(frozen=True)
class Version:
    """One registered version of a model. The class's constants name the tags that spanflow gives it."""

    FINGERPRINT: ClassVar[str] = "spanflow.fingerprint"
    PRUNED: ClassVar[str] = "spanflow.pruned"
    EXPORT: ClassVar[str] = "spanflow.export"

    name: str
    number: int
    run_id: str
    source: str
    """Where the MLflow model is."""
    fingerprint: str | None
    """None when spanflow did not register it."""
    created: int = field(default=0, compare=False)
    """In milliseconds since 1970."""
    tags: dict[str, str] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return f"{self.name} version {self.number}"

    @property
    def local(self) -> Path | None:
        """The MLflow model's folder, unless it is on a server."""
        return local_path(self.source)

    @property
    def pruned(self) -> bool:
        return self.PRUNED in self.tags

    @property
    def export(self) -> str | None:
        """The fingerprint of its `EXPORTED` folder, if it has one."""
        return self.tags.get(self.EXPORT)


@dataclass(frozen=True)
class Catalogue:
    """What a registry holds under one name. It is empty if the name is unknown."""

    name: str
    versions: dict[int, Version] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    def aliases_of(self, number: int) -> list[str]:
        return sorted(alias for alias, aliased in self.aliases.items() if aliased == number)

    def version(self, number: int) -> Version:
        if number not in self.versions:
            numbers = ", ".join(map(str, sorted(self.versions)[-10:]))
            raise InputError(f"{self.name} has no version {number}. Its newest versions are: {numbers}")
        return self.versions[number]

    def aliased(self, alias: str) -> Version:
        if alias in self.aliases:
            return self.version(self.aliases[alias])
        if alias == "latest":
            return self.versions[max(self.versions)]
        if alias != CHAMPION:
            raise InputError(f"{self.name} has no alias {alias!r}. It has: {', '.join(sorted(self.aliases)) or 'none'}")
        newest = f"models:/{self.name}" + (f"@{CHALLENGER}" if CHALLENGER in self.aliases else f"/{max(self.versions)}")
        raise InputError(
            f"{self.name} has no champion, because no version has passed promotion; `spanflow promote {self.name}` "
            f"shows what the newest one lacks. To use that version as it is, pass --model {newest}, "
            f"or make it champion with: spanflow promote {self.name} --force"
        )


def unknown_name(name: str, known: list[str], where: str) -> InputError:
    advice = (
        f"It has: {', '.join(known[:20])}" if known else "It is empty; train and register a model with: spanflow run"
    )
    return InputError(f"there is no model named {name!r} in the registry at {where}. {advice}")
