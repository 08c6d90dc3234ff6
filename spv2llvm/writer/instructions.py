"""The SPIR-V for each legal LLVM instruction, other than calls and control flow."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm import types
from spv2llvm.llvm.types import I1, I8, Type
from spv2llvm.llvm.values import CASTS, Inst, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.opcodes import ORDERINGS, SCOPE, SEMANTICS, inverse
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table
from spv2llvm.writer import type_needs
from spv2llvm.writer.code import CASTABLE, Code
from spv2llvm.writer.output import PHYSICAL

INTEGER = inverse(opcodes.BINARY | opcodes.SHIFTS)
FLOAT = inverse(opcodes.FLOAT_BINARY) | {"fneg": "FNegate"}
LOGICAL = inverse(opcodes.LOGICAL) | {"eq": "LogicalEqual", "ne": "LogicalNotEqual"}
COMPARES = {"icmp": inverse(opcodes.INTEGER_COMPARES), "fcmp": inverse(opcodes.FLOAT_COMPARES)}
CONVERSIONS = inverse(opcodes.CASTS) | {
    cast: name for name, casts in opcodes.RESIZES.items() for cast in casts
}
ATOMICS = inverse(opcodes.ATOMICS)
SCOPES = {name: number for number, name in opcodes.SYNC_SCOPES.items()}
SCOPES |= {
    "work_item": SCOPES["singlethread"],
    "sub_group": SCOPES["subgroup"],
    "work_group": SCOPES["workgroup"],
}
ACCESS = table("MemoryAccess")
MEMORY_BITS = {
    "Workgroup": "WorkgroupMemory", "CrossWorkgroup": "CrossWorkgroupMemory",
    "Image": "ImageMemory",
    **dict.fromkeys(("Uniform", "StorageBuffer", "PhysicalStorageBuffer"), "UniformMemory"),
}  # fmt: skip

Handler = Callable[[Code, Inst], int | None]
HANDLERS: dict[str, Handler] = {}


def writes(*opnames: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(opnames, handler))
        return handler

    return register


@writes(*INTEGER)
def integer(c: Code, inst: Inst) -> int:
    ids, out, (left, right) = c.ids, c.out, inst.operands
    is_logical = inst.type.scalar is I1
    if inst.opname == "xor" and right.known == (1 << inst.type.scalar.width) - 1:
        return c.op("LogicalNot" if is_logical else "Not", out.type(inst.type), ids[left])
    id = c.op(
        (LOGICAL if is_logical else INTEGER)[inst.opname],
        out.type(inst.type),
        ids[left],
        ids[right],
    )
    if inst.flags and c.symbols.keeps_wraps and inst.opname in ("add", "sub", "mul", "shl"):
        for name, flag in opcodes.WRAPS.items():
            if flag in inst.flags:
                out.mark(id, name)
    return id


def _is_product(value: Value) -> bool:
    return (value.operands[0] if value.opname == "fneg" else value).opname == "fmul"


def mark_float(c: Code, inst: Inst, id: int) -> None:
    """Says what may be done with a float result, where that is not the module's default."""
    flags, symbols = inst.flags, c.symbols
    if "contract" not in flags and "fast" not in flags:
        if symbols.has_fast_math_default:
            c.out.mark(id, "FPFastMathMode", 0)
        elif c.out.is_shader:
            c.out.mark(id, "NoContraction")
        elif inst.opname in ("fadd", "fsub") and any(map(_is_product, inst.operands)):
            c.fuses = False
    if (
        flags
        and flags != "contract "
        and not (c.out.is_shader or symbols.has_fast_math_default)
        and inst.opname in INTEGER.keys() | FLOAT.keys() - {"fneg"}
    ):
        mask = sum(
            bit
            for flag, bit in opcodes.FAST_MATH.items()
            if flag in flags.split() and bit < 1 << 16
        )
        if mask:
            c.out.mark(id, "FPFastMathMode", mask)


@writes(*FLOAT)
def real(c: Code, inst: Inst) -> int:
    out, operands = c.out, [c.ids[operand] for operand in inst.operands]
    if inst.type.scalar is types.BFLOAT:  # which can only be converted
        wide = out.type(inst.type.like(types.FLOAT))
        result = c.op(
            FLOAT[inst.opname], wide, *(c.op("FConvert", wide, each) for each in operands)
        )
        return c.op("FConvert", out.type(inst.type), result)
    id = c.op(FLOAT[inst.opname], out.type(inst.type), *operands)
    if inst.opname != "fneg":
        mark_float(c, inst, id)
    return id


