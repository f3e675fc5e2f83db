"""`spanflow add`, and the splits that the next run makes of it."""

import random
import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo

import spanflow
from spanflow.corpus.record import to_record
from spanflow.corpus.suggestions import suggestion_record, write_suggestions
from spanflow.corpus.writing import write_corpus
from spanflow.dataset.additions import added_sentences, remember_suggestions
from spanflow.errors import InputError
from spanflow.pipeline.preview import changed_plans
from spanflow.pipeline.stages import ingest, plan
from spanflow.settings.loading import Configuration
from spanflow.workspace.create import create_workspace
from spanflow.workspace.experiments import load_splits
from spanflow.workspace.layout import Workspace
from tests.support.corpora import CHECKED, edit_sheet, lines
from tests.support.tags import from_tags, tags_in, with_tags
from tests.support.workspaces import commit_all, copy_of, edit_params


def post(number, tag="B-INF"):
    return from_tags(["यार", str(number), "बकवास"], ["O", "O", tag])


def posts(numbers, tag="B-INF"):
    return [post(number, tag) for number in numbers]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("add")
    (folder / "encoder").mkdir()  # a plan only hashes the encoder's files
    (folder / "encoder/config.json").write_text("{}")
    write_corpus(posts(range(40)), folder / "first.conll")
    files = {"train": folder / "first.conll"}
    made = create_workspace(folder / "ours", files, encoder=str(folder / "encoder"), papers=False)
    splits(made)
    return made


@pytest.fixture
def workspace(template, tmp_path, monkeypatch):
    copy = copy_of(template, tmp_path / "ours")
    monkeypatch.chdir(copy.root)
    return copy


def splits(workspace):
    plan.run(workspace, "mine")
    ingest.run(workspace, "mine")
    return load_splits(workspace.data("mine"))


def places(workspace):
    return {int(each.words[1]): (split, tags_in(each)[2]) for split, held in splits(workspace).items() for each in held}


def contents(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_a_checked_sheet_goes_to_train_and_its_corrections_stay_in_their_splits(workspace, cli, log):
    before = splits(workspace)
    old = [before[split][0] for split in ("train", "dev", "test")]
    write_suggestions([*old, *posts(range(100, 130))], Path("picks.xlsx"), labels=["B-INF"])
    edits = {row: {"phrases: INF": "यार"} for row in (2, 3, 4)} | {row: {"accept": "yes"} for row in range(5, 32)}
    edit_sheet("picks.xlsx", edits | {32: {"accept": "no"}})
    done = cli("add", "mine", "picks.xlsx")
    assert done.out.splitlines()[:3] == [
        "Added 27 sentences (27 train) to mine.",
        "Replaced the labels of 3 sentences (1 train, 1 dev, 1 test).",
        "Left out 3 rows: 2 that nobody accepted or corrected, 1 rejected.",
    ]
    assert done.out.endswith("Next:\n  spanflow run\n")
    wanted = {split: [with_tags(held[0], ["B-INF", "O", "O"]), *held[1:]] for split, held in before.items()}
    assert splits(workspace) == wanted | {"train": wanted["train"] + posts(range(100, 127))}
    assert len(added_sentences(workspace, "mine")) == 30


def test_label_studios_own_export_is_added_and_is_due_in_the_next_run(workspace, cli):
    assert not changed_plans(workspace, Configuration.load(workspace.params), ["mine"])
    assert cli("add", "mine", CHECKED / "label-studio.json").out.splitlines()[:2] == [
        "Added 7 sentences (7 train) to mine.",
        "Left out 3 rows: 3 skipped, rejected or never annotated.",
    ]
    assert changed_plans(workspace, Configuration.load(workspace.params), ["mine"]) == {"ingest@mine"}
    assert cli("add", "mine", CHECKED / "libreoffice.xlsx").out.startswith("Nothing has changed")


def test_no_sentence_ever_moves_and_the_latest_labels_hold(workspace):
    chance, known = random.Random(0), places(workspace)
    for turn in range(6):
        numbers, tag = chance.sample(range(120), 25), chance.choice(["O", "B-INF"])
        if turn % 3 == 2:
            write_corpus(posts(numbers), Path(f"sources/mine/train/{turn}.conll"))
        else:
            spanflow.add("mine", posts(numbers, tag), train_only=turn % 3 == 1)
        now = places(workspace)
        assert {number: now[number][0] for number in known} == {number: split for number, (split, _) in known.items()}
        fresh = {now[number][0] for number in set(numbers) - set(known)}
        assert (fresh == {"train"}) == (turn % 3 == 1)
        assert turn % 3 == 2 or {now[number][1] for number in numbers} == {tag}
        known = now


def test_a_corpus_too_small_for_its_shares_keeps_its_splits(workspace):
    write_corpus(posts(range(3)), Path("sources/mine/train/first.conll"))
    edit_params(workspace, {"datasets.mine.split": {"dev": 0.01, "test": 0.01}})
    before = places(workspace)
    spanflow.add("mine", posts(range(3, 400)))
    assert before.items() < places(workspace).items()


def test_given_dev_and_test_files_are_corrected_but_do_not_grow(workspace):
    for split, numbers in {"dev": [50, 51], "test": [52]}.items():
        write_corpus(posts(numbers), Path(f"sources/{split}.conll"))
    edit_params(workspace, {"datasets.mine.dev": "sources/dev.conll", "datasets.mine.test": "sources/test.conll"})
    result = spanflow.add("mine", posts(range(51, 80), "O"))
    assert (result.added, result.replaced) == ({"train": 27}, {"dev": 1, "test": 1})
    assert splits(workspace)["dev"] == [post(50), post(51, "O")]


def test_suggestions_reach_only_train_by_any_way(workspace):
    before = splits(workspace)
    remember_suggestions(workspace, posts(range(100, 120)))
    spanflow.add("mine", list(map(to_record, posts(range(100, 120)))))
    accepted = [suggestion_record(each) | {"accept": True} for each in posts(range(120, 160))]
    spanflow.add("mine", accepted[:20])
    Path("sources/mine/train/put-here.jsonl").write_text(lines(*accepted[20:]))
    after = splits(workspace)
    assert (after["dev"], after["test"], len(after["train"])) == (
        before["dev"],
        before["test"],
        len(before["train"]) + 60,
    )


def test_adding_a_file_again_changes_nothing_even_after_a_correction_of_it(workspace, cli):
    write_corpus(posts([100, 101]), Path("a.conll"))
    write_corpus(posts([100], "O"), Path("b.conll"))
    assert [cli("add", "mine", name).status for name in ("a.conll", "b.conll")] == [0, 0]
    before = contents(workspace)
    for name in ("a.conll", "b.conll", "sources/mine/train/first.conll"):
        assert cli("add", "mine", name).out.startswith("Nothing has changed")
    assert contents(workspace) == before
    assert places(workspace)[100][1] == "O"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "text,phrase\nयार सुन,यार\nयार सुन ले,भाई\nआज,कल\n", "a.csv:3: the phrase"),
        ("a.csv", "text,phrase\nयार सुन,यार\nआज,\nयार  सुन,सुन\n", "a.csv:4: this sentence has other spans at a.csv:2"),
        ("a.csv", "text,phrase\n??? ???,???\n?? ????,\n", "a.csv:2: most of this text has been damaged"),
        ("a.csv", "text,phrase,type\nयार सुन,यार,RUDE\n", "a.csv:2: the type RUDE is not among the dataset's: INF"),
        ("a.jsonl", lines(suggestion_record(post(100))), "a.jsonl: there is no sentence in this file; a suggestion"),
        (
            "a.jsonl",
            lines(to_record(with_tags(post(100), tags_in(post(100)), [1] * 3))),
            "a.jsonl: these are a model's",
        ),
        ("a.txt", "यार सुन\n", "a.txt"),
    ],
)
def test_a_bad_file_changes_nothing(workspace, cli, name, text, message):
    edit_params(workspace, {"datasets.mine.validation.labels": ["INF"]})
    Path(name).write_text(text)
    before, done = contents(workspace), cli("add", "mine", name)
    assert done.status == 2
    assert any(line.startswith(message) for line in done.err.splitlines()), done.err
    assert contents(workspace) == before


