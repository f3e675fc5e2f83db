import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from anyascii import anyascii
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import spanflow
from spanflow.corpus.words import sentence_from_text
from spanflow.curation.drift.check import Sample
from spanflow.curation.drift.rising import rising
from spanflow.curation.drift.signals import RULES, judge
from spanflow.errors import InputError
from spanflow.tagger.profile.observations import Observation, Vocabulary, runs_of
from spanflow.tagger.profile.summary import PROFILE, Moments, Profile
from tests.conftest import ROOT
from tests.support.corpora import TEXTS
from tests.support.models import NOUNS, toy_splits, train_tiny_model
from tests.support.serving import MODEL as EARLIER_MODEL

SPLITS = toy_splits(train=120, dev=40, test=200)
TRAIN, DEV, USUAL = ([each.text for each in SPLITS[name]] for name in ("train", "dev", "test"))
SLANG = "सीन ऑन झक्कास"


@pytest.fixture(scope="module", params=[{}, None], ids=["frozen", "fine-tuned"])
def model(request, tmp_path_factory, tiny_encoder):
    splits = SPLITS | {"test": SPLITS["test"][:2]}
    return train_tiny_model(tmp_path_factory.mktemp("model"), tiny_encoder, splits, frozen=request.param, epochs=2)


def moved(found):
    return {name for name, signal in found.signals.items() if signal.drifted}


def test_held_out_and_training_text_are_no_drift_but_a_quarter_in_another_script_is(model, tmp_path):
    tagger = spanflow.Tagger.load(spanflow.Tagger.load(model).save(tmp_path / "saved"))
    usual = spanflow.drift(tagger, USUAL)
    assert (usual.drifted, list(usual.signals), usual.script) == (False, list(RULES), "Devanagari")
    assert not spanflow.drift(tagger, TRAIN).drifted
    mixed = [*USUAL[:150], *map(anyascii, USUAL[150:])]
    found = spanflow.drift(tagger, mixed)
    assert found.drifted
    assert moved(found) >= {"unknown_words", "script", "states"}
    assert (found.signals.script.training, found.signals.script.new) == (0, 0.25)
    assert not spanflow.drift(tagger, mixed, threshold=found.score).drifted


def test_training_and_tagging_measure_a_text_alike(model):
    found = spanflow.drift(model, DEV)
    for name in ("span_rate", "confidence"):
        assert found.signals[name].new == pytest.approx(found.signals[name].training, abs=2e-4)
    tagger, profile = spanflow.Tagger.load(model), Profile.read(model)
    seen = [Observation.of(sentence, states) for sentence, _, states in tagger.stream_with_states(SPLITS["dev"])]
    assert profile.measure(seen)["states"].mean(0) == pytest.approx(profile.moments["states"]["dev"].mean, abs=0.02)


def test_the_command_lists_what_rises_with_its_lines_and_counts_repeats_once(model, cli, tmp_path):
    rows = [*USUAL[:60], *(f"{text} {SLANG} \x1b[2J" for text in USUAL[60:100]), "", "12", *[USUAL[0]] * 50]
    path = tmp_path / "posts.csv"
    path.write_text("id,text\n" + "".join(f"{number},{row}\n" for number, row in enumerate(rows)))
    found = json.loads(cli("drift", "--model", model, path, "--json").out)
    assert [found[key] for key in ("drifted", "texts", "compared")] == [True, 152, 100]
    assert {each["text"] for each in found["rising_words"]} >= set(SLANG.split())
    phrase = found["rising_phrases"][0]
    assert [phrase[key] for key in ("text", "new", "texts")] == [SLANG, True, 40]
    assert [rows[each["line"] - 2] for each in phrase["examples"]] == [each["text"] for each in phrase["examples"]]
    shown = cli("drift", "--model", model, path)
    assert (shown.status, "\x1b" in shown.out) == (0, False)
    assert f"{SLANG}: in 40 of 100 texts (40.0%), new" in shown.out
    assert shown.out.splitlines()[-1].startswith("Drifted: unknown words")


def test_a_profile_holds_no_text(model):
    stored = (model / PROFILE).read_bytes()
    assert not any(form in stored for noun in NOUNS for form in (noun.encode(), json.dumps(noun)[1:-1].encode()))


def test_a_model_with_no_profile_takes_a_reference(cli, tmp_path):
    (tmp_path / "new.txt").write_text("\n".join(USUAL))
    refused = cli("drift", "--model", EARLIER_MODEL, tmp_path / "new.txt")
    assert (refused.status, "--reference FILE" in refused.err) == (2, True)
    assert not spanflow.drift(EARLIER_MODEL, tmp_path / "new.txt", reference=TRAIN).drifted
    found = spanflow.drift(EARLIER_MODEL, map(anyascii, USUAL[:10]), reference=TRAIN)
    assert (found.drifted, "confidence" in found.signals) == (True, False)
    assert not spanflow.drift(EARLIER_MODEL, ["one text"], reference=TRAIN).drifted


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        (["", "12 ।"], {"reference": TRAIN[:9]}, "has no words"),
        (USUAL, {"reference": TRAIN[:2] * 9}, "needs 5 different texts with words, but has 2"),
        (USUAL, {"threshold": float("nan")}, "the threshold is nan"),
    ],
)
def test_bad_input_is_named(texts, options, cause):
    with pytest.raises(InputError, match=cause):
        spanflow.drift(EARLIER_MODEL, texts, **options)


