"""Gives a shader's every access a `chain` of its own, straight from a variable.

A shader's pointers are not values: they cannot be cast, compared or chosen. So each is traced to
its variable and a byte offset, and where it may have several, the access branches.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import product

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import (
    Access,
    Alloca,
    Call,
    Cast,
    Compare,
    Gep,
    Load,
    Predicate,
    Select,
    Store,
)
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I32, I64, VOID, Type
from spv2llvm.ir.values import Block, Function, Inst, Phi, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.memory import Memory
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.instructions import PHYSICAL, is_logical
from spv2llvm.writer.legalise.builder import LegalBuilder, is_kept
from spv2llvm.writer.offsets import Offset, total
from spv2llvm.writer.shader.accesses import Accesses, Alternative, Transfer
from spv2llvm.writer.shader.pointers import (
    Choices,
    Tracer,
    choose_pointers_not_handles,
    innermost,
    is_handle,
)
from spv2llvm.writer.shader.routes import TooWide
from spv2llvm.writer.shader.uniform_indices import Iterations

Action = Callable[[Value], Value | None]
TAKES_ADDRESS = re.compile("Atomic|Load|Store|Cooperative")
# Offsets are signed, and `ne` is found from `eq`.
OFFSET_TESTS: dict[Predicate, Predicate] = {
    "ne": "eq", "ult": "slt", "ule": "sle", "ugt": "sgt", "uge": "sge",
}  # fmt: skip
MAKES_HANDLE = ("SampledImage", "Image")


def _accessed_type(inst: Value) -> Type | None:
    """What an instruction reads or writes through its pointer, if its other operands tell."""
    name = name_of(inst)
    if inst.opcode is op.STORE:
        value, _ = inst.operands
    elif name == "Store":
        _, value, *_ = inst.operands
    elif name == "AtomicStore":
        *_, value = inst.operands
    elif (
        not isinstance(inst, Call)
        or name == "Load"
        or name.startswith(("Atomic", "glsl_Interpolate"))
    ):
        value = inst
    else:
        return None
    return value.type


def _address_and_value(inst: Transfer) -> tuple[Value, Value | None] | None:
    """The address and any stored value, if this is an access that may be done in pieces."""
    operands = inst.operands
    if isinstance(inst, Access) and not inst.ordering:
        return operands[-1], operands[0] if inst.opcode is op.STORE else None
    name = name_of(inst)
    if name not in ("Load", "Store"):
        return None
    value = operands[1] if name == "Store" else None
    return None if (value or inst).type.kind == "target" else (operands[0], value)


def _is_operand_of(name: str, memory: Memory) -> bool:
    """Whether a chain ends here, for an instruction that has no `_accessed_type`."""
    if name.startswith("CooperativeVector"):
        return memory.decl.is_array
    if name.startswith("Cooperative") and "Vector" not in name:
        return not memory.members and (not memory.element or memory.decl.op == "TypeVector")
    if name.startswith(("ImageTexel", "RayQuery", "HitObject", "Reorder")):
        return not (memory.decl.is_array and innermost(memory).type.kind == "target")
    return True


def _is_remade(inst: Inst, at: int) -> bool:
    """Whether this operand is made anew, just before its use."""
    operand = inst.operands[at]
    if operand.type is PHYSICAL:
        is_access = not isinstance(inst, Call) or bool(TAKES_ADDRESS.match(name_of(inst)))
        return is_access and at == (1 if inst.opcode is op.STORE else 0)
    if name_of(operand) in MAKES_HANDLE:
        return True
    if isinstance(operand, Function) or name_of(inst) == "debug_DebugPrintf":
        return False
    return is_logical(operand.type) or (is_handle(operand.type) and operand.opcode is op.LOAD)


def _is_deferred(inst: Inst) -> bool:
    """Whether it is made again wherever it is used."""
    kind = inst.type.kind
    if kind == "pointer":
        return is_logical(inst.type) and (isinstance(inst, Gep) or name_of(inst) == "AccessChain")
    is_image = kind == "target" and is_handle(inst.type)
    return is_image and (inst.opcode is op.LOAD or name_of(inst) in MAKES_HANDLE)


def _uses_pointers(inst: Inst) -> bool:
    for operand in inst.operands:
        type = operand.type
        if type is PHYSICAL:
            if isinstance(inst, (Access, Gep, Call)):
                return True
        elif type.kind == "pointer" or (type.kind == "target" and is_handle(type)):
            return True
    return False


class Chains:
    """Rewrites one function so that no pointer is computed but by a chain."""

    def __init__(
        self,
        function: Function,
        b: LegalBuilder,
        out: Output,
        pointee: Callable[[Value], Memory | None],
    ) -> None:
        self.function, self.b = function, b
        pointee = cache(pointee)
        self.iterations = Iterations(function)
        self.tracer, self.accesses = (
            Tracer(b, out, pointee, self.iterations),
            Accesses(b, out, pointee),
        )
        self.changes: dict[Value, Value] = {}
        self.locals: dict[Value, Value] = {}  # the one chain to each variable of numbers

    def _with_operand(self, inst: Inst, operand: Value, result: Type, then: Action) -> Value | None:
        """Makes a pointer or a handle anew, each way that it can be, and goes on with it."""
        b = self.b
        if isinstance(operand, Inst) and name_of(operand) in MAKES_HANDLE:
            return self._with_operands(operand, [], result, then)
        if operand.type is PHYSICAL:
            return then(self.accesses.pointing_at(operand, _accessed_type(inst) or I32))
        loads = is_handle(operand.type)
        type = operand.type if loads else _accessed_type(inst)
        size = b.layout.store_size(type) if type else 1

        def is_goal(memory: Memory) -> bool:
            return (
                self.accesses.fits(memory, type) if type else _is_operand_of(name_of(inst), memory)
            )

        def use(chain: Callable[[], Value]) -> Value | None:
            return then(b.load(operand.type, chain()) if loads else chain())

        alternatives: list[Alternative] = []
        for pointer in self.tracer.resolve(operand.operands[0] if loads else operand):
            if not pointer.memory and not type:
                alternatives.append((pointer.condition, partial(then, pointer.root)))
                continue
            for route, chain in self.accesses.routes(pointer, size, is_goal, type or VOID, True):
                if route.within:
                    raise UnsupportedError(
                        "it uses a variable as another type, which a shader cannot"
                    )
                alternatives.append((route.condition, partial(use, chain)))
        return self.accesses.each(alternatives, result)

    def _with_operands(
        self, inst: Inst, done: list[Value], result: Type, then: Action
    ) -> Value | None:
        """Copies an instruction whose first operands are `done`, and goes on with the copy."""
        for operand in inst.operands[len(done) :]:
            if _is_remade(inst, len(done)):
                break
            done.append(operand)
        else:
            copy = inst.copy()
            copy.operands = done
            self.b.out.append(copy)
            return then(copy)
        return self._with_operand(
            inst,
            operand,
            result,
            lambda made: self._with_operands(inst, [*done, made], result, then),
        )

    def _instruction(self, inst: Inst) -> Value | None:
        b, operands = self.b, inst.operands
        if isinstance(inst, (Load, Store, Call)) and (moved := _address_and_value(inst)):
            address, value = moved
            type = value.type if value else inst.type
            if is_logical(type):
                raise UnsupportedError("a shader cannot keep a pointer in memory")
            if address.type is PHYSICAL:
                return self.accesses.physical(inst, address, type, value)
            return self.accesses.access(inst, self.tracer.resolve(address), type, value)
        if isinstance(inst, Gep):
            start, terms = b.layout.steps(inst.source, operands[1:])
            return self.accesses.moved(operands[0], Offset().plus(start, terms))
        if isinstance(inst, Compare):
            return self._compare(inst.predicate, *operands)
        if inst.opcode is op.PTRTOINT:  # only differences within a variable mean anything
            offset = Expr(b, i32(0))
            for pointer in self.tracer.resolve(operands[0]):
                offset += Expr(b, pointer.condition).select(total(b, pointer.offset), 0)
            return offset.to(inst.type).value
        return self._with_operands(inst, [], inst.type, lambda value: value)

    def _compare(self, predicate: Predicate, left: Value, right: Value) -> Value:
        b, test = self.b, OFFSET_TESTS.get(predicate, predicate)
        found = Expr(b, constants.FALSE)
        for x, y in product(self.tracer.resolve(left), self.tracer.resolve(right)):
            if x.root is y.root:
                holds = b.compare(test, total(b, x.offset).value, total(b, y.offset).value)
                for i, j in zip(x.indices, y.indices):
                    holds = b.and_(holds, b.compare("eq", b.resize(i, I32), b.resize(j, I32)))
                found |= Expr(b, holds) & Expr(b, x.condition) & Expr(b, y.condition)
        if test == "eq":
            first, second = (Expr(b, self.tracer.is_null(each)) for each in (left, right))
            found = (first & second) | (found & ~(first | second))
        return (~found if predicate == "ne" else found).value

    def run(self) -> None:
        function, b = self.function, self.b
        choose_pointers_not_handles(function)
        _check_addresses(function)
        order = reverse_postorder(function.blocks[0])
        merges = [
            inst
            for block in order
            for inst in block.instructions
            if type(inst) in (Phi, Select) and is_logical(inst.type)
        ]
        self.tracer.find_candidates(merges)
        ends: dict[Block, Block] = {}  # where each block's code ends, now that accesses branch
        for block in order:
            self._block(block)
            ends[block] = b.block
        for phi in [*(phi for block in order for phi in block.phis), *merges]:
            if isinstance(phi, Phi):
                phi.sources = [ends.get(source, source) for source in phi.sources]
        for merge in merges:
            if isinstance(merge, Phi):
                self._finish_phi(merge)
        ssa.replace(function, self.changes)
        b.allocas.promote()
        ssa.remove_dead(function, is_kept)

    def _block(self, block: Block) -> None:
        original, block.instructions = block.instructions, []
        self.b.move(block)
        self.iterations.block = block
        for inst in original:
            if self._is_local(inst, block):
                continue
            self.b.location = {"dbg": inst.metadata["dbg"]} if "dbg" in inst.metadata else {}
            try:
                self._rewrite(inst)
            except Error as error:
                raise located(error, f"`{describe(inst)}`") from None
            except TooWide:
                raise UnsupportedError(
                    f"`{describe(inst)}`: it spans several parts of a variable"
                ) from None

    def _is_local(self, inst: Inst, block: Block) -> bool:
        """Keeps a local variable, or a load or a store of all of it.

        That is most of an unoptimised shader, which would take a sixth longer if these were traced.
        """
        operands = inst.operands
        if not operands and isinstance(inst, Alloca) and inst.allocated.scalar.width:
            self.b.out.append(inst)
            if block is self.function.blocks[0]:
                self.b.location = {}
                self.locals[inst] = self.accesses.pointing_at(inst, inst.allocated)
            return True
        if not operands or operands[-1] not in self.locals or not isinstance(inst, (Load, Store)):
            return False
        value, variable = inst if isinstance(inst, Load) else operands[0], operands[-1]
        if inst.ordering or not (isinstance(variable, Alloca) and value.type is variable.allocated):
            return False
        operands[-1], inst.align = self.locals[variable], 0
        self.b.out.append(inst)
        return True

    def _rewrite(self, inst: Inst) -> None:
        if inst in self.tracer.candidates:
            self.tracer.choices[inst] = self._choices(inst)
        elif _is_deferred(inst):
            return
        elif _uses_pointers(inst):
            made = self._instruction(inst)
            self.iterations.keep(self.b)
            if made and inst.type is not VOID:
                self.changes[inst] = made
        else:
            self.b.out.append(inst)

    def _choices(self, merge: Inst) -> Choices:
        """A phi or a select of numbers for each. A phi's operands are left to `_finish_phi`."""
        b, null = self.b, self.tracer.no_choices(merge)
        if isinstance(merge, Phi):
            return {key: b.phi(value.type) for key, value in null.items()}
        condition, *pointers = merge.operands
        yes, no = (null | self.tracer.choose(merge, each) for each in pointers)
        return {key: b.select(condition, yes[key], no[key]) for key in null}

    def _finish_phi(self, merge: Phi) -> None:
        null = self.tracer.no_choices(merge)
        for pointer, source in merge.incoming:
            last = source.instructions.pop()
            self.b.move(source)
            for key, choice in (null | self.tracer.choose(merge, pointer)).items():
                phi = self.tracer.choices[merge][key]
                assert isinstance(phi, Phi)
                phi.add(choice, source)
            source.instructions.append(last)


