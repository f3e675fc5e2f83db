"""Students beside their teachers, spaCy and an earlier release: what they lose, and what whole commands cost."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.bench import MIRROR, ROOT, Bench, Splits
from benchmarks.default_recipe import splits_of
from benchmarks.pipeline import clone_at
from benchmarks.tables import Table, spread
from spanflow.api.inputs import default_fit
from spanflow.corpus.codec import flatten
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.corpus.writing import write_corpus
from spanflow.files import read_json, sha256_of, write_json, write_text
from spanflow.scoring.metrics import score
from spanflow.settings.optional_stages import Export
from spanflow.tagger.tagger import Tagger
from spanflow.training.prepare import prepare

CORPORA = ("HiNER", "PARSEME", "NepSA")
EARLIER = "66ee52d"
_GOLD, _LINES = 1000, 10_000
_MAX_LOSS = 1.5
SPACY = (sys.executable, "-P", Path(__file__).with_name("spacy_tagger.py"))
_SPACY_BATCHES = (64, 256, 1024)


def task_of(corpus: str) -> Splits:
    """At most 1,000 training sentences keep their labels, and the rest are the pool. PARSEME borrows HiNER's."""
    splits = splits_of(corpus, whole=True)
    train = sample(splits["train"], _GOLD)
    labelled = set(train)
    pool = [each.with_spans(()) for each in splits["train"] if each not in labelled] or task_of("HiNER")["pool"]
    return {"train": train, "dev": splits["dev"], "test": splits["test"], "pool": pool}


def ltrc_text() -> list[Sentence]:
    files = sorted((MIRROR / "ltrc-hindi").glob("hindi-*.txt"))
    return [each.with_spans(()) for path in files for each in read_corpus(path).sentences]


def teacher_of(work: Path, corpus: str) -> Path:
    from spanflow.training.run import train

    folder, fit, task = work / f"teacher-{corpus}", default_fit({}), task_of(corpus)
    if not (folder / "trained").is_dir():
        prepare({split: task[split] for split in ("train", "dev")}, fit.encoder, fit.subwords, folder / "prepared")
        train(folder / "prepared", fit, folder / "trained", folder / "checkpoints", export=Export())
    return folder / "trained" / "model"


def student_of(work: Path, corpus: str, seed: int) -> Path:
    """As `export --to student` makes it, but never refused, so that a large share shows."""
    from spanflow.training.student import write_student

    folder, gold = work / f"student-{corpus}-{seed}", task_of(corpus)
    if not folder.is_dir():
        fit = default_fit({"seed": seed}, "student")
        pool = gold.pop("pool") + (ltrc_text() if corpus != "NepSA" else [])
        write_student(teacher_of(work, corpus), folder, pool, gold, fit, Export(max_loss=_MAX_LOSS, max_share=1))
    return folder


def _kept(path: Path, measure: Callable[[], Any]) -> Any:
    """So that a part which is cut short goes on from there."""
    if not path.is_file():
        write_json(path, measure())
    return read_json(path)


def _scores(model: Path, task: Splits) -> dict[str, dict[str, float]]:
    tagger, alone, found = Tagger(model, cached_states=True), Tagger(model), {}
    alone.teacher = None
    for split in ("dev", "test"):
        gold, answers = task[split], list(tagger.stream(task[split]))
        found[split] = {
            "f1": 100 * score(gold, answers)["span_f1"],
            "alone": 100 * score(gold, list(alone.stream(gold)) if tagger.teacher else answers)["span_f1"],
            "share": 100 * sum(len(each) for each in answers if each.by_teacher) / sum(map(len, gold)),
        }
    return found


def _spacy_f1(splits: Splits, folder: Path) -> float:
    """On the whole gold of test, after learning what tags can say. `folder` gets the model."""
    given = {
        name: [
            {"words": each.words, "spans": [(span.start, span.end, span.label) for span in flatten(each.spans)[0]]}
            for each in splits[name]
        ]
        for name in ("train", "dev", "test")
    }
    tags = json.loads(subprocess.check_output([*SPACY, folder], input=json.dumps(given), text=True))
    return 100 * score(splits["test"], list(map(Prediction.from_tags, splits["test"], tags)))["span_f1"]


def _spacy(work: Path, corpus: str) -> float:
    folder = work / f"spacy-{corpus}"
    return _kept(folder.with_suffix(".json"), lambda: _spacy_f1(task_of(corpus), folder))


def against_teachers(bench: Bench) -> Table:
    found, rows = {}, []
    for corpus in CORPORA:
        task, seeds = task_of(corpus), range(1, bench.runs + 1)
        models = [teacher_of(bench.work, corpus), *(student_of(bench.work, corpus, seed) for seed in seeds)]
        teacher, *students = (
            _kept(bench.work / f"scores-{corpus}-{seed}.json", partial(_scores, model, task))
            for seed, model in enumerate(models)
        )
        found[corpus] = {"teacher": teacher, "students": students, "spacy": _spacy(bench.work, corpus)}
        columns = {"Student alone": "alone", "With hand-overs": "f1", "Words handed over, %": "share"}
        rows += [
            {"Corpus": corpus, "Split": f"{split} ({len(task[split]):,})", "Teacher": f"{teacher[split]['f1']:.1f}"}
            | {title: spread(each[split][key] for each in students) for title, key in columns.items()}
            | {"spaCy": f"{found[corpus]['spacy']:.1f}" if split == "test" else ""}
            for split in ("dev", "test")
        ]
    method = (
        f"Span F1 on the whole gold, over {bench.runs} student seeds, with one teacher and one spaCy `ner`. Each "
        f"learns from at most {_GOLD:,} labelled sentences. The pool is the rest of train without its labels. For "
        "PARSEME Hindi it is HiNER's, and both Hindi students also get LTRC's text. The share is chosen on dev for a "
        f"loss of {_MAX_LOSS} points."
    )
    return Table("Students against their teachers", method, rows, found)


