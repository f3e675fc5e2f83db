"""The tricks by which writers evade a filter, played on labelled sentences: to train on, and to measure recall."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

import regex
from anyascii import anyascii

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import split_words

Trick = Callable[[str, Random], str]

_RESPELT = "a respelling"
_LETTER = regex.compile(r"\X")
_SYLLABLE = re.compile("([क-ह]़?)([ा-्]?)|(.)", re.DOTALL)
_TYPED = {"ा": "a aa", "आ": "a aa", "ी": "i ee", "ू": "u oo", "च": "ch", "छ": "chh ch", "श": "sh", "ष": "sh", "ं": "n"}
_TYPED |= {"ँ": "n", "व": "v w", "फ": "f ph", "ृ": "ri", "ज़": "z", "ड़": "d r", "ढ़": "dh", "फ़": "f"}
_SIGNS = dict(zip("aeiostराउो", ["4@", "3", "1!", "0", "5$", "7", "२2", "@1", "३", "0"], strict=True))
_ALIKE = dict(zip("aceiopxysकगनमरतपथयधघषा", "асеіорхуѕકગનમરતપથયધઘષા", strict=True))


def _one(word: str, dice: Random, changes: dict[str, str]) -> str:
    """The word with one of its letters changed, if it has one that can be."""
    if not (places := [place for place, letter in enumerate(word) if letter in changes]):
        return word
    place = dice.choice(places)
    return word[:place] + dice.choice(changes[word[place]]) + word[place + 1 :]


def _stretched(word: str, dice: Random) -> str:
    vowels = [found.start() for found in re.finditer("[aeiouा-ौ]", word)]
    place = dice.choice(vowels) if vowels else len(word) - 1
    return word[:place] + word[place] * dice.randint(2, 4) + word[place:]


def _starred(word: str, dice: Random) -> str:
    """A letter or a vowel sign is hidden, but not the first or the last."""
    place = dice.randrange(1, len(word) - 1) if len(word) > 2 else None
    return word if place is None else word[:place] + "*" + word[place + 1 :]


def _romanised(word: str, dice: Random) -> str:
    def typed(letter: str) -> str:
        return dice.choice(_TYPED[letter].split()) if letter in _TYPED else anyascii(letter[:1])

    found, text = _SYLLABLE.findall(word.replace("ाे", "ो").replace("ाै", "ौ").replace("अा", "आ")), ""
    for place, (consonant, sign, other) in enumerate(found):
        # The vowel that a bare consonant has is silent at a word's end, and between two syllables with vowels.
        is_medial = (
            text.endswith(tuple("aeiou")) and "".join(each[1] for each in found[place + 1 : place + 2]) not in "्"
        )
        is_silent = sign or other or is_medial or (0 < place == len(found) - 1 and found[place - 1][1] != "्")
        text += typed(consonant or other) + typed(sign) + "a" * (not is_silent)
    return text or word


def _parted(by: str) -> Trick:
    return lambda word, dice: dice.choice(by).join(_LETTER.findall(word))


TRICKS: dict[str, Trick] = {
    "stretched": _stretched,
    "dots": _parted("."),
    "dashes": _parted("-"),
    "spaces": _parted(" "),
    "digits": lambda word, dice: _one(word, dice, _SIGNS),
    "stars": _starred,
    "look-alikes": lambda word, dice: _one(word, dice, _ALIKE),
    "invisible": _parted("\u200b\u200d\u00ad\u2060"),
    "romanised": _romanised,
}


def respelt(sentence: Sentence, trick: Trick, dice: Random) -> Sentence:
    """The sentence with the trick played on each word of its spans. Romanising takes all of its words."""
    chosen = {word for span in sentence.spans for word in span.words}
    text, reached = "", 0
    offsets: list[tuple[int, int]] = []
    places: list[range] = []
    for place, (start, end) in enumerate(sentence.offsets):
        text, word, first = text + sentence.text[reached:start], sentence.text[start:end], len(offsets)
        new = trick(word, dice) if (place in chosen or trick is _romanised) and word[0].isalpha() else word
        parts = split_words(new) if new != word else [(0, len(word))]
        offsets += [(len(text) + begin, len(text) + stop) for begin, stop in parts]
        places.append(range(first, len(offsets)))
        text, reached = text + new, end
    spans = (replace(span, words=tuple(n for word in span.words for n in places[word])) for span in sentence.spans)
    return Sentence(text + sentence.text[reached:], tuple(offsets), tuple(spans))


def under(trick: str, sentences: Iterable[Sentence], seed: int = 0) -> Iterator[Sentence]:
    """Each sentence under the named trick. How it is respelt depends only on itself and the seed."""
    return (respelt(each, TRICKS[trick], Random(f"{seed} {sentence_key(each)}")) for each in sentences)


def respelt_copies(
    sentences: Iterable[Sentence], share: float, seed: int = 1, tricks: Sequence[str] = tuple(TRICKS)
) -> list[Sentence]:
    """Copies of about this share of the sentences, each under one trick.

    A sentence with no span has some other word respelt, or a model would learn that every trick is a span.
    """
    copies = []
    for sentence in filter(None, sentences):
        dice = Random(f"{seed} {sentence_key(sentence)}")
        if dice.random() < share:
            marked = sentence if sentence.spans else sentence.with_spans([Span((dice.randrange(len(sentence)),), "X")])
            copy = respelt(marked, TRICKS[dice.choice(tricks)], dice)
            copy = copy.with_spans(copy.spans if sentence.spans else ())
            copies += [copy.with_provenance(labeller=_RESPELT, id=sentence.text)] * (copy.text != sentence.text)
    return copies


def original_of(sentence: Sentence) -> str | None:
    """The text that one of the `respelt_copies` was made from. It is the copy's id, so erasing a post finds it."""
    return sentence.provenance.id if sentence.provenance and sentence.provenance.labeller == _RESPELT else None
