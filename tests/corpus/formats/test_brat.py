import pytest

from spanflow.corpus.reading import read_corpora, read_corpus
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from tests.support.corpora import show

TEXT = "😂 चल हट\n\nहाथ नहीं आया\nआग\nबबूला\nठीक\n"
EXPECTED = ["😂 चल/B-X हट/I-X", "हाथ/B-Y नहीं/I-Y आया/I-Y", "आग/B-X बबूला/I-X", "ठीक"]


def annotations(text):
    def span(number, label, *pieces):
        places = ";".join(f"{text.index(piece)} {text.index(piece) + len(piece)}" for piece in pieces)
        return f"T{number}\t{label} {places}\t{' '.join(pieces)}\n"

    others = "R1\tPart Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes T1\tsure?\n"
    return span(2, "Y", "हाथ", "आया") + span(1, "X", "चल हट") + others + span(3, "X", "आग", "बबूला")


WINDOWS = "\ufeff" + TEXT.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("text", "counted"), [(TEXT, TEXT), (WINDOWS, WINDOWS), (WINDOWS, TEXT), (TEXT, TEXT.replace("😂", "##"))]
)
def test_spans_land_on_their_words_however_the_text_was_saved(files, text, counted):
    files.write("a.txt", text)
    assert files.read("a.ann", "\ufeff" + annotations(counted).replace("\n", "\r\n")) == EXPECTED
    assert [sentence.origin.line for sentence in files.corpus.sentences] == [1, 3, 4, 6]
    assert (files.corpus.sentences[1].spans[0].words, files.notes["no-span-line"]) == ((0, 2), 2)


def test_spans_need_their_own_text(files):
    files.refused("a.ann", "T1\tX 0 1\ta\n", None, ".txt file")
    files.refused("a.a1", "T1\tX 0 1\ta\n", None, ".txt file", "optional")
    files.write("a.txt", "ab\ncd\n")
    content = "T1\tX 0 2\tzz\nT2\tX 3 5\tcd\nwhat\n"
    files.refused("a.ann", content, 1, "a.ann:3: ")
    assert files.read("a.ann", content, skip_bad_rows=True) == ["cd/B-X"]


def test_copies_are_paired_by_their_names_and_the_text_is_an_input(files):
    paths = [files.write("1-a.ann", annotations(TEXT)), files.write("2-a.txt", TEXT)]
    corpus, text = read_corpora(paths, names=["in/a.ann", "in/a.txt"])
    assert (list(map(show, corpus.sentences)), text.sentences) == (EXPECTED, [])
    with pytest.raises(InputError, match="also an input"):
        write_corpus(corpus.sentences, paths[1], inputs=[paths[1].with_suffix(".ann")])


def test_a_folder_is_read_whole_and_its_faults_are_named_by_file(files):
    (files.folder / "sub").mkdir()
    for name, text, spans in (("a", "x y", "T1\tX 2 3\ty\n"), ("b", "", ""), ("sub/c", "z", ""), ("d", "w", None)):
        files.write(f"{name}.txt", text)
        if spans is not None:
            files.write(f"{name}.ann", spans)
    assert list(map(show, read_corpus(files.folder).sentences)) == ["x y/B-X", "z"]
    files.write("sub/c.ann", "T1\tX 0 9\tz\n")
    with pytest.raises(InputError, match=r"sub/c\.ann:1: "):
        read_corpus(files.folder)
