"""What the served model accepts: the shapes of a request, and its limits."""

import csv
import io
import json
from collections.abc import Callable
from typing import Any

from spanflow.errors import InputError
from spanflow.registry.versions import MAX_BYTES, MAX_CHARACTERS, MAX_TEXT_CHARACTERS, MAX_TEXTS

_JSON = "application/json"
_CSV = "text/csv"
_SHAPES = ("inputs", "instances", "dataframe_records", "dataframe_split", "text")
_EXAMPLE = 'Send JSON such as {"inputs": ["a sentence", "another"]}'


class TooLargeError(InputError):
    """A request is past one of the limits."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"the request has over {MAX_BYTES:,} bytes; send several smaller ones")


def check_texts(texts: list[Any]) -> None:
    if len(texts) > MAX_TEXTS:
        raise TooLargeError(f"{len(texts):,} texts are more than the limit of {MAX_TEXTS:,}; send several requests")
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"text {number} is not a string. {_EXAMPLE}")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise TooLargeError(f"text {number} has over {MAX_TEXT_CHARACTERS:,} characters; split it into sentences")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"text {number} is not Unicode: it has half a surrogate pair at {error.start}") from error
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise TooLargeError(f"the texts have over {MAX_CHARACTERS:,} characters in all; send several requests")


def texts_of(body: bytes, media_type: str) -> list[str]:
    """The texts of a request in any of MLflow's JSON shapes, or in CSV."""
    check_size(len(body))
    try:
        text = body.decode("utf-8-sig")
        texts = _from_csv(text) if media_type == _CSV else _from_json(json.loads(text))
    except (ValueError, RecursionError, csv.Error) as error:
        raise InputError(f"the request is not {media_type} in UTF-8 ({error}). {_EXAMPLE}") from error
    check_texts(texts)
    return texts


def guarded(invocations: Callable[..., Any], response: Callable[[str, int, str], Any]) -> Callable[..., Any]:
    """Wrap the function with which MLflow's scoring server answers a request.

    Alone, it parses a body of any size, quotes all of it in an error, and answers 500 to some malformed requests. It
    also offers a choice between checking types strictly and taking more than one shape of request.
    """

    def refusal(status: int, message: str) -> Any:
        return response(json.dumps({"error_code": "BAD_REQUEST", "message": message}), status, _JSON)

    def answer(body: bytes, content_type: str | None, *model: Any) -> Any:
        media_type = (content_type or "").partition(";")[0].strip().lower()
        if media_type not in (_JSON, _CSV):
            return refusal(415, f"set the Content-Type header to {_JSON} or {_CSV}")
        try:
            texts = texts_of(body, media_type)
        except InputError as error:
            return refusal(413 if isinstance(error, TooLargeError) else 400, str(error))
        return invocations(json.dumps({"inputs": texts}), _JSON, *model)

    return answer


def _from_csv(text: str) -> list[Any]:
    try:
        columns, *rows = list(csv.reader(io.StringIO(text, newline=""), strict=True)) or [[]]
    except csv.Error as error:
        if "field limit" not in str(error):
            raise
        raise TooLargeError(f"a cell has over {MAX_TEXT_CHARACTERS:,} characters; split it into sentences") from error
    return _from_table(columns, [row or [""] * len(columns) for row in rows])


def _from_json(request: Any) -> list[Any]:
    shapes = [shape for shape in _SHAPES if shape in request] if isinstance(request, dict) else []
    if len(shapes) != 1:
        raise InputError(f"the request must be an object with exactly one of {', '.join(_SHAPES)}. {_EXAMPLE}")
    if request.get("params"):
        raise InputError("this model takes no params")
    value = request[shapes[0]]
    if shapes == ["dataframe_split"]:
        table = value if isinstance(value, dict) else {}
        return _from_table(table.get("columns", ["text"]), table.get("data"))
    value = _text_field(value)
    return [_text_field(item) for item in value] if isinstance(value, list) else [value]


def _text_field(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "text" not in value:
        raise InputError(f"an object in the request has no field named text. {_EXAMPLE}")
    return value["text"]


def _from_table(columns: Any, rows: Any) -> list[Any]:
    # pandas numbers the column of a frame that was made from a plain list.
    columns = ["text"] if columns == [0] else columns
    if not isinstance(columns, list) or columns.count("text") != 1 or not isinstance(rows, list):
        raise InputError("a table must have one column named text, and a list of rows")
    rows = [row if isinstance(row, list) else [row] for row in rows]
    for number, row in enumerate(rows, 1):
        if len(row) != len(columns):
            raise InputError(f"row {number} has {len(row)} cells for {len(columns)} columns")
    place = columns.index("text")
    return [row[place] for row in rows]
