import os
import re
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from spanflow.corpus.record import without_unsure_spans
from spanflow.errors import Origin
from spanflow.quality.consistency import phrases_marked_both_ways
from spanflow.quality.findings import Example, Finding
from spanflow.report.analysis import SENTENCES_PER_KIND
from spanflow.report.page import write_report
from spanflow.report.plots import Axis, interval_plots, learning_curves
from spanflow.report.sweeps import report_on_sweep
from spanflow.report.view import Rival, Standing
from spanflow.scoring.summary import summarise
from spanflow.settings.validation import Validation
from tests.conftest import ROOT
from tests.support.browser import check_accessibility
from tests.support.scoring import failed_run, heads_sweep, published, run_with, sweep_of, tagged, view_of
from tests.support.tags import tags_in, with_tags

pytest_plugins = ["tests.support.browser"]

MARKUP = "\"><script>document.title='changed'</script><img/src=x>"
GOLD = [tagged("B I O", words) for words in ("घर में है", "छत पर है", "उस ने कहा")]
PREDICTED = [GOLD[0], with_tags(GOLD[1], "OOO"), with_tags(GOLD[2], "BII")]


def page_of(folder, experiments=(), sweeps=()):
    write_report(folder, experiments, sweeps)
    return (folder / "index.html").read_text(encoding="utf-8")


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_page_has_every_part_and_no_outside_asset(tmp_path):
    finding = Finding("lengths", "warning", "7 sentences are long", 7, (Example(Origin("train.csv", 4), "300 words"),))
    view = view_of(GOLD, PREDICTED, findings=[finding], decision="Version 2 is the champion.")
    page = page_of(tmp_path, [view], [heads_sweep()])
    for part in (
        *("Model-written and model-labelled.", "A model-labelled toy.", "Version 2 is the champion.", "head.kind"),
        *("7 sentences are long", "train.csv:4", "The first 1 of 7 cases", "no detectable difference"),
        *("Spans by length", "over-merge", "Exact match by sentence length", "seen and unseen", "labelled both ways"),
    ):
        assert part in page
    assert page.count("<figure") == 4
    assert not re.search(r"\ssrc=|href=\"(?!#|tables/)|url\((?!data:)|@import|<link|<script", page)
    assert "1 data warning" in page.partition("<section")[0]


def test_a_finding_links_to_all_its_cases_at_the_workspaces_own_paths(tmp_path):
    cases = tuple(Example(Origin("sample:a.csv", line), "long", f"=text {line}") for line in range(1, 64))
    findings = [Finding("labels", "info", "a label"), Finding("lengths", "warning", "63 are long", 63, cases)]
    page = page_of(tmp_path, [view_of(GOLD, PREDICTED, findings=findings, copies={"sample:a.csv": "data/a.csv"})])
    assert "The first 5 of 63 cases" in page
    assert ("data/a.csv:5" in page, "data/a.csv:6" in page) == (True, False)
    link = re.search(r'href="([^"]+)">All 63 as CSV', page)[1]
    rows = (tmp_path / link).read_text("utf-8-sig").splitlines()
    assert (len(rows), rows[-1]) == (64, "data/a.csv,63,long,'=text 63,")


def scored(sentences, *scores):
    return [with_tags(each, tags_in(each), [score] * len(each)) for each, score in zip(sentences, scores, strict=True)]


def refused_view(**changes):
    """Version 2 breaks the second sentence and fixes the first. The champion was trained on the third."""
    champions = Rival(1, 0.5, {"dev": [*scored(GOLD[:2], 0.4, 0.9), None]})
    return view_of(GOLD, scored(PREDICTED, 0.9, 1, 0.3), standing=Standing(2, 1, "refused"), rival=champions, **changes)


def test_precision_and_recall_are_shown_by_threshold_and_a_missed_target_is_named(tmp_path):
    every = scored(PREDICTED * 10, *[0.9, 1, 0.3] * 10)
    kept = [without_unsure_spans(each, 0.25) for each in every]
    view = view_of(GOLD * 10, kept, threshold=0.25, unfiltered={"dev": every}, settings={"target_precision": 0.8})
    assert "No threshold gives the target_precision of 0.8 on dev" in page_of(tmp_path, [view])
    rows = (tmp_path / "tables/experiment-toy.thresholds.csv").read_text("utf-8").splitlines()
    assert rows[4:7] == ["0.25 (the model's),50.00,33.33", "0.3,50.00,33.33", "0.4,100.00,33.33"]


