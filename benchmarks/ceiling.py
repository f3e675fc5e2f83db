"""How far labels that disagree with each other cap exact match. It reads train and dev, and trains nothing."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from benchmarks.bench import Bench
from benchmarks.tables import Table
from spanflow.corpus.codec import tags_of
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.metrics import plain_words

_CONTEXTS = {"1 before, 1 after": (1, 1), "2 before, 1 after": (2, 1), "2 before, 2 after": (2, 2)}


def disagreement(sentences: Sequence[Sentence], before: int, after: int) -> tuple[int, float]:
    """How many gaps have a twin between the same words in another sentence, and how often twins disagree."""
    seen: dict[tuple[str, ...], list[tuple[int, bool]]] = defaultdict(list)
    for number, sentence in enumerate(sentences):
        words = ("",) * before + plain_words(sentence) + ("",) * after
        for place in range(1, len(sentence)):
            seen[words[place : place + before + after]].append((number, tags_of(sentence)[place][0] == "I"))
    shares = [
        fmean(others)
        for gaps in seen.values()
        for number, joined in gaps
        if (others := [joined != theirs for other, theirs in gaps if other != number])
    ]
    return len(shares), fmean(shares or [0])


def of_exact_match(bench: Bench) -> Table:
    sentences = [sentence for name in ("train", "dev") for sentence in bench.splits[name] if sentence]
    gaps = [len(sentence) - 1 for sentence in sentences]
    found = {name: disagreement(sentences, *context) for name, context in _CONTEXTS.items()}
    rows = [
        {
            "Words that twins share": name,
            "Gaps with a twin": f"{count:,} ({count / sum(gaps):.0%})",
            "Twins disagree": f"{share:.2%}",
            "Ceiling": " to ".join(
                f"{fmean((1 - error) ** size for size in gaps):.0%}" for error in (share, share / 2)
            ),
        }
        for name, (count, share) in found.items()
    ]
    method = (
        f"Train and dev of {bench.corpus_name}. Where two labellings of a gap differ with probability d, the best "
        "guess is wrong with a probability between d/2 and d. The ceiling is the share of sentences with no wrong "
        "gap, if every gap were like those with twins and errors were independent."
    )
    return Table("The ceiling on exact match", method, rows, found)
