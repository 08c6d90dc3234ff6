"""Which kinds of finding the user has asked for."""

from __future__ import annotations

import os
from collections.abc import Iterable

from spv2llvm.cpu.abi import CHECKS
from spv2llvm.errors import LaunchError

USUAL = tuple(kind for kind in CHECKS if kind != "nan")
ALWAYS = ("bounds", "barrier", "trap", "timeout")  # which may be named, to no effect


def kinds(check: bool | str | Iterable[str] | None) -> tuple[str, ...]:
    """None leaves it to SPV2LLVM_CHECK. A string has commas between its kinds."""
    given = os.environ.get("SPV2LLVM_CHECK", "") if check is None else check
    if isinstance(given, int) or (isinstance(given, str) and given in ("", "0", "1")):
        return USUAL if int(given or 0) else ()
    words = given.replace(",", " ").split() if isinstance(given, str) else given
    named = list(words) if isinstance(words, Iterable) else [words]
    for kind in named:
        if kind not in (*CHECKS, *ALWAYS):
            where = "SPV2LLVM_CHECK" if check is None else "check"
            raise LaunchError(f"{where} names {kind!r}; the kinds are {', '.join(CHECKS)}")
    return tuple(kind for kind in CHECKS if kind in named)