@writes("icmp", "fcmp")
def compare(c: Code, inst: Inst) -> int:
    out, (left, right), type = c.out, inst.operands, inst.operands[0].type
    operands = [c.ids[left], c.ids[right]]
    if type.kind == "pointer" and not out.is_shader:
        word = out.type(types.integer(out.layouts.data.bits(type)))
        place = out.storage(type), c.place(left)[1]
        operands = [
            c.op(
                "ConvertPtrToU", word, c.ids[v] if c.place(v)[0] == place[0] else c.coerce(v, place)
            )
            for v in inst.operands
        ]
    elif type.scalar is types.BFLOAT:
        operands = [c.op("FConvert", out.type(type.like(types.FLOAT)), each) for each in operands]
    return c.op(
        (LOGICAL if type.scalar is I1 else COMPARES[inst.opname])[inst.detail],
        out.type(inst.type),
        *operands,
    )


@writes(*CASTS)
def cast(c: Code, inst: Inst) -> int:
    out, (value,), opname = c.out, inst.operands, inst.opname
    if PHYSICAL in (inst.type, value.type):
        same = (inst.type.width or 64) == (value.type.width or 64)
        return c.ids[value] if same else c.op("UConvert", out.type(inst.type), c.ids[value])
    if inst.type.kind == "pointer":
        if out.is_shader:
            raise UnsupportedError("a shader cannot cast a pointer")
        if opname == "inttoptr":
            c.places[inst] = c.nominal(inst.type)
            return c.op("ConvertUToPtr", c.pointer_type(c.places[inst]), c.ids[value])
        storage, pointee = c.place(value)
        # What cannot be cast stays as it is, in the hope that it is only loaded from.
        c.places[inst] = (
            out.storage(inst.type)
            if storage in (*CASTABLE, "Generic") or value.opname == "zero"
            else storage,
            pointee,
        )
        return c.coerce(value, c.places[inst])
    if opname == "ptrtoint":
        storage, pointee = c.place(value)
        source = (
            c.coerce(value, (out.storage(value.type), pointee))
            if storage in CASTABLE
            else c.ids[value]
        )
        return c.op("ConvertPtrToU", out.type(inst.type), source)
    return c.op(CONVERSIONS.get(opname, "Bitcast"), out.type(inst.type), c.ids[value])


@writes("select")
def select(c: Code, inst: Inst) -> int:
    condition, *choices = inst.operands
    if inst.type.kind == "pointer" and not c.out.is_shader:
        c.places[inst] = place = c.out.storage(inst.type), c.place(choices[0])[1]
        return c.op(
            "Select",
            c.pointer_type(place),
            c.ids[condition],
            *(c.coerce(each, place) for each in choices),
        )
    return c.op("Select", c.out.type(inst.type), *(c.ids[operand] for operand in inst.operands))


def _result(c: Code, inst: Inst) -> int:
    if inst.type.kind == "pointer" and not c.out.is_shader:
        c.places[inst] = c.nominal(inst.type)
    return c.out.type(inst.type)


@writes("extractvalue", "insertvalue")
def member(c: Code, inst: Inst) -> int:
    name = "CompositeExtract" if inst.opname == "extractvalue" else "CompositeInsert"
    return c.op(name, _result(c, inst), *map(c.value, reversed(inst.operands)), *inst.detail)


@writes("extractelement", "insertelement")
def lane(c: Code, inst: Inst) -> int:
    *values, index = inst.operands
    verb, type = inst.opname[:-7].title(), c.out.type(inst.type)
    if index.known is None:
        return c.op(f"Vector{verb}Dynamic", type, *(c.ids[operand] for operand in inst.operands))
    return c.op(
        f"Composite{verb}",
        type,
        *(c.ids[value] for value in reversed(values)),
        index.known % values[0].type.lanes,
    )


@writes("shufflevector")
def shuffle(c: Code, inst: Inst) -> int:
    lanes = [max(lane, 0) for lane in inst.detail]
    return c.op(
        "VectorShuffle",
        c.out.type(inst.type),
        *(c.ids[operand] for operand in inst.operands),
        *lanes,
    )


