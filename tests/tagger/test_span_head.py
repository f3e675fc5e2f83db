"""The span head: its decoding against enumeration, its loss, and what training says and chooses."""

import itertools
import logging

import numpy as np
import pytest
import torch
from anyascii import anyascii
from pydantic import ValidationError

import spanflow
from spanflow.corpus.sentence import Sentence, Span
from spanflow.scoring.metrics import score
from spanflow.settings.model import CrfHead, Fit, SpansHead
from spanflow.tagger.folder import Manifest
from spanflow.tagger.heads import envelopes
from spanflow.tagger.heads.decoders import TagSet, decode
from spanflow.tagger.heads.softmax import build_head
from spanflow.tagger.tagger import Tagger
from spanflow.training.distil import label_with_teacher
from spanflow.training.head_choice import on_cached_states, report_head, with_head
from tests.support.models import tangled_splits, toy_splits, train_tiny_model

TAGS = TagSet(labels=("B-X", "I-X", "B-Y", "I-Y", "O"))
WIDTH = 6


def random_head(seed, **settings):
    """One whose probabilities lie all over the range."""
    torch.manual_seed(seed)
    head = build_head(SpansHead(**{"width": 8, "longest": 5, "gaps": True, "overlaps": True, **settings}), WIDTH, 5)
    with torch.no_grad():
        for name, parameter in head.named_parameters():
            parameter.normal_(-2 if name == "types.bias" else 0, 3 if "belongs" in name else 0.5)
    return head.eval()


def blank(length):
    return Sentence.from_words(["w"] * length)


def scores_of(head, states, lengths):
    readout = head.readout()
    return readout.scores(readout.project(states.numpy()), np.array(lengths, dtype=np.int64))


def decoded(head, states, lengths, tags=TAGS):
    return decode(list(map(blank, lengths)), scores_of(head, states, lengths), tags, "viterbi", keep_stray=False)


@torch.no_grad()
def every_span(head, states):
    """Each set of words with each label, and its probability by the torch module."""
    for size in range(1, len(states) + 1):
        for words in itertools.combinations(range(len(states)), size):
            first, last = words[0], words[-1]
            if last - first >= head.settings.longest or not (head.settings.gaps or last - first + 1 == size):
                continue
            chances = head.envelope_logits(states, np.array([first]), np.array([last]))[0].sigmoid()
            for word in range(first + 1, last) if head.settings.gaps else ():
                belongs = head.member_logits(states, np.array([[first, last, word]])).sigmoid()
                chances = chances * (belongs if word in words else 1 - belongs)
            yield from (Span(words, label, chance) for label, chance in zip("XY", chances.tolist(), strict=True))


@pytest.mark.parametrize(("gaps", "overlaps"), list(itertools.product([True, False], repeat=2)))
def test_decoding_agrees_with_enumerating_every_span(gaps, overlaps):
    found = []
    for seed, length in enumerate([1, 2, 3, 4, 5, 6, 7] * 3):
        head, states = random_head(seed, gaps=gaps, overlaps=overlaps), torch.randn(length, WIDTH)
        expected, envelopes_seen = [], set()
        for span in sorted(every_span(head, states), key=lambda span: -span.score):
            if (span.start, span.end, span.label) not in envelopes_seen:
                envelopes_seen.add((span.start, span.end, span.label))
                is_free = all(set(span.words).isdisjoint(other.words) for other in expected)
                if span.score >= head.settings.min_probability and (is_free or (overlaps and span.score > 0.5)):
                    expected.append(span)
        (prediction,) = decoded(head, states, [length])
        assert list(prediction.spans) == sorted(expected)
        assert [span.score for span in prediction.spans] == pytest.approx([s.score for s in sorted(expected)], abs=1e-5)
        found.append(prediction.spans)
    assert any(span.has_gap for spans in found for span in spans) == gaps
    assert any(set(a.words) & set(b.words) for own in found for a, b in itertools.combinations(own, 2)) == overlaps


def test_a_batch_gives_what_its_texts_give_one_at_a_time(monkeypatch):
    head, lengths = random_head(1), [0, 3, 1, 0, 40, 7, 2, 0]
    parts = torch.randn(sum(lengths), WIDTH).split(lengths)
    alone = [decoded(head, part, [len(part)])[0] for part in parts]
    logs = np.concatenate([scores_of(head, part, [len(part)]).log_probabilities for part in parts])
    monkeypatch.setattr(envelopes, "_WORDS_PER_BLOCK", 4)
    together = decoded(head, torch.cat(parts), lengths)
    assert together == alone
    assert [s.score for each in together for s in each.spans] == [s.score for each in alone for s in each.spans] != []
    np.testing.assert_allclose(scores_of(head, torch.cat(parts), lengths).log_probabilities, logs, atol=1e-5)


