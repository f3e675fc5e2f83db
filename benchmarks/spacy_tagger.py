"""Trains spaCy's default CPU `ner` from a blank model. Splits come as JSON on standard input; it needs no spanflow.

It saves the model in the folder that it is given. With a folder and a batch size it tags standard input instead.
"""

import json
import random
import sys

import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

_EPOCHS, _BATCH = 15, 8


def tag(folder: str, batch_size: str) -> None:
    for doc in spacy.load(folder).pipe(map(str.rstrip, sys.stdin), batch_size=int(batch_size)):
        spans = [{"start": each.start_char, "end": each.end_char, "label": each.label_} for each in doc.ents]
        print(json.dumps({"text": doc.text, "spans": spans}, ensure_ascii=False))


def train(folder: str) -> None:
    splits = json.load(sys.stdin)
    spacy.util.fix_random_seed(1)
    nlp = spacy.blank("xx")
    nlp.add_pipe("ner")

    def example(record: dict[str, list]) -> Example:
        own = Doc(nlp.vocab, record["words"])
        own.ents = [Span(own, *span) for span in record["spans"]]
        return Example(Doc(nlp.vocab, record["words"]), own)

    gold, dev = ([example(record) for record in splits[name] if record["words"]] for name in ("train", "dev"))
    optimiser, best = nlp.initialize(lambda: gold), (-1.0, b"")
    for _ in range(_EPOCHS):
        random.shuffle(gold)
        for batch in spacy.util.minibatch(gold, _BATCH):
            nlp.update(batch, drop=0.1, sgd=optimiser)
        best = max(best, (nlp.evaluate(dev)["ents_f"] or 0.0, nlp.to_bytes()))
    nlp.from_bytes(best[1])
    docs = nlp.pipe(Doc(nlp.vocab, each["words"]) for each in splits["test"])
    tags = [[f"{word.ent_iob_}-{word.ent_type_}" if word.ent_type else "O" for word in doc] for doc in docs]
    json.dump(tags, sys.stdout)
    nlp.to_disk(folder)


if __name__ == "__main__":
    (tag if len(sys.argv) > 2 else train)(*sys.argv[1:])
