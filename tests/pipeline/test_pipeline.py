"""The real pipeline, with nothing configured. It runs once, and a test that changes anything has a copy."""

import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from mlflow import MlflowClient

import spanflow
from spanflow.corpus.writing import write_corpus
from spanflow.files import read_json
from spanflow.libraries import NO_CALLS_HOME
from spanflow.pipeline.graph import read_stages
from spanflow.pipeline.preview import pending_stages
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from spanflow.workspace.template import link_command
from tests.support.encoders import cache_as
from tests.support.installs import install_wheel
from tests.support.models import toy_splits
from tests.support.operations import Connections
from tests.support.workspaces import FROZEN, TOY_SETTINGS, command, copy_of, edit_params, run_stages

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
    binaries, workspace = install_wheel(folder), Workspace(folder / "my work%41space")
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
        edit_params(workspace, FROZEN)
        run = ["run", "far", "mine", "flowing", "--skip-unavailable"]
        done = command(workspace.root, "spanflow", *run, binaries=binaries)
        tag, text = ["tag", "--model", "mine"], "आज राम ने देख रहा है।\n"
        tagged = command(workspace.root / "sources", "spanflow", *tag, stdin=text, binaries=binaries)
    return SimpleNamespace(workspace=workspace, done=done, tagged=tagged, connections=connections)


@pytest.fixture
def workspace(first):
    return first.workspace


@pytest.fixture
def copy(workspace, tmp_path):
    return copy_of(workspace, tmp_path / "copy")


def registry(workspace):
    (database,) = (workspace.state / "mlflow").glob("*.db")
    return MlflowClient(f"sqlite:///{quote(str(database))}")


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
    assert f"{scores['dev']['lookup_exact_match']:.1%} for a lookup of the training spans" in done.stdout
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
    assert first.connections.of_kind("local")


def test_a_run_starts_one_process_for_all_its_stages_and_one_for_prefect(first):
    started = first.connections.of_kind("process")
    assert sum("spanflow.pipeline.processes" in line for line in started) == 2
    assert not any("spanflow stage" in line for line in started)


def test_the_run_is_a_flow_with_a_task_for_each_stage(workspace):
    with closing(sqlite3.connect(workspace.state / "prefect" / "prefect.db")) as database:
        assert database.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        tasks = {name for (name,) in database.execute("SELECT name FROM task_run")}
    assert tasks >= {stage.name for stage in read_stages(workspace, ["mine", "flowing", None])}


def test_with_nothing_to_do_no_server_starts_and_no_promotion_is_claimed(copy):
    before = trained_at(copy), Outcome.load(copy, "mine"), (copy.report / "index.html").stat().st_mtime_ns
    assert pending_stages(copy) == []
    done = command(copy.root, "spanflow", "run", PYTHONPROFILEIMPORTTIME="1")
    assert (trained_at(copy), Outcome.load(copy, "mine"), (copy.report / "index.html").stat().st_mtime_ns) == before
    assert "mine version 1, already champion" in done.stdout
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert imported & {"dvc", "prefect", "mlflow", "torch", "great_expectations"} == {"dvc"}


def test_a_run_from_python_gives_a_summary_and_leaves_the_process_as_it_was(copy):
    before, workspace = (Path.cwd(), dict(os.environ)), spanflow.Workspace(copy.root)
    summary = workspace.run("mine")
    assert (summary.trained, summary.outcomes[0].scores) == ([], Outcome.load(copy, "mine").scores)
    assert (Path.cwd(), dict(os.environ)) == before
    assert [span.text for span in workspace.load("mine").tag("आज राम ने देख रहा है।")[0].spans] == ["राम ने", "देख रहा है"]


def test_what_would_run_next_is_found_without_a_change(copy):
    edit_params(copy, {"experiments.flowing.decoder": "argmax"})
    before = copy.run("flowing").plan("evaluate").read_bytes()
    kinds = ("evaluate", "register", "promote")
    assert pending_stages(copy) == [*(f"{kind}@flowing" for kind in kinds), "report"]
    assert copy.run("flowing").plan("evaluate").read_bytes() == before


