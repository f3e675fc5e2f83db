import csv
import io

import pytest

EXPORT = r"""#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value
#T_RL=webanno.custom.Link|kind|BT_webanno.custom.Slang


#Sentence.id=1
#Text=चल हट, "a\_b"
1-1 0-2 चल V *[1] MY\_X[1]|Y[2] _ _
1-2 3-5 हट V *[1] MY\_X[1] _ _
1-3 5-6 , SYM _ _ _ _
1-4 7-8 " SYM _ _ _ _
1-5 8-11 a\_b N * * _ _
1-6 11-12 " SYM _ _ _ _

#Text=ओ ओ
#Text=चमचों
2-1 13-14 ओ N * Y _ _
2-2 15-16 ओ N * Y _ _
2-3 17-22 चमचों N _ _ _ _
2-3.1 17-20 चमच _ * Y _ _
"""
ROWS = [[line] if line.startswith("#") else line.split() for line in EXPORT.splitlines()]
EXPECTED = ['चल/B-MY_X हट/I-MY_X , " a_b/B-SPAN "', "ओ/B-Y ओ/B-Y चमचों/B-Y"]
PLAIN = "".join("\t".join(row) + "\t" * (len(row) > 1) + "\n" for row in ROWS)


def from_a_spreadsheet(delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([*row, *[""] * (8 - len(row))] for row in ROWS)
    return "\ufeff" + out.getvalue().replace(f"1-1{delimiter}", f"01-Jan{delimiter}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", PLAIN),
        ("a.txt", PLAIN),
        ("a.tsv", PLAIN.replace("1-3\t", "\n1-3\t").replace("\t_\t", "\t _ \t")),
        ("a.tsv", from_a_spreadsheet("\t")),
        ("a.csv", from_a_spreadsheet(",")),
        ("a.csv", from_a_spreadsheet(";")),
    ],
)
def test_an_export_however_it_is_saved(files, name, content):
    assert files.read(name, content) == EXPECTED
    assert [sentence.text for sentence in files.corpus.sentences] == ['चल हट, "a_b"', "ओ ओ\nचमचों"]
    assert files.notes == {"inside-word": 1}
    assert files.read(name, content, "text") == ['चल हट , " a_b "', "ओ ओ चमचों"]


def test_of_several_layers_one_must_be_named(files):
    content = PLAIN.replace("de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos", "webanno.custom")
    files.refused("a.tsv", content, 1, "'POS.PosValue', 'NamedEntity.identifier'")
    files.refused("a.tsv", content, 1, "the layers are", tag_column="Slang")
    assert files.read("a.tsv", content, tag_column="NamedEntity") == EXPECTED
    files.refused("a.tsv", "#FORMAT=WebAnno TSV 3.3\n\n#Text=a\n1-1\t0-1\ta\t\n", 1, "no layer")
