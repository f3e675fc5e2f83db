"""`spanflow add`, and the splits that the next run makes of it."""

import io
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo

import spanflow
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.provenance import derived_id
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Span
from spanflow.corpus.splitting import split_of
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import write_corpus
from spanflow.corpus.writing.suggestions import suggestion_record, write_suggestions
from spanflow.dataset.additions import remember_suggestions
from spanflow.dataset.splits import current_splits
from spanflow.errors import InputError, Origin
from spanflow.pipeline.preview import changed_plans
from spanflow.pipeline.stages import ingest, plan, validate
from spanflow.settings.loading import Configuration
from spanflow.workspace.create import create_workspace
from spanflow.workspace.experiments import load_splits, load_weak
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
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
    assert [each.picked for each in splits(workspace)["dev"]] == [False] * len(before["dev"])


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
    write_corpus(posts(range(3)), Path("sources/mine/train/first.conll"), force=True)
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


def test_an_older_file_undoes_later_corrections_only_if_the_user_agrees(workspace, cli, monkeypatch):
    write_corpus(posts([100, 101]), Path("a.conll"))
    write_corpus(posts([100], "O"), Path("b.conll"))
    assert [cli("add", "mine", name).status for name in ("a.conll", "b.conll")] == [0, 0]
    before = contents(workspace)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    for name in ("b.conll", "sources/mine/train/first.conll", "a.conll"):
        assert (done := cli("add", "mine", name)).out.startswith("Nothing has changed")
    assert "a.conll:1: यार 100 बकवास\n    now, from b.conll:1: no span\n    would be: [बकवास]INF" in done.err
    assert "1 that would undo a later correction" in done.out
    assert contents(workspace) == before
    assert spanflow.add("mine", posts([100, 101, 102])).left_out == {"outdated": 1}
    assert places(workspace)[100][1] == "O"
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("add", "mine", "a.conll").out.startswith("Replaced the labels of 1 sentence")
    assert places(workspace)[100][1] == "B-INF"


def test_a_sentence_can_be_corrected_back_to_its_earlier_labels(workspace):
    for tag in ("B-INF", "O", "B-INF", "O"):
        spanflow.add("mine", posts([100], tag))
        assert places(workspace)[100][1] == tag


def test_ids_provenance_and_every_span_reach_the_splits(workspace):
    tangled = post(100).with_spans([Span((0, 2), "INF"), Span((0, 1, 2), "INF"), Span((2,), "INF")])
    given = tangled.with_provenance(id="t9", origin=Origin("/tmp/week.csv", 7))
    spanflow.add("mine", [given], by="Asha", train_only=True)
    spanflow.add("mine", [with_tags(post(0), ["O"] * 3).with_provenance(labeller="Ravi")])
    found = {each.text: each for held in splits(workspace).values() for each in held}
    new, corrected, old = (found[post(number).text].provenance for number in (100, 0, 1))
    assert found[tangled.text] == tangled
    assert (new.id, new.origin, new.labeller, new.picked) == ("t9", Origin("week.csv", 7), "Asha", True)
    assert (len(corrected.id), corrected.labeller, corrected.picked) == (12, "Ravi", False)
    assert old.origin == Origin("sources/mine/train/first.conll", 5)
    assert old.labeller
    assert old.added < new.added < corrected.added


LONG = "आज दफ़्तर में {} लोगों ने मिलकर बेचारे मोहन की टाँग खींची"


def long_posts(numbers, form="{}"):
    return [sentence_from_text(form.format(LONG.format(number)), None) for number in numbers]


def sides(workspace):
    return {each.text: split for split, held in splits(workspace).items() for each in held}


def test_near_copies_join_their_post_by_any_way_and_stay_when_it_is_undone(workspace):
    spanflow.add("mine", long_posts(range(30)))
    wanted = [sides(workspace)[each.text] for each in long_posts(range(30))]
    spanflow.add("mine", long_posts(range(30), "RT @a: {} 😂"))
    write_corpus(long_posts(range(30), "अरे {}"), Path("sources/mine/train/0-sorts-first.jsonl"))
    picked = spanflow.add("mine", long_posts(range(30), "{} यार"), train_only=True)
    assert (picked.added, picked.left_out) == (
        {"train": wanted.count("train")},
        {"held_out": 30 - wanted.count("train")},
    )
    assert {"dev", "test"} < set(wanted)
    spanflow.undo("mine", 1)
    spanflow.undo("mine", 2)
    now = sides(workspace)
    assert [now[each.text] for each in long_posts(range(30), "अरे {}")] == wanted


def test_a_models_labels_are_refused_as_gold_and_never_reach_dev_or_test(workspace, cli):
    spanflow.add("mine", long_posts(range(30)))
    before = splits(workspace)
    tagged = [Prediction.of(each, each.spans) for each in (*posts(range(30, 90)), *long_posts(range(30), "RT {}"))]
    with pytest.raises(InputError, match="--weak"):
        spanflow.add("mine", tagged)
    held_out = sum(len(each) > 3 for each in before["dev"] + before["test"])
    result = spanflow.add("mine", tagged, weak=True, by="rules")
    assert (result.added, result.left_out) == ({"weak": 80 - held_out}, {"gold": 10 + held_out})
    assert splits(workspace) == before
    spanflow.add("mine", posts(range(40, 60), "O"))
    assert set(posts(range(40, 60), "O")) < {each for held in splits(workspace).values() for each in held}
    weak = load_weak(workspace.data("mine"))
    assert weak[:30] == posts(range(60, 90))
    assert {(each.provenance.weak, each.provenance.labeller) for each in weak} == {(True, "rules")}


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.conll", "a.cupt", "a.jsonl"])
def test_a_models_file_is_weak_wherever_it_is_put(workspace, cli, tmp_path, name):
    before, file = splits(workspace), tmp_path / name
    write_corpus([Prediction.of(each, each.spans) for each in posts(range(100, 130))], file)
    for refused in (cli("add", "mine", file), cli("init", tmp_path / "new", "--train", file)):
        assert (refused.status, "--weak" in refused.err) == (2, True)
    shutil.copy(file, "sources/mine/train")
    assert splits(workspace) == before
    assert load_weak(workspace.data("mine")) == posts(range(100, 130))
    edit_params(workspace, {"datasets.mine.dev": str(file)})
    with pytest.raises(InputError, match="dev is only for people's"):
        splits(workspace)


