"""The version that a server answers with, kept in step with the registry."""

import ctypes
import gc
import logging
import math
import threading
import time
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import cast

from spanflow.corpus.words import sentence_from_text
from spanflow.errors import ServiceError, SpanflowError
from spanflow.registry.models import look_up, numbered, resolve_model
from spanflow.registry.versions import CHALLENGER, Catalogue, Version
from spanflow.serving.guards import NotFoundError
from spanflow.tagger.fingerprint import fingerprint_of
from spanflow.tagger.several import Taggers
from spanflow.tagger.tagger import Tagger
from spanflow.workspace.layout import Workspace
from spanflow.workspace.models import locate_model

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
RETRY_SECONDS = 30.0
"""How long a version that could not be loaded is left alone."""

_TRIAL = "यह एक वाक्य है।"


@dataclass(frozen=True)
class Loaded:
    """A model that is ready to answer, and which version it is."""

    tagger: Tagger | Taggers
    version: int | str
    """A registered version's number, or the start of a folder's fingerprint. Several are joined by `+`."""
    registered: Version | None = None

    def __str__(self) -> str:
        return f"version {self.version}" + ("" if self.exported else " (float weights)")

    @property
    def exported(self) -> bool:
        """Whether it answers without torch: in int8, or as a student."""
        return all(each.exported for each in getattr(self.tagger, "taggers", {"": self.tagger}).values())

    @property
    def thresholds(self) -> float | dict[str, float]:
        """The model's own threshold, or each model's by its name."""
        if isinstance(self.tagger, Tagger):
            return self.tagger.threshold
        return {name: each.threshold for name, each in self.tagger.taggers.items()}


