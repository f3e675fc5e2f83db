"""Seeded splits in which a sentence's place depends on its text alone, or on that of its first near-copy."""

import hashlib
import logging
import re
from collections.abc import Collection, Mapping, Sequence

from spanflow.corpus.near_copies import leaders
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.settings.data import Split

log = logging.getLogger(__name__)

DEV_SENTENCES, DEV_SPANS, TEST_SENTENCES = 60, 40, 40
"""What the splits of a new dataset should hold."""
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT_WORDS = {
    "train": re.compile(r"train(ing)?(set|data)?"),
    "dev": re.compile(r"(dev(el(opment)?)?|val(id(ation)?)?)(set|data)?"),
    "test": re.compile(r"test(ing)?(set|data)?"),
}


def splits_named(name: str) -> list[str]:
    """The splits that a file's name mentions: `hi_valid.csv` and `DevSet.xlsx` say dev, `contest.csv` says none."""
    parts = [part.lower() for part in _NAME_PARTS.findall(name)]
    return [split for split, word in _SPLIT_WORDS.items() if any(map(word.fullmatch, parts))]


def _draw(sentence: Sentence, salt: str) -> float:
    """A number in [0, 1) that is the same for every copy of the sentence."""
    return int.from_bytes(hashlib.sha256(f"{salt} {sentence_key(sentence)}".encode()).digest()[:6]) / 2**48


def _limit(draws: Sequence[float], share: float, reserve: int) -> float:
    """`share`, moved just enough to take one of the sorted draws and leave `reserve` of them, if there are enough."""
    if len(draws) <= reserve or draws[0] <= share < draws[-reserve]:
        return share
    return draws[0] if share < draws[0] else draws[-reserve - 1]


def complete_splits(
    given: Mapping[str, Sequence[Sentence]], settings: Split, leading: Sequence[Sentence] | None = None
) -> dict[str, list[Sentence]]:
    """Take each of test and dev that is not given out of train. More data never moves a sentence already there.

    Each goes where its leader does: the first of its near-copies, or its entry in `leading`. Only in a corpus so small
    that a split would be empty may more data move a sentence.
    """
    splits = {name: list(sentences) for name, sentences in given.items()}
    missing = {name: share for name, share in (("test", settings.test), ("dev", settings.dev)) if name not in splits}
    if not missing:
        return splits
    leading = leaders(given["train"]) if leading is None else leading
    if len({sentence_key(each) for each in leading if each}) <= len(missing):
        leading = given["train"]
    rest = list(zip(given["train"], leading, strict=True))
    for done, (name, share) in enumerate(missing.items()):
        drawn = [(_draw(leader, f"{settings.seed} {name}"), sentence, leader) for sentence, leader in rest]
        limit = _limit(sorted({draw for draw, sentence, _ in drawn if len(sentence)}), share, len(missing) - done)
        if limit != share:
            log.warning("the corpus is too small for %s to get its share; the split may change as it grows", name)
        splits[name] = [sentence for draw, sentence, _ in drawn if draw <= limit]
        rest = [(sentence, leader) for draw, sentence, leader in drawn if draw > limit]
    return splits | {"train": [sentence for sentence, _ in rest]}


def split_of(sentence: Sentence, settings: Split, given: Collection[str]) -> str:
    """Where `complete_splits` puts a leader, if the splits `given` have files of their own."""
    shares = {name: share for name, share in (("test", settings.test), ("dev", settings.dev)) if name not in given}
    return next((name for name in shares if _draw(sentence, f"{settings.seed} {name}") <= shares[name]), "train")


def choose_shares(given: Mapping[str, Sequence[Sentence]]) -> Split:
    """Shares for a new dataset: the usual ones, unless those leave dev too little for a promotion to rest on.

    Dev then grows, at the cost of test first. The shares are chosen once and stored, so no sentence moves later.
    """
    usual = Split()
    if "dev" in given:
        return usual
    drawn = [
        (1 if "test" in given else _draw(lead, f"{usual.seed} test"), _draw(lead, f"{usual.seed} dev"), len(each.spans))
        for each, lead in zip(given["train"], leaders(given["train"]), strict=True)
    ]

    def is_enough(test: float, dev: float) -> bool:
        spans = [count for for_test, for_dev, count in drawn if for_test > test and for_dev <= dev]
        return len(spans) >= DEV_SENTENCES and sum(spans) >= DEV_SPANS

    if is_enough(usual.test, usual.dev):
        return usual
    test = next((share for share in (0.1, 0.15) if sum(row[0] <= share for row in drawn) >= TEST_SENTENCES), usual.test)
    return Split(test=test, dev=next((share for share in (0.1, 0.15, 0.2, 0.25) if is_enough(test, share)), 0.3))


def sample(sentences: Sequence[Sentence], count: int | None) -> list[Sentence]:
    """At most `count` of the sentences, in their order. A smaller sample is part of every larger one."""
    if count is None:
        return list(sentences)
    chosen = sorted(range(len(sentences)), key=lambda index: _draw(sentences[index], "sample"))[:count]
    return [sentences[index] for index in sorted(chosen)]


def into_folds(sentences: Sequence[Sentence], count: int, *, near_copies: bool = True) -> list[list[Sentence]]:
    """Folds of nearly equal size, whatever the sentences' order. Copies, and `near_copies`, share a fold."""
    draws = [_draw(sentence, "fold") for sentence in sentences]
    if (distinct := len({draw for draw, sentence in zip(draws, sentences, strict=True) if sentence})) < count:
        raise InputError(f"{count} folds need as many different sentences, but train and dev have {distinct}")
    empty = {draw for draw, sentence in zip(draws, sentences, strict=True) if not sentence}
    ranks = {draw: rank for rank, draw in enumerate(sorted(set(draws), key=lambda draw: (draw in empty, draw)))}
    if near_copies:
        groups = list(map(sentence_key, leaders(sentences)))
        lowest = {group: draw for draw, group in sorted(zip(draws, groups, strict=True), reverse=True)}
        if len({ranks[draw] % count for draw in lowest.values() if draw not in empty}) == count:
            draws = [lowest[group] for group in groups]
    folds: list[list[Sentence]] = [[] for _ in range(count)]
    for draw, sentence in zip(draws, sentences, strict=True):
        folds[ranks[draw] % count].append(sentence)
    return folds
