"""The errors that reach users as one message, and the exit status of each."""

from dataclasses import dataclass

from spanflow.redaction import without_secrets


@dataclass(frozen=True, slots=True)
class Origin:
    """Where something was read. Lines count from 1."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class SpanflowError(Exception):
    """A failure whose message says all that the user needs. A password in an address is left out of it."""

    status = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class InputError(SpanflowError):
    """Bad data or settings. Trying again won't help.

    If the fault lies in a file, `origin` has that `file` and its `line`, and `message` is the text without them.
    """

    status = 2

    def __init__(self, message: str, origin: Origin | None = None) -> None:
        super().__init__(f"{origin}: {message}" if origin else message)
        self.message, self.origin = message, origin


class RowError(InputError):
    """A fault of one row of a corpus, which leaves the other rows readable."""

    def __init__(self, message: str, origin: Origin | None = None, cause: str = "other", nearest: str = "") -> None:
        """`cause` is what such rows are counted by. `nearest` is the part of the sentence that may have been meant."""
        super().__init__(message, origin)
        self.cause, self.nearest = cause, nearest
        self.others: list[RowError] = []
        """Further faults of the same sentence."""


class UnavailableError(InputError):
    """A source or an encoder is neither on this machine nor at its address."""


class DiskFullError(SpanflowError):
    """A write failed for want of room."""

    ADVICE = "Free some room, for example with `spanflow prune`, and repeat the command"


class ServiceError(SpanflowError):
    """A server is down or busy. Trying again may help."""
