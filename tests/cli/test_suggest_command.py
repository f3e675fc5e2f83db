import json
import shutil

import pytest

import spanflow
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.store import save_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from spanflow.files import write_versioned
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.models import toy_splits
from tests.tagger.test_released_models import FIXTURES, OF_FORMAT_1, OF_FORMAT_2

MODEL = FIXTURES / "models-0.1" / "flow-exported"
SPLITS = toy_splits("chunks", train=6, dev=2, test=2)
TEXTS = [each.text for split in SPLITS.values() for each in split]


@pytest.fixture
def posts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{number:03},{text},x\n" for number, text in enumerate([*TEXTS, TEXTS[0], ""])]
    (tmp_path / "posts.csv").write_text("id,text,site\n" + "".join(rows), encoding="utf-8")
    return tmp_path / "posts.csv"


def records(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def texts(outcome):
    return {each["text"] for each in records(outcome)}


@pytest.mark.parametrize("name", OF_FORMAT_1 + OF_FORMAT_2)
def test_every_kind_of_model_gives_the_records_of_tag(cli, posts, name):
    tagged = {each["id"]: each for each in records(cli("tag", "--model", FIXTURES / name, posts))}
    found = records(cli("suggest", "--model", FIXTURES / name, posts, "--count", 4))
    assert len({each["text"] for each in found}) == 4
    for record in found:
        assert all(record[key] == tagged[record["id"]][key] for key in ("text", "site", "words", "tags"))


def test_python_gives_the_same_and_a_smaller_count_gives_the_first(cli, posts):
    outcome = cli("suggest", "--model", MODEL, posts, "--count", 99)
    assert "Left out: 1 repeated, 1 empty" in outcome.err
    assert "only 10 could be suggested" in outcome.err
    assert "train, dev and test may be suggested" in outcome.err
    found, tagger = records(outcome), spanflow.Tagger.load(MODEL)
    assert spanflow.suggest(MODEL, posts, 3) == found[:3]
    for given in (iter([*TEXTS, None]), [text.split() for text in TEXTS], tagger.tag(TEXTS)):
        assert [each.text for each in spanflow.suggest(tagger, given, 3)] == [each["text"] for each in found[:3]]
    rows = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
    assert {each.id for each in spanflow.suggest(tagger, rows, 9, exclude=rows[2:])} == {0, 1}


def test_the_splits_of_the_models_experiment_are_left_out_from_anywhere(cli, posts, tmp_path, monkeypatch):
    workspace = Workspace(tmp_path / "work")
    model = shutil.copytree(MODEL, workspace.run("parseme").trained / "model")
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(ROOT / name, workspace.root)
    assert "dvc pull" in cli("suggest", "--model", model, posts, "--count", 99).err
    for split, sentences in SPLITS.items():
        save_sentences(workspace.data("parseme").corpus(split), sentences[:1])
    save_sentences(workspace.data("indicwg").corpus("train"), SPLITS["train"][1:2])
    unlabelled = set(TEXTS) - {split[0].text for split in SPLITS.values()}
    assert texts(cli("suggest", "--model", model, posts, "--count", 99)) == unlabelled
    monkeypatch.chdir(workspace.root)
    assert texts(cli("suggest", "--model", MODEL, posts, "--count", 99)) == unlabelled - {TEXTS[1]}


def test_outside_a_workspace_a_registered_models_hashes_and_named_files_serve(cli, posts, tmp_path):
    model = shutil.copytree(MODEL, tmp_path / "package" / "tagger")
    (model.parent / "MLmodel").touch()
    write_versioned(model.parent / "trained_on.json", {"keys": list(map(sentence_key, SPLITS["train"]))})
    write_corpus(SPLITS["dev"], tmp_path / "dev.conll")
    outcome = cli("suggest", "--model", model, posts, "--count", 99, "--exclude", "dev.conll")
    assert texts(outcome) == {each.text for each in SPLITS["test"]}
    assert spanflow.suggest(model, posts, 9, exclude=["dev.conll", "posts.csv"]) == []


def test_bad_input_is_refused_before_any_text_is_scored(cli, posts, tmp_path, monkeypatch):
    monkeypatch.setattr(spanflow.Tagger, "stream_with_logits", None)
    (tmp_path / "bad.jsonl").write_text('{"text": "a"}\n{"text": "b"}\n{"text": \n')
    for arguments, message in [
        ((posts, "--count", 0), "--count is 0"),
        (("bad.jsonl", "--count", 1, "--out", "new.jsonl"), "bad.jsonl:3: "),
        ((posts, "--count", 1, "--to", "jsonl", "--out", posts), "this is also an input"),
        ((posts, "--count", 1, "--exclude", "missing.csv"), "missing.csv"),
    ]:
        outcome = cli("suggest", "--model", MODEL, *arguments)
        assert (outcome.status, outcome.out) == (2, "")
        assert message in outcome.err
    assert {path.name for path in tmp_path.iterdir()} == {"posts.csv", "bad.jsonl"}
    with pytest.raises(InputError, match="texts holds 7"):
        spanflow.suggest(MODEL, ["a", 7], 1)
