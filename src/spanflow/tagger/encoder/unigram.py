"""A Unigram tokenizer that loads in half the time and a third of the memory, because it builds no trie of its pieces.

Only pieces that occur in a word can split it. So the library gets a model of just those, and splits the word exactly
as the whole vocabulary does.
"""

import json
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from pydantic_core import from_json
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from spanflow.files import sha256_of
from spanflow.tagger.encoder.sources import TOKENIZER, read_tokenizer
from spanflow.tagger.encoder.subwords import Splitter

_in_use: WeakValueDictionary[tuple[str, bool], Splitter] = WeakValueDictionary()


class UnigramSplitter(Splitter):
    """Its `tokenizer` knows only the special pieces, and serves to normalise a word and to cut it into parts."""

    def __init__(self, stored: dict[str, Any], *, normalise: bool) -> None:
        model, added = stored["model"], stored["added_tokens"]
        self._pieces, self._scores = map(list, zip(*model["vocab"], strict=True))
        self._ids, self._longest = dict(zip(self._pieces, count())), max(map(len, self._pieces))
        self._always = model["unk_id"], self._scores.index(min(self._scores))  # the rarest sets an unknown one's cost
        special = [model["unk_id"], *(self._ids[token["content"]] for token in added)]
        few = {
            "model": model | {"vocab": [model["vocab"][id_] for id_ in special], "unk_id": 0},
            "added_tokens": [token | {"id": place} for place, token in enumerate(added, 1)],
            "post_processor": None,
        }
        super().__init__(Tokenizer.from_str(json.dumps(stored | few)), normalise=normalise)
        self.unknown, self._control = special[self.unknown], frozenset(special[place] for place in self._control)
        self._normalizer, self._pre_tokenizer = self.tokenizer.normalizer, self.tokenizer.pre_tokenizer

    @staticmethod
    def suits(stored: dict[str, Any]) -> bool:
        """Whether nothing but the model's own pieces can come of a word."""
        model, are_special = stored["model"], all(token["special"] for token in stored["added_tokens"])
        is_plain = model["type"] == "Unigram" and model["unk_id"] is not None and not model.get("byte_fallback")
        return bool(is_plain and are_special and stored["pre_tokenizer"])

    def _encode(self, text: str) -> list[int]:
        ids = []
        for part, _ in self._pre_tokenizer.pre_tokenize_str(
            self._normalizer.normalize_str(text) if self._normalizer else text
        ):
            sizes = range(1, min(len(part), self._longest) + 1)
            within = {part[start : start + size] for size in sizes for start in range(len(part) - size + 1)}
            own = [*dict.fromkeys([*self._always, *map(self._ids.__getitem__, self._ids.keys() & within)])]
            model = Unigram([(self._pieces[id_], self._scores[id_]) for id_ in own], 0, False)
            ids += [own[token.id] for token in model.tokenize(part)]
        return ids


def _read_splitter(path: Path, normalise: bool) -> Splitter:
    with suppress(Exception):  # the library reads any other tokenizer, and says what is wrong with a damaged one
        if UnigramSplitter.suits(stored := from_json(path.read_bytes(), cache_strings=False)):
            return UnigramSplitter(stored, normalise=normalise)
    return Splitter(read_tokenizer(path), normalise=normalise)


def load_splitter(folder: Path, *, normalise: bool) -> Splitter:
    """A model's. A student and its teacher, and models on one encoder, have the same one, which is loaded once."""
    path = folder / TOKENIZER
    key = sha256_of(path) if path.is_file() else "", normalise
    if (splitter := _in_use.get(key)) is None:
        splitter = _in_use[key] = _read_splitter(path, normalise)
    return splitter
