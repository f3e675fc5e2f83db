import subprocess

import pytest
from ruamel.yaml import YAML

from spanflow.workspace.create import create_workspace
from spanflow.workspace.layout import Workspace
from spanflow.workspace.merging import ConflictError, merge
from spanflow.workspace.template import current_files, record_files, recorded_files
from tests.conftest import ROOT

OWN_STAGE = "\n  # Tells the team.\n  notify:\n    cmd: echo done\n    deps:\n      - report\n"


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A folder with the files that the first release wrote."""
    for name, text in {**recorded_files(Workspace(tmp_path)), "params.yaml": "untouched: 1\n"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(root):
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith((".spanflow/", ".git/"))}


def edit(path, change):
    path.write_text(change(path.read_text()))


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_unedited_workspace_gets_this_releases_files_once(old, cli, saved):
    edit(old / "flows/pipeline.py", saved)
    assert "flows/pipeline.py: updated\n" in cli("upgrade").out
    assert contents(old).items() >= {**current_files(), "params.yaml": "untouched: 1\n"}.items()
    assert cli("upgrade").out == "The workspace is up to date.\n"


def test_the_users_stage_flow_and_patterns_are_kept(old, cli):
    edit(old / "dvc.yaml", lambda text: text + OWN_STAGE)
    edit(old / ".gitignore", lambda text: f"*.log\n{text}!/report\n")
    (old / "flows/mine.py").write_text("MINE = 1\n")
    assert cli("upgrade").status == 0
    found, new = contents(old), current_files()
    assert OWN_STAGE in found["dvc.yaml"]
    assert found["dvc.yaml"].replace(OWN_STAGE, "") == new["dvc.yaml"]
    assert found[".gitignore"].split() == [*new[".gitignore"].split(), "*.log", "!/report"]
    assert found["flows/mine.py"] == "MINE = 1\n"


def test_a_stage_is_kept_when_dvc_has_laid_the_file_out_anew(old, cli):
    yaml = YAML()
    tree = yaml.load(old / "dvc.yaml")
    tree["stages"]["notify"] = {"cmd": "echo done", "deps": ["report"]}
    yaml.dump(tree, old / "dvc.yaml")
    assert cli("upgrade").status == 0
    expected = yaml.load(current_files()["dvc.yaml"])
    expected["stages"]["notify"] = tree["stages"]["notify"]
    assert dict(yaml.load(old / "dvc.yaml")["stages"]) == dict(expected["stages"])


def test_a_conflict_shows_the_edits_and_changes_nothing_until_overwritten(old, cli):
    edit(old / "flows/pipeline.py", lambda text: text.replace("import only_run", "import only_run, run_stage"))
    (old / "flows/pipeline.py.orig").write_text("an earlier copy")
    before, done = contents(old), cli("upgrade")
    assert (done.status, contents(old)) == (1, before)
    assert done.err.startswith("flows/pipeline.py: ")
    assert "+from spanflow.workspace.runner import only_run, run_stage" in done.err
    assert cli("upgrade", "--overwrite").status == 0
    found = contents(old)
    assert found.items() >= current_files().items()
    assert found["flows/pipeline.py.1.orig"] == before["flows/pipeline.py"]
    assert found["flows/pipeline.py.orig"] == "an earlier copy"


def test_a_later_workspace_is_merged_against_its_own_record(tmp_path, monkeypatch, cli):
    workspace, new = create_workspace(tmp_path, {}), current_files()
    monkeypatch.chdir(tmp_path)
    assert cli("upgrade").out == "The workspace is up to date.\n"
    written = {"flows/tag.py": "# Of an earlier release.\n" + new["flows/tag.py"], "flows/dropped.py": "OLD = 1\n"}
    record_files(workspace, new | written)
    for name, text in written.items():
        (tmp_path / name).write_text(text)
    edit(tmp_path / "flows/tag.py", lambda text: text + "MINE = 1\n")
    assert cli("upgrade").out == "flows/tag.py: updated, keeping your edits\nflows/dropped.py: removed\n"
    assert (tmp_path / "flows/tag.py").read_text() == new["flows/tag.py"] + "MINE = 1\n"
    assert not (tmp_path / "flows/dropped.py").exists()


def test_an_edit_that_needs_a_dropped_import_is_a_conflict():
    written = "import os\n\nA = 1\nB = 2\n\n\ndef flow():\n    return A\n"
    with pytest.raises(ConflictError, match="no longer defines os"):
        merge("flows/a.py", written, written.replace("return A", "return os.name"), written.removeprefix("import os\n"))


def test_edits_inside_a_stage_merge_unless_they_meet():
    written = "stages:\n  a:\n    cmd: one\n    deps: [x]\n    outs: [y]\n  b:\n    cmd: two\n"
    new = written.replace("one", "uno")
    edited = "params: [own.yaml]\n" + written.replace("[y]", "[y, z]") + "plots: [p.json]\n"
    assert merge("dvc.yaml", written, edited, new) == edited.replace("one", "uno")
    with pytest.raises(ConflictError, match="changes a too"):
        merge("dvc.yaml", written, written.replace("one", "eins"), new)


TEXT = [
    *("posts.csv", "picks.xlsx", "tagged.jsonl", "out/posts.json", "notes.txt", "look.ipynb", "sample/requests.jsonl"),
    *("results/tagged.json", "data/mine/findings.json", "runs/mine/tagged.json", "sources/a/train.yaml", ".env"),
]
SAFE = [
    *("clean.py", "scripts/fetch.sh", "dvc.lock", "sources/a/train.conll.dvc", "data/_sweeps/1/plan/ingest.json"),
    *("runs/mine/dvc.yaml", "runs/mine/metrics.json", "results/sweeps/heads.json", "README.md"),
]


def git(root, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=root, text=True).split()


def added_by_git(root):
    for name in (*TEXT, *SAFE):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    git(root, "add", "-A")
    return set(git(root, "ls-files"))


def test_a_new_workspaces_git_takes_no_file_that_may_hold_text(tmp_path):
    (tmp_path / ".gitignore").write_text("private/\n")
    (tmp_path / "private").mkdir()
    (tmp_path / "private/keys.py").touch()
    create_workspace(tmp_path, {})
    assert added_by_git(tmp_path) == {*SAFE, *current_files(), "params.yaml", "template.lock", ".dvc/config"}


def test_an_upgrade_brings_that_to_an_old_workspace_and_names_what_git_took_before(old, cli):
    (old / "earlier.csv").touch()
    git(old, "init", "--quiet")
    git(old, "add", "-A")
    assert "may hold corpus text: earlier.csv. " in cli("upgrade").err
    assert added_by_git(old) & {*TEXT, *SAFE} == set(SAFE)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a clone")
def test_this_repository_ignores_none_of_its_own_files_but_a_users_text():
    assert git(ROOT, "ls-files", "--cached", "--ignored", "--exclude-standard") == []
    assert git(ROOT, "check-ignore", "--no-index", *TEXT[:7]) == TEXT[:7]
