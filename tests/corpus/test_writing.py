import os
import random
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spanflow.corpus.codec import is_flat
from spanflow.corpus.formats.catalogue import FORMATS, WRITTEN
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.provenance import is_weak
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import write_corpus
from spanflow.corpus.writing.span_tables import write_masked, write_spans
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions
from tests.support.corpora import TEXTS, sentences, spans
from tests.support.scoring import tangled
from tests.support.tags import from_tags, with_tags

quick = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
GROUPED = from_tags(["a", "b", "c"], ["B", "I", "O"])
TYPED = with_tags(GROUPED, ["O", "B-X", "I-X"])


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
    corpus = [sentence.with_spans(found), sentence_from_text(""), GROUPED]
    write_corpus(corpus, tmp_path / f"a.{extension}")
    assert read_corpus(tmp_path / f"a.{extension}").sentences == corpus


def test_word_groups_are_written_as_the_shared_task_wants_them(capsys):
    write_corpus([GROUPED, sentence_from_text(""), sentence_from_text("=1 ,")], None, "csv")
    assert capsys.readouterr().out == 'Input Sentence,Output Sentence\r\na b c,a__b c\r\n,\r\n"=1 ,","= 1 ,"\r\n'


@pytest.mark.parametrize("last", [TYPED, with_tags(GROUPED, ["B", "O", "O"])])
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
        write_corpus([TYPED, Sentence.from_words(["a\tb"])], out, force=True)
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


@quick
@given(
    corpus=st.lists(
        sentences(labels=["GROUP"], shortest=2).filter(lambda each: "_" not in each.text), min_size=1, max_size=3
    )
)
def test_grouped_and_plain_text_come_back(tmp_path, corpus):
    write_corpus(corpus, tmp_path / "a.grouped")
    assert read_corpus(tmp_path / "a.grouped").sentences == corpus
    write_corpus(corpus, tmp_path / "a.txt", "text")
    plain = read_corpus(tmp_path / "a.txt", ReadOptions(format="text", already_split=True), "text").sentences
    assert [each.words for each in plain] == [each.words for each in corpus]


def test_words_of_the_first_rules_come_back_from_a_grouping_table(tmp_path):
    sentence = with_tags(sentence_from_text("वाह :)", rules=1), ["B", "I", "O"])
    write_corpus([sentence], tmp_path / "a.csv")
    assert read_corpus(tmp_path / "a.csv").sentences == [sentence]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    out = tmp_path / "a.jsonl"
    out.touch()
    out.chmod(mode)

    def corpus():
        assert [draft.stat().st_mode & 0o077 for draft in tmp_path.glob(".spanflow-*")] == [0]
        yield TYPED

    write_corpus(corpus(), out)
    assert out.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("format", WRITTEN)
def test_a_format_returns_any_set_of_spans_or_reports_its_loss(tmp_path, log, format):
    dice, losses = random.Random(0), 0
    for _ in range(25):
        corpus = [tangled(dice, most=3) for _ in range(dice.randint(1, 2))]
        log.clear()
        write_corpus(corpus, tmp_path / "a", format)
        reported = bool(log.records)
        found = read_corpus(tmp_path / "a", ReadOptions(format=format, already_split=True), "optional").sentences
        assert (found != corpus) == reported
        losses += reported
    assert not (losses and format in ("cupt", "csv", "tsv", "xlsx", "json", "jsonl"))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.jsonl"])
def test_a_models_stream_of_any_spans_comes_back_from_its_tables_as_a_models(tmp_path, name):
    dice = random.Random(0)
    corpus = [each for each in (tangled(dice) for _ in range(30)) if each.spans]
    corpus = [Sentence.from_words([f"w{n}x{at}" for at in range(7)], each.spans) for n, each in enumerate(corpus)]
    assert not all(is_flat(each.spans) for each in corpus)
    for write, options in ((write_spans, {}), (write_corpus, {"labels": ["B-A", "O"]})):
        write((Prediction.of(each, each.spans) for each in corpus), tmp_path / name, flat=False, **options)
        found = read_corpus(tmp_path / name).sentences
        assert found == corpus
        assert all(map(is_weak, found))


@pytest.mark.parametrize("format", [name for name in WRITTEN if FORMATS[name].marks])
def test_a_format_keeps_ids_and_says_that_a_model_labelled_it(tmp_path, format):
    corpus = [Prediction.of(TYPED, TYPED.spans).with_provenance(id="007"), TYPED]
    write_corpus(corpus, tmp_path / "a", format)
    found = read_corpus(tmp_path / "a", ReadOptions(format=format)).sentences
    assert [(is_weak(each), each.provenance.id) for each in found] == [
        (True, None if format == "conll" else "007"),
        (False, None),
    ]


def test_masked_text_hides_every_part_and_no_gap(capsys):
    write_masked([Sentence.from_words(["हाथ", "भी", "बँटाया"], [Span((0, 2), "X")])], None)
    assert capsys.readouterr().out == "*** भी ******\n"
