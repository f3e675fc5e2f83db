"""Posts of several sentences. test_every_head.py compares them with their sentences, for each head."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.posts import joined, posts_of
from spanflow.corpus.posts import Passages
from spanflow.corpus.sentence import Span
from spanflow.files import read_json, write_json
from spanflow.tagger.emissions import load_scores
from spanflow.tagger.folder import MANIFEST
from spanflow.tagger.tagger import Tagger
from tests.support.models import toy_splits, train_tiny_model

SPLITS = toy_splits("slang")


def without_its_passages(model):
    """As a model of an earlier format is read."""
    manifest = read_json(model / MANIFEST)
    del manifest["passages"]
    write_json(model / MANIFEST, manifest)
    return Tagger(model)


def test_the_stages_score_posts_as_the_model_tags_them(tiny_encoder, tmp_path):
    posts = posts_of(SPLITS["test"], 5)
    model = train_tiny_model(tmp_path, tiny_encoder, SPLITS | {"test": posts}, frozen={}, epochs=1)
    saved = np.exp(load_scores(model.parent, "test", posts)[0].log_probabilities)
    for texts in (posts, SPLITS["test"]):
        np.testing.assert_allclose(saved, np.concatenate(Tagger(model).probabilities(texts)), atol=1e-3)
    assert without_its_passages(model).passages == Passages()


def test_a_model_of_whole_posts_reads_them_whole_and_a_span_may_cross_a_sentences_end(tiny_encoder, tmp_path):
    def crossing(post):
        stop = post.words.index("।")
        return post.with_spans([Span.over(stop, stop + 2, "X")])

    posts = [crossing(joined([one, other])) for one, other in zip(SPLITS["train"], SPLITS["train"][1:], strict=False)]
    splits = {"train": posts[:80], "dev": posts[80:]}
    tagger = Tagger(train_tiny_model(tmp_path, tiny_encoder, splits, frozen={}, head="crf", learning_rate=1e-2))
    assert tagger.passages == Passages(most=2, usual=2)
    assert np.mean([found == post for found, post in zip(tagger.stream(posts[80:]), posts[80:], strict=True)]) > 0.5


def test_an_earlier_model_of_long_posts_goes_on_reading_them_whole(tiny_encoder, tmp_path):
    splits = {name: posts_of(SPLITS[name] * 2, size) for name, size in (("train", 11), ("dev", 11))}
    tagger = without_its_passages(train_tiny_model(tmp_path, tiny_encoder, splits, frozen={}, epochs=1))
    assert len(tagger.passages.lengths(joined(SPLITS["test"][:4]))) == 1


@pytest.mark.parametrize("name", ["models-0.1/flow-exported", "models-format-2/frozen"])
def test_a_stored_model_finds_a_posts_spans_at_their_offsets_in_the_post(name):
    tagger, texts = Tagger(Path(__file__).parent.parent / "fixtures" / name), [each.text for each in SPLITS["test"][:5]]
    post, (found,) = "\n ".join(texts), tagger.tag("\n ".join(texts))
    alone = [
        (post.index(text) + span.start, post.index(text) + span.end, span.label)
        for text, record in zip(texts, tagger.tag(texts), strict=True)
        for span in record.spans
    ]
    assert alone
    assert [(span.start, span.end, span.label) for span in found.spans] == alone
