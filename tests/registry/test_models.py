import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict

import mlflow
import pytest

import spanflow
from spanflow.api import model_folder
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError, SpanflowError
from spanflow.pipeline.teachers import find_teacher, planned_teacher
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.models import resolve_model
from spanflow.registry.promotion import rollback
from spanflow.registry.register import register
from spanflow.registry.store import open_store
from spanflow.tagger.fingerprint import DamagedModelError
from spanflow.workspace.layout import Workspace
from tests.support.registry import DEV, aliases, ask, candidate, client_of, damage, whole_versions

pytestmark = pytest.mark.slow


def weights(folder):
    return (folder / "head.safetensors").read_bytes()


def test_each_way_to_name_a_model(three, models):
    ask(three, 2)
    wanted = {
        models.spoiled: ["models:/toy/1", "models:/toy/1/"],
        models.fair: ["toy", "models:/toy", "models:/toy@champion"],
        models.good: ["models:/toy@challenger", "toy@challenger", "models:/toy/latest", "models:/toy@latest"],
    }
    for model, names in wanted.items():
        for name in names:
            folder = resolve_model(name, three)
            assert weights(folder) == weights(model), name
            assert folder.is_relative_to(three / "mlflow" / "artifacts")
    assert resolve_model(str(folder.parent), None) == folder


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("toy", r"no champion.*--model models:/toy@challenger"),
        ("tyo", r"no model named 'tyo'.*It has: toy"),
        ("o'; --", "no model named"),
        ("models:/toy/9", r"no version 9.*1, 2, 3"),
        ("models:/toy@best", r"no alias 'best'.*challenger"),
        ("runs/toy/model", "is not a model"),
        ("./gone", "is not a model"),
        ("", "is not a model"),
    ],
)
def test_a_wrong_name_says_what_there_is(stocked, model, message):
    with pytest.raises(InputError, match=message):
        resolve_model(model, stocked)


def test_looking_where_there_is_no_registry_creates_none(tmp_path):
    with pytest.raises(InputError, match="spanflow run"):
        resolve_model("toy", tmp_path)
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        resolve_model("toy", None)
    assert not list(tmp_path.iterdir())


