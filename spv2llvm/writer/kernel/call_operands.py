"""What the pointers in a kernel's `__spirv_` calls have to point at."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.constants import Float
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import HALF, I8, I32, VOID, Type
from spv2llvm.ir.values import Inst, Value
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import STORAGE, table
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.kernel.pointers import PointerCode

POINTS_AT_EVENT = {
    "GroupWaitEvents": "Event", "EnqueueKernel": "DeviceEvent", "EnqueueMarker": "DeviceEvent",
}  # fmt: skip


def _pointee(c: PointerCode, inst: Inst, found: Builtin, at: int) -> Type:
    """What a kernel's instruction wants this pointer to point at."""
    name, type = found.name, inst.type
    operands: list[Value] = inst.operands
    if name in facts.ATOMIC:
        return I32 if "Flag" in name else operands[-1].type if type is VOID else type
    if name.startswith(("ocl_vload", "ocl_vstore")):
        return HALF if "half" in name else (operands[0] if type is VOID else inst).type.scalar
    if name in ("ocl_frexp", "ocl_remquo", "ocl_lgamma_r"):
        return type.like(I32)
    if name in ("ocl_fract", "ocl_modf", "ocl_sincos", "Load"):
        return type
    if name == "Store" and not at:
        return operands[1].type
    if (
        name.startswith("Subgroup")
        and "Block" in name
        and "2D" not in name
        and "Prefetch" not in name
    ):
        return (operands[-1] if type is VOID else inst).type.scalar
    if name in POINTS_AT_EVENT and at in ((4, 5) if name == "EnqueueKernel" else (2, 3)):
        return types.target("spirv." + POINTS_AT_EVENT[name])
    if name == "ocl_printf" or (
        name.startswith(("Enqueue", "GetKernel")) and c.type_of(operands[at])[0] != "Function"
    ):
        return I8
    at = 1 if name == "GroupAsyncCopy" else 0 if name.startswith("Ptr") else at
    stated = found.parameters[at].pointee if at < len(found.parameters) else None
    if (
        stated
        and stated.type
        and stated.type is not VOID
        and (stated.type is not I8 or name == "GroupAsyncCopy")
    ):
        return stated.type
    own = c.type_of(operands[at])[1]
    while own.kind == "array" and name.startswith("Cooperative"):
        own = own.element
    return own if own.scalar.width or not name.startswith(("Cooperative", "ocl_")) else I8


def _member(type: Type, index: int) -> Type:
    if type.kind == "target" and type.fields:
        return type.fields[0]
    if not (type.lanes or type.kind == "array" or (type.kind == "struct" and index < type.size)):
        raise UnsupportedError(f"{type} has no member {index}")
    return type.member(index)


def pointer_result(c: PointerCode, inst: Call, found: Builtin) -> Decl:
    """It points at what the first pointer among the operands does, or at a part of that."""
    storage = c.out.storage(inst.type)
    pointers = (c.type_of(each) for each in inst.operands if each.type.kind == "pointer")
    source, target = next(pointers, (storage, I8))
    if found.name == "AccessChain":
        storage = source
        for index in inst.operands[1:]:
            target = _member(target, index.known or 0)
    c.pointer_types[inst] = storage, target
    return Decl("TypePointer", STORAGE[storage], c.out.decl(target))


def pointer_operand(c: PointerCode, inst: Call, found: Builtin, at: int) -> int:
    name, value = found.name, inst.operands[at]
    storage = c.storage_of(value)
    if name == "ocl_printf" and not at and storage != "UniformConstant":
        extension = "SPV_EXT_relaxed_printf_string_address_space"
        c.out.needs.extension(extension, "printf with this format")
    if not (name in ("ocl_printf", "AccessChain", "Load", "Store") or name in facts.ATOMIC):
        storage = c.out.storage(value.type)
    return c.coerce(value, (storage, _pointee(c, inst, found, at)))


def note_image_levels(c: Code, inst: Call, name: str) -> None:
    if name in ("ImageRead", "ImageWrite"):
        mask = inst.operands[3 if name == "ImageWrite" else 2 :][:1]
        if mask and (mask[0].known or 0) & table("ImageOperands")["Lod"]:
            raise UnsupportedError(
                f"spirv-val accepts no kernel whose Op{name} has a mip level (Lod)"
            )
    elif name == "ImageSampleExplicitLod":
        levels = [each for each in inst.operands[3:] if each.type.scalar.kind == "float"]
        if not all(isinstance(each, Float) and not each.bits for each in levels):
            c.out.needs.capability("ImageMipmap")
