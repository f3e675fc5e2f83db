import json
import shutil
from itertools import count

import pytest

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, SpanflowError
from spanflow.registry import ledger
from spanflow.registry.models import resolve_model
from spanflow.registry.promotion import rollback
from spanflow.registry.register import register
from spanflow.tagger.tagger import Tagger
from tests.support.registry import DEV, SPLITS, aliases, ask, before, candidate, client_of, killed_at, runs_of, tags_of
from tests.support.tags import from_tags, with_tags

pytestmark = pytest.mark.slow


def champion(state):
    return aliases(state).get("champion")


def records(state, version):
    tags = tags_of(state, version)
    return [json.loads(value) for tag, value in tags.items() if tag.startswith("spanflow.decisions.")]


def test_the_first_to_clear_the_floors_is_champion_and_a_better_one_replaces_it(three):
    low = ask(three, 1, floors={"span_f1": 0.3})
    assert (low.refused, low.champion, champion(three)) == (True, None, None)
    assert "below the floor of 0.3" in low.reason
    assert ask(three, 2, floors={"span_f1": 0.3}).promoted
    best = ask(three)
    assert (best.promoted, best.version, best.previous, champion(three)) == (True, 3, 2, 3)
    assert best.evidence["challenger"] > best.evidence["champion"]
    assert tags_of(three, 3)["spanflow.reason"] == best.reason
    assert [tags_of(three, number)["spanflow.decision"] for number in (1, 2, 3)] == ["refused", "promoted", "promoted"]


def test_spoiled_labels_are_refused_whatever_their_test_score_and_the_champion_answers(state, models):
    register(state, candidate(models.good))
    ask(state)
    register(state, candidate(models.spoiled, metrics={"dev": {"span_f1": 1}, "test": {"span_f1": 1}}))
    decision = ask(state)
    assert (decision.refused, decision.champion) == (True, 1)
    assert "does not beat version 1" in decision.reason
    (record,) = Tagger.load(resolve_model("toy", state)).tag(["राम ने आज"])
    assert [span.text for span in record.spans] == ["राम ने"]


def test_a_tie_is_refused_and_a_narrow_lead_depends_on_the_confidence(three, models):
    ask(three, 2)
    register(three, candidate(models.fair, decoder="argmax"))
    assert ask(three, 4, confidence=0.5).refused
    verbs = [sentence for sentence in DEV if "रहा" in sentence.words]
    dev = [sentence for sentence in DEV if sentence not in verbs] + verbs[:1]
    assert ask(three, 3, dev=dev, min_sentences=5).refused
    assert ask(three, 3, dev=dev, min_sentences=5, confidence=0.5).promoted


def test_what_either_was_trained_on_is_left_out(state, models):
    keys = [sentence_key(sentence) for sentence in DEV]
    register(state, candidate(models.fair, trained_on=keys[:10]))
    register(state, candidate(models.good, trained_on=keys[5:25]))
    ask(state, 1)
    few = ask(state, 2, min_sentences=16)
    assert few.refused
    assert "too few sentences" in few.reason
    assert "15 of the 40" in few.reason
    enough = ask(state, 2, dev=[*DEV, Sentence.from_words([])], min_sentences=15)
    assert (enough.promoted, enough.evidence["compared"], enough.evidence["left_out"]) == (True, 16, 25)


@pytest.mark.parametrize("dev", [[], SPLITS["train"][:20]])
def test_floors_need_unseen_sentences(three, dev):
    assert "floors can't be checked" in ask(three, dev=dev, floors={"span_f1": 0.1}).reason
    assert champion(three) is None


@pytest.mark.parametrize("metric", ["exact_match", "span_f1", "macro_f1"])
def test_no_model_is_promoted_on_a_dev_split_without_spans(three, metric):
    blank = [with_tags(sentence, "O" * len(sentence)) for sentence in DEV]
    assert "dev has no spans" in ask(three, 2, dev=blank, metric=metric, floors={metric: 0}).reason
    assert "not trained on have no spans" in ask(three, 2, dev=[*blank, SPLITS["train"][0]], metric=metric).reason
    assert champion(three) is None
    ask(three, 3)
    assert (ask(three, 2, dev=blank, metric=metric).refused, champion(three)) == (True, 3)


