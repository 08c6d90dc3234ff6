"""Calls: of functions, and of `__spirv_` names, which become their instructions by the grammar."""

from __future__ import annotations

import re
from typing import Any

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm import types
from spv2llvm.llvm.types import HALF, I8, I32, VOID, Type
from spv2llvm.llvm.values import Function, Inst, Value, Variable
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import DECLARED, Builtin, builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.types import DECLARED as DECLARED_TYPE
from spv2llvm.mapping.types import SMALL_FLOATS
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table, version_word
from spv2llvm.spirv.module import split_words
from spv2llvm.spirv.operands import pack
from spv2llvm.writer.code import Code
from spv2llvm.writer.initialisers import ConstantCode
from spv2llvm.writer.instructions import HANDLERS, mark_float, note_atomic, writes

ENCODINGS = {name: number for number, name in SMALL_FLOATS.items()}
EXTENSIONS = table("ImageOperands")["SignExtend"] | table("ImageOperands")["ZeroExtend"]
GIVES_TEXEL = re.compile(
    r"Image(Sparse)?(Sample(?!Footprint)\w+|Fetch|Read|(Dref)?Gather)|FragmentFetchAMD"
)
TAKES_IMAGE = re.compile(r"SampledImage|Image(?!TexelPointer|SparseTexelsResident)\w*")
GIVES_HANDLE = re.compile(r"ConstantSampler|SampledImage|Image|GroupAsyncCopy")
TAKES_TYPE = re.compile(r"CooperativeMatrixLength\w+")
POINTS_AT_EVENT = {
    "GroupWaitEvents": "Event",
    "EnqueueKernel": "DeviceEvent",
    "EnqueueMarker": "DeviceEvent",
}
GROUP_CAPABILITIES = (
    ["GroupNonUniformArithmetic"] * 3
    + ["GroupNonUniformClustered"]
    + ["GroupNonUniformPartitionedEXT"] * 5
)
SPECIALISABLE = {*opcodes.BINARY.values(), *opcodes.SHIFTS.values(), "select", "icmp"}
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


def _lifted(c: Code, value: Value) -> int:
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
        elif isinstance(each, Inst) and each.opname in SPECIALISABLE:
            order.append(each)
            pending += each.operands
        elif not each.is_constant:
            return c.ids[value]
    for each in reversed(order):
        code.ids[each] = HANDLERS[each.opname](code, each) or 0
    return code.ids[value]


def _sampled_type(c: Code, image: Value) -> Decl:
    decl = image.detail.pointee if image.opname == "chain" else c.out.decl(image.type)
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


def _result(c: Code, inst: Inst, found: Builtin) -> Decl:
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
    if operands and operands[0].opname == "chain" and (name.startswith("Atomic") or name == "Load"):
        pointed_at: Decl = operands[0].detail.pointee
        return pointed_at
    if name in ("CompositeExtract", "VectorExtractDynamic") and operands[0].type.kind == "target":
        return _part(out.decl(operands[0].type), operands[1:])
    if re.search("ToWorld|ToObject", name):
        return Decl("TypeMatrix", out.decl(type.element), type.count)
    return _small_float(found, "to", type) or out.decl(type)


def _part(decl: Decl, indices: list[Value]) -> Decl:
    for index in indices:
        decl = decl.member(index.known or 0)
    return decl


def _operand(c: Code, inst: Inst, found: Builtin, at: int) -> int:
    out, name, value = c.out, found.name, inst.operands[at]
    if (value.opname == "poison" and value.type.name == DECLARED_TYPE) or TAKES_TYPE.fullmatch(
        name
    ):
        return out.type(value.type)
    if isinstance(value, Function):
        c.used[value] = None
        return c.symbols.function(value)
    if name == "debug_DebugPrintf" and not at:
        if not isinstance(value, Variable) or not value.initializer:
            raise UnsupportedError("its format must be a constant string")
        text = value.initializer.detail or b""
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
        and inst.operands[0].opname == "chain"
        and (
            (name == "Store" and at == 1)
            or (name.startswith("Atomic") and at > 2 + ("Compare" in name))
        )
    ):
        wanted = inst.operands[0].detail.pointee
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
    return _lifted(c, value) if is_constant else c.ids[value]


