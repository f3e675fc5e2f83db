"""A frozen encoder's states, computed once and kept on disk for every experiment, seed, fold and sweep.

A window is known by the hash of its pieces, which already reflect the sentence and every subword setting. Windows lie
in files that are written whole under a random name and never changed, so writers need no lock and a killed one leaves
only a draft. A reader checks each window that it takes against its checksum. It maps its files, and goes on undisturbed
if they are deleted.
"""

import hashlib
import logging
import mmap
import os
import time
import uuid
import zlib
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from spanflow.cache import cache_folder, size_limit
from spanflow.files import digest, sha256_of
from spanflow.progress import Meter
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.encoder.windows import Encoder, Window

log = logging.getLogger(__name__)

FORMAT = 1

Halves = NDArray[np.float16]

_INDEX = np.dtype([("key", "V16"), ("pieces", "<i4"), ("width", "<i4"), ("checksum", "<u4")])
_WITHOUT_CHECKSUMS = np.dtype(_INDEX.descr[:-1])
"""Earlier releases wrote such files. They can't be checked, so they are passed over until they are trimmed."""
_SUFFIX = ".states"
_PIECES_PER_CALL, _PIECES_PER_FILE, _MOST_NEW_FILES = 1536, 6000, 100
_RESIDENT_BYTES = 1 << 28
_DRAFT_SECONDS = 3600
_LARGEST, _SMALLEST = float(np.finfo(np.float16).max), float(np.finfo(np.float16).smallest_normal)


def states_folder() -> Path:
    return cache_folder() / "states"


def key_of_int8(pretrained: str, graph: Path) -> str:
    """The graph holds every layer's scales, so it stands for their rounding too."""
    return digest([pretrained, sha256_of(graph)])


def _key(window: Window) -> bytes:
    return hashlib.blake2b(window.ids.astype("<i8").tobytes(), digest_size=16).digest()


def _checksum(key: bytes, states: bytes) -> int:
    return zlib.crc32(states, zlib.crc32(key))


def _checked(file: BinaryIO, wanted: Container[bytes]) -> dict[bytes, tuple[int, tuple[int, int]]]:
    """Where the wanted windows start in the file, and their shapes. Raises ValueError if one is damaged."""
    index, start = np.lib.format.read_array(file), file.tell()
    if index.dtype == _WITHOUT_CHECKSUMS:
        return {}
    found, end = {}, os.fstat(file.fileno()).st_size
    for key, pieces, width, checksum in index.tolist():
        size = 2 * pieces * width
        if not 0 < size <= end - start:
            raise ValueError("the index is wrong")
        if key in wanted:
            if _checksum(key, os.pread(file.fileno(), size, start)) != checksum:
                raise ValueError("the states are wrong")
            found[key] = start, (pieces, width)
        start += size
    return found


