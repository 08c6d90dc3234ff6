"""The functions that the checker's runtime exports."""

from __future__ import annotations

from functools import partial

from spv2llvm.cpu.check import ordering, records, shadow
from spv2llvm.cpu.check.code import Routine, define
from spv2llvm.cpu.check.state import ACCESSES
from spv2llvm.ir.text.printer import module_text
from spv2llvm.ir.values import Module

PREFIX = "spv2llvm_check_"
# Each with the number of its arguments. `jit.check.NAME` calls the one of that name.
ROUTINES: dict[str, tuple[Routine, int]] = {
    "begin": (ordering.begin, 3),
    "barrier": (ordering.barrier, 4),
    "subgroup_barrier": (ordering.subgroup_barrier, 4),
    "release_fence": (ordering.release_fence, 5),
    "acquire_fence": (ordering.acquire_fence, 5),
    "wait": (ordering.wait, 3),
    "agree": (ordering.agree, 4),
    **{kind: (partial(shadow.access, kind), 5) for kind in ACCESSES},
    "report": (records.report, 6),
    "release": (records.release, 1),
}
SYMBOLS = [PREFIX + name for name in ROUTINES]


def text(triple: str, layout: str) -> str:
    module = Module(triple, layout)
    for name, (routine, arity) in ROUTINES.items():
        define(module, PREFIX + name, routine, arity)
    return module_text(module)
