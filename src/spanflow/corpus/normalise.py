"""One spelling for text that reads the same. Used for the encoder and for comparing; never for output."""

import hashlib
import unicodedata

import regex

from spanflow.corpus.sentence import Sentence

_INVISIBLE = regex.compile(r"[\p{Cf}\s]+")
_REPEATED_PUNCTUATION = regex.compile(r"(\p{P})\1+")


def normalise_word(word: str) -> str:
    """NFC, without zero-width characters, inner white space or repeats of a punctuation mark. May be empty."""
    return _REPEATED_PUNCTUATION.sub(r"\1", unicodedata.normalize("NFC", _INVISIBLE.sub("", word)))


def sentence_key(sentence: Sentence) -> str:
    """A hash shared by sentences that differ only in Unicode form, spacing, word splitting or letter case."""
    text = normalise_word("".join(sentence.words)).casefold()
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]
