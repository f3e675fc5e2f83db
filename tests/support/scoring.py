"""Sentences and sweeps made from tag strings, for the tests of scoring and the report."""

import random

from hypothesis import strategies as st

from spanflow.corpus.codec import IOB2, OUTSIDE
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence, Span
from spanflow.report.view import ExperimentView
from spanflow.scoring.sweeps import RunScore, SplitScore, SweepResult
from tests.support.tags import from_tags, with_tags

BLOCK = {"dataset": "toy", "encoder": "tiny"}


def tagged(tags, words=None):
    tags = tags.split()
    return from_tags(words.split() if words else [f"w{at}" for at in range(len(tags))], tags)


def published(mirror):
    """IndicWG's test split, and Team Horizon's XLM-R predictions for it."""
    gold = read_corpus(mirror / "indicwg" / "test.csv")
    predicted = read_corpus(mirror / "predictions" / "indicwg-test-xlmr.csv", role="predicted")
    return gold.sentences, predicted.sentences


@st.composite
def gold_and_predicted(draw):
    """Valid gold tags, and predictions that may hold a stray I."""
    tag = st.sampled_from(["O", "B-A", "I-A", "B-BB", "I-BB"])
    gold, predicted = [], []
    for row in draw(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=6)):
        valid = [OUTSIDE]
        for wanted, _ in row:
            valid.append(wanted if IOB2.allows(valid[-1], wanted) else "B" + wanted[1:])
        gold.append(tagged(" ".join(valid[1:])))
        predicted.append(tagged(" ".join(found for _, found in row)))
    return gold, predicted


def spanned(words, *spans):
    """From words in one string, and spans such as `((0, 2), "VID")`."""
    return Sentence.from_words(words.split(), [Span(*span) for span in spans])


def tangled(dice, length=7, most=4):
    """A sentence whose spans may nest, cross, have gaps and share all their words."""
    starts = [dice.randrange(length) for _ in range(dice.randint(0, most))]
    places = [{start, *(n for n in range(start, min(start + 4, length)) if dice.random() < 0.6)} for start in starts]
    spans = [Span(tuple(sorted(words)), dice.choice(["A", "B", "GROUP"])) for words in places]
    return Sentence.from_words([f"😀{at}" for at in range(length)], spans)


def run_with(accuracy, head, seed, block=BLOCK, sentences=200):
    """A run that gets about `accuracy` of the sentences right. Runs with the same seed and accuracy are alike."""
    dice = random.Random(seed)
    gold = [tagged("B I O", "घर में है")] * sentences
    predicted = [sentence if dice.random() < accuracy else with_tags(sentence, "OOO") for sentence in gold]
    answers = {"dev": predicted, "test": predicted[::-1]}
    splits = {split: SplitScore.measure(gold, own, "exact_match") for split, own in answers.items()}
    return RunScore(
        block=block, variant={"head": head}, seed=seed, run_id=f"{head}-{seed}", metric="exact_match", splits=splits
    )


def failed_run(head, seed, error="out of memory"):
    return RunScore(block=BLOCK, variant={"head": head}, seed=seed, run_id="x", metric="exact_match", error=error)


def sweep_of(runs, name="heads"):
    return SweepResult(name, "spanflow sweep heads", {"head": "softmax"}, list(runs), ["A model-labelled toy."])


def heads_sweep(seeds=(1, 2, 3)):
    accuracies = {"softmax": 0.5, "crf": 0.9, "flow": 0.505, "broken": 0.1}
    return sweep_of(run_with(accuracy, head, seed) for head, accuracy in accuracies.items() for seed in seeds)


def view_of(gold, predicted, **changes):
    epochs = [
        {"epoch": n, "train_loss": 1 / n, "dev_loss": 1.5 / n, "dev_span_f1": n / 4, "dev_exact_match": n / 8}
        for n in (1, 2, 3)
    ]
    fields = {
        "name": "toy",
        "credit": "Model-written and model-labelled.",
        "metric": "span_f1",
        "settings": {"head": {"kind": "flow"}, "seed": 1},
        "history": {"kept_epoch": 2, "epochs": epochs},
        "findings": [],
        "train": gold[:1],
        "splits": {"dev": (gold, predicted)},
    }
    return ExperimentView(**{**fields, **changes})
