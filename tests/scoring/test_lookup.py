from hypothesis import given
from hypothesis import strategies as st

from spanflow.corpus.sentence import Sentence
from spanflow.scoring.lookup import Lookup, lookup_lines, lookup_warning
from spanflow.scoring.metrics import score
from tests.support.scoring import tagged
from tests.support.tags import from_tags, tags_in, with_tags

TRAIN = [tagged("B-X I-X O", "चूना लगाया है"), tagged("B-X I-X I-X", "नौ दो ग्यारह")]
GOLD = [tagged("O B-X I-X", "उसने चूना लगाया"), tagged("B-X I-X", "टाँग खींची"), tagged("B-X I-X", "हवा हवाई")]


def scores_of(predicted):
    return {"dev": score(GOLD, predicted) | Lookup(TRAIN).compare(GOLD, predicted)}


def phrase(words):
    return from_tags(words, ["B"] + ["I"] * (len(words) - 1))


@given(st.lists(st.text("ab", min_size=1, max_size=5), max_size=6), st.text("abc", max_size=20))
def test_it_marks_the_longest_phrase_at_each_word_from_the_left(phrases, text):
    wanted = []
    while len(wanted) < len(text):
        length = max((len(each) for each in phrases if text.startswith(each, len(wanted))), default=0)
        wanted += ["B"] + ["I"] * (length - 1) if length else ["O"]
    assert tags_in(Lookup(phrase(list(each)) for each in phrases).tag(Sentence.from_words(list(text)))) == tuple(wanted)


def test_a_phrase_gets_its_usual_label_in_any_unicode_form():
    train = [tagged(f"B-{label}", "\u095bरा") for label in "ABB"]
    assert tags_in(Lookup(train).tag(tagged("O", "ज\u093cरा"))) == ("B-B",)


def test_a_long_span_that_nearly_matches_everywhere_takes_few_steps():
    class Counted(list):
        reads = 0

        def __getitem__(self, node):
            Counted.reads += 1
            return super().__getitem__(node)

    lookup = Lookup([phrase(["a"] * 300 + ["b"]), phrase(["b"] + ["a"] * 300)])
    lookup._endings = Counted(lookup._endings)
    assert not lookup.tag(Sentence.from_words(["a"] * 1000)).spans
    assert Counted.reads < 10 * 1000


def test_recall_is_the_models_on_seen_and_unseen_spans():
    scores = scores_of([with_tags(GOLD[0], "OOO"), GOLD[1], GOLD[2]])
    wanted = {"lookup_span_f1": 0.5, "seen_spans": 1, "seen_recall": 0, "unseen_spans": 2, "unseen_recall": 1}
    assert wanted.items() <= scores["dev"].items()
    assert lookup_lines(scores, "span_f1") == [
        "On dev, span F1 is 80.0%, and 50.0% for a lookup of the training spans. "
        "Recall on spans seen in training: 0.0% of 1; on unseen ones: 100.0% of 2."
    ]


def test_there_is_a_warning_only_when_the_lookup_is_ahead():
    nothing = [with_tags(sentence, "O" * len(sentence)) for sentence in GOLD]
    assert "beats this model in span F1 on dev (50.0% against 0.0%)" in lookup_lines(scores_of(nothing), "span_f1")[-1]
    assert lookup_warning(scores_of([GOLD[0], *nothing[1:]]), "span_f1") is None
    assert lookup_lines({"dev": score(GOLD, nothing)}, "span_f1") == []
