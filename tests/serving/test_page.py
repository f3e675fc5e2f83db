"""The server's page in Chromium, at the sizes of a desktop and of a phone."""

import shutil
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from spanflow.registry.promotion import rollback
from spanflow.registry.register import Candidate, register
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower, Followers
from spanflow.serving.guards import Guard
from spanflow.serving.page import _LIMITS
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.browser import check_accessibility
from tests.support.serving import MODEL, TEXT, running, scaled
from tests.support.stack import wait_for

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.slow

MARKUP = "😀 <img src=x> & " + "क" * 80
LINES = [TEXT, MARKUP, f"और {TEXT}", f"{TEXT} {TEXT}"]


@pytest.fixture(scope="module")
def three_versions(tmp_path_factory, two_versions):
    """The challenger, version 3, has a threshold of 0.72, which drops the span of TEXT that it is unsure of."""
    workspace = Workspace(shutil.copytree(two_versions, tmp_path_factory.mktemp("page") / "workspace"))
    model = scaled(workspace.root / "third", 1.1)
    shutil.copy(ROOT / "tests/fixtures/calibration-format-1/calibration.json", model)
    register(workspace.state, Candidate(name="toy", model=model, decoder="viterbi", metric="span_f1", trained_on=()))
    return workspace.root


@pytest.fixture
def workspace(tmp_path, three_versions):
    return Workspace(shutil.copytree(three_versions, tmp_path / "workspace"))


@pytest.fixture
def served(workspace, page):
    """The open page of the champion's server. The page's clock can be moved on, so no test waits for its next poll."""
    follower = Follower("toy", workspace)
    with running(build_app(follower)) as client:
        page.clock.install()
        page.goto(str(client.base_url))
        yield SimpleNamespace(follower=follower, client=client)


def tag(page, lines):
    page.locator("#text").evaluate("(box, text) => { box.value = text }", "\n".join(lines))  # `fill` is slow on many
    page.get_by_role("button", name="Tag", exact=True).click()


def notice(page, follower):
    follower.refresh()
    page.clock.fast_forward(2_000)


def spans_from(client, lines, **options):
    records = client.post("/tag", json={"texts": lines, **options}).json()["records"]
    return [[(span["start"], span["end"], span["label"]) for span in record["spans"]] for record in records]


def test_two_versions_are_paired_under_each_line_at_their_own_thresholds_with_differences_marked(served, page):
    ours, theirs = spans_from(served.client, LINES), spans_from(served.client, LINES, challenger=True)
    differences = [len(set(one) ^ set(other)) for one, other in zip(ours, theirs, strict=True)]
    assert list(map(bool, differences)) == [True, False, True, True]
    page.get_by_label("Compare with the challenger, version 3").check()
    tag(page, [LINES[0], "", *LINES[1:]])

    summary, rows = page.locator("#summary"), page.locator("#answers > li")
    expect(summary).to_contain_text("The versions differ on 3 of 4 lines.")
    for title, spans, own in (("Champion, version 1", ours, "0.00"), ("Challenger, version 3", theirs, "0.72")):
        expect(summary).to_contain_text(f"{title}: {sum(map(len, spans))} spans at its own threshold of {own}")
    assert [row.get_attribute("value") for row in rows.all()] == ["1", "3", "4", "5"]
    for row, text, count in zip(rows.all(), LINES, differences, strict=True):
        assert row.locator(".text").all_text_contents() == [text, text]
        assert row.locator(".verdict").text_content().startswith(f"{count} difference" if count else "The same")
        assert row.locator("mark.lost, mark.wrong").count() == count
        first, second = (each.bounding_box() for each in row.locator(".reading").all())
        assert (second["x"], second["y"]) == pytest.approx((first["x"], first["y"] + first["height"]), abs=2)
    assert page.locator("img").count() == 0
    check_accessibility(page)

    page.get_by_label("Show only the lines that differ").check()
    expect(rows.filter(visible=True)).to_have_count(3)
    page.get_by_role("slider", name="Threshold").fill("0.1")
    low = sum(map(len, spans_from(served.client, LINES, challenger=True, threshold=0.1)))
    assert low > sum(map(len, theirs))
    expect(summary).to_contain_text(f"version 3: {low} spans at your threshold of 0.10")
    page.get_by_role("button", name="Use each version's own").click()
    expect(summary).to_contain_text("at its own threshold of 0.72")


def test_it_follows_a_promotion_and_a_rollback_with_each_versions_threshold(served, page, workspace, make_champion):
    expect(page.locator("#served")).to_have_text("In use: the champion, version 1.")
    tag(page, [TEXT])
    expect(page.locator("#answers mark")).to_have_count(2)

    make_champion(3)
    notice(page, served.follower)
    expect(page.locator("#served")).to_have_text("In use: the champion, version 3.")
    expect(page.locator("#summary")).to_have_text("Champion, version 3: 1 span at its own threshold of 0.72.")
    assert page.locator("#answers mark").count() == len(spans_from(served.client, [TEXT])[0]) == 1
    assert page.get_by_role("slider").input_value() == "0.72"
    expect(page.locator("#compare")).to_be_hidden()

    page.get_by_role("slider").fill("0.05")
    rollback(workspace.state, "toy")
    notice(page, served.follower)
    expect(page.locator("#summary")).to_have_text("Champion, version 1: 2 spans at your threshold of 0.05.")


