import html
import json

import pytest
from fastapi.responses import HTMLResponse

from spanflow.corpus.words import sentence_from_text
from spanflow.report.highlight import templates
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from tests.support.browser import output_of
from tests.support.serving import TEXT, running

pytestmark = pytest.mark.slow

LINES = [TEXT, "😀 <img src=x> & नौ दो ग्यारह " + "क" * 80]
VISIT = """
async function visit(frame, lines) {
    const page = frame.contentDocument, field = id => page.getElementById(id), found = {};
    const all = (selector, read) => [...page.querySelectorAll(selector)].map(read);
    const after = action => new Promise(resolve => {
        new MutationObserver(resolve).observe(field('answers'), {childList: true});
        action();
    });
    const press = () => field('text').dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', ctrlKey: true}));

    field('text').value = lines.join('\\n\\n');
    field('token').value = 'wrong';
    await after(press);
    found.refusals = all('.refusal', each => each.textContent.split(';')[0]);
    field('token').value = 'secret';
    await after(() => field('compare').click());
    found.headings = all('h2', each => each.textContent);
    found.lines = all('li', each => each.innerHTML);
    found.layouts = [1200, 390].map(width => {
        frame.width = width;
        frame.getBoundingClientRect();
        const [left, right] = all('section', each => each.offsetTop);
        return {beside: left === right, fits: page.documentElement.scrollWidth <= width};
    });
    field('threshold').value = 0.9;
    await after(() => field('threshold').dispatchEvent(new Event('input')));
    found.sure = all('section:first-child li:first-child mark', each => each.textContent);
    found.unlabelled = all('input, textarea', each => each.labels.length).filter(count => !count).length;
    document.querySelector('output').textContent = JSON.stringify(found);
}
"""


def test_in_a_browser_it_compares_versions_and_draws_spans_as_the_report_does(workspace, tmp_path):
    follower = Follower("toy", workspace)
    app, start = build_app(follower, "secret"), html.escape(f"visit(this, {json.dumps(LINES)})")
    harness = f'<output></output><script>{VISIT}</script><iframe src="/" height=900 onload="{start}"></iframe>'
    app.get("/harness")(lambda: HTMLResponse(harness))
    with running(app) as client:
        found = output_of(str(client.base_url.join("/harness")), tmp_path, "--virtual-time-budget=10000")

    marked, sentences = templates().get_template("sentence.html").module.marked, list(map(sentence_from_text, LINES))
    taggers = (follower.current.tagger, follower.challenger().tagger)
    assert found == {
        "refusals": ["the token is missing or wrong"],
        "headings": ["Champion, version 1", "Challenger, version 2"],
        "lines": [str(marked(sentence)) for tagger in taggers for sentence in tagger.stream(sentences)],
        "layouts": [{"beside": True, "fits": True}, {"beside": False, "fits": True}],
        "sure": ["नौ दो ग्यारह"],
        "unlabelled": 0,
    }
