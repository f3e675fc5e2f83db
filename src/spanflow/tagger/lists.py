"""Word lists: what is always marked and what never is, whatever a model says."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from ahocorasick import Automaton

from spanflow.corpus.offsets import UNTYPED
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import split_words
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_versioned
from spanflow.migrations import Stored
from spanflow.tagger.folder import LISTS
from spanflow.tagger.spelling.scripts import DEVANAGARI, sounds, spellings
from spanflow.tagger.spelling.tricks import LONGEST_WORD, Run, plain, readings, runs

if TYPE_CHECKING:
    from spanflow.corpus.formats.word_lists import Entry

MOST_WORDS = 32
"""In one entry. It bounds the work at each word of a text."""

_MOST_BEGINNINGS = 1000
_REMEMBERED_WORDS = 1 << 16
_HALF_NASAL = re.compile("[ङञणन]्(?=[क-घच-झट-ढत-ध])|म्(?=[प-भ])|ँ")
_HYPHEN = re.compile(r"(?<=\S) - (?=\S)")


def _key(word: str) -> str:
    """Of a `plain` word. Spellings that dictionaries allow for one word share it: ज़ and ज, गन्दा and गंदा."""
    return word if word.isascii() else sounds(_HALF_NASAL.sub("ं", word.replace("़", "")))


def _phrase(text: str) -> str:
    words = (plain(text[start:end]) for start, end in split_words(text))
    return _HYPHEN.sub(" ", " ".join(_key(word) for word in words if word))


def commonest_type(gold: Iterable[Sentence]) -> str:
    """The type for entries that have none."""
    types = Counter(span.label for sentence in gold for span in sentence.spans)
    return max(sorted(types), key=types.__getitem__, default=UNTYPED)


class Match(NamedTuple):
    """The words `start` to `end - 1` of a sentence, which are the list's entry `key`."""

    start: int
    end: int
    key: str
    exact: bool
    """Whether it is spelt as in the list."""

    def holds(self, other: "Match") -> bool:
        return self.start <= other.start and other.end <= self.end


