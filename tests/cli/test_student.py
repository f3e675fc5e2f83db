"""`export --to student`, on teachers with the tiny encoder."""

import json
import random
import re
import subprocess
import sys

import pytest

import spanflow
from spanflow.api import exporting
from spanflow.api.inputs import default_fit
from spanflow.corpus.formats.word_lists import read_word_list
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import write_corpus
from spanflow.scoring.metrics import score
from spanflow.tagger.folder import LISTS, TEACHER, Manifest, read_calibration, write_threshold
from spanflow.tagger.lists import WordLists
from spanflow.tagger.tagger import Tagger
from spanflow.training.student import recombined
from tests.support.models import tangled_splits, toy_splits, train_tiny_model

SPLITS = toy_splits("slang")
POOL = toy_splits("slang", train=260, seed=5)["train"]
WEAK = {"frozen.width": 4, "frozen.context": [], "training.epochs": 1, "training.learning_rate": 1e-7}


def write_lines(path, sentences):
    path.write_text("".join(f"{each.text}\n" for each in sentences), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("teacher"), tiny_encoder, SPLITS, frozen={}, head="crf", epochs=6)


@pytest.fixture
def teach(cli, teacher, tmp_path, monkeypatch):
    def run(*flags, model=teacher, pool=POOL, dev=SPLITS["dev"], settings=None):
        monkeypatch.setattr(exporting, "default_fit", lambda own, name: default_fit(own | (settings or {}), name))
        write_corpus(dev, tmp_path / "dev.jsonl", force=True)
        files = ("--text", write_lines(tmp_path / "pool.txt", pool), "--dev", tmp_path / "dev.jsonl")
        return cli("export", "--model", model, tmp_path / "student", "--to", "student", *files, *flags)

    return run


def test_it_learns_from_text_alone_and_runs_on_numpy_whatever_the_batch(teach, tmp_path):
    outcome = teach("--max-share", 0, "--max-loss", 5, pool=[*POOL, *SPLITS["dev"][:7]])
    assert outcome.status == 0, outcome.err
    for said in (
        "of the texts repeat a sentence of dev",
        "the text is small",
        "made up from those",
        "words a second",
        "a loss of",
    ):
        assert said in outcome.err
    folder, test = tmp_path / "student", SPLITS["test"]
    student = spanflow.Tagger.load(folder)
    assert score(test, list(student.stream(test)))["span_f1"] > 0.9
    assert student.evaluate(SPLITS["dev"]).left_out == 0
    assert not (folder / TEACHER).exists()
    texts = [each.text for each in random.Random(0).sample(POOL, 80)] + ["", "राम " * 900]
    assert student.tag(texts) == [student.tag(text)[0] for text in texts]
    command = [sys.executable, "-X", "importtime", "-m", "spanflow", "tag", "--model", folder]
    done = subprocess.run(command, input=f"{test[0].text}\n", capture_output=True, encoding="utf-8", check=True)
    assert json.loads(done.stdout)["spans"] == student.tag(test[0].text)[0]["spans"]
    assert not {"torch", "onnxruntime", "scipy"} & {line.rpartition("|")[2].strip() for line in done.stderr.split("\n")}


def test_a_weak_one_writes_nothing_or_hands_over_and_keeps_the_teachers_lists(teach, teacher, cli, tmp_path):
    model = spanflow.Tagger.load(teacher).save(tmp_path / "listed")
    (tmp_path / "words.txt").write_text("आज\n", encoding="utf-8")
    WordLists.of(read_word_list(tmp_path / "words.txt")).write(model)
    write_threshold(model, model, 0.05)
    folder, refused = tmp_path / "student", teach("--max-share", 0.1, model=model, settings=WEAK)
    assert (refused.status, "nothing was written" in refused.err, folder.exists()) == (1, True, False)
    for _ in range(2):  # the second replaces the first
        outcome = teach("--max-share", 1, "--max-loss", 65, model=model, settings=WEAK)
        assert "of the words to the teacher" in outcome.err
    loss, worst = map(float, re.search(r"a loss of (\S+) points, .* up to (\S+)\)", outcome.err).groups())
    assert 0 < loss < worst
    assert ((folder / LISTS).is_file(), read_calibration(folder).threshold) == (True, 0.05)
    student = Tagger(spanflow.Tagger.load(folder).save(tmp_path / "copy"))
    doubted = (student.doubts(POOL) > Manifest.read(folder).hands_over_above).tolist()
    found, taught = list(student.stream(POOL)), list(Tagger(model).stream(POOL))
    assert [bool(each.by_teacher) for each in found] == doubted
    assert 0 < sum(doubted) < len(POOL)
    assert all(own == theirs for own, theirs in zip(found, taught, strict=True) if own.by_teacher)
    share = sum(len(each) for each in found if each.by_teacher) / sum(map(len, POOL))
    assert f"handed {share:.1%} of the words" in cli("tag", "--model", folder, tmp_path / "pool.txt").err


def test_it_learns_spans_that_nest_and_have_gaps(teach, tiny_encoder, tmp_path):
    splits = tangled_splits()
    model = train_tiny_model(tmp_path, tiny_encoder, splits, frozen={}, head="spans", epochs=8, learning_rate=1e-2)
    pool, steps = [*splits["train"], *splits["test"]], {"training.batch_size": 8}
    outcome = teach("--max-share", 0, "--max-loss", 10, model=model, pool=pool, dev=splits["dev"], settings=steps)
    assert outcome.status == 0, outcome.err
    assert any(span.has_gap for each in Tagger(tmp_path / "student").stream(splits["dev"]) for span in each.spans)


def test_made_up_sentences_are_new_ones_of_the_texts_own_words():
    made_up = recombined([*POOL, Sentence("", ())], 200)
    assert (len(made_up), all(made_up), any(each.spans for each in made_up)) == (200, True, False)
    assert {word for each in made_up for word in each.words} <= {word for each in POOL for word in each.words}
    assert len({each.words for each in made_up} - {each.words for each in POOL}) > 150


def test_bad_requests_name_their_cause(teach, cli, teacher, tmp_path):
    for outcome, cause in (
        (teach(pool=POOL[:20]), "the text is too small"),
        (teach(pool=SPLITS["dev"]), "no sentence for the teacher to label (24 read, 24 already in the dataset"),
        (cli("export", "--model", teacher, tmp_path / "student", "--to", "student"), "--text FILE"),
        (cli("export", "--model", teacher, tmp_path / "student", "--text", "pool.txt"), "add --to student"),
    ):
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert not (tmp_path / "student").exists()
