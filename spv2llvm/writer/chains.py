"""Gives a shader's every access a `chain` of its own, straight from a variable.

A shader's pointers are not values: they cannot be cast, compared or chosen. So each is traced to
its variable and a byte offset, and where it may have several, the access branches.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.llvm import constants, ssa
from spv2llvm.llvm.cfg import Graph
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.types import I32, VOID, Type
from spv2llvm.llvm.values import Block, Function, Inst, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.memory import Memory
from spv2llvm.writer.accesses import Accesses, Chain, Way
from spv2llvm.writer.legal import Legal
from spv2llvm.writer.legalise import describe, is_kept
from spv2llvm.writer.offsets import Offset
from spv2llvm.writer.output import PHYSICAL, Output
from spv2llvm.writer.pointers import (
    Pointer,
    Tracer,
    added,
    choose_pointers_not_handles,
    innermost,
    is_handle,
    is_logical,
)
from spv2llvm.writer.routes import TooWide, total

Action = Callable[[Value], Value | None]


class Chains:
    def __init__(
        self, function: Function, b: Legal, out: Output, pointee: Callable[[Value], Memory | None]
    ) -> None:
        self.function, self.b, self.out = function, b, out
        self.tracer, self.accesses = Tracer(b, out, pointee), Accesses(b, out, pointee)
        self.changes: dict[Value, Value] = {}

    def _goal(self, inst: Value) -> tuple[Type | None, Callable[[Memory], bool]]:
        """What an instruction's pointers point at."""
        name, values = name_of(inst), [each.type for each in inst.operands[1:]]
        if name == "Store" or inst.opname == "store":
            type = inst.operands[name == "Store"].type
        elif name == "AtomicStore":
            type = values[-1]
        elif (
            inst.opname != "call"
            or name.startswith(("Atomic", "glsl_Interpolate"))
            or name == "Load"
        ):
            type = inst.type
        elif name.startswith("Cooperative") and "Vector" not in name:
            return (
                None,
                lambda memory: (
                    not memory.members and (not memory.element or memory.decl.op == "TypeVector")
                ),
            )
        elif name.startswith(
            ("CooperativeVector", "ImageTexel", "RayQuery", "HitObject", "Reorder")
        ):
            is_array = name.startswith("CooperativeVector")
            return (
                None,
                lambda memory: (
                    memory.decl.is_array
                    if is_array
                    else not (memory.decl.is_array and innermost(memory).type.kind == "target")
                ),
            )
        else:
            return None, lambda memory: True
        return type, lambda memory: self.accesses.fits(memory, type)

    def _with_operand(self, inst: Inst, operand: Value, result: Type, then: Action) -> Value | None:
        """Makes a pointer or a handle anew, just before its use: each way that it can be."""
        b = self.b
        if isinstance(operand, Inst) and name_of(operand) in ("SampledImage", "Image"):
            return self._with_operands(operand, [], result, then)
        loads = is_handle(operand.type) and operand.opname == "load"
        if (
            operand.type is PHYSICAL
            and operand is inst.operands[inst.opname == "store"]
            and (inst.opname != "call" or re.match("Atomic|Load|Store|Cooperative", name_of(inst)))
        ):
            return then(
                b.emit(
                    "chain", PHYSICAL, [operand], Chain(self.out.decl(self._goal(inst)[0] or I32))
                )
            )
        if (
            not (loads or is_logical(operand.type))
            or operand.opname == "function"
            or name_of(inst) == "debug_DebugPrintf"
        ):
            return then(operand)
        type, is_goal = self._goal(operand if loads else inst)

        def use(chain: Callable[[], Value]) -> Value | None:
            return then(b.load(operand.type, chain()) if loads else chain())

        ways: list[Way] = []
        for pointer in self.tracer.resolve(operand.operands[0] if loads else operand):
            if not pointer.memory and not type:
                ways.append((pointer.condition, partial(then, pointer.root)))
                continue
            for route, chain in self.accesses.routes(
                pointer, 1 if not type else b.layout.store_size(type), is_goal, type or VOID
            ):
                if route.within:
                    raise UnsupportedError(
                        "it uses a variable as another type, which a shader cannot"
                    )
                ways.append((route.condition, partial(use, chain)))
        return self.accesses.each(ways, result)

    def _with_operands(
        self, inst: Inst, done: list[Value], result: Type, then: Action
    ) -> Value | None:
        if len(done) < len(inst.operands):
            return self._with_operand(
                inst,
                inst.operands[len(done)],
                result,
                lambda made: self._with_operands(inst, [*done, made], result, then),
            )
        made = inst.copy()
        made.operands = done
        self.b.out.append(made)
        return then(made)

    def _instruction(self, inst: Inst) -> Value | None:
        b, opname, operands = self.b, inst.opname, inst.operands
        if opname in ("load", "store") and not inst.ordering:
            address, value = operands[-1], operands[0] if opname == "store" else None
            type = value.type if value else inst.type
            if is_logical(type):
                raise UnsupportedError("a shader cannot keep a pointer in memory")
            if address.type is PHYSICAL:
                return self.accesses.physical(inst, address, type, value)
            return self.accesses.access(inst, self.tracer.resolve(address), type, value)
        if opname == "getelementptr":
            start, terms = b.layout.steps(inst.detail, operands[1:])
            return self.accesses.moved(operands[0], Offset(start, added({}, terms)))
        if opname == "icmp":
            return self._compare(inst.detail, *map(self.tracer.resolve, operands))
        if opname == "ptrtoint":  # only differences within a variable mean anything
            return (
                sum(
                    (
                        Expr(b, p.condition).select(total(b, p.offset), 0)
                        for p in self.tracer.resolve(operands[0])
                    ),
                    Expr(b, i32(0)),
                )
                .to(inst.type)
                .value
            )
        return self._with_operands(inst, [], inst.type, lambda value: value)

    def _compare(self, predicate: str, left: list[Pointer], right: list[Pointer]) -> Value:
        b, test = self.b, "eq" if predicate == "ne" else predicate.replace("u", "s")
        found = Expr(b, constants.FALSE)
        for x, y in [(x, y) for x in left for y in right if x.root is y.root]:
            holds = Expr(b, b.compare(test, total(b, x.offset).value, total(b, y.offset).value))
            for same in [
                x.condition,
                y.condition,
                *(
                    b.compare("eq", b.resize(i, I32), b.resize(j, I32))
                    for i, j in zip(x.indices, y.indices)
                ),
            ]:
                holds &= Expr(b, same)
            found |= holds
        return (~found if predicate == "ne" else found).value

    def _is_deferred(self, inst: Inst) -> bool:
        """Whether it is made again wherever it is used."""
        if is_logical(inst.type):
            return (
                inst.opname in ("getelementptr", "phi", "select") or name_of(inst) == "AccessChain"
            )
        return is_handle(inst.type) and (
            inst.opname == "load" or name_of(inst) in ("SampledImage", "Image")
        )

    def run(self) -> None:
        function, b = self.function, self.b
        choose_pointers_not_handles(function)
        _refuse_addresses(function)
        graph = Graph(function)
        merges = [
            inst
            for block in graph.order
            for inst in block.instructions
            if inst.opname in ("phi", "select") and is_logical(inst.type)
        ]
        self.tracer.find_shapes(merges)
        ends: dict[Block, Block] = {}
        for block in graph.order:
            original, block.instructions = block.instructions, []
            b.move(block)
            for inst in original:
                b.location = {key: node for key, node in inst.metadata.items() if key == "dbg"}
                try:
                    self._rewrite(inst)
                except Error as error:
                    raise located(error, f"`{describe(inst)}`") from None
                except TooWide:
                    raise UnsupportedError(
                        f"`{describe(inst)}`: it spans several parts of a variable"
                    ) from None
            ends[block] = b.block
        for phi in [phi for block in graph.order for phi in block.phis]:
            phi.detail = [ends.get(source, source) for source in phi.detail]
        for phi in [each for each in merges if each.opname == "phi" and each in self.tracer.shapes]:
            for value, source in zip(phi.operands, phi.detail):
                last = ends[source].instructions.pop()
                b.move(ends[source])
                for key, choice in self.tracer.state(phi, value).items():
                    self.tracer.merges[phi][key].operands.append(choice)
                    self.tracer.merges[phi][key].detail.append(ends[source])
                b.out.append(last)
        ssa.replace(function, self.changes)
        b.slots.promote()
        ssa.remove_dead(function, is_kept)

    def _rewrite(self, inst: Inst) -> None:
        b = self.b
        if inst in self.tracer.shapes and inst.opname == "phi":
            self.tracer.merges[inst] = {
                key: b.phi(value.type)
                for key, value in self.tracer.state(inst, constants.undef(inst.type)).items()
            }
        elif inst in self.tracer.shapes:
            yes, no = (self.tracer.state(inst, each) for each in inst.operands[1:])
            self.tracer.merges[inst] = {
                key: b.select(inst.operands[0], yes[key], no[key]) for key in yes
            }
        elif self._is_deferred(inst):
            return
        elif any(is_logical(each.type) or is_handle(each.type) for each in inst.operands) or (
            any(each.type is PHYSICAL for each in inst.operands)
            and (inst.opname in ("load", "store", "getelementptr", "call") or inst.ordering)
        ):
            made = self._instruction(inst)
            if made and inst.type is not VOID:
                self.changes[inst] = made
        else:
            b.out.append(inst)


def _refuse_addresses(function: Function) -> None:
    """A variable has no address, so a pointer as a number is only good for a difference."""
    numbers: set[Value] = set()
    for inst in function.each():
        if inst.opname == "ptrtoint" and is_logical(inst.operands[0].type):
            numbers.add(inst)
    for inst in function.each() if numbers else ():
        is_relative = inst.opname in ("sub", "icmp") and numbers.issuperset(inst.operands)
        if not is_relative and not numbers.isdisjoint(inst.operands):
            raise UnsupportedError(
                f"`{describe(inst)}`: a shader's pointer has no address; "
                "as a number it can only be compared with another, or subtracted from one"
            )
