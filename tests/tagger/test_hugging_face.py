"""Folders for transformers. They are loaded through its Auto classes, so the copied code is what runs."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForTokenClassification, AutoTokenizer, dynamic_module_utils, pipeline

import spanflow
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.scoring.calibration import Calibration
from spanflow.tagger.folder import write_calibration
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits, train_tiny_model
from tests.support.training import SMALL

FIXTURES = Path(__file__).parent.parent / "fixtures"
FROZEN = FIXTURES / "models-format-2" / "frozen"
SENTENCES = [each.text for task in ("groups", "slang") for each in toy_splits(task)["test"]]
TEXTS = [*SENTENCES, " ".join(SENTENCES), "", " राम\u200d  ने,नौ दो ग्यारह :) <s> [SEP] 😀 日本"]


@pytest.fixture(scope="module", autouse=True)
def _private_modules(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path_factory.mktemp("modules")))
        yield


@pytest.fixture(scope="module")
def softmax(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("softmax"), tiny_encoder)


def exported(model, tmp_path):
    spanflow.export(model, tmp_path / "hf", to="hf")
    return str(tmp_path / "hf")


def spans_of(model, **options):
    return [
        [
            {"entity_group": each.label, "score": each.score, "word": each.text, "start": each.start, "end": each.end}
            for each in spans
        ]
        for spans in (record.spans for record in spanflow.Tagger.load(model).tag(TEXTS, **options))
    ]


@pytest.mark.parametrize("name", ["models-0.1/flow", "models-0.1/crf", "models-format-2/frozen"])
def test_a_model_with_its_own_code_gives_the_taggers_spans(name, tmp_path):
    folder, wanted = exported(FIXTURES / name, tmp_path), spans_of(FIXTURES / name)
    tag = pipeline("token-classification", model=folder, trust_remote_code=True, aggregation_strategy="simple")
    assert type(tag.tagger).__module__.startswith("transformers_modules.")
    assert len(wanted[len(SENTENCES)]) > 5
    assert tag(TEXTS) == wanted
    assert tag(TEXTS[len(SENTENCES)]) == wanted[len(SENTENCES)]
    code = "".join(path.read_text(encoding="utf-8") for path in Path(folder).glob("*.py"))
    assert not re.search(r"^\s*(from|import) (spanflow|onnxruntime|scipy)\b", code, re.MULTILINE)


def test_a_span_head_gives_its_gapped_and_nested_spans(tmp_path):
    model, text = FIXTURES / "models-format-3" / "spans", "आज राम ने चूना भी लगाया।"
    folder = exported(model, tmp_path)
    tag = pipeline("span-tagging", model=folder, trust_remote_code=True)
    assert type(tag.tagger._readout).__module__.startswith("transformers_modules.")
    assert [(each["entity_group"], each["word"], each.get("parts")) for each in tag(text)] == [
        ("NAME", "राम", None),
        ("PHRASE", "राम ने", None),
        ("IDIOM", "चूना भी लगाया", [[10, 14], [18, 23]]),
    ]
    assert [each["score"] for each in tag(text)] == [
        each.score for each in spanflow.Tagger.load(model).tag(text)[0].spans
    ]
    assert "They may overlap and may have gaps" in (Path(folder) / "README.md").read_text(encoding="utf-8")


def test_calibration_threshold_and_other_files_go_along_and_survive_saving_again(tmp_path):
    model = shutil.copytree(FROZEN, tmp_path / "model")
    write_calibration(model, Calibration(slope=0.5, intercept=-0.5))
    middle = float(np.median([span["score"] for spans in spans_of(model) for span in spans]))
    write_calibration(model, Calibration(slope=0.5, intercept=-0.5, threshold=middle))
    (model / "notes.json").write_text("{}")
    folder = exported(model, tmp_path)
    assert (Path(folder) / "notes.json").is_file()
    own = AutoModel.from_pretrained(folder, trust_remote_code=True)
    with pytest.raises(TypeError, match="Give it text"):
        own(input_ids=torch.tensor([[0, 5, 2]]))
    own.save_pretrained(tmp_path / "again")
    AutoTokenizer.from_pretrained(folder, trust_remote_code=True).save_pretrained(tmp_path / "again")
    tag = pipeline("span-tagging", model=str(tmp_path / "again"), trust_remote_code=True)
    tag.tokenizer(TEXTS[:2], truncation=True, max_length=4, padding=True)
    assert tag(TEXTS) == spans_of(model) != spans_of(model, min_score=0) == tag(TEXTS, min_score=0)
    with pytest.raises(ValueError, match="trust_remote_code"):
        AutoModelForTokenClassification.from_pretrained(folder, trust_remote_code=False)


def test_a_softmax_model_is_a_stock_one(softmax, tmp_path):
    folder, words = (
        exported(spanflow.Tagger.load(softmax), tmp_path),
        ["आज", "राम", "ने", "पहाड़", "पर", "देख", "रहा", "है"],
    )
    stock, report = AutoModelForTokenClassification.from_pretrained(folder, output_loading_info=True)
    assert (type(stock).__name__, any(report.values())) == ("BertForTokenClassification", False)
    pieces = AutoTokenizer.from_pretrained(folder)(
        [words, words[:2]], is_split_into_words=True, padding=True, return_tensors="pt"
    )
    firsts = [pieces.word_ids(0).index(place) for place in range(len(words))]
    (wanted,) = spanflow.Tagger.load(softmax).probabilities([Sentence.from_words(words)])
    np.testing.assert_allclose(stock(**pieces).logits[0, firsts].softmax(1).detach(), wanted, atol=1e-5)
    found = pipeline("token-classification", model=folder, aggregation_strategy="first")("आज राम ने")
    assert [(each["entity_group"], each["start"], each["end"]) for each in found] == [("GROUP", 3, 9)]
    assert pipeline("span-tagging", model=folder, trust_remote_code=True)(TEXTS) == spans_of(softmax)


@pytest.mark.parametrize(("kind", "stock"), [("albert", True), ("modernbert", False)])
def test_other_families_of_encoders(kind, stock, tmp_path):
    model = train_tiny_model(tmp_path, make_encoder(tmp_path / "encoder", kind), SMALL, epochs=1)
    head = load_file(model / "head.safetensors")
    save_file(head | {"classifier.bias": torch.tensor([1.0, 1.0, 0.0])}, model / "head.safetensors")
    folder, wanted = exported(model, tmp_path), spans_of(model)
    assert ("auto_map" not in read_json(Path(folder) / "config.json")) == stock
    assert any(wanted)
    assert pipeline("span-tagging", model=folder, trust_remote_code=True)(TEXTS) == wanted


def test_the_command_replaces_only_an_earlier_export(cli, softmax, tmp_path):
    for model, said in ((softmax, "a stock token-classification model"), (FROZEN, "trust_remote_code=True")):
        outcome = cli("export", "--model", model, tmp_path, "--to", "hf")
        assert (outcome.status, said in outcome.err) == (0, True)
    assert "exported from a folder, which records no scores" in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    for name in ("mine.txt", "README.md"):
        (tmp_path / name).write_text("mine")
    for target, cause in ((tmp_path, "--force"), (tmp_path / "mine.txt", "a file"), (softmax, "a spanflow model")):
        outcome = cli("export", "--model", softmax, target, "--to", "hf")
        assert (outcome.status, cause in outcome.err) == (2, True)
    assert (tmp_path / "README.md").read_text() == "mine"
    assert cli("export", "--model", softmax, tmp_path, "--to", "hf", "--force").status == 0
    assert [(tmp_path / name).read_text("utf-8") == "mine" for name in ("mine.txt", "README.md")] == [True, False]


def test_what_cannot_be_exported_writes_nothing(tmp_path):
    damaged = shutil.copytree(FROZEN, tmp_path / "damaged")
    (damaged / "context.safetensors").write_text("cut")
    for model, options, message in (
        (FROZEN.with_name("frozen-exported"), {"to": "hf"}, "already an exported model"),
        (spanflow.Tagger.load(FROZEN, decoder="argmax"), {"to": "hf"}, "another decoder"),
        (damaged, {"to": "hf"}, "missing or damaged"),
        (FROZEN, {"to": "hf", "dev": "dev.conll"}, "takes no dev"),
        (FROZEN, {"to": "gguf"}, "choose onnx, student or hf"),
    ):
        with pytest.raises(InputError, match=message):
            spanflow.export(model, tmp_path / "hf", **options)
    assert list(tmp_path.iterdir()) == [damaged]
