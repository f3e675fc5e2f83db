"""The latest texts that the server tagged, in a file that `drift` and `suggest` read. Kept only if asked for."""

import json
import logging
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from spanflow.errors import InputError, Origin
from spanflow.files import staged

log = logging.getLogger(__name__)

MOST_CHARACTERS = 5_000_000
SECONDS_BETWEEN_SAVES = 10.0


class TextSample:
    """A text that comes again is kept once. The file has JSON Lines with `text` and `served`, the oldest first."""

    def __init__(self, path: Path, size: int) -> None:
        """Goes on from the sample that is at `path`. Any other file there is refused."""
        if path.suffix.lower() != ".jsonl":
            raise InputError("the sample is written as JSON Lines, so end its name with .jsonl", Origin(str(path)))
        self.path, self._size = path, size
        self._served: OrderedDict[str, str] = OrderedDict()
        self._characters, self._unsaved, self._failing = 0, False, False
        self._lock, self._in_file = threading.Lock(), set[str]()
        if path.exists():
            self._load()
            self._in_file = set(self._served)

    def add(self, texts: Iterable[str]) -> None:
        served = datetime.now(UTC).isoformat(timespec="seconds")
        with self._lock:
            for text in texts:
                if text.strip():
                    self._keep(text, served)
                    self._unsaved = True

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Write the file now and then, and at the end. A path that can't be written is refused at the start."""
        if not self.path.exists():
            self._write([])
        ended = threading.Event()

        def keep_saving() -> None:
            while not ended.wait(SECONDS_BETWEEN_SAVES):
                self._save()

        thread = threading.Thread(target=keep_saving, daemon=True)
        thread.start()
        log.info("Keeping the latest %s texts in %s", f"{self._size:,}", self.path)
        try:
            yield
        finally:
            ended.set()
            thread.join()
            self._save()

    def _keep(self, text: str, served: str) -> None:
        self._characters += 0 if text in self._served else len(text)
        self._served[text] = served
        self._served.move_to_end(text)
        while len(self._served) > self._size or self._characters > MOST_CHARACTERS:
            self._characters -= len(self._served.popitem(last=False)[0])

    def _load(self) -> None:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    row = json.loads(line)
                except ValueError:
                    row = None
                match row:
                    case {"text": str(text), "served": str(served), **others} if not others:
                        self._keep(text, served)
                    case _:
                        raise InputError(
                            "this is not a sample that the server wrote, and it would be replaced. Name a new file",
                            Origin(str(self.path), number),
                        )

    def _save(self) -> None:
        """A full disk costs a warning, and no request."""
        removed = self._removed() if self._unsaved else set()
        with self._lock:
            if not self._unsaved:
                return
            for text in removed & self._served.keys():
                del self._served[text]
                self._characters -= len(text)
            rows, self._unsaved = list(self._served.items()), False
        try:
            self._write(rows)
            self._failing, self._in_file = False, {text for text, _ in rows}
        except OSError as error:
            if not self._failing:
                log.warning("the sample could not be written to %s (%s); trying again", self.path, error.strerror)
            self._unsaved = self._failing = True

    def _removed(self) -> set[str]:
        """The texts that were taken out of the file since it was written, as by `spanflow erase`."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return self._in_file - {json.loads(line)["text"] for line in self.path.read_bytes().splitlines()}
        return set()

    def _write(self, rows: Iterable[tuple[str, str]]) -> None:
        with staged(self.path) as draft:
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                for text, served in rows:
                    file.write(json.dumps({"text": text, "served": served}, ensure_ascii=False) + "\n")
