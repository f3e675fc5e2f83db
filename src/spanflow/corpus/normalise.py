"""One spelling for text that reads the same. Used for the encoder and for comparing; never for output."""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Literal

import regex

from spanflow.corpus.codec import is_flat, tags_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.files import digest

_LONGEST_KEPT = 32
_INVISIBLE = regex.compile(r"[\p{Cf}\s]+")
_PUNCTUATION = regex.compile(r"\p{P}")
_REPEATED_PUNCTUATION = regex.compile(r"(\p{P})\1+")
_MANY_MARKS = regex.compile(r"([\p{M}\uFF9E\uFF9F]{64})")


def in_form(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Unicode normalisation in linear time. Sorting a run of marks is quadratic, so a long one is taken in parts."""
    if len(text) < 64:
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, part) for part in _MANY_MARKS.split(text))


def normalise_word(word: str) -> str:
    """NFC, without zero-width characters, inner white space or repeats of a punctuation mark. May be empty."""
    return _REPEATED_PUNCTUATION.sub(r"\1", in_form("NFC", _INVISIBLE.sub("", word)))


def sentence_key(sentence: Sentence) -> str:
    """A hash shared by sentences that differ only in Unicode form, spacing, word splitting or letter case."""
    text = normalise_word("".join(sentence.words)).casefold()
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def _folded(word: str) -> tuple[str, int]:
    """The word in one spelling and letter case, and its length without punctuation."""
    folded = normalise_word(word).casefold()
    return folded, len(_PUNCTUATION.sub("", folded))


_recall_folded = lru_cache(1 << 15)(_folded)


def labelling(sentence: Sentence) -> dict[tuple[int, str, str], Span]:
    """The spans, under keys that are the same however the sentence is spelt or split into words."""
    if not sentence.spans:
        return {}
    words, sizes = zip(
        *(_recall_folded(w) if len(w) <= _LONGEST_KEPT else _folded(w) for w in sentence.words), strict=True
    )
    starts = [0, *accumulate(sizes)]

    def phrase(span: Span) -> str:
        """Each part after a gap comes with its place."""
        parts = ((start, normalise_word("".join(words[start:end]))) for start, end in span.parts)
        return "".join(text if start == span.start else f" {starts[start]} {text}" for start, text in parts)

    return {(starts[span.start], phrase(span), span.label): span for span in sentence.spans}


def _gold(sentence: Sentence) -> tuple[object, ...]:
    """Stored hashes have flat spans as tags, so those stay tags."""
    if is_flat(sentence.spans):
        return sentence.words, tags_of(sentence)
    return sentence.words, [(span.words, span.label) for span in sentence.spans]


def fingerprint(sentences: Iterable[Sentence]) -> str:
    """A hash of the words and all of the spans, in order. Scores that share it are on the same sentences."""
    return digest(list(map(_gold, sentences)))[:16]


def fingerprints(splits: Mapping[str, Sequence[Sentence]]) -> dict[str, str]:
    """The `fingerprint` of each split that has sentences, and under `dataset` the one hash that names them all."""
    own = {name: fingerprint(sentences) for name, sentences in splits.items() if sentences}
    return {"dataset": digest(own)[:16], **own}
