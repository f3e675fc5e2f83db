"""What it costs to tag sentences as posts of several. This part times nothing."""

from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, stdev

from benchmarks.bench import Bench
from benchmarks.default_recipe import splits_of
from benchmarks.tables import Table
from spanflow.corpus.posts import Passages
from spanflow.corpus.sentence import Sentence, Span
from spanflow.scoring.metrics import score
from spanflow.tagger.tagger import Tagger

SEEDS, SIZES = (1, 2, 3), (1, 2, 5, 20)


def joined(sentences: Sequence[Sentence]) -> Sentence:
    """One post of these sentences' words, with their spans."""
    starts = accumulate(map(len, sentences), initial=0)
    spans = [
        Span(tuple(start + word for word in span.words), span.label)
        for sentence, start in zip(sentences, starts, strict=False)
        for span in sentence.spans
    ]
    return Sentence.from_words([word for sentence in sentences for word in sentence.words], spans)


def posts_of(sentences: Sequence[Sentence], size: int) -> list[Sentence]:
    return [joined(sentences[start : start + size]) for start in range(0, len(sentences), size)]


def against_sentences(bench: Bench) -> Table:
    splits, found = splits_of("Slang sample"), {"In passages": [], "Whole": []}
    for seed in SEEDS:
        model = bench.trained(f"slang-xlm-r-{seed}", bench.default_fit("xlm-r", seed), splits) / "model"
        tagger = Tagger(model, cached_states=True)
        for runs, passages in zip(found.values(), (tagger.passages, Passages(most=len(splits["test"]))), strict=True):
            tagger.passages, tests = passages, [posts_of(splits["test"], size) for size in SIZES]
            runs.append([100 * score(posts, list(tagger.stream(posts)))["span_f1"] for posts in tests])
    rows = [
        {"A post is read": how}
        | {
            f"Posts of {size}": f"{fmean(scores):.1f} ± {stdev(scores):.1f}"
            for size, scores in zip(SIZES, zip(*runs, strict=True), strict=True)
        }
        for how, runs in found.items()
    ]
    method = (
        "Span F1 on the slang sample's test sentences, joined in their order into posts of so many: mean ± standard "
        f"deviation over {len(SEEDS)} seeds of the default recipe. The sample is model-written and model-labelled."
    )
    return Table("Posts of several sentences", method, rows, found)