def test_a_wrong_dataset_or_workspace_is_named(workspace, tmp_path):
    with pytest.raises(InputError, match="did you mean 'mine'"):
        spanflow.add("mien", posts([1]))
    with pytest.raises(InputError, match="no workspace"):
        spanflow.add("mine", posts([1]), workspace=tmp_path)


def test_the_datasets_reading_options_hold_only_for_files_like_its_own(workspace, cli):
    Path("sources/own.jsonl").write_text(lines(*({"msg": f"यार {n} बकवास", "bad": "बकवास"} for n in range(20))))
    read = {"text_column": "msg", "phrase_column": "bad"}
    edit_params(workspace, {"datasets.mine": {"train": "sources/own.jsonl", "read": read}})
    Path("a.jsonl").write_text(lines({"msg": "यार 100 बकवास", "bad": "बकवास"}))
    Path("b.jsonl").write_text(lines(suggestion_record(post(101, "B-span")) | {"accept": "yes"}))
    write_corpus([post(102, "B-SPAN")], Path("c.conll"))
    assert [cli("add", "mine", name).status for name in ("a.jsonl", "b.jsonl", "c.conll")] == [0, 0, 0]
    now = places(workspace)
    assert [now[number][1] for number in (100, 101, 102)] == ["B-SPAN"] * 3


def test_a_phrase_with_no_type_gets_the_datasets_only_one(workspace, log):
    spanflow.add("mine", [{"sentence": "यार 100 बकवास", "phrase": "बकवास"}])
    assert "the type SPAN is read as INF" in log.text
    assert places(workspace)[100][1] == "B-INF"
    assert "not read" not in log.text


def test_an_addition_is_undone_only_on_purpose(workspace, cli):
    before = places(workspace)
    file = spanflow.add("mine", posts([0, 100], "O")).file
    assert places(workspace) != before
    Path(file).unlink()
    with pytest.raises(InputError, match="this source is gone"):
        places(workspace)
    assert cli("forget", file).status == 0
    assert places(workspace) == before


@pytest.mark.slow
def test_a_clone_has_it_after_dvc_pull(workspace, tmp_path):
    spanflow.add("mine", posts([0, 100], "O"))
    with Repo() as repo, repo.config.edit() as config:
        config["remote"]["team"], config["core"]["remote"] = {"url": str(tmp_path / "remote")}, "team"
    commit_all(workspace.root)
    with Repo() as repo:
        repo.push()
    subprocess.run(["git", "clone", "--quiet", "ours", "theirs"], cwd=tmp_path, check=True)
    clone = Workspace(tmp_path / "theirs")
    assert [path.suffix for path in (clone.root / "sources/mine.added").iterdir()] == [".dvc"]
    with Repo(str(clone.root)) as repo:
        repo.pull(allow_missing=True)
    assert splits(clone) == splits(workspace)
    assert places(clone)[0][1] == places(clone)[100][1] == "O"
