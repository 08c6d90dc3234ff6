"""Which files are source code, and how one is to be compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

# glslang's names for the stages, which are also the extensions of GLSL files.
STAGES = (
    "comp", "frag", "vert", "geom", "tesc", "tese", "mesh", "task",
    "rgen", "rint", "rahit", "rchit", "rmiss", "rcall",
)  # fmt: skip
SUFFIXES = ("cl", "glsl", "hlsl", *STAGES)


class Build(NamedTuple):
    """What the compiler of a source file is told."""

    options: Sequence[str] = ()  # such as -DN=4
    entry: str | None = None  # which HLSL needs to know
    is_run: bool = False  # if so, it gets line numbers
    is_checked: bool = False


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def is_source(path: str) -> bool:
    return suffix_of(path) in SUFFIXES
