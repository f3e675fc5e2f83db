"""Runs Great Expectations suites in memory and turns their failures into findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation

from spanflow.errors import SpanflowError
from spanflow.quality.findings import Example, Finding, counted, graded
from spanflow.settings.validation import Validation

Row = TypeVar("Row")


@dataclass(frozen=True)
class Rule(Generic[Row]):
    """`problem` follows the count of failing rows in the message; `example` explains one such row."""

    check: str
    expectation: Expectation
    problem: str
    example: Callable[[Row], Example]


@dataclass(frozen=True)
class Suite(Generic[Row]):
    """Rules over the rows of one table, each of which is a `noun`. Columns are the rows' attributes."""

    noun: str
    rows: Sequence[Row]
    rules: Sequence[Rule[Row]]


def run_suites(suites: Iterable[Suite[Any]], settings: Validation) -> Iterator[Finding]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(mode="ephemeral", project_config=config).data_sources.add_pandas("corpus")
    table = source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("whole")
    for suite in suites:
        rules = {rule.check: rule for rule in suite.rules if getattr(settings.grades, rule.check) != "off"}
        if not rules or not suite.rows:
            continue
        expectations = [rule.expectation.copy(update={"meta": {"check": check}}) for check, rule in rules.items()]
        outcome: Any = table.get_batch({"dataframe": _frame(suite.rows, expectations)}).validate(
            gx.ExpectationSuite(suite.noun, expectations=expectations),
            result_format={"result_format": "COMPLETE", "return_unexpected_index_query": False},
        )
        for result in outcome.results:
            rule = rules[result.expectation_config.meta["check"]]
            failed = [suite.rows[index] for index in _failed_rows(rule.check, result)]
            message = f"{counted(len(failed), suite.noun)} {rule.problem}"
            yield from graded(rule.check, settings, message, failed, rule.example)


def _frame(rows: Sequence[Any], expectations: Sequence[Expectation]) -> pd.DataFrame:
    columns = sorted({getattr(each, key, "") for each in expectations for key in ("column", "column_A", "column_B")})
    return pd.DataFrame({column: [getattr(row, column) for row in rows] for column in columns if column})


def _failed_rows(check: str, result: Any) -> list[int]:
    """A check that could not run fails with no rows, which must not read as a pass."""
    if result.success:
        return []
    if not result.result.get("unexpected_index_list"):
        raise SpanflowError(f"Great Expectations could not run the check {check}: {result.exception_info}")
    return result.result["unexpected_index_list"]
