"""Retweets and light edits of a post, which must share its split."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, groupby

import regex

from spanflow.corpus.normalise import in_form, sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.files import digest

LIKENESS = 0.85
"""The share of their characters that two texts must have in common, in order, for one to be an edit of the other."""
FEWEST_WORDS = 5
"""In a shorter text, any change of a word makes another text."""
MOST_WORDINGS = 20
"""A larger group comes from a template, such as an encyclopedia's sentence on each village."""

_INVISIBLE = regex.compile(r"\p{Cf}+")
LINK_OR_MENTION = regex.compile(r"(?:https?://|www\.|pic\.twitter\.com/|\bt\.co/)\S++|(?<!\w)@ ?\w++")
_WORD_OR_HASHTAG = regex.compile(r"#\w++|[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+")
_NUMBER = regex.compile(r"\p{N}+")
_GRAM, _HASHES, _BANDS = 4, 192, 48
_MOST_CANDIDATES, _MOST_CHARACTERS = 100, 2000


def plain_words(text: str) -> list[str]:
    """The text's runs of letters and digits, in one Unicode form and letter case."""
    return _WORD.findall(in_form("NFC", _INVISIBLE.sub("", text)).casefold())


def gist_of(text: str) -> str:
    """The words without what a retweet changes: `RT`, mentions, links, closing hashtags, emoji and punctuation."""
    bare = LINK_OR_MENTION.sub(" ", _INVISIBLE.sub("", text).casefold())
    parts = list(dropwhile("rt".__eq__, _WORD_OR_HASHTAG.findall(bare)))
    before_hashtags = list(dropwhile(lambda part: part[0] == "#", reversed(parts)))[::-1]
    return " ".join(plain_words(" ".join(before_hashtags or parts)))


def keys_of(sentence: Sentence) -> tuple[str, ...]:
    """Its `sentence_key`, and a key that texts with the same gist share."""
    return _keys(sentence, gist_of(sentence.text))


def _keys(sentence: Sentence, gist: str) -> tuple[str, ...]:
    return (sentence_key(sentence), digest(gist.replace(" ", ""))[:24]) if gist else (sentence_key(sentence),)


class NearCopies:
    """Sentences, numbered from 0 as they are added, in groups of near-copies. Each takes about constant time.

    Two texts are near-copies if they have the same `gist_of`, or if their gists have `FEWEST_WORDS`, the same numbers
    and `LIKENESS`. MinHash proposes the pairs, and each is then measured exactly. A group that would pass
    `MOST_WORDINGS` is broken up.
    """

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
        from rensa import RMinHashLSH

        self._index = RMinHashLSH(0.5, _HASHES, _BANDS)
        self._first: dict[str, int] = {}
        self._gists: list[str] = []
        self._parents: list[int] = []
        self._wordings: dict[int, list[int]] = {}
        self._from_template: set[int] = set()
        self._settled = 0
        for sentence in sentences:
            self.add(sentence)

    def leader(self, number: int) -> int:
        """The first sentence of this one's group."""
        while self._parents[number] != number:
            number = self._parents[number]
        return number

    def settle(self) -> None:
        """From now on, none of these groups is joined to another or broken up, so each keeps its leader."""
        self._settled = len(self._parents)

    def find(self, sentence: Sentence) -> list[int]:
        """The first sentence with the same gist, or else the sentence's light edits, unless it is from a template."""
        gist = gist_of(sentence.text)
        if same := self._same(_keys(sentence, gist)):
            return same
        edits = self._edits(gist[:_MOST_CHARACTERS], None)
        return [] if self._reach_a_template(edits) else edits

    def add(self, sentence: Sentence) -> list[int]:
        """Put the sentence in its group, and return what `find` gave before."""
        number, gist = len(self._parents), gist_of(sentence.text)
        keys = _keys(sentence, gist)
        same = self._same(keys)
        for key in keys:
            self._first.setdefault(key, number)
        self._gists.append("" if same else gist[:_MOST_CHARACTERS])
        self._parents.append(same[0] if same else number)
        self._wordings[number] = [number]
        edits = self._edits(self._gists[number], number)
        if self._reach_a_template(edits):
            self._break_up([*edits, number])
            return []
        for edit in edits:
            first, second = sorted((self.leader(edit), self.leader(number)))
            if first != second and second >= self._settled:
                self._parents[second] = first
                self._wordings[first] += self._wordings.pop(second)
        return same or edits

    def _same(self, keys: Sequence[str]) -> list[int]:
        return [self._first[key] for key in keys if key in self._first][:1]

    def _reach_a_template(self, edits: Sequence[int]) -> bool:
        if not self._from_template.isdisjoint(edits):
            return True
        return sum(len(self._wordings[leader]) for leader in set(map(self.leader, edits))) >= MOST_WORDINGS

    def _break_up(self, numbers: Sequence[int]) -> None:
        for leader in set(map(self.leader, set(numbers) - self._from_template)):
            for number in self._wordings[leader] if leader >= self._settled else ():
                self._parents[number], self._wordings[number] = number, [number]
                self._from_template.add(number)

    def _edits(self, gist: str, number: int | None) -> list[int]:
        """With a `number`, the gist is also entered in the index."""
        from rapidfuzz.distance import Indel
        from rensa import RMinHash

        if gist.count(" ") + 1 < FEWEST_WORDS:
            return []
        signature = RMinHash(_HASHES, 0)
        signature.update([gist[start : start + _GRAM] for start in range(len(gist) - _GRAM + 1)])
        candidates = sorted(self._index.query(signature))
        # Without a limit, texts from one template would all be compared with each other.
        if number is not None and len(candidates) < _MOST_CANDIDATES:
            self._index.insert(number, signature)
        alike = (each for each in candidates if Indel.normalized_similarity(gist, self._gists[each]) >= LIKENESS)
        return [each for each in alike if not _differ_in_numbers(gist, self._gists[each])]


def _differ_in_numbers(one: str, other: str) -> bool:
    """As two days' reports of prices do. A number that is only added is an edit."""
    ours, theirs = set(_NUMBER.findall(one)), set(_NUMBER.findall(other))
    return bool(ours - theirs and theirs - ours)


def leaders(sentences: Sequence[Sentence], times: Sequence[str] = ()) -> list[Sentence]:
    """For each sentence, the first of its near-copies, which may be itself.

    `times` says when each came. A sentence's leader never changes through those that came later.
    """
    order = sorted(range(len(sentences)), key=times.__getitem__) if times else range(len(sentences))
    groups, found = NearCopies(), list(sentences)
    for _, together in groupby(order, times.__getitem__ if times else lambda _: ""):
        for place in together:
            groups.add(sentences[place])
        groups.settle()
    for number, place in enumerate(order):
        found[place] = sentences[order[groups.leader(number)]]
    return found


def apart_from(held_out: Iterable[Sentence], sentences: Sequence[Sentence]) -> list[Sentence]:
    """The sentences that are neither a copy nor a near-copy of one that is held out."""
    index = NearCopies(held_out if sentences else ())
    return [each for each in sentences if not index.find(each)]
