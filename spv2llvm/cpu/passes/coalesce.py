"""Gathers a block's accesses to neighbouring bytes, such as a float4's, to move them together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from spv2llvm.cpu.forms.scalar import FENCES
from spv2llvm.ir.instructions import Access, Load, callee_name
from spv2llvm.ir.values import Inst, Value

MOST_SCALARS = 16
MOST_OPEN = 32


Terms = tuple[tuple[Value, int], ...]  # values, each with its factor


class Request(NamedTuple):
    inst: Access
    key: tuple[Value, Value | Terms, int]  # the base pointer, the index, and its scale
    position: int  # bytes from there
    size: int
    memory: int | None  # None if it may be any
    is_alone: bool
    values: list[Value]

    @property
    def writes(self) -> bool:
        return not isinstance(self.inst, Load)

    def overlaps(self, other: Request) -> bool:
        """In one invocation. If those of two invocations overlap, the kernel has a race."""
        if self.key == other.key:
            return (
                self.position < other.position + other.size
                and other.position < self.position + self.size
            )
        return None in (self.memory, other.memory) or self.memory == other.memory


class Batch:
    """Reads happen where the first one was, and writes where the last one was."""

    def __init__(self, requests: list[Request]) -> None:
        self.requests = requests
        self.passed: list[Request] = []  # the writes that a later read would move across

    def takes(self, request: Request) -> bool:
        first = self.requests[0]
        alike = (first.key, first.size, first.writes) == (request.key, request.size, request.writes)
        return alike and not any(request.overlaps(each) for each in self.passed)

    def stays_open_past(self, request: Request) -> bool:
        """A write cannot be put off past an access to its bytes."""
        if self.requests[0].writes and any(request.overlaps(each) for each in self.requests):
            return False
        return len(self.requests) + len(self.passed) < 16 * MOST_SCALARS

    def runs(self) -> Iterator[Batch]:
        """Writes leave no gaps."""
        run: list[Request] = []
        for request in sorted(self.requests, key=lambda each: each.position):
            if run:
                steps, rest = divmod(request.position - run[0].position, request.size)
                reach = request.size * (1 if request.writes else 4)
                if rest or request.position - run[-1].position > reach or steps >= MOST_SCALARS:
                    yield Batch(run)
                    run = []
            run.append(request)
        yield Batch(run)


def batch_accesses(
    insts: Sequence[Inst], describe: Callable[[Access], Request]
) -> Iterator[Inst | Batch]:
    steps: dict[Inst | Batch, None] = {}
    pending: list[Batch] = []
    for inst in insts:
        if not isinstance(inst, Access):
            steps[inst] = None
            if callee_name(inst) in FENCES:
                pending = []
            continue
        request = describe(inst)
        pending = [batch for batch in pending[-MOST_OPEN:] if batch.stays_open_past(request)]
        candidates = [] if request.is_alone else pending
        batch = next((each for each in candidates if each.takes(request)), None)
        for other in pending if request.writes else ():
            if not other.requests[0].writes:
                other.passed.append(request)
        if not batch:
            batch = Batch([])
            for other in () if request.writes else pending:  # a write may yet be put off past it
                if other.requests[0].writes and other.requests[0].key == request.key:
                    batch.passed += other.requests
            if not request.is_alone:
                pending.append(batch)
        elif request.writes:
            del steps[batch]
        batch.requests.append(request)
        steps[batch] = None
    for step in steps:
        yield from step.runs() if isinstance(step, Batch) else [step]
