import sys
import unicodedata

import pytest
from hypothesis import given

from spanflow.corpus.limits import MAX_LINE_CHARACTERS, MAX_SENTENCE_WORDS
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.words import locate_words, sentence_from_text, split_words
from spanflow.errors import InputError, Origin
from tests.support.corpora import TEXTS
from tests.support.tags import tags_in


def words(text):
    return [text[start:end] for start, end in split_words(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("वह गया।फिर आया॥", "वह गया । फिर आया ॥"),
        ("अरे\u200c यार, क्\u200dया?", "अरे\u200c यार , क्\u200dया ?"),
        ("\u200b\u200bकि \u200c है", "\u200b\u200bकि \u200c है"),
        ("फ\u093cालतू \u095eालतू", "फ\u093cालतू \u095eालतू"),
        ("2.2 या 9,000, ७७,००० को 9:30 बजे 1/2.", "2.2 या 9,000 , ७७,००० को 9:30 बजे 1/2 ."),
        ("#बकवास! @ram_1, # C#", "#बकवास ! @ram_1 , # C #"),
        ("(https://a.in/x?y=1&z=क), www.a.in। a.b@c.in.", "( https://a.in/x?y=1&z=क ) , www.a.in । a.b@c.in ."),
        ("वाह😂😂👨\u200d👩\u200d👧👍🏽🇮🇳🇮🇳❤️1️⃣", "वाह 😂 😂 👨\u200d👩\u200d👧 👍🏽 🇮🇳 🇮🇳 ❤️ 1️⃣"),
        ("साथ-साथ ‘हाँ’...!! don't ₹50", "साथ - साथ ‘ हाँ ’ ... !! don't ₹ 50"),
        ("ब**वास, k@mina! f*#k चू*** a$$ 5*3 **ज़ोर**", "ब**वास , k@mina ! f*#k चू*** a$$ 5 * 3 ** ज़ोर **"),
        ("क#ीना, च#तिया भो%ी क#ी*ा है#मोदी न#सच वाह!ओह", "क#ीना , च#तिया भो%ी क#ी*ा है #मोदी न #सच वाह ! ओह"),
        ("sh!t B!tch! yaar!kya hmm!ok b!", "sh!t B!tch ! yaar ! kya hmm ! ok b !"),
        ("धन्यवाद@ram है#सच wow!!nice", "धन्यवाद @ram है #सच wow !! nice"),
        ("हाँ:) :-( ;)) :D :'( <3 ^_^ -_- Note:Do जैसे:(क)", "हाँ :) :-( ;)) :D :'( <3 ^_^ -_- Note : Do जैसे : ( क )"),
        ("वाहpic.twitter.com/Ab12, t.co/x abc.com। ok.bye", "वाह pic.twitter.com/Ab12 , t.co/x abc.com । ok . bye"),
        ("बस|| और |", "बस || और |"),
        ("एक\u00a0दो\u2028तीन\tचार", "एक दो तीन चार"),
    ],
)
def test_raw_text_is_split(text, expected):
    assert words(text) == expected.split(" ")


@given(TEXTS)
def test_every_character_but_white_space_is_in_one_word(text):
    sentence = sentence_from_text(text)
    assert "".join(sentence.words) == "".join(text.split())
    assert sentence.offsets == split_words(text) == locate_words(sentence.words, text)
    assert tags_in(sentence) == ("O",) * len(sentence.words)


def test_white_space_is_what_python_calls_so():
    text = "".join(
        chr(code) for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) in "Cc Cf Zs Zl Zp"
    )
    assert "".join(words(text)) == "".join(text.split())


@given(TEXTS)
def test_split_words_split_the_same_again(text):
    assert words(" ".join(words(text))) == words(text)


def test_already_split_text_keeps_its_words():
    assert sentence_from_text(" थे,”  डॉ. ", already_split=True).offsets == ((1, 5), (7, 10))


@pytest.mark.parametrize(
    "unit", ["a", "a.", "www.", "\u200c", "a@", "1,", ".", "a*", "a!", "a-", "क", ":(", "^_", "ि़", "a.b/"]
)
def test_a_long_line_is_split_or_refused(unit):
    text = unit * ((MAX_LINE_CHARACTERS if unit == "a" else 100_000) // len(unit))
    try:
        outcome = "".join(sentence_from_text(text).words)
    except InputError as error:
        outcome = str(error)
    assert outcome == text or f"{MAX_SENTENCE_WORDS:,} words" in outcome


def test_half_an_emoji_is_refused():
    with pytest.raises(InputError, match=r"in:3: '\\ud83d' is half"):
        sentence_from_text("वाह \ud83d", Origin("in", 3))


def test_the_first_rules_stay_as_they_were():
    assert sentence_from_text("ब**वास k@mina :) t.co/x ||", rules=1).words == (
        "ब",
        "**",
        "वास",
        "k",
        "@mina",
        *":)t.",
        "co",
        *"/x||",
    )
    with pytest.raises(InputError, match="upgrade spanflow"):
        split_words("a", 99)


def test_a_long_run_of_marks_is_never_sorted_whole(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    word = "क" + "\u094d\u093c" * 40_000
    assert sorted(normalise_word(word)) == sorted(word)
    assert max(lengths) <= 64
