"""Span tagging for Hindi: `spanflow.Tagger.load(model).tag(texts)`."""

from typing import TYPE_CHECKING, Any

from spanflow.compat import keep_earlier_imports
from spanflow.privacy import switch_off_calls_home
from spanflow.threads import let_idle_threads_sleep
from spanflow.version import __version__

if TYPE_CHECKING:
    from spanflow.api import Tagger

__all__ = ["Tagger", "__version__"]

switch_off_calls_home()
let_idle_threads_sleep()
keep_earlier_imports()


def __getattr__(name: str) -> Any:
    if name == "Tagger":
        from spanflow.api import Tagger

        return Tagger
    raise AttributeError(f"module 'spanflow' has no attribute {name!r}")
