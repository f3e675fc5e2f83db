"""Where a post's sentences end, and how many of them a model reads at once."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.corpus.posts import Passages, sentence_starts
from spanflow.corpus.words import sentence_from_text

ONE = "वह कल घर गया। "


@pytest.mark.parametrize(
    "sentences",
    [
        ["वह कल घर गया।", "तुम कब आओगे?!", "वह आ गया है.", "अब तो चलो यार ||", "kal milte hain bhai"],
        ["क्या मस्त मैच था! 😭👍🏽", "अब क्या होगा भाई"],
        ["पहली पंक्ति यह रही\n", "और दूसरी यह रही"],
        ['उसने कहा, "मैं कल आऊँगा।"', '"तुम भी आना," वह बोली।'],
        ["कल शाम डॉ. सिंह और प्रो. ए. के. एल. शर्मा से मिले।", "We met Mr. Rao of the U.S. team today."],
        ["दाम अब बढ़कर 2.5 लाख हुआ, देखो https://a.example/b?c=d पर अभी"],
        ["मुझे लगता है ... कि वह नहीं आएगा"],
        ['वह बोला "यह किसने तोड़ा?" और चुप हो गया।'],
        ["अरे वाह! क्या मैच हुआ आज। सच में 🔥"],
    ],
)
@pytest.mark.parametrize("form", ["raw", "split at spaces", "as words"])
def test_sentences_end_where_a_reader_would_end_them(sentences, form):
    post = sentence_from_text(" ".join(sentences), already_split=form == "split at spaces")
    if form == "as words" and "\n" not in post.text:
        post = post.from_words(post.words)
    found = ["".join(post.words[start:end]) for start, end in pairwise([0, *sentence_starts(post), len(post)])]
    assert found == ["".join(each.split()) for each in sentences]


def test_a_danda_needs_no_space_after_it():
    assert sentence_starts(sentence_from_text(ONE.strip() * 3)) == [5, 10]


@given(
    st.lists(st.sampled_from(["वह घर गया", "है", "डॉ", "a", " ", "\n", "।", ".", "?", '"', ")", "😭"]), max_size=40),
    st.builds(Passages, most=st.integers(1, 3), usual=st.integers(1, 3)),
    st.booleans(),
)
def test_every_word_is_in_one_passage_and_no_passage_is_empty(parts, passages, already_split):
    post = sentence_from_text("".join(parts), already_split=already_split)
    lengths = passages.lengths(post)
    assert sum(lengths) == len(post)
    assert all(lengths) or lengths == [0]


@pytest.mark.parametrize(
    ("trained_on", "post", "passages"),
    [
        ([1] * 99 + [6], 5, [1] * 5),
        ([1] * 80 + [3] * 20, 3, [3]),
        ([1] * 80 + [3] * 20, 4, [1] * 4),
        ([2, 3, 3, 6], 6, [6]),
        ([2, 3, 3, 6], 8, [3, 3, 2]),
    ],
)
def test_a_post_is_read_in_passages_like_the_training_texts(trained_on, post, passages):
    reading = Passages.like(sentence_from_text(ONE * count) for count in trained_on)
    assert reading.lengths(sentence_from_text(ONE * post)) == [5 * count for count in passages]
