"""Every word reaches the encoder as text, once, however long its sentence."""

import logging
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.inspection import open_encoder
from spanflow.tagger.encoder.sources import load_tokenizer
from spanflow.tagger.encoder.subwords import Pieces, Splitter, starts_of
from spanflow.tagger.encoder.unigram import UnigramSplitter, load_splitter
from spanflow.tagger.encoder.windows import Frame, Pack, Window, by_length
from tests.support.encoders import make_encoder


@pytest.fixture(scope="module", params=["bert", "xlm-roberta", "albert"])
def opened(request, tmp_path_factory):
    return open_encoder(str(make_encoder(tmp_path_factory.mktemp("encoder"), request.param)), Subwords())


@given(st.lists(st.text(st.characters(), min_size=1, max_size=8), max_size=12))
def test_every_word_has_a_piece(opened, words):
    pieces = opened[0].split(words)
    assert len(pieces.counts) == len(words)
    assert (pieces.counts > 0).all()
    assert pieces.counts.sum() == len(pieces.ids)


@pytest.mark.parametrize("word", ["\u200b", "\u200d\ufeff", "\u00a0"])
def test_a_word_of_invisible_characters_is_one_unknown_piece(opened, word):
    assert opened[0].split_word(word) == [opened[0].unknown]


@pytest.mark.parametrize("word", ["<s>", "</s>", "<pad>", "<mask>", "[SEP]", "[CLS]", "[PAD]", "[MASK]", "घर</s>में"])
def test_the_name_of_a_control_token_stays_text(opened, word):
    splitter, _ = opened
    pieces = [splitter.tokenizer.id_to_token(id_) for id_ in splitter.split_word(word)]
    assert len(pieces) >= 3
    assert "".join(pieces).replace("▁", "").replace("##", "").lower() == word.lower()


def test_vowel_signs_reach_the_encoder(opened):
    assert len({tuple(opened[0].split_word(word)) for word in ("क", "का", "के", "कु", "कं", "क्")}) == 6


def test_the_frame_is_the_encoders_own_tokens(opened):
    splitter, frame = opened
    names = [[splitter.tokenizer.id_to_token(id_) for id_ in ids] for ids in (frame.prefix, frame.suffix)]
    assert names in ([["[CLS]"], ["[SEP]"]], [["<s>"], ["</s>"]])


def test_spellings_that_read_the_same_split_the_same_unless_normalising_is_off(tiny_encoder):
    spellings = [["\u095bरा", "!"], ["ज\u093c\u200dरा", "!!!"]]
    for normalise in (True, False):
        splitter, _ = open_encoder(str(tiny_encoder), Subwords(normalise=normalise))
        one, other = (splitter.split(words).ids.tolist() for words in spellings)
        assert (one == other) is normalise


def test_max_length_is_capped_by_the_encoder(tmp_path, caplog):
    encoder = make_encoder(tmp_path, "xlm-roberta", max_position_embeddings=34)
    logger = logging.getLogger("spanflow.tagger.encoder.windows")
    logger.addHandler(caplog.handler)
    assert open_encoder(str(encoder), Subwords(max_length=512))[1].max_length == 32
    logger.removeHandler(caplog.handler)
    assert "at most 32 pieces" in caplog.text


def test_a_byte_level_tokenizer_sees_each_word_as_after_a_space_and_cuts_nothing(tmp_path):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>", "<unk>"], show_progress=False)
    tokenizer.train_from_iterator(["a cat and a cat"], trainer)
    tokenizer.enable_truncation(4)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    splitter = Splitter(load_tokenizer(tmp_path), normalise=True)
    assert splitter.split_word("cat") == [tokenizer.token_to_id("Ġcat")]
    assert len(splitter.split_word("n" * 20)) == 21


@given(
    st.lists(st.integers(1, 40), max_size=30), st.integers(8, 30), st.sampled_from([0, 0.1, 0.25, 0.5]), st.booleans()
)
def test_windows_fit_and_hold_each_wanted_piece_once_with_its_context(counts, max_length, overlap, every_piece):
    frame = Frame(prefix=(-1,), suffix=(-2,), max_length=max_length, overlap=overlap)
    counts = np.array(counts, dtype=np.int64)
    ids = np.arange(counts.sum())
    windows = frame.cut(Pieces(ids, counts), every_piece=every_piece)
    read = [id_ for window in windows for id_ in window.ids[window.rows]]
    assert read == list(ids if every_piece else starts_of(counts))
    assert len(windows) <= 1 or len(ids) > frame.room
    margin = int(overlap * frame.room) // 2
    for window in windows:
        first, *text, last = window.ids.tolist()
        assert (first, last) == (-1, -2)
        assert len(text) <= frame.room
        assert text == list(range(text[0], text[-1] + 1))
        assert text[0] <= max(window.ids[window.rows[0]] - margin, 0)
        assert text[-1] >= min(window.ids[window.rows[-1]] + margin, ids[-1])


@given(st.lists(st.integers(1, 50), min_size=1, max_size=30))
def test_groups_hold_every_window_once_within_the_budget(lengths):
    windows = [Window(np.full(length, index), np.array([length - 1])) for index, length in enumerate(lengths)]
    groups = list(by_length(windows, 64))
    assert sorted(index for group in groups for index in group) == list(range(len(windows)))
    for group in groups:
        pack = Pack.of([windows[index] for index in group])
        assert len(group) * pack.lengths.max() <= 64
        assert pack.ids[pack.rows].tolist() == group
        assert (pack.positions[pack.rows] == pack.lengths - 1).all()


def unigram_tokenizer(**options):
    mixed = ["ঘর", "▁дом", "дa", "▁घर", "घд", "ab", "aa", "▁a", "é", "ré", "<0x7A>", *"▁abrघरдом<>s"]
    pieces = [("<pad>", 0.0), ("<unk>", 0.0), *((each, -3 - n / 7) for n, each in enumerate(mixed)), ("<s>", 0.0)]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=1, **options))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<pad>", "<unk>", "<s>"])
    return tokenizer


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.fixture(scope="module")
def unigram(tmp_path_factory):
    return saved(unigram_tokenizer(), tmp_path_factory.mktemp("unigram"))


@given(st.lists(st.sampled_from([*"abrघरдомঘরéz😀ａ ", "<s>", "<unk>"]), min_size=1, max_size=8).map("".join))
def test_a_words_own_pieces_split_it_as_the_whole_vocabulary_does(unigram, word):
    own, whole = load_splitter(unigram, normalise=False), Splitter(unigram_tokenizer(), normalise=False)
    assert isinstance(own, UnigramSplitter)
    assert own.split_word(word) == whole.split_word(word)


def test_a_unigram_tokenizer_that_has_bytes_or_added_words_keeps_them(tmp_path):
    with_bytes, with_word = unigram_tokenizer(byte_fallback=True), unigram_tokenizer()
    with_word.add_tokens(["z"])
    for tokenizer, piece in ((with_bytes, "<0x7A>"), (with_word, "z")):
        found = load_splitter(saved(tokenizer, tmp_path), normalise=True).split_word("az")
        assert found[-1] == tokenizer.token_to_id(piece)


def test_models_with_one_tokenizer_load_it_once(unigram, tmp_path):
    first = load_splitter(unigram, normalise=True)
    assert load_splitter(shutil.copytree(unigram, tmp_path / "model"), normalise=True) is first
    assert load_splitter(unigram, normalise=False) is not first