def _registered(folder: Path, corpus: str, source: Path) -> Path:
    """A workspace whose champion `mine` was made by the code in `source`. It need not learn well to be timed."""
    workspace, spanflow = folder / "workspace", [sys.executable, "-m", "spanflow"]
    run = partial(subprocess.run, env=os.environ | {"PYTHONPATH": str(source)}, stdout=sys.stderr, check=True)
    if not (workspace / "results" / "experiments" / "mine.json").is_file():
        shutil.rmtree(workspace, ignore_errors=True)
        files = []
        for split, size in (("train", 100), ("dev", 20), ("test", 20)):
            write_corpus(task_of(corpus)[split][:size], folder / f"{split}.conll", force=True)
            files += [f"--{split}", folder / f"{split}.conll"]
        run([*spanflow, "init", workspace, "--name", "mine", *files])
        run([*spanflow, "run"], cwd=workspace)
    return workspace


def _cost(command: Sequence[Any], text: Path, folder: Path, source: Path = ROOT / "src") -> dict[str, Any]:
    out, variables = text.with_suffix(".jsonl"), os.environ | {"PYTHONPATH": str(source)}
    start = time.perf_counter()
    with text.open("rb") as lines, out.open("wb") as records:
        subprocess.run(command, stdin=lines, stdout=records, cwd=folder, env=variables, check=True)
    return {"seconds": time.perf_counter() - start, "sha256": sha256_of(out)}


def _commands(work: Path, corpus: str) -> dict[str, tuple[Any, ...]]:
    """Each with its folder, and with its source if that is not this checkout's. The first corpus has them all."""
    tag, student = [sys.executable, "-m", "spanflow", "tag", "--model"], student_of(work, corpus, 1)
    old = (work / EARLIER if (work / EARLIER).is_dir() else clone_at(EARLIER, work / EARLIER)) / "src"
    before, now = _registered(work / "before", CORPORA[0], old), _registered(work / "now", CORPORA[0], ROOT / "src")
    _spacy(work, corpus)
    further = {
        **{f"Student, `--jobs {jobs}`": ([*tag, student, "--jobs", jobs], work) for jobs in "12"},
        "By name, with a second model": ([*tag, "mine", "--model", teacher_of(work, "PARSEME")], now),
        "By name": ([*tag, "mine"], now),
    }
    return {
        **{f"spaCy, batches of {n}": ([*SPACY, work / f"spacy-{corpus}", str(n)], work) for n in _SPACY_BATCHES},
        "Student": ([*tag, student], work),
        **(further if corpus == CORPORA[0] else {}),
        f"By name at {EARLIER}": ([*tag, "mine"], before, old),
    }


def _costs(work: Path, corpus: str, runs: int) -> dict[str, Any]:
    sentences, commands = list(islice(cycle(task_of(corpus)["test"]), _LINES)), _commands(work, corpus)
    write_text(text := work / "lines.txt", "".join(f"{each.text}\n" for each in sentences))
    write_text(line := work / "line.txt", f"{sentences[0].text}\n")

    def costs(own: Sequence[Any], *where: Path) -> dict[str, Any]:
        _cost(own, line, *where)  # brings the files into the system's cache
        ones = sorted((_cost(own, line, *where) for _ in range(3)), key=itemgetter("seconds"))
        return {"one": ones[1], "all": _cost(own, text, *where)}

    found = [
        {
            name: _kept(work / f"cost-{corpus}-{run}-{place}.json", partial(costs, *command))
            for place, (name, command) in enumerate(commands.items())
        }
        for run in range(runs)
    ]
    return {"words": sum(map(len, sentences)), "runs": found}


def whole_commands(bench: Bench) -> Table:
    found = {corpus: _costs(bench.work.absolute(), corpus, bench.runs) for corpus in CORPORA}
    rows = [
        {"Corpus": corpus, "Command": name, "Seconds": f"{whole:.1f}"}
        | {"Words/s": f"{own['words'] / whole:,.0f}", "One line": f"{first:.2f} s"}
        for corpus, own in found.items()
        for name in own["runs"][0]
        for whole, first in [[median(run[name][part]["seconds"] for run in own["runs"]) for part in ("all", "one")]]
    ]
    runs = found[CORPORA[0]]["runs"]
    same = len({run[name]["all"]["sha256"] for run in runs for name in run if "Student" in name}) == 1
    method = (
        f"From start to exit, on a corpus's test sentences repeated to {_LINES:,} lines; medians of {bench.runs} "
        "runs, each of which times one line three times. A student's time includes its hand-overs, and its output "
        f"{'has the same bytes' if same else 'differs'} whatever the number of jobs."
    )
    return Table("Tagging with a student", method, rows, found)