def refuse_long_indices(function: Function) -> None:
    """Access chains are rebuilt with 32-bit indices, which is all that other shaders may have."""
    for inst in function.each():
        if isinstance(inst, Gep) and is_logical(inst.type):
            for index in inst.operands[1:]:
                if index.type is I64 and not index.is_constant and index.opcode is not op.SEXT:
                    raise UnsupportedError(
                        f"`{describe(inst)}`: a 64-bit index under Shader64BitIndexingEXT"
                    )


def _check_addresses(function: Function) -> None:
    """A variable has no address, so a pointer as a number is only good for a difference.

    A comparison of two such numbers becomes one of the pointers, which tells variables apart.
    """
    numbers = {
        inst
        for inst in function.each()
        if type(inst) is Cast and inst.opcode is op.PTRTOINT and is_logical(inst.operands[0].type)
    }
    for inst in function.each() if numbers else ():
        is_relative = inst.opcode in (op.SUB, op.ICMP) and numbers.issuperset(inst.operands)
        if not is_relative and not numbers.isdisjoint(inst.operands):
            raise UnsupportedError(
                f"`{describe(inst)}`: a shader's pointer has no address; "
                "as a number it can only be compared with another, or subtracted from one"
            )
        if is_relative and inst.opcode is op.ICMP:
            inst.operands = [number.operands[0] for number in inst.operands]