def test_the_encoder_is_recorded_with_its_commit(workspace, hub_name):
    (version,) = versions(workspace, "mine")
    assert registry(workspace).get_run(version.run_id).data.params["encoder_pin"].startswith(f"{hub_name}@")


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
    assert len(run.tags["spanflow.data.train"]) == 16


def test_saved_predictions_score_as_the_metrics_say(workspace, cli):
    scored = cli("score", workspace.root / "sources/test.conll", workspace.run("mine").predictions("test"), "--json")
    assert json.loads(scored.out)["macro_f1"] == read_json(workspace.run("mine").metrics)["test"]["macro_f1"]


def test_dvc_shows_the_metrics_on_one_screen_and_plots_that_git_ignores(copy):
    table = command(copy.root, "dvc", "metrics", "show").stdout
    assert "dev.exact_match" in table
    assert max(map(len, table.splitlines())) <= 120
    plots = json.loads(command(copy.root, "dvc", "plots", "show", "--json").stdout)
    assert {"runs/mine/plots/loss.json", "runs/mine/plots/tags.json"} <= plots["data"].keys()
    subprocess.run(["git", "check-ignore", "--quiet", "dvc_plots/index.html"], cwd=copy.root, check=True)


def test_a_bare_dvc_repro_reruns_only_the_changed_experiments_training_and_what_follows(copy):
    before = trained_at(copy)["mine"], Outcome.load(copy, "mine")
    edit_params(copy, {"experiments.flowing.training.learning_rate": 1e-6})
    link_command(copy)  # to this environment, whose libraries may be preloaded
    (notes := copy.report / "tables" / "notes.tex").write_text("mine")
    lines = command(copy.root, "dvc", "repro", PATH="/usr/bin:/bin").stdout.splitlines()
    assert notes.read_text() == "mine"
    ran = {line.split("'")[1] for line in lines if line.startswith("Running stage")}
    always = {f"{kind}@{name}" for kind in ("plan", "register", "promote") for name in ("mine", "flowing")}
    assert ran - always == {"train@flowing", "evaluate@flowing", "report"}
    assert (trained_at(copy)["mine"], Outcome.load(copy, "mine")) == before
    assert len(versions(copy, "mine")) == 1
    outcome = Outcome.load(copy, "flowing")
    assert (outcome.version, outcome.champion) == (2, 1)
    assert "refused" in outcome.decision
    cached = [path.read_bytes() for path in (copy.root / ".dvc/cache/files").rglob("*") if path.is_file()]
    assert sum(b"word_embeddings.weight" in content for content in cached) == 1, "three models share one encoder"

    # Those weights have learnt nothing, so another decoder makes another thing of them.
    params, scores = copy.params.read_bytes(), read_json(copy.run("flowing").metrics)
    ran = run_stages(copy, "flowing", overrides=["decoder=argmax"], until="evaluate")
    assert ran == ["plan@flowing", "evaluate@flowing"]
    after = read_json(copy.run("flowing").metrics)
    assert scores["dev"]["invalid_transition_rate"] == 0 < after["dev"]["invalid_transition_rate"]
    assert copy.params.read_bytes() == params


def test_a_leak_stops_the_run_before_training_with_its_file_and_line(copy, dead_address):
    workspace = copy
    train, dev = (workspace.root / "sources" / f"{split}.conll" for split in ("train", "dev"))
    dev.write_text(train.read_text().split("\n\n")[0] + "\n\n" + dev.read_text())
    before = trained_at(workspace)
    # The embedded Prefect server must be reached directly, whatever proxy is set.
    done = command(workspace.root, "spanflow", "run", status=2, https_proxy=dead_address.rpartition("/")[0])
    assert any(line.startswith("sources/dev.conll:1: ") for line in done.stderr.splitlines())
    assert "sources/train.conll:1" in done.stderr
    assert "Traceback" not in done.stderr
    assert trained_at(workspace) == before
