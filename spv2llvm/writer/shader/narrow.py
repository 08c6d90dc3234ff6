"""Computes in 32 bits where the original shader had no arithmetic on 8-bit or 16-bit numbers.

A device may lack those types, or have them only in storage, and the optimiser narrows arithmetic
where it can. So each narrow value is kept in a wide one, integers zero-extended,
and is narrowed only for the instruction that needs it so.
"""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import NUMBERS, Aggregate, Blank
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Alloca, Call, Cast, Compare
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Inst, Phi, Value
from spv2llvm.mapping.calls import Calls, name_of
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.instructions import CHAIN, is_atomic
from spv2llvm.writer.legalise.builder import is_kept
from spv2llvm.writer.legalise.type_rules import nested_types

CAPABILITIES = {types.I8: "Int8", types.I16: "Int16", types.HALF: "Float16"}
INTEGER_RESIZES = {op.ZEXT, op.SEXT, op.TRUNC}
MOVES = {op.SELECT, op.EXTRACTELEMENT, op.INSERTELEMENT, op.SHUFFLEVECTOR}
# These sets hold opcodes, and the names of the instructions that `__spirv_` calls stand for.
SIGNED = {op.SDIV, op.SREM, op.ASHR, op.SITOFP, "glsl_SMin", "glsl_SMax", "glsl_SAbs"}
# Done on the wide values, these give the narrow result.
WIDENED = {
    *op.BINARY, *SIGNED, *MOVES, op.ICMP, op.FCMP, op.FNEG, op.UITOFP, op.FPTOSI, op.FPTOUI,
    op.SWITCH, CHAIN, "glsl_UMin", "glsl_UMax", "glsl_FAbs", "IsNan",
}  # fmt: skip
ALLOWED = {*INTEGER_RESIZES, op.FPEXT, op.FPTRUNC, op.LOAD, op.STORE, "Load", "Store", "FConvert"}


def _wide(type: Type) -> Type:
    return type.like(types.I32 if type.scalar.kind == "int" else types.FLOAT)


