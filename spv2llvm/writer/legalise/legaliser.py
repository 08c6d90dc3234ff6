"""Rewrites a function with only the types and operations that SPIR-V has."""

from __future__ import annotations

from typing import Final

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.analysis.cfg import Graph, reverse_postorder
from spv2llvm.ir.constants import Aggregate, Expression
from spv2llvm.ir.instructions import (
    Access,
    Alloca,
    Call,
    Compare,
    DebugRecord,
    Gep,
    InsertElement,
    InsertValue,
    Load,
    Store,
)
from spv2llvm.ir.intrinsics import base_name
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.rewriting import holds_address
from spv2llvm.ir.types import I1, I8, I32, TOKEN, VOID, Type
from spv2llvm.ir.values import (
    Argument,
    Block,
    Function,
    Inst,
    Phi,
    Switch,
    Value,
)
from spv2llvm.lazy import Lazy
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import Builtin, Calls, builtin
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.legalise import call_shapes, effects, exchanges, intrinsics, memory
from spv2llvm.writer.legalise.builder import (
    ORDER_TESTS,
    LegalBuilder,
    Pieces,
    is_kept,
    lacks_bfloat,
)
from spv2llvm.writer.legalise.type_rules import TypeRules

# On plain types, these need no rewriting.
AS_THEY_ARE: Final = op.BINARY | op.CASTS | {
    op.FNEG, op.RET, op.SHUFFLEVECTOR, op.EXTRACTVALUE, op.INSERTVALUE,
}  # fmt: skip
COMPOUND: Final = {Expression, Aggregate}  # the constants that may hold an address
COPIED: Final = "spirv.Copied"  # on the pieces of a memcpy, a memmove or a memset


