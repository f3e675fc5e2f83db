"""From any name of a model to its folder. A folder needs no registry, and so starts quickly."""

from pathlib import Path

from spanflow.errors import InputError
from spanflow.tagger.fingerprint import ModelFolder
from spanflow.tagger.folder import MANIFEST, Manifest
from spanflow.workspace.layout import Workspace


def locate_model(model: Path | str, workspace: Workspace | None, start: Path = Path()) -> ModelFolder:
    """A folder that holds no model yields to a registered model of its name: an experiment may be called `data`."""
    folder = start / Path(model).expanduser()
    if (folder / MANIFEST).is_file():
        return ModelFolder.at(folder)
    from spanflow.registry.models import locate_version

    is_mlflow = (folder / "MLmodel").exists()
    try:
        return locate_version(str(folder if is_mlflow else model), workspace.state if workspace else None)
    except InputError:
        if folder.exists() and not is_mlflow:
            Manifest.read(folder)  # says what the folder lacks
        raise