def test_a_refused_version_is_compared_with_the_champion_whose_errors_come_first(tmp_path):
    page = page_of(tmp_path, [refused_view()])
    row = (tmp_path / "tables/experiment-toy.comparison.csv").read_text("utf-8").splitlines()[1]
    assert row == "dev,no detectable difference,0.00,66.67,66.67,1,1,1,2"
    listed = re.findall(r'data-kinds="(fixed|broken)".*?lang="hi">(?:<[^>]+>)?(\S+)', page, re.DOTALL)
    assert listed == [("broken", "छत"), ("fixed", "घर")]
    assert "trained on, and that are left out: 1." in page
    assert page.index("The champion, version 1: sentences") < page.index("Version 2, refused: sentences")
    assert "has 66.67% on dev.\nBoth are scored on the sentences that are new to both." in page.partition("<section")[0]


def test_macro_f1_is_compared_though_only_one_version_gives_a_tag(tmp_path):
    other = Rival(1, 0, {"dev": scored([tagged("B-X O O", "घर में है")] * 12, *[1] * 12)})
    view = view_of(GOLD[:1] * 12, GOLD[:1] * 12, metric="macro_f1", standing=Standing(2, 2, replaced=1), rival=other)
    assert re.search(r"2 is better than version 1 \(p = 0.00\d+\). Sentences fixed: 12,", page_of(tmp_path, [view]))


def test_every_exported_table_is_linked(tmp_path):
    page = page_of(tmp_path, [refused_view(name="मेरा 100% #1")], [heads_sweep([1])])
    linked = {tmp_path / unquote(link) for link in re.findall(r'href="(tables/[^"]+)"', page)}
    assert linked == set((tmp_path / "tables").iterdir())


def test_a_sweep_is_headed_by_its_question_and_answer():
    sweep = report_on_sweep(heads_sweep(), "heads")
    assert sweep.question == "Does the choice of head matter on toy with tiny?"
    assert sweep.answer == (
        "Against the baseline, softmax: crf (better), broken (worse). The rest show no detectable difference."
    )
    assert report_on_sweep(heads_sweep([1]), "heads").answer == "Not tested: one seed."


def test_heads_are_compared_under_the_same_decoder():
    runs = [
        replace(run_with(accuracy, head, seed), variant={"head": head, "decoder": decoder})
        for head in ("softmax", "crf")
        for decoder, accuracy in (("viterbi", 0.9), ("argmax", 0.5))
        for seed in (1, 2, 3)
    ]
    sweep = report_on_sweep(replace(sweep_of(runs), baseline={"head": "softmax", "decoder": "viterbi"}), "heads")
    assert sweep.splits[0].rows[-1].verdict == "worse"
    assert sweep.answer == "No detectable difference from the baseline, softmax."


def test_the_lookup_learns_from_what_the_model_did_and_is_warned_of_when_it_wins(tmp_path):
    assert "lookup does better" not in page_of(tmp_path, [view_of(GOLD, PREDICTED, trained_on=[])])
    page = page_of(tmp_path, [view_of(GOLD, PREDICTED, trained_on=GOLD[:2])])
    assert "beats this model in span F1 on dev (80.0% against 40.0%)" in page
    assert (tmp_path / "tables/experiment-toy.lookup.csv").read_text().splitlines()[
        1
    ] == "dev,40.00,80.00,50.00,2,0.00,1"


@pytest.mark.parametrize(
    ("standing", "badge", "words"),
    [
        (Standing(2, 2, "promoted", "it was forced"), 'success">champion', "it was forced"),
        (Standing(2, 1, "refused", "it lost"), 'error">refused', "The champion is version 1."),
        (Standing(2, None), '">not judged', "There is no champion."),
    ],
)
def test_the_registrys_state_replaces_the_last_runs_decision(tmp_path, standing, badge, words):
    page = page_of(tmp_path, [view_of(GOLD, PREDICTED, decision="An earlier decision.", standing=standing)])
    assert badge in page.partition("<section")[0]
    assert words in page
    assert "An earlier decision." not in page


@given(st.lists(st.floats(-1e4, 1e4), max_size=4), st.booleans())
def test_an_axis_covers_its_values_in_a_few_steps(values, whole):
    ticks = Axis.over(values, whole=whole).ticks
    assert 2 <= len(set(ticks)) == len(ticks) <= 8
    assert all(ticks[0] - 1e-9 <= value <= ticks[-1] + 1e-9 for value in values)


