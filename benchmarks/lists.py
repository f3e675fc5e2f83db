"""Word lists and spelling tricks: what a list finds, what a model keeps, and what a list is worth beside gold.

Models are the in-memory heads of `training.folds`, with one member, so they score a little under the default recipe.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

from benchmarks.bench import Bench, Splits
from benchmarks.default_recipe import _FILES, SEEDS, default_fit, splits_of
from benchmarks.tables import Table, spread
from spanflow.augment.respelling import TRICKS, respelt, respelt_copies, under
from spanflow.corpus.formats.word_lists import Entry
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.splitting import into_folds, sample
from spanflow.scoring.lookup import Lookup
from spanflow.scoring.metrics import score
from spanflow.tagger.lists import WordLists
from spanflow.tagger.spelling.unmasking import Unmasker
from spanflow.tagger.tagger import Tagger
from spanflow.training.folds import Heads, lightened
from spanflow.training.prepare import prepare

log = logging.getLogger("benchmarks")

_ABUSE = ("GENERAL", "PROFANITY", "VIOLENCE")
_CORPORA = ("NepSA", "Slang sample")
_ASKED, _SCORED, _TRAIN, _SHARE = 100, 500, 1200, 0.3
_UNTAUGHT = "dashes"


@cache
def _splits(corpus: str) -> Splits:
    """Of NepSA's spans only the abuse, without its targets and the mere feedback."""
    return {
        name: [each.with_spans(s for s in each.spans if corpus != "NepSA" or s.label in _ABUSE) for each in own]
        for name, own in splits_of(corpus).items()
    }


def _commonest(corpus: str, count: int) -> list[Entry]:
    types: dict[str, Counter[str]] = {}
    for sentence in _splits(corpus)["train"]:
        for span in sentence.spans:
            types.setdefault(sentence.phrase(span), Counter())[span.label] += 1
    phrases = sorted(types, key=lambda phrase: -types[phrase].total())[:count]
    return [Entry(phrase, types[phrase].most_common(1)[0][0]) for phrase in phrases]


def _lists(entries: Sequence[Entry]) -> WordLists:
    """Two spellings of a phrase may have had different types; the commoner one stands."""
    lists = [WordLists.of([entry]).always for entry in reversed(entries)]
    return WordLists({key: label for each in lists for key, label in each.items()}, {})


def _listed(lists: WordLists, sentences: Sequence[Sentence]) -> list[Sentence]:
    return [each.with_spans(lists.overrule(each)[0]) for each in sentences]


def _bare(sentences: Sequence[Sentence]) -> list[Sentence]:
    return [each.with_spans(()) for each in sentences]


def of_a_list(bench: Bench) -> Table:
    news, found = _bare([*splits_of("HiNER")["dev"], *splits_of("HiNER")["test"]]), {}
    for corpus, count in (("NepSA", 50), ("NepSA", 1000), ("Slang sample", 1000)):
        entries = _commonest(corpus, count)
        phrases = [Sentence.from_words(entry.text.split()) for entry in entries]
        exact = Lookup(each.with_spans([Span.over(0, len(each), "X")]) for each in phrases)
        latin = [Entry(each.text, "X") for each in under("romanised", phrases, seed=1)]
        lists, reverse = _lists([Entry(each.text, "X") for each in entries]), _lists(latin)
        gold = [each for split in ("dev", "test") for each in map(exact.tag, _splits(corpus)[split]) if each.spans]
        own = {"Spans": sum(len(each.spans) for each in gold)}
        for trick in TRICKS:
            tricked = list(under(trick, gold))
            own[trick] = score(tricked, _listed(lists, _bare(tricked)))["span_recall"]
        own["Romanised list"] = score(gold, _listed(reverse, _bare(gold)))["span_recall"]
        unflagged = [each for each in news if not exact.tag(each).spans]
        for name, each in (("News", lists), ("News, romanised list", reverse)):
            own[name] = sum(bool(found.spans) for found in _listed(each, unflagged)) / len(news)
        found[f"{corpus}, {len(entries)} entries"] = own
    rows = [
        {"Measure": key} | {name: f"{own[key]:{'d' if key == 'Spans' else '.2%'}}" for name, own in found.items()}
        for key in own
    ]
    method = (
        "The list is the commonest phrases of train. Recall is of its exact matches in dev and test, after the "
        f"trick. News is the share of {len(news):,} HiNER sentences that only the tricks flag."
    )
    return Table("What a word list finds", method, rows, found)


