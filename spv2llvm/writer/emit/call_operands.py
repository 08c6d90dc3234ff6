"""The types in which SPIR-V wants the operands and the results of `__spirv_` calls."""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import Bytes, Poison
from spv2llvm.ir.types import HALF, I8, I32, VOID, Type
from spv2llvm.ir.values import Function, Inst, Value, Variable
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import DECLARED, Builtin, builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.types import DECLARED as DECLARED_TYPE
from spv2llvm.mapping.types import SMALL_FLOATS
from spv2llvm.spirv.grammar import STORAGE
from spv2llvm.writer.emit.code import HANDLERS, Code
from spv2llvm.writer.emit.initialisers import ConstantCode
from spv2llvm.writer.instructions import Chain

ENCODINGS = {name: number for number, name in SMALL_FLOATS.items()}
GIVES_TEXEL = re.compile(
    r"Image(Sparse)?(Sample(?!Footprint)\w+|Fetch|Read|(Dref)?Gather)|FragmentFetchAMD"
)
TAKES_TYPE = re.compile(r"CooperativeMatrixLength\w+")
POINTS_AT_EVENT = {
    "GroupWaitEvents": "Event",
    "EnqueueKernel": "DeviceEvent",
    "EnqueueMarker": "DeviceEvent",
}
SPECIALISABLE = {*opcodes.BINARY.values(), *opcodes.SHIFTS.values(), op.SELECT, op.ICMP}
# Where SPIR-V wants a constant: by opcode, the operand's place.
CONSTANT_OPERANDS = {"GroupNonUniformQuadSwap": 2, "GroupNonUniformRotateKHR": 3}


def _pointee(c: Code, inst: Inst, found: Builtin, at: int) -> Type:
    """What a kernel's instruction wants this pointer to point at."""
    name, type = found.name, inst.type
    operands: list[Value] = inst.operands
    if name.startswith("Atomic"):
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
        name.startswith(("Enqueue", "GetKernel")) and c.place(operands[at])[0] != "Function"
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
    own = c.place(operands[at])[1]
    while own.kind == "array" and name.startswith("Cooperative"):
        own = own.element
    return own if own.scalar.width or not name.startswith(("Cooperative", "ocl_")) else I8


def lifted(c: Code, value: Value) -> int:
    """As a constant, if it only depends on spec constants."""
    found = builtin(value)
    if value.is_constant or (found and found.name in ("SpecConstant", DECLARED)):
        return c.ids[value]
    code, pending = ConstantCode(c.symbols), [value]
    order: list[Inst] = []
    while pending and len(order) < 256:
        each = pending.pop()
        found = builtin(each)
        if found and found.name in ("SpecConstant", DECLARED):
            code.ids[each] = c.ids[each]
        elif isinstance(each, Inst) and each.opcode in SPECIALISABLE:
            order.append(each)
            pending += each.operands
        elif not each.is_constant:
            return c.ids[value]
    for each in reversed(order):
        code.ids[each] = HANDLERS[each.opcode](code, each) or 0
    return code.ids[value]


def _sampled_type(c: Code, image: Value) -> Decl:
    decl = image.pointee if isinstance(image, Chain) else c.out.decl(image.type)
    texel: Decl = (decl.operands[0] if decl.op == "TypeSampledImage" else decl).operands[0]
    return texel


def _like(type: Type, scalar: Decl) -> Decl:
    return Decl("TypeVector", scalar, type.lanes) if type.lanes else scalar


def _small_float(found: Builtin, side: str, type: Type) -> Decl | None:
    names = [postfix[len(side) :] for postfix in found.postfixes if postfix.startswith(side + "E")]
    return (
        _like(type, Decl("TypeFloat", 8, ENCODINGS[names[0]]))
        if names and type.kind != "target"
        else None
    )


