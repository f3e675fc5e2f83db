"""The labelling page: what refitting saves in a simulation, and how soon the next post appears in a real browser."""

import logging
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from benchmarks.bench import Bench
from benchmarks.default_recipe import SEEDS, default_fit, splits_of
from benchmarks.tables import Table
from spanflow.api.labelling import draw_of
from spanflow.corpus.near_copies import keys_of
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.splitting import sample
from spanflow.curation.advice import LOWEST_SCORE, Adviser, for_refitting
from spanflow.curation.suggest import choose, new_texts
from spanflow.dataset.answers import Answers
from spanflow.files import digest, read_json, write_json
from spanflow.serving.labelling.desk import Desk
from spanflow.settings.data import Split
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

_CORPORA = ("NepSA", "Slang sample")
_FIRST, _POOL, _DEV, _POSTS, _ROUND, _FAIR = 100, 700, 80, 300, 50, 0.3
_MARKS = (50, 100, 150, 200, 250, 300)
_IN_FILE, _ANSWERS = 100_000, 200


def simulate(corpus: str, seed: int) -> dict[str, list[int]]:
    """For each way of suggesting, each post's corrections: the spans that a person must add, and those to remove."""
    from spanflow.training.folds import Heads

    splits, fit = splits_of(corpus), default_fit(seed)
    shuffled = random.Random(seed).sample(splits["train"], len(splits["train"]))
    first, posts, dev = shuffled[:_FIRST], shuffled[_FIRST : _FIRST + _POOL], sample(splits["dev"], _DEV)
    gold = {sentence_key(each): each for each in reversed(posts)}
    # The champion is trained as each refit is, so that only the answers tell the two apart.
    asked = [each.with_spans(()) for each in (*dev, *posts)]
    fixed = dict(zip(asked, Heads(for_refitting(fit, _FIRST)).answers_with_logits(first, asked), strict=True))
    adviser = Adviser(fit, first, dev, lambda sentences: map(fixed.__getitem__, sentences))
    known = {key for each in (*first, *dev) for key in keys_of(each)}
    found: dict[str, list[int]] = {}

    def count(way: str, post: Sentence, suggested: Sequence[Span], lowest: float = LOWEST_SCORE) -> None:
        marked = without_unsure_spans(post.with_spans(suggested), lowest).spans
        found.setdefault(way, []).append(len({*post.spans} ^ {*marked}))

    with tempfile.TemporaryDirectory() as folder, new_texts(asked[len(dev) :], known) as pool:
        draw = partial(draw_of, Split(seed=seed, dev=0.15, test=0.1), ())
        desk = Desk(pool, Answers(Workspace(Path(folder)), "simulated"), draw, _FAIR)
        once = iter(choose((fixed[each] for each in pool if draw(each) == "pick"), _POSTS))
        desk.advice = adviser.advise(*desk.first_round())
        for number in range(_POSTS):
            if number % _ROUND == 0 and (due := desk.next_round()):
                desk.advice = adviser.advise(*due)
            shown = desk.next_post("person")
            assert shown
            post, is_pick = gold[shown["key"]], shown["draw"] == "pick"
            count("Refitted", post, desk.advice.spans.get(shown["key"], ()) if is_pick else ())
            count("Fixed, same posts", post, fixed[post.with_spans(())][0].spans if is_pick else ())
            count("None, same posts", post, ())
            own = next(once) if is_pick else post.with_spans(())
            count("Fixed, its own order", gold[sentence_key(own)], own.spans)
            count("Fixed, its own order, unsure spans too", gold[sentence_key(own)], own.spans, 0)
            desk.answer(shown["key"], 0, shown["draw"], post.spans)
    return found


def _simulated(work: Path, corpus: str, seed: int) -> dict[str, list[int]]:
    stored = work / "labelling" / f"{digest(['page', corpus, seed, default_fit(seed).model_dump()])[:16]}.json"
    if not stored.is_file():
        write_json(stored, simulate(corpus, seed))
        log.info("%s, seed %d: %s", corpus, seed, {way: sum(each) for way, each in read_json(stored).items()})
    return {way: [[*accumulate(each)][mark - 1] for mark in _MARKS] for way, each in read_json(stored).items()}


