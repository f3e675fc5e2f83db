import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.errors import InputError
from spanflow.serving.invocations import TooLargeError, texts_of

TEXTS = ["राम ने, कहा", "", "NA", "007"]
RECORDS = [{"id": 1, "text": text} for text in TEXTS]


def read(request):
    return texts_of(json.dumps(request).encode(), "application/json")


@pytest.mark.parametrize(
    "request_",
    [
        {"inputs": TEXTS},
        {"inputs": {"text": TEXTS}, "params": {}},
        {"inputs": RECORDS},
        {"instances": TEXTS},
        {"instances": RECORDS},
        {"text": TEXTS},
        {"dataframe_records": RECORDS},
        {"dataframe_split": {"columns": ["id", "text"], "index": [0, 1, 2, 3], "data": [[1, text] for text in TEXTS]}},
        {"dataframe_split": {"columns": [0], "data": [[text] for text in TEXTS]}},
        {"dataframe_split": {"data": TEXTS}},
    ],
)
def test_every_shape_gives_the_same_texts(request_):
    assert read(request_) == TEXTS


def test_csv_keeps_every_row_as_text():
    assert texts_of('\ufefftext\r\n"राम ने, कहा"\r\n\r\nNA\r\n007\r\n'.encode(), "text/csv") == TEXTS
    with pytest.raises(InputError, match="row 1 has 2 cells"):
        texts_of("text\nराम ने, कहा\n".encode(), "text/csv")


@pytest.mark.parametrize("characters", [10_001, 200_000])
def test_an_oversize_csv_cell_is_too_large_and_not_malformed(characters):
    with pytest.raises(TooLargeError, match="10,000 characters"):
        texts_of(b"text\n" + b"a" * characters, "text/csv")


@pytest.mark.parametrize(
    ("within", "beyond"),
    [
        (["a"] * 1000, ["a"] * 1001),
        (["a" * 10_000], ["a" * 10_001]),
        (["😀" * 10_000] * 10, ["a" * 10_000] * 10 + ["a"]),
    ],
)
def test_the_limits_are_exact(within, beyond):
    assert read({"inputs": within}) == within
    with pytest.raises(TooLargeError):
        read({"inputs": beyond})


KEYS = st.sampled_from(["inputs", "instances", "text", "dataframe_split", "dataframe_records", "columns", "data"])
VALUES = st.recursive(
    st.none() | st.integers() | KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)


@given(KEYS, VALUES)
def test_any_json_gives_strings_or_a_message(key, value):
    with suppress(InputError):
        assert all(isinstance(text, str) for text in read({key: value}))
