"""Spans that are given as phrases: finding each in its sentence, however it is spelt."""

import logging
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.limits import MAX_SENTENCE_PHRASES, OVER_A_LIMIT
from spanflow.corpus.normalise import in_form, normalise_word
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import spans_over, with_spans
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.words import split_words
from spanflow.errors import Origin, RowError

log = logging.getLogger(__name__)

_NO_PHRASE = {"-", "--", "–", "—", "na", "n/a", "nan", "none", "null", "nil"}
_SEPARATORS = (r"[;|,\n]", "/")
_GAP = re.compile(r"\.(?: ?\.)++|…+")
_FOLDED = str.maketrans({"\u093c": None, "\u0901": "\u0902", **dict.fromkeys("‐‑‒–—−", "-")})
_PLURAL = "(?:ों|ें|ओं|एं|यों|यां|e?s)"
_LONGEST_RESPELT = 300
"""A longer phrase is matched only as it is spelt, which keeps the search linear."""

Place = tuple[int, int]
_AFTER_ANY = "ता ती ते तीं ना नी ने कर के"
_AFTER_CONSONANT = "ा ी े ीं ें ो ूं िए िये िएगा ियेगा ेगा ेगी ेंगे ेंगी ोगे ोगी ूंगा ूंगी"
_AFTER_VOWEL = "या यी ये यीं यें ई ईं ए एं ओ ऊं इए इये इएगा एगा एगी एंगे एंगी येगा येगी येंगे ओगे ओगी ऊंगा ऊंगी"
_IRREGULAR = {
    "कर": "किया की किए किये कीं कीजिए कीजिये",
    "हो": "हुआ हुई हुए हुईं हुये हुयी हों होगा होगी होगे होंगे होंगी",
    "जा": "गया गई गयी गए गये गईं गयीं",
    "दे": "दिया दी दिए दिये दीं दो दें दूं देगा देगी देंगे देंगी दोगे दोगी दूंगा दूंगी दीजिए दीजिये",
    "ले": "लिया ली लिए लिये लीं लो लें लूं लेगा लेगी लेंगे लेंगी लोगे लोगी लूंगा लूंगी लीजिए लीजिये",
    "पी": "पिया पिए पिये पीं पियो पिएगा पिएगी पिएंगे पीजिए",
    "छू": "छुआ छुई छुए छुओ छुएगा छुएगी",
}


class Phrase(NamedTuple):
    """A span as a file gives it: by its text, which is still to be found in the sentence."""

    text: str
    label: str
    origin: Origin


def _plain(word: str) -> str:
    return normalise_word(word).casefold()


def _folded(word: str) -> str:
    return in_form("NFD", _plain(word)).translate(_FOLDED).removeprefix("#")


@lru_cache(maxsize=1 << 14)
def _keys(text: str, spell: Callable[[str], str]) -> tuple[str, ...]:
    """The words of a phrase, or the parts of a word of a sentence that came already split."""
    return tuple(key for start, end in split_words(text) if (key := spell(text[start:end])))


def _may_be_joined(key: str) -> bool:
    """A word of one letter makes another word of its neighbour: का न is not कान."""
    return sum(map(str.isalpha, key)) != 1


class _Line:
    """A sentence's words in one spelling, between spaces, or with `hyphens`, between hyphens where it has them."""

    def __init__(self, words: Sequence[str], spell: Callable[[str], str], *, hyphens: bool = False) -> None:
        keys, self.owners = [], []
        joint = " "
        for index, word in enumerate(words):
            for key in _keys(word, spell):
                if hyphens and key == "-":
                    joint = "-"
                else:
                    keys.append(joint + key)
                    self.owners.append(index)
                    joint = " "
        self.text, self.starts = "".join(keys) + " ", [0, *accumulate(map(len, keys))]
        self._unhyphenated = self.text.replace("-", "")

    def _place(self, start: int, end: int) -> Place:
        return self.owners[bisect_right(self.starts, start) - 1], self.owners[bisect_left(self.starts, end) - 1] + 1

    def find(self, keys: Sequence[str]) -> list[Place]:
        wanted, found, reached = f" {' '.join(keys)} ", [], 0
        while keys and (start := self.text.find(wanted, reached)) >= 0:
            reached = start + len(wanted) - 1
            found.append(self._place(start, reached))
        return found

    def match(self, keys: Sequence[str], ending: str = "") -> list[Place]:
        """Words that the sentence may have joined or hyphenated, but never parted by a space, then a pattern."""
        if not all(key.replace("-", "") in self._unhyphenated for key in keys):  # cheaper than compiling a pattern
            return []
        joints = ["[ -]?" if all(map(_may_be_joined, pair)) else "[ -]" for pair in pairwise(keys)]
        words = "".join("-?".join(map(re.escape, key)) + joint for key, joint in zip(keys, [*joints, ""], strict=False))
        return [self._place(*match.span()) for match in re.finditer(f"[ -]{words}{ending}(?=[ -])", self.text)]