def _note(c: Code, inst: Inst, found: Builtin, kinds: list[str]) -> None:
    """The capabilities that depend on more than the opcode."""
    out, name, operands = c.out, found.name, inst.operands
    need = out.needs.capability
    if name.startswith("Atomic") and "Flag" not in name:
        note_atomic(c, name, operands[-1].type if inst.type is VOID else inst.type)
    elif name.startswith("GroupNonUniform") and "GroupOperation" in kinds and "Ballot" not in name:
        need(GROUP_CAPABILITIES[operands[1].known or 0])
    elif (
        name in ("GroupNonUniformBroadcast", "GroupNonUniformQuadBroadcast")
        and not operands[2].is_constant
    ):
        out.needs.version("1.5", f"Op{name} from a lane that is not constant")
    elif name in ("ImageRead", "ImageSparseRead", "ImageWrite") and out.is_shader:
        _, dim, *_, format = out.decl(operands[0].type).operands[:7]
        if not format and table("Dim").name(dim) != "SubpassData":
            need(f"StorageImage{'Write' if name == 'ImageWrite' else 'Read'}WithoutFormat")
    elif re.fullmatch("[SU]+Dot(AccSat)?", name):
        type = operands[0].type
        need(
            "DotProductInput"
            + (
                "4x8BitPacked"
                if not type.lanes
                else "4x8Bit"
                if type is types.vector(I8, 4)
                else "All"
            )
        )
    elif name == "Dot" and inst.type is types.BFLOAT:
        need("BFloat16DotProductKHR")
    elif name in ("ImageRead", "ImageWrite") and not out.is_shader:
        mask = operands[2 + (name == "ImageWrite") :][:1]
        if mask and (mask[0].known or 0) & table("ImageOperands")["Lod"]:
            raise UnsupportedError(f"spirv-val accepts no kernel whose Op{name} has a mip level")
    elif name == "ImageSampleExplicitLod" and not out.is_shader:
        levels = [each for each in operands[3:] if each.type.scalar.kind == "float"]
        if any(each.detail != 0 for each in levels):
            need("ImageMipmap")


def _spec_constant(c: Code, inst: Inst) -> int:
    number, default = inst.operands
    if number.known is None or default.opname not in ("int", "float"):
        raise UnsupportedError("a spec constant's id and default must be constants")
    out, own = c.out, c.out.decl(inst.type)
    for decl in out.decoder.listed:
        if (DECORATION["SpecId"], number.known) in decl.decorations and out.value_types.of(
            decl.operands[0]
        ) is inst.type:
            id, type = out.declare(decl), decl.operands[0]
            # Adding zero is how a spec constant changes its signedness and stays one.
            zero = (
                out.once("declarations", "ConstantNull", [], [out.declare(own)])
                if type.is_signed
                else 0
            )
            return ConstantCode(c.symbols).op("IAdd", out.declare(own), id, zero) if zero else id
    if inst.type.width == 1:
        made = Decl("SpecConstantTrue" if default.known else "SpecConstantFalse", own)
    else:
        made = Decl("SpecConstant", own, *split_words(default.detail, inst.type.width))
    made.decorations = [(DECORATION["SpecId"], number.known)]
    return out.declare(made)


def _arguments(c: Code, inst: Inst, found: Builtin, kinds: list[str]) -> list[int]:
    places = list(range(len(inst.operands)))

    def convert(kind: str, at: int) -> Any:
        value = inst.operands[at]
        if kind.startswith("Id"):
            return _lifted(c, value) if kind != "IdRef" else _operand(c, inst, found, at)
        if value.known is None:
            raise UnsupportedError(f"its operand {at} must be a constant")
        is_optional = (
            kind == "ImageOperands"
            and not c.out.is_shader
            and c.out.target.max_version < version_word("1.4")
        )
        return value.known & ~EXTENSIONS if is_optional else value.known

    return pack(c.out.operands(kinds, places, convert))


def _check(inst: Inst, name: str) -> None:
    if name == "TaskSequenceCreateALTERA":
        raise UnsupportedError(f"spirv-val accepts no module with Op{name}")
    if re.fullmatch(r"Untyped\w*AccessChainKHR", name) and inst.operands[0].type.kind == "pointer":
        raise UnsupportedError(f"Op{name} is not given the type that its indices count in")
    if TAKES_IMAGE.fullmatch(name) and inst.operands[0].type.kind != "target":
        raise UnsupportedError(f"Op{name} needs an image, not {inst.operands[0].type}")
    if GIVES_HANDLE.fullmatch(name) and inst.type.kind != "target":
        raise UnsupportedError(f"Op{name} cannot give {inst.type}")


def _is_arithmetic(inst: Inst, found: Builtin, kinds: list[str]) -> bool:
    """Whether this is an extended instruction that just takes the ids of numbers and gives one."""
    return (
        found.imported in ("OpenCL.std", "GLSL.std.450")
        and not found.postfixes
        and kinds == ["IdRef"] * len(inst.operands)
        and all(each.type.scalar.width for each in (inst, *inst.operands))
    )


