"""The debug instructions that stand outside functions, and the order in which they are written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spv2llvm.ir.types import I32, I64, VOID
from spv2llvm.mapping.debug_info import DebugSet
from spv2llvm.spirv.module import split_words
from spv2llvm.writer.emit.output import Output

FORWARD_REFERENCES = "SPV_KHR_relaxed_extended_instruction"
Operands = Mapping[str, int | str | None]  # by name; None stands for DebugInfoNone


class Entry(NamedTuple):
    """An instruction's words after its id, and the ids among them that should come before it."""

    words: list[int]
    needs: list[int]


class Section:
    """Collects instructions, which may name each other's ids before those are defined."""

    def __init__(self, out: Output, own: DebugSet) -> None:
        self.out, self.set = out, own
        self.entries: dict[int, Entry] = {}
        self.followers: dict[int, list[int]] = {}  # those that must come right after another
        self.shared: dict[tuple[int, ...], int] = {}

    def reserve_numbers(self, count: int) -> None:
        """Gives the ids 1, 2 and so on to the constants 1, 2 and so on. It must be called first.

        A parameter's number is an id in the non-semantic sets, but llvm-spirv reads a literal.
        """
        ids, type = self.out.new_ids(count), self.out.type(I32)
        for id in ids:
            self.out.made["Constant", type, id] = id
            self.out.add("declarations", "Constant", [type, id, id])

    def number(self, value: int) -> int:
        """The id of a constant. Only a kernel gets one of 64 bits."""
        out = self.out
        if 0 <= value < (1 << 32) or not out.flavour.has_addresses:
            return out.word(value)
        return out.once("declarations", "Constant", split_words(value, 64), [out.type(I64)])

    def none(self) -> int:
        return self.once("InfoNone", {})

    def encoded(self, kind: str, operands: Operands, rest: Sequence[int] = ()) -> Entry:
        """Operands that this set lacks are left out. The first that is not given ends them."""
        words, needs = [self.out.imported(self.set.name), self.set.numbers[kind]], []
        for mark, key in self.set.operands[kind]:
            if key not in operands:
                break
            value = operands[key]
            if isinstance(value, str):
                words.append(self.out.string(value))
            elif value is None or not mark:
                words.append(value or self.none())
                needs.append(words[-1])
            else:
                words.append(value if mark == "#" and self.set.is_opencl else self.number(value))
        # OpenCL's set has literals in an operation, and lets a struct come before its members.
        is_free = self.set.is_opencl and kind in ("Operation", "TypeComposite")
        return Entry([*words, *rest], needs if is_free else [*needs, *rest])

    def define(self, id: int, kind: str, operands: Operands, rest: Sequence[int] = ()) -> int:
        self.entries[id] = self.encoded(kind, operands, rest)
        return id

    def once(self, kind: str, operands: Operands, rest: Sequence[int] = ()) -> int:
        """The id of this instruction, which is added unless an equal one is there."""
        entry = self.encoded(kind, operands, rest)
        if (key := tuple(entry.words)) not in self.shared:
            self.shared[key] = self.out.new_id()
            self.entries[self.shared[key]] = entry
        return self.shared[key]

    def _ordered(self) -> list[int]:
        """Each comes after those that it needs, unless they form a cycle."""
        order, seen = [], set()
        stack = [(0, iter(self.entries))]
        while stack:
            id = next((e for e in stack[-1][1] if e in self.entries and e not in seen), 0)
            if id:
                seen.add(id)
                stack.append((id, iter(self.entries[id].needs)))
            else:
                done = stack.pop()[0]
                order += [done, *self.followers.get(done, ())]
                seen.update(self.followers.get(done, ()))
        return order[:-1]

    def write(self) -> None:
        """Unless the extension is named, a kernel has a cycle as llvm-spirv writes and reads it."""
        out, waiting = self.out, set(self.entries)
        is_strict = not self.set.is_opencl and (
            not out.flavour.has_addresses or out.target.names(FORWARD_REFERENCES)
        )
        for id in self._ordered():
            words, needs = self.entries[id]
            is_early = is_strict and not waiting.isdisjoint(needs)
            name = "ExtInstWithForwardRefsKHR" if is_early else "ExtInst"
            out.add("declarations", name, [out.type(VOID), id, *words])
            waiting.remove(id)
