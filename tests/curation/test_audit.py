import json

import numpy as np
import pytest

import spanflow
from benchmarks.audit import found, spoil
from spanflow.corpus.codec import label_set
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import into_folds
from spanflow.corpus.writing import write_corpus
from spanflow.curation import audit, cross_validation
from spanflow.errors import InputError
from spanflow.tagger.heads.decoders import Scores
from spanflow.tagger.heads.viterbi import Chain
from tests.support.models import toy_splits
from tests.support.tags import from_tags

CLEAN = toy_splits("chunks", train=120)["train"]
SPOILED, KINDS = spoil(CLEAN, 1)


@pytest.fixture(autouse=True)
def _few_landmarks(monkeypatch):
    monkeypatch.setattr(cross_validation, "_LANDMARKS", 150)


def test_the_command_lists_spoiled_sentences_by_line_with_their_right_spans(cli, tiny_encoder, tmp_path):
    write_corpus(SPOILED, path := tmp_path / "corpus.conll")
    before, lines = path.read_bytes(), np.cumsum([1, *(len(each) + 1 for each in SPOILED)])
    done = cli("audit", path, "--json", "--encoder", tiny_encoder)
    rows = [json.loads(line) for line in done.out.splitlines()]
    assert (done.status, path.read_bytes(), list(tmp_path.iterdir())) == (0, before, [path])
    assert "Cross-validating 120 sentences" in done.err
    assert [row["doubt"] for row in rows] == sorted((row["doubt"] for row in rows), reverse=True)
    first = {row["line"]: row for row in rows[: len(KINDS)]}
    assert first.keys() == {lines[place] for place in KINDS}
    for place in KINDS:
        row = first[lines[place]]
        assert (row["file"], row["text"]) == (str(path), CLEAN[place].text)
        assert (row["spans"], row["suggested"]) == (to_record(SPOILED[place]).spans, to_record(CLEAN[place]).spans)

    shown = cli("audit", path, "--top", 2, "--encoder", tiny_encoder).out
    assert shown.startswith(f"{path}:{rows[0]['line']}: {rows[0]['text']}\n    given: ")
    assert shown.count("suggested: ") == 2
    assert "--top N shows more" in shown


def test_records_are_numbered_and_their_order_and_empty_rows_change_nothing(tiny_encoder):
    records = [to_record(each) for each in (Sentence.from_words([]), *SPOILED)]
    rows = spanflow.audit(records, encoder=str(tiny_encoder))[: len(KINDS)]
    assert {row.line - 2 for row in rows} == KINDS.keys()
    again = spanflow.audit(SPOILED[::-1], encoder=str(tiny_encoder))[: len(KINDS)]
    assert [(row.text, row.doubt) for row in again] == [(row.text, row.doubt) for row in rows]
    assert spanflow.read(rows) == [to_record(SPOILED[row.line - 2]) for row in rows]
    assert 'class="wrong"' in rows._repr_html_()


def test_a_large_corpus_is_audited_in_parts_and_groups_stay_groups(tiny_encoder, monkeypatch, log):
    spoiled, kinds = spoil(toy_splits("groups", train=200)["train"], 2)
    monkeypatch.setattr(audit, "PART_WORDS", sum(map(len, spoiled)) // 2 + 1)
    rows = spanflow.audit(spoiled, encoder=str(tiny_encoder))
    assert "part 2 of 2" in log.text
    assert found([row.line - 1 for row in rows], kinds)["first k"] >= 0.9
    assert all(" " in span.text for row in rows for span in row.suggested)


def test_copies_of_a_wrong_sentence_do_not_vouch_for_each_other(tiny_encoder):
    wrong = SPOILED[min(KINDS)]
    rows = spanflow.audit([*CLEAN[: min(KINDS)], *CLEAN[min(KINDS) + 1 :], *[wrong] * 3], encoder=str(tiny_encoder))
    assert [(row.line, row.text) for row in rows[:3]] == [(line, wrong.text) for line in (120, 121, 122)]


def test_evidence_for_random_labels_is_no_better_than_chance():
    random = np.random.default_rng(0)
    words = [[f"w{row}-{place}" for place in range(5)] for row in range(30)]
    sentences = [from_tags(each, random.choice(["B", "O"], 5).tolist()) for each in words]
    folds = cross_validation.Folds.of(into_folds(sentences, 10), label_set(sentences))
    states = random.normal(size=(150, 200)).astype(np.float32)
    guesses = cross_validation.evidence(folds, states, lambda _: None).argmax(1)
    assert (guesses == folds.targets.argmax(1)[:, None]).mean(0).max() < 0.65


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        ([each.with_spans(()) for each in CLEAN], "no sentence has a span"),
        (CLEAN[:9] * 3, "at least 10 different sentences, but there are 9"),
        ([from_tags([f"w{n}"], [f"B-T{n}"]) for n in range(51)], "51 span types.*--one-type"),
    ],
)
def test_a_corpus_that_cannot_be_audited_is_refused_before_the_encoder_is_sought(sentences, message):
    with pytest.raises(InputError, match=f"^data: .*{message}"):
        spanflow.audit(sentences, encoder="/no/such/encoder")


@pytest.mark.parametrize("seed", range(5))
def test_the_benchmark_spoils_a_twentieth_of_the_sentences_in_one_span_each(seed):
    spoiled, kinds = spoil(CLEAN, seed)
    assert len(kinds) == 6
    for place, (clean, changed) in enumerate(zip(CLEAN, spoiled, strict=True)):
        lost, gained = set(clean.spans) - set(changed.spans), set(changed.spans) - set(clean.spans)
        expected = {None: (0, 0), "dropped": (1, 0), "added": (0, 1), "shifted": (1, 1)}[kinds.get(place)]
        assert (len(lost), len(gained)) == expected


def test_of_two_equal_doubts_about_a_marked_word_that_about_a_rare_one_counts_for_less():
    sentences = [from_tags([word, "आया"], ["B-PER", "O"]) for word in ("राम", "ज़ुबिन", "राम", "राम")]
    folds = cross_validation.Folds.of([sentences[:2], sentences[2:]], label_set(sentences))
    uses, given = cross_validation.uses_elsewhere(folds), folds.targets.argmax(1)
    assert uses.tolist() == [2, 2, 0, 2, 1, 2, 1, 2]
    chain = Chain(np.zeros(3), np.zeros((3, 3)), np.zeros(3))
    finds_none = Scores(np.tile(np.float32([0, 0, 4]), (8, 1)), folds.lengths, chain)
    known, rare, *_ = audit._doubts(finds_none, given, np.full(8, 2), uses)
    assert (known, rare) == pytest.approx((4, 2.8))
    finds_all = Scores(4 * folds.targets, folds.lengths, chain)
    assert len(set(audit._doubts(finds_all, np.full(8, 2), given, uses))) == 1  # an overlooked name is often a rare one
