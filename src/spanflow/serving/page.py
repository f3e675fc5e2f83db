"""The page at `/`, in the report's styles and font. It tags through `/tag`, like any other client."""

import asyncio
import base64
import hashlib
from functools import cache
from itertools import chain
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, Template
from markupsafe import Markup

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.record import to_record, without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.dataset.sources import SAMPLES
from spanflow.registry.versions import CHALLENGER, CHAMPION, MAX_CHARACTERS, MAX_TEXT_CHARACTERS, MAX_TEXTS
from spanflow.report.highlight import templates
from spanflow.serving.batching import SMALL_CHARACTERS, Batcher
from spanflow.serving.champion_watcher import Follower, Followers, Loaded

_LIMITS = {"lines": MAX_TEXTS, "line": MAX_TEXT_CHARACTERS, "characters": MAX_CHARACTERS, "part": SMALL_CHARACTERS}
_EXAMPLES = ("slang/dev.conll", "grouping/dev.csv")
_EXAMPLES_AT_ONCE = 12


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("spanflow.serving"), PackageLoader("spanflow.report")]
    return templates().overlay(loader=ChoiceLoader(loaders))


@cache
def page_template(name: str, *scripts: str) -> Template:
    """A template of this package or the report's, with the named scripts joined as its variable `script`.

    Its variable `script_policy` belongs in the block `policy`. The page may then run that one script, and connect
    only to its own server.
    """
    environment = _templates()
    assert environment.loader is not None
    script = "\n".join(environment.loader.get_source(environment, each)[0] for each in scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"; script-src 'sha256-{script_hash}'; connect-src 'self'; form-action 'none'"
    return environment.get_template(name, globals={"script": Markup(script), "script_policy": Markup(policy)})


def _state(follower: Follower | Followers) -> dict[str, Any]:
    loaded, aliases = follower.current, follower.aliases
    champion, challenger = aliases.get(CHAMPION), aliases.get(CHALLENGER)
    if isinstance(follower, Followers):
        role, description = "Served", f"Several models answer, in the versions {loaded.version}."
    elif loaded.registered is None:
        role, description = "Served", f"In use: a model folder, version {loaded.version}."
    elif champion == loaded.version and not follower.pinned:
        role, description = "Champion", f"In use: the champion, version {loaded.version}."
    else:
        role = "Pinned" if follower.pinned else "Served"
        description = f"In use: version {loaded.version}{', which is pinned' * follower.pinned}. " + (
            "There is no champion." if champion is None else f"The champion is version {champion}."
        )
    macros: Any = templates().get_template("sentence.html").module
    return {
        "role": role,
        "version": loaded.version,
        "description": description + (f" This may be out of date: {follower.problem}." if follower.problem else ""),
        "threshold": loaded.tagger.threshold,
        "thresholds": loaded.thresholds if isinstance(follower, Followers) else {},
        "about_scores": macros.about_scores(loaded.tagger.calibrated).unescape(),
        "challenger": None if challenger == loaded.version else challenger,
    }


@cache
def _candidates() -> list[Sentence]:
    """Sentences of the bundled samples. A model's own training text is private, and is not stored with it."""
    sentences = chain.from_iterable(read_corpus(SAMPLES / name).sentences for name in _EXAMPLES)
    return [sentence for sentence in sentences if sentence.spans]


async def _example(batcher: Batcher, loaded: Loaded) -> str | None:
    """A text in which the model finds a span at its own threshold: where possible rightly, and then most surely."""
    candidates = await asyncio.to_thread(_candidates)
    for start in range(0, len(candidates), _EXAMPLES_AT_ONCE):
        golds, found = candidates[start : start + _EXAMPLES_AT_ONCE], []
        texts = [each.text for each in golds]
        for gold, tagged in zip(golds, await batcher.tag(loaded.tagger, texts), strict=True):
            if spans := to_record(without_unsure_spans(tagged, loaded.thresholds))["spans"]:
                right = [span["text"] for span in spans] == list(map(gold.phrase, gold.spans))
                found.append((right, min(span["score"] for span in spans), gold.text))
        if found:
            return max(found)[2]
    return None


def page_routes(follower: Follower | Followers, batcher: Batcher, *, needs_token: bool) -> APIRouter:
    """The page and what it asks about the served version. These hold no text of users, and need no token."""
    router = APIRouter(include_in_schema=False)
    examples: dict[int | str, str | None] = {}
    searching = asyncio.Lock()

    @router.get("/")
    async def page() -> HTMLResponse:
        values = {"name": follower.name, "state": _state(follower), "limits": _LIMITS, "needs_token": needs_token}
        return HTMLResponse(page_template("page.html", "spans.js", "elements.js", "page.js").render(values))

    @router.get("/page/state")
    async def state() -> dict[str, Any]:
        return _state(follower)

    @router.get("/page/example")
    async def example() -> dict[str, Any]:
        async with searching:
            loaded = follower.current
            if loaded.version not in examples:
                examples[loaded.version] = await _example(batcher, loaded)
        return {"version": loaded.version, "text": examples[loaded.version]}

    return router
