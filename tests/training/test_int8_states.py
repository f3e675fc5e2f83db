"""Learning from the states of the int8 encoder that the model ships with."""

import numpy as np
import pytest

import spanflow
from spanflow.corpus.record import to_record
from spanflow.settings.loading import load_params
from spanflow.settings.params import Recipe
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.encoder.exported import OnnxEncoder
from spanflow.tagger.export.run import export
from spanflow.tagger.folder import has_float_weights, read_calibration
from spanflow.tagger.tagger import Tagger
from spanflow.training.folds import Heads
from tests.conftest import ROOT
from tests.support.encoders import make_encoder
from tests.support.models import tiny_fit, train_tiny_model
from tests.support.training import SMALL, TWO_PHASES

INT8 = {"states": "int8"}


def test_training_the_folds_and_the_shipped_model_share_one_encoding(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    read, states = [], OnnxEncoder.states
    monkeypatch.setattr(OnnxEncoder, "states", lambda self, windows: read.extend(windows) or states(self, windows))
    model = train_tiny_model(tmp_path, tiny_encoder, SMALL, frozen=INT8)
    assert len(read) == sum(map(len, SMALL.values()))
    Heads(tiny_fit(tiny_encoder, frozen=INT8, epochs=1)).answers(SMALL["train"], SMALL["dev"])
    Tagger(model, cached_states=True).scores(SMALL["test"])
    assert len(read) == sum(map(len, SMALL.values()))
    assert len(list((tmp_path / "cache" / "states").iterdir())) == 1

    scored = decode_saved(model.parent, "dev", SMALL["dev"], "viterbi", read_calibration(model))
    shipped = list(Tagger(model).stream(SMALL["dev"]))
    assert [each.spans for each in shipped] == [each.spans for each in scored]
    scores = [[span.score for each in found for span in each.spans] for found in (shipped, scored)]
    assert scores[0]
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert has_float_weights(model)
    assert export(model, tmp_path / "small", SMALL["dev"], max_loss=0).changed == 0


def test_an_encoder_that_a_first_phase_taught_is_read_in_int8_too(tiny_encoder, tmp_path):
    frozen = INT8 | {"first_phase": "encoder"}
    assert Tagger(train_tiny_model(tmp_path, tiny_encoder, TWO_PHASES, frozen=frozen, epochs=1)).exported


def test_an_encoder_with_no_int8_form_gives_its_float_states(tmp_path):
    encoder = make_encoder(tmp_path / "encoder", "deberta-v2")
    assert not Tagger(train_tiny_model(tmp_path, encoder, SMALL, frozen=INT8, epochs=1)).exported


@pytest.mark.parametrize(
    ("frozen", "enabled", "states"),
    [
        ({}, True, "int8"),
        ({}, False, "float32"),
        ({"fine_tune": "always"}, True, "float32"),
        ({"layers": [0]}, True, "float32"),
    ],
)
def test_only_a_frozen_encoder_that_ships_in_int8_is_read_so(frozen, enabled, states):
    default = load_params(ROOT / "params.yaml").recipes["default"].frozen.model_dump()
    assert Recipe(frozen=default | frozen, export={"enabled": enabled}).fit.frozen.states == states


def test_python_trains_on_float_states_for_a_model_that_keeps_its_float_weights(tiny_encoder):
    train, dev = ([to_record(each) for each in SMALL[split]] for split in ("train", "dev"))
    tagger = spanflow.train(train, dev, encoder=str(tiny_encoder), training={"epochs": 1}, export={"enabled": False})
    assert not tagger.exported
