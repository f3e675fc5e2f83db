"""The spellings that a word may have in the other script, or with its hidden letters filled in.

Devanagari is handled as `sounds`: a letter for each consonant and vowel, so that it lines up with Latin letters.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from anyascii import anyascii

Narrow = Callable[[set[str]], Iterable[str]]
"""Keeps those beginnings of words that are worth going on with."""

DEVANAGARI = re.compile("[\u0900-\u0963\u0971-\u097f]")
_VOWELS, _SIGNS = "आइईउऊऋएऐओऔऑ", "ािीुूृेैोौॉ"
_CONSONANTS = "कखगघङचछजझञटठडढणतथदधनपफबभमयरलळवशषसह"
_CONSONANT = f"[{_CONSONANTS}]़?+"
_INHERENT = re.compile(f"({_CONSONANT})(?![{_SIGNS}्*])")
# The last vowel is heard after a cluster, after य or छ, and in a word of one letter.
_SILENT = re.compile(f"((?:[अ{_VOWELS}ंँ*]|[नणम](?=[कगजटडतदबप]))(?![यछ]){_CONSONANT})अ$")
_TO_VOWELS = str.maketrans(_SIGNS, _VOWELS, "्")
_TO_SIGNS = dict(zip(_VOWELS, _SIGNS, strict=True)) | {"अ": ""}
_SYLLABLE = re.compile(f"({_CONSONANT})(?:([अ{_VOWELS}])|(?=[{_CONSONANTS}]))")

_USUAL = (
    "अ: अह:eh आ:aa इ:ee ई:ee,ii,y ऊ:oo,uu ऋ:ri,ru ए:ey,ay,ye,ei ऐ:e,ae,ei,ay औ:o,ou,aw ऑ:a,au इय:i ईय:i ं:n ँ:n, ः: "
    "क:q च:ch चछ:ch,cch छ:chh ज:z ज़:z,j जञ:gy ड़:d,r ढ़:dh,rh फ:f फ़:f,ph व:w श:sh ष:sh कष:x क़:k,q ख़:kh ग़:g,gh"
)
"""What people type beside the library's own letters. Nothing after a colon or comma means that it may be left out."""
_LOOSE = "ड:r ढ:rh भ:v व:b ं:"
"""Too loose to say what a Devanagari word in a text is, but it finds a known one behind Latin letters."""


def sounds(word: str) -> str:
    """कुत्ता gives कउततआ, and कमल gives कअमअल. Any other script stays as it is."""
    return _SILENT.sub(r"\1", _INHERENT.sub(r"\1अ", word).translate(_TO_VOWELS))


def written(heard: str) -> str:
    """The word that has these `sounds`."""
    return _SYLLABLE.sub(lambda found: found[1] + _TO_SIGNS.get(found[2], "्"), heard)


@cache
def _table(to_latin: bool) -> Mapping[str, list[str]]:
    pairs = [(letter, anyascii(letter)) for letter in f"अ{_VOWELS}{_CONSONANTS}ंः"]
    for entry in (_USUAL if to_latin else f"{_USUAL} {_LOOSE}").split():
        letters, _, spellings = entry.partition(":")
        pairs += [(letters, each) for each in spellings.split(",")]
    table: dict[str, list[str]] = {}
    for source, target in pairs if to_latin else (pair[::-1] for pair in pairs):
        table.setdefault(source, []).append(target)
    return table


def spellings(heard: str, narrow: Narrow, letters: Callable[[str], Iterable[str]], *, across: bool) -> set[str]:
    """What `sounds` may stand for, in their own script or `across` in the other, as far as `narrow` allows.

    Stars hide letters, and `letters` gives those that can follow a beginning.
    """
    is_hindi = bool(DEVANAGARI.search(heard))
    table = _table(is_hindi) if across else {}
    reached: list[set[str]] = [{""}, *(set() for _ in heard)]
    for place, letter in enumerate(heard):
        if not (starts := set(narrow(reached[place])) if place and reached[place] else reached[place]):
            continue
        if place and "" in table:
            unwritten = {start + each for start in starts for each in table[""] if _may_follow(start, each)}
            starts |= set(narrow(unwritten))
        if letter == "*":
            # One star can be a whole syllable, and people seldom count their stars.
            is_later = heard[place - 1] == "*"
            if is_hindi or across or is_later:
                reached[place + 1] |= starts
            for _ in range(3 if is_hindi else 2 if across or is_later else 1):
                starts = set(narrow({start + each for start in starts for each in letters(start)}))
                reached[place + 1] |= starts
        elif not across:
            reached[place + 1] |= {start + letter for start in starts}
        for end in range(place + 1, min(place + 3, len(heard)) + 1) if across else ():
            for each in table.get(heard[place:end], ()):
                if each or place:  # nobody leaves out a word's first vowel
                    reached[end].update([start + each for start in starts])
    endings = "अंँ" if across and not is_hindi else "अ" if is_hindi and not across else ""
    return reached[-1] | {start + unwritten for start in reached[-1] for unwritten in endings}


def _may_follow(start: str, unwritten: str) -> bool:
    return (start[-1:] in f"{_CONSONANTS}़") == (unwritten == "अ")
