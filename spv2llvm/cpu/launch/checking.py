"""The checker's memory during one call of a kernel, and the faults that it holds afterwards."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from spv2llvm import limits
from spv2llvm.cpu.check import state
from spv2llvm.cpu.check.runtime import PREFIX
from spv2llvm.cpu.check.state import FINDING, GROUP, INVOCATION, STATE
from spv2llvm.cpu.launch.findings import Fault
from spv2llvm.cpu.launch.tasks import Step
from spv2llvm.cpu.runtime.pool import runtime
from spv2llvm.errors import KernelError, LaunchError

# The first shadows lie in an array of NumPy's, which gets huge pages if it is large.
WORDS_FOR_EACH, MOST_WORDS = 8, 1 << 23  # for an invocation, and in all
FAILURES = {
    state.OUT_OF_MEMORY: "there is not enough memory to check this launch",
    state.OUT_OF_TIME: "the launch is past the limit of 2**31 work-groups, barriers and fences",
}


def _unit_size(step: Step) -> int:
    return math.prod(step.piece.local) if step.piece.local else step.plan.width


class Shadows:
    """The steps of a call run in order. Their work-groups are numbered through, from 1."""

    def __init__(self, steps: list[Step], subgroup_size: int) -> None:
        self._steps, self._told = steps, 0
        self._firsts = list(accumulate((step.units for step in steps), initial=1))
        if self._firsts[-1] > limits.CHECKED_GROUPS:
            limit = limits.CHECKED_GROUPS
            raise LaunchError(f"a checked launch is past the limit of {limit} work-groups")
        invocations = max(map(_unit_size, steps), default=0) + subgroup_size
        words = min(WORDS_FOR_EACH * invocations * self._firsts[-1], MOST_WORDS)
        shapes = {
            "groups": (self._firsts[-1], GROUP.words),
            "invocations": (invocations * len(state.SPACES), INVOCATION.words),
            "pages": (state.PAGES, 1),
            "findings": (2 * state.MOST_FINDINGS, FINDING.words),
            "free": (words, 1),
        }
        self._tables = {name: np.zeros(shape, np.uint64) for name, shape in shapes.items()}
        self._state = np.zeros(STATE.words, np.uint64)
        self.address: int = self._state.ctypes.data
        self._set(**{name: table.ctypes.data for name, table in self._tables.items()})
        self._set(subgroup_size=subgroup_size, end=self._get("free") + (8 * words))

    def _set(self, **words: int) -> None:
        self._state[[STATE.places[name] for name in words]] = list(words.values())

    def _get(self, name: str) -> int:
        return int(self._state[STATE.places[name]])

    def start(self, number: int) -> None:
        """Before the step of this number."""
        self._set(piece=number + 1, group_size=_unit_size(self._steps[number]))

    def _fault(self, site: int, group: int, who: int, **details: Any) -> Fault:
        number = int(np.searchsorted(self._firsts, group, "right")) - 1
        plan, piece = self._steps[number].plan, self._steps[number].piece
        unit, (vector, lane) = group - self._firsts[number], divmod(who, plan.width)
        return Fault(plan.sites[site], plan, piece, unit, vector, [lane], **details)

    def _earlier(self, record: int) -> Fault:
        starts = self._tables["groups"][: self._get("group") + 1, GROUP.places["start"]]
        group = int(np.searchsorted(starts, np.uint64(record >> state.TIME_SHIFT), "right")) - 1
        who, is_copy = (record >> state.WHO_SHIFT) & 0xFFFF, bool(record & state.COPY)
        return self._fault(record % state.COPY, group, who, is_copy=is_copy)

    def faults(self) -> Iterator[Fault]:
        """Those that are new, in the order in which they were found."""
        if failure := self._get("failure"):
            raise KernelError(FAILURES[failure])
        if self._told == self._get("found"):
            return
        table = self._tables["findings"]
        rows = sorted(table[table[:, 0] != 0, 1:].tolist())[self._told :]
        self._told += len(rows)
        for _, site, group, who, index, region, other in rows:
            is_copy, earlier = bool(other and site & state.COPY), other and self._earlier(other)
            details = {"detail": index, "region": region, "earlier": earlier or None}
            yield self._fault(site - (is_copy * state.COPY), group, who, is_copy=is_copy, **details)

    def close(self) -> None:
        release = runtime().checker[PREFIX + "release"]
        ctypes.CFUNCTYPE(None, ctypes.c_uint64)(release)(self.address)
