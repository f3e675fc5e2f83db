import json
import random
from pathlib import Path

import pytest

from spanflow.corpus.codec import OUTSIDE
from tests.support.models import toy_splits, train_tiny_model
from tests.support.quality import clean_splits, sentence, write_conll
from tests.support.tags import tags_in, with_tags


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def findings_of(outcome):
    return {finding["check"]: finding for finding in json.loads(outcome.out)["findings"]}


def leaking_files(first="train.conll", second="test.conll"):
    splits = clean_splits()
    write_conll(Path(first), splits["train"])
    write_conll(Path(second), [*splits["test"], splits["train"][1]])
    return first, second


def test_a_first_small_file_passes_with_a_warning(cli):
    outcome = cli("check", write_conll(Path("mine.conll"), clean_splits(size=20)["train"]))
    assert (outcome.status, outcome.err) == (0, "")
    assert "mine.conll:1: train has 20 sentences" in outcome.out
    assert outcome.out.endswith("\n0 errors, 1 warning\n")


def test_a_leak_exits_2_with_both_places_and_train_known_by_name(cli):
    outcome = cli("check", *reversed(leaking_files()), "--json")
    assert outcome.status == 2
    assert outcome.err.startswith("test.conll:241: this sentence of test is also in train, at train.conll:9: ")
    assert findings_of(outcome)["leaks"]["grade"] == "error"


def test_files_of_one_name_in_two_folders_stay_apart(cli):
    outcome = cli("check", *leaking_files("a/data.conll", "b/data.conll"))
    assert outcome.status == 2
    assert outcome.err.startswith("b/data.conll:241: this sentence of b/data.conll is also in train, at a/data.conll:9")


def test_a_workspace_regrades_checks(cli):
    Path("dvc.yaml").write_text("stages: {}\n")
    Path("params.yaml").write_text(
        "default_experiments: [mine]\n"
        "datasets: {mine: {train: train.conll}}\n"
        "experiments: {mine: {dataset: mine}}\n"
        "validation: {grades: {leaks: warning}}\n"
    )
    outcome = cli("check", *leaking_files())
    assert (outcome.status, outcome.err) == (0, "")
    assert "warning [leaks] 1 sentence" in outcome.out


def test_reading_flags_apply_and_a_readers_note_is_said_once(cli):
    file = write_conll(Path("a.conll"), [sentence("राम/B-PER लाल/I-PER"), sentence("सीता/B-PER दिल्ली/I-LOC")])
    assert cli("check", file).status == 2
    repaired = cli("check", file, "--repair", "begin", "--json")
    note = findings_of(repaired)["reading_notes"]
    assert (repaired.status, note["grade"], note["count"]) == (0, "warning", 1)
    plain = cli("check", file, "--repair", "begin")
    assert (plain.out + plain.err).count(note["examples"][0]["cause"]) == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_users_text_is_printed_as_text(cli, flags):
    words = ["[red]लाल[/red]", "\x1b[2Jसाफ़", "\x9b31m\u202eउलटा"]
    for name in ("train.jsonl", "dev.jsonl"):
        Path(name).write_text(json.dumps({"words": words, "tags": ["B-X", "O", "O"]}))
    outcome = cli("check", "train.jsonl", "dev.jsonl", *flags)
    for stream in (outcome.out, outcome.err):
        assert "[red]लाल[/red]" in stream
        assert not {"\x1b", "\x9b", "\u202e"} & set(stream)
    if flags:
        assert findings_of(outcome)["leaks"]["examples"][0]["text"] == " ".join(words)


def test_an_encoder_adds_its_findings(cli, tiny_encoder):
    file = write_conll(Path("a.conll"), [sentence("வணக்கம்/B-X घर")])
    assert "unknown_pieces" in findings_of(cli("check", file, "--encoder", tiny_encoder, "--json"))


def test_a_missing_file_is_named(cli):
    outcome = cli("check", "absent.conll")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("absent.conll: ")


def spoil(gold, way):
    """Drop the first span, give it the other label, or cut it short."""
    span, tags = gold.spans[0], list(tags_in(gold))
    other = "VP" if span.label == "NP" else "NP"
    tags[span.start : span.end] = [
        [OUTSIDE] * len(span),
        [f"B-{other}"] + [f"I-{other}"] * (len(span) - 1),
        [*tags[span.start : span.end - 1], OUTSIDE],
    ][way]
    return with_tags(gold, tags)


def test_a_model_ranks_spoilt_labels_first(cli, tiny_encoder, tmp_path):
    splits = toy_splits("chunks", test=60)
    model = train_tiny_model(tmp_path / "run", tiny_encoder, splits)
    gold = splits["test"]
    chosen = random.Random(0).sample([index for index, each in enumerate(gold) if each.spans], 6)
    spoilt = [spoil(each, chosen.index(index) % 3) if index in chosen else each for index, each in enumerate(gold)]
    by_line = {1 + sum(len(each) + 1 for each in gold[:index]): index for index in chosen}

    outcome = cli("check", write_conll(Path("new.conll"), spoilt), "--model", model, "--top", 6, "--json")

    assert outcome.status == 0
    examples = findings_of(outcome)["suspect_labels"]["examples"]
    assert sorted(example["origin"]["line"] for example in examples) == sorted(by_line)
    for example in examples:
        index, data = by_line[example["origin"]["line"]], example["data"]
        words = slice(data["first_word"], data["first_word"] + len(data["words"]))
        assert (data["gold"], data["suggested"]) == (
            list(tags_in(spoilt[index])[words]),
            list(tags_in(gold[index])[words]),
        )


def test_bad_rows_of_all_files_come_together_and_skipped_ones_are_a_finding(cli):
    for name in ("train", "test"):
        Path(f"{name}.csv").write_text(f"sentence,phrase\n{name} a,a\n{name} b,c\n")
    refused = cli("check", "train.csv", "test.csv")
    assert [line.partition(": ")[0] for line in refused.err.splitlines()[:2]] == ["train.csv:3", "test.csv:3"]
    passed = cli("check", "train.csv", "test.csv", "--skip-bad-rows", "--json")
    assert (refused.status, passed.status, findings_of(passed)["skipped_rows"]["count"]) == (2, 0, 2)
