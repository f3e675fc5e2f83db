"""From the export stage, through the registry, to the server."""

import shutil

import pytest
from safetensors.numpy import load_file, save_file

from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.pipeline.stages import export, register
from spanflow.pipeline.stages.export import Exported
from spanflow.registry.models import look_up, resolve_model
from spanflow.registry.pruning import plan_pruning, prune
from spanflow.serving.champion_watcher import Follower
from spanflow.settings.optional_stages import Export
from spanflow.tagger.export.encoder import encoders_folder
from spanflow.tagger.folder import HEAD_WEIGHTS, ONNX_WEIGHTS, Manifest
from spanflow.tagger.tagger import Tagger
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits
from tests.support.tags import with_tags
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


def export_again(workspace, decoder="viterbi", **settings):
    """By default under another decoder, so that registering makes a new version."""
    folder = workspace.run("mine")
    for stage, changes in ((export.ExportPlan, {"export": Export(**settings)}), (register.RegisterPlan, {})):
        stage.load(folder).model_copy(update={"decoder": decoder, **changes}).save(folder)
    export.run(workspace, "mine")
    register.run(workspace, "mine")
    return Exported.load(folder, decoder)


def refuse(*_):
    raise RuntimeError("no room")


def test_the_server_takes_the_export_and_everything_else_the_model(first):
    served, plain = Follower("mine", first).current, resolve_model("mine", first.state)
    assert (str(served), served.tagger.decoder) == ("version 1 (int8 export)", "argmax")
    assert Manifest.read(plain).runtime == "torch"
    assert [each.spans for each in served.tagger.stream(DEV)] == [each.spans for each in Tagger.load(plain).stream(DEV)]
    left_behind = {path.name for path in plain.iterdir()} - {path.name for path in served.tagger.folder.iterdir()}
    assert left_behind == {"config.json", "model.safetensors"}
    assert str(Follower("mine", first, plain=True).current) == "version 1 (not exported: --plain is set)"


def test_the_checks_cached_states_are_the_ones_that_are_served(first):
    folder = first.run("mine").exported / "model"
    texts = [each.text for each in DEV]
    assert Tagger.load(folder, cached_states=True).tag(texts) == Tagger.load(folder).tag(texts)


def test_a_retrain_neither_exports_nor_runs_nor_stores_the_encoder_again(workspace, monkeypatch):
    for slow in ("export.shared.write_encoder", "encoder.exported.OnnxEncoder"):
        monkeypatch.setattr(f"spanflow.tagger.{slow}", refuse)
    run_stages(workspace, overrides=["seed=2"], until="register")
    export_again(workspace)
    versions = [version(workspace, number) for number in (1, 2, 3)]
    assert len({each.export for each in versions} - {None}) == 3
    weights = [each.local / "exported" / ONNX_WEIGHTS for each in versions]
    assert weights[1].samefile(weights[2])
    cached = (path.read_bytes() for path in (workspace.root / ".dvc/cache/files").rglob("*") if path.is_file())
    assert list(cached).count(weights[0].read_bytes()) == 1

    assert prune(workspace.state, plan_pruning(workspace.state)) == [versions[1]]
    assert ([path.exists() for path in weights], version(workspace, 2).export) == ([True, False, True], None)
    export_again(workspace, "argmax")
    monkeypatch.undo()
    assert Follower("mine/2", workspace).current.exported


def test_a_failed_export_fails_no_run_and_the_version_gets_one_later(workspace, monkeypatch, log):
    with monkeypatch.context() as patch:
        patch.setattr("spanflow.tagger.export.run.add_shared_encoder", refuse)
        assert not export_again(workspace).passed
    assert "gets no int8 export" in log.text
    assert not (workspace.run("mine").exported / "model").exists()
    follower = Follower("mine/2", workspace)
    assert "not exported: exporting failed (RuntimeError: no room)" in str(follower.current)
    assert export_again(workspace).passed
    follower.refresh()
    assert str(follower.current) == "version 2 (int8 export)"


def test_an_export_that_loses_too_much_or_is_switched_off_is_left_out(workspace):
    dev = workspace.data("mine").corpus("dev")
    for path in (dev, workspace.run("mine").predictions("dev")):  # a sentence that only the plain model gets right
        first, *rest = load_sentences(path)
        save_sentences(path, [with_tags(first, ["B"] + ["I"] * (len(first) - 1)), *rest])
    assert "and export.max_loss is 1 " in export_again(workspace).note
    assert export_again(workspace, enabled=False, max_loss=50).note == "export.enabled is false"
    assert version(workspace, 2).export is None
    assert export_again(workspace, max_loss=50).passed


def test_an_export_of_an_earlier_model_is_not_registered(workspace):
    head = workspace.run("mine").trained / "model" / HEAD_WEIGHTS
    save_file({name: weights * 2 for name, weights in load_file(head).items()}, head)
    register.run(workspace, "mine")
    assert "spanflow upgrade" in Follower("mine/2", workspace).current.reason


def test_a_damaged_export_gives_way_to_the_plain_model(workspace, log):
    (version(workspace, 1).local / "exported" / ONNX_WEIGHTS).unlink()
    assert str(Follower("mine", workspace).current) == "version 1 (not exported: its export can't be used)"
    assert "are not the ones that were registered" in log.text


def test_a_damaged_or_unwritable_cache_changes_nothing(workspace, tmp_path, monkeypatch):
    weights = workspace.run("mine").exported / "model" / ONNX_WEIGHTS
    whole, cached = weights.read_bytes(), shutil.copytree(encoders_folder(), tmp_path / "cache" / "encoders")
    for path in cached.glob(f"*/{ONNX_WEIGHTS}"):
        path.write_bytes(bytes(len(whole)))
    for cache in (tmp_path / "cache", workspace.params):
        monkeypatch.setenv("SPANFLOW_CACHE", str(cache))
        export.run(workspace, "mine")
        assert weights.read_bytes() == whole
    assert whole in [path.read_bytes() for path in cached.glob(f"*/{ONNX_WEIGHTS}")]