def test_a_damaged_or_later_profile_stops_drift_but_not_tagging(tmp_path):
    model = shutil.copytree(ROOT / "tests/fixtures/models-format-3/spans", tmp_path / "model")
    save_file({}, model / PROFILE, {"profile": '{"format": 2}'})
    with pytest.raises(InputError, match=f"{PROFILE}: format 2 is from a later release"):
        spanflow.drift(model, USUAL)
    (model / PROFILE).write_bytes(b"half")
    with pytest.raises(InputError, match=f"{PROFILE}: this file is damaged"):
        spanflow.drift(model, USUAL)
    assert spanflow.Tagger.load(model).tag(USUAL[0])[0].text == USUAL[0]


def test_an_earlier_model_is_refused_with_a_damaged_profile_since_that_decides_how_it_cuts_posts(tmp_path):
    model = shutil.copytree(EARLIER_MODEL, tmp_path / "model")
    (model / PROFILE).write_bytes(b"half")
    with pytest.raises(InputError, match=f"{PROFILE}: this file is damaged"):
        spanflow.Tagger.load(model)


def test_a_stored_profile_of_the_first_format_still_knows_its_text(tmp_path):
    model = shutil.copytree(EARLIER_MODEL, tmp_path / "model")
    shutil.copy(ROOT / "tests/fixtures/profile-1" / PROFILE, model)
    found = spanflow.drift(model, USUAL)
    assert (found.drifted, found.signals.unknown_words.new, list(found.signals)) == (False, 0, list(RULES))


def test_text_with_no_words_makes_an_empty_profile(tmp_path):
    Profile.of([], []).write(tmp_path)
    profile = Profile.read(tmp_path)
    assert (profile.moments, profile.vocabulary.count(["घर"]).tolist()) == ({}, [0])


def verdict(signal, new, **parts):
    moments = {signal: {name: Moments.of(values) for name, values in parts.items()}}
    return judge(replace(Profile.of([], []), moments=moments), {signal: new}).drifted


@pytest.mark.parametrize("size", [5, 20, 200])
def test_chance_seldom_raises_an_alarm_even_on_a_rare_trait(size):
    chance = np.random.default_rng(0)

    def rare(count):
        return (chance.random((count, 1)) < 0.03) * 1.0

    def states(count):
        return chance.standard_t(5, (count, 8)) * np.arange(1, 9)

    for signal, draw in (("script", rare), ("states", states)):
        assert sum(verdict(signal, draw(size), train=draw(300), dev=draw(40)) for _ in range(200)) <= 4


def test_a_trivial_change_in_a_huge_batch_is_no_drift():
    train, new = np.random.default_rng(0).normal(size=(2, 100_000, 1))
    assert [verdict("unknown_words", new + shift, train=train) for shift in (0.1, 0.3, -0.3)] == [False, True, False]


def test_where_train_and_dev_differ_any_mix_of_them_is_usual():
    train, dev, new = np.random.default_rng(0).normal(size=(3, 300, 1))
    found = [verdict("length", new + shift, train=train, dev=dev + 3) for shift in (-1, 0, 1.5, 3, 4)]
    assert found == [True, False, False, False, True]


def test_where_the_splits_have_their_own_topics_a_topic_that_is_no_further_off_is_usual():
    train, dev, new = np.random.default_rng(0).normal(size=(3, 300, 8))
    one, other = np.eye(8)[:2]
    assert verdict("states", new + other, train=train, dev=dev)
    assert [verdict("states", new + far * other, train=train, dev=dev + 2 * one) for far in (1, 3)] == [False, True]


def test_words_are_the_same_however_they_were_typed_or_split():
    assert runs_of("ज़रा,  WOW😂 ब**वास 12 @me http://a.in/b है।") == [["ज\u093cरा"], ["wow", "😂", "ब**वास"], ["है"]]
    assert runs_of("\u095bरा-सा\u200c।") == runs_of("ज\u093cरा - सा ।")


@settings(max_examples=40)
@given(st.lists(TEXTS, max_size=6))
def test_no_word_of_the_training_text_is_missed(texts):
    vocabulary, words = Vocabulary.of(texts), [{word for run in runs_of(text) for word in run} for text in texts]
    for word in set().union(*words):
        assert vocabulary.count([word])[0] >= sum(word in each for each in words)


def test_a_pair_of_one_text_is_not_kept_and_a_new_phrase_of_known_words_rises():
    vocabulary = Vocabulary.of(["नौ घर", "दो घर", "ग्यारह घर", "एक निजी बात", *TRAIN])
    assert vocabulary.count(["निजी", "निजी बात"]).tolist() == [1, 0]
    texts = [*USUAL[:80], *(f"{text} नौ दो ग्यारह" for text in USUAL[80:100])]
    _, phrases = rising(list(map(sentence_from_text, texts)), vocabulary)
    assert [(each.text, each.texts) for each in phrases if "दो" in each.text.split()] == [("नौ दो ग्यारह", 20)]


@pytest.mark.parametrize("limit", [("MOST_TEXTS", 30), ("MOST_CHARACTERS", 900)])
def test_a_sample_is_bounded_and_the_same_in_any_order_or_parts(limit, monkeypatch):
    everything = Sample(SPLITS["test"]).sentences()
    monkeypatch.setattr(f"spanflow.curation.drift.check.{limit[0]}", limit[1])
    whole, shuffled = Sample(SPLITS["test"]).sentences(), random.Random(0).sample(SPLITS["test"] * 2, 400)
    merged = Sample(shuffled[:150])
    merged.merge(Sample(shuffled[150:]))
    assert 10 < len(whole) <= 30
    assert whole == merged.sentences() == everything[: len(whole)]
