"""Turns `__spirv_` calls into OpenCL C's mangled built-ins. What OpenCL C lacks stays as it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Call, Gep, Load
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import I1, I32, VOID, Type
from spv2llvm.ir.values import Inst, Module, Value, Variable
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import BUILT_IN, Builtin, Calls, built_in_name, builtin
from spv2llvm.mapping.mangling import CType, c_name, c_type, mangle, named, pointer_to
from spv2llvm.mapping.opcodes import ROUNDINGS, inverse
from spv2llvm.mapping.opencl import names
from spv2llvm.mapping.opencl.call_site import CallSite, Mismatch
from spv2llvm.mapping.opencl.rules import Rules
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import STORAGE, table
from spv2llvm.spirv.operands import required

UINT, ORDER, SCOPE = CType("j"), named("memory_order"), named("memory_scope")
WORK_ITEMS = {built_in: name for name, (built_in, _) in names.WORK_ITEMS.items()}
FLOAT_NAMES, TESTS = inverse(names.FLOAT_NAMES), inverse(names.TESTS)
DIRECT = {opcode: name for name, opcode in reversed(names.DIRECT.items())}
ATOMICS = {opcode: verb for verb, ops in reversed(names.ATOMICS.items()) for opcode in ops}
ARITHMETIC = {opcode: verb for verb, ops in names.GROUP_ARITHMETIC.items() for opcode in ops}
GROUP_OTHERS = {value: name for name, value in reversed(names.GROUP_OTHERS.items())}
GROUP_SCOPES = {scope: name for name, scope in names.GROUP_SCOPES.items()}
CHANNEL_QUERIES = {opcode: (name, start) for name, (opcode, start) in names.CHANNEL_QUERIES.items()}
IMAGE_OPERANDS, SCOPES = table("ImageOperands"), table("Scope")
BLOCK_SUFFIXES = {8: "_uc", 16: "_us", 32: "", 64: "_ul"}  # by the width of the data
SPELLED_OPERANDS = sum(
    IMAGE_OPERANDS[name]
    for name in ("Lod", "Grad", "Sample", "SignExtend", "ZeroExtend", "Nontemporal")
)


def _parameter(type: Type, unsigned: bool = False) -> CType:
    if type.kind != "target":
        return c_type(type, unsigned)
    return named("ocl_" + names.mangled_name(type))


class SpirvCall(CallSite):
    """A call that stands for a SPIR-V instruction. It has the operands that the grammar needs."""

    def __init__(
        self, b: FoldingBuilder, calls: Calls, inst: Call, found: Builtin, modern: bool
    ) -> None:
        super().__init__(b, calls, inst)
        self.found, self.name, self.modern = found, found.name, modern
        self.unsigned = found.name in facts.UNSIGNED

    def call(
        self, name: str, type: Type, args: Sequence[Value], spelled: Sequence[CType | None] = ()
    ) -> Value:
        """Emits a call of a built-in. `spelled` has the C types that LLVM's types do not tell."""
        given = [*spelled, *[None] * len(args)]
        parameters = [c or _parameter(arg.type, self.unsigned) for arg, c in zip(args, given)]
        signature = types.function(type, [arg.type for arg in args])
        symbol = name if name.startswith("__") else mangle(name, parameters)
        attributes = self.inst.callee.attributes - {"nomerge"}
        return self.b.call(self.calls.declare([symbol], signature, attributes), args)

    def lookup(self, value: Value, choices: Sequence[int], mask: int = -1) -> Value:
        """The last index at which `choices` has `value & mask`, which need not be constant."""
        found: Value = i32(0)
        for at, choice in enumerate(choices):
            found = self.b.select(
                self.b.compare("eq", self.b.and_(value, mask), choice), i32(at), found
            )
        return found

    def order(self, semantics: Value) -> Value:
        """The memory_order in these memory semantics."""
        return self.lookup(semantics, names.ORDERS, sum(set(names.ORDERS)))

    def fences(self, semantics: Value) -> Value:
        """The cl_mem_fence_flags in these memory semantics."""
        flags: Value = i32(0)
        for at, bit in enumerate(names.FENCES):
            wanted = self.b.compare("ne", self.b.and_(semantics, bit), 0)
            flags = self.b.or_(flags, self.b.select(wanted, i32(1 << at), 0))
        return flags