def test_the_sentences_that_two_models_are_compared_on_must_have_spans(state, models):
    register(state, candidate(models.good, trained_on=[sentence_key(DEV[0])]))
    register(state, candidate(models.fair))
    ask(state, 1)
    dev = [DEV[0], *(with_tags(sentence, "O" * len(sentence)) for sentence in DEV[1:])]
    assert "new to both it and version 1 have no spans" in ask(state, 2, dev=dev, metric="exact_match").reason


def test_a_model_that_finds_nothing_is_refused_however_well_it_scores(three):
    verbs = [from_tags(["जा", "रहा", "है", "।"], "BIIO")]
    dev = verbs + [Sentence.from_words(["आज", "कल", "फिर", "।"])] * 20
    decision = ask(three, 2, dev=dev, metric="exact_match", floors={"exact_match": 0.9})
    assert (decision.refused, champion(three)) == (True, None)
    assert "finds none of the 1 spans" in decision.reason


@pytest.mark.parametrize("left_to_a_person", [{"move": False}, {"manual": True}])
def test_a_version_can_be_judged_without_moving_the_champion(three, monkeypatch, left_to_a_person):
    assert str(ask(three, 2)).endswith("The champion is version 2 now; there was none.")
    held = ask(three, 3, **left_to_a_person)
    assert (held.outcome, held.moved, champion(three)) == ("held", False, 2)
    assert str(held).endswith("use `spanflow promote toy 3`. The champion is version 2.")
    assert ask(three, 1, **left_to_a_person).refused
    with monkeypatch.context() as patch:
        patch.delattr(Tagger, "load")
        assert ask(three, 3, **left_to_a_person).to_json() == held.to_json()
    asked = ask(three, 3, reinstate=True, manual=True)
    assert (asked.moved, champion(three)) == (True, 3)
    assert str(asked).endswith("The champion has changed from version 2 to version 3.")
    assert not ask(three, 3).moved


def test_the_same_question_is_answered_from_the_record(three, monkeypatch):
    ask(three, 3)
    first = ask(three, 2)
    tags = tags_of(three, 2), tags_of(three, 3)
    with monkeypatch.context() as patch:
        patch.delattr(Tagger, "load")
        assert ask(three, 2).to_json() == first.to_json()
        assert ask(three, 3).outcome == "already champion"
    assert (tags_of(three, 2), tags_of(three, 3)) == tags
    ask(three, 2, confidence=0.8)
    ask(three, 2, dev=DEV[1:])
    assert len(records(three, 2)) == 3


def test_force_is_recorded_and_the_pipeline_does_not_undo_it(three):
    ask(three, 3)
    assert ask(three, 1).refused
    assert ask(three, 1, force=True).forced
    assert tags_of(three, 1)["spanflow.decision"] == "forced"
    assert sorted(record["forced"] for record in records(three, 1)) == [False, True]
    assert (ask(three, 3).refused, champion(three)) == (True, 1)


def test_damaged_files_are_refused_even_by_force_until_they_are_restored(three, models):
    head = resolve_model("models:/toy/3", three) / "head.safetensors"
    head.unlink()
    shutil.copyfile(models.fair / head.name, head)
    assert "not the ones that were registered" in ask(three).reason
    assert ask(three, force=True).refused
    shutil.copyfile(models.good / head.name, head)
    assert ask(three).promoted


def test_a_model_that_does_not_load_is_refused(state, models, tmp_path):
    broken = shutil.copytree(models.good.parent, tmp_path / "broken") / "model"
    (broken / "model.safetensors").write_bytes(b"cut short")
    register(state, candidate(broken))
    assert "does not answer" in ask(state, force=True).reason