def result(c: Code, inst: Inst, found: Builtin) -> Decl:
    """The type that SPIR-V wants, which may differ from the one that stands for LLVM's."""
    out, name, type, operands = c.out, found.name, inst.type, inst.operands
    if type.kind == "pointer":
        storage = STORAGE[out.storage(type)]
        if out.is_shader:
            pointee = (
                _sampled_type(c, operands[0])
                if name == "ImageTexelPointer"
                else out.decoder.type_of(inst)
            )
            return (
                Decl("TypePointer", storage, pointee)
                if pointee
                else Decl("TypeUntypedPointerKHR", storage)
            )
        source = next(
            (c.place(each) for each in operands if each.type.kind == "pointer"),
            (out.storage(type), I8),
        )
        target = source[1]
        for index in operands[1:] if name == "AccessChain" else ():
            target = (
                target.fields[0] if target.kind == "target" else target.member(index.known or 0)
            )
        c.places[inst] = source[0] if name == "AccessChain" else out.storage(type), target
        return Decl("TypePointer", STORAGE[c.places[inst][0]], out.decl(target))
    if out.is_shader and GIVES_TEXEL.fullmatch(name) and _sampled_type(c, operands[0]).is_signed:
        texel = type.fields[1] if "Sparse" in name else type
        signed = _like(texel, Decl("TypeInt", texel.scalar.width, 1))
        return Decl("TypeStruct", out.decl(type.fields[0]), signed) if "Sparse" in name else signed
    if (
        operands
        and isinstance(operands[0], Chain)
        and (name.startswith("Atomic") or name == "Load")
    ):
        return operands[0].pointee
    if name in ("CompositeExtract", "VectorExtractDynamic") and operands[0].type.kind == "target":
        return _part(out.decl(operands[0].type), operands[1:])
    if re.search("ToWorld|ToObject", name):
        return Decl("TypeMatrix", out.decl(type.element), type.count)
    return _small_float(found, "to", type) or out.decl(type)


def _part(decl: Decl, indices: list[Value]) -> Decl:
    for index in indices:
        decl = decl.member(index.known or 0)
    return decl


def operand(c: Code, inst: Inst, found: Builtin, at: int) -> int:
    out, name, value = c.out, found.name, inst.operands[at]
    if (isinstance(value, Poison) and value.type.name == DECLARED_TYPE) or TAKES_TYPE.fullmatch(
        name
    ):
        return out.type(value.type)
    if isinstance(value, Function):
        c.used[value] = None
        return c.symbols.function(value)
    if name == "debug_DebugPrintf" and not at:
        if not isinstance(value, Variable) or not value.initializer:
            raise UnsupportedError("its format must be a constant string")
        text = value.initializer.data if isinstance(value.initializer, Bytes) else b""
        return out.string(text.rstrip(b"\0").decode(errors="surrogateescape"))
    if value.type.kind == "pointer" and not out.is_shader:
        storage = c.place(value)[0]
        if name == "ocl_printf" and not at and storage != "UniformConstant":
            out.needs.extension(
                "SPV_EXT_relaxed_printf_string_address_space", "printf with this format"
            )
        keeps = name in ("ocl_printf", "AccessChain", "Load", "Store") or name.startswith("Atomic")
        return c.coerce(
            value, (storage if keeps else out.storage(value.type), _pointee(c, inst, found, at))
        )
    wanted = _small_float(found, "from", value.type)
    if (
        out.is_shader
        and name == "ImageWrite"
        and at == 2
        and _sampled_type(c, inst.operands[0]).is_signed
    ):
        wanted = _like(value.type, Decl("TypeInt", value.type.scalar.width, 1))
    elif (
        at
        and isinstance(inst.operands[0], Chain)
        and (
            (name == "Store" and at == 1)
            or (name.startswith("Atomic") and at > 2 + ("Compare" in name))
        )
    ):
        wanted = inst.operands[0].pointee
    elif (
        name.startswith("Composite")
        and inst.type.kind == "target"
        and value.type is not inst.type
        and "Extract" not in name
    ):
        wanted = (
            _part(out.decl(inst.type), inst.operands[2:])
            if "Insert" in name
            else out.decl(inst.type).member(at)
        )
    if wanted:
        return c.as_declared(value, wanted)
    is_constant = CONSTANT_OPERANDS.get(name) == at or (
        name.startswith("GroupNonUniform") and at == 3
    )
    return lifted(c, value) if is_constant else c.ids[value]
