"""The gate on versions that learnt spans which dev does not hold."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from spanflow.corpus.formats.word_lists import Entry
from spanflow.corpus.normalise import sentence_key
from spanflow.registry.promotion import gate
from spanflow.registry.register import register
from spanflow.tagger.folder import LISTS
from spanflow.tagger.lists import WordLists
from tests.support.models import IDIOMS, tiny_fit, toy_splits, train_tiny_model
from tests.support.registry import ask, candidate

pytestmark = pytest.mark.slow

_ALL = toy_splits("slang", train=300)["train"]
_OLD = [each for each in _ALL if not {"चूना", "टाँग"} & set(each.words)]
OLD, DEV = _OLD[:50], _OLD[50:90]
NEW = [each.with_provenance(picked=True) for each in _ALL if each not in _OLD][:30]
RECIPE = {"head": "crf", "frozen": {"members": 1}, "epochs": 5, "learning_rate": 2e-2, "keep_last": 1}


def version(model, encoder, train, /, **changes):
    settings = tiny_fit(encoder, **RECIPE).model_dump(mode="json") | changes
    return candidate(model, trained_on=list(map(sentence_key, train)), settings=settings)


@pytest.fixture(scope="module")
def weeks(tmp_path_factory, tiny_encoder, migrated):
    """A registry whose champion learnt from the old sentences, and a model that learnt from the new ones too."""
    first, second = (
        train_tiny_model(tmp_path_factory.mktemp("week"), tiny_encoder, {"train": train, "dev": DEV}, **RECIPE)
        for train in (OLD, OLD + NEW)
    )
    state = shutil.copytree(migrated, tmp_path_factory.mktemp("weeks") / "state")
    register(state, version(first, tiny_encoder, OLD))
    assert ask(state, dev=DEV).promoted
    return SimpleNamespace(state=state, second=second)


@pytest.fixture
def challenged(weeks, tiny_encoder, tmp_path):
    def challenged(train=OLD + NEW, **changes):
        state = shutil.copytree(weeks.state, tmp_path / ".spanflow")
        register(state, version(weeks.second, tiny_encoder, train, **changes))
        return state

    return challenged


def test_a_version_that_dev_cannot_tell_apart_wins_on_the_new_gold(challenged):
    state = challenged()
    assert ask(state, dev=DEV, train=OLD).refused
    assert ask(state, dev=DEV, train=OLD, weak=NEW).refused
    won = ask(state, dev=DEV, train=OLD + NEW)
    assert (won.promoted, won.evidence["new_sentences"]) == (True, len(NEW))
    assert "beats version 1 on the new sentences" in won.reason
    assert "for a control that learnt none" in won.reason
    assert f"On the {len(OLD)} older ones" in won.reason


def test_corrected_sentences_are_no_evidence_but_the_stand_ins_learn_from_them(challenged, monkeypatch):
    state, corrected = challenged(), [each.with_spans(()) for each in OLD]
    assert "it learnt 0 sentences that version 1 never saw" in ask(state, dev=DEV, train=corrected).reason
    asked = []
    monkeypatch.setattr(gate, "stand_ins", lambda _, old, new, *__: asked.append((old, new)) or (new, new))
    ask(state, dev=DEV, train=corrected + NEW)
    assert asked == [(corrected, NEW)]


@pytest.mark.parametrize("changed", [{"train": OLD[10:] + NEW}, {"decoder": "argmax"}])
def test_a_version_that_changed_more_than_its_labels_is_held_against_the_champion(challenged, changed):
    assert "% for version 1" in ask(challenged(**changed), dev=DEV, train=OLD + NEW).reason


def test_the_stand_ins_answer_with_the_new_versions_lists(weeks, tiny_encoder, tmp_path, monkeypatch):
    state = shutil.copytree(weeks.state, tmp_path / ".spanflow")
    WordLists.of(Entry(" ".join(words), "INF") for words in IDIOMS).write(tmp_path)
    register(state, replace(version(weeks.second, tiny_encoder, OLD + NEW), lists=tmp_path / LISTS))
    monkeypatch.setattr(gate, "stand_ins", lambda _, __, new, *___: [[each.with_spans(()) for each in new]] * 2)
    assert "stand in for it there. They have 100.0%" in ask(state, dev=DEV, train=OLD + NEW).reason


def test_a_fine_tuned_version_is_judged_on_dev_and_told_why(challenged):
    decision = ask(challenged(frozen=None), dev=DEV, train=OLD + NEW)
    assert decision.refused
    assert "fine-tuned whole, so no quick model can stand in for it on its 30 new sentences" in decision.reason


def test_fair_sentences_that_neither_learnt_from_join_dev(challenged):
    state = challenged(OLD)
    assert ask(state, dev=DEV, train=OLD + NEW).refused
    fair = [each.with_provenance(picked=False) for each in NEW]
    assert "beats version 1 on dev. On 70 held-out sentences" in ask(state, dev=DEV, train=OLD + fair).reason


def test_a_refusal_for_want_of_the_encoder_is_not_remembered(challenged, tiny_encoder, tmp_path):
    state = challenged(encoder_pin="hash", encoder="./encoder")
    assert "No quick model could be trained" in ask(state, dev=DEV, train=OLD + NEW).reason
    shutil.copytree(tiny_encoder, tmp_path / "encoder")
    assert ask(state, dev=DEV, train=OLD + NEW).promoted
