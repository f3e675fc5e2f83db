"""Every module and public name of the first release. The list is never regenerated."""

import importlib

from tests.conftest import ROOT

REMOVED = {"spanflow.tagger.halves", "spanflow.training.memory"}


def test_the_first_releases_names_still_import():
    lost = []
    for module, *names in map(str.split, (ROOT / "tests/fixtures/names-0.1.txt").read_text().splitlines()):
        if module not in REMOVED:
            try:
                imported = importlib.import_module(module)
                lost += [f"{module}.{name}" for name in names if not hasattr(imported, name)]
            except ImportError as error:
                lost.append(f"{module} ({error})")
    assert not lost, "add to compat.py:\n" + "\n".join(lost)
