"""What a corpus is expected to be, as Great Expectations suites that run in memory and give findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import (
    ExpectColumnPairValuesToBeEqual,
    ExpectColumnValuesToBeBetween,
    ExpectColumnValuesToBeInSet,
)
from great_expectations.expectations.expectation import Expectation

from spanflow.corpus.normalise import normalise_word
from spanflow.errors import SpanflowError
from spanflow.quality.findings import Example, Finding, around, counted, graded, other_place, place, quote, shorten
from spanflow.quality.tables import TRAIN, LabelRow, SentenceRow, SpanRow, SplitRow, Tables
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


def build_suites(tables: Tables, settings: Validation) -> Iterator[Suite[Any]]:
    filled = [row for row in tables.splits if row.sentences]
    yield Suite("sentence", tables.all_sentences, [_HAS_WORDS])
    yield Suite("sentence", tables.sentences, [_ALIGNED, _IN_ONE_SPLIT, _sentence_length(settings)])
    yield Suite("span", tables.spans, [_span_length(settings)])
    yield Suite("label", tables.labels, list(_label_rules(tables, settings)))
    yield Suite("split", tables.splits, [_HAS_SENTENCES])
    yield Suite("split", filled, [_split_size(settings), _span_share(settings)])
    yield Suite("split", [row for row in filled if row.name == TRAIN], [_HAS_SPANS])


def _untagged_text(row: SentenceRow) -> Example:
    edges = [0, *(edge for offset in row.sentence.offsets for edge in offset), len(row.sentence.text)]
    gaps = (row.sentence.text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    untagged = shorten(" ".join(gap for gap in gaps if normalise_word(gap)))
    return quote(row.sentence, f'"{untagged}" is in the text but not among the words')


def _leak(row: SentenceRow) -> Example:
    cause = f"this sentence of {row.split} is also in {row.first_split}, at {place(row.first.origin)}"
    return replace(quote(row.sentence, cause), data=other_place(row.first.origin))


def _at_span(row: SpanRow, cause: str) -> Example:
    return Example(row.sentence.origin, cause, around(row.sentence, row.span.start, row.span.end))


_HAS_WORDS = Rule[SentenceRow](
    "empty_sentences",
    ExpectColumnValuesToBeBetween(column="words", min_value=1),
    "with no words. Empty rows are kept, so that output matches input row for row",
    lambda row: Example(row.sentence.origin, "no words"),
)
_ALIGNED = Rule[SentenceRow](
    "alignment",
    ExpectColumnPairValuesToBeEqual(column_A="text", column_B="tagged_text"),
    "with text that is in no word, and so has no tag. Give the missing words and their tags",
    _untagged_text,
)
_IN_ONE_SPLIT = Rule[SentenceRow](
    "leaks",
    ExpectColumnPairValuesToBeEqual(column_A="split", column_B="first_split"),
    "repeated from another split, which makes scores too high. Keep each sentence in one split",
    _leak,
)
_HAS_SENTENCES = Rule[SplitRow](
    "empty_splits",
    ExpectColumnValuesToBeBetween(column="sentences", min_value=1),
    "with no sentences. Give it labelled sentences or, if it is drawn from train, a larger corpus",
    lambda row: Example(row.origin, f"{row.name} is empty"),
)
_HAS_SPANS = Rule[SplitRow](
    "no_train_spans",
    ExpectColumnValuesToBeBetween(column="spans", min_value=1),
    "with no span to learn from. Check that the right column is read as the tags",
    lambda row: Example(row.origin, f"{row.name} has {counted(row.sentences, 'sentence')} and no span"),
)


def _sentence_length(settings: Validation) -> Rule[SentenceRow]:
    return Rule(
        "sentence_length",
        ExpectColumnValuesToBeBetween(column="words", min_value=settings.min_words, max_value=settings.max_words),
        f"outside {settings.min_words} to {settings.max_words} words (min_words, max_words). Check where sentences end",
        lambda row: quote(row.sentence, counted(row.words, "word")),
    )


def _span_length(settings: Validation) -> Rule[SpanRow]:
    return Rule(
        "span_length",
        ExpectColumnValuesToBeBetween(column="words", max_value=settings.max_span_words),
        f"of more than {counted(settings.max_span_words, 'word')} (max_span_words). Check where spans end",
        lambda row: _at_span(row, f"{row.span.label} span of {row.words} words"),
    )


def _split_size(settings: Validation) -> Rule[SplitRow]:
    return Rule(
        "small_splits",
        ExpectColumnValuesToBeBetween(column="sentences", min_value=settings.min_sentences),
        f"of fewer than {settings.min_sentences} sentences (min_sentences). Scores will be rough until there are more",
        lambda row: Example(row.origin, f"{row.name} has {counted(row.sentences, 'sentence')}"),
    )


def _span_share(settings: Validation) -> Rule[SplitRow]:
    low, high = settings.min_span_share, settings.max_span_share
    return Rule(
        "span_share",
        ExpectColumnValuesToBeBetween(column="span_share", min_value=low, max_value=high),
        f"where the share of words in spans is outside {low:.1%} to {high:.1%} (min_span_share, max_span_share)",
        lambda row: Example(row.origin, f"{row.span_share:.1%} of the words of {row.name} are in spans"),
    )


def _label_rules(tables: Tables, settings: Validation) -> Iterator[Rule[LabelRow]]:
    def with_count(row: LabelRow, cause: str) -> Example:
        return _at_span(row.first, f"{row.label} ({counted(row.spans, 'span')}) {cause}")

    low, high = settings.min_label_share, settings.max_label_share
    yield Rule(
        "label_share",
        ExpectColumnValuesToBeBetween(column="share", min_value=low, max_value=high),
        f"whose share of spans is outside {low:.1%} to {high:.1%} (min_label_share, max_label_share). "
        "A rare label is hard to learn, and may be a misspelling",
        lambda row: with_count(row, f"is {row.share:.2%} of all spans"),
    )
    if settings.labels is not None:
        yield Rule(
            "unknown_labels",
            ExpectColumnValuesToBeInSet(column="label", value_set=list(settings.labels)),
            f"not among {', '.join(settings.labels)}. Correct the tags, or add to validation.labels",
            lambda row: with_count(row, "is not a known label"),
        )
    if trained := sorted({row.span.label for row in tables.spans if row.split == TRAIN}):
        yield Rule(
            "labels_missing_from_train",
            ExpectColumnValuesToBeInSet(column="label", value_set=trained),
            "with no span in train. A model cannot predict a label that it never saw",
            lambda row: with_count(row, f"is in {row.first.split} but not in train"),
        )
