"""What the versions that earlier releases registered need from this one.

MLflow runs the entry point that was stored with a version, and a registry may be read-only or already copied elsewhere.
So the names that those entry points import stay importable.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

_FIRST_INVOCATIONS = "spanflow.registry.invocations"


def supply_moved_imports() -> None:
    """Stand in for the one module that the first release's entry point imports and that has moved since."""

    def find(name: str) -> Any:
        if name not in ("check_texts", "guarded"):
            raise AttributeError(f"module {_FIRST_INVOCATIONS!r} has no attribute {name!r}")
        return getattr(importlib.import_module("spanflow.serving.invocations"), name)

    module = sys.modules[_FIRST_INVOCATIONS] = ModuleType(_FIRST_INVOCATIONS)
    vars(module)["__getattr__"] = find
