import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import spanflow
from spanflow.api import dev_split_of
from spanflow.corpus.store import save_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.registry.register import register
from spanflow.tagger.export import graph
from spanflow.tagger.export.run import Check
from spanflow.workspace.layout import Workspace
from tests.support.models import toy_splits, train_tiny_model
from tests.support.registry import candidate
from tests.support.tags import with_tags

DEV = toy_splits()["dev"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_encoder):
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    for name in ("params.yaml", "dvc.yaml"):
        (workspace.root / name).touch()
    train_tiny_model(workspace.run("toy").path, tiny_encoder)
    save_sentences(workspace.data("toy").corpus("dev"), DEV)
    return workspace


@pytest.fixture
def model(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)
    return "runs/toy/trained/model"


def test_an_export_replaces_an_earlier_one_and_tags_without_torch(cli, model, tmp_path):
    for _ in range(2):
        outcome = cli("export", "--model", model, tmp_path / "fast")
        assert outcome.status == 0
        assert "0 of 24 dev sentences are tagged differently" in outcome.err
    moved = (tmp_path / "fast").rename(tmp_path / "moved")
    assert len({path.stat().st_mode for path in moved.iterdir()}) == 1
    command = [sys.executable, "-X", "importtime", "-m", "spanflow", "tag", "--model", moved, "--to", "grouped"]
    done = subprocess.run(command, input="आज राम ने\n", capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "आज राम__ने\n"
    assert imported & {"onnxruntime", "torch", "transformers", "mlflow", "onnx"} == {"onnxruntime"}
    again = cli("export", "--model", moved, tmp_path / "again", "--dev", "data/toy/corpus/dev.jsonl")
    assert "already an exported model" in again.err


@pytest.mark.parametrize("name", ["toy", "models:/toy/3", "models:/toy@champion", "runs/toy/trained/model"])
def test_the_dev_split_is_the_experiments(model, name):
    assert dev_split_of(name) == DEV


def test_a_tagger_loaded_by_its_name_is_checked_on_that_experiments_dev(model, workspace, tmp_path):
    register(workspace.state, candidate(Path(model).resolve()))
    said = spanflow.export(spanflow.Tagger.load("models:/toy/1"), tmp_path / "fast")
    assert "0 of 24 dev sentences are tagged differently" in said


def test_a_model_from_elsewhere_needs_labelled_dev_sentences(cli, model, tmp_path):
    arguments = ("export", "--model", shutil.copytree(model, tmp_path / "toy"), tmp_path / "fast")
    refused = cli(*arguments)
    assert (refused.status, "--dev FILE" in refused.err) == (2, True)
    write_corpus([with_tags(each, ["O"] * len(each)) for each in DEV], tmp_path / "dev.conll")
    assert "have no spans" in cli(*arguments, "--dev", tmp_path / "dev.conll").err
    write_corpus(DEV, tmp_path / "dev.conll")
    assert cli(*arguments, "--dev", tmp_path / "dev.conll").status == 0


def test_raw_dev_text_is_split_by_an_earlier_models_word_rules(cli, tmp_path, monkeypatch):
    checked = []
    monkeypatch.setattr("spanflow.tagger.export.run.export", lambda _, __, sentences, **___: checked.extend(sentences))
    (tmp_path / "dev.csv").write_text("text,phrase\nवाह :),वाह\n", encoding="utf-8")
    earlier = Path(__file__).parents[1] / "fixtures" / "models-0.1" / "crf"
    assert cli("export", "--model", earlier, tmp_path / "fast", "--dev", tmp_path / "dev.csv").status == 0
    assert [sentence.words for sentence in checked] == [("वाह", ":", ")")]


def test_a_loss_over_the_limit_writes_nothing(cli, model, tmp_path, monkeypatch):
    quantise_rows = graph.quantise_rows
    monkeypatch.setattr(graph, "quantise_rows", lambda table: quantise_rows(torch.zeros_like(table)))
    refused = cli("export", "--model", model, tmp_path / "fast")
    assert (refused.status, "over the limit of 1 " in refused.err) == (1, True)
    assert not any(tmp_path.iterdir())
    assert cli("export", "--model", model, tmp_path / "fast", "--max-loss", 100).status == 0


@pytest.mark.parametrize(("broken", "mended", "refused"), [(1, 0, False), (4, 2, False), (6, 0, True), (16, 4, True)])
def test_the_check_tells_loss_from_noise(broken, mended, refused):
    dev = [each for each in toy_splits(train=120)["train"] if each.spans][:80]
    wrong = [each.with_spans(()) for each in dev]
    check = Check.of(dev, dev[: 80 - mended] + wrong[80 - mended :], wrong[:broken] + dev[broken:])
    assert (check.loss > 1, check.exceeds(1), check.exceeds(50)) == (True, refused, False)


def test_nothing_but_an_export_is_overwritten(cli, model, workspace, tmp_path):
    assert cli("export", "--model", model, tmp_path).status == 0
    (tmp_path / "notes.txt").write_text("mine")
    before = {
        path: path.read_bytes() for root in (tmp_path, workspace.root) for path in root.rglob("*") if path.is_file()
    }
    for target in (tmp_path, tmp_path / "notes.txt", model, "."):
        outcome = cli("export", "--model", model, target)
        assert (outcome.status, "something other than an exported model" in outcome.err) == (2, True)
    assert all(path.read_bytes() == content for path, content in before.items())
