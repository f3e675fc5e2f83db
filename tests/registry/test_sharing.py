"""Versions of one encoder share its file, and pruning frees only what nothing needs."""

import os
import shutil
import subprocess
import sys

import pytest
from safetensors.numpy import load_file, save_file

from spanflow import cache
from spanflow.errors import DiskFullError, SpanflowError
from spanflow.registry.models import resolve_model
from spanflow.registry.overview import list_models, standing
from spanflow.registry.promotion import rollback
from spanflow.registry.pruning import plan_pruning, prune
from spanflow.registry.register import register
from tests.conftest import ROOT
from tests.support.registry import ask, candidate, client_of, disk, whole_versions
from tests.support.workspaces import room_for

pytestmark = pytest.mark.slow

ENCODER_BYTES = 20 << 20


def retrain(model):
    head = load_file(model / "head.safetensors")
    save_file({name: weights * 1.001 for name, weights in head.items()}, model / "head.safetensors")
    return candidate(model)


@pytest.fixture
def model(models, tmp_path):
    """A model with a large file that retraining leaves as it is."""
    folder = shutil.copytree(models.good.parent, tmp_path / "trained") / "model"
    (folder / "large.bin").write_bytes(os.urandom(ENCODER_BYTES))
    return folder


def test_ten_versions_store_their_encoder_once_and_remember_its_hash(state, model, monkeypatch):
    read, sha256_of = [], cache.sha256_of
    monkeypatch.setattr(cache, "sha256_of", lambda path: read.append(path.name) or sha256_of(path))
    register(state, retrain(model))
    one = disk(state)
    for _ in range(9):
        register(state, retrain(model))
    assert ask(state).promoted
    assert disk(state) < 1.3 * one
    assert read.count("large.bin") == 1
    assert whole_versions(state) == list(range(1, 11))


def test_a_file_rewritten_in_place_changes_no_version_and_makes_a_new_one(state, model):
    register(state, candidate(model))
    with (model / "large.bin").open("r+b") as file:
        file.write(b"rewritten")
    assert register(state, candidate(model)).version == 2
    assert whole_versions(state) == [1, 2]


def test_a_damaged_shared_file_is_not_passed_on(state, model):
    register(state, candidate(model))
    stored = resolve_model("models:/toy/1", state) / "large.bin"
    assert not stored.stat().st_mode & 0o222
    stored.chmod(0o644)
    stored.write_bytes(bytes(ENCODER_BYTES))
    register(state, retrain(model))
    assert (ask(state, 1).refused, ask(state, 2).promoted) == (True, True)


def test_with_nothing_new_neither_mlflow_nor_torch_is_imported(three, models):
    ask(three, 3)
    ask(three, 2)
    script = """
import sys, pathlib
from spanflow.registry.overview import list_models
from spanflow.registry.promotion import promote
from spanflow.registry.pruning import plan_pruning
from spanflow.registry.register import Candidate, register
from spanflow.settings.promotion import Promotion
from tests.support.models import toy_splits
state, model = map(pathlib.Path, sys.argv[1:])
print(register(state, Candidate(name="toy", model=model, decoder="viterbi", metric="span_f1", trained_on=())).version)
for version in (3, 2):
    print(promote(state, "toy", version, dev=toy_splits(dev=40)["dev"], metric="span_f1", settings=Promotion()).outcome)
print(len(list_models(state)), len(plan_pruning(state).versions))
print({"mlflow", "torch", "scipy.special"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, three, models.good], text=True, cwd=ROOT)
    assert printed.splitlines() == ["3", "already champion", "refused", "1 2", "set()"]


def test_versions_are_listed_with_their_scores_and_decisions(three, tmp_path):
    assert (list_models(tmp_path / "none"), bool(plan_pruning(tmp_path / "none"))) == ([], False)
    assert not (tmp_path / "none").exists()
    for number in (2, 3, 2):
        ask(three, number)
    (toy,) = list_models(three)
    assert (toy.name, toy.champion, toy.rollbacks) == ("toy", 3, [2])
    assert [each.decision and each.decision.outcome for each in toy.versions] == [None, "refused", "promoted"]
    newest = toy.versions[-1]
    assert (newest.aliases, newest.metric) == (["challenger", "champion"], "span_f1")
    assert newest.scores == {"dev": {"span_f1": 0.75}, "test": {"span_f1": 0.5}}
    assert standing(three, "toy", 3).status == "champion"
    ask(three, 1, force=True)
    assert (standing(three, "toy", 3).status, standing(three, "toy", 3).champion) == ("replaced", 1)
    assert standing(three, "toy", 9) is None


def test_pruning_keeps_what_is_needed_and_a_shared_file_until_its_last_user_goes(state, model, models):
    for _ in range(2):
        register(state, retrain(model))
    for other in (models.spoiled, models.fair, models.good):
        register(state, candidate(other))
    for number in (3, 4):
        ask(state, number)
    plan = plan_pruning(state, keep=["models:/toy/2", "toy"])
    assert list(plan.kept.values()) == [
        "the settings name it",
        "a rollback would restore it",
        "it is the champion",
        "it is the challenger",
    ]
    assert ([version.number for version in prune(state, plan)], plan.size < ENCODER_BYTES) == ([1], True)
    assert (resolve_model("models:/toy/2", state) / "large.bin").stat().st_size == ENCODER_BYTES

    def stored():
        return disk(state) - (state / "mlflow" / "mlflow.db").stat().st_size

    plan, before = plan_pruning(state), stored()
    prune(state, plan)
    assert before - stored() == plan.size > ENCODER_BYTES
    assert not plan_pruning(state)
    with pytest.raises(SpanflowError, match="spanflow prune"):
        resolve_model("models:/toy/2", state)
    assert ask(state, 2, force=True).refused
    assert rollback(state, "toy").champion == 3

    assert register(state, candidate(model)).version == 2
    assert ask(state, 2).promoted


def test_pruning_looks_again_and_a_rollback_passes_over_a_pruned_version(three):
    plan = plan_pruning(three)
    for number in (1, 2, 3):
        ask(three, number)
    assert (len(plan.versions), prune(three, plan)) == (2, [])
    assert [version.number for version in prune(three, plan_pruning(three, rollbacks=1))] == [1]
    assert rollback(three, "toy").champion == 2
    with pytest.raises(SpanflowError, match="no earlier one"):
        rollback(three, "toy")


def test_pruning_leaves_a_version_that_mlflow_copied_to_another_name(three):
    client_of(three).copy_model_version("models:/toy/1", "production")
    assert [str(version) for version in plan_pruning(three).versions] == ["toy version 2"]
    assert not plan_pruning(three, ["production"]).versions


def test_a_full_disk_is_named_and_pruning_frees_it_without_writing_first(three):
    plan = plan_pruning(three)
    with pytest.raises(DiskFullError, match="disk is full"), room_for(0):
        ask(three, 3)
    with pytest.raises(DiskFullError), room_for(0):  # this limit, unlike a disk, stays when files are deleted
        prune(three, plan)
    assert [(version.local / "tagger").exists() for version in plan.versions] == [False, False]
    prune(three, plan_pruning(three))
    assert [version.pruned for version in list_models(three)[0].versions] == [True, True, False]