Rule = Callable[[SpirvCall], Value | None]
RULES: Rules[Rule] = Rules()
rewrites = RULES.add


@rewrites("ocl_printf")
def printf(c: SpirvCall) -> Value:
    return c.b.call(c.calls.declare(["printf"], c.inst.callee.ftype, {"nounwind"}), c.args)


@rewrites(r"ocl_v(load|store)\w+")
def vector_memory(c: SpirvCall) -> Value:
    name, loads = c.name[4:], "load" in c.name
    rounding = ""
    if name.endswith("_r"):
        mode = c.args[3].known
        if mode is None or mode >= len(ROUNDINGS):
            raise Mismatch
        rounding = "_" + ROUNDINGS[mode]
    args, type = c.args[: 2 if loads else 3], c.type if loads else c.args[0].type
    name = name.removesuffix("_r").removesuffix("n") + str(type.lanes or "") + rounding
    element = c_type(types.HALF if "half" in name else type.scalar)
    address = pointer_to(element, args[-1].type.addrspace, "K" * loads)
    return c.call(name, c.type, args, [None] * (not loads) + [c_type(args[-2].type, True), address])


@rewrites(r"ocl_\w+")
def standard(c: SpirvCall) -> Value:
    name, spelled = re.sub("^[su]_", "", c.name[4:]), list(c.found.parameters)
    if name in ("nan", "upsample", "shuffle", "shuffle2", "prefetch"):
        c.parameter(len(c.args) - 1)  # which checks that the symbol spells them all
        spelled[-1] = c_type(c.args[-1].type, True)
    if name == "prefetch":
        spelled[0] = pointer_to(spelled[0].pointee or CType("c"), c.args[0].type.addrspace, "K")
    return c.call(FLOAT_NAMES.get(name, name), c.type, c.args, spelled)


@rewrites(*TESTS)
def classification(c: SpirvCall) -> Value:
    c.require("I:F")
    type = c.type.like(types.integer(c.args[0].type.scalar.width)) if c.type.lanes else I32
    return c.b.compare("ne", c.call(TESTS[c.name], type, c.args), 0)


@rewrites("Any", "All")
def any_or_all(c: SpirvCall) -> Value:
    c.require("i:I")
    lanes = c.b.resize(c.args[0], types.I8, signed=True)
    return c.b.compare("ne", c.call(c.name.lower(), I32, [lanes]), 0)


@rewrites(r"(Sat)?Convert[FSU]To[FSU]", "[FSU]Convert")
def convert(c: SpirvCall) -> Value | None:
    if c.type.kind == "target":
        return None
    target = c_name(c.type, c.name in facts.GIVES_UNSIGNED)
    saturate = "_sat" * ("sat" in c.found.postfixes or c.name.startswith("Sat"))
    rounding = c.found.rounding and f"_{c.found.rounding}"
    return c.call(f"convert_{target}{saturate}{rounding}", c.type, c.args)


@rewrites("[SU]+Dot(AccSat)?")
def integer_dot(c: SpirvCall) -> Value | None:
    """OpenCL C has these for four bytes, in a vector or packed, with a 32-bit result."""
    signs = {"SD": "ss", "UD": "uu", "SU": "su"}[c.name[:2]]
    name, count = ("dot_acc_sat", 3) if c.name.endswith("Sat") else ("dot", 2)
    args = c.args[:count]
    if c.type is not I32 or args[0].type not in (I32, types.vector(types.I8, 4)):
        return None
    spelled = [c_type(args[at].type, sign == "u") for at, sign in enumerate(signs)]
    if args[0].type is I32:
        name, spelled = f"{name}_4x8packed_{signs}_{'uint' if signs == 'uu' else 'int'}", [UINT] * 2
    return c.call(name, I32, args, [*spelled, c_type(I32, signs == "uu")])


