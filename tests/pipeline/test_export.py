"""A version has one form, from training through the registry to every way of tagging."""

import json
import shutil

import pytest
import torch

from spanflow import Tagger
from spanflow.corpus.record import to_record
from spanflow.corpus.store import load_sentences
from spanflow.files import read_versioned
from spanflow.pipeline.stages import train
from spanflow.registry.models import look_up, resolve_model
from spanflow.serving.champion_watcher import Follower
from spanflow.tagger.export import graph
from spanflow.tagger.export.encoder import encoders_folder
from spanflow.tagger.folder import ONNX_WEIGHTS, has_float_weights
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits
from tests.support.workspaces import FROZEN, copy_of, edit_params, make_workspace, run_stages

pytestmark = pytest.mark.slow

DEV = toy_splits()["dev"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    workspace = make_workspace(folder / "workspace", make_encoder(folder / "encoder", "xlm-roberta"))
    edit_params(workspace, FROZEN | {"experiments.mine.decoder": "argmax"})
    run_stages(workspace, until="promote")
    return workspace


@pytest.fixture
def workspace(first, tmp_path):
    return copy_of(first, tmp_path / "copy")


def version(workspace, number):
    return look_up(f"mine/{number}", workspace.state)[1]


def refuse(*_):
    raise RuntimeError("no room")


def spans_of(records):
    return [record["spans"] for record in records]


def test_the_report_the_gate_tag_python_and_the_server_give_the_same_scores(first, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(first.root)
    scored = load_sentences(first.run("mine").predictions("dev"))
    texts, folder, served = [each.text for each in scored], resolve_model("mine", first.state), Follower("mine", first)
    (tmp_path / "dev.txt").write_text("\n".join(texts))
    expected = spans_of(map(to_record, scored))
    assert spans_of(map(json.loads, cli("tag", "--model", "mine", tmp_path / "dev.txt").out.splitlines())) == expected
    for tagger in (Tagger.load("mine"), Tagger(folder, cached_states=True), served.tagger):
        assert (tagger.exported, tagger.decoder, spans_of(tagger.tag(texts))) == (True, "argmax", expected)
    plain = Follower("mine", first, plain=True)
    assert (str(served.current), str(plain.current)) == ("version 1", "version 1 (float weights)")
    assert (plain.tagger.scores(scored).logits != served.tagger.scores(scored).logits).any()
    assert "| Ships as | int8 (" in (folder.parent / "model_card.md").read_text()


def test_a_version_can_still_be_exported_for_the_small_install_and_for_transformers(first, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(first.root)
    for to in ("onnx", "hf"):
        assert cli("export", "--model", "mine", tmp_path / to, "--to", to).status == 0
    texts = [each.text for each in DEV]
    assert spans_of(Tagger.load(tmp_path / "onnx").tag(texts)) == spans_of(Tagger.load("mine").tag(texts))
    assert not has_float_weights(tmp_path / "onnx")
    assert not (tmp_path / "hf" / ONNX_WEIGHTS).exists()


def test_a_retrain_neither_exports_nor_stores_the_encoder_again(workspace, monkeypatch):
    monkeypatch.setattr("spanflow.tagger.export.encoder.write_encoder", refuse)
    run_stages(workspace, overrides=["seed=2"], until="register")
    weights = [version(workspace, number).local / "tagger" / ONNX_WEIGHTS for number in (1, 2)]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    cached = (path.read_bytes() for path in (workspace.root / ".dvc/cache/files").rglob("*") if path.is_file())
    assert list(cached).count(weights[0].read_bytes()) == 1


def train_again(workspace, **settings):
    folder = workspace.run("mine")
    plan = train.TrainPlan.load(folder)
    job = plan.model_copy(update={"export": plan.export.model_copy(update=settings)}).job(workspace)
    job.run(folder.trained, workspace.checkpoints("mine"))
    return Tagger(folder.trained / "model").exported, read_versioned(folder.history)["form"]


def test_a_setting_or_a_clear_loss_keeps_the_float_weights_but_a_fault_of_the_machine_fails(
    workspace, monkeypatch, tmp_path
):
    assert train_again(workspace, enabled=False) == (False, "float weights")
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    quantise_rows = graph.quantise_rows
    monkeypatch.setattr(graph, "quantise_rows", refuse)
    with pytest.raises(RuntimeError, match="no room"):
        train_again(workspace)
    monkeypatch.setattr(graph, "quantise_rows", lambda table: quantise_rows(torch.zeros_like(table)))
    exported, form = train_again(workspace)
    assert (exported, "and export.max_loss is 1 " in form) == (False, True)
    assert not (workspace.run("mine").trained / "model" / ONNX_WEIGHTS).exists()


def test_a_damaged_or_unwritable_cache_changes_nothing(workspace, tmp_path, monkeypatch):
    weights = workspace.run("mine").trained / "model" / ONNX_WEIGHTS
    whole, cached = weights.read_bytes(), shutil.copytree(encoders_folder(), tmp_path / "cache" / "encoders")
    for path in cached.glob(f"*/{ONNX_WEIGHTS}"):
        path.write_bytes(bytes(len(whole)))
    for cache in (tmp_path / "cache", workspace.params):
        monkeypatch.setenv("SPANFLOW_CACHE", str(cache))
        train_again(workspace)
        assert weights.read_bytes() == whole
    assert whole in [path.read_bytes() for path in cached.glob(f"*/{ONNX_WEIGHTS}")]