class WordLists:
    """An `always` and a `never` list, which find their entries through spelling tricks and in both scripts.

    A word of a text is looked up by walking a trie, so the time does not depend on how long the lists are.
    """

    def __init__(self, always: dict[str, str], never: dict[str, list[str]]) -> None:
        """Each entry's type, and each entry's contexts, by their keys. Use `of` or `read`."""
        self.always, self.never = always, never
        self.labels = sorted(set(always.values()))
        self._phrases, self._words = Automaton(), Automaton()
        phrases = {*always, *never, *(context for contexts in never.values() for context in contexts if context)}
        for phrase in phrases:
            self._phrases.add_word(f"{phrase} ", None)
        words = {word for phrase in phrases for word in phrase.split()}
        for word in words:
            self._words.add_word(word, None)
        self._alphabet = sorted(set("".join(words)))
        self._known = lru_cache(_REMEMBERED_WORDS)(self._look_up)
        self._letters = lru_cache(_REMEMBERED_WORDS)(self._letters_after)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.always, self.never)

    @classmethod
    def of(cls, always: Iterable["Entry"], never: Iterable["Entry"] = (), untyped: str = UNTYPED) -> Self:
        """From the entries of list files. Entries that contradict each other are refused."""
        marked: dict[str, Entry] = {}
        safe: dict[str, list[str]] = {}
        for entry in always:
            first = marked.setdefault(key := _checked(entry.text, entry.origin), entry)
            if entry.detail and first.detail and first.detail != entry.detail:
                problem = f"{entry.text} is a {entry.detail} here and a {first.detail} at {first.origin}; keep one"
                raise InputError(problem, entry.origin)
            marked[key] = first if first.detail else entry
        for entry in never:
            key, context = _checked(entry.text, entry.origin), entry.detail and _checked(entry.detail, entry.origin)
            if context and f" {key} " not in f" {context} ":
                raise InputError(
                    f"a context is a phrase that holds its entry, and this lacks {entry.text}", entry.origin
                )
            if key in marked and context in ("", key):
                raise InputError(
                    f"{entry.text} is in both lists: {marked[key].origin} lists it to be marked. Remove one of "
                    "them, or give this one a context: the phrase in which it is safe",
                    entry.origin,
                )
            safe[key] = sorted({*safe.get(key, ()), context})
        return cls({key: marked[key].detail or untyped for key in sorted(marked)}, dict(sorted(safe.items())))

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The lists of the model in `folder`."""
        try:
            return cls(**read_versioned(folder / LISTS, Stored.LISTS))
        except (TypeError, AttributeError) as error:
            raise InputError(f"this file is damaged ({error})", Origin(str(folder / LISTS))) from error

    def write(self, folder: Path) -> None:
        write_versioned(folder / LISTS, {"always": self.always, "never": self.never}, Stored.LISTS)

    def find(self, sentence: Sentence) -> tuple[list[Span], set[int]]:
        """The spans that `always` marks, the longest from left to right, and the words that `never` makes safe."""
        matches = sorted(self._matches(sentence), key=lambda each: (each.start, -each.end, not each.exact, each.key))
        covering: dict[int, list[Match]] = defaultdict(list)
        for match in matches if self.never else ():
            for word in range(match.start, match.end):
                covering[word].append(match)
        safe = {
            match: context
            for match in matches
            for context in (covering[match.start] if match.key in self.never else ())
            if context.holds(match) and (context.key if context != match else "") in self.never[match.key]
        }
        spans: list[Span] = []
        for match in matches:
            if match.key not in self.always or (spans and match.start < spans[-1].end):
                continue
            # With `sale` safe and साले listed, each of the two keeps its own spelling.
            around = (each for each in covering[match.start] if each in safe and each.holds(match))
            if not any(safe[each].exact or safe[each][:2] != match[:2] for each in around):
                spans.append(Span(tuple(range(match.start, match.end)), self.always[match.key], 1.0, found_by="list"))
        return spans, {word for match in safe for word in range(match.start, match.end)}

    def _matches(self, sentence: Sentence) -> Iterator[Match]:
        words, starting = sentence.words, defaultdict[int, set[Match]](set)
        for place, known in enumerate(map(self._known, words)):
            for key, exact in known:
                starting[place].add(Match(place, place + 1, key, exact))
        for run in runs(sentence):
            for match in self._in_run(run):
                starting[match.start].add(match)
        growing = [match for matches in starting.values() for match in matches]
        while growing := [each for each in set(growing) if self._phrases.match(f"{each.key} ")]:
            yield from (each for each in growing if self._phrases.exists(f"{each.key} "))
            growing = [
                Match(each.start, more.end, f"{each.key} {more.key}", each.exact and more.exact)
                for each in growing
                for more in starting.get(each.end + _is_filler(words, each.end), ())
            ]

    def _in_run(self, run: Run) -> Iterator[Match]:
        """The listed words in a run, if they and ordinary words make up all of it."""
        size, ordinary = len(run.pieces), run.ordinary
        steps: list[tuple[int, int, list[Match]]] = []
        reached = {0}
        for first in range(size):
            for after in range(first + 1, min(first + LONGEST_WORD, size) + 1) if first in reached else ():
                start, end, text = run.joined(first, after)
                found = [Match(start, end, key, False) for key, _ in self._known(text)]
                if found or (after == first + 1 and ordinary[first]):
                    steps.append((first, after, found))
                    reached.add(after)
        ending = {size}
        for first, after, found in reversed(steps):
            if after in ending:
                ending.add(first)
                yield from found

    def _look_up(self, word: str) -> tuple[tuple[str, bool], ...]:
        """The keys of the lists' words that this one can be, and for each whether it is spelt just so."""
        word = plain(word)
        own, found = _key(word), set()
        for reading in readings(word) if self._alphabet else ():
            key = _key(reading)
            found |= spellings(key, self._narrow, self._letters, across=False) if "*" in key else {key}
            if (self._alphabet[0] <= "z") if DEVANAGARI.search(key) else (self._alphabet[-1] >= "ँ"):
                found |= spellings(sounds(reading), self._narrow, self._letters, across=True)
        return tuple((key, key == own) for key in sorted(found | {own}) if key and self._words.exists(key))

    def _narrow(self, beginnings: set[str]) -> Iterable[str]:
        return sorted(filter(self._words.match, beginnings))[:_MOST_BEGINNINGS]

    def _letters_after(self, beginning: str) -> list[str]:
        return [letter for letter in self._alphabet if self._words.match(beginning + letter)]

    def overrule(self, found: Sentence, *, flat: bool = True) -> tuple[list[Span], set[int]]:
        """A model's spans as the lists leave them, with the lists' own; and the safe words.

        A model's span loses the safe words at its ends. It gives way to a listed one with the same words or, if the
        spans must be `flat`, to one that it overlaps.
        """
        listed, safe = self.find(found)
        taken, spans = {word for span in listed for word in span.words}, list(listed)
        for span in found.spans:
            marked = [place for place, word in enumerate(span.words) if word not in safe]
            words = span.words[marked[0] : marked[-1] + 1] if marked else ()
            if words and (taken.isdisjoint(words) or not (flat or any(words == each.words for each in listed))):
                spans.append(Span(words, span.label, span.score, found_by="model"))
        return spans, safe


def _is_filler(words: Sequence[str], place: int) -> bool:
    """Whether a phrase goes on over this word."""
    return place < len(words) and plain(words[place]) in ("-", "")


def _checked(text: str, origin: Origin | None) -> str:
    if not 0 < len((key := _phrase(text)).split()) <= MOST_WORDS:
        raise InputError(f"an entry has from 1 to {MOST_WORDS} words, and this has {len(key.split())}", origin)
    return key
