import logging
import shutil
from itertools import count

import pytest

from spanflow.errors import InputError
from spanflow.registry.models import resolve_model
from spanflow.registry.register import register
from spanflow.tagger.tagger import Tagger
from tests.support.registry import aliases, candidate, client_of, forked, killed_at, runs_of, whole_versions

pytestmark = pytest.mark.slow


def test_a_run_holds_settings_curves_scores_and_provenance(state, models, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(logging.getLogger("spanflow.registry.register"), "disabled", True)
    extra = tmp_path / "findings.json"
    extra.write_text("{}")
    offered = candidate(models.good, artifacts=[extra], git_dirty=True, metrics={"dev": {"span_f1": 0.75, "f1@मि": 1}})
    registration = register(state, offered)

    assert (registration.version, registration.created) == (1, True)
    assert aliases(state) == {"challenger": 1}
    (run,) = runs_of(state)
    assert (run.info.run_id, run.info.status) == (registration.run_id, "FINISHED")
    assert run.data.params == {"encoder": "tiny", "training.epochs": "4", "training.patience": "null"}
    assert (run.data.metrics["dev_span_f1"], run.data.metrics["dev_f1_u0040_u092e_u093f"]) == (0.75, 1)
    tags = run.data.tags
    assert (tags["mlflow.source.git.commit"], tags["mlflow.source.git.dirty"]) == ("c0ffee", "true")
    assert tags["spanflow.data.train"] == "a" * 64
    client = client_of(state)
    curve = {point.step: point.value for point in client.get_metric_history(run.info.run_id, "epoch/train_loss")}
    assert curve == {epoch["epoch"]: epoch["train_loss"] for epoch in offered.history["epochs"]}
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {"model", "findings.json"}
    card = (resolve_model("toy@challenger", state).parent / "model_card.md").read_text()
    assert client.get_model_version("toy", "1").description == card
    assert capfd.readouterr() == ("", "")


def test_weights_are_stored_once_and_nothing_is_pickled(state, models):
    register(state, candidate(models.good))
    stored = [path for path in state.rglob("*") if path.is_file()]
    weights = sorted(path.name for path in stored if path.suffix == ".safetensors")
    assert weights == sorted(path.name for path in models.good.rglob("*.safetensors")) != []
    assert not [path for path in stored if path.suffix in (".pkl", ".pt", ".pth", ".bin", ".pyc")]


def test_only_content_and_decoder_make_a_new_version(state, models, tmp_path):
    first = register(state, candidate(models.good))
    elsewhere = shutil.copytree(models.good.parent, tmp_path / "elsewhere") / "model"
    again = register(state, candidate(elsewhere, git_commit=None, data_hashes={"dev": "b"}, metrics={}))
    assert (again.version, again.run_id, again.created) == (1, first.run_id, False)
    assert len(runs_of(state)) == 1

    assert register(state, candidate(models.good, decoder="argmax")).version == 2
    assert Tagger.load(resolve_model("models:/toy/2", state)).decoder == "argmax"
    assert register(state, candidate(models.good)).version == 1
    assert aliases(state) == {"challenger": 2}


def test_a_deleted_version_is_registered_again_and_its_run_is_kept(state, models):
    register(state, candidate(models.good))
    client_of(state).delete_model_version("toy", "1")
    assert register(state, candidate(models.good)).created
    assert (whole_versions(state), len(runs_of(state))) == ([2], 2)


def test_a_deleted_experiment_says_how_to_restore_it(three, models):
    client_of(three).delete_experiment(runs_of(three)[0].info.experiment_id)
    with pytest.raises(InputError, match="mlflow experiments restore"):
        register(three, candidate(models.good, decoder="argmax"))


def test_a_kill_before_any_write_is_made_good_by_a_rerun(state, models):
    for write in count(1):
        name = f"toy{write}"
        if not killed_at(write, lambda name=name: register(state, candidate(models.good, name))):
            break
        assert whole_versions(state, name) in ([], [1])
        register(state, candidate(models.good, name))
        assert whole_versions(state, name) == [1]
        assert aliases(state, name) == {"challenger": 1}
        assert [run.info.status for run in runs_of(state, name)] == ["FINISHED"]
    assert write > 8
    assert len(list(state.rglob("MLmodel"))) == write
    assert not list((state / "mlflow" / "drafts").iterdir())


def test_processes_that_start_together_make_one_database_and_one_version(tmp_path, models):
    state = tmp_path / "state"
    (state / "mlflow" / "new").mkdir(parents=True)
    (state / "mlflow" / "new" / "mlflow.db").write_text("what a killed migration left")
    for process in [forked(lambda: register(state, candidate(models.good))) for _ in range(3)]:
        process.join()
        assert process.exitcode == 0
    assert (whole_versions(state), len(runs_of(state))) == ([1], 1)