def _heads(seed: int, train: Sequence[Sentence]) -> Heads:
    return Heads(lightened(default_fit(seed, "crf"), len(train)))


def _vowel_dropped(word: str, dice: random.Random) -> str:
    places = [place for place, letter in enumerate(word[:-1]) if "ा" <= letter <= "ौ"]
    return word[: (place := dice.choice(places))] + word[place + 1 :] if places else word


def _copies(train: Sequence[Sentence]) -> list[Sentence]:
    return respelt_copies(train, _SHARE, tricks=[name for name in TRICKS if name != _UNTAUGHT])


def of_a_model(bench: Bench, corpora: Sequence[str] = _CORPORA, ways: Sequence[str] = ("default", "taught")) -> Table:
    found: dict[str, dict[str, list[float]]] = {}
    for corpus in corpora:
        folds = into_folds(sample(_splits(corpus)["train"], _TRAIN), len(SEEDS))
        gold = sample([each for each in _splits(corpus)["test"] if each.spans], _ASKED)
        tricked = {"Clean recall": gold} | {trick: list(under(trick, gold)) for trick in TRICKS}
        tricked["a vowel dropped"] = [respelt(each, _vowel_dropped, random.Random(each.text)) for each in gold]
        for seed, held in zip(SEEDS, folds, strict=True):
            train = [each for fold in folds if fold is not held for each in fold]
            asked, unmasker = tricked | {"F1 in folds": held}, Unmasker.of(train)
            unmasked = {each: unmasker(each) for own in asked.values() for each in _bare(own)}
            read = list(dict.fromkeys([*(each.sentence for each in unmasked.values()), *_bare(held)]))
            for name in ways:
                taught = [*train, *_copies(train)] if name == "taught" else train
                said = dict(zip(read, _heads(seed, train).answers(taught, read), strict=True))
                restored = {each: own.restored(said[own.sentence]) for each, own in unmasked.items()}
                scores = {key: score(own, [restored[each] for each in _bare(own)]) for key, own in asked.items()}
                clean = scores["Clean recall"]["span_recall"]
                figures = {key: scores[key]["span_recall"] / clean for key in tricked} | {"Clean recall": clean}
                figures["F1 in folds"] = scores["F1 in folds"]["span_f1"]
                figures["F1 in folds, read as written"] = score(held, [said[each] for each in _bare(held)])["span_f1"]
                for key, figure in figures.items():
                    found.setdefault(f"{corpus}, {name}", {}).setdefault(key, []).append(figure)
                log.info(
                    "%s, seed %d, %s: %s", corpus, seed, name, {key: round(own, 3) for key, own in figures.items()}
                )
    rows = [{"Measure": key} | {name: spread(own[key], times=100) for name, own in found.items()} for key in figures]
    method = (
        f"In percent: mean ± standard deviation over {len(SEEDS)} seeds, each of which holds out a fold of at most "
        f"{_TRAIN:,} training sentences. A trick's row is the share of clean recall that is kept, on at most {_ASKED} "
        f"test sentences with spans. Taught adds {_SHARE:.0%} respelt copies, with no {_UNTAUGHT}. Neither a "
        "rule nor a copy knows of dropped vowels."
    )
    return Table("A model's recall under spelling tricks", method, rows, found)


def _post_f1(gold: Sequence[Sentence], found: Sequence[Sentence]) -> float:
    both = sum(bool(own.spans and said.spans) for own, said in zip(gold, found, strict=True))
    return 2 * both / sum(bool(each.spans) for each in (*gold, *found))


