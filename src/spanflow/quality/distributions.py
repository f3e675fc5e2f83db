"""What a corpus holds, in numbers. These findings inform and never fail."""

from collections import Counter
from collections.abc import Iterator
from statistics import median_low

from spanflow.quality.findings import Example, Finding, counted
from spanflow.quality.tables import Tables

LISTED = 10


def distributions(tables: Tables) -> Iterator[Finding]:
    yield _split_sizes(tables)
    if tables.spans:
        yield _label_distribution(tables)
        yield _span_length_distribution(tables)


def _split_sizes(tables: Tables) -> Finding:
    lengths: dict[str, list[int]] = {split.name: [] for split in tables.splits}
    for row in tables.sentences:
        lengths[row.split].append(row.words)
    data, lines = {}, []
    for split in tables.splits:
        median, longest = median_low(lengths[split.name] or [0]), max(lengths[split.name], default=0)
        sizes = {"sentences": split.sentences, "words": split.words, "spans": split.spans}
        data[split.name] = {**sizes, "median_words": median, "max_words": longest}
        summary = ", ".join(counted(number, name[:-1]) for name, number in sizes.items())
        lines.append(Example(None, f"{split.name}: {summary}; median length {median}, longest {longest}"))
    message = f"{counted(len(tables.sentences), 'sentence')} in {counted(len(tables.splits), 'split')}"
    return Finding("split_sizes", "info", message, len(lines), tuple(lines), data)


def _label_distribution(tables: Tables) -> Finding:
    counts: dict[str, Counter[str]] = {split.name: Counter() for split in tables.splits}
    for row in tables.spans:
        counts[row.split][row.span.label] += 1
    lines = tuple(
        Example(
            None, f"{row.label}: {row.share:.1%}; " + ", ".join(f"{n[row.label]:,} in {s}" for s, n in counts.items())
        )
        for row in sorted(tables.labels, key=lambda row: (-row.spans, row.label))[:LISTED]
    )
    message = f"{counted(len(tables.spans), 'span')} with {counted(len(tables.labels), 'label')}"
    data = {split: dict(sorted(labels.items())) for split, labels in counts.items()}
    return Finding("label_distribution", "info", message, len(tables.labels), lines, data)


def _span_length_distribution(tables: Tables) -> Finding:
    counts = sorted(Counter(row.words for row in tables.spans).items())
    lines = tuple(
        Example(None, f"{counted(length, 'word')}: {count / len(tables.spans):.1%}; {counted(count, 'span')}")
        for length, count in counts[:LISTED]
    )
    message = f"the longest span has {counted(counts[-1][0], 'word')}"
    data = {str(length): count for length, count in counts}
    return Finding("span_length_distribution", "info", message, len(counts), lines, data)
