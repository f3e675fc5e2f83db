"""A Unigram tokenizer's pieces for Devanagari and Latin alone, which load in half the time.

A word's pieces are made of its own characters, so the shortlist splits a word in these scripts exactly as the whole
vocabulary does. The whole is loaded when the first word in another script comes.
"""

import json
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import regex

from spanflow.files import read_json, read_versioned, sha256_of, write_text, write_versioned
from spanflow.tagger.encoder.sources import TOKENIZER, read_tokenizer
from spanflow.tagger.encoder.subwords import Splitter

_PIECES = "shortlist-tokenizer.json"
_IDS = "shortlist-ids.json"
SHORTLIST_FILES = (_PIECES, _IDS)
_SCRIPTS = {
    latin: regex.compile(rf"[\p{{{latin}}}\p{{Devanagari}}\p{{Common}}\p{{Inherited}}]*")
    for latin in ("Latin", "ASCII")
}
"""By the Latin letters that a shortlist holds. One that doesn't say holds those of ASCII."""
_in_use: WeakValueDictionary[tuple[str, bool], Splitter] = WeakValueDictionary()


def write_shortlist(folder: Path) -> None:
    """Add the shortlist to a model folder, if its tokenizer is of the kind that loads slowly."""
    whole = read_json(folder / TOKENIZER)
    model, added = whole["model"], whole["added_tokens"]
    if model["type"] != "Unigram" or "ByteLevel" in json.dumps(whole["pre_tokenizer"]):
        return
    vocabulary = model["vocab"]
    if any(token["id"] >= len(vocabulary) for token in added):
        return
    rarest = min(range(len(vocabulary)), key=lambda id_: vocabulary[id_][1])  # sets the cost of an unknown piece
    needed = {rarest, model["unk_id"], *(token["id"] for token in added)}
    ids = [id_ for id_, (piece, _) in enumerate(vocabulary) if id_ in needed or _SCRIPTS["Latin"].fullmatch(piece)]
    place = {id_: index for index, id_ in enumerate(ids)}
    short = whole | {
        "model": model | {"vocab": [vocabulary[id_] for id_ in ids], "unk_id": place.get(model["unk_id"])},
        "added_tokens": [token | {"id": place[token["id"]]} for token in added],
        "post_processor": None,
    }
    write_text(folder / _PIECES, json.dumps(short, ensure_ascii=False))
    write_versioned(folder / _IDS, {"ids": ids, "letters": "Latin"})


def _shared(path: Path, normalise: bool) -> Splitter:
    """A student and its teacher, and models on one encoder, have the same tokenizer, which is loaded once."""
    key = sha256_of(path) if path.is_file() else "", normalise  # reading says what is wrong with any other path
    if (splitter := _in_use.get(key)) is None:
        splitter = _in_use[key] = Splitter(read_tokenizer(path), normalise=normalise)
    return splitter


class ShortlistSplitter(Splitter):
    """A `Splitter` that loads the whole vocabulary only for a word that its shortlist does not cover."""

    def __init__(self, folder: Path, *, normalise: bool) -> None:
        self._short = _shared(folder / _PIECES, normalise)
        super().__init__(self._short.tokenizer, normalise=normalise)
        self._folder = folder.absolute()
        stored = read_versioned(folder / _IDS)
        self._ids: list[int] = stored["ids"]
        self._covers = _SCRIPTS[stored.get("letters", "ASCII")].fullmatch

    @cached_property
    def _whole(self) -> Splitter:
        return _shared(self._folder / TOKENIZER, self._normalise)

    def split_word(self, word: str) -> list[int]:
        text, normalizer = self.seen_as(word), self.tokenizer.normalizer
        if self._covers(text) and (normalizer is None or self._covers(normalizer.normalize_str(text))):
            return [self._ids[place] for place in self._short.split_word(word)]
        return self._whole.split_word(word)


def load_splitter(folder: Path, *, normalise: bool) -> Splitter:
    if (folder / _IDS).is_file():
        return ShortlistSplitter(folder, normalise=normalise)
    return Splitter(read_tokenizer(folder / TOKENIZER), normalise=normalise)