class Legaliser:
    """Rewrites the functions of one module, and remembers what their types and callees need."""

    def __init__(self, type_rules: TypeRules, calls: Calls, needs: Requirements) -> None:
        self.type_rules, self.calls, self.needs = type_rules, calls, needs
        self.is_plain = Lazy[Type, bool](
            lambda type: type_rules.is_storable(type) and type is not I1
        )
        self.renamed: dict[Function, Function] = {}  # where a call at most changes its callee

    def get(self, value: Value) -> Value:
        """What stands for a value now. A constant expression is emitted as instructions."""
        if isinstance(value, Expression):
            inst = value.inst
            operands = [self.get(each) for each in inst.operands]
            return self.b.pure(inst.like(inst.type, operands, inst.flags))
        if isinstance(value, Aggregate) and holds_address(value):
            parts = [self.get(each) for each in value.operands]
            if not self.type_rules.is_legal(value.type):
                return Pieces(value.type, parts)
            made: Value = constants.Undef(value.type)
            for at, part in enumerate(parts):  # which `b.insert` would fold into a constant again
                if made.type.lanes:
                    made = self.b.emit(InsertElement(made, part, constants.i32(at)))
                else:
                    made = self.b.emit(InsertValue(made, part, (at,)))
            return made
        return self.values.get(value, value)

    def builder(self, function: Function) -> LegalBuilder:
        return LegalBuilder(function, self.type_rules, self.calls, self.needs, intrinsics.expand)

    def run(self, function: Function) -> None:
        self.function = function
        self.b = b = self.builder(function)
        self.values: dict[Value, Value] = {}  # what has taken each value's place
        self.ends: dict[Block, Block] = {}  # of the blocks that have become several
        self.phis: dict[Phi, list[Phi]] = {}  # each with those that stand for it
        self.has_leftovers = False  # whether dead code may have been left
        order = reverse_postorder(function.blocks[0])
        if len(order) < len(function.blocks):
            Graph(function).prune()
        for block in order:
            self._block(block, block is order[0])
        for phi, leaves in self.phis.items():
            self._finish_phi(phi, leaves)
        b.allocas.promote()
        if self.has_leftovers:
            Graph(function).prune()
            ssa.remove_dead(function, is_kept)

    def _block(self, block: Block, is_entry: bool) -> None:
        b, original, block.instructions = self.b, block.instructions, []
        b.move(block)
        if is_entry:
            self._arguments()
        for inst in original:
            if self._stays(inst):
                b.out.append(inst)
            elif isinstance(inst, Phi):
                self._start_phi(inst)
            elif isinstance(inst, DebugRecord):
                inst.value = inst.value and self.values.get(inst.value, inst.value)
                b.out.append(inst)
            elif self._rewrite(inst):
                self.ends[block] = b.block
                break
        if b.block is not block:
            self.ends[block] = b.block

    def _arguments(self) -> None:
        for at, argument in enumerate(self.function.args):
            if not self.type_rules.is_legal(argument.type):
                self.function.args[at] = carrier = Argument(
                    self.type_rules.packed(argument.type), argument.name
                )
                self.values[argument] = self.b.unpack(carrier, argument.type)

    def _stays(self, inst: Inst) -> bool:
        """Keeps an instruction that is legal already, changing only its operands and its callee.

        Sending these through the builder too would make a large kernel take 1.75 times as long.
        """
        is_plain, values, takes_bools = self.is_plain, self.values, False
        if type(inst) is Load or type(inst) is Store:
            fits = is_plain[inst.type] and not inst.ordering
        elif (opcode := inst.opcode) in AS_THEY_ARE:
            fits = is_plain[inst.type]
        elif opcode is op.BR:
            fits = takes_bools = True
        elif type(inst) is Gep:
            fits = is_plain[inst.type] and inst.source.width > 0 and is_plain[inst.source]
        elif type(inst) is Call:
            fits = inst.callee in self.renamed
        elif type(inst) is Compare:
            fits = inst.type is I1 and inst.predicate not in ORDER_TESTS
        elif opcode is op.SELECT:
            is_lanewise, takes_bools = inst.operands[0].type.lanes == inst.type.lanes, True
            fits = is_lanewise and inst.type.scalar.width > 0 and is_plain[inst.type]
        else:
            fits = type(inst) is Alloca and not inst.operands and is_plain[inst.allocated]
        if not fits:
            return False
        for operand in inst.operands:
            if not (takes_bools or is_plain[operand.type]):
                return False
            if type(operand) in COMPOUND and holds_address(operand):
                return False
            if operand in values:
                inst.operands = [values.get(each, each) for each in inst.operands]
        if type(inst) is Call:
            inst.callee = self.renamed[inst.callee]
        return True

    def _rewrite(self, inst: Inst) -> bool:
        """Emits what stands for an instruction. True if that ends the block, as OpKill does."""
        b, start = self.b, self.b.out[-1:]
        b.location = {"dbg": inst.metadata["dbg"]} if "dbg" in inst.metadata else {}
        try:
            made = self._instruction(inst, [self.get(operand) for operand in inst.operands])
        except Error as error:
            raise located(error, f"`{describe(inst)}`") from None
        if made and made is not inst:
            self.values[inst] = made
            if b.out[-1:] == [made] != start:
                made.name, made.metadata = inst.name, inst.metadata
        last = builtin(b.out[-1]) if b.out else None
        if last and last.name in facts.FINAL:
            b.unreachable()
            self.has_leftovers = True
            return True
        return False

    def _instruction(self, inst: Inst, operands: list[Value]) -> Value | None:
        b, type_rules, opcode = self.b, self.type_rules, inst.opcode
        if opcode is op.FREEZE and self._keeps_freeze(inst.type) and not operands[0].is_constant:
            return b.op("FreezeKHR", inst.type, operands)
        if opcode in op.PURE:
            self.has_leftovers |= not all(
                type_rules.is_legal(each.type) for each in (inst, *operands)
            )
            same = inst.like(inst.type, operands, inst.flags)
            if opcode is op.PTRTOADDR:
                same.opcode = op.PTRTOINT
            return b.pure(same)
        if isinstance(inst, Access) and inst.ordering:
            return exchanges.atomic(b, inst, operands)
        if isinstance(inst, Load):
            return memory.read(b, inst.type, operands[0], inst.align, inst.flags)
        if isinstance(inst, Store):
            memory.write(b, operands[0], operands[1], inst.align, inst.flags)
            return None
        if isinstance(inst, Switch):
            self._switch(inst, operands)
            return None
        if isinstance(inst, Alloca):
            return self._alloca(inst, operands)
        if isinstance(inst, Call):
            if inst.callee.name.startswith("llvm.") and inst.type is not TOKEN:
                try:
                    return self._intrinsic(inst, operands)
                except intrinsics.UnknownIntrinsicError:
                    if not inst.callee.name.startswith(self.needs.target.imported_intrinsics):
                        raise
            if found := builtin(inst):
                return self._builtin(inst, found, operands)
        # Where the type changes, its users still have to see the original's.
        made = inst if type_rules.is_legal(inst.type) else inst.copy()
        made.operands, made.type = [b.pack(each) for each in operands], type_rules.packed(inst.type)
        b.out.append(made)
        return None if inst.type is VOID else b.unpack(made, inst.type)

    def _keeps_freeze(self, type: Type) -> bool:
        """Only a module that had SPV_KHR_poison_freeze has poison, and a way to stop it."""
        is_number = bool(type.scalar.width) and self.type_rules.is_legal(type)
        return is_number and "PoisonFreezeKHR" in self.needs.stated

    def _intrinsic(self, inst: Call, operands: list[Value]) -> Value | None:
        name = base_name(inst.callee.name).removeprefix("llvm.")
        if (
            name == "fma"
            and self.type_rules.flavour.fma_may_round_twice
            and "FMAKHR" in self.needs.stated
        ):
            # GLSL's Fma may round twice, so it cannot stand in where the extension is not allowed.
            self.needs.capability("FMAKHR")
        if name.startswith("mem"):
            self.b.location = {**self.b.location, COPIED: self.b.module.node()}
        made = effects.intrinsic(self.b, name, inst.type, operands, inst.align)
        if name not in intrinsics.DIRECT:
            self.has_leftovers = True
        elif isinstance(made, Call) and made.operands == operands:
            self.renamed[inst.callee] = made.callee
            made.flags = inst.flags
        return made

    def _alloca(self, inst: Alloca, operands: list[Value]) -> Value:
        type, count = inst.allocated, operands[0].known if operands else 1
        if count is None:
            if not self.type_rules.is_storable(type):
                elements = self.b.resize(operands[0], types.I64)
                operands, type = [self.b.mul(elements, self.b.layout.size(type))], I8
        else:
            operands, type = (
                [],
                self.type_rules.stored(type if count == 1 else types.array(type, count)),
            )
        inst.operands, inst.allocated = operands, type
        self.b.out.append(inst)
        return inst

    def _switch(self, inst: Switch, operands: list[Value]) -> None:
        b, (selector, *cases) = self.b, operands
        if selector.type.width > 64:
            chosen: Value = constants.i32(0)
            for number, case in enumerate(cases, 1):
                chosen = b.select(b.compare("eq", selector, case), constants.i32(number), chosen)
            operands = [chosen, *(constants.i32(number) for number in range(1, len(operands)))]
        elif selector.type is I1 or not self.type_rules.is_legal(selector.type):
            operands = [
                b.resize(each, I32 if selector.type.width < 32 else types.I64) for each in operands
            ]
        b.emit(inst.like(VOID, operands))

    def _builtin(self, inst: Call, found: Builtin, operands: list[Value]) -> Value | None:
        """Other front ends return structs through a pointer, and keep bools in bytes."""
        b, callee = self.b, inst.callee
        if returned := callee.args[0].returned_in if callee.args else None:
            call_shapes.check(found, returned, operands[1:])
            memory.write(b, b.op(found.name, returned, operands[1:]), operands[0], 1)
            return None
        call_shapes.check(found, inst.type, operands)
        if found.name in ("Any", "All", "Select") and operands[0].type.scalar is not I1:
            operands[0] = b.compare("ne", operands[0], 0)
        if found.name == "Select":
            return b.select(*operands)
        if found.name == "SpecConstantComposite":
            return b.compose(
                inst.type,
                [
                    b.resize(v, inst.type.member(at)) if v.type is I1 else v
                    for at, v in enumerate(operands)
                ],
            )
        are_legal = all(self.type_rules.is_legal(each.type) for each in (inst, *operands))
        if found.name in facts.GIVES_BOOL and inst.type.scalar is not I1 and are_legal:
            return b.resize(
                b.op(found.name, inst.type.like(I1), operands),
                inst.type.scalar,
                bool(inst.type.lanes),
            )
        if not are_legal:
            if not (found.imported and self._is_lanewise(inst.type, operands)):
                raise UnsupportedError(f"{found.name} on these types has no SPIR-V form")
            return b.lanewise(
                inst.type, operands, lambda *row: b.op(found.name, inst.type.element, row)
            )
        if lacks_bfloat(found.name, [each.type for each in (inst, *operands)]):
            return b.op(found.name, inst.type, operands)
        if found.name == "CompositeConstruct" and inst.type.fields and inst.type.kind == "target":
            operands = [
                memory.read(b, inst.type.fields[0], v, 1) if v.type.kind == "pointer" else v
                for v in operands
            ]
        if found.imported and not callee.ftype.var_arg:
            self.renamed[callee] = callee
        inst.operands = operands
        b.out.append(inst)
        return None if inst.type is VOID else inst

    def _is_lanewise(self, result: Type, operands: list[Value]) -> bool:
        """Whether a call can be made for each lane alone, on legal scalars."""
        used = [result, *(each.type for each in operands)]
        return result.lanes > 0 and all(
            each.lanes in (0, result.lanes)
            and not each.is_aggregate
            and self.type_rules.is_legal(each.scalar)
            for each in used
        )

    def _start_phi(self, phi: Phi) -> None:
        b = self.b
        if self.type_rules.is_legal(phi.type):
            self.phis[phi] = [phi]
            b.out.append(phi)
        else:
            self.phis[phi] = [b.phi(leaf) for leaf in self.type_rules.leaves(phi.type)]
            self.values[phi] = b.assemble(phi.type, iter(self.phis[phi]))

    def _finish_phi(self, phi: Phi, leaves: list[Phi]) -> None:
        b, incoming = self.b, phi.operands
        if leaves[0] is phi and not self.ends:
            for value in incoming:
                if value in self.values or type(value) in COMPOUND:
                    break
            else:
                return
        sources, phi.operands, phi.sources = phi.sources, [], []
        for value, source in zip(incoming, sources):
            end = self.ends.get(source, source)
            if end.instructions[-1].opcode is op.UNREACHABLE:
                continue
            last = end.instructions.pop()
            b.move(end)
            for made, part in zip(leaves, b.leaves(self.get(value))):
                made.add(part, b.block)
            b.out.append(last)
            if b.block is not end:
                self.ends[source] = b.block