class CachedEncoder:
    """An `Encoder` that takes states from the user's cache, and computes and stores those that it lacks."""

    def __init__(self, weights: str, layers: Sequence[int], load: Callable[[], Encoder]) -> None:
        """`weights` is a hash of the encoder. `load` gives it, reading these layers, once a window is not cached."""
        self._folder = states_folder() / digest([FORMAT, weights, list(layers)])[:24]
        self._load = cache(load)
        self._found: dict[bytes, Halves] = {}
        self._maps: list[mmap.mmap] = []
        self._resident = 0

    def states(self, windows: Sequence[Window]) -> list[Halves]:
        """For each window, the states at its rows."""
        keys = self.fill(windows)
        found = [self._found[key][window.rows] for key, window in zip(keys, windows, strict=True)]
        self._resident += sum(each.nbytes for each in found)
        if self._resident > _RESIDENT_BYTES:
            # Pages that were read count as this process's memory until they are handed back to the system's cache.
            self._resident = 0
            for mapped in self._maps:
                mapped.madvise(mmap.MADV_DONTNEED)
        return found

    def fill(self, windows: Sequence[Window]) -> list[bytes]:
        """Find or compute the states of all these windows, and give their keys."""
        keys = [_key(window) for window in windows]
        if missing := {key: window for key, window in zip(keys, windows, strict=True) if key not in self._found}:
            for path in sorted(self._folder.glob(f"*{_SUFFIX}")):
                self._take(path, missing)
        if missing:
            self._encode(missing)
            self._load.cache_clear()
        return keys

    def _take(self, path: Path, missing: dict[bytes, Window]) -> None:
        """Move the windows that the file holds out of `missing`."""
        try:
            with path.open("rb") as file:
                if not (places := _checked(file, missing)):
                    return
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError:
            return
        except (ValueError, TypeError, EOFError, SyntaxError, TokenError):
            log.warning("%s is damaged, so its states are computed again", path)
            with suppress(OSError):
                path.unlink()
            return
        self._maps.append(mapped)
        for key, (start, shape) in places.items():
            self._found[key] = np.ndarray(shape, "<f2", mapped, start)
            del missing[key]
        with suppress(OSError):
            os.utime(path)

    def _encode(self, missing: Mapping[bytes, Window]) -> None:
        size_limit()  # a bad setting is refused before the work
        total = sum(len(window.ids) for window in missing.values())
        log.info("Encoding %d new sentences or parts of long ones; their states are cached", len(missing))
        per_file = max(_PIECES_PER_FILE, total // _MOST_NEW_FILES)  # each mapped file takes a descriptor
        with Meter(total).showing("Encoding") as advance:
            for in_file in _runs(sorted(missing, key=lambda key: len(missing[key].ids)), missing, per_file):
                made: dict[bytes, Halves] = {}
                for keys in _runs(in_file, missing, _PIECES_PER_CALL):
                    whole = [Window(missing[key].ids, np.arange(len(missing[key].ids))) for key in keys]
                    made.update(zip(keys, map(_halves, self._load().states(whole)), strict=True))
                    advance(sum(len(window.ids) for window in whole))
                unstored = {key: missing[key] for key in made}
                if path := self._write(made):
                    self._take(path, unstored)
                    trim(size_limit())
                self._found.update((key, made[key]) for key in unstored)

    def _write(self, states: Mapping[bytes, Halves]) -> Path | None:
        path = self._folder / f"{uuid.uuid4().hex}{_SUFFIX}"
        draft = path.with_suffix(".draft")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                index = [(key, *each.shape, _checksum(key, each.tobytes())) for key, each in states.items()]
                np.lib.format.write_array(file, np.array(index, _INDEX))
                file.writelines(each.tobytes() for each in states.values())
                file.flush()
                os.fsync(file.fileno())
            return draft.replace(path)
        except OSError as error:
            log.warning("states could not be cached in %s (%s), so they are held in memory", self._folder, error)
            with suppress(OSError):
                draft.unlink()
            return None


def _halves(states: NDArray[np.floating]) -> Halves:
    return states.clip(-_LARGEST, _LARGEST).astype("<f2")


def as_stored(states: NDArray[np.floating]) -> Floats:
    """The values that the cache would give back, several times as fast as numpy converts to float16 and back.

    Adding a number that is 2¹³ times as large rounds off just the bits that float16 lacks.
    """
    rounded = states.astype(np.float32, copy=False).clip(-_LARGEST, _LARGEST)
    large = rounded.view(np.uint32) & 0x7F800000  # the power of two below each value
    np.maximum(large.view(np.float32), _SMALLEST, out=large.view(np.float32))
    large += (13 << 23) | (1 << 22)
    rounded += large.view(np.float32)
    rounded -= large.view(np.float32)
    return rounded


def _runs(keys: Sequence[bytes], windows: Mapping[bytes, Window], pieces: int) -> list[list[bytes]]:
    """The keys in order, in runs of about so many pieces."""
    runs: list[list[bytes]] = []
    size = pieces
    for key in keys:
        if size >= pieces:
            runs.append([])
            size = 0
        runs[-1].append(key)
        size += len(windows[key].ids)
    return runs


def files_holding(windows: Sequence[Window]) -> list[Path]:
    """Those of any encoder that have the states of one of these windows."""
    keys, found = set(map(_key, windows)), []
    for path in states_folder().glob(f"*/*{_SUFFIX}") if keys else ():
        with suppress(OSError, ValueError, IndexError, EOFError), path.open("rb") as file:
            found += [path] * (not keys.isdisjoint(np.lib.format.read_array(file)["key"].tolist()))
    return found


def trim(limit: int) -> None:
    """Delete the least recently used states beyond `limit` bytes, and the drafts of writers that were killed."""
    files = []
    for path in states_folder().glob("*/*"):
        with suppress(OSError):
            stat = path.stat()
            if path.suffix == _SUFFIX:
                files.append((stat.st_mtime_ns, stat.st_size, path))
            elif path.suffix == ".draft" and time.time() - stat.st_mtime > _DRAFT_SECONDS:
                path.unlink()
    kept = 0
    for _, size, path in sorted(files, reverse=True):
        kept += size
        if kept > limit:
            with suppress(OSError):
                path.unlink()
