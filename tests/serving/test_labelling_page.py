"""The labelling page in Chromium, at desktop and phone sizes."""

import re
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Span
from spanflow.corpus.words import sentence_from_text
from spanflow.curation.advice import Advice
from spanflow.curation.suggest import new_texts
from spanflow.dataset.answers import Answers
from spanflow.dataset.splits import current_splits
from spanflow.serving.guards import Guard
from spanflow.serving.labelling.app import Types, build_app
from spanflow.serving.labelling.desk import Desk
from spanflow.serving.labelling.refits import Refits
from spanflow.settings.loading import load_params
from spanflow.workspace.layout import Workspace
from tests.support.browser import check_accessibility
from tests.support.models import toy_splits
from tests.support.serving import running
from tests.support.workspaces import BIN, FROZEN, edit_params, make_workspace

pytest_plugins = ["tests.support.browser"]

TEXTS = ["😂 मोहन ने चूना भी लगाया है", "वह नौ दो ग्यारह हो गया", "<img src=x onerror=alert(1)> </script>", "कल फिर आना"]
POSTS = list(map(sentence_from_text, TEXTS))
KEYS = list(map(sentence_key, POSTS))
SUGGESTED, UNSURE = Span((1, 2, 3), "IDIOM", 0.9), Span((0,), "NAME", 0.6)

ON_DESKTOP, ON_PHONE = (pytest.mark.parametrize("page", [size], indirect=True) for size in ("desktop", "phone"))


@pytest.fixture
def opened(page, tmp_path):
    """Opens the page on POSTS, in their order, and gives the spans that the disk has for each."""

    def saved():
        latest = Answers(Workspace(tmp_path), "mine").latest
        return [None if latest[key].skipped else latest[key].sentence.spans for key in KEYS if key in latest]

    def open_page(doubts=None):
        pool = held.enter_context(
            new_texts([POSTS[0], POSTS[1].with_spans([SUGGESTED] * bool(doubts)), *POSTS[2:]], ())
        )
        desk = Desk(pool, Answers(Workspace(tmp_path), "mine"), lambda _: "review" if doubts else "pick", 0, doubts)
        desk.advice = Advice(
            dict.fromkeys(KEYS, ()) | {KEYS[1]: (SUGGESTED,), KEYS[3]: (UNSURE,)}, "the champion", 0, 0.5, 20, 0.8
        )
        app = build_app("mine", desk, Types(["IDIOM", "NAME"]), Refits(desk), lambda: "Added them.", Guard("secret"))
        page.goto(f"{held.enter_context(running(app)).base_url}/#secret")
        shows(page, 0)
        return saved

    with ExitStack() as held:
        yield open_page


def shows(page, number):
    expect(page.locator("#post")).to_have_text(TEXTS[number])


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)


def is_phone(page):
    return page.viewport_size["width"] < 600


def press(page, *names):
    """By finger on a phone, else by mouse. A number is a word of the post."""
    for name in names:
        found = page.locator(".word").nth(name) if isinstance(name, int) else page.get_by_role("button", name=name)
        page.wait_for_timeout(300 * (name == "Accept"))  # or two in a row would be a double click
        found.tap() if is_phone(page) else found.click()


