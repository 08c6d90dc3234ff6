"""Building vectors and aggregates, and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm import limits
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import constants
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import ExtractElement, InsertElement
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value
from spv2llvm.reader.checks import INTEGER, VECTOR, require
from spv2llvm.reader.context import Body, reads
from spv2llvm.reader.ops import generic
from spv2llvm.reader.undefined import frozen, is_below
from spv2llvm.spirv.module import Instruction

NO_LANE = 0xFFFFFFFF


def _is_opaque(type: Type, indices: Sequence[int]) -> bool:
    """Whether the indices go inside a type that LLVM cannot look into."""
    for index in indices:
        if type.kind == "target":
            return True
        if index >= type.size:
            raise InvalidModuleError(f"{type} has no member {index}")
        type = type.member(index)
    return False


@reads("CompositeExtract")
def extract(r: Body, inst: Instruction) -> Value:
    _, _, _, composite, *indices = inst
    value = r.values[composite]
    if _is_opaque(value.type, indices):
        return generic.read(r, inst)
    for index in indices:
        value = r.b.extract(value, index)
    return value


@reads("CompositeInsert")
def insert(r: Body, inst: Instruction) -> Value:
    _, _, _, part, composite, *indices = inst
    levels = [r.values[composite]]
    if _is_opaque(levels[0].type, indices):
        return generic.read(r, inst)
    for index in indices[:-1]:
        levels.append(r.b.extract(levels[-1], index))
    value = r.typed(part, levels[-1].type.member(indices[-1])) if indices else r.values[part]
    for level, index in reversed(list(zip(levels, indices))):
        value = r.b.insert(level, value, index)
    return value


def _composed(b: Builder, type: Type, parts: Sequence[Value]) -> Value:
    """`b.compose`, once the parts are known to fit the type."""
    if not (type.lanes or type.is_aggregate):
        raise InvalidModuleError(f"{type} is not a composite type")
    if len(parts) != type.size:
        raise InvalidModuleError(f"it has {len(parts)} members, and its type has {type.size}")
    if any(part.type is not type.member(at) for at, part in enumerate(parts)):
        raise InvalidModuleError("a member does not have the type of its place")
    if any(isinstance(part, constants.Aggregate) for part in parts):
        # LLVM spells out a constant at every use, so nested ones can grow exponentially.
        constants.check_size(type, limits.CONSTANT_ELEMENTS)
    return b.compose(type, parts)


@reads("CompositeConstruct", "SpecConstantComposite", "ConstantComposite")
def construct(r: Body, inst: Instruction) -> Value:
    _, type_id, _, *operands = inst
    type, parts = r.types[type_id], [r.values[operand] for operand in operands]
    if type.kind == "target":
        return r.context.calls.call(r.b, "CompositeConstruct", type, parts)
    if type.lanes:
        parts = [lane for part in parts for lane in r.b.parts(part)]
    return _composed(r.b, type, parts)


@reads(
    "CompositeConstructReplicateEXT",
    "SpecConstantCompositeReplicateEXT",
    "ConstantCompositeReplicateEXT",
)
def replicate(r: Body, inst: Instruction) -> Value:
    _, type_id, _, operand = inst
    type, value = r.types[type_id], r.values[operand]
    if type.kind == "target":
        return r.context.calls.call(r.b, "CompositeConstructReplicateEXT", type, [value])
    return _composed(r.b, type, [value for _ in constants.members(type)])


def _lengthened(b: Builder, vector: Value, lanes: int) -> Value:
    if vector.type.lanes == lanes:
        return vector
    return b.shuffle(vector, None, [min(lane, vector.type.lanes - 1) for lane in range(lanes)])


@reads("VectorShuffle")
def shuffle(r: Body, inst: Instruction) -> Value:
    _, _, _, first, second, *lanes = inst
    b, left, right = r.b, r.value(first, VECTOR), r.value(second, VECTOR)
    require(left.type.scalar is right.type.scalar, "its vectors have components of two types")
    total = left.type.lanes + right.type.lanes
    require(all(lane < total or lane == NO_LANE for lane in lanes), "a component is out of range")
    count, width = left.type.lanes, max(left.type.lanes, right.type.lanes)
    # LLVM needs inputs of one length. An undefined lane takes lane 0, as poison would spread.
    left, right = _lengthened(b, left, width), _lengthened(b, right, width)
    mask = [0 if lane == NO_LANE else lane + (width - count) * (lane >= count) for lane in lanes]
    return b.shuffle(left, right, mask)


@reads("VectorExtractDynamic", "VectorInsertDynamic")
def dynamic_lane(r: Body, inst: Instruction) -> Value:
    _, _, _, operand, *inserted, place = inst
    if r.values[operand].type.kind == "target":
        return generic.read(r, inst)
    vector = r.value(operand, VECTOR)
    lanes, index = [r.typed(id, vector.type.scalar) for id in inserted], r.value(place, INTEGER)
    made = r.b.pure(
        InsertElement(vector, lanes[0], index) if lanes else ExtractElement(vector, index)
    )
    return made if is_below(index, vector.type.lanes) else frozen(r.b, made)


@reads("CopyObject")
def copy(r: Body, inst: Instruction) -> Value:
    _, _, id, operand = inst
    if operand in r.pointees:
        r.pointees[id] = r.pointees[operand]
    return r.values[operand]


def retype(b: Builder, value: Value, type: Type) -> Value:
    """The same members in another aggregate type."""
    if value.type is type:
        return value
    if not type.is_aggregate or (value.type.kind, value.type.size) != (type.kind, type.size):
        raise InvalidModuleError(f"{value.type} does not logically match {type}")
    constants.check_size(type)
    return b.compose(
        type, [retype(b, part, type.member(at)) for at, part in enumerate(b.parts(value))]
    )


@reads("CopyLogical")
def copy_logical(r: Body, inst: Instruction) -> Value:
    _, type_id, _, operand = inst
    if r.context.decls[type_id].is_open:
        return generic.read(r, inst)
    return retype(r.b, r.values[operand], r.types[type_id])
