import itertools
import json
import shutil

import pandas as pd
import pytest

import spanflow
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.files import read_json, write_json
from spanflow.migrations import Stored
from spanflow.tagger.export.run import export
from spanflow.tagger.folder import copy_model
from spanflow.tagger.tagger import Tagger
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits, train_tiny_model


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("model"), tiny_encoder, subwords={"max_length": 16})


@pytest.fixture(scope="module")
def tagger(model):
    return spanflow.Tagger.load(str(model))


def test_raw_text_comes_back_with_spans_at_its_own_offsets(tagger):
    text = " आज  रा\u200dम\u00a0ने फिर जा रहा है।"
    [record] = tagger.tag([text])
    assert (record.text, record.tags) == (text, ["O", "B", "I", "O", "B", "I", "I", "O"])
    assert [span.text for span in record.spans] == ["रा\u200dम\u00a0ने", "जा रहा है"]
    assert all(text[span.start : span.end] == span.text and 0.5 < span.score <= 1 for span in record.spans)
    assert json.loads(json.dumps(record)) == record


def test_words_strings_and_nothing(tagger):
    words, raw, *empty = tagger.tag([["आज", "राम", "ने"], "आज राम ने", "", "  ", []])
    assert words.tags == raw.tags == tagger.tag("आज राम ने")[0].tags == ["O", "B", "I"]
    assert [record.words for record in empty] == [[], [], []]
    assert tagger.tag([]) == []


@pytest.mark.parametrize("texts", [None, 3, b"text", {"text": "क"}, [None], [1.5], [["क", ""]], [["क", 2]], [b"text"]])
def test_nonsense_is_refused(tagger, texts):
    with pytest.raises(InputError, match=r"^texts.* is "):
        tagger.tag(texts)


def test_a_column_is_tagged(tagger):
    column = pd.Series(["आज राम ने", "घर"])
    assert [record.text for record in tagger.tag(column)] == ["आज राम ने", "घर"]


def test_a_sentence_far_past_the_window_is_tagged_to_its_end(tagger):
    [record] = tagger.tag([["आज", "राम", "ने"] * 400 + ["क" * 90, "फिर", "घर", "में"]])
    assert record.tags[:1200] == ["O", "B", "I"] * 400
    assert record.spans[-1].text == "घर में"


def test_a_stream_answers_at_once_and_reads_a_bounded_way_ahead(tagger):
    read = [0]

    def endless():
        while True:
            read[0] += 1
            yield Sentence.from_words(["राम"] * 60 if read[0] % 9 == 0 else [])

    ahead = [read[0] - given for given, _ in enumerate(itertools.islice(tagger.stream(endless()), 3000), 1)]
    assert ahead[0] == 0
    assert max(ahead) < 600


def test_a_copy_has_another_decoder_and_shares_the_weights(model, tmp_path):
    copy_model(model, tmp_path / "copy", decoder="argmax")
    assert [Tagger.load(folder).decoder for folder in (model, tmp_path / "copy")] == ["viterbi", "argmax"]
    assert (tmp_path / "copy" / "model.safetensors").samefile(model / "model.safetensors")


@pytest.mark.parametrize("name", ["spanflow.json", "tokenizer.json", "config.json", "*l.safetensors", "head.*"])
@pytest.mark.parametrize("harm", ["cut", "removed"])
def test_a_damaged_folder_is_named(model, tmp_path, name, harm):
    [path] = shutil.copytree(model, tmp_path / "broken").glob(name)
    path.write_bytes(path.read_bytes()[:100])
    if harm == "removed":
        path.unlink()
    with pytest.raises(InputError, match="broken"):
        Tagger.load(tmp_path / "broken")


def test_a_later_format_is_refused(model, tmp_path):
    write_json(tmp_path / "spanflow.json", read_json(model / "spanflow.json") | {"format": Stored.MODEL.version + 1})
    with pytest.raises(InputError, match="later release"):
        Tagger.load(tmp_path)


def test_an_encoder_of_another_build_trains_padded_and_tags(tmp_path):
    model = train_tiny_model(tmp_path, make_encoder(tmp_path / "encoder", "roformer"))
    assert Tagger.load(model).tag(["आज राम ने", "फिर"])[0].tags == ["O", "B", "I"]
    with pytest.raises(InputError, match="a roformer encoder can't be exported"):
        export(model, tmp_path / "exported", toy_splits()["dev"])