def drag(page, first, last):
    """From inside one word to inside another."""
    boxes = [page.locator(".word").nth(word).bounding_box() for word in (first, last)]
    points = [{"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2} for box in boxes]
    if is_phone(page):
        session = page.context.new_cdp_session(page)
        for kind, touches in (("touchStart", points[:1]), ("touchMove", points[1:]), ("touchEnd", [])):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    else:
        page.mouse.move(**points[0])
        page.mouse.down()
        page.mouse.move(**points[1], steps=3)
        page.mouse.up()


@ON_DESKTOP
def test_labelling_by_keyboard(page, opened):
    saved, right = opened(), "ArrowRight"
    keys(page, right, right, "2", right, right, "Space", right, right, "Space", "1")  # a name, and a gapped idiom
    keys(page, "Shift+ArrowRight", "t")
    page.keyboard.type("verb chain")
    keys(page, "Enter", "Enter")
    shows(page, 1)
    assert saved() == [(Span((1,), "NAME"), Span((3, 5), "IDIOM"), Span((5, 6), "verb_chain"))]
    keys(page, right, right, "e", right, right, right, "Space", "Enter", "Enter")
    shows(page, 2)
    keys(page, "s")
    shows(page, 3)
    assert saved()[1:] == [(Span((1, 2, 3, 4), "IDIOM"),), None]
    for number in (2, 1, 0):
        keys(page, "b")
        shows(page, number)
    keys(page, right, right, "Delete", "Enter")
    shows(page, 3)
    keys(page, "n")
    expect(page.locator("#ending")).to_contain_text("No post is left")
    assert (saved()[0], saved()[3]) == ((Span((3, 5), "IDIOM"), Span((5, 6), "verb_chain")), ())


def test_labelling_by_mouse_and_by_touch(page, opened):
    saved = opened()
    drag(page, 3, 5)
    expect(page.locator(".chosen")).to_have_text(["चूना", "भी", "लगाया"])
    press(page, 4, re.compile("^IDIOM"), 1, 2, 3, re.compile("^NAME"))
    expect(page.locator("#spans li")).to_have_text(["मोहन ने चूना NAME×", "चूना … लगाया IDIOM×"])
    press(page, 6)
    check_accessibility(page)
    press(page, 6, "Accept")
    shows(page, 1)
    press(page, "Remove नौ दो ग्यारह", 0, "New type")
    page.get_by_label("Name", exact=True).fill("O")
    press(page, "Add the type")
    expect(page.get_by_role("alert")).to_contain_text("It can't be O")
    page.get_by_label("Name", exact=True).fill("name")
    press(page, "Add the type", "Accept")
    shows(page, 2)
    assert page.locator("main img").count() == 0
    press(page, "No span")
    shows(page, 3)
    assert saved() == [(Span((1, 2, 3), "NAME"), Span((3, 5), "IDIOM")), (Span((0,), "NAME"),), ()]
    expect(page.locator("#figures")).to_contain_text("3 labelled · 1 left Span F1 50% on 20 dev posts")
    expect(page.locator("#post mark")).to_have_count(0)
    press(page, "Add कल NAME?")
    expect(page.locator("#post mark")).to_have_text("कल")
    press(page, "Finish", "Add to mine")
    expect(page.locator("#summary")).to_have_text("Added them.")
    check_accessibility(page)


@ON_DESKTOP
def test_two_tabs_get_different_posts_and_neither_overwrites_the_other(page, opened):
    saved = opened()
    press(page, "No span")
    shows(page, 1)
    (second := page.context.new_page()).goto(page.url.removesuffix("#secret"))
    shows(second, 2)
    for tab in (page, second):
        press(tab, "Back")
        shows(tab, 0)
    press(second, 1, re.compile("^NAME"), "Accept")
    shows(second, 2)
    press(page, 2, re.compile("^IDIOM"), "Accept")
    expect(page.get_by_role("alert")).to_contain_text("Another tab answered this post first")
    assert saved() == [(Span((1,), "NAME"),)]
    check_accessibility(page)
    press(page, "Use these spans", "Accept")
    shows(page, 1)
    assert saved() == [(Span((2,), "IDIOM"),)]


@ON_PHONE
def test_a_cut_connection_and_a_closed_tab_lose_nothing(page, opened):
    saved = opened()
    press(page, 1, re.compile("^NAME"))
    page.context.set_offline(True)
    press(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    shows(page, 0)
    assert saved() == []
    page.context.set_offline(False)
    shows(page, 1)
    expect(page.get_by_role("alert")).to_be_empty()

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/label/answer", lose_the_reply, times=1)
    press(page, "Accept")
    shows(page, 2)
    assert saved() == [(Span((1,), "NAME"),), (SUGGESTED,)]
    press(page, 0, re.compile("^IDIOM"))
    address, context = page.url, page.context
    page.goto("about:blank")
    (again := context.new_page()).goto(address)
    shows(again, 2)
    expect(again.locator("#spans li")).to_have_count(1)


@ON_PHONE
def test_a_review_shows_the_given_spans_beside_the_models(page, opened):
    saved = opened({KEYS[0]: (Span((1,), "NAME"),), KEYS[1]: ()})
    expect(page.locator("#reading mark")).to_have_text("मोहन")
    expect(page.locator("#post mark")).to_have_count(0)
    press(page, "Use these spans", "Accept")
    shows(page, 1)
    expect(page.locator("#whose")).to_contain_text("no span")
    press(page, "Accept")
    shows(page, 2)
    assert saved() == [(Span((1,), "NAME"),), (SUGGESTED,)]


@contextmanager
def labelling(workspace, port=0):
    """The real command. Yields its process and its address."""
    command = [BIN / "spanflow", "label", "mine", "posts.txt", "--port", str(port)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=workspace.root, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"http://127\S+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield process, found[0]
        finally:
            process.kill()


@pytest.mark.slow
@ON_DESKTOP
def test_the_command_refits_outlives_a_kill_and_adds_the_batch(page, tmp_path, tiny_encoder):
    splits = toy_splits("slang", train=60, dev=24, test=40)
    gold = {each.text: each for each in splits.pop("test")}
    workspace = make_workspace(tmp_path, tiny_encoder, splits=splits)
    edit_params(workspace, FROZEN)
    (tmp_path / "posts.txt").write_text("\n".join(gold), encoding="utf-8")
    given = []

    def answer():
        text = page.locator("#post").text_content()
        while (removers := page.get_by_role("button", name="Remove")).count():
            removers.first.click()
        press(page, 0, re.compile("^INF"), "Accept")
        given.append(text)
        return text

    with labelling(workspace) as (process, address):
        page.goto(address.partition("#")[0])
        expect(page.get_by_role("alert")).to_contain_text("Open the whole address")
        assert (workspace.state / "labelling" / "token").stat().st_mode & 0o077 == 0
        page.goto(address)
        for _ in range(3):
            expect(page.locator(".word").first).to_be_visible()
            expect(page.locator("#post")).not_to_have_text(answer())
        process.kill()
        process.stdout.read()  # which ends only once the process that refits has gone too
        unsaved = answer()
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    with labelling(workspace, urlsplit(address).port) as (process, _):
        expect(page.locator("#counts")).to_contain_text("4 labelled")
        expect(page.locator("#post")).not_to_have_text(unsaved)
        expect(page.locator("#model")).to_contain_text("a quick model, which has learnt")
        expect(page.locator("#score")).to_contain_text("Span F1")
        press(page, "Finish", "Add to mine")
        expect(page.locator("#summary")).to_contain_text("Added 4 sentences")
        assert process.stdout.read().endswith("Next:\n  spanflow run\n")
        assert process.wait() == 0
    now = current_splits(workspace, load_params(workspace.params), "mine")
    added = [each for own in now.values() for each in own if each.text in gold]
    assert {each.text: each.spans for each in added} == dict.fromkeys(given, (Span((0,), "INF"),))
    assert sorted(each.picked for each in added) == [False, True, True, True]
    assert all(each.origin.file == "posts.txt" and each.provenance.labeller for each in added)
    assert not Answers(workspace, "mine").latest
