import pytest

from spanflow.corpus.groups import grouped_line, grouped_pair
from spanflow.corpus.words import sentence_from_text
from spanflow.errors import InputError
from tests.support.tags import from_tags, with_tags

HEADER = "Input Sentence,Output Sentence\n"


def test_the_input_keeps_its_words_and_spacing(files):
    assert files.read("a.csv", HEADER + " डॉ. ने\u00a0कहा।  हाँ ,डॉ.__ने कहा। हाँ\n") == ["डॉ./B ने/I कहा। हाँ"]
    assert grouped_pair(files.corpus.sentences[0]) == (" डॉ. ने\u00a0कहा।  हाँ ", " डॉ.__ने\u00a0कहा।  हाँ ")


def test_raw_text_keeps_its_words_apart(files):
    sentence = with_tags(sentence_from_text("खा लिया, यार।"), ["B", "I", "O", "O", "O"])
    assert grouped_pair(sentence) == ("खा लिया, यार।", "खा__लिया , यार ।")
    files.read("a.tsv", "input\toutput\n" + "\t".join(grouped_pair(sentence)))
    assert files.corpus.sentences == [sentence]


def test_words_with_underscores_survive_beside_their_input(files):
    assert files.read("a.csv", HEADER + "a_ _b c__d _,a____b c__d___\n") == ["a_/B _b/I c__d/B _/I"]


@pytest.mark.parametrize(("words", "name"), [(["a_", "b"], "a_"), (["a", "_b"], "_b"), (["a__b", "c"], "a__b")])
def test_alone_they_are_refused_by_name(words, name):
    with pytest.raises(InputError, match=f"'{name}'"):
        grouped_line(from_tags(words, ["B", "I"]))


def test_underscores_that_touch_no_join_survive_alone(files):
    sentence = from_tags(["_a_b", "c_", "____"], ["B", "I", "O"])
    files.read("a.txt", grouped_line(sentence))
    assert files.corpus.sentences == [sentence]


def test_ambiguous_joins_are_refused(files):
    files.refused("a.txt", "a__b\nc___d\n", 2, "'c___d' is ambiguous")


@pytest.mark.parametrize(
    ("output", "cause"), [("a__b", "word 3 is 'c'"), ("a__b c d", "'d' in the output"), ("ab c", "'ab'"), ("", "empty")]
)
def test_other_words_are_an_error_in_gold_and_a_miss_in_a_prediction(files, output, cause):
    files.refused("a.csv", f"{HEADER}a b c,{output}\n", 2, cause)
    files.read("a.csv", f"{HEADER}a b c,{output}\n", "predicted")
    assert files.corpus.sentences[0].words == tuple(output.replace("__", " ").split())
    assert files.read("a.csv", f"{HEADER}a b c,{output}\n", "text") == ["a b c"]


def test_an_output_in_another_unicode_form_is_read_into_the_input(files):
    assert files.read("a.csv", HEADER + "\u095eन का,फ\u093cन__का\n") == ["\u095eन/B का/I"]
    assert files.notes == {"unicode-form": 1}
