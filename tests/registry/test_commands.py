import io
import os
import re
import shutil

import pytest

from spanflow.corpus.store import save_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.operations.status import describe_models
from spanflow.pipeline.executor import only_run
from spanflow.registry.register import register
from spanflow.tagger.encoder.cached import states_folder
from spanflow.tagger.export.encoder import encoders_folder
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from tests.support.encoders import make_encoder
from tests.support.models import SMALL_CONTEXT
from tests.support.registry import DEV, SPLITS, aliases, ask, candidate, disk, tags_of, whole_versions
from tests.support.workspaces import edit_params, make_workspace, run_stages

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def workspace(cli, stocked, tmp_path, monkeypatch):
    """The current folder. Its experiment `toy` has three versions and no champion, and has never run here."""
    write_corpus(SPLITS["train"], tmp_path / "train.jsonl")
    workspace = Workspace(tmp_path / "workspace")
    assert cli("init", workspace.root, "--train", tmp_path / "train.jsonl", "--name", "toy").status == 0
    shutil.copytree(stocked, workspace.state, dirs_exist_ok=True)
    save_sentences(workspace.data("toy").corpus("dev"), DEV)
    monkeypatch.chdir(workspace.root)
    return workspace


def test_promote_rollback_and_status(cli, workspace):
    def status_and_champion(*arguments):
        return cli(*arguments).status, aliases(workspace.state).get("champion")

    assert "toy: there is no champion." in cli("status").out
    assert status_and_champion("promote", "toy", 2, "--force") == (0, 2)
    assert tags_of(workspace.state, 2)["spanflow.decision"] == "forced"
    assert status_and_champion("rollback", "toy") == (1, 2)
    assert status_and_champion("promote", "toy") == (0, 3)
    assert status_and_champion("promote", "toy") == (0, 3)
    refused = cli("promote", "toy", 2)
    assert (refused.status, refused.out) == (1, "")
    assert "does not beat version 3" in refused.err

    lines = [re.sub(r"\d{4}-\S+ \S+ ", "", " ".join(line.split())) for line in cli("status", "toy").out.splitlines()]
    assert lines[0] == "toy: the champion is version 3. A rollback would restore version 2."
    assert lines[2:7:2] == [f"{number} Span F1 75.0% 50.0%" for number in (1, 2)] + [
        "3 Span F1 75.0% 50.0% challenger, champion"
    ]
    assert [line.partition(" version")[0] for line in lines[3:8:2]] == [
        "not judged",
        "refused: it does not beat",
        "promoted: it beats",
    ]
    assert lines[-2:] == [
        "toy: ingest, validate, augment, distil, prepare, train, evaluate, register, promote",
        "report",
    ]
    with only_run(workspace):
        assert cli("status").out.endswith("A run is using this workspace now.\n")

    assert status_and_champion("rollback", "toy") == (0, 2)
    assert status_and_champion("promote", "toy") == (0, 3)
    assert status_and_champion("promote", "toy", 9) == (2, 3)
    for command in ("rollback", "status", "prune"):
        mistyped = cli(command, "tyo")
        assert (mistyped.status, mistyped.out, mistyped.err.endswith("It has: toy\n")) == (2, "", True)


def test_status_lists_in_a_column_only_scores_on_the_same_sentences(workspace, models):
    grown = {
        "metrics": {"dev": {"span_f1": 0.6}, "test": {"span_f1": 0.4}},
        "data_hashes": {"dev": "d", "test": "c" * 64},
    }
    register(workspace.state, candidate(models.good, decoder="argmax", **grown))
    lines = [" ".join(line.split()) for line in describe_models(workspace).splitlines()]
    assert [line.partition("Span F1 ")[2] for line in lines if "Span F1" in line] == [
        *["- 50.0%"] * 3,
        "60.0% 40.0% challenger",
    ]
    assert lines.count("its scores on the sentences of its time, which do not compare: dev 75.0%") == 3


def test_prune_asks_first_and_keeps_what_the_settings_name(cli, workspace, monkeypatch):
    for number in (1, 2, 3):
        ask(workspace.state, number)
    shown = cli("prune", "--yes").out  # the fixture's copy broke the hard links, so the shared files are spare
    assert all(part in shown for part in ("--rollbacks 1", "files that no version uses"))
    assert whole_versions(workspace.state) == [1, 2, 3]
    assert cli("prune", "--rollbacks", 0).status == 2
    deployment = {"kind": "tag", "model": "models:/toy/1", "source": "in", "target": "out"}
    edit_params(workspace, {"operations.deployments.old": deployment})
    shown = cli("prune", "--rollbacks", 1, "--yes").out
    assert "toy version 1, because the settings name it" in shown
    assert shown.endswith("There is nothing to delete.\n")

    edit_params(workspace, {"operations.deployments.old.model": "toy"})
    before = disk(workspace.root)
    for answer, *flags in ([""], ["n\n"], ["y\n", "--dry-run"]):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert "the files of toy version 1\n" in cli("prune", "toy", "--rollbacks", 1, *flags).out
        assert disk(workspace.root) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("prune", "--rollbacks", 1).out.endswith("Deleted.\n")
    assert re.search(r"\n +1 .* pruned\n", cli("status").out)
    assert cli("rollback", "toy").status == 0


def test_versions_of_a_frozen_encoder_cost_little_disk_until_they_are_pruned(cli, tmp_path, monkeypatch):
    """Through the real stages, so the workspace's own copy and DVC's cache count too."""
    workspace = make_workspace(tmp_path / "workspace", make_encoder(tmp_path / "encoder", vocab_size=200_000))
    edit_params(workspace, {"recipes.default.frozen": SMALL_CONTEXT, "promotion.manual": True})
    monkeypatch.chdir(workspace.root)
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))

    def run(seed):
        edit_params(workspace, {"experiments.mine.seed": seed})
        run_stages(workspace)
        return disk(workspace.root)

    one, two, three = run(1), run(2), run(3)
    assert three + 7 * max(two - one, three - two) < 1.3 * one
    assert aliases(workspace.state, "mine") == {"challenger": 3}
    assert "would do nothing" in cli("status").out

    def reported_champion():
        page = (workspace.report / "index.html").read_text().partition("<section")[0]
        return int(re.search(r"The champion is version (\d)", page)[1]), Outcome.load(workspace, "mine").champion

    assert "mine version 1, because it is held" in cli("prune", "--dry-run").out
    assert "spanflow promote mine 1" in cli("status").out
    assert (cli("promote", "mine", 2, "--force").status, reported_champion()) == (0, (2, 2))
    assert "spanflow promote mine 1" not in cli("status").out

    old, *recent = states_folder().glob("*/*.states")
    encoders = list(encoders_folder().iterdir())
    for path in (old, *encoders):
        os.utime(path, (0, 0))
    shown = cli("prune", "--yes").out.partition("To delete:")[2]
    assert all(part in shown for part in ("the files of mine version 1\n", "DVC's cache", "encoder states"))
    assert (disk(workspace.root) < three, list(states_folder().glob("*/*.states"))) == (True, recent)
    assert ("unused encoders" in shown, len(encoders), list(encoders_folder().iterdir())) == (True, 1, [])
    assert cli("prune").out.endswith("There is nothing to delete.\n")

    edit_params(workspace, {"experiments.mine.seed": 1})
    assert "mine: train, evaluate, register, promote" in cli("status").out
    run(1)
    assert (cli("promote", "mine", 1, "--force").status, reported_champion()) == (0, (1, 1))
    assert (cli("rollback", "mine").status, reported_champion()) == (0, (2, 2))
