"""Trains spaCy's default CPU `ner` from a blank model. Splits come as JSON on standard input; it needs no spanflow."""

import json
import random
import sys
import time

import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

_EPOCHS, _BATCH = 15, 8


def main() -> None:
    splits = json.load(sys.stdin)
    spacy.util.fix_random_seed(1)
    nlp = spacy.blank("xx")
    nlp.add_pipe("ner")

    def example(record: dict[str, list]) -> Example:
        gold = Doc(nlp.vocab, record["words"])
        gold.ents = [Span(gold, start, end, "GROUP") for start, end in record["spans"]]
        return Example(Doc(nlp.vocab, record["words"]), gold)

    train, dev = ([example(record) for record in splits[name] if record["words"]] for name in ("train", "dev"))
    start = time.perf_counter()
    optimiser, best = nlp.initialize(lambda: train), (-1.0, b"")
    for _ in range(_EPOCHS):
        random.shuffle(train)
        for batch in spacy.util.minibatch(train, _BATCH):
            nlp.update(batch, drop=0.1, sgd=optimiser)
        best = max(best, (nlp.evaluate(dev)["ents_f"] or 0.0, nlp.to_bytes()))
    nlp.from_bytes(best[1])
    trained = time.perf_counter()
    tags = [
        [word.ent_iob_ for word in doc] for doc in nlp.pipe(Doc(nlp.vocab, each["words"]) for each in splits["test"])
    ]
    times = {"training_seconds": trained - start, "tagging_seconds": time.perf_counter() - trained}
    json.dump({"tags": tags, **times}, sys.stdout)


if __name__ == "__main__":
    main()
