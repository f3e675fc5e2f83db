import io
import json
import random
from importlib.resources import files

from hypothesis import given

from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence, Span
from spanflow.report.highlight import marks_of, pieces, write_tagged_html
from spanflow.report.notebook import records_html
from tests.support.browser import ask_chromium
from tests.support.scoring import gold_and_predicted, spanned, tagged, tangled
from tests.support.tags import with_tags


@given(gold_and_predicted())
def test_pieces_are_the_whole_text_with_each_span_marked(sides):
    for sentence in sides[1]:
        found = pieces(sentence.text, marks_of(sentence))
        assert "".join(map(text_of, found)) == sentence.text
        marked = [text_of(piece) for piece in found if getattr(piece, "style", "") == "span"]
        assert marked == list(map(sentence.phrase, sentence.spans))


def text_of(piece):
    return piece if isinstance(piece, str) else "".join(map(text_of, piece.content))


def test_text_and_labels_are_escaped_and_spacing_is_kept():
    out = io.StringIO()
    sentence = Sentence(" <b>  घर&", ((1, 4), (6, 8), (8, 9)), (Span((1,), '"><i>', 0.75),))
    write_tagged_html([sentence, tagged("")], out, "<idioms>")
    assert "Tagged by &lt;idioms&gt;." in out.getvalue()
    mark = '<mark class="span" data-label="&#34;&gt;&lt;i&gt;" data-score="0.75">घर</mark>'
    assert f'lang="hi"> &lt;b&gt;  {mark}&amp;</span>' in out.getvalue()
    assert out.getvalue().count("<li>") == 2


def test_a_sentence_is_written_before_the_rest_are_read():
    out = io.StringIO()

    def sentences():
        yield tagged("B I", "घर में")
        assert "घर में" in out.getvalue()
        yield tagged("O")

    write_tagged_html(sentences(), out)
    assert out.getvalue().endswith("</html>\n")


def test_in_chromium_scores_show_and_vowel_signs_stay_inside_their_highlight(tmp_path):
    words = ["किताबें", "ढिंढोरा", "क्यों", "हूँ", "खींची", "दृष्टि", "वर्षों", "टाँगूँ"]
    sentence = with_tags(Sentence.from_words(words), ["B-INF"] * len(words), [0.5] * len(words))
    write_tagged_html([sentence], page := io.StringIO())
    script = """
        const view = page.defaultView, pen = page.createElement('canvas').getContext('2d');
        const spills = mark => {
            const style = view.getComputedStyle(mark), room = side => parseFloat(style[side]);
            pen.font = style.font;
            const ink = pen.measureText(mark.textContent);
            return ink.actualBoundingBoxLeft > room('paddingLeft')
                || ink.actualBoundingBoxRight > ink.width + room('paddingRight')
                || ink.actualBoundingBoxAscent > ink.fontBoundingBoxAscent + room('paddingTop')
                || ink.actualBoundingBoxDescent > ink.fontBoundingBoxDescent + room('paddingBottom');
        };
        return [390, 1280].map(width => {
            page.body.style.width = `${width}px`;
            const marks = [...page.querySelectorAll('mark')];
            return {
                width: page.body.scrollWidth,
                fonts: [...page.fonts].map(font => font.status),
                spilt: marks.filter(spills).map(mark => mark.textContent),
                after: marks.map(mark => view.getComputedStyle(mark, '::after').content),
            };
        });
    """
    assert ask_chromium(page.getvalue(), script, tmp_path) == [
        {"width": width, "fonts": ["loaded"], "spilt": [], "after": ['"INF 0.50"'] * len(words)}
        for width in (390, 1280)
    ]


TANGLED = [tangled(random.Random(seed), most=6) for seed in range(100)]
DEEP = Sentence.from_words(["क"] * 40, [Span.over(0, end, "A", 0.5) for end in range(1, 41)])


def boxes(content):
    for piece in content:
        if not isinstance(piece, str):
            yield piece
            yield from boxes(piece.content)


def test_every_span_can_be_read_back_from_its_boxes():
    for sentence in TANGLED:
        drawn, read = pieces(sentence.text, marks_of(sentence)), {}
        for box in boxes(drawn):
            words, labels = read.setdefault(box.number or id(box), ([], []))
            words += text_of(box).split()
            labels += [box.label]
        assert "".join(map(text_of, drawn)) == sentence.text
        assert sorted((words, labels[-1] or "GROUP") for words, labels in read.values()) == sorted(
            ([sentence.words[word] for word in span.words], span.label) for span in sentence.spans
        )


def test_a_notebook_draws_the_parts_of_a_gapped_span_and_not_its_gap():
    html = records_html([to_record(spanned("हाथ भी बँटाया", ((0, 2), "VID")))])
    assert 'data-number="1">हाथ</mark> भी <mark class="span" data-label="VID" data-number="1">बँटाया</mark>' in html


def test_a_browser_draws_records_as_the_pages_draw_sentences(tmp_path):
    write_tagged_html([*TANGLED, DEEP], page := io.StringIO())
    script = f"""
        {(files("spanflow.report") / "templates" / "spans.js").read_text("utf-8")}
        const records = {json.dumps([to_record(each) for each in (*TANGLED, DEEP)])};
        const drawn = [...page.querySelectorAll('.text')];
        return [drawn.length, drawn.filter((line, n) => line.outerHTML !== drawSpans(records[n]).outerHTML).length];
    """
    assert ask_chromium(page.getvalue(), script, tmp_path) == [len(TANGLED) + 1, 0]
