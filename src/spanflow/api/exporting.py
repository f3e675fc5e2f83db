"""`spanflow.export`: a model in a form that runs without the full install."""

from pathlib import Path
from typing import Literal

from spanflow.api import Tagger, dev_split_of, model_folder
from spanflow.api.inputs import Labelled, Reading, sentences_of
from spanflow.errors import InputError
from spanflow.libraries import require_full_install
from spanflow.tagger.folder import Manifest
from spanflow.workspace.layout import Workspace

Target = Literal["onnx", "hf"]


def export(
    model: Tagger | Path | str,
    folder: Path | str,
    *,
    to: Target = "onnx",
    dev: Labelled | None = None,
    max_loss: float = 1.0,
    device: str = "auto",
    read: Reading = None,
    force: bool = False,
) -> str:
    """Write `model` to a new folder, or over an earlier export, and say what came of it.

    `onnx` is the int8 model for CPUs, which may cost `max_loss` points on `dev`. `hf` is a folder for transformers;
    `force` lets it replace a file there that spanflow did not write or that has been edited, such as the model card.
    """
    require_full_install("exporting")
    if to not in ("onnx", "hf"):
        raise InputError(f"there is no export to {to!r}; choose onnx or hf")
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
    rules = Manifest.read(source).word_rules
    sentences = dev_split_of(name) if dev is None else sentences_of(dev, "dev", read, rules)
    from spanflow.tagger.export import run

    return str(run.export(source, target, sentences, max_loss=max_loss, device=device))


def _to_hugging_face(model: str, source: Path, target: Path, force: bool) -> str:
    from spanflow.registry.card import stored_card
    from spanflow.tagger.huggingface.folder import export_to_hugging_face

    workspace = Workspace.nearest()
    card = stored_card(model, source, workspace.state if workspace else None)
    stock = export_to_hugging_face(source, target, card, force=force)
    kind = "a stock token-classification model" if stock else "a model that loads with trust_remote_code=True"
    return f"{kind}; its README.md shows how to get the spans of `spanflow tag`"
