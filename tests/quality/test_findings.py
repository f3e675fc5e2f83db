import json
import logging
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanflow.errors import InputError, Origin
from spanflow.quality.findings import Example, Finding, load_findings, printable, raise_on_errors, save_findings
from spanflow.quality.validate import validate
from spanflow.settings.validation import Validation
from tests.support.quality import clean_splits, sentence


def spoilt_findings():
    splits = clean_splits()
    splits["test"] += [*splits["train"][:3], sentence("रेलवे/B-ORG पटना"), sentence("")]
    return validate(splits, Validation())


def test_saved_findings_are_versioned_repeatable_and_load_as_they_were(tmp_path):
    findings = spoilt_findings()
    save_findings(tmp_path / "a.json", findings)
    save_findings(tmp_path / "b.json", spoilt_findings())
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert json.loads((tmp_path / "a.json").read_bytes())["format"] == 1
    assert load_findings(tmp_path / "a.json") == findings
    assert [each.grade for each in findings] == ["error", *["warning"] * 4, *["info"] * 3]


def test_findings_from_a_later_release_are_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 2, "findings": []}')
    with pytest.raises(InputError, match="later release"):
        load_findings(tmp_path / "a.json")


def finding(check, grade):
    return Finding(check, grade, f"about {check}", 1, (Example(Origin("a.csv", 7), "the cause"),))


def test_warnings_are_logged_but_not_the_readers_notes_again(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("spanflow"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("spanflow"), "propagate", False)
    raise_on_errors([finding("leaks", "warning"), finding("reading_notes", "warning"), finding("split_sizes", "info")])
    assert caplog.messages == ["a.csv:7: the cause\n  about leaks [leaks]"]


def test_every_error_is_in_the_one_message():
    with pytest.raises(InputError, match=r"(?s)^a\.csv:7: the cause.*grades\.leaks.*grades\.reading_notes"):
        raise_on_errors([finding("leaks", "error"), finding("reading_notes", "error")])


@given(st.text())
def test_printable_text_is_one_line_without_control_characters(text):
    assert len(printable(text).splitlines()) <= 1
    assert "Cc" not in map(unicodedata.category, printable(text))


def test_printable_keeps_joiners_and_spells_out_the_rest():
    assert printable("क्\u200dष\x1b[2J\u202e") == "क्\u200dष\\x1b[2J\\u202e"