def test_tables_are_exported_with_their_credit_and_old_ones_go(tmp_path):
    write_report(tmp_path, [view_of(GOLD, PREDICTED)], [heads_sweep()])
    for suffix in ("md", "csv", "tex"):
        assert "no detectable difference" in (tmp_path / f"tables/sweep-heads-test.{suffix}").read_text("utf-8")
    assert "model-labelled" in (tmp_path / "tables/experiment-toy.scores.tex").read_text("utf-8")
    assert "Nothing has run yet" in page_of(tmp_path)
    assert not list((tmp_path / "tables").iterdir())


def test_two_results_of_one_sweep_keep_their_own_tables(tmp_path):
    whole = heads_sweep([1])
    write_report(tmp_path, [], [whole, replace(whole, command=f"{whole.command} --set encoder=bert")])
    assert len(list((tmp_path / "tables").glob("sweep-heads-*-dev.csv"))) == 2


def test_another_process_writes_the_same_bytes(tmp_path):
    write_report(tmp_path / "here", [view_of(GOLD, PREDICTED)], [heads_sweep()])
    script = (
        "import pathlib, sys; from tests.report.test_page import *;"
        "write_report(pathlib.Path(sys.argv[1]), [view_of(GOLD, PREDICTED)], [heads_sweep()])"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "there"], check=True, cwd=ROOT, env=environment)
    assert files_in(tmp_path / "here") == files_in(tmp_path / "there")


def test_the_known_answer_reaches_the_tables(tmp_path, mirror):
    write_report(tmp_path, [view_of(*published(mirror))], [])
    rows = (tmp_path / "tables/experiment-toy.joins.csv").read_text("utf-8").splitlines()
    assert [row.rsplit(",", 1)[1] for row in rows] == ["dev", "51", "54", "10"]


def test_a_cap_says_how_many_are_left_out_and_keeps_rare_kinds(tmp_path):
    many = SENTENCES_PER_KIND + 25
    page = page_of(tmp_path, [view_of([GOLD[1]] * many + GOLD[2:], [PREDICTED[1]] * many + PREDICTED[2:])])
    assert f"25 of {many + 1} sentences are left out" in page
    assert page.count('data-kinds="over-extended over-merge"') == 1


def test_runs_with_little_in_them_still_give_a_page(tmp_path):
    history = {"kept_epoch": 1, "epochs": [{"epoch": 1, "train_loss": float("nan"), "dev_loss": 0.0}]}
    view = view_of([], [], history=history, splits={"dev": ([tagged("")], [tagged("")]), "test": ([], [])})
    sweeps = [sweep_of([]), sweep_of([failed_run("crf", 1)]), heads_sweep([1])]
    page = page_of(tmp_path, [view], sweeps)
    assert "not tested: one seed" in page
    assert "out of memory" in page
    assert not re.search(r"\bnan\b", page.partition("</head>")[2])


def test_plots_hold_the_figures_of_the_tables():
    rows = summarise(heads_sweep(), "dev")
    scores, differences = interval_plots(rows)[0].panels
    assert scores.estimates[0].interval == pytest.approx([100 * end for end in rows[0].scores["exact_match"].interval])
    assert [one and one.value for one in differences.estimates] == [None, *(100 * row.difference for row in rows[1:])]
    assert differences.axis.ticks[0] <= differences.estimates[3].interval[0]
    history = {**view_of(GOLD, GOLD).history, "first_phase": [{"epoch": 1, "dev_span_f1": 0.125}]}
    assert learning_curves(history)[1].lines["Span F1"] == [(0, 12.5), (1, 25), (2, 50), (3, 75)]
    assert Axis([0, 10, 20]).place(5, 200, 100) == 175


def opened(page, folder, experiments=(), sweeps=()):
    write_report(folder, experiments, sweeps)
    page.goto((folder / "index.html").as_uri())