def _instruction(c: Code, inst: Inst, found: Builtin) -> int | None:
    out, name, entry = c.out, found.name, found.entry
    if name == "SpecConstant":
        return _spec_constant(c, inst)
    if not entry:
        decl = out.decoder.listed[inst.operands[0].known or 0]
        return c.from_declared(out.declare(decl), decl.operands[0], inst.type)
    if name == "AbortKHR" and len(inst.operands) == 1:
        c.effect(name, out.type(inst.operands[0].type), c.value(inst.operands[0]))
        return None
    _check(inst, name)
    kinds = entry.operands if found.imported else entry.arguments
    words = _arguments(c, inst, found, kinds)
    _note(c, inst, found, kinds)
    if found.imported:
        if (found.imported == "OpenCL.std") == out.is_shader and found.imported in (
            "OpenCL.std",
            "GLSL.std.450",
        ):
            raise UnsupportedError(
                f"{found.imported} cannot be used in a {'shader' if out.is_shader else 'kernel'}"
            )
        out.needs.need(entry, name)
        name, words = "ExtInst", [out.imported(found.imported), entry.number, *words]
    elif not entry.has_type:
        if (
            entry.has_result
            or inst.type is not VOID
            or entry.family in ("Annotation", "Mode-Setting", "Debug")
        ):
            raise UnsupportedError(f"Op{name} cannot be called like this")
        c.effect(name, *words)
        return None
    result = _result(c, inst, found)
    if entry.family == "Constant-Creation" or name == "ConstantPipeStorage":
        return out.once("declarations", name, words, [out.declare(result)])
    id = c.op(name, out.declare(result), *words)
    if _is_arithmetic(inst, found, kinds):
        c.symbols.extended[inst.callee] = (out.declare(result), *words[:2])
    if found.rounding:
        out.mark(id, "FPRoundingMode", opcodes.ROUNDINGS.index(found.rounding))
    if "sat" in found.postfixes:
        out.mark(
            id,
            "SaturatedToLargestFloat8NormalConversionEXT"
            if result.scalar.op == "TypeFloat"
            else "SaturatedConversion",
        )
    if name in ("SampledImage", "Image", "ImageTexelPointer") and not c.non_uniform.isdisjoint(
        inst.operands
    ):
        c.non_uniform.add(inst)
        out.mark(id, "NonUniform")
    if name == "Dot" and out.is_shader:
        mark_float(c, inst, id)
    return id if inst.type.kind == "pointer" else c.from_declared(id, result, inst.type)


@writes("call", "call_indirect")
def call(c: Code, inst: Inst) -> int | None:
    if start := c.symbols.extended.get(inst.detail):
        return c.op("ExtInst", *start, *map(c.ids.__getitem__, inst.operands))
    out, found = c.out, builtin(inst)
    if found:
        return _instruction(c, inst, found)
    if inst.opname == "call_indirect":
        callee, *operands = inst.operands
        if out.is_shader:
            raise UnsupportedError("a shader cannot call through a pointer")
        type = types.function(inst.type, [each.type for each in operands])
        pointer = c.coerce(callee, (c.place(callee)[0], type))
        c.places[inst] = c.nominal(inst.type) if inst.type.kind == "pointer" else ("", I8)
        return c.op(
            "FunctionPointerCallINTEL", out.type(inst.type), pointer, *map(c.value, operands)
        )
    callee = inst.callee
    if len(inst.operands) != len(callee.args):
        raise UnsupportedError("SPIR-V has no variadic functions")
    c.used[callee] = None
    signature = c.symbols.signature(callee)
    arguments = []
    for operand, place, decl in zip(inst.operands, signature.places, signature.decl.operands[1:]):
        if operand.opname == "chain" and (
            len(operand.operands) > 1
            or out.declare(operand.detail.pointee) != out.declare(decl.element)
        ):
            raise UnsupportedError(
                "a shader can only pass a whole variable of the parameter's own type"
            )
        arguments.append(
            c.coerce(operand, place)
            if place
            else c.ids[operand]
            if operand.opname == "chain"
            else c.as_declared(operand, decl)
        )
    result = signature.decl.operands[0]
    id = c.op("FunctionCall", out.declare(result), c.symbols.function(callee), *arguments)
    if inst.type.kind == "pointer" and not out.is_shader:
        c.places[inst] = c.nominal(inst.type)
    return c.from_declared(id, result, inst.type)
