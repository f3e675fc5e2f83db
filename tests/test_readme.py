"""The README's scores are those of the files in results/."""

import re
from statistics import fmean

from spanflow.files import read_json
from tests.conftest import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")


def measured(part):
    return read_json(ROOT / "results" / "recipe" / f"{part}.json")["measurements"]


def exact_match(sweep, split, variant):
    runs = read_json(ROOT / "results" / "sweeps" / f"{sweep}.json")["runs"]
    chosen = [run for run in runs if variant in run["variant"].values()]
    return 100 * fmean(run["splits"][split]["metrics"]["exact_match"] for run in chosen)


def test_the_table_of_models_has_the_stored_scores():
    corpora = read_json(ROOT / "benchmarks" / "results" / "student.json")["measurements"].values()
    wanted = {
        "The default": [each["teacher"]["test"]["f1"] for each in corpora],
        "Its [student]": [fmean(seed["test"]["f1"] for seed in each["students"]) for each in corpora],
        "spaCy": [each["spacy"] for each in corpora],
    }
    for name, scores in wanted.items():
        row = next(line for line in README.splitlines() if line.startswith(f"| {name}"))
        assert re.findall(r"([\d.]+)%", row) == [f"{each:.1f}" for each in scores]


def test_the_defaults_other_scores_are_the_stored_ones():
    scores = {name: [100 * each["span_f1"] for each in measured("spans")[name]] for name in ("PARSEME English", "DaN+")}
    for corpus, seeds in (scores | {"the slang sample": measured("default")["Slang sample"]}).items():
        assert f"{fmean(seeds):.1f}% on {corpus}" in " ".join(README.split())


def test_the_best_word_groupers_scores_are_the_stored_ones():
    seeds = [
        run["splits"]["test"]["metrics"]["exact_match"]
        for path in (ROOT / "results" / "sweeps").glob("record-*.json")
        for run in read_json(path)["runs"]
        if (run["block"]["dataset"], run["variant"]["idea"]) == ("indicwg", "trained-head")
    ]
    folds = exact_match("record", "cv", "trained-head")
    assert len(seeds) == 3
    assert f"{folds:.1f}% in the folds, and {100 * fmean(seeds):.1f}% on test" in " ".join(README.split())
