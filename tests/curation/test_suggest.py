import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.curation import suggest
from spanflow.curation.suggest import RULE, choose, keys_of, new_texts


def scored(text, **doubts):
    """Every word is all but sure, except those named."""
    wrong = np.array([doubts.get(word, 0.001) for word in text.split()], dtype=np.float32)
    return Sentence.from_words(text.split()), np.log(np.column_stack([1 - wrong, wrong]))


def picked(texts, count):
    return [each.text for each in choose(texts, count)]


def test_doubt_counts_for_each_word_that_must_be_read():
    long = " ".join(f"w{number}" for number in range(40))
    texts = [scored("a b c"), scored(long, w1=0.4, w2=0.4), scored("d e f", e=0.4), scored("g h i", h=0.3)]
    assert picked(texts, 9) == ["d e f", "g h i", long, "a b c"]


def test_after_a_few_texts_about_one_unsure_word_another_word_has_its_turn():
    texts = [scored(f"a{number} x b{number}", x=0.5) for number in range(20)]
    assert 2 < picked([*texts, scored("e y f", y=0.3)], 21).index("e y f") < 8


def test_a_near_copy_yields_even_if_its_own_word_is_unsure():
    texts = [scored("a b c d e f g x", x=0.5), scored("a b c d e f g y", y=0.45), scored("h i j k l m n z", z=0.3)]
    assert picked(texts, 2) == [texts[0][0].text, texts[2][0].text]


def test_a_flood_of_one_template_does_not_push_the_rest_off_the_shortlist(monkeypatch):
    monkeypatch.setattr(suggest, "_SHORTLIST", 4)
    flood = (scored(f"win a big x now {number}", x=0.5) for number in range(100))
    assert picked([scored("a y b", y=0.25), *flood, scored("c z d", z=0.3)], 3) == [
        "win a big x now 0",
        "c z d",
        "a y b",
    ]


_TEXTS = st.tuples(st.lists(st.sampled_from("abcde"), min_size=1, max_size=5), st.floats(0.01, 0.5))


@given(st.lists(_TEXTS, max_size=10), st.integers(1, 12))
def test_the_lazy_choice_is_that_of_valuing_every_text_at_every_step(drawn, count):
    texts = [scored(" ".join(words), **{words[0]: doubt}) for words, doubt in drawn]
    rest, chosen, wanted = [suggest._Candidate.of(*each) for each in texts], suggest._Chosen(RULE), []
    while rest and len(wanted) < count:
        best = rest.pop(int(np.argmax([chosen.value(each) for each in rest])))
        chosen.add(best)
        wanted.append(best.sentence)
    assert list(map(id, choose(texts, count))) == list(map(id, wanted))


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        ("  bhai  क्या सीन है 2", True),
        ("Bhai, क्या सी\u200dन है 2!! ❤️", True),
        ("RT @raj_1: Bhai क्या सीन है 2 https://t.co/x1", True),
        ("Bhai क्या सीन है 3", False),
        ("Bhai क्या सेन है 2", False),
    ],
)
def test_what_counts_as_a_copy(other, is_copy):
    first, second = map(sentence_from_text, ("Bhai क्या सीन है 2", other))
    with new_texts([first, second], ()) as pool:
        assert list(pool) == ([first] if is_copy else [first, second])
    with new_texts([second], keys_of(first)) as pool:
        assert list(pool) == ([] if is_copy else [second])


def test_texts_without_letters_differ_and_what_is_left_out_is_counted():
    with new_texts(map(sentence_from_text, ["😂", "🙏", "😂", "", "\u200b"]), ()) as pool:
        assert str(pool) == "Texts to choose from: 2. Left out: 1 repeated, 2 empty"
