import pytest

import spanflow
from spanflow.registry.card import stored_card
from spanflow.registry.models import resolve_model

pytestmark = pytest.mark.slow


def test_an_export_for_transformers_has_the_versions_card(three, tmp_path, monkeypatch):
    for name in ("params.yaml", "dvc.yaml"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    spanflow.export("models:/toy/3", "hf", to="hf")
    readme = (tmp_path / "hf" / "README.md").read_text(encoding="utf-8")
    assert readme.startswith("---\nlanguage: hi\n")
    assert readme.index("# toy") < readme.index("## Use") < readme.index("## Scores") < readme.index("CC BY-NC-SA")


def test_the_card_of_a_downloaded_version_comes_from_the_registry(three, tmp_path):
    beside = (resolve_model("models:/toy/2", three).parent / "model_card.md").read_text(encoding="utf-8")
    assert stored_card("models:/toy/2", tmp_path / "downloaded", three) == beside
