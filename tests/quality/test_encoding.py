from spanflow.errors import Origin
from spanflow.quality.validate import validate
from spanflow.settings.model import Subwords
from spanflow.settings.validation import Validation
from tests.support.encoders import make_encoder
from tests.support.quality import clean_splits, sentence


def failures(added, encoder=None, max_length=128, **keys):
    splits = clean_splits()
    splits["dev"].append(sentence(added, "new.conll", 900))
    subwords = Subwords(max_length=max_length)
    findings = validate(splits, Validation(**keys), encoder=encoder and str(encoder), subwords=subwords)
    return {each.check: each for each in findings if each.grade != "info"}


def test_without_an_encoder_only_sentences_that_cannot_fit_are_over_the_window():
    assert failures("घर " * 30, max_length=32) == {}
    assert failures("घर " * 31, max_length=32)["over_window"].count == 1


def test_an_encoder_counts_subwords(tiny_encoder):
    assert failures("घर " * 30, tiny_encoder, max_length=32) == {}
    assert failures("abcd " * 8, max_length=32) == {}
    assert failures("abcd " * 8, tiny_encoder, max_length=32)["over_window"].examples[0].origin.line == 900


def test_unknown_pieces_over_the_threshold_are_traced_to_their_line(tiny_encoder):
    foreign = "வணக்கம் " * 20
    (example,) = failures(foreign, tiny_encoder)["unknown_pieces"].examples
    assert (example.origin, example.text) == (Origin("new.conll", 900), "வணக்கம்")
    assert failures(foreign, tiny_encoder, max_unknown_share=0.5) == {}


def test_a_tokenizer_that_strips_vowel_signs_is_named(tmp_path):
    encoder = make_encoder(tmp_path / "stripping", strip_accents=True)
    assert str(encoder) in failures("घर", encoder)["stripped_vowel_signs"].examples[0].cause