def beside_gold(bench: Bench) -> Table:
    splits, lists = _splits("NepSA"), _lists(_commonest("NepSA", 50))
    parts, posts = {"dev": splits["dev"], "test": sample(splits["test"], _SCORED)}, sample(splits["train"], _TRAIN)
    asked, weak, found = _bare([*parts["dev"], *parts["test"]]), _listed(lists, _bare(posts)), {}

    def note(name: str, said: Sequence[Sentence]) -> None:
        for part, own in (("dev", said[: len(parts["dev"])]), ("test", said[len(parts["dev"]) :])):
            scores = score(parts[part], own) | {"post_f1": _post_f1(parts[part], own)}
            for key in ("span_precision", "span_recall", "span_f1", "post_f1"):
                found.setdefault(name, {}).setdefault(f"{part} {key}", []).append(scores[key])

    for seed in SEEDS:
        note("The list alone", _listed(lists, asked))
        shuffled = random.Random(seed).sample(posts, len(posts))
        for name, train in (("The list's labels", weak), ("100 gold", shuffled[:100]), ("300 gold", shuffled[:300])):
            said = _heads(seed, train).answers(train, asked)
            note(name, said)
            note(f"{name}, with the list", _listed(lists, said))
        log.info("Seed %d: %s", seed, {name: round(own["dev span_f1"][-1], 3) for name, own in found.items()})
    shown = ("dev span_f1", "test span_precision", "test span_recall", "test span_f1", "test post_f1")
    rows = [{"Learnt from": name} | {key: spread(own[key], times=100) for key in shown} for name, own in found.items()]
    method = (
        f"NepSA's abuse, in percent: mean ± standard deviation over {len(SEEDS)} seeds, which also draw the gold. "
        f"The list is the 50 commonest phrases of train, and labels {len(weak):,} of its posts. Test is "
        f"{_SCORED} of its sentences. A post counts as flagged if it has a span."
    )
    return Table("A word list beside labelled sentences", method, rows, found)


def long_list(count: int = 100_000) -> list[Entry]:
    """Made-up words of real syllables, a third in Latin letters, and a tenth of the entries phrases."""
    dice = random.Random(0)
    syllables = [
        each for sentence in splits_of("HiNER")["train"] for each in regex.findall(r"(?=[क-ह])\X", sentence.text)
    ]

    def word() -> str:
        made = "".join(dice.choices(syllables, k=dice.randint(3, 5)))
        return TRICKS["romanised"](made, dice) if dice.random() < 1 / 3 else made

    return [Entry(word() if dice.random() < 0.9 else f"{word()} {word()}") for _ in range(count)]


def cost(bench: Bench) -> Table:
    from spanflow.training.run import train

    fit, folder, news = default_fit(1, "crf"), bench.work / "list-cost", read_corpus(_FILES["HiNER"]["train"]).sentences
    if not (model := folder / "trained" / "model").is_dir():
        prepare(splits_of("Slang sample"), fit.encoder, fit.subwords, folder / "prepared")
        train(folder / "prepared", fit, folder / "trained", folder / "checkpoints")
    WordLists.of(long_list()).write(folder)
    start = time.process_time()
    found = list(Tagger(model).stream(news))
    seconds = {"The model": time.process_time() - start}
    lists = WordLists.read(folder)
    seconds["Loading the list"] = time.process_time() - start - sum(seconds.values())
    _listed(lists, found)
    seconds["Matching it"] = time.process_time() - start - sum(seconds.values())
    rows = [
        {"Job": job, "CPU seconds": f"{own:.1f}", "Of the model's": f"{own / seconds['The model']:.1%}"}
        for job, own in seconds.items()
    ]
    method = f"Tagging {len(news):,} HiNER sentences with the default recipe's model, and a list of 100,000 entries."
    return Table("What a long list costs", method, rows, seconds)
