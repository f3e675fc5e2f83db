import unicodedata

import pytest
from pydantic import ValidationError

from spanflow.corpus.reading import Note, read_corpus
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.corpus.splitting import complete_splits
from spanflow.errors import InputError, Origin
from spanflow.quality.findings import raise_on_errors
from spanflow.quality.validate import validate
from spanflow.settings.data import Split
from spanflow.settings.validation import Grades, Validation
from tests.support.quality import clean_splits, sentence


def failures(splits, **keys):
    return {each.check: each for each in validate(splits, Validation(**keys)) if each.grade != "info"}


def plus(split, added):
    splits = clean_splits()
    splits[split].append(sentence(added, "new.conll", 900) if isinstance(added, str) else added)
    return splits


def with_dev(sentences):
    return {**clean_splits(), "dev": sentences}


def unlabelled(split):
    splits = clean_splits()
    splits[split] = [Sentence.from_words(["खाली", str(n)], origin=Origin("new.conll", 900 + n)) for n in range(30)]
    return splits


UNCOVERED = Sentence("वह नहीं आया", ((0, 2), (8, 11)), (), Provenance(Origin("new.conll", 900)))

FAULTS = {
    "alignment": (plus("train", UNCOVERED), {}, '"नहीं" is in the text but not among the words'),
    "unknown_labels": (plus("train", "रेलवे/B-ORG"), {"labels": ["PER", "LOC"]}, "ORG (1 span) is not a known label"),
    "empty_splits": (with_dev([sentence("", "new.conll", 900)]), {}, "dev is empty"),
    "no_train_spans": (unlabelled("train"), {}, "train has 30 sentences and no span"),
    "near_copies": (plus("test", "RT राम/B-PER लाल/I-PER कल 31 बजे पटना/B-LOC गया 😂"), {}, "in dev, at dev.conll:9"),
    "leaks": (plus("test", "राम/B-PER लाल/I-PER कल 31 बजे पटना/B-LOC गया"), {}, "also in dev, at dev.conll:9"),
    "small_splits": (with_dev([sentence("सीता/B-PER आई", "new.conll", 900)]), {}, "dev has 1 sentence"),
    "empty_sentences": (plus("test", ""), {}, "no words"),
    "sentence_length": (plus("train", "हाँ " * 8), {"max_words": 7}, "8 words"),
    "span_length": (plus("train", "क/B-PER ख/I-PER ग/I-PER"), {"max_span_words": 2}, "PER span of 3 words"),
    "span_share": (unlabelled("dev"), {}, "0.0% of the words of dev"),
    "label_share": (plus("train", "सीता/B-PRE"), {}, "PRE (1 span) is 0.55% of all spans"),
    "labels_missing_from_train": (plus("test", "रेलवे/B-ORG"), {}, "ORG (1 span) is in test but not in train"),
    "conflicting_duplicates": (
        plus("train", "राम/B-PER लाल कल 1 बजे पटना/B-LOC गया"),
        {},
        "[राम]PER here, but [राम लाल]PER in the same sentence at train.conll:9",
    ),
    "inconsistent_phrases": (plus("train", "हम पटना में रहते हैं"), {}, "पटना"),
    "over_window": (plus("train", "हाँ " * 127), {}, "127 words"),
}
TESTED_ELSEWHERE = {"reading_notes", "unknown_pieces", "stripped_vowel_signs"}


def test_every_check_has_a_fault_that_fails_it():
    assert set(FAULTS) | TESTED_ELSEWHERE == set(Grades.model_fields) - {"invalid_tags"}  # the readers refuse those


def test_a_clean_corpus_has_only_its_numbers_reported(capfd):
    findings = validate(clean_splits(), Validation(labels=["PER", "LOC"]))
    assert {each.check: each.data for each in findings} == {
        "split_sizes": {
            key: {"sentences": 30, "words": 210, "spans": 60, "median_words": 7, "max_words": 7}
            for key in ("train", "dev", "test")
        },
        "label_distribution": {key: {"LOC": 30, "PER": 30} for key in ("train", "dev", "test")},
        "span_length_distribution": {"1": 90, "2": 90},
    }
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_stops_the_run_with_file_line_cause_and_key_unless_regraded(check):
    splits, keys, cause = FAULTS[check]
    off = dict.fromkeys(Grades.model_fields, "off")
    with pytest.raises(InputError) as refusal:
        raise_on_errors(validate(splits, Validation(**keys, grades={**off, check: "error"})))
    assert str(refusal.value).startswith("new.conll:900: ")
    assert cause in str(refusal.value).splitlines()[0]
    assert f"validation.grades.{check}" in str(refusal.value)
    assert failures(splits, **keys, grades={**off, check: "warning"})[check].grade == "warning"
    assert failures(splits, **keys, grades=off) == {}


