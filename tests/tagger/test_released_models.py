"""Models saved by release 0.1 must give their recorded output in every later release. Never regenerate them."""

from pathlib import Path

import pytest

import spanflow
from spanflow.files import read_json

RELEASED = Path(__file__).parent.parent / "fixtures" / "models-0.1"


# Integer kernels round differently on other processors.
@pytest.mark.parametrize(("name", "tolerance"), [("flow", 2e-4), ("crf", 2e-4), ("flow-exported", 0.01)])
def test_a_released_model_gives_its_recorded_output(name, tolerance):
    recorded = read_json(RELEASED / "recorded.json")[name]
    found = spanflow.Tagger.load(RELEASED / name).tag([record["text"] for record in recorded])
    for span in (span for record in recorded for span in record["spans"]):
        span["score"] = pytest.approx(span["score"], abs=tolerance)
    assert found == recorded
