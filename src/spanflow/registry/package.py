"""The MLflow model of a version: weights, the code that runs them, and what that code needs installed."""

from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from spanflow.files import write_text, write_versioned
from spanflow.registry.versions import TAGGER
from spanflow.tagger.fingerprint import CARD
from spanflow.tagger.folder import TRAINED_ON

_SOURCE = Path(__file__).parent.parent
_REQUIRED = (
    "anyascii",
    "confusable-homoglyphs",
    "filelock",
    "mlflow",
    "numpy",
    "onnxruntime",
    "platformdirs",
    "pyahocorasick",
    "pydantic",
    "regex",
    "safetensors",
    "tokenizers",
    "torch",
    "transformers",
    "xxhash",
)


def requirements() -> list[str]:
    """The versions in use, without local labels such as `+cpu`, which PyPI doesn't have."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in _REQUIRED]


def save_package(target: Path, tagger: Path, trained_on: Collection[str], card: str) -> Path:
    """Write the MLflow model at `target`. The model folder `tagger` is moved into it."""
    import mlflow.pyfunc

    entry = _SOURCE / "serving" / "pyfunc.py"
    mlflow.pyfunc.save_model(str(target), python_model=str(entry), pip_requirements=requirements())
    # Given to MLflow as `code_paths`, the code would be put before an installed spanflow.
    (target / "code").mkdir(exist_ok=True)
    with ZipFile(target / "code" / "spanflow.zip", "w", ZIP_DEFLATED, strict_timestamps=False) as code:
        for path in sorted(_SOURCE.rglob("*.py")):
            code.write(path, path.relative_to(_SOURCE.parent))
    # Given to MLflow as an artifact, the weights would be copied through the temp folder.
    tagger.replace(target / TAGGER)
    write_versioned(target / TRAINED_ON, {"keys": sorted(set(trained_on))})
    write_text(target / CARD, card)
    return target
