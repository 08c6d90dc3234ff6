"""Makes llvmlite's types, constants, globals and instructions from ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from spv2llvm.ir import constants, op, types
from spv2llvm.ir import instructions as shapes
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.text import printer
from spv2llvm.ir.text.names import quote
from spv2llvm.ir.to_llvmlite import classes
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import (
    Branch,
    Function,
    Inst,
    Integer,
    Module,
    Node,
    Phi,
    Return,
    Switch,
    Unreachable,
    Value,
    Variable,
)
from spv2llvm.lazy import Lazy

SIMPLE_TYPES = {
    types.VOID: ir.VoidType, types.LABEL: ir.LabelType, types.METADATA: ir.MetaDataType,
    types.HALF: ir.HalfType, types.FLOAT: ir.FloatType, types.DOUBLE: ir.DoubleType,
}  # fmt: skip


class Converter:
    """Fills an empty llvmlite module. llvmlite has no annotations, so its objects are `Any`."""

    def __init__(self, source: Module, made: ir.Module) -> None:
        self.source, self.made = source, made
        self.types = Lazy[Type, Any](self._type)
        self.values = Lazy[Value | Node, Any](self._constant)

    def _type(self, type: Type) -> Any:
        if type in SIMPLE_TYPES:
            return SIMPLE_TYPES[type]()
        if type.kind == "int":
            return ir.IntType(type.width)
        if type.kind == "pointer":
            return ir.PointerType(addrspace=type.addrspace)
        if type.kind in ("vector", "array"):
            sequence = ir.VectorType if type.lanes else ir.ArrayType
            return sequence(self.types[type.element], type.count)
        if type.kind == "struct" and type.name:
            return self.made.context.get_identified_type(type.name, type.packed)
        fields = [self.types[each] for each in type.fields]
        if type.kind == "struct":
            return ir.LiteralStructType(fields, type.packed)
        if type.kind == "function":
            return ir.FunctionType(self.types[type.return_type], fields, type.var_arg)
        return classes.SpelledType(type.text)

    def _constant(self, value: Value | Node) -> Any:
        assert isinstance(value, Value)  # as nodes are all made beforehand
        type = self.types[value.type]
        if isinstance(value, Integer):
            return ir.Constant(
                type, value.known if value.type is types.I1 else constants.signed(value)
            )
        if (
            isinstance(value, constants.Float)
            and value.type in SIMPLE_TYPES
            and math.isfinite(value.real)
        ):
            return ir.Constant(type, value.real)
        if isinstance(value, constants.Aggregate) and value.operands:
            return ir.Constant(type, [self.values[each] for each in value.operands])
        if isinstance(value, constants.Bytes):
            return ir.Constant(type, bytearray(value.data))
        # An instruction gets here only if a block that cannot be reached uses it too early.
        return classes.SpelledConstant(type, value.ref if value.is_constant else "poison")

    def _attachments(self, value: Value) -> dict[str, Any]:
        return {name: self.values[node] for name, node in value.metadata.items()}

    def _metadata_operand(self, operand: Value | Node | str | None) -> Any:
        if isinstance(operand, str):
            return ir.MetaDataString(self.made, operand)
        return self.values[operand] if operand else ir.MetaDataType()(None)

    def run(self) -> None:
        source, made = self.source, self.made
        made.triple, made.data_layout = source.triple, source.data_layout
        for struct in source.structs.values():
            own = self.types[struct]
            if not struct.opaque:
                own.set_body(*(self.types[each] for each in struct.fields))
        for value in source.globals.values():
            if isinstance(value, Function):
                self.values[value] = self._declare_function(value)
            elif isinstance(value, Variable):
                self.values[value] = self._declare_variable(value)
        for node in source.metadata:
            self.values[node] = classes.Node(made, node.text)
        for node in source.metadata:
            if not node.text:
                self.values[node].operands = tuple(map(self._metadata_operand, node.operands))
        for name, nodes in source.named_metadata.items():
            made.add_named_metadata(name).operands += [self.values[node] for node in nodes]
        for value in source.globals.values():
            own = self.values[value]
            own.linkage, own.section = value.linkage, value.section
            own.metadata = self._attachments(value)
            if isinstance(value, Variable) and value.initializer:
                own.initializer = self.values[value.initializer]
            elif isinstance(value, Function) and value.blocks:
                self._body(value)

    def _declare_variable(self, variable: Variable) -> Any:
        is_open = variable.externally_initialized
        cls = classes.ExternallyInitialised if is_open else ir.GlobalVariable
        made: Any = cls(
            self.made, self.types[variable.value_type], variable.name, variable.addrspace
        )
        made.global_constant, made.align = variable.global_constant, variable.align or None
        return made

    def _declare_function(self, function: Function) -> Any:
        type = self.types[function.ftype]
        made = classes.Function(self.made, type, function.name, function.addrspace)
        made.calling_convention = function.calling_convention
        made.attributes = classes.FunctionAttributes(function.attributes)
        made.return_value.attributes = classes.ArgumentAttributes(function.return_attributes)
        for argument, own in zip(function.args, made.args):
            own.attributes = classes.ArgumentAttributes(printer.abi_attributes(argument))
            if argument.name:
                own.name = argument.name[: printer.LONGEST_NAME]
            self.values[argument] = own
        return made

    def _body(self, function: Function) -> None:
        """llvmlite needs an instruction's operands first, so phis and records get theirs last."""
        values, records = self.values, []
        for block in function.blocks:
            values[block] = values[function].append_basic_block(block.name[: printer.LONGEST_NAME])
        for block in dict.fromkeys([*reverse_postorder(function.blocks[0]), *function.blocks]):
            own = values[block]
            for inst in block.instructions:
                if isinstance(inst, shapes.DebugRecord):
                    records.append((inst, classes.DebugRecord(own)))
                    own.instructions.append(records[-1][1])
                    continue
                operands = [] if isinstance(inst, Phi) else [values[v] for v in inst.operands]
                name = inst.name[: printer.LONGEST_NAME]
                made = values[inst] = MAKERS[type(inst)](self, inst, own, operands, name)
                made.metadata = self._attachments(inst)
                if not isinstance(inst, (shapes.Call, shapes.Gep)):
                    made.flags = list(inst.flags)
                own.instructions.append(made)
            own.terminator = own.instructions[-1]
        for record, own in records:
            value = record.value
            is_known = value and (value in values or (value.is_constant and not value.name))
            own.operands = [values[value]] if value and is_known else []
            own.pattern = printer.record_text(record, "{}")
        repeats = printer.repeated_edges(function)
        for block in function.blocks:
            for phi in block.phis:
                for value, source in phi.incoming:
                    for _ in range(repeats.get(block, {}).get(source, 1)):
                        values[phi].add_incoming(values[value], values[source])