def test_only_force_gets_past_a_champion_whose_files_are_lost(three):
    ask(three, 2)
    shutil.rmtree(resolve_model("toy", three).parent)
    decision = ask(three, 3)
    assert decision.refused
    assert "version 2 are missing" in decision.reason
    assert "--force" in decision.reason
    assert ask(three, 3, force=True).promoted


def test_rollback_goes_down_the_history_and_only_a_person_undoes_it(three):
    with pytest.raises(SpanflowError, match="never had one"):
        rollback(three, "toy")
    for number in (1, 2, 3):
        assert ask(three, number).promoted
    assert (rollback(three, "toy").champion, champion(three)) == (2, 2)
    assert tags_of(three, 3)["spanflow.decision"] == "rolled back"
    for _ in range(2):
        assert "rolled back" in ask(three, 3).reason
    assert (len(records(three, 3)), champion(three)) == (3, 2)
    assert rollback(three, "toy").champion == 1
    with pytest.raises(SpanflowError, match="no earlier one"):
        rollback(three, "toy")
    assert ask(three, 3, reinstate=True).promoted
    assert (rollback(three, "toy").champion, champion(three)) == (1, 1)


def test_changes_made_in_mlflow_are_respected(three):
    client = client_of(three)
    for number in (1, 2, 3):
        ask(three, number)
    client.delete_run(runs_of(three, "spanflow-ledgers")[0].info.run_id)
    client.set_registered_model_alias("toy", "champion", "2")
    assert (ask(three, 3).refused, champion(three)) == (True, 2)
    assert tags_of(three, 2)["spanflow.decision"] == "set by hand"
    client.delete_model_version("toy", "3")
    assert rollback(three, "toy").champion == 1
    client.delete_model_version("toy", "1")
    assert ask(three, 2, reinstate=True).previous is None


@pytest.mark.parametrize("step", ["set_tag", "log_param", "set_registered_model_alias", "delete_tag"])
@pytest.mark.parametrize(("slow", "quick"), [(2, 3), (3, 2)])
def test_a_promotion_that_is_overtaken_leaves_the_better_champion(three, monkeypatch, step, slow, quick):
    ask(three, 1)
    before(monkeypatch, step, lambda: ask(three, quick))
    ask(three, slow)
    assert champion(three) == 3
    assert (len(records(three, 2)), len(records(three, 3))) == (1, 1)


def test_two_rollbacks_at_once_go_back_one_step(three, monkeypatch):
    for number in (1, 2, 3):
        ask(three, number)
    before(monkeypatch, "log_param", lambda: rollback(three, "toy"))
    with pytest.raises(SpanflowError, match="changed meanwhile"):
        rollback(three, "toy")
    assert champion(three) == 2


def test_a_kill_before_any_write_blocks_nobody_and_loses_no_decision(three, tmp_path):
    ask(three, 1)
    for write in count(1):
        state = shutil.copytree(three, tmp_path / str(write))
        if not killed_at(write, lambda state=state: ask(state, 3)):
            break
        ask(state, 2)
        ask(state, 3)
        assert champion(state) == 3
        assert [record["outcome"] for record in records(state, 3)] == ["promoted"]
    assert write > 5


def test_an_abandoned_flag_expires(three, monkeypatch):
    assert killed_at(3, lambda: ask(three, 3))
    assert champion(three) is None
    monkeypatch.setattr(ledger, "_ABANDONED_SECONDS", 0)
    assert (ask(three, 3).outcome, champion(three)) == ("already champion", 3)
    client_of(three).set_registered_model_alias("toy", "champion", "2")
    assert ask(three, 2).outcome == "already champion"


def test_unknown_names_and_versions(three):
    with pytest.raises(InputError, match="no version 7"):
        ask(three, 7)
    for name in ("tyo", "o'k", "a/b"):
        with pytest.raises(InputError, match="name"):
            rollback(three, name)
