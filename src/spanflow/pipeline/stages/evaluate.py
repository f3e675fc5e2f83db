"""Predictions, metrics and plots. It decodes saved word scores, so another decoder needs no training."""

from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.files import read_versioned, write_json
from spanflow.pipeline.plan import EvaluatePlan
from spanflow.scoring.metrics import score
from spanflow.tagger.emissions import decode_saved
from spanflow.workspace.layout import SCORED, Workspace


def run(workspace: Workspace, name: str) -> None:
    folder = workspace.run(name)
    decoder = EvaluatePlan.load(folder).decoder
    gold = {split: load_sentences(workspace.data(name).corpus(split)) for split in SCORED}
    predicted = {split: decode_saved(folder.trained, split, gold[split], decoder) for split in SCORED}
    for split in SCORED:
        save_sentences(folder.predictions(split), predicted[split])
    write_json(folder.metrics, {split: score(gold[split], predicted[split]) for split in SCORED})

    epochs = read_versioned(folder.history)["epochs"]
    write_json(folder.plots / "loss.json", epochs)
    write_json(folder.plots / "score.json", epochs)
    write_json(
        folder.plots / "tags.json",
        [
            {"gold": right, "predicted": said}
            for sentence, prediction in zip(gold["dev"], predicted["dev"], strict=True)
            for right, said in zip(sentence.tags, prediction.tags, strict=True)
        ],
    )
