import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.augment.finder import augment
from spanflow.augment.rules import Token, group_tags
from spanflow.corpus.codec import IOB2, OUTSIDE
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.settings.optional_stages import Augment
from tests.support.tags import tags_in


@pytest.mark.parametrize(
    ("tokens", "tags"),
    [
        ("बड़े/JJ/B घर/N_NN/I में/PSP/I भी/RP_RPD/I", "OBIO"),
        ("बच्चों/N_NN/B के/PSP/I लिए/PSP/I", "BII"),
        ("खेत/N_NN/B के/PSP/I बारे/PSP/I में/PSP/I", "BIII"),
        ("बारिश/N_NN/B की/PSP/I वजह/PSP/I से/PSP/I", "BIBI"),
        ("खाने/V_VM/B के/PSP/I बाद/N_NST/I से/PSP/I", "BIOO"),
        ("नहीं/RP_NEG/B खेल/V_VM/I रहा/V_VAUX/I था/V_VAUX/I ।/RD_PUNC/I", "OBIIO"),
        ("बंद/JJ/B किया/V_VM/B गया/V_VAUX/I", "BII"),
        ("बंद/JJ/B है/V_VM/B", "OO"),
        ("काम/N_NN/B शुरू/N_NN/B हुआ/V_VM/B", "OBI"),
        ("काम/N_NN/B किया/V_VM/B", "OO"),
        ("गंगा/N_NNP/B नदी/N_NN/I पर/PSP/I लोग/N_NN/B नाव/N_NN/B", "BIIOO"),
        ("गोदान/N_NNP/B ’/RD_PUNC/I में/PSP/I", "OOO"),
        ("चोर/N_NN/B के/PSP/I \u0959िला\u095e/PSP/I", "BII"),
    ],
)
def test_rules(tokens, tags):
    assert group_tags([Token(*f"{token}-NP".split("/")) for token in tokens.split()]) == list(tags)


@given(
    st.lists(
        st.builds(
            Token,
            st.sampled_from(["के", "लिए", "करना", "घर"]),
            st.sampled_from(["PSP", "N_NN", "JJ", "V_VM", "V_VAUX", "RD_PUNC"]),
            st.sampled_from(["B-NP", "I-NP"]),
        )
    )
)
def test_tags_are_valid_and_no_group_has_one_word(tokens):
    tags = group_tags(tokens)
    assert len(tags) == len(tokens)
    assert all(map(IOB2.allows, [OUTSIDE, *tags], tags))
    assert all(len(span) > 1 for span in IOB2.decode(tags))


@pytest.fixture
def source(tmp_path):
    """Twenty sentences, each twice, ended by a line of tabs as in some of LTRC's files."""
    path = tmp_path / "chunks.txt"
    text = "".join(f'"\tRD_PUNC\tx\tB-NP\nघर{n}\tN_NN\tx\tI-NP\nमें\tPSP\tx\tI-NP\n\t\t\n' for n in range(20))
    path.write_text(text * 2, encoding="utf-8")
    return path


def test_the_sample_is_seeded_and_a_smaller_one_starts_a_larger(source):
    five, ten, other = (augment([source], set(), Augment(sentences=n, seed=s)) for n, s in ((5, 1), (10, 1), (5, 2)))
    assert five == ten[:5] != other
    assert {tags_in(sentence) for sentence in ten} == {("O", "B", "I")}


def test_every_word_keeps_its_own_syntax_inside_a_chunk(source):
    (sentence,) = augment([source], set(), Augment(use="first", labels="syntax", sentences=1))
    assert tags_in(sentence) == ("B-RD_PUNC/B-NP", "B-N_NN/I-NP", "B-PSP/I-NP")


def test_excluded_and_repeated_sentences_stay_out(source):
    held_out = Sentence.from_words(['"घर0', "में\u200d"])
    found = augment([source], {sentence_key(held_out)}, Augment(sentences=19))
    assert {sentence.words[1]: sentence.origin for sentence in found} == {
        f"घर{n}": Origin(str(source), 4 * n + 1) for n in range(1, 20)
    }
    with pytest.raises(InputError, match=r"asks for 20 .* only 19 \(40 read, 2 already in the dataset, 19 repeated"):
        augment([source], {sentence_key(held_out)}, Augment(sentences=20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("राम\tB-PER\n", r"txt:1: this line lacks"),
        ("राम\tN_NNP\tB-NP\nने\tI-NP\tPSP\n", r"txt:2: 'PSP' is no chunk tag"),
        ("राम\tPROPN\tB-NP\nने\tADP\tI-NP\n", r"txt: most of the second column is not BIS"),
    ],
)
def test_wrong_columns_are_named(source, text, message):
    source.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        augment([source], set(), Augment(sentences=1))


@pytest.mark.slow
def test_ltrc_gives_the_default_sample_with_groups_like_indicwgs(mirror):
    found = augment(sorted((mirror / "ltrc-hindi").iterdir()), set(), Augment())
    assert len({sentence_key(sentence) for sentence in found}) == 5000
    ours, theirs = (
        [tag for sentence in sentences for tag in tags_in(sentence)]
        for sentences in (found, read_corpus(mirror / "indicwg" / "train.csv").sentences)
    )
    for tag in "BIO":
        assert ours.count(tag) / len(ours) == pytest.approx(theirs.count(tag) / len(theirs), abs=0.03)
