"""The real pipeline, with nothing configured. The tests are steps of one story and share its workspace."""

import json
import socket
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from spanflow.corpus.writing import write_corpus
from spanflow.files import read_json
from spanflow.privacy import NO_CALLS_HOME
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from tests.support.encoders import cache_as
from tests.support.installs import install_wheel
from tests.support.models import toy_splits
from tests.support.operations import Connections
from tests.support.workspaces import TOY_SETTINGS, command, edit_params, run_stages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/far.csv"


@pytest.fixture(scope="module")
def hub_name(tmp_path_factory, tiny_encoder):
    cache = tmp_path_factory.mktemp("hub")
    cache_as(tiny_encoder, "toy/encoder", cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(cache))
        yield "toy/encoder"


@pytest.fixture(scope="module")
def first(tmp_path_factory, hub_name, dead_address):
    """A new user's first commands: spanflow comes from a wheel, and no variable switches off a call home."""
    folder = tmp_path_factory.mktemp("pipeline")
    binaries, workspace = install_wheel(folder), Workspace(folder / "my workspace")
    init = ["init", workspace.root, "--name", "mine", "--encoder", hub_name]
    for split, sentences in toy_splits().items():
        write_corpus(sentences, path := workspace.root / "sources" / f"{split}.conll")
        init += [f"--{split}", path]
    with pytest.MonkeyPatch.context() as patch:
        connections = Connections(folder / "connections", patch)
        for name in NO_CALLS_HOME:
            patch.delenv(name)
        command(folder, "spanflow", *init, binaries=binaries)
        edit_params(
            workspace,
            {
                **TOY_SETTINGS,
                "datasets.far.train": {"path": "far/far.csv", "url": dead_address, "sha256": "0" * 64},
                "experiments.far": {"dataset": "far", "recipe": "default"},
                "experiments.flowing": {"dataset": "mine", "recipe": "default", "head": {"kind": "flow"}},
                "default_experiments": ["mine", "flowing"],
            },
        )
        run = ["run", "far", "mine", "flowing", "--skip-unavailable"]
        done = command(workspace.root, "spanflow", *run, binaries=binaries)
        tag, text = ["tag", "--model", "mine"], "आज राम ने देख रहा है।\n"
        tagged = command(workspace.root / "sources", "spanflow", *tag, stdin=text, binaries=binaries)
    return SimpleNamespace(workspace=workspace, done=done, tagged=tagged, connections=connections)


@pytest.fixture
def workspace(first):
    return first.workspace


def registry(workspace):
    (database,) = (workspace.state / "mlflow").glob("*.db")
    return MlflowClient(f"sqlite:///{database}")


def versions(workspace, name):
    return registry(workspace).search_model_versions(f"name = '{name}'")


def trained_at(workspace):
    return {name: workspace.run(name).history.stat().st_mtime_ns for name in ("mine", "flowing")}


def test_a_run_ends_with_scores_a_tagged_sentence_and_what_it_skipped(first, dead_address):
    workspace, done = first.workspace, first.done
    scores = read_json(workspace.run("mine").metrics)
    assert scores["dev"]["span_f1"] > 0.9
    assert f"{scores['test']['exact_match']:.1%}" in done.stdout
    assert done.stdout.count("Tagged: ") == 2
    assert f"Skipped far. far/far.csv: could not download {dead_address}" in done.stdout
    assert "tag --model flowing" in done.stdout
    assert "Traceback" not in done.stderr
    assert "EventsWorker" not in done.stderr
    assert "flowing" in (workspace.report / "index.html").read_text()


def test_the_first_version_is_champion_and_tags_by_name(first):
    assert "version 1, promoted" in first.done.stdout
    assert [span["text"] for span in json.loads(first.tagged.stdout)["spans"]] == ["राम ने", "देख रहा है"]


def test_nothing_connects_beyond_loopback(first):
    assert first.connections.of_kind("outside") == []
    watched = "\n".join(first.connections.of_kind("process"))
    assert all(part in watched for part in ("prefect", "stage validate", "stage train", "stage promote"))
    assert first.connections.of_kind("local")


