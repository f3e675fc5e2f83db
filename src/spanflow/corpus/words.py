"""Where the words of a text are."""

import re
from collections.abc import Iterable
from itertools import islice

import regex

from spanflow.corpus.limits import MAX_SENTENCE_WORDS, check_sentence_text, check_sentence_words
from spanflow.corpus.sentence import OUTSIDE, Sentence
from spanflow.errors import Origin

Offsets = tuple[tuple[int, int], ...]

_UNSPACED = re.compile(r"\S+")
_WORD = regex.compile(
    r"""
    \p{Cf}*+
    (?:
        (?i:https?://|www\.) [^\s\x1c-\x1f<>"“”।॥\p{Extended_Pictographic}]* [\p{L}\p{M}\p{N}/=_\#]
      | [A-Za-z0-9][A-Za-z0-9._+-]{0,63}+ @ (?:[A-Za-z0-9-]{1,63}+\.){1,8} [A-Za-z]{2,24}+
      | \p{Regional_Indicator}{2}
      | [\#*0-9] \uFE0F? \u20E3
      | \p{Extended_Pictographic} (?: [\p{M}\p{Emoji_Modifier}] | \u200D \p{Extended_Pictographic} )*+
      | [\#@]? [\p{L}\p{M}\p{N}_]
        (?: [\p{L}\p{M}\p{N}\p{Cf}_]++ | (?<=\d) [.,:/] (?=\d) | (?<=\p{Latin}) ['’] (?=\p{Latin}) )*+
      | (\p{P}) \1*+ \p{M}*+
      | [^\s\x1c-\x1f] \p{M}*+
    )
    \p{Cf}*+
    | \p{Cf}++
    """,
    regex.VERBOSE,
)


def split_words(text: str) -> Offsets:
    """The words of raw text, with punctuation apart. Every character but white space is in exactly one word."""
    return tuple(match.span() for match in _WORD.finditer(text))


def split_at_spaces(text: str) -> Offsets:
    """The words of text that is already split."""
    return tuple(match.span() for match in _UNSPACED.finditer(text))


def sentence_from_text(text: str, origin: Origin | None = None, *, already_split: bool = False) -> Sentence:
    """An unlabelled sentence. Text past the limits is refused."""
    check_sentence_text(text, origin)
    pattern = _UNSPACED if already_split else _WORD
    offsets = tuple(islice((match.span() for match in pattern.finditer(text)), MAX_SENTENCE_WORDS + 1))
    check_sentence_words(len(offsets), origin)
    return Sentence(text, offsets, (OUTSIDE,) * len(offsets), origin)


def locate_words(words: Iterable[str], text: str) -> Offsets | None:
    """Where the words stand in the text, if it is just those words and white space."""
    offsets, reached = [], 0
    for word in words:
        start = text.find(word, reached)
        if start < 0 or text[reached:start].strip():
            return None
        reached = start + len(word)
        offsets.append((start, reached))
    return None if text[reached:].strip() else tuple(offsets)
