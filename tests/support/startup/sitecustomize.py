"""The tests put this on PYTHONPATH, so it runs first in each Python process that they start."""

import atexit
import gc
import os

# Prefect and MLflow otherwise spend a third of their start-up looking for garbage.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

if "PRELOADED" in os.environ:
    import preloading

    preloading.hand_over()
if "WATCH_LOG" in os.environ:
    import connection_watch  # noqa: F401
