import os
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.schemes import tags_of
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from tests.support.corpora import TEXTS, sentences, spans

quick = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
GROUPED = Sentence.from_words(["a", "b", "c"], ["B", "I", "O"])
TYPED = GROUPED.with_tags(["O", "B-X", "I-X"])


@pytest.mark.parametrize("extension", ["conll", "conllu", "cupt", "csv", "tsv", "xlsx", "json", "jsonl"])
@quick
@given(
    corpus=st.lists(sentences(), min_size=1, max_size=3)
    | st.lists(sentences(labels=["GROUP"], shortest=2), min_size=1, max_size=3)
)
def test_split_sentences_come_back(tmp_path, extension, corpus):
    write_corpus(corpus, tmp_path / f"a.{extension}")
    assert read_corpus(tmp_path / f"a.{extension}").sentences == corpus


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "jsonl"])
@quick
@given(text=TEXTS.filter(lambda text: text.strip() and "\0" not in text), data=st.data())
def test_any_text_comes_back_with_its_offsets(tmp_path, extension, text, data):
    sentence = sentence_from_text(text)
    found = data.draw(spans(len(sentence), ["X"]) | spans(len(sentence), ["GROUP"], 2))
    corpus = [sentence.with_tags(tags_of(found, len(sentence))), sentence_from_text(""), GROUPED]
    write_corpus(corpus, tmp_path / f"a.{extension}")
    assert read_corpus(tmp_path / f"a.{extension}").sentences == corpus


def test_word_groups_are_written_as_the_shared_task_wants_them(capsys):
    write_corpus([GROUPED, sentence_from_text(""), sentence_from_text("=1 ,")], None, "csv")
    assert capsys.readouterr().out == 'Input Sentence,Output Sentence\r\na b c,a__b c\r\n,\r\n"=1 ,","= 1 ,"\r\n'


@pytest.mark.parametrize("last", [TYPED, GROUPED.with_tags(["B", "O", "O"])])
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_spans_that_are_no_groups_keep_their_labels(tmp_path, name, last):
    corpus = [Sentence.from_words(["a"]), last]
    write_corpus(iter(corpus), tmp_path / name)
    assert read_corpus(tmp_path / name).sentences == corpus


@pytest.mark.parametrize(("labels", "header"), [(("B", "I", "O"), "Input Sentence"), (("B-X", "O"), "text,words")])
def test_with_its_labels_known_a_table_is_streamed(capsys, labels, header):
    def corpus():
        yield Sentence.from_words(["a"])
        assert capsys.readouterr().out.startswith(header)

    write_corpus(corpus(), None, "csv", labels=labels)


def test_a_failure_leaves_the_old_file(tmp_path):
    out = tmp_path / "a.conll"
    out.write_text("old")
    with pytest.raises(InputError, match=r"'a\\tb'"):
        write_corpus([TYPED, Sentence.from_words(["a\tb"])], out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_overwritten(tmp_path, link):
    (tmp_path / "in.jsonl").write_text("mine")
    link(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    with pytest.raises(InputError, match="also an input"):
        write_corpus([TYPED], tmp_path / "out.jsonl", inputs=[tmp_path / "in.jsonl"])
    assert (tmp_path / "in.jsonl").read_text() == "mine"


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=write_corpus, args=([GROUPED], tmp_path / "pipe", "grouped"))
    writer.start()
    assert (tmp_path / "pipe").read_text() == "a__b c\n"
    writer.join()