def test_a_workspace_can_start_with_weak_labels_alone_and_gold_replaces_them(template, tmp_path):
    folder = template.root.parent
    made = spanflow.Workspace.create(tmp_path, weak=folder / "first.conll", encoder=str(folder / "encoder"))
    workspace = Workspace(made.root)
    assert not any(splits(workspace).values())
    with pytest.raises(InputError, match="only people's labels can score"):
        validate.run(workspace, "mine")
    spanflow.add("mine", posts(range(30), "O"), workspace=made)
    assert all(splits(workspace).values())
    assert load_weak(workspace.data("mine")) == posts(range(30, 40))


def test_erasing_a_post_moves_no_edit_of_it_and_takes_a_source_that_held_nothing_else(workspace):
    edits = [sentence_from_text(each.text.replace("मोहन", "सोहन"), None) for each in long_posts(range(30))]
    for number, each in enumerate(long_posts(range(30))):
        write_corpus([each], Path(f"sources/mine/train/a{number}.jsonl"))
    write_corpus(edits, Path("sources/mine/train/b.jsonl"))
    before, split = sides(workspace), Configuration.load(workspace.params).params.datasets["mine"].split
    number = next(n for n, each in enumerate(edits) if before[each.text] != split_of(each, split, ()))
    assert spanflow.erase("mine", text=LONG.format(number), yes=True).left == {}
    del before[LONG.format(number)]
    assert sides(workspace) == before


def test_an_id_that_several_posts_have_erases_none(workspace):
    for number in (100, 101):
        spanflow.add("mine", [post(number).with_provenance(id="1")])
    with pytest.raises(InputError, match=f"(?s)several posts.*{derived_id(post(101))}"):
        spanflow.erase("mine", id=1, yes=True)
    assert spanflow.erase("mine", id=derived_id(post(101)), yes=True).sentences == 1
    assert places(workspace).keys() & {100, 101} == {100}


def test_stored_batches_and_their_log_open(workspace):
    shutil.copytree(ROOT / "tests/fixtures/batches-2", "sources/mine.added", dirs_exist_ok=True)
    Path("sources/mine.added/README.md").unlink()
    found = places(workspace)
    assert {number: found.get(number) for number in (0, 100, 101, 102)} == {
        0: ("train", "O"),
        100: ("train", "B-INF"),
        101: None,
        102: None,
    }
    assert load_weak(workspace.data("mine")) == posts([103])


def test_a_batch_that_another_branch_left_is_not_read(workspace, log):
    def git(*arguments):
        subprocess.run(["git", *arguments], check=True, capture_output=True)

    commit_all(workspace.root)
    before = places(workspace)
    for branch, number in (("ours", 100), ("theirs", 101)):
        git("checkout", "-b", branch)
        file = spanflow.add("mine", posts([number])).file
        commit_all(workspace.root)
        git("checkout", "main")
    assert Path(file).is_file()
    assert places(workspace) == before
    assert f"{file}: not read" in log.text
    git("merge", "ours")
    git("-c", "user.name=test", "-c", "user.email=test@example.com", "merge", "theirs")
    assert places(workspace).keys() == {*before, 100, 101}


def test_undo_takes_a_batch_out_and_keeps_its_file(workspace, cli):
    before = places(workspace)
    file = spanflow.add("mine", posts([0, 100], "O"), train_only=True).file
    after = places(workspace)
    assert cli("add", "mine", "--undo").out.startswith(f"Took {file} out of mine.")
    assert places(workspace) == before
    assert (cli("add", "mine", "--undo").status, cli("add", "mine").status) == (2, 2)
    spanflow.add("mine", file)
    assert places(workspace) == after
    assert "name one of the batches" in cli("add", "mine", "7", "--undo").err
    params = Configuration.load(workspace.params).params
    assert current_splits(workspace, params, "mine") == splits(workspace) | {"weak": []}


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
            "a.jsonl:1: a model or a list labelled",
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


def test_add_does_not_repeat_the_warnings_of_a_run(workspace, log):
    write_corpus([*long_posts(range(9)), *long_posts(range(9), "RT {}")], Path("sources/mine/train/b.jsonl"))
    spanflow.add("mine", posts([100]))
    assert "near-copy" not in log.text
    splits(workspace)
    assert "moved to the split of an earlier near-copy" in log.text


def test_a_phrase_with_no_type_gets_the_datasets_only_one(workspace, log):
    spanflow.add("mine", [{"sentence": "यार 100 बकवास", "phrase": "बकवास"}])
    assert "the type SPAN is read as INF" in log.text
    assert places(workspace)[100][1] == "B-INF"
    assert "not read" not in log.text


def test_a_batch_that_is_deleted_is_missed_until_it_is_forgotten(workspace, cli):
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
    assert sorted(path.suffix for path in (clone.root / "sources/mine.added").glob("[!.]*")) == [".dvc", ".log"]
    with Repo(str(clone.root)) as repo:
        repo.pull(allow_missing=True)
    assert splits(clone) == splits(workspace)
    assert places(clone)[0][1] == places(clone)[100][1] == "O"
