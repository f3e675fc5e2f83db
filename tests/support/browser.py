"""Asks headless Chromium about a page."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --dump-dom"
)


def ask_chromium(page, script, folder, width=1200):
    """The JSON value that `script` returns. It runs outside the page, which it sees as `page`, a document."""
    harness = folder / "harness.html"
    harness.write_text(
        f"<meta charset=utf-8><output></output><script>function ask(page) {{ {script} }}</script>"
        f'<iframe width={width} height=900 onload="'
        "document.querySelector('output').textContent = JSON.stringify(ask(this.contentDocument))"
        f'" srcdoc="{html.escape(page)}"></iframe>',
        encoding="utf-8",
    )
    return output_of(harness.as_uri(), folder)


def output_of(address, folder, *flags):
    """The JSON value that the page at `address` puts in its first `output` element."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [chromium, *FLAGS.split(), *flags, *as_root, f"--user-data-dir={folder / 'profile'}", address]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", shown, re.DOTALL)[1]))