def _loose_keys(phrase: str) -> list[str]:
    keys = _keys(phrase.strip("\"'“”‘’").rstrip(".!?…।॥| "), _folded) if len(phrase) <= _LONGEST_RESPELT else ()
    return [key for key in keys if key != "-"]


class Finder:
    """Finds phrases in one sentence. A place is the start and the end of a run of its words."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence, self._exact = sentence, _Line(sentence.words, _plain)

    @cached_property
    def _loose(self) -> _Line:
        return _Line(self.sentence.words, _folded, hyphens=True)

    def whole_words(self, phrase: str) -> list[Place]:
        """Where the phrase stands as it is spelt; failing that, with another nukta, nasal sign or hyphen."""
        phrase = phrase.strip()
        if found := self._exact.find(_keys(phrase.rstrip("।॥| ") or phrase, _plain)):
            return found
        return self._loose.match(keys) if (keys := _loose_keys(phrase)) else []

    def with_ending(self, phrase: str) -> list[Place]:
        """A lone word may only gain a plural ending, since many a word begins with another."""
        keys = _loose_keys(phrase.strip())
        return self._loose.match(keys, "[^ -]+" if len(keys) > 1 else _PLURAL) if keys else []

    def inflected(self, phrase: str) -> list[Place]:
        *before, verb = _loose_keys(phrase.strip()) or [""]
        if not (stem := verb.removesuffix("ना")) or stem == verb:
            return []
        forms = [f"{stem} {light}" for light in LIGHT_VERBS] + list(forms_of(stem))
        found = sorted((form for form in forms if form in self._loose.text), key=len, reverse=True)
        ending = f"{'[ -]?' * bool(before)}(?:{'|'.join(map(re.escape, found))})"
        return self._loose.match(before, ending) if found else []

    def nearest(self, phrase: str) -> str:
        """The stretch of words that shares the most pairs of letters with the phrase."""
        wanted = {pair for key in _keys(phrase, _folded) for pair in pairwise(f" {key} ")}
        best, total, start = (0.0, 0, 0), 0.0, 0
        for index, word in enumerate(self.sentence.words):
            if total <= 0:
                total, start = 0.0, index
            total += sum(1 if pair in wanted else -0.6 for pair in pairwise(f" {_folded(word)} "))
            if total > best[0]:
                best = total, start, index + 1
        if not best[0]:
            return ""
        # A short word at either end may share pairs with the phrase by chance.
        _, start, end = best
        trimmed = [(first, last) for first in (start, start + 1) for last in (end, end - 1) if first < last]
        texts = [self.text_at(place)[:_LONGEST_RESPELT] for place in trimmed]
        return max(texts, key=lambda text: SequenceMatcher(None, text, phrase[:_LONGEST_RESPELT]).quick_ratio())

    def text_at(self, place: Place) -> str:
        return self.sentence.phrase(Span.over(*place, "any"))


def _in_order(pieces: Sequence[Sequence[Place]]) -> list[list[Place]]:
    """The occurrences of a phrase with gaps, each as tight as it can be, from those of its pieces."""
    found: list[list[Place]] = []
    for last in pieces[-1]:
        places = [last]
        for piece in reversed(pieces[:-1]):
            if before := bisect_right(piece, places[-1][0], key=lambda place: place[1]):
                places.append(piece[before - 1])
        if len(places) == len(pieces) and (not found or places[-1][0] >= found[-1][0][1]):
            found.append(places)
    return found


def _occurrences(text: str, finder: Finder, last: Callable[[str], list[Place]]) -> list[list[Place]]:
    """`last` finds the phrase, or the piece after its last gap."""
    pieces = [piece for piece in _GAP.split(text, MAX_SENTENCE_PHRASES) if piece.strip()]
    found = [[place] for place in last(text)]
    if found or len(pieces) < 2:
        return found
    return _in_order([*map(finder.whole_words, pieces[:-1]), last(pieces[-1])])


def _spans(phrase: Phrase, finder: Finder, source: Source) -> list[Span]:
    (text, label, origin), name = phrase, f"the phrase {quote(phrase.text)}"
    if means_none(text, finder.sentence):
        source.notes.add("no-phrase", origin, f"{name} is taken to mean that there is none")
        return []
    found = _occurrences(text, finder, finder.whole_words)
    if not found and (found := _occurrences(text, finder, finder.with_ending)):
        source.notes.add("inside-word", origin, f"{name} ends inside a word and is widened to all of it")
    if not found and (found := _occurrences(text, finder, finder.inflected)):
        matched = finder.text_at((found[0][-1][0], found[0][0][1]))
        if not source.options.inflected_verbs:
            message = f"{name} is not in its sentence, which has {quote(matched)}. To match it, pass --inflected-verbs"
            raise RowError(message, origin, "phrase in dictionary form", matched)
        source.notes.add("inflected-verb", origin, f"{name} is matched to its inflected form {quote(matched)}")
        log.info("%s: %s matches %s", origin, quote(text), quote(matched))
    if not found:
        nearest = finder.nearest(text)
        advice = "Give it as it stands there" if len(finder.sentence) else "The sentence is empty, as in a merged cell"
        hint = f"; the nearest is {quote(nearest)}" if nearest else ""
        raise RowError(f"{name} is not in its sentence{hint}. {advice}", origin, "phrase not in its sentence", nearest)
    if len(found) > 1:
        source.notes.add("repeated-phrase", origin, f"{name} occurs {len(found)} times; each is tagged")
    words = (chain.from_iterable(range(*place) for place in places) for places in found)
    return [span for each in words for span in spans_over(each, label, origin, source)]


def means_none(text: str, sentence: Sentence) -> bool:
    text = text.strip()
    return text.casefold() in _NO_PHRASE and not (text.isalpha() and text in sentence.words)


def _parted(phrase: Phrase, separators: str, finder: Finder) -> list[Phrase]:
    """A cell that is no one phrase of the sentence may be several."""
    parts = [part.strip() for part in re.split(separators, phrase.text) if part.strip()]
    if len(parts) < 2 or means_none(phrase.text, finder.sentence) or finder.whole_words(phrase.text):
        return [phrase]
    return [phrase._replace(text=part) for part in parts]


def _within_limit(phrases: Sequence[Phrase]) -> Sequence[Phrase]:
    if len(phrases) > MAX_SENTENCE_PHRASES:
        message = f"this sentence is over the limit of {MAX_SENTENCE_PHRASES} phrases"
        raise RowError(message, phrases[0].origin, OVER_A_LIMIT)
    return phrases


def with_phrases(sentence: Sentence, cells: Sequence[Phrase], origin: Origin, source: Source) -> Sentence:
    """A span on every occurrence of each phrase."""
    if not cells:
        return sentence
    finder, phrases = Finder(sentence), _within_limit(cells)
    for separators in _SEPARATORS:
        phrases = _within_limit([part for phrase in phrases for part in _parted(phrase, separators, finder)])
    if len(phrases) > len(cells):
        source.notes.add("several-phrases", origin, "a cell is read as several phrases, parted by punctuation")
    found = each_of(lambda phrase: _spans(phrase, finder, source), phrases)
    return with_spans(sentence, _meant(found), origin, source)


def _meant(found: Sequence[Sequence[Span]]) -> Iterator[Span]:
    """Of each phrase's occurrences, those that lie within no longer phrase; or all, if each of them does."""
    longest: dict[int, Span] = {}
    for span in sorted(chain.from_iterable(found), key=len):
        longest |= dict.fromkeys(span.words, span)
    for spans in found:
        free = [span for span in spans if not set(span.words) < set(longest[span.start].words)]
        yield from free or spans


def forms_of(stem: str) -> set[str]:
    endings = _AFTER_CONSONANT if "क" <= stem[-1] <= "ह" else _AFTER_VOWEL
    return {stem, *(stem + ending for ending in f"{_AFTER_ANY} {endings}".split()), *_IRREGULAR.get(stem, "").split()}


LIGHT_VERBS = frozenset(form for stem in ("दे", "ले", "जा", "डाल", "पड", "बैठ", "उठ", "रख") for form in forms_of(stem))
"""What follows a bare stem to make one verb with it, as in कर दिया."""