@rewrites("Subgroup(Image)?Block(Read|Write)INTEL")
def block_access(c: SpirvCall) -> Value:
    reads = "Read" in c.name
    data = c.type if reads else c.args[-1].type
    if data.scalar.width not in BLOCK_SUFFIXES:
        raise Mismatch
    suffix = BLOCK_SUFFIXES[data.scalar.width] + str(data.lanes or "")
    spelled: list[CType | None] = [None] * len(c.args)
    if "Image" not in c.name:
        spelled[0] = pointer_to(c_type(data.scalar, True), c.args[0].type.addrspace, "K" * reads)
    if not reads:
        spelled[-1] = c_type(data, True)
    name = f"intel_sub_group_block_{'read' if reads else 'write'}{suffix}"
    return c.call(name, c.type, c.args, spelled)


@rewrites("ReadClockKHR")
def clock(c: SpirvCall) -> Value | None:
    scope = {SCOPES["Device"]: "device", **GROUP_SCOPES}.get(c.args[0].known or 0)
    return (
        c.call(f"clock_read_{'hilo_' * bool(c.type.lanes)}{scope}", c.type, []) if scope else None
    )


@rewrites("EnqueueMarker")
def marker(c: SpirvCall) -> Value:
    event = named("ocl_clkevent")
    events = [pointer_to(event, v.type.addrspace, const) for v, const in zip(c.args[2:], ("K", ""))]
    return c.call("enqueue_marker", c.type, c.args, [None, UINT, *events])


@rewrites("CaptureEventProfilingInfo")
def profile(c: SpirvCall) -> Value:
    place = pointer_to(CType("v"), c.args[2].type.addrspace)
    return c.call(DIRECT[c.name], c.type, c.args, [None, None, place])


@rewrites(*DIRECT)
def direct(c: SpirvCall) -> Value:
    name = DIRECT[c.name]
    count = 2 if name.startswith("bitfield") else 1 if name.startswith("intel_sub_group") else 0
    c.require("_:_*" + "i" * count)
    values, positions = c.args[: len(c.args) - count], c.args[len(c.args) - count :]
    args = [*values, *(c.b.resize(each, I32) for each in positions)]
    return c.call(name, c.type, args, [None] * len(values) + [UINT] * count)


@rewrites("ControlBarrier")
def barrier(c: SpirvCall) -> Value | None:
    c.require("v:iii")
    who, scope, semantics = c.args
    if who.known not in GROUP_SCOPES:
        return None
    name = GROUP_SCOPES[who.known] + "_barrier"
    if not c.modern and name.startswith("work"):
        return c.call("barrier", VOID, [c.fences(semantics)], [UINT])
    return c.call(name, VOID, [c.fences(semantics), c.lookup(scope, names.SCOPES)], [UINT, SCOPE])


@rewrites("MemoryBarrier")
def fence(c: SpirvCall) -> Value:
    c.require("v:ii")
    scope, semantics = c.args
    if not c.modern:
        return c.call("mem_fence", VOID, [c.fences(semantics)], [UINT])
    args = [c.fences(semantics), c.order(semantics), c.lookup(scope, names.SCOPES)]
    return c.call("atomic_work_item_fence", VOID, args, [UINT, ORDER, SCOPE])


