import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanflow.corpus.near_copies import NearCopies, leaders
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import choose_shares, complete_splits, into_folds, sample, splits_named
from spanflow.corpus.words import sentence_from_text
from spanflow.dataset.sources import SAMPLES
from spanflow.errors import InputError
from spanflow.settings.data import Split
from tests.support.tags import from_tags


def corpus(count):
    return [Sentence.from_words(["वाक्य", str(number)]) for number in range(count)]


def test_the_shares_are_a_fifth_for_test_and_a_tenth_of_the_rest_for_dev():
    splits = complete_splits({"train": corpus(5000)}, Split())
    assert {name: len(found) / 5000 for name, found in splits.items()} == pytest.approx(
        {"train": 0.72, "dev": 0.08, "test": 0.2}, abs=0.015
    )
    assert splits != complete_splits({"train": corpus(5000)}, Split(seed=2))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.randoms(use_true_random=True))
def test_more_data_in_any_order_moves_no_sentence(seed, random):
    more = corpus(260)
    random.shuffle(more)
    before, after = (complete_splits({"train": each}, Split(seed=seed)) for each in (corpus(200), more))
    assert all(set(before[name]) <= set(after[name]) for name in before)
    assert sum(map(len, after.values())) == 260


def test_two_spellings_of_a_sentence_share_a_split():
    spellings = [Sentence.from_words([word, str(n)]) for n in range(200) for word in ("\u095bरा", "\u091c\u093cरा")]
    for sentences in complete_splits({"train": spellings}, Split()).values():
        assert [each.words[1] for each in sentences[::2]] == [each.words[1] for each in sentences[1::2]]


def test_a_given_split_is_left_alone():
    splits = complete_splits({"train": corpus(100), "test": corpus(3)}, Split())
    assert (splits["test"], len(splits["train"]) + len(splits["dev"])) == (corpus(3), 100)


@given(st.integers(0, 1000), st.integers(3, 12))
def test_no_split_of_a_tiny_corpus_is_empty(seed, count):
    assert all(complete_splits({"train": corpus(count)}, Split(seed=seed)).values())


def labelled(count, every):
    return [from_tags(["वाक्य", str(n)], ["O" if n % every else "B-X", "O"]) for n in range(count)]


@pytest.mark.parametrize(("count", "every"), [(300, 1), (400, 1), (600, 3), (2000, 8)])
def test_chosen_shares_give_dev_enough_sentences_and_spans(count, every):
    given = {"train": labelled(count, every)}
    splits = complete_splits(given, choose_shares(given))
    assert len(splits["dev"]) >= 60
    assert sum(len(sentence.spans) for sentence in splits["dev"]) >= 40
    assert len(splits["test"]) >= 40
    assert len(splits["train"]) > count / 2


def test_the_usual_shares_stay_for_a_large_corpus_or_a_given_dev_split():
    assert choose_shares({"train": labelled(1500, 1)}) == Split()
    assert choose_shares({"train": labelled(100, 1), "dev": labelled(5, 1)}) == Split()


def test_a_smaller_sample_is_part_of_a_larger_one():
    small, large = sample(corpus(50), 10), sample(corpus(50), 20)
    assert (len(small), len(large)) == (10, 20)
    assert set(small) < set(large)


@pytest.mark.parametrize(
    ("name", "splits"),
    [("hi_valid", ["dev"]), ("DevSet", ["dev"]), ("TEST2", ["test"]), ("contest", []), ("train+dev", ["train", "dev"])],
)
def test_file_names_that_mention_a_split(name, splits):
    assert splits_named(name) == splits


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), st.integers(2, 6))
def test_folds_are_even_keep_copies_together_and_ignore_the_order(numbers, count):
    sentences = [Sentence.from_words([f"w{number}"] if number else []) for number in numbers]
    if len(set(numbers) - {0}) < count:
        with pytest.raises(InputError, match=f"{count} folds need"):
            into_folds(sentences, count)
        return
    folds = into_folds(sentences, count)
    texts = [{each.text for each in fold} for fold in folds]
    assert sorted(each.text for fold in folds for each in fold) == sorted(each.text for each in sentences)
    assert sum(map(len, texts)) == len(set(numbers))
    assert max(map(len, texts)) - min(map(len, texts)) <= 1
    assert all(map(any, folds))
    assert texts == [{each.text for each in fold} for fold in into_folds(sentences[::-1], count)]


POST = "आज दफ़्तर में सबने मिलकर बेचारे मोहन की टाँग खींची"


def raw(text):
    return sentence_from_text(text, None)


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        (POST, f"RT @asha_9: {POST} 😂 https://t.co/x1 #मज़ाक", True),
        (POST, POST.replace("मोहन", "सोहन"), True),
        (POST, f"अरे {POST}", True),
        ("chal hat", "RT @a: CHAL HAT!!", True),
        ("chal hat", "chal hatt", False),
        ("#chal", "#hat", False),
        ("😂", "😡", False),
        (f"{POST} 12 बार", f"{POST} 13 बार", False),
        (POST, "आज दफ़्तर में सबने मिलकर खाना खाया और घर गए", False),
    ],
)
def test_what_counts_as_a_near_copy(one, other, near):
    assert NearCopies([raw(one)]).find(raw(other)) == [0] * near


def test_retweets_and_light_edits_share_a_split_and_a_fold_in_any_order():
    posts = [each.text for each in read_corpus(SAMPLES / "slang/train.conll").sentences if len(each) > 8][:150]
    post_of = {raw(form.format(post)): post for post in posts for form in ("{}", "RT @x: {} 😂", "यार {}", "{} ना")}
    shuffled = random.Random(0).sample(list(post_of), len(post_of))
    for parts in (complete_splits({"train": shuffled}, Split()).values(), into_folds(shuffled, 5)):
        assert all(parts)
        assert sum(len({post_of[each] for each in part}) for part in parts) == len(posts) == 150


def test_what_comes_later_never_changes_a_leader():
    one, between, other = (raw(f"{POST} {ending}") for ending in ("और फिर चले गए", "", "पर वो हँसता रहा"))
    assert leaders([one, other, between]) == [one, one, one]
    assert leaders([between, one, other], ["2", "1", "1"]) == [one, one, other]


def test_sentences_from_a_template_are_split_one_by_one_and_not_all_compared(monkeypatch):
    from rapidfuzz.distance import Indel

    chance, measure, compared = random.Random(0), Indel.normalized_similarity, []
    villages = [
        raw("".join(chance.choices("कखगचजटतदनपबमरलस", k=5)) + " भारत के एक पहाड़ी ज़िले का छोटा गाँव है") for _ in range(1000)
    ]
    monkeypatch.setattr(Indel, "normalized_similarity", lambda *pair: compared.append(1) or measure(*pair))
    assert leaders(villages) == villages
    assert len(villages) < len(compared) < 120 * len(villages)
