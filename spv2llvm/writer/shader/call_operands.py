"""The declared types, signed or laid out, that a shader's `__spirv_` calls take and give."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping import facts
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import STORAGE, table
from spv2llvm.writer.emit.call_operands import in_lanes_of
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.instructions import Chain


def _sampled_type(c: Code, image: Value) -> Decl:
    decl = image.pointee if isinstance(image, Chain) else c.out.decl(image.type)
    if decl.op not in ("TypeImage", "TypeSampledImage"):
        raise UnsupportedError(f"it needs an image, not Op{decl.op}")
    texel: Decl = (decl.operands[0] if decl.op == "TypeSampledImage" else decl).operands[0]
    return texel


def _signed(type: Type) -> Decl:
    return in_lanes_of(type, Decl("TypeInt", type.scalar.width, 1))


def result(c: Code, inst: Call, name: str) -> Decl | None:
    """None if it is the type that stands for LLVM's."""
    out, type, operands = c.out, inst.type, inst.operands
    if type.kind == "pointer":
        storage = STORAGE[out.storage(type)]
        is_texel = name == "ImageTexelPointer"
        if pointee := _sampled_type(c, operands[0]) if is_texel else out.decoder.type_of(inst):
            return Decl("TypePointer", storage, pointee)
        return Decl("TypeUntypedPointerKHR", storage)
    if name in facts.GIVES_TEXEL and _sampled_type(c, operands[0]).is_signed:
        if "Sparse" in name:
            return Decl("TypeStruct", out.decl(type.fields[0]), _signed(type.fields[1]))
        return _signed(type)
    if name in facts.ATOMIC or name == "Load":
        return operands[0].pointee if isinstance(operands[0], Chain) else None
    return None


def operand(c: Code, inst: Call, name: str, at: int) -> Decl | None:
    """None if it is the type that stands for LLVM's."""
    first = inst.operands[0]
    if name == "ImageWrite" and at == 2 and _sampled_type(c, first).is_signed:
        return _signed(inst.operands[at].type)
    if not isinstance(first, Chain):
        return None
    if name in facts.ATOMIC:  # the values follow the scope and the semantics
        return first.pointee if at > (3 if "Compare" in name else 2) else None
    return first.pointee if name == "Store" and at == 1 else None


def note_image_format(c: Code, inst: Call, name: str) -> None:
    if name in ("ImageRead", "ImageSparseRead", "ImageWrite"):
        _, dim, *_, format = c.out.decl(inst.operands[0].type).operands[:7]
        if not format and table("Dim").name(dim) != "SubpassData":
            verb = "Write" if name == "ImageWrite" else "Read"
            c.out.needs.capability(f"StorageImage{verb}WithoutFormat")