def test_the_envelopes_that_are_scored_grow_linearly_with_a_text(monkeypatch):
    head, linear, rows = random_head(0, gaps=False), envelopes.SpanReadout._linear, []
    monkeypatch.setattr(envelopes.SpanReadout, "_linear", lambda *given: rows.append(len(given[2])) or linear(*given))
    scores_of(head, torch.randn(3000, WIDTH), [3000])
    assert sum(rows) == sum(3000 - reach for reach in range(5))


def test_a_word_group_has_at_least_two_words():
    head, states = random_head(2), torch.randn(30, WIDTH)
    (free,), (grouped,) = (decoded(head, states, [30], TAGS.model_copy(update={"one_word_spans": n})) for n in (1, 0))
    assert grouped.spans == tuple(span for span in free.spans if len(span) > 1) != free.spans


def test_the_sampled_loss_is_the_whole_loss_on_average():
    head, states, lengths = random_head(3), torch.randn(20, WIDTH), np.array([12, 8])
    spans = [[((1, 2, 4), 0), ((1, 2, 4), 1), ((0, 9), 1)], [((7,), 0)]]
    with torch.no_grad():
        whole = float(head.loss(states, lengths, spans))
        sampled = [float(head.train().loss(states, lengths, spans)) for _ in range(200)]
    assert len(set(sampled)) > 100
    assert np.mean(sampled) == pytest.approx(whole, rel=0.02)


@pytest.fixture(scope="module")
def tangled(tmp_path_factory, tiny_encoder):
    splits = tangled_splits()
    folder = tmp_path_factory.mktemp("tangled")
    return train_tiny_model(folder, tiny_encoder, splits, head="auto", frozen={}, epochs=12, learning_rate=1e-2), splits


def test_the_default_learns_gapped_and_nested_spans_and_two_labels_on_the_same_words(tangled):
    model, splits = tangled
    assert Manifest.read(model).head == SpansHead(span_weight=1, batch_factor=1, longest=4, gaps=True, overlaps=True)
    assert score(splits["test"], list(Tagger.load(model).stream(splits["test"])))["span_f1"] > 0.95
    assert not Tagger.load(model).flat
    (record,) = Tagger.load(model).tag("आज राम ने चूना भी लगाया हवा हवाई ।")
    found = sorted((span.label, span.text, span.get("parts")) for span in record.spans)
    assert found == [
        ("IDIOM", "चूना भी लगाया", [[10, 14], [18, 23]]),
        ("IDIOM", "हवा हवाई", None),
        ("NAME", "राम", None),
        ("PHRASE", "राम ने", None),
        ("SLANG", "हवा हवाई", None),
    ]


def test_the_words_probabilities_are_the_flat_view_of_the_spans(tangled):
    tagger = Tagger.load(tangled[0])
    (chances,) = tagger.probabilities([Sentence.from_words(["आज", "राम", "ने", "चूना", "भी", "लगाया", "।"])])
    expected = ["O", "B-PHRASE", "I-PHRASE", "B-IDIOM", "O", "I-IDIOM", "O"]
    assert [tagger.labels[each] for each in chances.argmax(1)] == expected
    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-5)


def test_its_scores_are_calibrated_and_a_threshold_drops_single_spans(tangled):
    tagger = Tagger.load(tangled[0])
    (record,) = tagger.tag("आज राम ने चूना भी लगाया हवा हवाई ।")
    highest = max(span.score for span in record.spans)
    kept = tagger.tag(record.text, min_score=highest)[0].spans
    assert tagger.calibrated
    assert kept == [span for span in record.spans if span.score == highest] != record.spans


