from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.corpus.codec import IOB2
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.tagger.emissions import decode_saved, save_scores, saved_gap_losses
from spanflow.tagger.heads.decoders import DECODERS, Scores, TagSet, decode, soft_mask
from tests.support.tags import from_tags, tags_in

GROUPS = TagSet(labels=("B", "I", "O"), one_word_spans=False)
TYPED = TagSet(labels=("B-X", "I-X", "B-Y", "I-Y", "O"))
batches = st.tuples(st.lists(st.integers(0, 4), max_size=5), st.sampled_from([GROUPS, TYPED]), st.integers(0, 9999))


def random_batch(lengths, grammar, seed):
    logits = np.random.default_rng(seed).normal(size=(sum(lengths), len(grammar.labels))).astype(np.float32)
    sentences = [Sentence.from_words(["क"] * length) for length in lengths]
    return sentences, Scores(logits, np.array(lengths, dtype=np.int64)), grammar


def certain(*sentences):
    logits = [[9 * (label == tag) for label in "BIO"] for tags in sentences for tag in tags]
    scores = Scores(np.array(logits, dtype=np.float32), np.array([len(tags) for tags in sentences]))
    return [Sentence.from_words(["क"] * len(tags)) for tags in sentences], scores


def is_valid(tags, grammar):
    iob2 = all(IOB2.allows(*pair) for pair in pairwise(("O", *tags)))
    return iob2 and (grammar.one_word_spans or all(len(span) > 1 for span in IOB2.decode(tags)))


def test_known_soft_mask():
    logits = np.array([[2, 0, -1], [0, 0.5, 1], [-1, 1, 0]], dtype=np.float32)
    masked = soft_mask(logits, np.array([1, 2]), GROUPS.iob2())
    np.testing.assert_allclose(masked, [[2, 0, -1], [0, 0.457082, 1], [-1, 0.293807, 0]], atol=1e-6)


def test_the_soft_mask_mends_a_doubtful_stray_tag_but_not_a_sure_one():
    scores = Scores(np.array([[0, 0, 4], [0, 1.5, 1], [0, 0, 4], [0, 9, 0]], dtype=np.float32), np.array([4]))
    sentences = [Sentence.from_words(["क"] * 4)]
    found = {name: "".join(tags_in(decode(sentences, scores, GROUPS, name, keep_stray=True)[0])) for name in DECODERS}
    assert found == {"argmax": "OIOI", "bio_mask": "OOOI", "viterbi": "OOBI"}


@given(batches)
def test_viterbi_finds_the_best_valid_path(batch):
    sentences, scores, grammar = random_batch(*batch)
    tagged = decode(sentences, scores, grammar, "viterbi", keep_stray=True)
    for sentence, logits in zip(tagged, np.split(scores.logits, np.cumsum(scores.lengths)), strict=False):
        worth = [dict(zip(grammar.labels, row, strict=True)) for row in logits]
        valid = (tags for tags in product(grammar.labels, repeat=len(sentence)) if is_valid(tags, grammar))
        assert tags_in(sentence) == max(valid, key=lambda tags: sum(map(dict.get, worth, tags)))


@given(batches, st.sampled_from(list(DECODERS)))
def test_what_users_get_is_valid_and_has_the_raw_tags_spans(batch, decoder):
    sentences, scores, grammar = random_batch(*batch)
    raw, mended = (decode(sentences, scores, grammar, decoder, keep_stray=keep) for keep in (True, False))
    assert [each.spans for each in raw] == [each.spans for each in mended]
    assert all(is_valid(tags_in(each), grammar) for each in mended)
    chances = np.exp(scores.logits) / np.exp(scores.logits).sum(1, keepdims=True)
    labels = [grammar.labels.index(tag) for each in mended for tag in tags_in(each)]
    own = np.split(chances[np.arange(len(labels)), labels], np.cumsum(scores.lengths))
    means = [words[list(span.words)].mean() for each, words in zip(mended, own, strict=False) for span in each.spans]
    assert [span.score for each in mended for span in each.spans] == pytest.approx(means, abs=1e-5)


@given(batches, st.sampled_from(list(DECODERS)), st.booleans())
def test_a_batch_decodes_as_its_sentences_do_alone(batch, decoder, keep_stray):
    sentences, scores, grammar = random_batch(*batch)
    alone = [
        decode([sentence], Scores(logits, np.array([len(sentence)])), grammar, decoder, keep_stray=keep_stray)[0]
        for sentence, logits in zip(sentences, np.split(scores.logits, np.cumsum(scores.lengths)), strict=False)
    ]
    assert decode(sentences, scores, grammar, decoder, keep_stray=keep_stray) == alone


@pytest.mark.parametrize(("one_word_spans", "expected"), [(False, ["OBIOO", "IO"]), (True, ["BBIOB", "IB"])])
def test_a_lone_begin_is_no_word_group(one_word_spans, expected):
    grammar = TagSet(labels=GROUPS.labels, one_word_spans=one_word_spans)
    tagged = decode(*certain("BBIOB", "IB"), grammar, "argmax", keep_stray=True)
    assert ["".join(tags_in(each)) for each in tagged] == expected


@pytest.mark.parametrize(("tags", "expected"), [("B I O", False), ("B I B", True), ("B-X I-X O", True)])
def test_only_bare_tags_with_no_one_word_span_are_word_groups(tags, expected):
    assert TagSet.of([from_tags(["क"] * 3, tags.split())]).one_word_spans is expected


def test_saved_scores_keep_a_stray_tag_and_refuse_other_sentences(tmp_path):
    sentences, scores = certain("OIO", "", "BI")
    save_scores(tmp_path, {"dev": scores}, GROUPS)
    assert ["".join(tags_in(each)) for each in decode_saved(tmp_path, "dev", sentences, "argmax")] == ["OIO", "", "BI"]
    with pytest.raises(InputError, match="other sentences"):
        decode_saved(tmp_path, "dev", sentences[::-1], "argmax")
    with pytest.raises(InputError, match="no decoder 'beam'"):
        decode_saved(tmp_path, "dev", sentences, "beam")


def test_the_loss_at_a_gap_is_that_of_joining_or_not_whatever_the_type(tmp_path):
    grammar = TagSet(labels=("B-A", "I-A", "B-Z", "I-Z", "O"))
    chances = np.array([[0.2] * 5, [0.1, 0.2, 0.1, 0.5, 0.1], [0.3, 0.1, 0.2, 0.3, 0.1], [0.2] * 5], np.float32)
    gold = [from_tags(words, tags) for words, tags in (("abc", ["B-A", "I-A", "O"]), ("", []), ("d", "O"))]
    save_scores(tmp_path, {"dev": Scores(np.log(chances) + 4, np.array([3, 0, 1]))}, grammar)
    assert saved_gap_losses(tmp_path, "dev", gold) == pytest.approx(-np.log([0.7, 0.6]), abs=1e-5)
