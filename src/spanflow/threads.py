"""How the libraries' threads share a machine that has other work."""

import os

_WAITING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


def let_idle_threads_sleep() -> None:
    """A thread that spins while it waits takes the core that its partner needs, once another process is busy.

    torch and numpy read these variables when they are imported. One that the user has set is kept.
    """
    for name, value in _WAITING.items():
        os.environ.setdefault(name, value)
