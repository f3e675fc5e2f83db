"""Every module, public name, method and argument of the first release. The lists are never regenerated."""

import importlib
import inspect

from tests.conftest import ROOT

REMOVED = {"spanflow.tagger.halves", "spanflow.training.memory"}


def listed(file):
    for module, *entries in map(str.split, (ROOT / "tests/fixtures" / file).read_text().splitlines()):
        if module not in REMOVED:
            yield module, entries


def test_the_first_releases_names_still_import():
    lost = []
    for module, names in listed("names-0.1.txt"):
        try:
            imported = importlib.import_module(module)
            lost += [f"{module}.{name}" for name in names if not hasattr(imported, name)]
        except ImportError as error:
            lost.append(f"{module} ({error})")
    assert not lost, "add to compat.py:\n" + "\n".join(lost)


def check_call(module, entry):
    """An entry is `name(a,b=,*,c)`, where `=` marks an argument with a default, or a property's bare name."""
    path, called, arguments = entry.removesuffix(")").partition("(")
    owner, _, member = path.rpartition(".")
    holder = getattr(module, owner) if owner else module
    if not called:
        assert member in [*dir(holder), *inspect.signature(holder).parameters], "is gone"
        return
    signature = inspect.signature(getattr(holder, member))
    this = [None] if owner and inspect.isfunction(inspect.getattr_static(holder, member)) else []
    placed, named = ([name for name in part.split(",") if name] for part in arguments.partition("*")[::2])
    signature.bind(*this, **{name: None for name in placed + named if not name.endswith("=")})
    placed, named = ([name.removesuffix("=") for name in part] for part in (placed, named))
    bound = signature.bind(*this, *placed, **dict.fromkeys(named))
    assert [bound.arguments.get(name) for name in placed] == placed, "takes its arguments in another order"


def test_the_first_releases_calls_are_still_accepted():
    refused = []
    for module, entries in listed("calls-0.1.txt"):
        for entry in entries:
            try:
                check_call(importlib.import_module(module), entry)
            except (AssertionError, AttributeError, ImportError, TypeError) as error:
                refused.append(f"{module}.{entry}: {str(error).splitlines()[0]}")
    assert not refused, "\n".join(refused)
