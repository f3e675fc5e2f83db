"""`spanflow.export`: a model in a form that runs without the full install."""

import logging
from heapq import nsmallest
from pathlib import Path
from typing import Literal, get_args

from spanflow.api import Tagger, dev_split_of, model_folder, splits_behind
from spanflow.api.inputs import Labelled, Reading, Texts, default_fit, sentences_of, settings_of, texts_of
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError
from spanflow.libraries import require_full_install
from spanflow.settings.optional_stages import Export
from spanflow.tagger.folder import Manifest
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

Target = Literal["onnx", "student", "hf"]


def export(
    model: Tagger | Path | str,
    folder: Path | str,
    *,
    to: Target = "onnx",
    dev: Labelled | None = None,
    max_loss: float = 1.0,
    text: Texts | None = None,
    train: Labelled | None = None,
    max_share: float = 0.5,
    sentences: int = 20_000,
    device: str = "auto",
    read: Reading = None,
    force: bool = False,
) -> str:
    """Write `model` to a new folder, or over an earlier export, and say what came of it.

    `onnx` is the int8 model for CPUs, which may cost `max_loss` points on `dev`. `hf` is a folder for transformers;
    `force` lets it replace a file there that spanflow did not write or that has been edited, such as the model card.

    A `student` has no transformer. It learns the model's answers to at most so many `sentences` of the unlabelled
    `text`, and from `train`, which by default is the workspace's. It hands the model up to `max_share` of the words,
    as few as keep it within `max_loss` points of the model on `dev`.
    """
    require_full_install("exporting")
    if to not in get_args(Target):
        raise InputError(f"there is no export to {to!r}; choose onnx, student or hf")
    if to == "student" and text is None:
        raise InputError("a student learns from unlabelled text; give it with --text FILE (in Python, text=)")
    if to != "student" and (text is not None or train is not None):
        raise InputError("only a student learns from --text or --train; add --to student")
    if to == "hf" and dev is not None:
        raise InputError("an export to hf keeps the weights as they are, so it takes no dev sentences to check them on")
    name = str(model.loaded_as or model.folder) if isinstance(model, Tagger) else str(model)
    if isinstance(model, Tagger):
        if model.decoder != Manifest.read(model.folder).decoder:
            raise InputError("this tagger has another decoder than its folder; save it, and export the saved folder")
        model = model.folder
    source, target = model_folder(model), Path(folder).expanduser()
    if to == "hf":
        return _to_hugging_face(str(model), source, target, force)
    if to == "onnx" and Manifest.read(source).runtime == "lists":
        Tagger.load(source).save(target)
        return "a model of only word lists, which the small install runs as they are"
    rules = Manifest.read(source).word_rules if text is None else WORD_RULES
    held_out = dev_split_of(name) if dev is None else sentences_of(dev, "dev", read, rules)
    from spanflow.tagger.export import run

    if text is None:
        return str(run.export(source, target, held_out, max_loss=max_loss, device=device))
    limits = settings_of(Export, {"max_loss": max_loss, "max_share": max_share})
    run.require_exportable(source, held_out)
    run.require_replaceable(target, source)
    gold = splits_behind(name, source) | {"dev": held_out}
    gold |= {} if train is None else {"train": sentences_of(train, "train", read)}
    # The lowest hashes are a random sample, which a file of any size gives in little memory.
    pool = nsmallest(sentences, filter(None, texts_of(text, "text", read)), key=sentence_key)
    if len(pool) == sentences:
        log.info("Taking %d sentences of the text; --sentences changes that", sentences)
    from spanflow.training.student import write_student

    return write_student(source, target, pool, gold, default_fit({"training.device": device}, "student"), limits)


def _to_hugging_face(model: str, source: Path, target: Path, force: bool) -> str:
    from spanflow.registry.card import stored_card
    from spanflow.tagger.huggingface.folder import export_to_hugging_face

    workspace = Workspace.nearest()
    card = stored_card(model, source, workspace.state if workspace else None)
    stock = export_to_hugging_face(source, target, card, force=force)
    kind = "a stock token-classification model" if stock else "a model that loads with trust_remote_code=True"
    return f"{kind}; its README.md shows how to get the spans of `spanflow tag`"