@rewrites(*(f"Atomic{opcode}(Weak)?" for opcode in ATOMICS))
def atomic(c: SpirvCall) -> Value:
    verb = ATOMICS[c.name.removeprefix("Atomic").removesuffix("Weak")]
    count = 2 if verb == "cmpxchg" else 1
    c.require("_:piii__" if verb == "cmpxchg" else "i:pii" if verb in ("inc", "dec") else "_:pii_?")
    address, scope, *rest = c.args
    semantics, values = rest[:count], rest[count:][::-1]
    type = I32 if verb.startswith("flag") else c.type
    type = values[0].type if values else type
    if c.modern or (type.kind == "float" and verb in ("add", "min", "max")):
        ending = [*map(c.order, semantics), c.lookup(scope, names.SCOPES)]
        return _c11_atomic(c, verb, type, [address, *values], ending)
    word = type if verb == "xchg" else types.integer(type.width)
    stand_ins = {"load": ("add", 0), "flag_test_and_set": ("xchg", 1), "flag_clear": ("xchg", 0)}
    if verb in stand_ins:
        verb, operand = stand_ins[verb]
        values = [constants.number(word, operand)]
    name = ("atom_" if word.width == 64 else "atomic_") + ("xchg" if verb == "store" else verb)
    spelled = pointer_to(c_type(word, c.unsigned), address.type.addrspace, "V")
    old = c.call(name, word, [address, *(c.b.bitcast(value, word) for value in values)], [spelled])
    if c.type is I1:
        return c.b.compare("ne", old, 0)
    return old if c.type is VOID else c.b.bitcast(old, c.type)


def _c11_atomic(
    c: SpirvCall, verb: str, type: Type, args: list[Value], ending: list[Value]
) -> Value:
    b, generic = c.b, types.pointer(SPACE["Generic"])
    args[0] = b.cast(op.ADDRSPACECAST, args[0], generic)
    spelled: list[CType | None] = [
        pointer_to(CType("U7_Atomic", c_type(type, c.unsigned)), generic.addrspace, "V")
    ]
    if verb == "cmpxchg":
        expected = b.alloca(type)
        b.store(args[1], expected)
        args[1] = b.cast(op.ADDRSPACECAST, expected, generic)
        spelled += [pointer_to(c_type(type), generic.addrspace), None, ORDER, ORDER, SCOPE]
        c.call("atomic_compare_exchange_strong_explicit", I1, args + ending, spelled)
        return b.load(type, expected)
    if verb in ("inc", "dec"):
        verb, args = "add" if verb == "inc" else "sub", [*args, constants.number(type, 1)]
    if verb == "xchg":
        verb = "exchange"
    elif not verb.startswith(("load", "store", "flag")):
        verb = "fetch_" + verb
    spelled += [None] * (len(args) - 1) + [ORDER, SCOPE]
    return c.call(f"atomic_{verb}_explicit", c.type, args + ending, spelled)


@rewrites("GroupAsyncCopy")
def async_copy(c: SpirvCall) -> Value:
    c.require("_:_{6}")
    _, target, source, count, _, _ = c.args
    element = c.parameter(1).pointee or CType("c")
    size = c_type(count.type, True)
    spelled = [
        pointer_to(element, target.type.addrspace),
        pointer_to(element, source.type.addrspace, "K"),
        size,
        size,
    ]
    return c.call("async_work_group_strided_copy", c.type, c.args[1:], spelled)


@rewrites("GroupWaitEvents")
def wait_events(c: SpirvCall) -> Value:
    events = pointer_to(named("ocl_event"), c.args[2].type.addrspace)
    return c.call("wait_group_events", VOID, c.args[1:], [None, events])


