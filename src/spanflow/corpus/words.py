"""Where the words of a text are."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import regex

from spanflow.corpus.limits import MAX_SENTENCE_WORDS, check_sentence_text, check_sentence_words
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.errors import InputError, Origin

Offsets = tuple[tuple[int, int], ...]

WORD_RULES = 3
"""The newest rules for raw text. A model records its own, so a pattern here never changes: add a version instead."""

_UNSPACED = re.compile(r"\S+")
_ADDRESS_END = r"""[^\s\x1c-\x1f<>"“”।॥\p{Extended_Pictographic}]* [\p{L}\p{M}\p{N}/=_\#]"""
_WORD = r"""
    \p{Cf}*+
    (?:
        (?i:https?://|www\.) %s
      | [A-Za-z0-9][A-Za-z0-9._+-]{0,63}+ @ (?:[A-Za-z0-9-]{1,63}+\.){1,8} [A-Za-z]{2,24}+
      | \p{Regional_Indicator}{2}
      | [\#*0-9] \uFE0F? \u20E3
      | \p{Extended_Pictographic} (?: [\p{M}\p{Emoji_Modifier}] | \u200D \p{Extended_Pictographic} )*+
      %s
      | [\#@]? [\p{L}\p{M}\p{N}_]
        (?: [\p{L}\p{M}\p{N}\p{Cf}_]++ | (?<=\d) [.,:/] (?=\d) | (?<=\p{Latin}) ['’] (?=\p{Latin}) )*+
      | (\p{P}) \1*+ \p{M}*+
      | [^\s\x1c-\x1f] \p{M}*+
    )
    \p{Cf}*+
    | \p{Cf}++
"""
_SOCIAL_MEDIA = r"""
      # An address without http, and a Hindi word that touches an address.
      | (?=[A-Za-z0-9]) (?:[A-Za-z0-9-]{1,63}+\.){1,8}
        (?: (?i:com|org|net|gov|edu|info|app|[a-z]{2}) (?=/[A-Za-z0-9@]) %s
          | (?i:com|org|net|gov|edu|info|in|io) (?![\p{L}\p{M}\p{N}]) )
      | \p{Devanagari}{1,63}+ (?<=[\p{L}\p{M}]) (?=pic\.twitter\.com/|https?://)
      # A masked word. One sign other than * masks only within a script: elsewhere it opens a mention or a hashtag.
      | (?<!\*) \p{L} [\p{L}\p{M}\p{N}\p{Cf}]*+
        (?: (?: \*++ | (?=!{0,8}+[*@\#$%%&]) [*@\#$%%&!]{2,16}+
              | (?<=\p{Latin}) [@\#$] (?=\p{Latin}) | (?<=\p{Devanagari}) [@$] (?=\p{Devanagari}) )
            [\p{L}\p{M}] [\p{L}\p{M}\p{N}\p{Cf}]*+
          | \*{2,}+ | \${2,}+ )++
      # ! stands for a vowel only after opening consonants: elsewhere it ends a sentence.
      | (?i:[b-df-hj-np-tv-z]{1,2}) ! (?=\p{Latin}) [\p{L}\p{M}\p{N}\p{Cf}]++
      # An emoticon.
      | [:;=] ['’]? -? (?: \)++ | (?: \(++ | D++ | [Pp]++ | [Oo/|*] ) (?![\p{L}\p{M}\p{N}/|*]) )
      | </?3++ (?![\p{N}\p{M}]) | \^_*+\^ | -_++-
      | \|++
"""
_MASKED_HINDI = r"""
      # A sign before a vowel sign, or after a lone consonant, opens no hashtag: it stands for a letter.
      | (?<!\*) (?: \p{Devanagari} [\p{L}\p{M}\p{Cf}]*+ [\#%&!] (?=\p{M})
                  | [\u0915-\u0927\u092A-\u0934\u0936-\u0939] \# ) (?=\p{Devanagari})
        [\p{L}\p{M}] (?: [\p{L}\p{M}\p{N}\p{Cf}]++ | [*@\#$%&!]++ (?=\p{M}) | \*++ (?=\p{L}) )*+
"""
_ADDED = {1: "", 2: _SOCIAL_MEDIA % _ADDRESS_END, 3: _MASKED_HINDI + _SOCIAL_MEDIA % _ADDRESS_END}


@cache
def _pattern(rules: int) -> regex.Pattern[str]:
    return regex.compile(_WORD % (_ADDRESS_END, _ADDED[rules]), regex.VERBOSE)


def _words(text: str, rules: int) -> Iterator[tuple[int, int]]:
    if rules not in _ADDED:
        raise InputError(f"version {rules} of the word splitting is from a later release; upgrade spanflow to use it")
    return (match.span() for match in _pattern(rules).finditer(text))


def split_words(text: str, rules: int = WORD_RULES) -> Offsets:
    """The words of raw text, with punctuation apart. Every character but white space is in exactly one word."""
    return tuple(_words(text, rules))


def split_at_spaces(text: str) -> Offsets:
    """The words of text that is already split."""
    return tuple(match.span() for match in _UNSPACED.finditer(text))


def sentence_from_text(
    text: str, origin: Origin | None = None, *, already_split: bool = False, rules: int = WORD_RULES
) -> Sentence:
    """An unlabelled sentence. Text past the limits is refused."""
    check_sentence_text(text, origin)
    found = (match.span() for match in _UNSPACED.finditer(text)) if already_split else _words(text, rules)
    offsets = tuple(islice(found, MAX_SENTENCE_WORDS + 1))
    check_sentence_words(len(offsets), origin)
    return Sentence(text, offsets, provenance=Provenance(origin) if origin else None)


def splittings(text: str, origin: Origin | None = None) -> Iterator[Sentence]:
    """The ways in which a file's labels may count the words: at white space, then by each version of the rules."""
    yield sentence_from_text(text, origin, already_split=True)
    yield from (sentence_from_text(text, origin, rules=rules) for rules in reversed(_ADDED))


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
