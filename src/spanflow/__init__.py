"""Span tagging for Hindi: `spanflow.Tagger.load(model).tag(texts)`."""

from typing import TYPE_CHECKING, Any

from spanflow.compat import keep_earlier_imports
from spanflow.privacy import switch_off_calls_home
from spanflow.threads import let_idle_threads_sleep
from spanflow.version import __version__

if TYPE_CHECKING:
    from spanflow.api import Tagger
    from spanflow.api.training import train

__all__ = ["Tagger", "__version__", "train"]

switch_off_calls_home()
let_idle_threads_sleep()
keep_earlier_imports()


def __getattr__(name: str) -> Any:
    if name == "Tagger":
        from spanflow.api import Tagger

        return Tagger
    if name == "train":
        from spanflow.api.training import train

        return train
    raise AttributeError(f"module 'spanflow' has no attribute {name!r}")
