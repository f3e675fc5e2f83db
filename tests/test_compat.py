"""Every module, public name, method, argument and flag of the first release. The lists are never regenerated."""

import importlib
import inspect
from types import SimpleNamespace

import pytest
import typer

from spanflow.cli.app import build_app
from spanflow.corpus.notes import Notes
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.create import create_workspace
from tests.conftest import ROOT

FIXTURES = ROOT / "tests/fixtures"


def listed(file):
    return [(module, entries) for module, *entries in map(str.split, (FIXTURES / file).read_text().splitlines())]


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


def test_a_row_is_picked_without_its_columns_names():
    from spanflow.corpus.formats.records import Entry

    entry = Entry.pick(["क्या बकवास", "O B", "बकवास"], {"text": [0], "tags": [1], "phrase": [2]}, Origin("a.csv", 2))
    assert entry.values == {"text": "क्या बकवास", "tags": "O B", "phrase": ["बकवास"]}


def test_the_training_loops_earlier_helpers_answer_as_they_did(log):
    import torch
    from spanflow.tagger.halves import feed_forward
    from spanflow.training.progress import Meter

    from spanflow.training.history import Epoch

    block, states = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.GELU(), torch.nn.Linear(4, 2)), torch.ones(3, 2)
    assert torch.equal(feed_forward(states, SimpleNamespace(up=block[0], down=block[2]), "none"), block(states))
    meter = Meter(2)
    assert list(meter.track("ab", "Epoch 1")) == ["a", "b"]
    meter.report(
        "Epoch 1", Epoch(epoch=1, train_loss=1, dev_loss=2, dev_span_f1=0.5, dev_exact_match=0, dev_macro_f1=0)
    )
    assert log.messages == [
        "Epoch 1: loss 1.0000; dev loss 2.0000, span F1 50.0%, exact match 0.0%; at most 0:00:00 left"
    ]


OWN_MODULE = """
import sys
from spanflow.training.memory import keep_freed_memory
from spanflow.workspace.repro import main
from spanflow.workspace.runner import answer_parent
keep_freed_memory()
answer_parent(lambda: main(*sys.argv[1:]))
"""


@pytest.mark.slow
def test_a_module_that_is_run_apart_runs_a_stage_and_answers(tmp_path):
    from spanflow.workspace.runner import run_apart

    create_workspace(tmp_path, {})
    (tmp_path / "dvc.yaml").write_text("stages: {quick: {cmd: touch made}, refused: {cmd: spanflow stage plan no}}")
    (tmp_path / "own.py").write_text(OWN_MODULE)
    assert run_apart("own", ["own", "repro", "quick"], tmp_path, {"PYTHONPATH": str(tmp_path)}) is True
    assert (tmp_path / "made").exists()
    with pytest.raises(InputError, match="there is no experiment 'no'"):
        run_apart("own", ["own", "repro", "dvc.yaml:refused"], tmp_path, {"PYTHONPATH": str(tmp_path)})