def test_a_pinned_version_is_not_called_champion_and_a_server_that_stops_is_noticed(page, workspace, make_champion):
    follower = Follower("models:/toy/1", workspace)
    page.clock.install()
    with running(build_app(follower)) as client:
        page.goto(str(client.base_url))
        make_champion(2)
        notice(page, follower)
        expect(page.locator("#served")).to_have_text("In use: version 1, which is pinned. The champion is version 2.")
        tag(page, [TEXT])
        expect(page.locator("#summary")).to_contain_text("Pinned, version 1: 2 spans")
    tag(page, ["", TEXT])
    expect(page.get_by_role("alert")).to_contain_text("stopped at line 2: the server does not answer")
    page.clock.fast_forward(2_000)
    expect(page.locator("#served")).to_have_text("The server does not answer.")


def test_a_long_job_shows_progress_and_is_dropped_when_tag_is_pressed_again(served, page, monkeypatch):
    tagger, seen, turns = served.follower.current.tagger, [], threading.Semaphore(1)
    stream = tagger.stream

    def held(sentences, **options):
        seen.extend(sentence.text[0] for sentence in sentences)
        assert turns.acquire(timeout=120)
        return stream(sentences, **options)

    expect(page.locator("#example")).to_be_visible()
    monkeypatch.setattr(tagger, "stream", held)
    tag(page, ["a" * 1_000] * 10)
    expect(page.locator("#working")).to_contain_text("Tagged 2 of 10 lines")
    expect(page.locator("#answers > li")).to_have_count(2)
    wait_for(lambda: len(seen) == 4, "the second part", pause=0.01)
    check_accessibility(page)

    def hung_up(times):
        counted = f'spanflow_requests_total{{route="/tag",status="408"}} {times}.0'
        wait_for(lambda: counted in served.client.get("/metrics").text, "the hang-up", seconds=60, pause=0.02)

    with page.expect_request("**/tag"):
        tag(page, ["b" * 1_000] * 10)
    hung_up(1)
    wait_for(lambda: "open_requests 1.0" in served.client.get("/metrics").text, "the new request", pause=0.02)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#summary")).to_have_text("Stopped after 0 of 10 lines.")
    hung_up(2)
    turns.release(100)
    tag(page, ["c"])
    expect(page.locator("#summary")).to_contain_text("Champion, version 1")
    assert (seen, page.get_by_role("alert").text_content()) == (list("aaaac"), "")
    expect(page.locator("#working")).to_be_hidden()


def test_what_it_cannot_take_is_explained_with_the_line_and_its_example_has_a_span(page, monkeypatch):
    for limit, size in (("line", 200), ("characters", 2_000)):  # Chromium takes seconds to lay out the real ones
        monkeypatch.setitem(_LIMITS, limit, size)
    with running(build_app(Follower(str(MODEL), None), Guard("गुप्त"))) as client:
        page.goto(str(client.base_url))
        problem, box = page.get_by_role("alert"), page.locator("#text")
        for lines, message in (
            (["  ", "\t"], "There is no text to tag."),
            (["", "a", "😀" * 201], "Line 3 has 201 characters."),
            (["", *["a"] * 1_000, "past"], "Line 1,002 is past this page's 1,000 lines."),
        ):
            tag(page, lines)
            expect(problem).to_contain_text(message)
        assert box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == "past"
        tag(page, ["a" * 200] * 11)
        expect(problem).to_contain_text("Line 11 is past this page's 2,000 characters.")

        box.clear()
        page.get_by_role("button", name="Try the example").click()
        expect(problem).to_contain_text("Enter it in the Token box.")
        page.get_by_label("Token").fill("wrong")
        box.press("Control+Enter")
        expect(problem).to_contain_text("That is not this server's token.")
        expect(page.get_by_label("Token")).to_be_focused()
        check_accessibility(page)

        page.get_by_label("Token").fill("गुप्त")
        box.press("Control+Enter")
        expect(page.locator("#answers mark").first).to_be_visible()
        assert (box.input_value(), problem.text_content()) == (box.get_attribute("placeholder"), "")


def test_with_several_models_each_span_names_its_model_and_meets_its_threshold(workspace, page):
    with running(build_app(Followers(["toy", "models:/toy/3"], workspace, "cpu"))) as client:
        spans = client.post("/tag", json={"texts": [TEXT]}).json()["records"][0]["spans"]
        page.goto(str(client.base_url))
        tag(page, [TEXT])
        for model in ("toy", "models:/toy/3"):
            own = [span for span in spans if span["model"] == model]
            assert own
            expect(page.locator(f'mark[data-label$="({model})"]')).to_have_count(len(own))