def test_the_watch_notices_an_outside_address(tmp_path, monkeypatch):
    connections = Connections(tmp_path / "connections", monkeypatch)
    # Only the event that a connection would raise: no socket is made.
    command(tmp_path, "python", "-c", "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))", status=1)
    assert [line.split()[1] for line in connections.of_kind("outside")] == ["192.0.2.1"]


def test_the_run_records_settings_curves_metrics_and_hashes(workspace):
    (version,) = versions(workspace, "flowing")
    run = registry(workspace).get_run(version.run_id).data
    assert (run.params["head.kind"], run.params["training.epochs"]) == ("flow", "4")
    assert run.metrics["test_span_f1"] == pytest.approx(read_json(workspace.run("flowing").metrics)["test"]["span_f1"])
    assert len(registry(workspace).get_metric_history(version.run_id, "epoch/train_loss")) == 4
    assert len(run.tags["spanflow.data.train"]) == 64


def test_saved_predictions_score_as_the_metrics_say(workspace, cli):
    scored = cli("score", workspace.root / "sources/test.conll", workspace.run("mine").predictions("test"), "--json")
    assert json.loads(scored.out)["macro_f1"] == read_json(workspace.run("mine").metrics)["test"]["macro_f1"]


def test_dvc_shows_the_metrics_and_plots(workspace):
    assert "span_f1" in command(workspace.root, "dvc", "metrics", "show").stdout
    plots = json.loads(command(workspace.root, "dvc", "plots", "show", "--json").stdout)
    assert {"runs/mine/plots/loss.json", "runs/mine/plots/tags.json"} <= plots["data"].keys()


def test_a_bare_dvc_repro_finds_nothing_to_train_or_register(workspace):
    before = trained_at(workspace), Outcome.load(workspace, "mine")
    done = command(workspace.root, "dvc", "repro", PATH="/usr/bin:/bin")
    assert (trained_at(workspace), Outcome.load(workspace, "mine")) == before
    assert "Stage 'report' didn't change" in done.stdout
    assert len(versions(workspace, "mine")) == len(versions(workspace, "flowing")) == 1


def test_a_training_setting_reruns_only_its_experiments_training_and_what_follows(workspace):
    edit_params(workspace, {"experiments.flowing.training.learning_rate": 1e-6})
    lines = command(workspace.root, "dvc", "repro").stdout.splitlines()
    ran = {line.split("'")[1] for line in lines if line.startswith("Running stage")}
    always = {f"{kind}@{name}" for kind in ("plan", "register", "promote") for name in ("mine", "flowing")}
    assert ran - always == {"train@flowing", "evaluate@flowing", "report"}
    outcome = Outcome.load(workspace, "flowing")
    assert (outcome.version, outcome.champion) == (2, 1)
    assert "refused" in outcome.decision


def test_another_decoder_trains_nothing_and_set_leaves_params_alone(workspace):
    params, before = workspace.params.read_bytes(), read_json(workspace.run("flowing").metrics)
    assert run_stages(workspace, "flowing", overrides=["decoder=argmax"], until="evaluate").trained == []
    after = read_json(workspace.run("flowing").metrics)
    assert before["dev"]["invalid_transition_rate"] == 0 < after["dev"]["invalid_transition_rate"]
    assert workspace.params.read_bytes() == params


def test_a_leak_stops_the_run_before_training_with_its_file_and_line(workspace, dead_address):
    train, dev = (workspace.root / "sources" / f"{split}.conll" for split in ("train", "dev"))
    dev.write_text(train.read_text().split("\n\n")[0] + "\n\n" + dev.read_text())
    before = trained_at(workspace)
    # The embedded Prefect server must be reached directly, whatever proxy is set.
    done = command(workspace.root, "spanflow", "run", status=2, https_proxy=dead_address.rpartition("/")[0])
    assert any(line.startswith("sources/dev.conll:1: ") for line in done.stderr.splitlines())
    assert "sources/train.conll:1" in done.stderr
    assert "Traceback" not in done.stderr
    assert trained_at(workspace) == before
