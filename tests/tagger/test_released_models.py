"""Models of each released format must give their recorded output in every later release. Never regenerate them."""

import shutil
from pathlib import Path

import pytest

import spanflow
from spanflow.files import read_json

FIXTURES = Path(__file__).parent.parent / "fixtures"
OF_FORMAT_1 = ["models-0.1/flow", "models-0.1/crf", "models-0.1/flow-exported"]
OF_FORMAT_2 = ["models-format-2/frozen", "models-format-2/frozen-exported"]
OF_FORMAT_3 = ["models-format-3/spans"]


def as_recorded(records):
    """Without the keys that records have gained since."""
    return [{key: record[key] for key in ("text", "words", "tags", "spans")} for record in records]


@pytest.mark.parametrize("name", OF_FORMAT_1 + OF_FORMAT_2 + OF_FORMAT_3)
def test_a_released_model_gives_its_recorded_output(name):
    folder = FIXTURES / name
    recorded = read_json(folder.parent / "recorded.json")[folder.name]
    found = spanflow.Tagger.load(folder).tag([record["text"] for record in recorded])
    # Other processors round differently: in integer kernels, and where a frozen encoder's states become float16.
    tolerance = 0.01 if name.endswith("exported") else 2e-4 if name in OF_FORMAT_1 else 1e-3
    for span in (span for record in recorded for span in record["spans"]):
        span["score"] = pytest.approx(span["score"], abs=tolerance)
    assert as_recorded(found) == as_recorded(recorded)


def test_a_released_calibration_gives_its_recorded_scores_and_threshold(tmp_path):
    for folder in ("models-format-2/frozen-exported", "calibration-format-1"):
        shutil.copytree(FIXTURES / folder, tmp_path, dirs_exist_ok=True)
    recorded = read_json(tmp_path / "recorded.json")
    for span in (span for record in recorded for span in record["spans"]):
        span["score"] = pytest.approx(span["score"], abs=0.02)
    assert as_recorded(spanflow.Tagger.load(tmp_path).tag([record["text"] for record in recorded])) == recorded
