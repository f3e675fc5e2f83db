import io

from hypothesis import given

from spanflow.corpus.sentence import Sentence, Span
from spanflow.report.highlight import marks_of, pieces, write_tagged_html
from tests.support.browser import ask_chromium
from tests.support.scoring import gold_and_predicted, tagged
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
            view.frameElement.width = width;
            const marks = [...page.querySelectorAll('mark')];
            return {
                width: page.documentElement.scrollWidth,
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
