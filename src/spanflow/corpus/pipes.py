"""Lines from a pipe or a terminal, with a way to ask whether the next one has come."""

import codecs
import io
import select
from collections import deque
from typing import BinaryIO, Self

from spanflow.corpus.limits import MAX_LINE_CHARACTERS


class Pipe:
    """Python's text streams don't tell what they have buffered, so this keeps the buffer itself."""

    def __init__(self, binary: io.BufferedReader, encoding: str) -> None:
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._binary, self._decoder = binary, io.IncrementalNewlineDecoder(decoder, translate=False)
        self._lines: deque[str] = deque()
        self._unfinished, self._ended = "", False

    @classmethod
    def of(cls, binary: BinaryIO, encoding: str) -> Self | None:
        return cls(binary, encoding) if isinstance(binary, io.BufferedReader) and not binary.seekable() else None

    def _fill(self) -> None:
        data = self._binary.read1(1 << 16)
        self._ended = not data
        lines = io.StringIO(self._unfinished + self._decoder.decode(data, self._ended), newline="").readlines()
        goes_on = lines and data and lines[-1][-1] not in "\r\n" and len(lines[-1]) <= MAX_LINE_CHARACTERS + 1
        self._unfinished = lines.pop() if goes_on else ""
        self._lines += lines

    def has_more(self, seconds: float = 0) -> bool:
        """Whether a line with text, or the end, is there to be read or comes within this time."""
        while not self._ended and not any(map(str.strip, self._lines)):
            if len(self._lines) > 100 or not select.select([self._binary], [], [], max(seconds, 0))[0]:
                return False
            self._fill()
        return True

    def readline(self, _limit: int) -> str:
        while not self._lines and not self._ended:
            self._fill()
        return self._lines.popleft() if self._lines else ""
