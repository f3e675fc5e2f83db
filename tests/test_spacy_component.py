import pickle
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

import spanflow
import spanflow.spacy_component  # an editable install may be older than the entry point
from spanflow.errors import InputError
from tests.support.models import toy_splits

MODEL = Path(__file__).parent / "fixtures" / "models-format-2" / "frozen-exported"
TEXTS = [*(each.text for each in toy_splits("slang")["test"]), "", " \n", "वह,नौ दो ग्यारह!और  चूना लगाया। 😀"]
TEXT = "आज वह नौ दो ग्यारह और राम ने चूना लगाया। फिर हवा हवाई"


def pipeline(model=MODEL, *before, **config):
    nlp = spacy.blank("hi")
    for name in before:
        nlp.add_pipe(name)
    nlp.add_pipe("spanflow", config={"model": str(model), **config})
    return nlp


@pytest.fixture(scope="module")
def nlp():
    return pipeline()


def found(doc, key="spanflow"):
    return [
        {"start": span.start_char, "end": span.end_char, "label": span.label_, "text": span.text, "score": score}
        for span, score in zip(doc.spans[key], doc.spans[key].attrs["scores"], strict=True)
    ]


def wanted(texts, **options):
    return [record.spans for record in spanflow.Tagger.load(MODEL).tag(texts, **options)]


def test_docs_get_the_taggers_spans_in_batches(nlp, monkeypatch):
    tagger, sizes = nlp.get_pipe("spanflow").tagger, []
    tag = tagger.tag
    monkeypatch.setattr(tagger, "tag", lambda texts, **options: sizes.append(len(texts)) or tag(texts, **options))
    assert [found(doc) for doc in nlp.pipe(TEXTS, batch_size=20)] == wanted(TEXTS)
    assert sizes == [20, 7]
    assert [found(nlp(text)) for text in TEXTS[-2:]] == wanted(TEXTS[-2:]) != [[], []]


def test_spans_may_nest_and_a_gapped_one_has_its_parts():
    nlp = pipeline(MODEL.parents[1] / "models-format-3" / "spans", "sentencizer", per_sentence=True)
    doc = nlp("आज फिर बहुत. कल राम ने चूना भी लगाया।")
    spans = doc.spans["spanflow"]
    assert [span.text for span in spans] == ["राम", "राम ने", "चूना भी लगाया"]
    parts = [[doc.text[start:end] for start, end in own] for own in spans.attrs["parts"]]
    assert parts == [["राम"], ["राम ने"], ["चूना", "लगाया"]]


@settings(max_examples=20)
@given(cuts=st.sets(st.integers(1, len(TEXT) - 1), min_size=1, max_size=8), parsed=st.booleans())
def test_any_tokens_are_split_at_the_spans_edges_and_other_annotations_stay(nlp, cuts, parsed):
    edges = [0, *sorted(cuts), len(TEXT)]
    words = [TEXT[start:end] for start, end in pairwise(edges)]
    last = len(words) - 1
    if parsed:
        sentences = {"heads": [0] * last + [last], "deps": ["dep"] * len(words)}
    else:
        sentences = {"sent_starts": [place in (0, last) for place in range(len(words))]}
    doc = Doc(nlp.vocab, words, [False] * len(words), ents=["O"] * last + ["B-LAST"], **sentences)
    doc.spans["earlier"] = [doc.char_span(edges[-2], edges[-1], "X", "Q1", span_id="one"), doc[:1]]

    def others():
        spans = [*doc.sents, *doc.ents, *doc.spans["earlier"]]
        return [(span.start_char, span.end_char, span.text, span.label_, span.kb_id_, span.id_) for span in spans]

    before = others()
    assert found(nlp(doc)) == nlp.get_pipe("spanflow").tagger.tag(TEXT)[0].spans != []
    assert (doc.text, others()) == (TEXT, before)


def test_sentences_a_key_and_a_threshold():
    first, second = TEXT[: TEXT.index("।") + 1], TEXT[TEXT.index("।") + 2 :]
    lowest = sorted(span.score for spans in wanted([first, second]) for span in spans)[1]
    own, later = wanted([first, second], min_score=lowest)
    later = [span | {edge: span[edge] + len(first) + 1 for edge in ("start", "end")} for span in later]
    nlp = pipeline(MODEL, "sentencizer", per_sentence=True, spans_key="sc", min_score=lowest)
    assert found(nlp(TEXT), "sc") == own + later
    assert len(own + later) == 2


def test_a_saved_pipeline_holds_its_model(tmp_path):
    model = shutil.copytree(MODEL, tmp_path / "model")
    pipeline(model).to_disk(tmp_path / "saved")
    shutil.rmtree(model)
    spacy.load(tmp_path / "saved").to_disk(tmp_path / "saved")
    nlp = spacy.load((tmp_path / "saved").rename(tmp_path / "moved"))
    doc = nlp(TEXT)
    assert [found(Doc(nlp.vocab).from_bytes(doc.to_bytes()))] == wanted([TEXT])
    assert found(pickle.loads(pickle.dumps(nlp.get_pipe("spanflow")))(nlp.make_doc(TEXT))) == found(doc)


def test_a_document_over_the_limit_is_refused_with_the_way_out(nlp):
    with pytest.raises(InputError, match="per_sentence"):
        nlp("राम " * 10_001)
