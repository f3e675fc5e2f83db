"""Local word groups from part-of-speech (BIS) and chunk tags.

Each rule says whether a word joins the one before it. They follow the majority practice of IndicWG's train split,
which is narrower than the grammar books': particles, locative nouns such as बाद and most noun-verb pairs stay apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from spanflow.corpus.normalise import normalise_word


@dataclass(frozen=True, slots=True)
class Token:
    """A word of a chunked corpus, with its part of speech and its chunk tag."""

    word: str
    pos: str
    chunk: str


def _words(text: str) -> frozenset[str]:
    return frozenset(map(normalise_word, text.split()))


_SIMPLE_POSTPOSITIONS = _words("का के की को ने में से पर तक द्वारा वाला वाले वाली")
_JOINED_AFTER_POSTPOSITION = _words("लिए लिये रूप बारे कारण अनुसार अलावा खिलाफ खिलाफ़ ख़िलाफ़ मुताबिक प्रति चलते")
_CONJUNCT_NOUNS = _words("शुरू प्रदान")
_LIGHT_VERB = regex.compile(r"(कर|हो|बन|रख|किय|किए|कीजि|हुआ|हुए|हुई|हुय).*|कीं?")
_NOUNS = ("N_NN", "N_NNP")


def _postposition(before: Token, token: Token) -> bool:
    if token.pos != "PSP" or before.pos == "N_NST" or before.pos.startswith(("RD_PUNC", "RD_SYM")):
        return False
    if before.pos == "PSP":
        return token.word in _SIMPLE_POSTPOSITIONS or token.word in _JOINED_AFTER_POSTPOSITION
    return token.word != "वालों"


def _auxiliary(before: Token, token: Token) -> bool:
    return token.pos == "V_VAUX" and before.pos.startswith("V_")


def _conjunct_verb(before: Token, token: Token) -> bool:
    hosts = before.pos == "JJ" or before.word in _CONJUNCT_NOUNS
    return hosts and token.pos.startswith("V_VM") and _LIGHT_VERB.fullmatch(token.word) is not None


def _compound(before: Token, token: Token) -> bool:
    return before.pos in _NOUNS and token.pos in _NOUNS and token.chunk.startswith("I-")


RULES = (_postposition, _auxiliary, _conjunct_verb, _compound)


def group_tags(tokens: Sequence[Token]) -> list[str]:
    """Bare `B`, `I` and `O`. A group has at least two words."""
    plain = [Token(normalise_word(token.word), token.pos, token.chunk) for token in tokens]
    tags = ["O"] * len(tokens)
    for at, (before, token) in enumerate(pairwise(plain)):
        if any(rule(before, token) for rule in RULES):
            tags[at : at + 2] = "B" if tags[at] == "O" else "I", "I"
    return tags


def syntax_tags(tokens: Sequence[Token]) -> list[str]:
    """Each word is a span of its own, whose type joins its part of speech and its chunk tag: `B-PSP/I-NP`."""
    return [f"B-{token.pos}/{token.chunk}" for token in tokens]