class Widener:
    """Rewrites one function, keeping each value of a `narrow` type in a 32-bit one."""

    def __init__(
        self, function: Function, narrow: set[Type], calls: Calls, needs: Requirements
    ) -> None:
        self.function, self.calls, self.needs = function, calls, needs
        self.b = Builder(function.parent)  # one that folds would undo the conversions
        self.narrow = narrow
        self.wide: dict[Value, Value] = {}
        self.changes: dict[Value, Value] = {}
        self.made_here: set[Value] = set()  # the narrow values that this block has made

    def _widened(self, value: Value, signed: bool = False) -> Value:
        """In 32 bits, if it is narrow."""
        if value.type.scalar not in self.narrow:
            return value
        type = _wide(value.type)
        if isinstance(value, Blank):
            return constants.zero(type)
        if value.is_constant:
            return FoldingBuilder(self.b.module).resize(self._defined(value), type.scalar, signed)
        if value not in self.wide:  # a parameter
            return self.b.resize(value, type.scalar, signed)
        if signed and type.scalar is types.I32:
            spare = 32 - value.type.scalar.width
            return ((Expr(self.b, self.wide[value]) << spare) >> spare).value
        return self.wide[value]

    def _defined(self, constant: Value) -> Value:
        if isinstance(constant, Aggregate):
            return constants.Aggregate(constant.type, list(map(self._defined, constant.operands)))
        return constant if isinstance(constant, NUMBERS) else constants.zero(constant.type)

    def _narrowed(self, value: Value) -> Value:
        """In its own type, made anew unless this block has it."""
        is_replaced = value in self.wide and value not in self.made_here
        if value.type.scalar in self.narrow and (value.is_constant or is_replaced):
            return self.b.resize(self._widened(value), value.type.scalar)
        return value

    def _instruction(self, inst: Inst) -> None:
        b, name = self.b, name_of(inst) or inst.opcode
        is_narrow = inst.type.scalar in self.narrow
        if name in WIDENED:
            signed = name in SIGNED or (isinstance(inst, Compare) and inst.predicate[0] == "s")
            operands = [self._widened(each, signed or name is CHAIN) for each in inst.operands]
            made = inst.copy() if is_narrow else inst
            made.operands, made.type = operands, _wide(inst.type) if is_narrow else inst.type
            if isinstance(made, Call):
                scratch = Builder(b.module)
                made.callee = self.calls.call(scratch, name_of(inst), made.type, operands).callee
            b.out.append(made)
            if not is_narrow:
                return
            made.flags *= made.type.scalar.kind == "float"  # it may wrap differently
            if name in MOVES:
                self.wide[inst] = made
                return
            if made.type.scalar is types.I32:
                self.wide[inst] = self._cut(made, inst.type)
                return
            self.changes[inst] = rounded = b.emit(Cast(op.FPTRUNC, made, inst.type))
            self.made_here.add(inst)
            self.wide[inst] = b.resize(rounded, types.FLOAT)
            return
        elif name is op.BITCAST and self._casts_half(inst):
            return
        elif name in INTEGER_RESIZES and inst.operands[0].type.scalar in self.narrow:
            value = self._widened(inst.operands[0], signed=name is op.SEXT)
            if is_narrow:
                self.wide[inst] = self._cut(value, inst.type)
            else:
                self.changes[inst] = b.resize(value, inst.type.scalar, name is op.SEXT)
            return
        else:
            inst.operands = [self._narrowed(each) for each in inst.operands]
            if name not in ALLOWED or is_atomic(inst) or inst.type.is_aggregate:
                self._need(inst.type, *(each.type for each in inst.operands))
            if inst.opcode is op.STORE and inst.operands[0].type.is_aggregate:
                self._need(inst.operands[0].type)
            if isinstance(inst, Alloca):
                self._need(inst.allocated)
        b.out.append(inst)
        if is_narrow:
            self.made_here.add(inst)
            inst.name = ""  # spirv-val counts an OpName as a use that storage alone does not allow
            if name in INTEGER_RESIZES:  # whose narrow result may then be unused
                whole = b.resize(inst.operands[0], types.I32, name is op.SEXT)
                self.wide[inst] = self._cut(whole, inst.type)
            else:
                self.wide[inst] = b.resize(inst, _wide(inst.type).scalar)

    def _casts_half(self, inst: Inst) -> bool:
        """A shader that has only Float16 can still reach a half's bits, through a pair of them."""
        b, (value,), pair = self.b, inst.operands, types.vector(types.HALF, 2)
        if {inst.type, value.type} != {types.HALF, types.I16} or types.HALF in self.narrow:
            return False
        if inst.type is types.HALF and value.type in self.narrow:
            self.changes[inst] = b.extract(b.bitcast(self._widened(value), pair), 0)
        elif inst.type in self.narrow:
            self.wide[inst] = b.bitcast(b.insert(constants.zero(pair), value, 0), types.I32)
        return types.I16 in self.narrow

    def _cut(self, value: Value, type: Type) -> Value:
        return self.b.and_(value, (1 << type.scalar.width) - 1)

    def _need(self, *used: Type) -> None:
        """These are used in a way for which the capability is needed after all."""
        scalars = {part.scalar for type in used for part in nested_types(type)}
        for scalar in sorted(self.narrow & scalars, key=str):
            self.needs.capability(CAPABILITIES[scalar])

    def run(self) -> None:
        function, b = self.function, self.b
        self._need(function.ftype.return_type, *function.ftype.fields)
        phis = []
        for block in reverse_postorder(function.blocks[0]):
            original, block.instructions, self.made_here = block.instructions, [], set()
            b.move(block)
            for inst in original:
                if not isinstance(inst, Phi):
                    self._instruction(inst)
                elif inst.type.scalar in self.narrow:
                    self.wide[inst] = made = b.phi(_wide(inst.type))
                    phis.append((inst, made))
                else:
                    self._need(inst.type)
                    b.out.append(inst)
        for phi, made in phis:
            for value, source in phi.incoming:
                last = source.instructions.pop()
                b.move(source)
                made.add(self._widened(value), source)
                b.out.append(last)
        ssa.replace(function, self.changes)
        ssa.remove_dead(function, is_kept)


def widen(function: Function, calls: Calls, needs: Requirements) -> None:
    narrow = {type for type, name in CAPABILITIES.items() if needs.lacked(name)}
    if needs.only_stored or not narrow.isdisjoint({inst.type.scalar for inst in function.each()}):
        Widener(function, narrow, calls, needs).run()