@rewrites(r"Group\w+")
def group(c: SpirvCall) -> Value | None:
    scope, *args = c.args
    has_operation = bool(c.found.entry and "GroupOperation" in c.found.entry.operands)
    c.require("_:_n_*" if has_operation else "_:_+")
    number = constants.signed(args.pop(0)) if has_operation else -1
    operation = names.GROUP_OPERATIONS[number : number + 1]
    verb = ARITHMETIC.get(re.sub("^Group(NonUniform)?|KHR$", "", c.name))
    name = GROUP_OTHERS.get((c.name, *operation))
    if verb and operation:
        name = "non_uniform_" * ("NonUniform" in c.name and number < 3) + f"{operation[0]}_{verb}"
    if not name or scope.known not in GROUP_SCOPES:
        return None
    if c.name == "GroupBroadcast":
        args[1:] = c.b.parts(args[1])
    name = "clustered_rotate" if name == "rotate" and len(args) == 3 else name
    args = [c.b.resize(arg, I32) if arg.type is I1 else arg for arg in args]
    spelled = [
        c_type(arg.type, True) if at or "ballot_" in name or "inverse" in name else None
        for at, arg in enumerate(args)
    ]
    if name.endswith("rotate"):  # by a signed number of lanes
        spelled[1] = None
    symbol = "__" * name.endswith("pipe") + f"{GROUP_SCOPES[scope.known]}_{name}"
    result = c.call(symbol, I32 if c.type is I1 else c.type, args, spelled)
    return c.b.compare("ne", result, 0) if c.type is I1 else result


@rewrites("GenericCastToPtrExplicit")
def checked_cast(c: SpirvCall) -> Value | None:
    c.require("_:_n")
    name = inverse(names.PRIVATE_CASTS).get(STORAGE.name(constants.signed(c.args[1])))
    return c.call("__" + name, c.type, c.args[:1]) if name else None


@rewrites("GenericPtrMemSemantics")
def get_fence(c: SpirvCall) -> Value:
    flags = c.call("get_fence", I32, c.args, [pointer_to(CType("v"), SPACE["Generic"])])
    return c.b.binary(op.SHL, flags, 8)  # to where MemorySemantics has the same bits


@rewrites("ConstantSampler")
def sampler(c: SpirvCall) -> Value:
    c.require("_:nnn")
    addressing, normalised, filter = map(constants.signed, c.args)
    if filter not in (0, 1):
        raise Mismatch
    bits = (addressing << 1) | normalised | (16 << filter)
    return c.call("__translate_sampler_initializer", c.type, [i32(bits)])


@rewrites("ImageRead", "ImageSampleExplicitLod", "ImageWrite")
def image_access(c: SpirvCall) -> Value | None:
    writes = c.name == "ImageWrite"
    c.require("_:___(n_*)?" if writes else "_:__(n_*)?")
    image, coordinate, *rest = c.args
    texel = [rest.pop(0)] if writes else []
    mask, extra = constants.signed(rest[0]) if rest else 0, rest[1:]
    if mask & ~SPELLED_OPERANDS:
        return None
    handles = [image]
    if c.name == "ImageSampleExplicitLod":
        if not isinstance(image, Call) or len(image.operands) != 2 or not extra:
            return None
        handles = image.operands
        extra = [] if isinstance(extra[0], constants.Float) and not extra[0].bits else extra
        extra = [c.b.shuffle(v, None, [0, 1, 2, 2]) if v.type.lanes == 3 else v for v in extra]
    scalar = (texel[0].type if writes else c.type).scalar
    unsigned = bool(mask & IMAGE_OPERANDS["ZeroExtend"])
    if scalar.kind == "int":
        suffix = "ui" if unsigned else "i"
    else:
        suffix = "h" if scalar.width == 16 else "f"
    args = [*handles, coordinate, *extra, *texel]
    spelled = [None] * (len(args) - 1) + [c_type(texel[0].type, unsigned) if writes else None]
    return c.call(("write_image" if writes else "read_image") + suffix, c.type, args, spelled)


