"""What is left of a word without its disguise, and where a text spells one word as several."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import islice, product
from typing import NamedTuple

import regex
from anyascii import anyascii

from spanflow.corpus.normalise import in_form
from spanflow.corpus.record import words_at
from spanflow.corpus.sentence import Sentence
from spanflow.tagger.spelling.scripts import DEVANAGARI

LONGEST_WORD = 40
"""Tricks are undone in words of up to so many letters."""
_MOST_READINGS, _MOST_STARS = 16, 6

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]+")
_TYPED_APART = {"ओ": "अा++े++|अो", "औ": "अा++ै++|अौ", "आ": "अा++", "ो": "(?<!ा)ा++े++", "ौ": "(?<!ा)ा++ै++", "'": "’"}
_APART = re.compile("|".join(f"({parts})" for parts in _TYPED_APART.values()))
_SEPARATORS = re.compile(r"[.\-_·•‐–—~/\\,+\s]+")
_FOR_LATIN = dict(zip("0123456789@$!|€", [*"o", "il", *"zeasgtbgas", "i", "il", "e"], strict=True))
_FOR_HINDI = dict(zip("२2३3@1|।l0०o:", [*"ररउउााााा", "ों", "ों", "ों", "ः"], strict=True))
_STRETCH = re.compile(r"([^*])\1{2,}|([\u093e-\u094d\u0901\u0902])\2|([क-ह][\u093e-\u094c])\3{2,}|([aiuy])\4$")
_ORDINARY = re.compile(f"[a-z]{{1,{LONGEST_WORD}}}|[अ-ह][ँ-ॣ]{{0,{LONGEST_WORD - 1}}}")
_DRAWN_OUT = re.compile(r"(?<=ा)[आअ]+|(?<=[िी])[इई]{2,}|(?<=[ुू])[उऊ]{2,}|(?<=े)ए{2,}|(?<=ो)ओ{2,}|(?<=[क-ह])अ{2,}|ऽ+")

_INSIDE = r"\p{L}\p{M}\p{N}\p{Cf}"
_LETTER = r"(?P<letter>(?:\p{L}\p{M}*+(?:(?<=्)\p{L}\p{M}*+){0,3}+|\p{M}++|[0-9@$])\p{Cf}*+)" + f"(?![{_INSIDE}])"
_SPELT_OUT = f"(?<![{_INSIDE}]){_LETTER}(?P<gap>%s){_LETTER}(?:(?P=gap){_LETTER})*+"
_MARK = rf"[^\s{_INSIDE}@$]{{1,3}}+"
_PARTED, _SPACED = (regex.compile(_SPELT_OUT % gap) for gap in (f"{_MARK} ?| {_MARK} ", r"\s"))
_SIGN = r"[-.*@$!|#%&_~+·•‐–—/\\।]"
_BROKEN = regex.compile(rf"(?<![{_INSIDE}*$])\$*+[{_INSIDE}]++(?:{_SIGN}++[{_INSIDE}]++)*+[*@$]*+")
_HAS_SIGN = re.compile(rf"\S{_SIGN}\S|[*@$]")
_ONE_LETTER = (
    "a i o u r का की के को से ने में मे पे है हैं हूँ हूं हो था थी थे थीं भी ही तो न ना व वो ये जो कि जा आ ए ऐ ओ ले दे दो ली "
    "दी लो मैं तू जी श्री क्या क्यों हाँ हां मा नै त र छ छु छौ म यो त्यो ती यी नि रे पो ल तँ वा हे कै ति यि हु छौं"
)
WORDS_OF_ONE_LETTER = frozenset(_ONE_LETTER.split())
"""In English, Hindi and Nepali. Some of these in a row are ordinary text, and no word that is spelt out."""


def plain(text: str) -> str:
    """One spelling for what looks the same: lower case, no invisible characters, and vowel signs in one piece."""
    if text.isascii():
        return text.lower()
    visible = in_form("NFKC", _INVISIBLE.sub("", text)).casefold()
    return _APART.sub(lambda found: list(_TYPED_APART)[(found.lastindex or 0) - 1], visible)


@cache
def _as_latin(letter: str) -> str:
    confusables_data = import_module("confusable_homoglyphs.confusables").confusables_data  # slow to load
    alike = (each["c"] for form in (letter, letter.upper()) for each in confusables_data.get(form, ()))
    if found := next((each for each in alike if each.isascii() and each.isalpha()), None):
        return found.lower()
    return anyascii(letter).lower() if regex.match(r"[\p{Latin}\p{Inherited}]", letter) else letter


def _meant(letter: str, is_hindi: bool, is_inside: bool) -> list[str]:
    """What one character may stand for. A star is any letter."""
    if letter in "*#%&":
        return ["*"]
    if not is_hindi:
        meant = [*_FOR_LATIN.get(letter, "")] or [letter if letter.isascii() else _as_latin(letter)]
        return meant + ["*"] * (is_inside and letter in "@$!01")
    if "\u0980" <= letter <= "\u0aff":  # Bengali, Gurmukhi and Gujarati have their letters in Devanagari's order
        return [chr(0x900 + ord(letter) % 0x80)]
    if DEVANAGARI.match(letter):
        return [letter]
    return [*_FOR_HINDI.get(letter, "")] + ["*"] * is_inside or [letter]


def readings(word: str) -> list[str]:
    """The spellings that a `plain` word may disguise, the likeliest first. They can have stars, but start with none."""
    if _ORDINARY.fullmatch(word) and not (_STRETCH.search(word) or _DRAWN_OUT.search(word)):
        return [word]
    word = _DRAWN_OUT.sub("", _SEPARATORS.sub("", word.lstrip("#")))
    is_hindi, parts, reached = bool(DEVANAGARI.search(word)), [], 0
    if len(word) > 10 * LONGEST_WORD or not any(map(str.isalpha, word)):
        return []
    for found in (*_STRETCH.finditer(word), None):
        for place in range(reached, found.start() if found else len(word)):
            parts.append(_meant(word[place], is_hindi, 0 < place < len(word) - 1))
        if found:
            once, reached = found[found.lastindex or 0], found.end()
            meant = _meant(once, is_hindi, False)[0] if len(once) == 1 else once
            parts.append([meant] if found.lastindex == 2 or not meant.isalpha() else [meant, meant * 2])
    if len(parts) > LONGEST_WORD:
        return []
    spelt = (re.sub(r"\*{5,}", "****", "".join(each)) for each in islice(product(*parts), _MOST_READINGS))
    return [plain(each) for each in spelt if each[:1] not in "*" and each.count("*") <= _MOST_STARS]


class Piece(NamedTuple):
    """A stretch of text that may be part of a disguised word."""

    start: int
    end: int
    """The words that it touches."""
    text: str


class Run(NamedTuple):
    """Pieces that may be one word or several: `क मी ना`, `k.u.t.t.a`, or the one piece `kam!na`."""

    pieces: list[Piece]
    spaced: bool = False
    """Whether they stand apart like ordinary words."""

    def joined(self, first: int, after: int) -> Piece:
        pieces = self.pieces[first:after]
        return Piece(pieces[0].start, pieces[-1].end, "".join(each.text for each in pieces))

    @property
    def ordinary(self) -> list[bool]:
        """For each piece, whether it may well be a word of its own."""
        return [self.spaced and each.text in WORDS_OF_ONE_LETTER for each in self.pieces]


def runs(sentence: Sentence) -> Iterator[Run]:
    """Wherever the sentence may have a word in pieces."""
    text, taken = sentence.text, list(sentence.text)

    def piece(start: int, end: int) -> Piece:
        words = words_at(sentence.offsets, start, end)
        return Piece(words.start, words.stop, plain(text[start:end]))

    def spelt_out(pattern: regex.Pattern[str], within: str) -> Iterator[Run]:
        for found in pattern.finditer(within):
            if (is_spaced := found["gap"][-1].isspace()) and WORDS_OF_ONE_LETTER.issuperset(found.captures("letter")):
                continue
            run = Run([piece(*each) for each in found.spans("letter")], is_spaced)
            is_masked = "*" in found["gap"] and len(run.pieces) < 4
            if not (is_masked or all(run.ordinary)) and all(each.text for each in run.pieces):
                taken[found.start() : found.end()] = "x" * len(found[0])
                yield run

    yield from spelt_out(_PARTED, text)
    for found in _BROKEN.finditer(text) if _HAS_SIGN.search(text) else ():
        if regex.search(_SIGN, found[0]):
            taken[found.start() : found.end()] = "x" * len(found[0])
            if (whole := piece(*found.span())).end - whole.start > 1:
                yield Run([whole])
    yield from spelt_out(_SPACED, "".join(taken))
