"""Headless Chromium, and axe's accessibility checks.

A test module gets the fixtures with `pytest_plugins = ["tests.support.browser"]`. PYTEST_DONT_REWRITE
"""

import shutil
from contextlib import contextmanager
from html import escape

import pytest
from playwright.sync_api import expect, sync_playwright

from infra.site import TOOLS
from tests.support.stack import lacking

AXE = TOOLS / "axe" / "node_modules" / "axe-core" / "axe.min.js"
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
}
_PATIENCE_MS = 120_000

expect.set_options(timeout=_PATIENCE_MS)


@contextmanager
def _chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def chromium():
    """While it lives, Playwright holds this thread's event loop, so `asyncio.run` fails."""
    with _chromium() as browser:
        yield browser


@pytest.fixture(params=SCREENS)
def page(chromium, request):
    """An empty tab, once at each size; `page.context.new_page()` opens another.

    The test fails if a script raises an error, or a page asks for anything beyond 127.0.0.1.
    """
    faults = []

    def note_outside(asked):
        if not asked.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(asked.url)

    with chromium.new_context(**SCREENS[request.param]) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("weberror", lambda raised: faults.append(raised.error))
        context.on("request", note_outside)
        yield context.new_page()
    assert not faults, faults


def check_accessibility(page):
    """The page as it is now passes all of axe's rules, in light and in dark colours, and fits the screen's width."""
    if not AXE.is_file():
        lacking("axe-core is not installed; run infra/install-tools.sh")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    script = """async (options) => (await axe.run({...options, resultTypes: ['violations']})).violations.flatMap(
        (rule) => rule.nodes.slice(0, 3).map((node) => `${rule.id}: ${node.html.slice(0, 200)} ${node.failureSummary}`))
    """
    for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        violations = page.evaluate(script, options)
        assert not violations, "\n".join([f"in {scheme} colours:", *violations])
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], f"the page is {width} px wide"


def ask_chromium(html, script, folder, width=1200):
    """The value that `script` returns about a page that needs no server. It sees the page, in a frame, as `page`."""
    harness = folder / "harness.html"
    harness.write_text(f'<meta charset=utf-8><iframe width={width} height=900 srcdoc="{escape(html)}">', "utf-8")
    with _chromium() as browser:
        tab = browser.new_page(viewport={"width": 1400, "height": 1000})
        tab.goto(harness.as_uri())
        return tab.evaluate(f"async () => {{ const page = frames[0].document; await page.fonts.ready; {script} }}")