def test_only_what_makes_scores_meaningless_is_an_error_by_default():
    errors = {check for check, grade in Grades() if grade == "error"}
    assert errors == {"alignment", "invalid_tags", "unknown_labels", "empty_splits", "no_train_spans", "leaks"}


def test_values_on_a_threshold_pass_and_those_past_it_fail():
    exact = {"min_words": 7, "max_words": 7, "max_span_words": 2, "min_label_share": 0.5, "max_label_share": 0.5}
    assert failures(clean_splits(), **exact, min_span_share=3 / 7, max_span_share=3 / 7) == {}
    found = failures(clean_splits(), min_words=8, max_label_share=0.49, max_span_share=0.42, min_sentences=31)
    counts = {check: finding.count for check, finding in found.items()}
    assert counts == {"sentence_length": 90, "label_share": 2, "span_share": 3, "small_splits": 3}


def test_a_split_with_no_rows_at_all_fails():
    findings = validate(with_dev([]), Validation())
    with pytest.raises(InputError, match=r"^dev is empty"):
        raise_on_errors(findings)


def test_a_leak_is_found_whatever_its_spelling_and_spacing():
    splits = plus("train", "\u095bरा/B-PER Delhi चलो!!")
    retyped = unicodedata.normalize("NFD", "\u095bरा/B-PER delhi च\u200dलो !")
    splits["test"].append(sentence(retyped, "test.conll", 500))
    found = failures(splits)
    assert set(found) == {"leaks"}
    assert found["leaks"].examples[0].origin == Origin("test.conll", 500)
    assert found["leaks"].examples[0].data == {"other": {"file": "new.conll", "line": 900}}


def test_a_repeat_within_a_split_is_no_leak_and_no_conflict():
    assert failures(plus("train", "राम/B-PER लाल/I-PER कल 1 बजे पटना/B-LOC गया")) == {}


def test_the_same_phrase_marked_at_another_place_is_a_conflict():
    splits = plus("train", "धीरे/B-PER और धीरे")
    splits["train"].append(sentence("धीरे और धीरे/B-PER"))
    assert failures(splits)["conflicting_duplicates"].count == 1


@pytest.mark.parametrize("blank", ["", "\u200b"])
def test_sentences_without_words_in_two_splits_are_one_warning(blank):
    splits = plus("train", blank)
    splits["test"].append(sentence(blank))
    assert {check: (each.grade, each.count) for check, each in failures(splits).items()} == {
        "empty_sentences": ("warning", 2)
    }


def test_every_case_is_counted_though_few_are_shown():
    train = clean_splits(size=300)["train"]
    leaks = failures({"train": train, "test": train}, examples=3)["leaks"]
    assert (leaks.count, len(leaks.examples)) == (300, 3)


@pytest.mark.parametrize("label", ["नाम", "${HOME}", "nan", "None", "1", "2020-01-01"])
def test_a_label_is_only_text(label):
    splits = {"train": [sentence(f"राम/B-{label} लाल/I-{label} आया")], "dev": [sentence(f"NaN/B-{label} null")]}
    assert failures(splits, labels=[label], min_sentences=1) == {}
    assert "unknown_labels" in failures(splits, labels=["PER"])


@pytest.mark.parametrize(
    "keys", [{"grades": {"leak": "off"}}, {"grades": {"leaks": "ignore"}}, {"min_words": 300}, {"labels": []}]
)
def test_bad_settings_are_refused(keys):
    with pytest.raises(ValidationError):
        Validation(**keys)


def test_off_survives_a_yaml_reader_that_makes_it_false():
    assert Validation(grades={"leaks": False}).grades.leaks == "off"


@pytest.mark.slow
def test_the_public_corpora_pass_with_warnings_at_most(mirror):
    indicwg = {name: read_corpus(mirror / "indicwg" / f"{name}.csv").sentences for name in ("train", "dev", "test")}
    found = failures(indicwg)
    assert {each.grade for each in found.values()} == {"warning"}
    assert [each.origin.line for each in found["empty_sentences"].examples] == [105]
    parseme = complete_splits({"train": read_corpus(mirror / "parseme-hi" / "train.cupt").sentences}, Split())
    assert set(failures(parseme)) == {"inconsistent_phrases"}


@pytest.mark.parametrize(("grade", "expected"), [("error", [("error", 4)]), ("off", [])])
def test_a_readers_note_takes_the_grade_that_is_set(grade, expected):
    note = Note("overlap", 4, Origin("a.cupt", 7), "a span is left out")
    findings = validate(clean_splits(), Validation(grades={"reading_notes": grade}), [note])
    assert [(each.grade, each.count) for each in findings if each.check == "reading_notes"] == expected
