"""The MLflow model of a version: weights, the code that runs them, and what that code needs installed."""

import shutil
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc

from spanflow.files import write_text, write_versioned
from spanflow.registry.card import CARD
from spanflow.registry.versions import TAGGER, TRAINED_ON

_SOURCE = Path(__file__).parent.parent
_SHIPPED = (
    "__init__.py",
    "compat.py",
    "errors.py",
    "files.py",
    "privacy.py",
    "version.py",
    "corpus/*.py",
    "settings/*.py",
    "tagger/**/*.py",
    "registry/__init__.py",
    "registry/versions.py",
    "serving/__init__.py",
    "serving/invocations.py",
)
_REQUIRED = ("mlflow", "numpy", "pydantic", "regex", "safetensors", "tokenizers", "torch", "transformers")


def requirements() -> list[str]:
    """The versions in use, without local labels such as `+cpu`, which PyPI doesn't have."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in _REQUIRED]


def save_package(target: Path, tagger: Path, trained_on: Collection[str], card: str) -> Path:
    """Write the MLflow model at `target`. The model folder `tagger` is moved into it."""
    code = target.with_name(_SOURCE.name)
    for pattern in _SHIPPED:
        for path in _SOURCE.glob(pattern):
            copy = code / path.relative_to(_SOURCE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    mlflow.pyfunc.save_model(
        str(target),
        python_model=str(_SOURCE / "serving" / "pyfunc.py"),
        code_paths=[str(code)],
        pip_requirements=requirements(),
    )
    # Given to MLflow as an artifact, the weights would be copied through the temp folder.
    tagger.replace(target / TAGGER)
    write_versioned(target / TRAINED_ON, {"keys": sorted(set(trained_on))})
    write_text(target / CARD, card)
    return target
