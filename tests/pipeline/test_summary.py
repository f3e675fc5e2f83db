import pytest

from spanflow.operations.run_summary import larger_model
from spanflow.settings.model import Fit

XLM_R = "--set encoder=xlm-r --set training.learning_rate=5e-5"


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"encoder": "minilm"}, XLM_R),
        ({"encoder": "minilm", "training": {"layers": 6}}, f"{XLM_R} --set training.layers=null"),
        ({"encoder": "xlm-r"}, None),
        ({"encoder": "muril"}, None),
        ({"encoder": "minilm", "frozen": {}}, "--set frozen.fine_tune=always"),
        ({"encoder": "xlm-r", "frozen": {"fine_tune": "always"}}, None),
    ],
)
def test_a_larger_model_is_suggested_only_after_minilm_and_fine_tuning_after_a_frozen_run(settings, flags):
    assert larger_model(Fit.model_validate(settings).model_dump(mode="json")) == flags