def against_fixed(bench: Bench) -> Table:
    found = {corpus: [_simulated(bench.work, corpus, seed) for seed in SEEDS] for corpus in _CORPORA}
    rows = [
        {"Corpus": corpus, "Suggestions": way}
        | {
            f"{mark} posts": f"{fmean(totals):.0f} ± {stdev(totals):.0f}"
            for mark, totals in zip(_MARKS, zip(*(each[way] for each in runs), strict=True), strict=True)
        }
        | {"Seeds that refitting wins": str(sum(each["Refitted"][-1] < each[way][-1] for each in runs))}
        for corpus, runs in found.items()
        for way in runs[0]
    ]
    method = (
        f"Corrections so far, as spans added and spans removed: mean ± standard deviation over {len(SEEDS)} seeds. "
        f"The champion learns from {_FIRST} random sentences of train, and up to {_POOL} others are the file. The "
        f"page's own queue chooses the posts, {_FAIR:.0%} of them as fair draws with no suggestion, and the head is "
        f"refitted every {_ROUND} answers. Every head, the champion too, is the page's light one: the default "
        f"recipe with one member. Spans that score under {LOWEST_SCORE} are not marked, unless the row says so."
    )
    return Table("Labelling with refitted and with fixed suggestions", method, rows, found)


_TIME_AN_ANSWER = """async () => {
    const [refitting, started] = [state.refitting, performance.now()];
    const changed = new Promise((done) => new MutationObserver(done).observe(field("post"), {childList: true}));
    field("accept").click();
    await changed;
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return [performance.now() - started, refitting && state.refitting];
}"""


def _write_posts(path: Path) -> None:
    """Distinct posts, each of two halves of the slang sample's sentences."""
    chance, sentences = random.Random(0), [each.words for each in splits_of("Slang sample")["train"]]
    halves = [(one[: len(one) // 2], one[len(one) // 2 :]) for one in sentences]
    pairs = (divmod(number, len(halves)) for number in chance.sample(range(len(halves) ** 2), _IN_FILE))
    posts = (" ".join([*halves[one][0], *halves[other][1], str(n)]) for n, (one, other) in enumerate(pairs))
    path.write_text("".join(f"{post}\n" for post in posts), encoding="utf-8")


def next_post(bench: Bench) -> Table:
    """On the bundled slang sample with the default recipe. No champion is needed: a head learns from its train."""
    from playwright.sync_api import sync_playwright

    spanflow, load = [sys.executable, "-m", "spanflow"], os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([*spanflow, "init", folder], check=True, capture_output=True)
        _write_posts(Path(folder, "posts.txt"))
        command = [*spanflow, "label", "slang-sample", "posts.txt", "--port", "0"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(address)
                page.wait_for_selector(".word")
                counts, times = page.inner_text("#counts"), []
                while len(times) < _ANSWERS:
                    milliseconds, refitting = page.evaluate(_TIME_AN_ANSWER)
                    times += [milliseconds] * refitting
                    page.wait_for_timeout(150)
                model = page.inner_text("#model")
            finally:
                server.terminate()
    median, high, most = np.percentile(times, [50, 95, 100])
    method = (
        f"From pressing Accept until Chromium has painted the next post, for {_ANSWERS} answers given while XLM-R "
        f"encoded posts or a head trained, with {_IN_FILE:,} posts in the file. The browser, the server and the refit "
        f"share the machine, whose load average was {load:.1f} before and {os.getloadavg()[0]:.1f} after."
    )
    row = {"Median": f"{median:.0f} ms", "95th percentile": f"{high:.0f} ms", "Longest": f"{most:.0f} ms"}
    measured = {"milliseconds": [round(each) for each in times], "counts_at_first": counts, "model_at_last": model}
    return Table("The next post while a refit runs", method, [row], measured)
