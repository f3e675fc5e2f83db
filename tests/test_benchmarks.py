import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from benchmarks import gate
from benchmarks.ceiling import disagreement
from benchmarks.serving import faults_in
from benchmarks.traffic import in_turn
from spanflow.files import read_versioned
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from tests.support.scoring import tagged
from tests.support.serving import MODEL, TEXT, running


@pytest.mark.slow
def test_the_timed_parts_run_with_no_network_and_no_mirror(tmp_path, monkeypatch, capsys):
    """Threads stand in for the worker processes, each of which would spend seconds importing torch."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setattr("benchmarks.bench.MIRROR", tmp_path / "no-mirror")
    for module in ("workers", "tagging"):
        monkeypatch.setattr(f"benchmarks.{module}.worker", partial(ThreadPoolExecutor, 1))
    benchmarks = importlib.import_module("benchmarks.__main__")
    parts = [*benchmarks.TIMED, "precision"]
    benchmarks.main([*parts, "--encoders", "tiny", "--runs", "1", "--sentences", "12", "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    for part in parts:
        assert (tmp_path / f"{part}.md").read_text(encoding="utf-8") in printed
    assert "word-grouping sample" in printed
    runs = read_versioned(tmp_path / "train.json")["measurements"]["runs"]
    assert len({run["pieces"] for [run] in runs.values()}) == 1
    assert runs["Trainer"][0]["padding"] > runs["spanflow"][0]["padding"]


def test_twins_are_gaps_between_the_same_words_in_other_sentences():
    sentences = [tagged("B I O", "a b c"), tagged("O B I", "x a b"), tagged("O O", "a b"), tagged("B I O O", "p q p q")]
    assert disagreement(sentences, 1, 1) == (3, (0.5 + 0.5 + 1) / 3)
    assert disagreement(sentences, 2, 1) == (2, 1)


def test_the_serving_benchmark_notices_failed_and_crossed_answers():
    follower, texts = Follower(str(MODEL), None), [TEXT, "a", "c" * 10_001]
    with running(build_app(follower)) as client:
        answers = asyncio.run(in_turn(str(client.base_url), texts, 2))
    version, (record, other) = follower.current.version, follower.current.tagger.tag(texts[:2])
    assert faults_in(answers, {version: {TEXT: record, "a": other}}) == {"requests": 3, "failed": 1, "crossed": 0}
    record["spans"][0]["score"] -= 0.01
    assert faults_in(answers, {version: {TEXT: record, "a": other}})["crossed"] == 1
    assert faults_in([replace(each, text="b") for each in answers])["crossed"] == 2


def test_simulated_weeks_are_judged_by_the_products_rule():
    right, wrong = [[1, 1, 1]] * 100, [[0, 1, 1]] * 100
    level = {f"{who} on dev": right for who in ("challenger", "champion")} | {"picked": True}
    level |= {"challenger on truth": right, "champion on truth": right[:50] + wrong[:50]}
    learnt = level | {"kind": "honest", "taught on new": right, "untaught on new": wrong, "champion on new": wrong}
    better, *reseeded = gate.cases_of("toy", 1, [learnt, level | {"kind": gate.RESEEDED}])
    assert (better.truth, better.rate(gate.the_gate), better.rate(gate.dev_alone)) == (50, 1, 0)
    assert [(each.truth, each.rate(gate.the_gate)) for each in reseeded] == [(50, 0), (-50, 0)]
