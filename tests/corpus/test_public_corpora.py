import csv

import pytest

from spanflow.corpus.reading import read_corpus


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(("split", "count"), [("train", 550), ("dev", 100), ("test", 226)])
def test_indicwg_converts_to_json_lines_and_back(mirror, cli, tmp_path, split, count):
    original = mirror / "indicwg" / f"{split}.csv"
    assert cli("convert", original, tmp_path / "a.jsonl").status == 0
    assert cli("convert", tmp_path / "a.jsonl", tmp_path / "a.csv").status == 0
    assert rows(tmp_path / "a.csv") == rows(original)
    assert len(read_corpus(tmp_path / "a.jsonl").sentences) == count


def test_published_predictions_differ_from_gold_only_in_the_empty_row(mirror):
    gold = read_corpus(mirror / "indicwg" / "test.csv").sentences
    predicted = read_corpus(mirror / "predictions" / "indicwg-test-xlmr.csv", role="predicted").sentences
    pairs = list(zip(gold, predicted, strict=True))
    assert [(one.origin.line, other.words) for one, other in pairs if one.words != other.words] == [(105, ("nan",))]
    assert sum(one == other for one, other in pairs) == 111


@pytest.mark.slow
def test_ltrc(mirror):
    corpora = [read_corpus(path) for path in (mirror / "ltrc-hindi").iterdir()]
    assert sum(len(corpus.sentences) for corpus in corpora) == 9938
    assert not any(corpus.notes for corpus in corpora)


@pytest.mark.slow
def test_hiner(mirror):
    sentences = read_corpus(mirror / "hiner" / "validation.conll").sentences
    assert (len(sentences), sum(len(sentence.spans) for sentence in sentences)) == (10_851, 26_471)


def test_parseme_goes_to_json_lines_and_back_with_every_expression(mirror, cli, tmp_path):
    original = mirror / "parseme-hi" / "train.cupt"
    assert cli("convert", original, tmp_path / "a.jsonl").status == 0
    assert cli("convert", tmp_path / "a.jsonl", tmp_path / "a.cupt").status == 0
    sentences = read_corpus(tmp_path / "a.cupt").sentences
    spans = [span for sentence in sentences for span in sentence.spans]
    assert (len(sentences), len(spans), sum(span.has_gap for span in spans)) == (856, 534, 47)
    assert sentences == read_corpus(original).sentences


def test_both_columns_of_danplus_are_read(mirror):
    sentences = read_corpus(mirror / "danplus" / "da_news_dev.tsv").sentences
    assert (len(sentences), sum(len(sentence.spans) for sentence in sentences)) == (564, 504)