def test_a_damaged_database_is_named(three):
    (three / "mlflow" / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(SpanflowError, match=r"mlflow\.db.*backup"):
        resolve_model("toy", three)


def test_the_embedded_reader_agrees_with_mlflow_without_importing_it(three):
    ask(three, 2)
    client_of(three).delete_model_version("toy", "1")
    with open_store(three) as store:
        embedded = EmbeddedStore.chosen(three)
        ours, theirs = embedded.catalogue("toy"), store.catalogue("toy")
        assert asdict(ours) == asdict(theirs)
        for run_id in (ours.versions[2].run_id, ours.tags["spanflow.ledger"], "f" * 32):
            assert embedded.run(run_id) == store.run(run_id)
    script = (
        "import sys, pathlib; from spanflow.registry.models import resolve_model;"
        "resolve_model('toy', pathlib.Path(sys.argv[1])); print({'mlflow', 'torch', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, three], text=True) == "set()\n"


@pytest.mark.parametrize("place", ["plain", "मेरा काम 100%41 #1 o'k?"])
def test_a_moved_workspace_loads_and_registers(three, models, tmp_path, place):
    ask(three, 2)
    moved = three.rename(tmp_path / place)
    assert weights(resolve_model("toy", moved)) == weights(models.fair)
    source = client_of(moved).get_model_version_download_uri("toy", "2")
    assert resolve_model("toy", moved).parent.samefile(mlflow.artifacts.download_artifacts(source))
    register(moved, candidate(models.good, decoder="argmax"))
    assert ask(moved, 4).promoted
    assert whole_versions(moved) == [1, 2, 3, 4]
    assert list(tmp_path.iterdir()) == [moved]


def test_a_copy_leaves_the_original_alone(three, stocked, models):
    original = {path: path.read_bytes() for path in stocked.rglob("*") if path.is_file()}
    register(three, candidate(models.good, decoder="argmax"))
    assert all(resolve_model(f"models:/toy/{number}", three).is_relative_to(three) for number in (1, 4))
    assert original == {path: path.read_bytes() for path in stocked.rglob("*") if path.is_file()}


def test_the_embedded_registrys_own_uri_may_be_exported(three, models, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{three}/mlflow/mlflow.db")
    register(three, candidate(models.good, "other"))
    for state in (three, None):
        assert resolve_model("models:/other/1", state).is_relative_to(three)


@pytest.mark.parametrize("runs_apart", [False, True])
def test_versions_go_where_mlflow_registry_uri_says(state, migrated, models, tmp_path, monkeypatch, runs_apart):
    team, tracking = (EmbeddedStore.chosen(shutil.copytree(migrated, tmp_path / name)) for name in ("team", "runs"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", team.uri)
    if runs_apart:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking.uri)
    run_id = register(state, candidate(models.good)).run_id
    assert ask(state).promoted
    for workspace in (state, None):
        assert weights(resolve_model("toy", workspace)) == weights(models.good)
    assert [store.names() for store in (team, tracking, EmbeddedStore(state / "mlflow"))] == [["toy"], [], []]
    assert (bool(tracking.run(run_id)), bool(team.run(run_id))) == (runs_apart, not runs_apart)

    register(state, candidate(models.fair))
    ask(state, force=True)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)  # as for a colleague who keeps runs elsewhere
    assert rollback(tmp_path / "colleague", "toy").champion == 1


def test_missing_files_are_reported(three):
    shutil.rmtree(resolve_model("models:/toy/1", three))
    with pytest.raises(SpanflowError, match="files of toy version 1 are missing"):
        resolve_model("models:/toy/1", three)


@pytest.mark.parametrize("exported", [False, True])
def test_a_registry_is_backed_up_before_a_migration_and_one_too_new_is_explained(three, monkeypatch, exported):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    def revision(path, change=""):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(change)
            return connection.execute("SELECT version_num FROM alembic_version").fetchone()

    embedded = EmbeddedStore.chosen(three)
    newest = revision(embedded.database)
    command.downgrade(_get_alembic_config(embedded.uri), "-1")
    earlier = revision(embedded.database)
    if exported:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", embedded.uri)
    assert sorted(client_of(None if exported else three).get_registered_model("toy").aliases) == ["challenger"]
    (backup,) = embedded.folder.glob("*.backup")
    assert revision(backup) == earlier != newest == revision(embedded.database)

    revision(embedded.database, "UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(SpanflowError, match=rf"a newer MLflow has migrated .* copy {backup.name} over it"):
        client_of(None if exported else three)


def test_whatever_loads_a_version_refuses_a_damaged_one_whose_size_and_time_are_unchanged(
    three, cli, tmp_path, monkeypatch
):
    for number in (2, 3):
        ask(three, number)
    for name in ("params.yaml", "dvc.yaml"):
        (tmp_path / name).touch()
    write_corpus(DEV, tmp_path / "dev.conll")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    uri, workspace = "models:/toy/2", Workspace(tmp_path)
    folder, planned = resolve_model(uri, three), find_teacher(workspace, uri).fingerprint
    (folder / ".DS_Store").touch()
    assert spanflow.Tagger.load(uri).tag("राम ने")
    damage(folder)

    for load in (
        lambda: spanflow.Tagger.load(uri),
        lambda: spanflow.Tagger.load(folder),
        lambda: spanflow.Tagger.load(folder.parent),
        lambda: spanflow.Workspace(tmp_path).load(uri),
        lambda: model_folder(uri),  # as batch tagging finds it
        lambda: planned_teacher(workspace, uri, planned),
        lambda: rollback(three, "toy"),
        lambda: mlflow.pyfunc.load_model(str(folder.parent)),
    ):
        with pytest.raises(DamagedModelError, match="not the ones that were registered"):
            load()
    for command in (["tag", "dev.conll"], ["evaluate", "dev.conll"], ["export", "out", "--to", "hf"]):
        done = cli(*command, "--model", uri)
        assert (done.status, done.out, "toy version 2" in done.err) == (1, "", True)
    assert ask(three, 2, force=True).refused
    assert aliases(three)["champion"] == 3


def test_damage_is_named_in_place_of_the_error_that_it_causes(three):
    path = resolve_model("models:/toy/1", three) / "tokenizer.json"
    damage(path.parent, path.name)
    with pytest.raises(DamagedModelError):
        spanflow.Tagger.load(path.parent)
