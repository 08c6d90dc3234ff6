"""Rewrites written SPIR-V with the instructions that LLVM has no equal for.

LLVM builds a vector lane by lane, has no signed types, and folds a constant address into each of
its uses. An instruction with a decoration is kept as it is, except where a rule says otherwise.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import product

from spv2llvm.spirv import module as spirv
from spv2llvm.spirv import operands
from spv2llvm.spirv.grammar import OP

MERGED = {
    "AccessChain", "InBoundsAccessChain", "Bitcast", "CompositeConstruct", "CompositeExtract",
    "CompositeInsert", "VectorShuffle",
}  # fmt: skip
# Their integer operands, and any integer result, may have either signedness.
SIGNLESS = {
    "IAdd", "ISub", "IMul", "SDiv", "SRem", "SMod", "SNegate", "Not", "BitwiseAnd", "BitwiseOr",
    "BitwiseXor", "ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic", "ConvertFToS",
}  # fmt: skip
TAKE_EITHER = SIGNLESS | {
    "IEqual", "INotEqual", "ConvertSToF", "ConvertUToF", "AccessChain", "InBoundsAccessChain",
    *map("".join, product("SU", ("LessThan", "GreaterThan"), ("", "Equal"))),
}  # fmt: skip
ABOUT_AN_ID = ("Name", "Decorate", "DecorateId", "DecorateString")


@dataclass(eq=False)
class Op:
    """An instruction. `args` are its words after the type and the result."""

    name: str
    type: int
    id: int
    args: list[int]
    ids: list[int]  # the positions in `args` that hold ids

    def set(self, name: str, ids: list[int]) -> None:
        self.name, self.args, self.ids = name, ids, list(range(len(ids)))

    def words(self) -> spirv.Instruction:
        return spirv.instruction(OP[self.name], [*filter(None, (self.type, self.id)), *self.args])


def _ops(module: spirv.Module) -> Iterator[Op]:
    context = operands.Context()
    for inst, entry, found in operands.each(module, context):
        skipped, at, ids = entry.has_type + entry.has_result, 0, []
        for kind, value in found[skipped:]:
            ids += [at] if kind.startswith("Id") else []
            at += len(operands.pack([(kind, value)], context.number.bits))
        type, id = inst[1] * entry.has_type if skipped else 0, inst[skipped] * entry.has_result
        yield Op(entry.name, type, id, list(inst[1 + skipped :]), ids)


class Rewriter:
    """Goes through the instructions once, in order, and then removes those that have no use."""

    def __init__(self, module: spirv.Module) -> None:
        self.module, self.ops = module, list(_ops(module))
        self.defined = {each.id: each for each in self.ops if each.id}
        self.decorated = {each.args[0] for each in self.ops if each.name in ABOUT_AN_ID[1:]}
        self.changes: dict[int, int] = {}
        self.added: dict[Hashable, Op] = {}  # constants
        self.uses = self._uses()

    def _uses(self) -> Counter[int]:
        return Counter(
            op.args[at] for op in self.ops if op.name not in ABOUT_AN_ID for at in op.ids
        )

    def _plain(self, id: int, name: str) -> Op | None:
        found = self.defined[id]
        return found if found.name == name and id not in self.decorated else None

    def _integer(self, type: int) -> tuple[int, int] | None:
        """Its width, and its lanes."""
        found, lanes = self.defined[type], 0
        if found.name == "TypeVector":
            found, lanes = self.defined[found.args[0]], found.args[1]
        return (found.args[0], lanes) if found.name == "TypeInt" else None

    def _changes_only_sign(self, cast: Op) -> bool:
        shape = self._integer(cast.type)
        return bool(shape) and shape == self._integer(self.defined[cast.args[0]].type)

    def _size(self, type: int) -> int:
        """Its members; or 0 if that is not known."""
        found = self.defined[type]
        if found.name == "TypeArray":
            length = self._plain(found.args[1], "Constant")
            return length.args[0] if length else 0
        sizes = {"TypeVector": found.args[1:2], "TypeMatrix": found.args[1:2]}
        return len(found.args) if found.name == "TypeStruct" else sum(sizes.get(found.name, ()))

    def _members(self, op: Op) -> dict[int, int]:
        """Those that are known, by their index."""
        found: dict[int, int] = {}
        while op.name == "CompositeInsert" and len(op.args) == 3 and op.id not in self.decorated:
            found.setdefault(op.args[2], op.args[0])
            op = self.defined[op.args[1]]
        is_listed = op.name in ("CompositeConstruct", "ConstantComposite")
        if is_listed and len(op.args) == self._size(op.type) and op.id not in self.decorated:
            return dict(enumerate(op.args)) | found
        return found

    # Rules

    def bitcast(self, op: Op) -> None:
        if inner := self._plain(op.args[0], "Bitcast"):
            is_back = self.defined[inner.args[0]].type == op.type
            if is_back or (self._integer(op.type) and self._changes_only_sign(inner)):
                op.args = list(inner.args)
        source = self.defined[op.args[0]]
        if source.type == op.type:
            self.changes[op.id] = source.id
        elif not self._changes_only_sign(op) or source.id in self.decorated:
            return
        elif source.name == "Constant" and self._integer(op.type) == (32, 0):
            made = Op("Constant", op.type, self.module.bound + len(self.added), source.args, [])
            made = self.added.setdefault((op.type, *source.args), made)
            self.defined[made.id], self.changes[op.id] = made, made.id
        elif source.name in SIGNLESS and self.uses[source.id] == 1:
            source.type, self.changes[op.id] = op.type, source.id

    def insert(self, op: Op) -> None:
        members, size = self._members(op), self._size(op.type)
        if len(members) == size > 0:
            op.set("CompositeConstruct", [members[at] for at in range(size)])

    def shuffle(self, op: Op) -> None:
        first, second = (self.defined[id] for id in op.args[:2])
        size = self._size(first.type)
        lanes = self._members(first) | {size + at: id for at, id in self._members(second).items()}
        if all(at in lanes for at in op.args[2:]):
            op.set("CompositeConstruct", [lanes[at] for at in op.args[2:]])

    def multiply(self, op: Op) -> None:
        """Its decorations mean the same on either instruction."""
        for vector, other in (op.args, op.args[::-1]):
            splat = self._plain(other, "CompositeConstruct")
            is_vector = self.defined[op.type].name == "TypeVector"
            if is_vector and splat and splat.args == splat.args[:1] * self._size(op.type):
                op.set("VectorTimesScalar", [vector, splat.args[0]])
                return

    def _drop_signs(self, op: Op) -> None:
        for at in op.ids:
            cast = self._plain(op.args[at], "Bitcast")
            if cast and self._changes_only_sign(cast):
                op.args[at] = cast.args[0]
                self.uses[cast.args[0]] += 1

    def _rewrite(self) -> None:
        """A value of the first block is there in all blocks, and any other only in its own."""
        first: dict[Hashable, int] = {}
        own, blocks = first, 0
        for op in self.ops:
            if op.name == "Function":
                first, blocks = {}, 0
            elif op.name == "Label":
                own, blocks = {} if blocks else first, blocks + 1
            self._follow(op)
            if not blocks:
                continue
            if op.name in TAKE_EITHER:
                self._drop_signs(op)
            if op.name in RULES and (op.id not in self.decorated or op.name == "FMul"):
                RULES[op.name](self, op)
            if op.name in MERGED and op.id not in self.decorated and op.id not in self.changes:
                key = (op.name, op.type, *op.args)
                if (same := first.get(key) or own.setdefault(key, op.id)) != op.id:
                    self.changes[op.id] = same
            if op.id in self.changes:
                self.uses[self.changes[op.id]] += self.uses[op.id]

    def _follow(self, op: Op) -> None:
        for at in op.ids if op.name not in ABOUT_AN_ID else ():
            op.args[at] = self.changes.get(op.args[at], op.args[at])

    def run(self) -> spirv.Module:
        self._rewrite()
        for op in self.ops:  # such as phis, which come before what they use
            self._follow(op)
        uses, dead = self._uses(), set()
        for op in reversed(self.ops):
            if op.name in MERGED and not uses[op.id]:
                dead.add(op.id)
                uses.subtract(op.args[at] for at in op.ids)
        kept = [
            op for op in self.ops if (op.args[0] if op.name in ABOUT_AN_ID else op.id) not in dead
        ]
        start = next((at for at, op in enumerate(kept) if op.name == "Function"), len(kept))
        kept[start:start] = self.added.values()
        old, bound = self.module, self.module.bound + len(self.added)
        return spirv.Module([op.words() for op in kept], bound, old.version, old.generator)


RULES: dict[str, Callable[[Rewriter, Op], None]] = {
    "Bitcast": Rewriter.bitcast,
    "CompositeInsert": Rewriter.insert,
    "VectorShuffle": Rewriter.shuffle,
    "FMul": Rewriter.multiply,
}