@pytest.mark.slow
@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_in_a_browser_errors_are_shown_first_a_filter_shows_one_kind_and_markup_stays_text(page, tmp_path):
    odd = tagged(f"O B-{MARKUP} O", f"{MARKUP} {MARKUP} ठीक").with_provenance(origin=Origin(MARKUP, 1))
    finding = Finding(MARKUP, "warning", MARKUP, 1, (Example(odd.origin, MARKUP, MARKUP),))
    texts = dict.fromkeys(("name", "credit", "decision"), MARKUP)
    views = [
        view_of(GOLD * 20, PREDICTED * 20),
        view_of([odd, odd.with_spans([])], [odd, odd], findings=[finding], settings={MARKUP: [MARKUP]}, **texts),
    ]
    runs = [run_with(0.5, MARKUP, 1, {MARKUP: MARKUP}), failed_run("crf", 1, MARKUP)]
    opened(page, tmp_path, views, [sweep_of(runs, MARKUP)])
    script = """() => {
        const shown = box => [...new Set([...box.querySelectorAll('.sentence')].filter(one => one.checkVisibility())
            .map(one => one.querySelector('.text').textContent))];
        const [first, second] = document.querySelectorAll('.browser'), filtered = {start: shown(first)};
        const list = first.querySelector('.sentences');
        document.getAnimations().forEach(each => each.finish());
        list.scrollTop = 500;
        const scrolled = [list.scrollTop];
        for (const label of first.querySelectorAll('.filter label')) {
            label.click();
            filtered[label.control.value] = shown(first);
            scrolled[1] ??= list.scrollTop;
        }
        const elements = document.querySelectorAll('script, img').length;
        return {filtered, scrolled, odd: shown(second), title: document.title, elements};
    }"""
    right, missed, merged = (sentence.text for sentence in GOLD)
    assert page.evaluate(script) == {
        "filtered": {
            "start": [missed, merged],
            "all": [right, missed, merged],
            "any-error": [missed, merged],
            "missed": [missed],
            "over-split": [missed],
            "over-extended": [merged],
            "over-merge": [merged],
            "correct": [right],
        },
        "scrolled": [500, 0],
        "odd": [f"{MARKUP} {MARKUP} ठीक"],
        "title": "spanflow report",
        "elements": 0,
    }


@pytest.mark.slow
def test_in_a_browser_the_champion_leads_and_warnings_errors_and_settings_can_be_read(page, tmp_path):
    train = [tagged("B I O", "घर में सोया"), tagged("O O O O", "वह घर में था")]
    train = [each.with_provenance(origin=Origin("train.csv", line)) for line, each in enumerate(train, 2)]
    findings = [Finding("labels", "info", "one label"), *phrases_marked_both_ways(train, Validation())]
    settings = {"training": {"a_setting_with_a_long_name": 1}, "encoder": "owner/" + "long-name-" * 12}
    champion = Rival(1, 0, {"dev": scored([*GOLD[:2], PREDICTED[2]], 1, 1, 1)})
    view = view_of(GOLD, scored(PREDICTED, 0.9, 1, 0.3), standing=Standing(2, 1, "refused"), rival=champion)
    opened(page, tmp_path, [replace(view, train=train, findings=findings, settings=settings)], [heads_sweep()])

    card = page.locator(".overview .card").first
    assert card.locator(".figures b").all_text_contents() == ["66.67%"]
    assert re.search(r"champion is version 1.*66.67%.*refused Version 2.* has 40.00%", card.inner_text(), re.DOTALL)
    assert page.locator("h3").first.text_content() == "The champion, version 1: scores"

    page.get_by_role("link", name="1 data warning").click()
    expect(page.get_by_role("heading", name="1 data warning")).to_be_in_viewport(ratio=1)
    cases = page.locator(".finding[open] div > .text")
    assert cases.all_text_contents() == [train[1].text, train[0].text]
    expect(cases.last).to_be_in_viewport()
    assert page.locator("nav").bounding_box()["y"] == 0
    page.get_by_role("link", name="spanflow").click()
    page.get_by_role("link", name="see the champion's errors").click()
    error = page.locator("#experiment-1-champion-dev .sentence").filter(visible=True)
    expect(error).to_contain_text(GOLD[2].text)
    expect(error).to_be_in_viewport()

    def boxes(selector):
        return page.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")

    page.get_by_text("Settings of version 2").click()
    assert max(box["height"] for box in boxes(".settings dt")) < 50
    assert min(box["width"] for box in boxes(".settings dd")) > 250
    headlines, verdicts = "[aria-label='Scores (%)'] th:text-is('Span F1')", ".sweep td:nth-child(3)"
    assert (len(boxes(headlines)), page.locator(verdicts).nth(1).text_content()) == (2, "better")
    assert max(box["right"] for box in boxes(f"{headlines}, {verdicts}")) < page.viewport_size["width"] - 10
    assert min(box["height"] for box in boxes("svg text")) >= 12
    assert page.evaluate("[...document.fonts].map(font => font.status)") == ["loaded"]
    check_accessibility(page)
