import json
import pickle
import re

import pytest

from spanflow.errors import InputError
from tests.support.corpora import lines

GOOD = {"text": "ok", "label": [[0, 2, "SPAN"]]}
CUPT = "1\t{}\t_\t_\t_\t_\t_\t_\t_\t_\t{}\n\n"
FILES = {
    "a.conll": ("a\tx\tO\nb\tB-\nc\n\nok\tB-SPAN\n\nd\tO\ne\tI-X\nf\tO\ng\tI-X\n", [1, 2, 3, 8, 10]),
    "a.cupt": (CUPT.format("a", "1") + CUPT.format("ok", "1:SPAN") + "1\tb\n", [1, 5]),
    "phrases.csv": ('text,phrase\na,b\nok,ok\n"a" b,a\n#NAME?,a\na, b,b\nc d,c\nc d,e\n', [2, 4, 5, 6, 8]),
    "words.csv": ("sent,word,tag\n1,a,B-X\n1,#NAME?,O\n1,b,\n2,ok,B-SPAN\n3,c,O\n3,,,O\n", [3, 4, 7]),
    "tags.tsv": ("words\ttags\na b\tO\nok\tB-SPAN\na b\tO X\n", [2, 4]),
    "a.xlsx": ({"s": [["text", "phrase"], ["a", "b"], ["ok", "ok"], ["c", "d"]]}, [2, 4]),
    "a.jsonl": ('{"text": "a\n' + lines(GOOD, 7, {"text": "a"}, {"text": "a", "label": [[0, 9]]}), [1, 3, 4, 5]),
    "a.json": ("[" + ",\n".join(map(json.dumps, [{**GOOD, "text": 1}, GOOD, {**GOOD, "text": "a"}])) + "]", [1, 3]),
    "a.tsv": ("#FORMAT=WebAnno TSV 3.3\n#T_SP=X|value\n\n1-1\t0-1\ta\n\n2-1\t2-4\tok\t*\n\n3-1\n", [4, 8]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_bad_row_is_reported_at_once_or_skipped_with_its_sentence(files, name):
    content, bad = FILES[name]
    with pytest.raises(InputError, match="--skip-bad-rows") as caught:
        files.read(name, content)
    assert list(map(int, re.findall(rf"^{name}:(\d+): ", str(caught.value), re.MULTILINE))) == bad
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert files.read(name, content, skip_bad_rows=True) == ["ok/B-SPAN"]
    assert files.notes["bad-rows"] == len(bad)


def test_a_fault_of_the_whole_file_is_never_skipped(files):
    content = "text,phrase\na,b\n" + "ok,ok\n" * 300 + '"c,c\nd,d\n'
    files.refused("a.csv", content, 2, "a.csv:303: the quotes")
    files.refused("a.csv", content, 303, "can't be read", skip_bad_rows=True)
    files.refused("a.csv", "text,phrase\na,b\n", 2, "No other row", skip_bad_rows=True)
