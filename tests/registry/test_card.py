import shutil

import pytest

from spanflow.registry.candidate import Credit
from spanflow.registry.card import description, model_card
from spanflow.scoring.lookup import Lookup
from spanflow.scoring.metrics import score
from tests.conftest import ROOT
from tests.support.registry import DEV, candidate
from tests.support.tags import with_tags


@pytest.fixture
def model(tmp_path):
    """A card needs no weights."""
    (tmp_path / "history.json").write_text("{}")
    fixture = ROOT / "tests" / "fixtures" / "models-0.1" / "crf"
    return shutil.copytree(fixture, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))


def test_the_card_has_data_hashes_licences_settings_scores_and_limits(model):
    card = model_card(candidate(model, git_dirty=True, skipped_rows=220), "f00d")
    for line in (
        "| span_f1 | 0.75 | 0.5 |",
        "| toy | Its makers | CC BY-NC-SA 4.0 |",
        f"| train | {'a' * 64} |",
        "| training.epochs | 4 |",
        "| Git commit | c0ffee, with uncommitted changes |",
        "- Bad rows of the corpus that were left out: 220.",
        "- toy: Model-written and model-labelled.",
        "- toy is licensed for non-commercial use only. Treat this model the same way.",
    ):
        assert line in card.splitlines()


def test_the_card_shows_the_lookup_and_warns_when_it_wins(model):
    nothing = [with_tags(sentence, "O" * len(sentence)) for sentence in DEV]
    metrics = {"dev": score(DEV, nothing) | Lookup(DEV).compare(DEV, nothing)}
    card = model_card(candidate(model, metrics=metrics), "f00d")
    assert "span F1 is 0.0%, and 100.0% for a lookup" in card
    assert "Caution: a plain lookup" in card


def test_users_text_stays_text(model):
    card = model_card(candidate(model, datasets=[Credit("a|b", "<img>\n[x](y)", "CC BY-SA 4.0")]), "f00d")
    assert r"| a\|b | \<img> \[x](y) | CC BY-SA 4.0 |" in card.splitlines()
    assert "non-commercial" not in card


def test_a_long_card_is_cut_at_a_line_for_the_description(model):
    card = model_card(candidate(model, settings={f"key{number}": number for number in range(999)}), "f00d")
    kept, _, pointer = description(card).rpartition("\n\n")
    assert 4900 < len(description(card)) <= 5000
    assert card.startswith(kept + "\n")
    assert "model_card.md" in pointer