# A maker gives llvmlite's object for an instruction. It takes the converter, our instruction, and
# the block, operands and name that llvmlite's will have.
Maker = Callable[[Converter, Any, Any, list[Any], str], Any]


def _ordering(inst: shapes.MemoryInst) -> str:
    return (
        f"syncscope({quote(inst.syncscope)}) {inst.ordering}" if inst.syncscope else inst.ordering
    )


def _plain(c: Converter, inst: Inst, block: Any, operands: list[Any], name: str) -> Any:
    return ir.Instruction(block, c.types[inst.type], inst.opcode.name, operands, name)


def _compare(c: Converter, inst: shapes.Compare, block: Any, operands: list[Any], name: str) -> Any:
    cls = ir.ICMPInstr if inst.opcode is op.ICMP else ir.FCMPInstr
    return cls(block, inst.predicate, operands[0], operands[1], name)


def _select(c: Converter, inst: Inst, block: Any, operands: list[Any], name: str) -> Any:
    """llvmlite would refuse two globals of different types."""
    made = ir.SelectInstr(block, operands[0], operands[1], operands[1], name)
    made.type, made.operands = c.types[inst.type], operands
    return made


def _shuffle(c: Converter, inst: shapes.Shuffle, block: Any, operands: list[Any], name: str) -> Any:
    """llvmlite would refuse a poison lane."""
    type = ir.VectorType(ir.IntType(32), len(inst.mask))
    made = ir.ShuffleVector(block, operands[0], operands[1], type([0] * type.count), name)
    poison = classes.SpelledConstant(type.element, "poison")
    made.operands[2] = type([lane if lane >= 0 else poison for lane in inst.mask])
    return made


def _gep(c: Converter, inst: shapes.Gep, block: Any, operands: list[Any], name: str) -> Any:
    inbounds, source = "inbounds" in inst.flags, c.types[inst.source]
    made = classes.Gep(block, operands[0], operands[1:], inbounds, name, source)
    made.type, made.flags = c.types[inst.type], [f for f in inst.flags if f != "inbounds"]
    return made


