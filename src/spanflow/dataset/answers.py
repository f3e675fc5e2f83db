"""What people have answered on the labelling page, until it becomes a batch.

The answers hold text, so they lie in the workspace's local state, which git leaves out and `erase` searches.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Literal

from filelock import FileLock, Timeout

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.provenance import mark_of
from spanflow.corpus.record import from_record, to_record
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import naming, read_versioned, write_versioned
from spanflow.migrations import Stored
from spanflow.workspace.layout import Workspace

Draw = Literal["pick", "dev", "test", "review"]
"""Why a post is shown: a model picked it, it is a fair draw for one of these splits, or an audit doubts its labels."""

_KEY = "spanflow_answer"


@dataclass(frozen=True)
class Answer:
    """A post with the spans that a person gave it. `revision` counts the times that it has been answered."""

    sentence: Sentence
    draw: Draw
    skipped: bool = False
    revision: int = 1


@contextmanager
def only_labelling(workspace: Workspace) -> Iterator[None]:
    """Keep the answers to this process. A killed one's lock goes with it."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(workspace.state / "labelling" / "lock", timeout=0))
        except Timeout:
            raise InputError(
                "`spanflow label` is running in this workspace. Stop it first; no answer is lost"
            ) from None
        yield


class Answers:
    """A dataset's open answers, in a file that gains a line for each. Use it under `only_labelling`."""

    def __init__(self, workspace: Workspace, dataset: str) -> None:
        self.path = workspace.state / "labelling" / f"{dataset}.jsonl"
        self._passed = self.path.with_suffix(".passed.json")
        self.passed: set[str] = set(read_versioned(self._passed)["keys"] if self._passed.is_file() else ())
        """What earlier batches skipped, by `sentence_key`, or reviewed, by `review_key`."""
        self.latest: dict[str, Answer] = {}
        """By `sentence_key`, in the order of each post's first answer."""
        *lines, last = (self.path.read_bytes() if self.path.is_file() else b"").split(b"\n")
        for number, line in enumerate(lines, 1):
            self._read(line, number)
        self._end = sum(map(len, lines)) + len(lines)
        if last.strip():  # a write that was cut short, unless an editor has only dropped the line's end
            with suppress(InputError):
                self.save(self._read(last, len(lines) + 1))

    def _read(self, line: bytes, number: int) -> Answer:
        origin = Origin(str(self.path), number)
        try:
            row = json.loads(line)
            own = Stored.ANSWERS.migrated(row[_KEY], origin)
            sentence = from_record(row, [(start, end) for start, end in own.pop("offsets")])
            place = own.pop("origin")
            answer = Answer(sentence.with_provenance(id=row.get("id"), origin=place and Origin(**place)), **own)
        except (ValueError, KeyError, TypeError):
            raise InputError("this line is damaged. Remove it, and label its post again", origin) from None
        self.latest[sentence_key(sentence)] = answer
        return answer

    def save(self, answer: Answer) -> None:
        """It is on the disk when this returns. What a failed write left is written over."""
        sentence = answer.sentence
        own: dict[str, object] = {"draw": answer.draw, "skipped": answer.skipped, "revision": answer.revision}
        own |= {"offsets": sentence.offsets, "origin": sentence.origin and asdict(sentence.origin)}
        line = json.dumps({**to_record(sentence), _KEY: Stored.ANSWERS.stamped(own)}, ensure_ascii=False) + "\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with naming(self.path), self.path.open("ab") as file:
            file.truncate(end := min(self._end, file.tell()))
            end += file.write(line.encode())
            file.flush()
            os.fsync(file.fileno())
        self._end, self.latest[sentence_key(sentence)] = end, answer

    def gold(self) -> list[Sentence]:
        """The posts that were not skipped, each saying whether it was a fair draw."""
        kept = (each for each in self.latest.values() if not each.skipped)
        return [each.sentence.with_provenance(picked=each.draw not in ("dev", "test")) for each in kept]

    def close(self) -> None:
        """Once the `gold` is in the dataset, keep only the hashes of what need not be shown again."""
        for key, each in self.latest.items():
            if each.draw == "review" or each.skipped:
                self.passed.add(review_key(each.sentence) if each.draw == "review" else key)
        write_versioned(self._passed, {"keys": sorted(self.passed)})
        self.path.unlink(missing_ok=True)
        self.latest, self._end = {}, 0


def review_key(sentence: Sentence) -> str:
    """It changes with the labels, so that a sentence is doubted anew once someone has relabelled it."""
    return f"{sentence_key(sentence)} {mark_of(sentence)}"
