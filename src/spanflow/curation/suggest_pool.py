"""The texts that may be suggested: those that have words, are not labelled yet, and are no copy of an earlier one."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO

import regex

from spanflow.corpus.normalise import normalise_word, sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.files import digest
from spanflow.progress import reporting

_LINK_OR_MENTION = regex.compile(r"(?:https?://|www\.|pic\.twitter\.com/)\S+|(?<!\w)@\w+", regex.IGNORECASE)
_RETWEET = regex.compile(r"^\s*RT\s+(?=@)")
_LETTERS = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")


@lru_cache(1 << 15)
def plain_word(word: str) -> str:
    """One spelling for the forms of a word, and one for all links and mentions."""
    return "@" if _LINK_OR_MENTION.match(word) else normalise_word(word).casefold()


def keys_of(sentence: Sentence) -> tuple[str, ...]:
    """Its `sentence_key`, and a key shared by texts that differ only in links, mentions, punctuation and emoji."""
    bare = normalise_word(_LINK_OR_MENTION.sub("", _RETWEET.sub("", sentence.text)))
    letters = "".join(_LETTERS.findall(bare)).casefold()
    return (sentence_key(sentence), digest(letters)[:24]) if letters else (sentence_key(sentence),)


class Pool:
    """Sentences in a temporary file, with counts of them and of those that were left out."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.texts, self.words, self.left_out = 0, 0, Counter[str]()

    def add(self, sentence: Sentence) -> None:
        pickle.dump(sentence, self._file)
        self.texts, self.words = self.texts + 1, self.words + len(sentence)

    def __iter__(self) -> Iterator[Sentence]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.texts))

    def __str__(self) -> str:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.left_out.items())
        return f"Texts to choose from: {self.texts:,}" + (f". Left out: {causes}" if causes else "")


@contextmanager
def new_texts(sentences: Iterable[Sentence], known: Collection[str]) -> Iterator[Pool]:
    """All are read before any is scored, so that a bad row is found at once and the time left is known."""
    with tempfile.TemporaryFile() as file:
        pool, seen = Pool(file), set[str]()
        with reporting(lambda: f"Reading: {pool.texts:,} new texts so far"):
            for sentence in sentences:
                keys = keys_of(sentence)
                if not any(map(plain_word, sentence.words)):
                    pool.left_out["empty"] += 1
                elif any(key in known for key in keys):
                    pool.left_out["already labelled or excluded"] += 1
                elif not seen.isdisjoint(keys):
                    pool.left_out["repeated"] += 1
                else:
                    seen.update(keys)
                    pool.add(sentence)
        yield pool
