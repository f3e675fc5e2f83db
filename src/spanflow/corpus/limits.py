"""The sizes past which input is refused. Each is far above any real corpus."""

from spanflow.errors import Origin, RowError

MIB = 1 << 20

MAX_LINE_CHARACTERS = 1_000_000
"""Also the limit of a table's cell and of a sentence's text."""
MAX_SENTENCE_WORDS = 10_000
MAX_SENTENCE_PHRASES = 100
MAX_SPAN_WORDS = 100_000
"""Of all the spans of a sentence together, which may overlap."""
MAX_FILE_BYTES = 1024 * MIB
"""Of a labelled corpus. Text that is streamed to be tagged may be of any size."""
MAX_DOCUMENT_BYTES = 256 * MIB
"""Of what is parsed in one piece: a JSON document, or a workbook both packed and unpacked."""
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 1024
MAX_JSON_DEPTH = 50

OVER_A_LIMIT = "over a limit"


def check_sentence_words(count: int, origin: Origin | None = None) -> None:
    if count > MAX_SENTENCE_WORDS:
        raise RowError(
            f"this sentence is over the limit of {MAX_SENTENCE_WORDS:,} words. Split it; "
            "with a word per line, put an empty line between sentences",
            origin,
            OVER_A_LIMIT,
        )


def check_sentence_text(text: str, origin: Origin | None = None) -> None:
    """Refuse text that is too long, or that could not be written out again."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise RowError(
            f"this sentence is over the limit of {MAX_LINE_CHARACTERS:,} characters. Split it", origin, OVER_A_LIMIT
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RowError(
            f"{text[error.start]!a} is half of a character (a lone surrogate), most likely of an emoji that was "
            "cut in two. Remove it",
            origin,
            "broken character",
        ) from None
