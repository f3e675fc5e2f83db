from types import SimpleNamespace

import pytest
from great_expectations.expectations import ExpectColumnValuesToBeBetween

from spanflow.errors import SpanflowError
from spanflow.quality.suites import Rule, Suite, run_suites
from spanflow.settings.validation import Validation


def test_an_expectation_that_cannot_run_is_no_pass():
    rule = Rule("sentence_length", ExpectColumnValuesToBeBetween(column="words", min_value=1), "too short", str)
    with pytest.raises(SpanflowError, match="could not run the check sentence_length"):
        list(run_suites([Suite("sentence", [SimpleNamespace(words="three")], [rule])], Validation()))
