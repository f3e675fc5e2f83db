"""A model with word lists, under spelling tricks, and its verdict on whole texts."""

import json
import shutil

import pytest

import spanflow
from spanflow.augment.respelling import TRICKS, under
from spanflow.corpus.formats.word_lists import Entry
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.scoring.metrics import score
from spanflow.scoring.thresholds import post_scores
from spanflow.settings.model import Flag
from spanflow.tagger.calibrating import choose_flag_threshold
from spanflow.tagger.folder import write_threshold, write_unlearnt
from spanflow.tagger.lists import WordLists
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.tagger import Tagger
from tests.support.models import IDIOMS, toy_splits, train_tiny_model

SPLITS = toy_splits("slang", train=160, dev=60)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("slang"), tiny_encoder, SPLITS, frozen={}, epochs=6)


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


def marked(record):
    return [(span.text, span.label, span.get("found_by")) for span in record.spans]


@pytest.mark.parametrize("trick", TRICKS)
def test_a_model_that_never_saw_a_trick_sees_through_it(trained, trick):
    tagger, gold = Tagger(trained), SPLITS["test"]
    respelt = list(under(trick, gold))
    found = list(tagger.stream(respelt))
    assert [each.text for each in found] == [each.text for each in respelt]
    assert score(respelt, found)["span_recall"] >= 0.8 * score(gold, list(tagger.stream(gold)))["span_recall"] > 0.6


def test_a_model_of_an_earlier_release_reads_words_as_they_stand(model):
    assert marked(Tagger(model).tag("आज चू.ना ल.गा.या ।")[0]) == [("चू.ना ल.गा.या", "INF", None)]
    stored = json.dumps(json.loads((model / SPELLINGS).read_text()), ensure_ascii=False)
    assert not any(word in stored for idiom in IDIOMS for word in idiom)
    (model / SPELLINGS).unlink()
    assert ("चू.ना ल.गा.या", "INF", None) not in marked(Tagger(model).tag("आज चू.ना ल.गा.या ।")[0])


def test_lists_overrule_the_model_and_its_verdict_in_every_form_of_it(model, tmp_path):
    texts = ["आज हवा हवाई राम ।", "आज चूना लगाया राम ।", "आज किताब राम ।"]
    assert [each.flagged for each in Tagger(model).tag(texts)] == [True, True, False]
    WordLists.of([Entry("किताब", "BOOK")], [Entry("हवा हवाई")]).write(model)
    spanflow.export(model, tmp_path / "fast", dev=SPLITS["dev"], max_loss=100)
    for folder in (model, tmp_path / "fast", spanflow.Tagger.load(model).save(tmp_path / "saved")):
        safe, own, listed = Tagger(folder).tag(texts)
        assert (marked(safe), safe.flagged) == ([], False)
        assert (marked(own), own.flagged) == ([("चूना लगाया", "INF", "model")], True)
        assert (marked(listed), listed.text_score, listed.flagged) == ([("किताब", "BOOK", "list")], 1, True)


def test_a_list_alone_is_a_model_and_tag_can_write_only_what_it_flags(tmp_path, cli):
    write_unlearnt(tmp_path / "model")
    WordLists.of([Entry("कमीना")]).write(tmp_path / "model")
    assert cli("export", "--model", tmp_path / "model", tmp_path / "copy").status == 0
    (tmp_path / "in.txt").write_text("नमस्ते\n\nतू kameena है\n")
    done = [
        cli("tag", "--model", tmp_path / "copy", tmp_path / "in.txt", *more)
        for more in ([], ["--only-flagged", "--to", "csv"])
    ]
    every, flagged = (each.out.splitlines() for each in done)
    assert [each.err for each in done] == ["", "1 of the 3 texts are flagged\n"]
    assert [(row["text_score"], row["flagged"]) for row in map(json.loads, every)] == [
        (0, False),
        (0, False),
        (1, True),
    ]
    assert len(flagged) == 2
    assert ",text_score,flagged" in flagged[0]
    assert "B-SPAN" in flagged[1]


@pytest.mark.parametrize("wanted", [Flag(recall=0.5), Flag(recall=1), Flag(precision=1)])
def test_the_threshold_for_flagging_gives_on_dev_what_was_wanted(model, wanted):
    dev = SPLITS["dev"]
    write_threshold(model, model, 0, choose_flag_threshold(dev, list(Tagger(model).stream(dev)), wanted))
    scores = post_scores(dev, list(Tagger(model).stream(dev)))
    assert (wanted.recall or 0) <= scores["post_recall"] <= (wanted.recall or 1) + 0.2
    assert scores["post_precision"] >= (wanted.precision or 0)


def test_evaluate_scores_posts_and_a_stage_file_keeps_verdicts(trained, tmp_path):
    tagger, gold = spanflow.Tagger.load(trained), SPLITS["test"]
    scores, found = tagger.evaluate(gold), list(tagger.stream(gold))
    assert scores.gold_posts == sum(bool(each.spans) for each in gold)
    assert scores.flagged_posts == sum(each.flagged for each in found)
    assert scores.post_f1 > 0.9 > 0.15 > scores.post_calibration_error
    save_sentences(tmp_path / "a.jsonl", found)
    assert post_scores(gold, load_sentences(tmp_path / "a.jsonl"))["post_f1"] == scores.post_f1
