import pytest

from spanflow.corpus.columns import read_columns

EXPECTED = ["चल/B-X हट/I-X", "ठीक"]


@pytest.mark.parametrize("name", ["a.conll", "a.txt", "a.TSV", "train"])
@pytest.mark.parametrize(
    "content",
    [
        "चल\tB-X\nहट\tI-X\n\nठीक\tO\n",
        "चल   B-X \r\nहट I-X\r\n \r\nठीक O",
        "चल\tB-X\r\r\nहट\tI-X\r\r\n\r\r\nठीक\tO\r\r\n",
        "चल\tB-X\t\rहट\tI-X\t\r\t\t\rठीक\tO\t\r",
        "Word\tTag\nचल\tB-X\nहट\tI-X\n\nठीक\tO\n",
        "NER\tPOS\tTOKEN\nB-X\tV\tचल\nI-X\tV\tहट\n\nO\tJ\tठीक\n",
        "-DOCSTART- -X- O\nचल -X- _ B-X\nहट -X- _ I-X\n\nठीक -X- _ O\n",
        "# id 7f\tdomain=hi\nचल _ _ B-X\nहट _ _ I-X\n\n# a remark\n# text = I am O\nठीक _ _ O\n",
        "1\tचल\tB-X\n2\tहट\tI-X\n\n1\tठीक\tO\n",
        "#\thttp://a.in/b\t[2009-10-17]\t\n1\tचल\tB-X\tO\n2\tहट\tI-X\tO\n\n#\tB\n1\tठीक\tO\tO\n",
        "चल|V|B-X हट|V|I-X\nठीक|J|O\n",
        "-DOCSTART-/O\n\nचल/B-X हट/I-X\n\nठीक/O\n",
        "sent_id\tword\ttag\n1\tचल\tB-X\n1\tहट\tI-X\n2\tठीक\tO\n",
        "# exported today\nid\tword\ttag\n1\tचल\tB-X\n1\tहट\tI-X\n2\tठीक\tO\n",
    ],
)
def test_forms_of_a_word_per_line(files, name, content):
    assert files.read(name, content) == EXPECTED
    assert files.read(name, content, "text") == ["चल हट", "ठीक"]


def test_columns_can_be_chosen(files):
    content = "V चल B-X B-NP\nV हट I-X B-NP\n\nJ ठीक O B-NP\n"
    assert files.read("a.conll", content, word_column=2, tag_column=-2) == EXPECTED
    assert (
        files.read("a.conll", "My corpus\np w x y\n" + content, word_column="w", tag_column="x", header_line=2)
        == EXPECTED
    )
    files.refused("a.conll", content, 1, "--tag-column is 9", tag_column=9)


@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
def test_quotes_and_hashes_are_words(files, name):
    content = '"मैं\tO\n"\tO\n"हाँ"\tB-X\n#\tO\n#टैग\tO\nनई दिल्ली\tO\n"\tO\n""""\tO\n'
    assert files.read(name, content) == ['"मैं " "हाँ"/B-X # #टैग नई दिल्ली " "']


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("a O\nनई दिल्ली B-X\n", 2, "3 columns"),
        ("a N O\nb O\n", 2, "2 columns"),
        ("a\tO\n#टैग\n", 2, "no tag"),
        ("#टैग\na\tO\n", 1, "no tag"),
        ("a\nb\tO\n", 1, "no tag"),
        ("a\tB-\n", 1, "no tag of any scheme"),
        ("a b\tB-X I-X\n", 1, "no tag of any scheme"),
        ("text\tSLANG\na\tO\n", 1, "no tag of any scheme"),
        ("a\nb\n", 1, "no tags"),
        ("a,O\nb,O\n", 1, "--format csv"),
        ("7\ta\tO\n7\tb\tO\n8\tc\tO\n", 1, "looks like an id"),
        ("sent_id word tag\n7 a O\n8 b O\n", 1, "only an id"),
    ],
)
def test_broken_lines_are_refused(files, content, line, cause):
    files.refused("a.conll", content, line, cause)


def test_words_alone_can_be_tagged(files):
    assert files.read("a.conll", "a\nb\n\nc\n", "text") == ["a b", "c"]


def test_all_columns_can_be_read_with_their_lines(files):
    sentences = list(read_columns(files.write("a.txt", '"\tSYM\t\tB-NP\n\t\t\t\nb\tN\tx\tO\n')))
    assert [[(row.cells, row.origin.line) for row in rows] for rows in sentences] == [
        [(['"', "SYM", "", "B-NP"], 1)],
        [(["b", "N", "x", "O"], 3)],
    ]


@pytest.mark.parametrize("name", ["a.conll", "a.txt"])
@pytest.mark.parametrize("empty", [" O", "  O"])
def test_a_type_may_have_spaces_and_an_empty_word_is_left_out(files, name, empty):
    content = f"a B-Very Mild Slang\nb I-Very Mild Slang\n{empty}\nc O\nd O\n"
    assert files.spans(name, content) == ["Very Mild Slang a b"]
    assert files.corpus.sentences[0].words == tuple("abcd")


def test_a_word_on_a_line_of_tagged_words_may_hold_their_separator(files):
    assert files.read("a.txt", "1/2/O //O a/B-X b/O c/O\n") == ["1/2 / a/B-X b c"]
    files.refused("a.txt", "a|O b|O c|O d|O e|O\nf|O g\n", 2, "no tag")


def test_the_same_slips_are_mended_in_tables(files):
    assert files.read("a.tsv", "a\tO\n\tO\nb\tB-X\n") == ["a b/B-X"]
    assert files.spans("a.csv", "tokens,tags\na b c,B-Mild Slang I-Mild Slang O\n") == ["Mild Slang a b"]


def test_one_odd_number_does_not_make_words_of_the_numbers(files):
    rows = "".join(f"{number}\t{word}\tO\n" for number, word in zip([*"12345", "5a"], "abcdef", strict=True))
    assert files.read("a.tsv", f"#\tnews\t[2020]\n{rows}") == ["a b c d e f"]