def test_drift_and_suggest_read_it(tangled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, splits = tangled
    tagger, texts = spanflow.Tagger.load(model), [each.text for each in splits["test"]]
    assert not spanflow.drift(tagger, texts).drifted
    assert spanflow.drift(tagger, [anyascii(text) for text in texts]).drifted
    doubts = [(1 - each.max(1)).mean() for each in tagger.probabilities(splits["test"])]
    (chosen,) = spanflow.suggest(tagger, texts, count=1)
    assert doubts[texts.index(chosen.text)] > np.quantile(doubts, 0.75)
    assert chosen.spans == tagger.tag(chosen.text)[0].spans


def test_a_span_head_teaches_its_spans_whole(tangled, tmp_path, tiny_encoder):
    model, splits = tangled
    taught = list(label_with_teacher(model, [each.with_spans(()) for each in splits["test"]]))
    assert score(splits["test"], taught)["span_f1"] > 0.95
    few = {"first_phase": taught, "train": [each for each in splits["train"] if len(each.spans) == 1][:1]}
    student = train_tiny_model(tmp_path, tiny_encoder, splits | few, head="auto", epochs=1)
    assert Manifest.read(student).head == Manifest.read(model).head


def chosen(train, caplog, **settings):
    fit = Fit(**{"head": {"kind": "auto"}, **settings})
    head = with_head(fit, train).head
    with caplog.at_level(logging.INFO, "spanflow"):
        report_head(fit.head, head, {"train": train})
    return head, caplog.messages


def test_flat_data_gets_the_crf_in_silence(caplog):
    head = {"kind": "auto", "rate_factor": 7}
    assert chosen(toy_splits()["train"], caplog, head=head) == (CrfHead(rate_factor=7), [])


def test_a_recipe_that_names_the_crf_is_told_the_line_to_change(caplog):
    _, [message] = chosen([blank(4).with_spans([Span((0, 2), "X")])], caplog, head={"kind": "crf"})
    assert "write `head: {kind: auto}` in params.yaml" in message


def test_one_line_says_why_the_span_head_is_taken(caplog):
    head, messages = chosen([blank(4).with_spans([Span((0, 2), "X"), Span((3,), "X")])], caplog)
    assert head == SpansHead(span_weight=1, batch_factor=1, longest=3, gaps=True, overlaps=False)
    assert messages == ["Using the span head, since 1 of the 2 spans of train have a gap or overlap another"]


@pytest.mark.parametrize(("sentences", "layers", "batch"), [(1999, None, 8), (2000, None, 16), (2000, [0], 8)])
def test_many_sentences_are_learnt_in_larger_batches_at_a_higher_rate(sentences, layers, batch):
    fit = Fit(head={"kind": "spans"}, frozen={"layers": layers}, training={"learning_rate": 1})
    training = on_cached_states(with_head(fit, [blank(3).with_spans([Span((0, 2), "X")])] * sentences))
    assert (training.batch_size, training.learning_rate) == (batch, (batch / 8) ** 0.5)


@pytest.mark.parametrize(("words", "weight"), [(40, 1), (100, 2.5), (1000, 4)])
def test_rare_spans_weigh_more(words, weight):
    train = [blank(words).with_spans([Span((0, 2), "X")])]
    assert with_head(Fit(head={"kind": "spans"}), train).head.span_weight == weight
    plain, weighted = random_head(0, gaps=False), random_head(0, gaps=False, span_weight=weight)
    states, lengths, spans = torch.randn(3, WIDTH), np.array([3]), [[((0, 1, 2), 1)]]
    with torch.no_grad():
        missed = -plain.envelope_logits(states, np.array([0]), np.array([2]))[0, 1].sigmoid().log()
        more = weighted.loss(states, lengths, spans) - plain.loss(states, lengths, spans)
    assert float(more) == pytest.approx((weight - 1) * float(missed), abs=1e-4)


def test_the_crf_is_kept_where_the_span_head_would_lose_more(caplog):
    train = [blank(50).with_spans([Span.over(0, 40, "X"), *extra]) for extra in ([], [Span((1,), "Y")])]
    head, (warning,) = chosen(train, caplog)
    assert head.kind == "crf"
    assert "1 of the 3 spans of train" in warning


def test_spans_that_are_too_wide_are_counted_in_a_warning_and_as_misses(tmp_path, tiny_encoder, caplog):
    splits = toy_splits("chunks")
    model = train_tiny_model(tmp_path, tiny_encoder, splits, head={"kind": "spans", "longest": 2}, frozen={})
    wide = {name: sum(len(span) > 2 for each in own for span in each.spans) for name, own in splits.items()}
    for name, count in wide.items():
        assert f"{count} of the spans of {name} run over more than 2 words" in caplog.text
    found = score(splits["test"], list(Tagger.load(model).stream(splits["test"])))
    assert Tagger.load(model).flat
    assert 0.6 < found["span_recall"] <= 1 - wide["test"] / sum(len(each.spans) for each in splits["test"]) + 1e-9 < 0.7


@pytest.mark.parametrize(
    "settings",
    [
        {"training": {"class_weights": "inverse_frequency"}},
        {"training": {"label_smoothing": 0.1}},
        {"subwords": {"labels": "all"}},
    ],
)
def test_settings_for_tags_are_refused(settings):
    with pytest.raises(ValidationError, match=r"scores whole spans.*choose another head"):
        Fit(head={"kind": "spans"}, **settings)