def _alloca(c: Converter, inst: shapes.Alloca, block: Any, operands: list[Any], name: str) -> Any:
    made: Any = classes.Alloca(block, c.types[inst.allocated], next(iter(operands), None), name)
    made.type, made.align = made.allocated_type.as_pointer(inst.type.addrspace), inst.align or None
    return made


def _access(c: Converter, inst: shapes.Access, block: Any, operands: list[Any], name: str) -> Any:
    ordering, type = _ordering(inst), c.types[inst.type]
    made: Any
    if isinstance(inst, shapes.AtomicRMW):
        made = classes.AtomicRMW(block, inst.operation, operands[0], operands[1], ordering, name)
    elif isinstance(inst, shapes.CmpXchg):
        pointer, expected, new = operands
        made = classes.CmpXchg(block, pointer, expected, new, ordering, inst.failure_ordering, name)
    elif isinstance(inst, shapes.Store) and ordering:
        made = classes.AtomicStore(block, operands[0], operands[1], ordering, inst.align)
    elif isinstance(inst, shapes.Store):
        made = classes.Store(block, operands[0], operands[1])
    elif ordering:
        made = classes.AtomicLoad(block, operands[0], ordering, inst.align, name, type)
    else:
        made = classes.Load(block, operands[0], name, type)
    made.align = inst.align or None
    return made


def _call(c: Converter, inst: shapes.Call, block: Any, operands: list[Any], name: str) -> Any:
    callee = inst.callee
    space = f" addrspace({callee.addrspace})" if callee.addrspace else ""
    convention = callee.calling_convention + space
    made = classes.Call(block, c.values[callee], operands, name, convention, fastmath=inst.flags)
    for at, parameter in enumerate(callee.args):
        if parameter.by_value or parameter.returned_in:
            made.arg_attributes[at] = classes.ArgumentAttributes(printer.abi_attributes(parameter))
    if inst.token:
        made.token = c.values[inst.token]
        if callee.name == "llvm.sideeffect":  # only a convergent call may have a token
            made.attributes.add("convergent")
    return made


def _indirect_call(
    c: Converter, inst: shapes.IndirectCall, block: Any, operands: list[Any], name: str
) -> Any:
    made = classes.IndirectCall(block, c.types[inst.type], "call", operands, name)
    made.signature, made.cconv = c.types[inst.signature], inst.calling_convention
    return made


def _branch(c: Converter, inst: Branch, block: Any, operands: list[Any], name: str) -> Any:
    cls = ir.ConditionalBranch if operands else ir.Branch
    return cls(block, "br", [*operands, *(c.values[target] for target in inst.targets)])


def _switch(c: Converter, inst: Switch, block: Any, operands: list[Any], name: str) -> Any:
    made = ir.SwitchInstr(block, "switch", operands[0], c.values[inst.targets[0]])
    for case, target in zip(operands[1:], inst.targets[1:]):
        made.add_case(case, c.values[target])
    return made


MAKERS: dict[type[Inst], Maker] = {
    **dict.fromkeys((shapes.Unary, shapes.Binary), _plain),
    **dict.fromkeys((shapes.Load, shapes.Store, shapes.AtomicRMW, shapes.CmpXchg), _access),
    shapes.Compare: _compare,
    shapes.Select: _select,
    shapes.Shuffle: _shuffle,
    shapes.Gep: _gep,
    shapes.Alloca: _alloca,
    shapes.Call: _call,
    shapes.IndirectCall: _indirect_call,
    shapes.Cast: lambda c, i, block, v, name: classes.Cast(
        block, i.opcode.name, v[0], c.types[i.type], name
    ),
    shapes.ExtractElement: lambda c, i, block, v, name: classes.ExtractElement(
        block, v[0], v[1], name
    ),
    shapes.InsertElement: lambda c, i, block, v, name: classes.InsertElement(
        block, v[0], v[1], v[2], name
    ),
    shapes.ExtractValue: lambda c, i, block, v, name: ir.ExtractValue(
        block, v[0], list(i.indices), name
    ),
    shapes.InsertValue: lambda c, i, block, v, name: ir.InsertValue(
        block, v[0], v[1], list(i.indices), name
    ),
    shapes.Fence: lambda c, i, block, v, name: classes.Fence(
        block, i.ordering, i.syncscope or None
    ),
    Phi: lambda c, i, block, v, name: ir.PhiInstr(block, c.types[i.type], name),
    Branch: _branch,
    Switch: _switch,
    Return: lambda c, i, block, v, name: ir.Ret(block, "ret" if v else "ret void", *v),
    Unreachable: lambda c, i, block, v, name: classes.Unreachable(block),
}
