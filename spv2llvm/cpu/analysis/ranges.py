"""The least and the greatest value of an integer, read as unsigned, and how long loops can run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from spv2llvm.cpu.analysis.counters import counter_step
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import Operation, operation
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.instructions import Compare
from spv2llvm.ir.values import Branch, Phi, Value

Range = tuple[int, int]
DEEPEST = 32  # operations that are looked through
NEGATED = {"eq": "ne", "uge": "ult", "ugt": "ule", "sge": "slt", "sgt": "sle"}


class Counter(NamedTuple):
    """A phi of a loop's header. `step` is what each iteration adds, if that is all it does."""

    loop: Loop
    start: Value
    step: Value | None


class Test(NamedTuple):
    """A loop is left unless a counter, or its next value, compares so with the end."""

    counter: Phi
    is_stepped: bool
    goes_on: str
    end: Value


class Ranges(Analysis):
    """These hold on every path, so they never rely on `nuw` and its kin."""

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        self.inputs = kernel.inputs
        self.found: dict[Value, Range] = {}
        self._counters: dict[Value, Counter] = {}
        self._tests: dict[Loop, list[Test]] = {}
        self._repeats: dict[Loop, int | None] = {}
        for graph in map(kernel.graph, kernel.stages):  # now, as passes ask while they rewrite
            for loop in graph.loops:
                self._study(graph, loop)

    def _study(self, graph: Graph, loop: Loop) -> None:
        (latch,), phis = loop.latches, dict[Value, Phi]()
        for phi in loop.header.phis:
            start = phi.operands[1 - phi.sources.index(latch)]
            self._counters[phi] = Counter(loop, start, counter_step(phi, latch))
            phis |= {phi.value_from(latch): phi, phi: phi}
        block, self._tests[loop] = latch, []
        while graph.inside(block, loop):  # up through those that every iteration runs
            last, is_own = block.terminator, graph.loop_of[block] is loop
            stays = [graph.inside(target, loop) for target in last.targets]
            test = last.operands[0] if isinstance(last, Branch) and not all(stays) else None
            if is_own and isinstance(test, Compare) and test.opcode is op.ICMP:
                goes_on = test.predicate if stays[0] else NEGATED.get(test.predicate, "")
                if counter := phis.get(test.operands[0]):
                    is_stepped = counter is not test.operands[0]
                    self._tests[loop].append(Test(counter, is_stepped, goes_on, test.operands[1]))
            block = graph.idom[block]

    def most(self, value: Value) -> int:
        return self.of(value)[1]

    def of(self, value: Value, depth: int = DEEPEST) -> Range:
        if value.known is not None:
            return value.known, value.known
        if value not in self.found:
            top = (1 << value.type.width) - 1
            low, high = self._derive(value, top, depth - 1) if depth else (0, top)
            self.found[value] = (low, high) if 0 <= low <= high <= top else (0, top)
        return self.found[value]

    def repeats(self, loop: Loop, depth: int = DEEPEST) -> int | None:
        """The most times that the loop can go back to its header, if that is known."""
        if loop not in self._repeats:
            self._repeats[loop] = None
            found = [self._passes(test, depth) for test in self._tests[loop]]
            self._repeats[loop] = min((each for each in found if each is not None), default=None)
        return self._repeats[loop]

    def _passes(self, test: Test, depth: int) -> int | None:
        """The most iterations in a row in which it can hold."""
        (_, start, step), goes_on, end = self._counters[test.counter], test.goes_on, test.end
        if not step or not self.of(step, depth)[0]:
            return None
        (first, latest), (short, long), (low, high) = (
            self.of(v, depth) for v in (start, step, end)
        )
        if test.is_stepped:
            first, latest = first + short, latest + long
        if goes_on == "ne":  # it must not step over the end
            is_exact = first == latest and short == long and (low - first) % short == 0
            meets = (long == 1 or is_exact) and latest <= low == high
            return (high - first) // short if meets else None
        stop, top = high + goes_on.endswith("e"), 1 << (end.type.width - goes_on.startswith("s"))
        if goes_on[1:] not in ("lt", "le") or max(stop + long, latest) >= top:
            return None
        return max(-(-(stop - first) // short), 0)

    def _of_counter(self, phi: Value, step: Value, top: int, depth: int) -> Range:
        loop, start, _ = self._counters[phi]
        if (repeats := self.repeats(loop, depth)) is None:
            return 0, top
        (first, latest), (short, long) = self.of(start, depth), self.of(step, depth)
        if short > top >> 1:  # it counts down
            return first + (repeats * (short - top - 1)), latest
        return first, latest + (repeats * long)

    def _derive(self, value: Value, top: int, depth: int) -> Range:
        name = operation(value)
        if value in self.inputs:
            most = self.inputs[value].most
            return 0, top if most is None else most
        if value in self._counters:
            self.found[value] = 0, top  # for what depends on it and feeds it
            if step := self._counters[value].step:
                return self._of_counter(value, step, top, depth)
        if name in (op.SELECT, op.PHI) and value.operands:  # a new phi has none yet
            choices = [self.of(each, depth) for each in value.operands[name is op.SELECT :]]
            return min(low for low, _ in choices), max(high for _, high in choices)
        if name in (op.ZEXT, op.TRUNC, op.FREEZE, op.SEXT):
            source = value.operands[0]
            low, high = self.of(source, depth)
            return (0, top) if name is op.SEXT and high >> (source.type.width - 1) else (low, high)
        if name not in RULES:
            return 0, top
        (a, b), (c, d) = (self.of(each, depth) for each in value.operands)
        if name is op.ADD and c > top >> 1 and a + c > top:  # it takes something away
            return a + c - top - 1, b + d - top - 1
        if name in SIGNED and max(b, d) > top >> 1:
            return 0, top
        return (0, top) if name is op.SHL and d >= value.type.width else RULES[name](a, b, c, d)


def _spread(a: int, b: int, c: int, d: int) -> Range:
    return 0, min((1 << max(b, d).bit_length()) - 1, b + d)


RULES: dict[Operation, Callable[[int, int, int, int], Range]] = {
    op.ADD: lambda a, b, c, d: (a + c, b + d),
    op.SUB: lambda a, b, c, d: (a - d, b - c),
    op.MUL: lambda a, b, c, d: (a * c, b * d),
    op.SHL: lambda a, b, c, d: (a << c, b << d),
    op.AND: lambda a, b, c, d: (0, min(b, d)),
    op.OR: _spread,
    op.XOR: _spread,
    **dict.fromkeys((op.LSHR, op.ASHR), lambda a, b, c, d: (0, b >> min(c, 4096))),
    **dict.fromkeys((op.UDIV, op.SDIV), lambda a, b, c, d: (0, b // max(c, 1))),
    **dict.fromkeys(op.REMAINDERS, lambda a, b, c, d: (0, min(b, max(d - 1, 0)))),
    **dict.fromkeys(("llvm.umin", "llvm.smin"), lambda a, b, c, d: (min(a, c), min(b, d))),
    **dict.fromkeys(("llvm.umax", "llvm.smax"), lambda a, b, c, d: (max(a, c), max(b, d))),
}
SIGNED = {op.ASHR, op.SDIV, op.SREM, "llvm.smin", "llvm.smax"}
