"""The grouped notation: `a__b__c` is one group, and a word alone is in none."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from spanflow.corpus.codec import flatten
from spanflow.corpus.normalise import in_form
from spanflow.corpus.notes import quote
from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.words import sentence_from_text, split_at_spaces, splittings
from spanflow.errors import InputError, Origin, RowError

JOIN = "__"
_SPACE = re.compile(r"\s*")


def _parts(chunk: str) -> list[str] | None:
    """The words of a group; None where the underscores can be read in more than one way."""
    if not chunk.strip("_"):
        return [chunk]
    parts = chunk.split(JOIN)
    return None if "___" in chunk or not all(parts) else parts


def parse_grouped(grouped: str, origin: Origin, *, strict: bool = True) -> Sentence:
    """Read grouped text on its own. The sentence's text has a space for each join, and the rest of its spacing."""
    pieces: list[str] = []
    sizes, reached = [], 0
    for start, end in split_at_spaces(grouped):
        chunk = grouped[start:end]
        parts = _parts(chunk)
        if parts is None and strict:
            raise RowError(
                f"{quote(chunk)} is ambiguous: a group is words joined by exactly two underscores", origin, "bad group"
            )
        parts = parts or [chunk]
        pieces += [grouped[reached:start], " ".join(parts)]
        sizes.append(len(parts))
        reached = end
    return _grouped(sentence_from_text("".join(pieces) + grouped[reached:], origin, already_split=True), sizes)


def _grouped(sentence: Sentence, sizes: Sequence[int]) -> Sentence:
    """`sizes` has the number of words in each group, and 1 for each word alone."""
    edges = pairwise(accumulate(sizes, initial=0))
    return sentence.with_spans(Span.over(start, end, GROUP) for start, end in edges if end - start > 1)


def _sizes(words: Sequence[str], grouped: str) -> list[int] | None:
    """None unless the grouped text is just these words."""
    grouped, sizes, reached = grouped.strip(), list[int](), 0
    for word in words:
        joined = bool(sizes) and grouped.startswith(JOIN, reached)
        start = reached + len(JOIN) if joined else _SPACE.match(grouped, reached).end()  # type: ignore[union-attr]
        if not grouped.startswith(word, start) or (sizes and start == reached):
            return None
        sizes.append(sizes.pop() + 1 if joined else 1)
        reached = start + len(word)
    return sizes if reached == len(grouped) else None


def read_pair(text: str, grouped: str, origin: Origin, source: Source) -> Sentence:
    """Read a sentence with its grouped form. Knowing the words, this copes with any underscores in them."""
    for sentence in splittings(text, origin):
        if (sizes := _sizes(sentence.words, grouped)) is not None:
            return _grouped(sentence, sizes)
    spaced = sentence_from_text(text, origin, already_split=True)
    if source.role == "text":
        return spaced
    output = parse_grouped(grouped, origin, strict=False)
    if source.role == "predicted":
        source.notes.add("words-differ", origin, "the output's words are not the input's; the output is read")
        return output
    if [in_form("NFC", word) for word in spaced.words] == [in_form("NFC", word) for word in output.words]:
        source.notes.add("unicode-form", origin, "input and output differ in Unicode form; the input's is kept")
        return spaced.with_spans(output.spans)
    raise RowError(_difference(spaced.words, output.words), origin, "output differs from input")


def _difference(given: Sequence[str], output: Sequence[str]) -> str:
    if not output:
        return "the grouped output is empty. Fill it in, or remove the row"
    pairs = enumerate(zip(given, output, strict=False))
    index = next((index for index, (one, other) in pairs if one != other), min(len(given), len(output)))
    one, other = (quote(words[index]) if index < len(words) else "missing" for words in (given, output))
    return (
        f"the output's words differ from the input's: word {index + 1} is {one} in the input but {other} in the "
        f"output. The output must have the same words, with groups joined by {JOIN}"
    )


def _rebuild(sentence: Sentence, joined: set[int]) -> str:
    """The sentence's own text, with a join before each word in `joined` and a space between words that touch."""
    pieces, reached = [], 0
    for index, (start, end) in enumerate(sentence.offsets):
        word, gap = sentence.text[start:end], sentence.text[reached:start]
        if word.split() != [word]:
            raise InputError(
                f"the word {quote(word)} holds white space, which grouped text can't keep", sentence.origin
            )
        pieces += [JOIN if index in joined else gap if gap.isspace() else " " * bool(index), word]
        reached = end
    rest = sentence.text[reached:]
    return "".join(pieces) + (rest if rest.isspace() else "")


def _joined_words(sentence: Sentence) -> set[int]:
    return {index for span in flatten(sentence.spans)[0] for index in span.words[1:]}


def grouped_pair(sentence: Sentence) -> tuple[str, str]:
    """The input and output cells of a grouping table."""
    findable = any(sentence.offsets == each.offsets for each in splittings(sentence.text, sentence.origin))
    return sentence.text if findable else _rebuild(sentence, set()), _rebuild(sentence, _joined_words(sentence))


def grouped_line(sentence: Sentence) -> str:
    """Grouped text that can be read without its input. A word that would not come back is refused."""
    joined = _joined_words(sentence)
    for index, word in enumerate(sentence.words):
        touches = (index in joined and word[0] == "_") or (index + 1 in joined and word[-1] == "_")
        if touches or _parts(word) != [word]:
            raise InputError(
                f"the underscores of the word {quote(word)} would be read as a join. Write csv or jsonl instead",
                sentence.origin,
            )
    return _rebuild(sentence, joined)
