"""Word lists: reading them, and what they find."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import Workbook

from spanflow.augment.respelling import TRICKS, respelt_copies, under
from spanflow.corpus.formats.word_lists import Entry, read_word_list
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.store import save_sentences
from spanflow.corpus.words import sentence_from_text
from spanflow.dataset.scrubbing import Post
from spanflow.errors import InputError, Origin
from spanflow.tagger.lists import WordLists
from spanflow.tagger.spelling.unmasking import Unmasker

WORDS = ["कमीना", "कुत्ता", "साला", "कुल", "बेवक़ूफ़", "गन्दा", "आग बबूला", "idiot", "ass", "god", "harami", "bakwas", "c++"]
LISTS = WordLists.of(map(Entry, WORDS))
UNMASKER = Unmasker.of([Sentence.from_words(WORDS)])


def found(text, lists=LISTS):
    sentence = sentence_from_text(text)
    return [sentence.phrase(span) for span in lists.find(sentence)[0]]


@pytest.mark.parametrize(
    "disguised",
    [
        *[
            "कमीना",
            "कमीईईना",
            "कमीीीनाआआ",
            "कमममीना",
            "कमीनानाना",
            "क.मी.ना",
            "क.म.ी.न.ा",
            "क-मी-ना",
            "क मी ना",
            "क_मी_ना",
        ],
        *["क. मी. ना", "क*ना", "कम*ना", "क**ना", "क#ीना", "कमीन@", "क\u200bमी\u00adना", "કमीना", "कु त्ता", "कु.त्.ता"],
        *[
            "kamina",
            "Kameena",
            "kameeeena",
            "k.a.m.i.n.a",
            "k4m1na",
            "kam!na",
            "k*mina",
            "kutta",
            "kutt@",
            "kuttaa",
            "saala",
        ],
        *["bewakoof", "bevkuf", "बेवकूफ", "गंदा", "ganda", "aag babula", "आग-बबूला", "आ ग ब बू ला", "आ.ग ब.बू.ला", "#कमीना"],
        *[
            "IDIOT",
            "idiooot",
            "1d10t",
            "id!ot",
            "i d i o t",
            "i*d*i*o*t",
            "i😀d😀i😀o😀t",
            "id**t",
            "i***t",
            "idio*",
            "іdіоt",
        ],
        *["ｉｄｉｏｔ", "𝐢𝐝𝐢𝐨𝐭", "ìdíöt", "id-iot", "a$$", "@ss", "a55", "हरामी", "ह.रा.मी", "बकवास", "c++"],
    ],
)
def test_an_entry_is_found_in_disguise_at_the_users_own_offsets(disguised):
    assert found(f"अरे  {disguised} है ना, भाई") == [disguised]


@pytest.mark.parametrize(
    "innocent",
    [
        *[
            "कूल",
            "कल",
            "kool",
            "kal",
            "kula",
            "कुल्हाड़ी",
            "कु ल्हा ड़ी",
            "मसाला",
            "म.सा.ला",
            "masala",
            "साल",
            "saal",
            "आग",
            "c",
        ],
        *["class", "c l a s s", "a.s.s.e.t", "a s s a m", "as", "good", "455", "*****", "हराम", "आग, बबूला"],
    ],
)
def test_ordinary_words_stay_apart_from_listed_ones(innocent):
    assert found(f"वह {innocent} है") == []


def test_ordinary_words_of_one_letter_are_not_joined():
    assert found("उस से ना कहो", WordLists.of([Entry("सेना")])) == []


@pytest.mark.parametrize("trick", TRICKS)
def test_every_trick_that_is_taught_is_seen_through(trick):
    words = ["कमीना", "कुत्ता", "हरामखोर", "नालायक", "idiot", "scoundrel"]
    lists = WordLists.of(map(Entry, words), untyped="X")
    clean = [Sentence.from_words(["वह", "तो", word, "है"], [Span((2,), "X")]) for word in words]
    respelt = [each for seed in range(5) for each in under(trick, clean, seed)]
    assert sum(each not in clean for each in respelt) >= 15
    assert [each.text for each in respelt if tuple(lists.find(each)[0]) != each.spans] == []


@given(st.text("कमीनाुत्स लa$*.-!1\u200b,idot", max_size=40))
def test_any_text_gives_spans_that_do_not_overlap(text):
    sentence = sentence_from_text(text)
    words = [word for span in LISTS.find(sentence)[0] for word in span.words]
    assert words == sorted(set(words))
    assert set(words) <= set(range(len(sentence)))


@given(st.text("कमीनाुत्स लa$*.-!1\u200b\ufe0f,idot_", max_size=40))
@example("क" + "ाी" * 2000 + " ल क")
def test_unmasking_any_text_keeps_each_word_in_one_place(text):
    sentence = sentence_from_text(text)
    unmasked = UNMASKER(sentence)
    each_word = unmasked.sentence.with_spans(Span((place,), "X") for place in range(len(unmasked.sentence)))
    assert [word for span in unmasked.restored(each_word).spans for word in span.words] == list(range(len(sentence)))


def test_erasing_a_post_takes_its_respelt_copies(tmp_path):
    posts = [Sentence.from_words(f"वह तो बड़ा {word} निकला भाई".split(), [Span((3,), "X")]) for word in WORDS[:2]]
    save_sentences(tmp_path / "a.jsonl", respelt_copies(posts, 1, tricks=["romanised"]))
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert [Post([posts[0].text]).is_in(line) for line in lines] == [True, False]


def test_entries_are_text_and_the_longest_wins():
    lists = WordLists.of(map(Entry, ["a.*b", "(x|y)", "[", "नाक", "नाक में दम"]))
    assert found("axxb x y नाक में दम और नाक [ a.*b", lists) == ["नाक में दम", "नाक", "[", "a.*b"]


def test_a_word_is_safe_in_its_context_alone():
    lists = WordLists.of([Entry("कुत्ता"), Entry("साले")], [Entry("कुत्ता", "पालतू कुत्ता"), Entry("sale")])
    assert found("पालतू कुत्ता, paltu kutta और वह कु.त्ता", lists) == ["कु.त्ता"]
    assert found("sale साले saale", lists) == ["साले", "saale"]


def test_the_lists_overrule_a_models_spans():
    lists = WordLists.of([Entry("b", "LISTED")], [Entry("d"), Entry("f")])
    said = Sentence.from_words(
        ["a", "b", "c", "d", "e", "f", "g"], [Span(w, "M", 0.5) for w in [(0, 1), (3,), (4, 5), (6,)]]
    )
    spans = sorted(lists.overrule(said)[0])
    assert [(span.words, span.found_by) for span in spans] == [((1,), "list"), ((4,), "model"), ((6,), "model")]
    assert Span((0, 1), "M") in lists.overrule(said, flat=False)[0]


@pytest.mark.parametrize(
    ("always", "never", "message"),
    [
        ([("साला", "")], [("सा\u200dला", "")], "list:2: .* list:1 lists it"),
        ([("a", "X"), ("A", "Y")], [], "list:2: A is a Y here and a X at list:1"),
        ([], [("साला", "मेरा भाई")], "list:1: a context is a phrase that holds"),
        ([("a " * 33, "")], [], "list:1: an entry has from 1 to 32 words"),
    ],
)
def test_entries_that_make_no_sense_are_refused(always, never, message):
    entries = [Entry(*each, Origin("list", line)) for line, each in enumerate(always + never, 1)]
    with pytest.raises(InputError, match=message):
        WordLists.of(entries[: len(always)], entries[len(always) :])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "# ours\nसाला\tABUSE\n\n अरे, यार \n"),
        ("a.txt", "\ufeffसाला, ABUSE\r\nअरे, यार"),
        ("a.csv", '\ufeffWord,Type\r\nसाला,ABUSE\r\n,\r\n"अरे, यार",\r\n'),
        ("a.csv", "sep=;\r\nसाला;ABUSE\r\nअरे, यार;\r\n"),
        ("a.tsv", "added\ttype\tphrase\nMay\tABUSE\tसाला\nJune\t\tअरे, यार\n"),
        ("a.xlsx", [["word", "type", "note"], ["साला", "ABUSE", 1], [], ["अरे, यार"]]),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(tmp_path, name, content):
    if isinstance(content, str):
        (tmp_path / name).write_bytes(content.encode())
    else:
        book = Workbook()
        for row in content:
            book.active.append(row)
        book.create_sheet("empty")
        book.save(tmp_path / name)
    assert [entry[:2] for entry in read_word_list(tmp_path / name)] == [("साला", "ABUSE"), ("अरे, यार", "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ok\nसाला\n".encode("cp1252", "replace"), "a.csv:2: this entry's letters were lost"),
        ("साला\n".encode("utf-16"), "a.csv:1: this is not UTF-8 text. Save the list as xlsx"),
        (b"a,b,c\n", "a.csv:1: a row of a word list has one entry"),
    ],
)
def test_a_list_that_was_saved_badly_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_list(tmp_path / "a.csv")


def test_a_latin_entry_does_not_match_a_word_that_has_a_vowel_before_it():
    assert found("अमर मार असली", WordLists.of([Entry("mar"), Entry("asli")])) == ["मार", "असली"]
