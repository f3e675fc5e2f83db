import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from seqeval.scheme import BILOU, IOB1, IOB2, IOBES, Tokens

from spanflow.corpus.codec import TagScheme
from tests.support.corpora import spans
from tests.support.tags import tags_in

SCHEMES = {"iob1": IOB1, "iob2": IOB2, "bioes": IOBES, "bilou": BILOU}


def conll(*sentences):
    return "\n".join("".join(f"w\t{tag}\n" for tag in tags.split()) for tags in sentences)


def read(files, *sentences, **options):
    files.read("a.conll", conll(*sentences), **options)
    return [" ".join(tags_in(sentence)) for sentence in files.corpus.sentences]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(spans(7), st.sampled_from(list(SCHEMES)))
def test_every_scheme_reads_back(files, found, scheme):
    tags = " ".join(TagScheme(scheme).encode(found, 7))
    read(files, tags, scheme=scheme)
    assert list(files.corpus.sentences[0].spans) == found
    read(files, tags, tags)
    assert list(files.corpus.sentences[1].spans) == found


@given(spans(7, labels=("X", "Y")), st.sampled_from(["iob2", "bioes", "bilou"]))
def test_written_tags_agree_with_seqeval(found, scheme):
    entities = Tokens(TagScheme(scheme).encode(found, 7), SCHEMES[scheme]).entities
    assert [(each.start, each.end, each.tag) for each in entities] == [(s.start, s.end, s.label) for s in found]


@pytest.mark.parametrize(
    ("given_tags", "expected", "notes"),
    [
        ("I-X I-X B-X O I-Y", "B-X I-X B-X O B-Y", {"iob1": 1}),
        ("B L U O", "B I B O", {}),
        ("B-X M-X E-X", "B-X I-X I-X", {}),
        ("b-inf i-inf o", "B-INF I-INF O", {}),
        ("B-geo I-GEO", "B-geo I-geo", {"type-case": 1}),
        ("B_X I_X 0 0", "B-X I-X O O", {"zero-for-o": 2}),
        ("PER-B PER-I \u200bO", "B-PER I-PER O", {}),
    ],
)
def test_spellings_of_tags(files, given_tags, expected, notes):
    assert read(files, given_tags) == [expected]
    assert files.notes == notes


@pytest.mark.parametrize(
    ("sentences", "line", "cause", "begin", "discard"),
    [
        (["O I-X I-X"], 2, "--scheme iob1", ["O B-X I-X"], ["O O O"]),
        (["B-X I-Y"], 2, "I-Y follows B-X", ["B-X B-Y"], ["B-X O"]),
        (["I-X O I-X", "B-X"], 1, "starts the sentence", ["B-X O B-X", "B-X"], ["O O O", "B-X"]),
        (["S-X B-X I-X O"], 3, "ends with I-X", ["B-X B-X I-X O"], ["B-X O O O"]),
        (["S-X E-X"], 2, "E-X follows S-X", ["B-X B-X"], ["B-X O"]),
        (["B-X O", "B-X E-X"], 5, "BIOES", ["B-X O", "B-X I-X"], ["B-X O", "O O"]),
    ],
)
def test_invalid_gold_is_refused_unless_a_repair_is_named(files, sentences, line, cause, begin, discard):
    files.refused("a.conll", conll(*sentences), line, cause)
    assert read(files, *sentences, repair="begin") == begin
    assert read(files, *sentences, repair="discard") == discard
    assert "repaired" in files.notes


def test_a_prediction_keeps_its_stray_tags(files):
    assert read(files, "I-X O I-X I-X", role="predicted") == ["I-X O I-X I-X"]
    assert files.notes == {"invalid-prediction": 2}
    assert read(files, "I-X O I-X I-X", role="predicted", scheme="iob1") == ["B-X O B-X I-X"]


def test_numbers_need_names(files):
    files.refused("a.conll", conll("0 1 2"), 2, "--tag-names")
    files.refused("a.conll", conll("0 3"), 2, "covers 0 to 2", tag_names="O,B-X,I-X")
    assert read(files, "2 0 1", tag_names="B-X, I-X, O") == ["O B-X I-X"]


def test_types_can_be_renamed_dropped_and_merged(files):
    tags = "B-X I-X B-Y B-Z B"
    assert read(files, tags, relabel={"x": "A", "Y": "O", "Q": "A"}) == ["B-A I-A O B-Z B"]
    assert files.notes == {"unused-relabel": 1}
    assert read(files, tags, one_type="MWE", relabel={"Y": "O"}) == ["B-MWE I-MWE O B-MWE B-MWE"]
    assert read(files, tags, one_type="GROUP") == ["B I B B B"]


def test_tags_without_a_prefix(files):
    files.refused("a.conll", conll("O SLANG"), 2, "--scheme io")
    assert read(files, "SLANG SLANG O I-SLANG PER", scheme="io") == ["B-SLANG I-SLANG O B-SLANG B-PER"]
    assert files.read("a.txt", "यह O\nबकवास SLANG\nबात SLANG\n", scheme="io") == ["यह बकवास/B-SLANG बात/I-SLANG"]
    assert files.read("a.csv", "बकवास,SLANG\nहै,Other\n", scheme="io") == ["बकवास/B-SLANG है"]
    files.refused("a.conll", conll("O OTHER"), 2, "--relabel Other=O", scheme="io")
    assert read(files, "O OTHER", scheme="io", relabel={"Other": "MISC"}) == ["O B-MISC"]


def test_a_repair_passes_broken_tags_but_not_a_file_of_them(files):
    assert files.read("a.conll", "a\tB-X\nb\tB-\nc\t-NEL\nd\n", repair="discard") == ["a/B-X b c d"]
    assert files.notes == {"broken-tag": 3}
    files.refused("a.conll", conll("O SLANG"), 2, "--scheme io", repair="begin")
