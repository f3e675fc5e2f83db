"""Where runs, versions and their files are kept: in the workspace, or on a server."""

from spanflow.registry.store.connection import (
    Reader,
    Store,
    catalogues_of,
    if_missing_or_taken,
    local_lock,
    open_reader,
    open_store,
    overwrite,
)

__all__ = [
    "Reader",
    "Store",
    "catalogues_of",
    "if_missing_or_taken",
    "local_lock",
    "open_reader",
    "open_store",
    "overwrite",
]
