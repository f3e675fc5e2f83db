import pytest

from spanflow.pipeline.summary import larger_model
from spanflow.settings.loading import load_params
from tests.conftest import ROOT

XLM_R = "--set encoder=xlm-r --set training.learning_rate=5e-5"


@pytest.mark.parametrize(
    ("experiment", "flags"),
    [("indicwg", XLM_R), ("parseme", f"{XLM_R} --set training.layers=null"), ("indicwg-best", None), ("hislang", None)],
)
def test_a_larger_model_is_suggested_only_after_minilm(experiment, flags):
    settings = load_params(ROOT / "params.yaml").experiments[experiment].model_dump(mode="json")
    assert larger_model(settings) == flags
