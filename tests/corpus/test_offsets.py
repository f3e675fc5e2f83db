import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spanflow.corpus.record import to_record
from spanflow.corpus.words import split_words
from tests.support.corpora import TEXTS, lines


def offsets(text, *spans):
    return lines({"text": text, "label": list(spans)})


def test_offsets_inside_a_word_are_widened_and_white_space_is_ignored(files):
    assert files.read("a.jsonl", offsets("ab cd ef gh", [1, 4, "X"], [8, 11, "Y"])) == ["ab/B-X cd/I-X ef gh/B-Y"]
    assert files.notes == {"inside-word": 1}


def test_overlapping_spans_are_kept_and_the_longest_then_the_first_is_in_the_flat_view(files):
    spans = [[0, 1, "S"], [4, 9, "Y"], [0, 5, "X"], [0, 5, "X"], [8, 9, "Z"]]
    assert files.read("a.jsonl", offsets("a b c d e", *spans)) == ["a/B-X b/I-X c/I-X d e/B-Z"]
    assert [span.label for span in files.corpus.sentences[0].spans] == ["S", "X", "Y", "Z"]
    assert not files.notes


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ([0, 9, "X"], "not within"),
        ([-1, 2, "X"], "not within"),
        ([2, 2, "X"], "empty"),
        ([2, 3, "X"], "holds no word"),
        ([0.5, 2, "X"], "no span"),
        ({"start": 0, "end": 2, "text": "cd"}, "the span says 'cd'"),
        ([0, 2, 7], "--tag-names"),
    ],
)
def test_impossible_spans_are_refused(files, span, cause):
    files.refused("a.jsonl", offsets("ab cd", span), 1, cause)


def test_offsets_around_emoji(files):
    text, expected = "😂😂 क्या बकवास है", ["😂 😂 क्या बकवास/B-X है"]
    assert files.read("a.jsonl", offsets(text, [8, 13, "X"])) == expected
    assert files.notes == {}
    assert files.read("a.jsonl", offsets(text, [10, 15, "X"])) == expected
    assert files.notes == {"utf-16-offsets": 1}
    files.refused("a.jsonl", offsets(text, [11, 12, "X"]), 1, "--offsets utf-16")


def test_offsets_that_fit_both_counts_go_by_the_quote_or_the_option(files):
    text = "😂😂 a b c"
    assert files.read("a.jsonl", offsets(text, [5, 6, "X"])) == ["😂 😂 a b/B-X c"]
    assert files.notes == {"either-offsets": 1}
    assert files.read("a.jsonl", offsets(text, [5, 6, "X"]), offsets="utf-16") == ["😂 😂 a/B-X b c"]
    assert files.read("a.jsonl", offsets(text, {"start": 5, "end": 6, "text": "a"})) == ["😂 😂 a/B-SPAN b c"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(TEXTS.filter(str.split), st.data(), st.sampled_from(["code-points", "utf-16"]))
def test_a_span_of_any_text_comes_back_with_its_offsets(files, text, data, unit):
    places = split_words(text)
    first = data.draw(st.integers(0, len(places) - 1))
    start, end = places[first][0], data.draw(st.sampled_from(places[first:]))[1]
    counted = [len(text[:at].encode("utf-16-le")) // 2 if unit == "utf-16" else at for at in (start, end)]
    files.read("a.jsonl", offsets(text, [*counted, "X"]), offsets=unit)
    record = to_record(files.corpus.sentences[0])
    assert record.text == text
    assert record.spans == [{"start": start, "end": end, "label": "X", "text": text[start:end]}]


@pytest.mark.parametrize("span", [[4, 6, "X"], {"start": 4, "end": 6, "label": "X", "text": "cd"}])
def test_offsets_that_count_crlf_as_one_land_on_their_words(files, span):
    assert files.read("a.jsonl", offsets("a\r\nb\r\ncd e", span)) == ["a b cd/B-X e"]
    assert files.notes == {"crlf-offsets": 1}


def test_offsets_that_count_both_an_emoji_and_crlf_as_a_browser_does(files):
    assert files.read("a.jsonl", offsets("😂😂😂\r\nabc def", [7, 10, "X"])) == ["😂 😂 😂 abc/B-X def"]
    assert files.read("a.jsonl", offsets("ab\r\ncd", [4, 6, "X"])) == ["ab cd/B-X"]


def test_offsets_that_count_words_are_refused_until_the_option_says_so(files):
    content = offsets("यह तो ठीक", [0, 2, "X"]) + offsets("यह फिल्म, बकवास है यार", [2, 3, "X"])
    files.refused("a.jsonl", content, 2, "--offsets words", skip_bad_rows=True)
    assert files.read("a.jsonl", content, offsets="words") == ["यह/B-X तो/I-X ठीक", "यह फिल्म, बकवास/B-X है यार"]
    tokens = lines({"tokens": ["a", "b", "c"], "spans": [[1, 2, "X"]]})
    files.refused("a.jsonl", tokens, 1, "--offsets words")
    assert files.read("a.jsonl", tokens, offsets="words-inclusive") == ["a b/B-X c/I-X"]


def test_lists_of_character_indices(files):
    content = 'text,spans\nab cd ef gh,"[0, 1, 2, 3, 4, 9, 10]"\nab,[]\n'
    expected = ["ab/B-SPAN cd/I-SPAN ef gh/B-SPAN", "ab"]
    assert files.read("a.csv", content) == expected
    assert files.read("a.csv", content.replace("spans", "rude"), tag_column="rude") == expected
    files.refused("a.csv", 'text,spans\nab cdef gh,"[3, 7]"\n', 2, "[[start, end]]")
    files.refused("a.csv", 'text,spans\nab cdef gh,"[0, 1, 0]"\n', 2, "--tag-names")
