"""Tags the lines of a file as a user of one library would, and prints each line's spans as JSON."""

import json
import sys
from pathlib import Path


def with_spanflow(model: str, texts: list[str]) -> list[list[tuple]]:
    import spanflow

    records = spanflow.Tagger.load(model).tag(texts)
    return [[(each.start, each.end, each.label, each.score) for each in record.spans] for record in records]


def with_transformers(model: str, texts: list[str]) -> list[list[tuple]]:
    from transformers import pipeline

    found = pipeline("span-tagging", model=model, trust_remote_code=True, device="cpu")(texts)
    return [[(each["start"], each["end"], each["entity_group"], each["score"]) for each in spans] for spans in found]


def with_spacy(model: str, texts: list[str]) -> list[list[tuple]]:
    import spacy

    nlp = spacy.blank("hi")
    nlp.add_pipe("spanflow", config={"model": model})
    nlp.to_disk("saved-pipeline")
    groups = [(doc, doc.spans["spanflow"]) for doc in spacy.load("saved-pipeline").pipe(texts)]
    return [
        [
            (each.start_char, each.end_char, each.label_, score)
            for each, score in zip(group, group.attrs["scores"], strict=True)
        ]
        for _, group in groups
    ]


if __name__ == "__main__":
    library, model, file = sys.argv[1:]
    clients = {"spanflow": with_spanflow, "transformers": with_transformers, "spacy": with_spacy}
    json.dump(clients[library](model, Path(file).read_text(encoding="utf-8").splitlines()), sys.stdout)
