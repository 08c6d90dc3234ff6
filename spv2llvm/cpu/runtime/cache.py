"""Compiled code on disk, under the user's cache folder. Any entry may vanish at any time."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite

from spv2llvm import system
from spv2llvm.version import __version__

MOST_BYTES = 256 << 20
Entry = tuple[bytes, Any]  # object code, and what JSON can hold


def folder() -> Path | None:
    """SPV2LLVM_CACHE names another one; set and empty, it turns the cache off."""
    chosen = os.environ.get("SPV2LLVM_CACHE")
    if chosen is not None:
        return Path(chosen) if chosen else None
    return Path(system.cache_folder(), "spv2llvm")


@cache
def _release() -> str:
    """The version, and also the state of the source, which changes more often in a checkout."""
    root = Path(__file__).parents[2]
    files = sorted(path for pattern in ("*.py", "*.ll") for path in root.rglob(pattern))
    states = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]
    return repr((__version__, llvmlite.__version__, states))


def _read(path: Path) -> Entry | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if hashlib.sha256(path.name.encode() + data[32:]).digest() != data[:32]:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # which makes it the last to be evicted
    notes, _, code = data[32:].partition(b"\n")
    return code, json.loads(notes)


def _write(path: Path, entry: Entry) -> None:
    body = json.dumps(entry[1]).encode() + b"\n" + entry[0]
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(".code", dir=path.parent)
    with open(handle, "wb") as file:
        file.write(hashlib.sha256(path.name.encode() + body).digest() + body)
    os.replace(temporary, path)
    # Each of the 16 subfolders keeps its share, so that no write has to look at them all.
    entries = sorted(
        ((e.stat(), e) for e in path.parent.glob("*.code")), key=lambda pair: -pair[0].st_mtime
    )
    total = 0
    for status, other in entries:
        total += max(status.st_size, 64 << 10)
        if total > MOST_BYTES // 16:
            other.unlink(missing_ok=True)


def _path(key: object) -> Path | None:
    root = folder()
    if not root:
        return None
    name = hashlib.sha256(repr((_release(), key)).encode(errors="replace")).hexdigest()
    return root / name[0] / f"{name}.code"


def find(key: object) -> Entry | None:
    """`key` is told apart by its `repr`."""
    path = _path(key)
    return _read(path) if path else None


def keep(key: object, entry: Entry) -> None:
    """A folder that cannot be written is no failure."""
    if path := _path(key):
        with contextlib.suppress(OSError):
            _write(path, entry)


def cached(key: object, build: Callable[[], Entry]) -> Entry:
    entry = find(key)
    if not entry:
        keep(key, entry := build())
    return entry
