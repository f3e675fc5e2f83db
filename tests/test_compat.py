"""Every module, public name, method, argument and flag of the first release. The lists are never regenerated."""

import importlib
import inspect
from types import SimpleNamespace

import typer

from spanflow.cli.app import build_app
from spanflow.corpus.notes import Notes
from spanflow.corpus.sentence import Sentence
from spanflow.errors import Origin
from spanflow.settings.reading import ReadOptions
from tests.conftest import ROOT

INTERNAL = {
    # Tuning that changed no result.
    "tagger.halves": ["feed_forward"],
    "training.memory": ["keep_freed_memory"],
    # How the processes of one run talk to each other.
    "workspace.repro": ["main"],
    "workspace.runner": ["run_apart", "answer_parent"],
    # Steps inside a reader, the training loop and the report, with no use on their own.
    "corpus.formats.records": ["Entry.pick"],
    "training.progress": ["Meter.track", "Meter.report"],
}
"""What is not kept."""
BY_POSITION = {"order": "remote"}
"""An argument that the first release's flows pass by position, and its name now."""


def listed(file):
    for module, *entries in map(str.split, (ROOT / "tests/fixtures" / file).read_text().splitlines()):
        internal = INTERNAL.get(module.removeprefix("spanflow."), [])
        kept = [entry for entry in entries if entry.partition("(")[0] not in internal]
        if kept or not internal:
            yield module, kept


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
    placed, named = (
        [BY_POSITION.get(name, name) for name in part.split(",") if name] for part in arguments.partition("*")[::2]
    )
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


def test_the_first_releases_commands_keep_their_flags():
    commands = typer.main.get_command(build_app()).commands
    for name, flags in listed("flags-0.1.txt"):
        assert set(flags) <= {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}, name


def test_the_readers_earlier_helpers_answer_as_they_did():
    from spanflow.corpus.extents import with_phrases

    from spanflow.corpus.formats.annotations import flatten_task
    from spanflow.corpus.formats.detection import FORMAT_OF_EXTENSION

    origin, source = Origin("a.json", 1), SimpleNamespace(role="gold", options=ReadOptions(), notes=Notes())
    tagged = with_phrases(Sentence.from_words(["क्या", "बकवास", "है"]), [("बकवास", "INF")], origin, source)
    assert tagged.tags == ("O", "B-INF", "O")
    assert (FORMAT_OF_EXTENSION[".bio"], FORMAT_OF_EXTENSION[".tab"]) == ("conll", "tsv")
    region = {"start": 0, "end": 5, "labels": ["INF"]}
    annotations = [{"result": []}, {"result": [{"value": region}], "ground_truth": True}]
    assert flatten_task({"data": {"text": "बकवास"}, "annotations": annotations}, origin, source)["spans"] == [region]
    assert flatten_task({"data": {"text": "बकवास"}}, origin, source) is None
