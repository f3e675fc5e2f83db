import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, UnavailableError
from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.inspection import inspect_tokenizer
from spanflow.tagger.encoder.pretrained import load_pretrained
from spanflow.tagger.encoder.sources import locate_encoder
from tests.support.encoders import make_encoder


@pytest.mark.parametrize("name", ["nobody/no-such-encoder", "./no/such/folder", "not a name"])
def test_an_encoder_that_cannot_be_had_is_unavailable(name):
    with pytest.raises(UnavailableError, match="set `encoder` to a folder"):
        locate_encoder(name)


@pytest.mark.parametrize("missing", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_folder_with_a_file_missing_is_refused(tiny_encoder, tmp_path, missing):
    shutil.copytree(tiny_encoder, tmp_path / "encoder", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(InputError, match="not a whole encoder"):
        locate_encoder(str(tmp_path / "encoder"))


def test_a_cached_encoder_is_prepared_with_no_request_and_no_torch(tiny_encoder, tmp_path):
    repository, commit, asked = tmp_path / "hub" / "models--some--encoder", "a" * 40, []
    shutil.copytree(tiny_encoder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    def prepare(encoder):
        script = (
            "import sys, pathlib; from spanflow.training.prepare import prepare; from tests.support.models import *\n"
            f"prepare(toy_splits(), {encoder!r}, Fit().subwords, pathlib.Path({str(tmp_path / 'out')!r}))\n"
            "assert not {'torch', 'transformers'} & set(sys.modules)"
        )
        environment = os.environ | {
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "no_proxy": "127.0.0.1",
        }
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        cached = prepare("some/encoder")
        asked_when_cached = list(asked)
        absent = prepare("some/other")
        hub.shutdown()
    assert (cached.returncode, asked_when_cached) == (0, []), cached.stderr
    assert asked
    assert "UnavailableError" in absent.stderr


def test_an_encoders_own_code_is_never_run(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}'
    )
    with pytest.raises(InputError, match="can't be loaded"):
        load_pretrained(folder)
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_not_made_up(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 2', '"num_hidden_layers": 3'))
    with pytest.raises(InputError, match="16 of this encoder's weights are missing"):
        load_pretrained(folder)


def test_inspection_counts_unknown_pieces_and_long_sentences(tiny_encoder):
    short, long = Sentence.from_words(["राम", "ঘর", "ঘর", "дом"]), Sentence.from_words(["राम"] * 8)
    found = inspect_tokenizer(str(tiny_encoder), [short, long, Sentence.from_words([])], Subwords(max_length=8))
    assert not found.strips_vowel_signs
    assert (found.unknown_share, found.unknown_examples, found.over_window) == (3 / 12, ["ঘর", "дом"], [long])


def test_inspection_sees_stripped_vowel_signs(tmp_path):
    assert inspect_tokenizer(str(make_encoder(tmp_path, strip_accents=True)), [], Subwords()).strips_vowel_signs
