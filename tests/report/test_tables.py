import csv
import io

import pytest

from spanflow.report.sweep_tables import markdown, sweep_numbers, sweep_table
from spanflow.report.tables import Table, to_csv, to_latex, to_markdown
from spanflow.scoring.summary import summarise
from tests.support.scoring import failed_run, heads_sweep, run_with, sweep_of

AWKWARD = Table("50% & more", ["name", "n"], [["=1+1", -1.5], ["[a](b) | <i>\nx_y $\\", None], ["-mag", 2]])


def cells(result):
    table = sweep_table(result, "dev", summarise(result, "dev"))
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def test_a_sweeps_table_gives_spread_interval_and_verdict():
    result = sweep_of(run_with(share, head, seed) for head, share in (("softmax", 0), ("crf", 1)) for seed in (1, 2))
    base, crf = cells(result)
    assert (base["Exact match"], base["Difference [95%]"], base["Verdict"]) == ("0.00 ± 0.00", None, "baseline")
    assert crf["Headline 95% interval"] == "[100.00, 100.00]"
    assert (crf["Difference [95%]"], crf["p (Holm)"]) == ("+100.00 [+100.00, +100.00]", "below 0.001")


def test_one_seed_shows_no_spread():
    crf = cells(heads_sweep([1]))[1]
    assert "±" not in crf["Exact match"]
    assert (crf["Headline 95% interval"], crf["p (Holm)"], crf["Verdict"]) == (None, None, "not tested: one seed")


def test_only_what_varies_between_blocks_gets_a_column():
    result = sweep_of(run_with(0.5, "softmax", 1, {"dataset": "toy", "encoder": name}) for name in "ab")
    assert list(cells(result)[0])[:3] == ["encoder", "head", "Seeds"]
    assert "heads on dev (dataset toy, headline metric Exact match)" in markdown(result)


def test_markdown_has_both_splits_the_credit_and_the_failures():
    text = markdown(sweep_of([*heads_sweep().runs, failed_run("crf", 4), failed_run("other", 1)]))
    for part in (
        "on dev",
        "on test",
        "no detectable difference",
        "3 (1 failed)",
        "seed 4: out of memory",
        "model-labelled",
    ):
        assert part in text
    assert len({line.count("|") for line in text.splitlines() if line.startswith("|")}) == 1


def test_csv_has_plain_numbers():
    result = sweep_of([*heads_sweep().runs, failed_run("other", 1)])
    rows = summarise(result, "dev")
    *_, broken, failed = csv.DictReader(io.StringIO(to_csv(sweep_numbers(result, rows))))
    assert float(broken["difference_low"]) == pytest.approx(rows[3].test.interval[0], abs=1e-6)
    assert float(broken["macro_recall_sd"]) == pytest.approx(rows[3].scores["macro_recall"].deviation, abs=1e-6)
    assert (failed["span_f1_mean"], failed["verdict"]) == ("", "failed")


def test_text_stays_text_in_every_format():
    rows = list(csv.reader(io.StringIO(to_csv(AWKWARD))))
    assert (rows[1], rows[3]) == (["'=1+1", "-1.5"], ["'-mag", "2"])
    assert r"| [a]\(b) \| \<i\> x_y \$\\ |" in to_markdown(AWKWARD)
    assert r"{[}a{]}(b) \textbar{} \textless{}i\textgreater{} x\_y \$\textbackslash{} &  \\" in to_latex(AWKWARD)
    assert r"\caption{50\% \& more.}" in to_latex(AWKWARD)