@rewrites("ImageQuerySize(Lod)?")
def image_size(c: SpirvCall) -> Value | None:
    c.require("I:g_?")
    image, *level = c.args
    if level and level[0].known != 0:
        return None
    _, _, arrayed, *_ = image.type.numbers
    queries = ["width", "height", "depth"][: (c.type.lanes or 1) - arrayed]
    queries += ["array_size"] * arrayed
    if len(queries) != (c.type.lanes or 1):
        raise Mismatch
    word = types.integer(DataLayout(c.b.module.data_layout).pointers[0])
    sizes = [c.call("get_image_" + q, word if q == "array_size" else I32, [image]) for q in queries]
    return c.b.compose(c.type, [c.b.resize(size, c.type.scalar) for size in sizes])


@rewrites(*CHANNEL_QUERIES)
def image_channels(c: SpirvCall) -> Value:
    name, start = CHANNEL_QUERIES[c.name]
    return c.b.sub(c.call(name, I32, c.args), start)


def _work_item(b: FoldingBuilder, calls: Calls, inst: Inst, is_opencl: bool) -> Value | None:
    """The work-item function's calls for a load from a built-in variable, or from one lane."""
    address, lanes = inst.operands[0], range(inst.type.lanes or 1)
    indices: Sequence[Value] = [i32(lane) for lane in lanes]
    if isinstance(address, Gep):
        address, indices = address.operands[0], [b.resize(address.operands[-1], I32)]
    if not isinstance(address, Variable) or not (built_in := built_in_name(address)):
        return None
    name = WORK_ITEMS.get(built_in) if is_opencl else BUILT_IN + built_in
    if not name or not inst.type.scalar.width or len(indices) != len(lanes):
        return None
    attributes = {"nounwind", "willreturn", "memory(none)"}
    has_lanes = address.value_type.lanes > 0 and not built_in.endswith("Mask")
    if not (names.WORK_ITEMS[name][1] is not None if is_opencl else has_lanes):
        if address is not inst.operands[0]:
            return None
        return b.call(
            calls.declare([mangle(name, [])], types.function(inst.type, []), attributes), []
        )
    query = calls.declare(
        [mangle(name, [UINT if is_opencl else c_type(I32)])],
        types.function(inst.type.scalar, [I32]),
        attributes,
    )
    return b.compose(inst.type, [b.call(query, [index]) for index in indices])


def _rewritten(c: SpirvCall) -> Value | None:
    """None if OpenCL C has nothing for this instruction with these operands."""
    matched, entry = RULES.find(c.name), c.found.entry
    if not matched or not entry or len(c.args) < len(required(entry.arguments)):
        return None
    try:
        return matched[0](c)
    except Mismatch:
        return None


def rewrite(module: Module, target_env: str) -> None:
    """For "SPV-IR" only the built-in variables change: into functions of their own names."""
    is_opencl, modern = target_env != "SPV-IR", target_env == "CL2.0"
    b, calls = FoldingBuilder(module), Calls(module)
    for function in module.functions:
        changes: dict[Value, Value] = {}
        for block in function.blocks:
            original, block.instructions = list(block.instructions), []
            b.move(block)
            for inst in original:
                b.location, found, value = inst.metadata, builtin(inst), None
                if is_opencl and found and isinstance(inst, Call):
                    value = _rewritten(SpirvCall(b, calls, inst, found, modern))
                elif isinstance(inst, Load):
                    value = _work_item(b, calls, inst, is_opencl)
                if value:
                    changes[inst] = value
                else:
                    b.out.append(inst)
        ssa.replace(function, changes)
        ssa.remove_dead(function, lambda inst: not _is_leftover(inst))
    used = used_globals([function for function in module.functions if function.blocks])
    for name, value in list(module.globals.items()):
        if "__spirv_" in name and value not in used:
            del module.globals[name]


def _is_leftover(inst: Inst) -> bool:
    """Whether it only served an instruction that may have been rewritten."""
    if isinstance(inst, Gep):
        return isinstance(inst.operands[0], Variable) and bool(built_in_name(inst.operands[0]))
    return isinstance(inst, Call) and "__spirv_SampledImage" in inst.callee.name