@writes("getelementptr")
def address(c: Code, inst: Inst) -> int:
    base, *indices = inst.operands
    storage, pointee = c.place(base)[0], inst.detail
    for index in indices[1:]:
        pointee = pointee.member(index.known or 0)
    c.places[inst] = place = storage, pointee
    name = "InBoundsPtrAccessChain" if "inbounds" in inst.flags else "PtrAccessChain"
    return c.op(
        name,
        c.pointer_type(place),
        c.pointing_at(base, inst.detail),
        *[c.ids[index] for index in indices],
    )


NON_UNIFORM = {"Uniform": "UniformBuffer", "StorageBuffer": "StorageBuffer"}


def _note_non_uniform(c: Code, root: Value) -> None:
    memory, storage = c.symbols.pointee(root), storage_class(root.type.addrspace)
    decl = memory.decl.innermost if memory else None
    if not decl or (storage not in NON_UNIFORM and storage != "UniformConstant"):
        return
    kind = (
        "StorageBuffer"
        if (DECORATION["BufferBlock"],) in decl.decorations
        else NON_UNIFORM.get(storage, "SampledImage")
    )
    if decl.op in ("TypeImage", "TypeSampledImage"):
        _, dim, *_, sampled, _ = (decl if decl.op == "TypeImage" else decl.operands[0]).operands[:7]
        by_dim = {
            "Buffer": ("UniformTexelBuffer", "StorageTexelBuffer"),
            "SubpassData": ("InputAttachment",) * 2,
        }
        kind = by_dim.get(table("Dim").name(dim), ("SampledImage", "StorageImage"))[sampled == 2]
    c.out.needs.capability(f"{kind}ArrayNonUniformIndexing")


@writes("chain")
def chain(c: Code, inst: Inst) -> int:
    out, (root, *indices), storage = c.out, inst.operands, storage_class(inst.type.addrspace)
    if inst.type is PHYSICAL:
        type_needs.in_storage(inst.detail.pointee, storage, out.needs)
        return c.op(
            "ConvertUToPtr", out.pointer(storage, out.declare(inst.detail.pointee)), c.ids[root]
        )
    if root in c.non_uniform:
        c.non_uniform.add(inst)
    if not indices:
        return c.ids[root]
    operands = [c.ids[root], *(c.ids[index] for index in indices)]
    if inst.detail.untyped:
        type = out.once("declarations", "TypeUntypedPointerKHR", [STORAGE[storage]])
        id = c.op("UntypedAccessChainKHR", type, out.declare(inst.detail.untyped), *operands)
    else:
        id = c.op("AccessChain", out.pointer(storage, out.declare(inst.detail.pointee)), *operands)
    if inst.detail.is_non_uniform:
        _note_non_uniform(c, root)
        c.non_uniform.add(inst)
        out.mark(id, "NonUniform")
    return id


def _memory_operands(c: Code, inst: Inst) -> tuple[int, ...]:
    mask = ACCESS["Volatile"] if inst.flags else 0
    if inst.metadata and "nontemporal" in inst.metadata:
        mask |= ACCESS["Nontemporal"]
    return (mask | 2, inst.align) if inst.align else (mask,) if mask else ()


@writes("load")
def load(c: Code, inst: Inst) -> int | None:
    if inst.ordering:
        return atomic(c, inst)
    (pointer,) = inst.operands
    if not c.out.is_shader:
        return c.op(
            "Load", _result(c, inst), c.pointing_at(pointer, inst.type), *_memory_operands(c, inst)
        )
    decl = pointer.detail.pointee
    id = c.op("Load", c.out.declare(decl), c.ids[pointer], *_memory_operands(c, inst))
    if pointer in c.non_uniform:
        c.non_uniform.add(inst)
        c.out.mark(id, "NonUniform")
    return c.from_declared(id, decl, inst.type)


def _check_writable(c: Code, pointer: Value) -> None:
    storage = storage_class(pointer.type.addrspace) if c.out.is_shader else c.place(pointer)[0]
    if storage in ("UniformConstant", "Input", "PushConstant"):
        raise UnsupportedError(f"{storage} storage cannot be written")


@writes("store")
def store(c: Code, inst: Inst) -> int | None:
    if inst.ordering:
        return atomic(c, inst)
    value, pointer = inst.operands
    _check_writable(c, pointer)
    if c.out.is_shader:
        c.effect(
            "Store",
            c.ids[pointer],
            c.as_declared(value, pointer.detail.pointee),
            *_memory_operands(c, inst),
        )
    else:
        c.effect(
            "Store", c.pointing_at(pointer, value.type), c.value(value), *_memory_operands(c, inst)
        )
    return None


