"""The small install has all of spanflow's code, but only the libraries that tag with an exported model."""

from collections.abc import Iterator
from contextlib import contextmanager

from spanflow.errors import SpanflowError


class NotInstalledError(SpanflowError, ImportError):
    """The small install was asked for something that only the full one can do."""


def require_full_install(task: str, library: str = "torch") -> None:
    from importlib.metadata import distributions

    if any(found.version.endswith("+small") for found in distributions(name="spanflow")):
        raise NotInstalledError(
            f"{task} needs {library}, which the small install of spanflow leaves out. "
            "For the full install, run `pip install --constraint constraints.txt .` in a clone"
        ) from None


@contextmanager
def explaining_missing_libraries(task: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name:
            require_full_install(task, error.name.partition(".")[0])
        raise