class Follower:
    """`current` is replaced only by a version that is whole and has tagged a sentence. A folder is never replaced."""

    def __init__(
        self,
        model: str,
        workspace: Workspace | None,
        device: str = "auto",
        *,
        plain: bool = False,
        beside: Collection["Follower"] = (),
    ) -> None:
        """A version is served in the form that it ships in, unless `plain` is set or `device` is a GPU.

        A version shares its frozen encoder with a model of the followers `beside` this one, if that has the same.
        """
        self._beside, self._plain = beside, plain
        self._model, self._state, self._device = model, workspace.state if workspace else None, device
        self._challenger: Loaded | None = None
        self._retry_at: dict[Version, float] = {}
        self._loading = threading.Lock()
        self._dropped = threading.Event()
        self.problem: str | None = None
        """Why `current` may be out of date. Anyone may read it, so the details go to the log."""
        given = Path(model).expanduser()
        # Only a folder is looked for here: finding a registered name would download it twice.
        folder = locate_model(model, workspace).checked() if given.exists() else None
        if folder and given in (folder, folder.parent):
            self._catalogue = Catalogue(given.resolve().name)
            self.current = Loaded(self._tried(folder), fingerprint_of(folder)[:12])
        else:
            self._catalogue, version = look_up(model, self._state)
            self.current = self._load(version)

    @property
    def tagger(self) -> Tagger:
        assert isinstance(self.current.tagger, Tagger)
        return self.current.tagger

    @property
    def name(self) -> str:
        return self._catalogue.name

    @property
    def pinned(self) -> bool:
        """Whether the model was named by its version's number, and so stays as it is."""
        return self.current.registered is not None and numbered(self._model) is not None

    @property
    def aliases(self) -> Mapping[str, int]:
        """The registry's, as last seen."""
        return self._catalogue.aliases

    def challenger(self) -> Loaded:
        """Loaded when it is first asked for, since it takes as much memory again."""
        with self._loading:
            if (version := self._challenging()) is None:
                raise NotFoundError(f"{self.name} has no challenger")
            self._challenger = loaded = self._held_or_loaded(version)
            return loaded

    def refresh(self) -> None:
        """Look at the registry once, and switch if the model's name now means another version."""
        if self.current.registered is None:
            return
        try:
            self._catalogue, version = look_up(self._model, self._state)
        except Exception as error:  # whatever the registry does, the server goes on
            self._note("the registry does not say which version to serve", f" ({error})")
            return
        with self._loading:
            if self._challenger and self._challenger.registered != self._challenging():
                self._challenger = None
            try:
                loaded = self._held_or_loaded(version)
            except ServiceError as error:
                self._note(str(error))
                return
            if loaded is not self.current or self.problem:
                log.info("Serving %s %s", version.name, loaded)
            self.current, self.problem = loaded, None

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(POLL_SECONDS):
                self._tidy()
                self.refresh()

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(timeout=5)  # a registry that hangs must not hold up the exit

    def _tidy(self) -> None:
        """A version goes only with its last request, some time after the switch."""
        if self._dropped.is_set():
            self._dropped.clear()
            release_memory()

    def _challenging(self) -> Version | None:
        catalogue = self._catalogue
        return catalogue.versions.get(catalogue.aliases.get(CHALLENGER, 0))

    def _note(self, problem: str, detail: str = "") -> None:
        if problem != self.problem:
            log.warning("%s%s. Still serving %s", problem, detail, self.current.registered)
        self.problem = problem

    def _held_or_loaded(self, version: Version) -> Loaded:
        for held in (self.current, self._challenger):
            if held and held.registered == version:
                return held
        if time.monotonic() >= self._retry_at.get(version, 0):
            try:
                return self._load(version)
            except Exception as error:  # damaged files raise each library's own errors
                log.warning("loading %s failed: %s", version, error)
                self._retry_at[version] = time.monotonic() + RETRY_SECONDS
        raise ServiceError(f"{version} can't be loaded")

    def _load(self, version: Version) -> Loaded:
        folder = resolve_model(f"models:/{version.name}/{version.number}", self._state)
        return Loaded(self._tried(folder), version.number, version)

    def _tried(self, folder: Path) -> Tagger:
        others = [each.tagger for each in self._beside if each is not self]
        tagger = Tagger(folder, device=self._device, beside=others, plain=self._plain)
        Taggers({str(each.folder): each for each in (*others, tagger)})  # refuses one that splits words otherwise
        weakref.finalize(tagger, self._dropped.set)
        (chances,) = tagger.probabilities([sentence_from_text(_TRIAL)])
        if not all(map(math.isfinite, chances.flat)):
            raise SpanflowError(f"the model in {folder} gives scores that are not numbers; train it again")
        return tagger


class Followers:
    """Several models that answer together, each kept in step by a follower of its own."""

    aliases: Mapping[str, int] = MappingProxyType({})
    pinned = False

    def __init__(self, models: Sequence[str], workspace: Workspace | None, device: str, *, plain: bool = False) -> None:
        self._followers: dict[str, Follower] = {}
        for model in models:
            self._followers[model] = Follower(model, workspace, device, plain=plain, beside=self._followers.values())
        self.name = "+".join(each.name for each in self._followers.values())
        self._joined: tuple[list[Loaded], Loaded] | None = None

    @property
    def current(self) -> Loaded:
        """The same object until one of the models changes, so that requests can share a batch."""
        parts = [each.current for each in self._followers.values()]
        if self._joined is None or self._joined[0] != parts:
            taggers = Taggers(
                {name: cast(Tagger, own.tagger) for name, own in zip(self._followers, parts, strict=True)}
            )
            version = "+".join(str(each.version) for each in parts)
            self._joined = parts, Loaded(taggers, version)
        return self._joined[1]

    @property
    def problem(self) -> str | None:
        return "; ".join(f"{each.name}: {each.problem}" for each in self._followers.values() if each.problem) or None

    def challenger(self) -> Loaded:
        raise NotFoundError("a server of several models has no challenger; serve one of them alone to try its own")

    @contextmanager
    def following(self) -> Iterator[None]:
        with ExitStack() as stack:
            for each in self._followers.values():
                stack.enter_context(each.following())
            yield


def release_memory() -> None:
    """Its tokenizer is held in a cycle, and glibc keeps freed pages that lie between used ones."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