@writes("copy")
def copy(c: Code, inst: Inst) -> None:
    target, source, size = inst.operands
    _check_writable(c, target)
    c.effect(
        "CopyMemorySized",
        c.pointing_at(target, I8),
        c.pointing_at(source, I8),
        c.ids[size],
        *_memory_operands(c, inst),
    )


@writes("alloca")
def variable(c: Code, inst: Inst) -> int:
    out = c.out
    type = out.pointer("Function", out.type(inst.detail))
    c.places[inst] = "Function", inst.detail
    if inst.operands and out.is_shader:
        raise UnsupportedError("a shader cannot have an array whose length is found as it runs")
    if inst.operands:
        return c.op("VariableLengthArrayINTEL", type, c.ids[inst.operands[0]])
    id = c.op("Variable", type, STORAGE["Function"])
    if inst.align and not out.is_shader:
        out.mark(id, "Alignment", inst.align)
    return id


def note_atomic(c: Code, name: str, type: Type) -> None:
    needs, width = c.out.needs, type.scalar.width
    is_narrow = (
        type.scalar is types.BFLOAT
        or (type.kind == "int" and width < 32)
        or (width == 16 and not type.lanes and "EXT" not in name)
    )
    if is_narrow and not c.out.is_shader:
        raise UnsupportedError(f"Op{name} on {type} has no form in the SPIR-V grammar")
    if type.lanes and (type.element is not types.HALF or type.lanes not in (2, 4)):
        raise UnsupportedError(f"Op{name} on {type} has no SPIR-V form")
    if type.lanes:
        needs.capability("AtomicFloat16VectorNV")
    elif name.startswith("AtomicF") and "Flag" not in name:
        needs.capability(f"AtomicFloat{width}{'Add' if 'Add' in name else 'MinMax'}EXT")
    elif width == 64 and type.kind == "int":
        needs.capability("Int64Atomics")


def _scope(c: Code, inst: Inst) -> int:
    scope = SCOPES.get(inst.syncscope, SCOPE["CrossDevice"])
    return c.out.word(
        SCOPE["Device"] if c.out.is_shader and scope == SCOPE["CrossDevice"] else scope
    )


def _semantics(c: Code, ordering: str, storages: list[str], one_way: str = "acq_rel") -> int:
    order = ORDERINGS[one_way if ordering == "seq_cst" and c.out.is_shader else ordering]
    memories = {SEMANTICS[MEMORY_BITS[each]] for each in storages if each in MEMORY_BITS and order}
    return c.out.word(order | sum(memories))


def _every_storage(c: Code) -> list[str]:
    return ["Workgroup", *(("Uniform", "Image") if c.out.is_shader else ("CrossWorkgroup",))]


@writes("atomicrmw", "cmpxchg")
def atomic(c: Code, inst: Inst) -> int | None:
    at = int(inst.opname == "store")
    pointer, values = inst.operands[at], (inst.operands[:at] + inst.operands[at + 1 :])[::-1]
    type = values[0].type if values else inst.type
    name = ATOMICS.get(inst.detail) or "Atomic" + {"cmpxchg": "CompareExchange"}.get(
        inst.opname, inst.opname.title()
    )
    note_atomic(c, name, type)
    orderings, one_way = (
        inst.ordering.split(),
        {"load": "acquire", "store": "release"}.get(inst.opname, "acq_rel"),
    )
    if orderings[1:] and ORDERINGS[orderings[1]]:  # success may not be weaker than failure
        orderings = ["seq_cst" if "seq_cst" in orderings else "acq_rel", "acquire"]
    decl = pointer.detail.pointee if c.out.is_shader else c.out.decl(type)
    operands = [
        c.ids[pointer] if c.out.is_shader else c.pointing_at(pointer, type),
        _scope(c, inst),
        *(_semantics(c, ordering, _every_storage(c), one_way) for ordering in orderings),
        *(c.as_declared(value, decl) for value in values),
    ]
    if inst.opname == "store":
        c.effect(name, *operands)
        return None
    return c.from_declared(c.op(name, c.out.declare(decl), *operands), decl, type)


@writes("fence")
def fence(c: Code, inst: Inst) -> None:
    c.effect("MemoryBarrier", _scope(c, inst), _semantics(c, inst.ordering, _every_storage(c)))
