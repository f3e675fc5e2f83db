"""The page at `/`, in the report's styles and font. It is a client of `/tag` like any other."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Template

from spanflow.corpus.sentence import GROUP
from spanflow.report.highlight import templates
from spanflow.serving.champion_watcher import Follower


@cache
def _template() -> Template:
    folder = files("spanflow.serving") / "templates"
    script = (folder / "page.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fixed = {"script": script, "script_hash": script_hash, "unlabelled": GROUP}
    return templates().from_string((folder / "page.html").read_text(encoding="utf-8"), fixed)


def render_page(follower: Follower, *, needs_token: bool) -> str:
    return _template().render(
        name=follower.name,
        role="Champion" if follower.is_champion else "Served",
        registered=follower.current.registered is not None,
        needs_token=needs_token,
        tagger=follower.current.tagger,
    )
