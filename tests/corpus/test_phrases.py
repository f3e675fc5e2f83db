"""Finding a phrase in its sentence."""

import pytest


@pytest.mark.parametrize(
    ("sentence", "phrase", "expected", "notes"),
    [
        ("यह फ\u093cालतू है।", "\u095eालतू", "यह फ\u093cालतू/B-SPAN है ।", {}),
        ("यह \u095eालतू\u200c है।", " फ\u093cालतू  है", "यह \u095eालतू\u200c/B-SPAN है/I-SPAN ।", {}),
        ("Full टाइम-पास", "full टाइम - पास", "Full/B-SPAN टाइम/I-SPAN -/I-SPAN पास/I-SPAN", {}),
        ("चल हट चल हट", "चल हट", "चल/B-SPAN हट/I-SPAN चल/B-SPAN हट/I-SPAN", {"repeated-phrase": 1}),
        ("दमदार में दम", "दम", "दमदार में दम/B-SPAN", {}),
        ("वह गप हाँकता है", "गप हाँक", "वह गप/B-SPAN हाँकता/I-SPAN है", {"inside-word": 1}),
        ("झकास और बिंदास", "झकास; बिंदास", "झकास/B-SPAN और बिंदास/B-SPAN", {"several-phrases": 1}),
        ("झकास और बिंदास", "['झकास', 'बिंदास']", "झकास/B-SPAN और बिंदास/B-SPAN", {}),
        ("सज़ा की सजा", "सजा", "सज़ा की सजा/B-SPAN", {}),
        ("यह फ़ालतू है", "फालतू।", "यह फ़ालतू/B-SPAN है", {}),
        ("मुंह की खाई।", "मुँह की खाई ।", "मुंह/B-SPAN की/I-SPAN खाई/I-SPAN ।", {}),
        ("आग बबूला हुआ", "आग–बबूला", "आग/B-SPAN बबूला/I-SPAN हुआ", {}),
        ("टाइम-पास है", "टाइमपास", "टाइम/B-SPAN -/I-SPAN पास/I-SPAN है", {}),
        ("टाइमपास है", "टाइम पास", "टाइमपास/B-SPAN है", {}),
        ("यह #बकवास", "बकवास", "यह #बकवास/B-SPAN", {}),
        ("इन चमचों को", "चमच", "इन चमचों/B-SPAN को", {"inside-word": 1}),
        ("झकास 1/2 बिंदास", "झकास / बिंदास", "झकास/B-SPAN 1/2 बिंदास/B-SPAN", {"several-phrases": 1}),
        ("झकास 1/2", "झकास; 1/2", "झकास/B-SPAN 1/2/B-SPAN", {"several-phrases": 1}),
        ("अरे... यार", "अरे...यार", "अरे/B-SPAN .../I-SPAN यार/I-SPAN", {}),
        ("आस-पास है", "-", "आस - पास है", {"no-phrase": 1, "no-spans": 1}),
        ("chalo na", "N/A", "chalo na", {"no-phrase": 1, "no-spans": 1}),
        ("banana ठीक है", "NA", "banana ठीक है", {"no-phrase": 1, "no-spans": 1}),
    ],
)
def test_phrases_are_found(files, sentence, phrase, expected, notes):
    assert files.read("a.tsv", f"sentence\tphrase\n{sentence}\t{phrase}\n") == [expected]
    assert files.notes == notes


@pytest.mark.parametrize("phrase", ["नाक में दम", "रमे", "घर है", "घरमें", "र में", "घ", "है ... घर", "घर / छत"])
def test_a_phrase_that_is_not_in_its_sentence_is_refused(files, phrase):
    files.refused("a.csv", f"sentence,phrase\nघर में है,{phrase}\n", 2, "is not in its sentence")


@pytest.mark.parametrize(
    ("sentence", "phrase"),
    [("थोड़ा मसाला लाओ", "साला"), ("वह सालाना आया", "साला"), ("वह कानपुर गया", "कान"), ("वह मसाला लाया", "साला")],
)
def test_a_word_within_another_is_only_the_nearest_match(files, sentence, phrase):
    files.refused("a.csv", f"sentence,phrase\n{sentence},{phrase}\n", 2, f"the nearest is '{sentence.split()[1]}'")


@pytest.mark.parametrize(("word", "phrase"), [("कान", "का न"), ("कानून", "का न"), ("करना", "कर ना")])
def test_a_word_of_one_letter_is_not_joined_to_its_neighbour(files, word, phrase):
    files.refused("a.csv", f"sentence,phrase\nयह {word} है,{phrase}\n", 2, "is not in its sentence")


def test_a_phrase_is_found_in_words_that_came_with_their_punctuation(files):
    assert files.read("a.csv", "text,phrase\nवह पानी-पानी हुआ।,पानी पानी हुआ\n", already_split=True) == [
        "वह पानी-पानी/B-SPAN हुआ।/I-SPAN"
    ]


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ("cover", "हाथ से हाथ/B-SPAN नहीं/I-SPAN आया/I-SPAN"),
        ("split", "हाथ से हाथ/B-SPAN नहीं आया/B-SPAN"),
        ("drop", "हाथ से हाथ नहीं आया"),
    ],
)
@pytest.mark.parametrize("phrase", ["हाथ ... आया", "हाथ…आया", "हाथ . . . आया", "हाथ ... आना"])
def test_a_phrase_with_a_gap_follows_the_rule_for_gaps(files, phrase, gaps, expected):
    assert files.read("a.csv", f"text,phrase\nहाथ से हाथ नहीं आया,{phrase}\n", gaps=gaps, inflected_verbs=True) == [
        expected
    ]
    assert files.notes["gap"] == 1


@pytest.mark.parametrize(
    ("phrase", "form", "rest"),
    [
        ("नाक में दम करना", "नाक में दम कर दिया", "है"),
        ("नाक में दम करना", "नाक में दम किया", "गया"),
        ("आँखें दिखाना", "आंखें दिखाईं", "तो"),
        ("आग-बबूला होना", "आग बबूला हो गए", "थे"),
        ("टाँग अड़ाना", "टाँग अड़ाओगे", "क्या"),
        ("कान भरना", "कान भरती", "रही"),
    ],
)
def test_a_dictionary_form_is_matched_only_on_request(files, phrase, form, rest):
    content = f"text,idiom\nउसने {form} {rest},{phrase}\n"
    files.refused("a.csv", content, 2, "--inflected-verbs")
    files.read("a.csv", content, inflected_verbs=True)
    (sentence,) = files.corpus.sentences
    assert [sentence.phrase(span) for span in sentence.spans] == [form]


def test_a_word_that_only_starts_like_the_verb_is_no_form_of_it(files):
    files.refused("a.csv", "text,idiom\nकाम करोड़ का है,काम करना\n", 2, "the nearest", inflected_verbs=True)
