"""Span tagging for Hindi: `spanflow.Tagger.load(model).tag(texts)`."""

import importlib
from typing import TYPE_CHECKING, Any

from spanflow.errors import InputError, SpanflowError
from spanflow.libraries import explaining_missing_libraries, let_idle_threads_sleep, switch_off_calls_home
from spanflow.version import __version__

if TYPE_CHECKING:
    from spanflow.api import Tagger
    from spanflow.api.corpora import read, score, write
    from spanflow.api.curation import audit, curve, drift, suggest
    from spanflow.api.dataset import add, erase, forget, undo
    from spanflow.api.exporting import export
    from spanflow.api.training import train
    from spanflow.api.workspace import Workspace

__all__ = [
    "InputError",
    "SpanflowError",
    "Tagger",
    "Workspace",
    "__version__",
    "add",
    "audit",
    "curve",
    "drift",
    "erase",
    "export",
    "forget",
    "read",
    "score",
    "suggest",
    "train",
    "undo",
    "write",
]

_EXPORTS = {
    "Tagger": "spanflow.api",
    "Workspace": "spanflow.api.workspace",
    "add": "spanflow.api.dataset",
    "audit": "spanflow.api.curation",
    "curve": "spanflow.api.curation",
    "drift": "spanflow.api.curation",
    "erase": "spanflow.api.dataset",
    "export": "spanflow.api.exporting",
    "forget": "spanflow.api.dataset",
    "read": "spanflow.api.corpora",
    "score": "spanflow.api.corpora",
    "suggest": "spanflow.api.curation",
    "train": "spanflow.api.training",
    "undo": "spanflow.api.dataset",
    "write": "spanflow.api.corpora",
}
"""Each is imported when it is first used."""

switch_off_calls_home()
let_idle_threads_sleep()


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'spanflow' has no attribute {name!r}")
    with explaining_missing_libraries(f"spanflow.{name}"):
        return getattr(importlib.import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
