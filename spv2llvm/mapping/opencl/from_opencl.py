"""Turns calls of OpenCL C's built-ins, as clang leaves them, into the `__spirv_` form."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Alloca, Call, ExtractElement, Load
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import FLOAT, I1, I32, VOID, Type
from spv2llvm.ir.values import Block, Function, Inst, Module, Value, Variable
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.calls import BUILT_IN, Calls, built_in_name, entry_of
from spv2llvm.mapping.linkage import uncast
from spv2llvm.mapping.mangling import demangle
from spv2llvm.mapping.opcodes import ROUNDINGS, SCOPE, SEMANTICS
from spv2llvm.mapping.opencl import c_library, names
from spv2llvm.mapping.opencl.call_site import CallSite, Mismatch
from spv2llvm.mapping.opencl.rules import Rules
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import STORAGE, table
from spv2llvm.spirv.module import MOST_WORDS

IMAGE_OPERANDS = table("ImageOperands")
SIGNED, UNSIGNED, REAL = range(3)  # the kinds of number, as the tables of names list them
SEQ_CST, DEVICE = i32(5), i32(2)  # OpenCL C's default memory_order and memory_scope
DEFAULTS = dict(names.WORK_ITEMS.values())


class OpenCLCall(CallSite):
    """A call of one of OpenCL C's built-ins."""

    def __init__(self, b: FoldingBuilder, calls: Calls, inst: Call) -> None:
        super().__init__(b, calls, inst)
        self.name, self.parameters = demangle(inst.callee.name)

    def spirv(self, name: str, type: Type, args: Sequence[Value], postfix: str = "") -> Value:
        """Emits the call that stands for a SPIR-V instruction."""
        flags = self.inst.flags if type.scalar.kind == "float" else ()
        return self.calls.call(self.b, name, type, args, postfix, flags=flags)

    def kind(self, index: int, type: Type | None = None) -> int:
        """SIGNED, UNSIGNED or REAL, for an argument. `type` stands in for the argument's own."""
        if index >= len(self.args):
            raise Mismatch
        if (type or self.args[index].type).scalar.kind == "float":
            return REAL
        return UNSIGNED if self.parameter(index).is_unsigned else SIGNED

    @property
    def layout(self) -> DataLayout:
        return DataLayout(self.b.module.data_layout)

    def truth(self, value: Value) -> Value:
        """A bool as OpenCL C's result: true is 1 in a scalar, and all ones in a vector."""
        return self.b.resize(value, self.type.scalar, signed=bool(self.type.lanes))

    def pick(self, index: Value, choices: Sequence[int]) -> Value:
        """`choices[index]`, for an index that need not be constant."""
        chosen: Value = i32(choices[0])
        for at, choice in enumerate(choices[1:], 1):
            chosen = self.b.select(self.b.compare("eq", index, at), i32(choice), chosen)
        return chosen

    def semantics(self, order: Value) -> Value:
        """An atomic function's memory semantics. They cover the memory that its object is in."""
        bits = self.pick(order, names.ORDERS)
        own = {SPACE["Workgroup"]: names.FENCES[0], SPACE["CrossWorkgroup"]: names.FENCES[1]}
        memory = own.get(self.args[0].type.addrspace, sum(own.values()))
        return self.b.select(self.b.compare("ne", bits, 0), self.b.or_(bits, memory), 0)

    def fences(self, flags: Value, order: Value) -> Value:
        """Memory semantics: `order`, with the bits that stand for these cl_mem_fence_flags."""
        for at, bit in enumerate(names.FENCES):
            wanted = self.b.compare("ne", self.b.and_(flags, 1 << at), 0)
            order = self.b.or_(order, self.b.select(wanted, i32(bit), 0))
        return order


Rule = Callable[[OpenCLCall, re.Match[str]], Value | None]
RULES: Rules[Rule] = Rules()
rewrites = RULES.add


@rewrites(*names.WORK_ITEMS, BUILT_IN + r"\w+")
def work_item(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("(N|p):|(i|f):i")
    b, name = c.b, built_in_name(c.inst.callee)
    if c.name in names.WORK_ITEMS:
        name = names.WORK_ITEMS[c.name][0]
    if not name:
        raise Mismatch
    type = types.vector(c.type, 3) if c.args else c.type
    value = b.load(type, c.calls.variable(name, type))
    if not c.args:
        return value
    inside = b.compare("ult", c.args[0], 3)
    lane = b.pure(ExtractElement(value, b.select(inside, c.args[0], 0)))
    return b.select(inside, lane, DEFAULTS.get(name) or 0)


@rewrites(*names.COMPARISONS)
def comparison(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("I:FF")
    return c.truth(c.b.compare(names.COMPARISONS[c.name], *c.args))


@rewrites(*names.TESTS)
def classification(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("I:_*")
    return c.truth(c.spirv(names.TESTS[c.name], c.type.like(I1), c.args))


@rewrites("any", "all")
def any_or_all(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("i:I")
    negative = c.b.compare("slt", c.args[0], 0)
    return c.truth(c.spirv(c.name.title(), I1, [negative]) if negative.type.lanes else negative)


@rewrites(r"dot(_acc_sat)?(?:_4x8packed_([us][us])_u?int)?")
def dot(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("f:FF|I:III?")
    left, right, *rest = c.args
    if c.type.kind == "float":
        return (
            c.spirv("Dot", c.type, c.args) if left.type.lanes else c.b.binary(op.FMUL, left, right)
        )
    signs = match[2] or "su"[c.kind(0)] + "su"[c.kind(1)]
    operands = [right, left] if signs == "us" else [left, right]
    name = {"ss": "SDot", "uu": "UDot"}.get(signs, "SUDot") + "AccSat" * bool(match[1])
    return c.spirv(name, c.type, [*operands, *rest, *[i32(0)] * bool(match[2])])


@rewrites("bit_reverse")
def bit_reverse(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("I:I")
    return c.b.intrinsic("bitreverse", c.args)


@rewrites(*names.DIRECT)
def direct(c: OpenCLCall, _: re.Match[str]) -> Value:
    return c.spirv(names.DIRECT[c.name], c.type, c.args)


@rewrites(r"convert_(u?)(?:char|short|int|long|half|float|double)\d*(_sat)?(_rt[ezpn])?")
def convert(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("N:N")
    (value,), source = c.args, c.kind(0)
    target = REAL if c.type.scalar.kind == "float" else int(bool(match[1]))
    saturate, rounding = match[2] or "", (match[3] or "") * (REAL in (source, target))
    if (not saturate and not rounding) or (value.type is c.type and source == target):
        is_signed = (target if source == REAL else source) != UNSIGNED
        return Expr(c.b, value).to(c.type.scalar, is_signed).value
    first, second = "SUF"[source], "SUF"[target]
    if source == target:
        return c.spirv(f"{first}Convert", c.type, c.args, saturate + rounding)
    if REAL not in (source, target):
        return c.spirv(f"SatConvert{first}To{second}", c.type, c.args)
    return c.spirv(
        f"Convert{first}To{second}", c.type, c.args, saturate * (target != REAL) + rounding
    )


@rewrites(r"(vloada?|vstorea?)(_half)?(\d{0,3})(?:_(rt[ezpn]))?")
def vector_memory(c: OpenCLCall, match: re.Match[str]) -> Value:
    verb, half, lanes, rounding = match.groups("")
    name, args = f"ocl_{verb}{half}n" if lanes else f"ocl_{verb.removesuffix('a')}{half}", c.args
    if rounding:
        name, args = name + "_r", [*args, i32(ROUNDINGS.index(rounding))]
    elif lanes and "load" in verb:
        args = [*args, i32(int(lanes))]
    return c.spirv(name, c.type, args)


@rewrites("barrier", "work_group_barrier", "sub_group_barrier")
def barrier(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("v:ii?")
    who = i32(SCOPE["Subgroup" if c.name.startswith("sub") else "Workgroup"])
    scope = c.pick(c.args[1], names.SCOPES) if c.args[1:] else who
    order = c.b.select(c.b.compare("ne", c.args[0], 0), i32(SEMANTICS["SequentiallyConsistent"]), 0)
    return c.spirv("ControlBarrier", VOID, [who, scope, c.fences(c.args[0], order)])


@rewrites("(read_|write_|)mem_fence", "atomic_work_item_fence")
def fence(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("v:iii" if match[1] is None else "v:i")
    if match[1] is None:
        order, scope = c.pick(c.args[1], names.ORDERS), c.pick(c.args[2], names.SCOPES)
    else:
        name = {"read_": "Acquire", "write_": "Release"}.get(match[1], "AcquireRelease")
        order, scope = i32(SEMANTICS[name]), i32(SCOPE["Workgroup"])
    return c.spirv("MemoryBarrier", VOID, [scope, c.fences(c.args[0], order)])


@rewrites("atomic_init")
def atomic_init(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("v:p_")
    return c.b.store(c.args[1], c.args[0])


@rewrites(r"atomic_compare_exchange_(?:strong|weak)(?:_explicit)?")
def compare_exchange(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("i:pp_(iii?)?")
    b, (address, place, new, *rest) = c.b, c.args
    orders = [c.semantics(order) for order in rest[:2] or [SEQ_CST] * 2]
    scope = c.pick(rest[2] if rest[2:] else DEVICE, names.SCOPES)
    word = types.integer(new.type.width)
    expected = b.load(word, place)
    old = c.spirv(
        "AtomicCompareExchange", word, [address, scope, *orders, b.bitcast(new, word), expected]
    )
    b.store(old, place)
    return c.truth(b.compare("eq", old, expected))


@rewrites(rf"atom(?:ic)?_(fetch_)?({'|'.join(names.ATOMICS)})(?:_explicit)?")
def atomic(c: OpenCLCall, match: re.Match[str]) -> Value:
    verb = match[2]
    count = 2 if verb == "cmpxchg" else 0 if re.match("inc|dec|load|flag", verb) else 1
    c.require(f"_:p_{{{count}}}i*")
    address, values, rest = c.args[0], c.args[1 : 1 + count][::-1], c.args[1 + count :]
    is_c11 = match[1] or re.match("exchange|load|store|flag", verb)
    usual = SEQ_CST if is_c11 else i32(0)
    order = c.semantics(rest[0] if rest else usual)
    scope = c.pick(rest[1] if rest[1:] else DEVICE, names.SCOPES)
    kind = c.kind(0, c.type)
    if (verb, kind) == ("sub", REAL):
        values = [c.b.fneg(values[0])]
    name = "Atomic" + names.ATOMICS[verb][kind]
    return c.spirv(name, c.type, [address, scope, *[order] * max(count, 1), *values])


def _group_operation(c: OpenCLCall, name: str, operands: list[Value], takes_bool: bool) -> Value:
    """OpenCL C has an int wherever SPIR-V has a bool."""
    args = list(c.args)
    gives_bool = re.search("All|Any|Elect|Logical|InverseBallot|BitExtract", name)
    c.require(f"{'i' if gives_bool else '_'}:{'N' if takes_bool else ''}_*")
    if takes_bool:
        args[0] = c.b.compare("ne", args[0], 0)
    result = c.spirv(name, I1 if gives_bool else c.type, operands + args)
    return c.truth(result) if gives_bool else result


@rewrites(
    rf"(?:intel_)?(work_group|sub_group)_(non_uniform_)?({'|'.join(names.GROUP_OPERATIONS)})"
    rf"_({'|'.join(names.GROUP_ARITHMETIC)})"
)
def group_arithmetic(c: OpenCLCall, match: re.Match[str]) -> Value:
    scope, non_uniform, operation, verb = match.groups()
    name = names.GROUP_ARITHMETIC[verb][c.kind(0)]
    if non_uniform or operation == "clustered_reduce":
        name = "GroupNonUniform" + name
    else:
        name = "Group" + name + "KHR" * (verb not in ("add", "min", "max"))
    operands: list[Value] = [
        i32(names.GROUP_SCOPES[scope]),
        i32(names.GROUP_OPERATIONS.index(operation)),
    ]
    return _group_operation(c, name, operands, "Logical" in name)


@rewrites(rf"(?:__|intel_)?(work_group|sub_group)_({'|'.join(names.GROUP_OTHERS)})")
def group_other(c: OpenCLCall, match: re.Match[str]) -> Value:
    name, *operation = names.GROUP_OTHERS[match[2]]
    if name == "GroupBroadcast" and len(c.args) > 2:
        c.require("_:_i+")
        c.args = [c.args[0], c.b.compose(types.vector(c.args[1].type, len(c.args) - 1), c.args[1:])]
    operands = [names.GROUP_SCOPES[match[1]], *map(names.GROUP_OPERATIONS.index, operation)]
    return _group_operation(
        c, name, [*map(i32, operands)], name.endswith(("All", "Any", "mBallot"))
    )


@rewrites(r"intel_sub_group_block_(read|write)(?:_u[csil])?\d*")
def block_access(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("_:_+")
    image = "Image" * (c.args[0].type.kind == "target")
    return c.spirv(f"Subgroup{image}Block{match[1].title()}INTEL", c.type, c.args)


@rewrites("async_work_group_(strided_)?copy")
def async_copy(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("_:ppi_+")
    args, pointee = list(c.args), c.parameter(0).pointee
    if not match[1]:
        args.insert(3, constants.number(args[2].type, 1))
    element = pointee and pointee.type
    if not element:
        raise Mismatch
    return c.calls.call(
        c.b, "GroupAsyncCopy", c.type, [i32(SCOPE["Workgroup"]), *args], pointee=element
    )


@rewrites("wait_group_events")
def wait_events(c: OpenCLCall, _: re.Match[str]) -> Value:
    return c.spirv("GroupWaitEvents", VOID, [i32(SCOPE["Workgroup"]), *c.args])


@rewrites(r"clock_read_(?:hilo_)?(device|work_group|sub_group)")
def clock(c: OpenCLCall, match: re.Match[str]) -> Value:
    return c.spirv("ReadClockKHR", c.type, [i32(names.GROUP_SCOPES.get(match[1], SCOPE["Device"]))])


@rewrites(rf"(?:__)?({'|'.join(names.PRIVATE_CASTS)})")
def checked_cast(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("_:_+")
    storage = i32(STORAGE[names.PRIVATE_CASTS[match[1]]])
    return c.spirv("GenericCastToPtrExplicit", c.type, [c.args[0], storage])


@rewrites("get_fence")
def get_fence(c: OpenCLCall, _: re.Match[str]) -> Value:
    return c.b.binary(op.LSHR, c.spirv("GenericPtrMemSemantics", I32, c.args), 8)


def _sampler(c: OpenCLCall, number: Value) -> Value:
    """From OpenCL C's CLK_ flags, which SPIR 1.2 passes in place of a sampler."""
    source = number.operands[0] if isinstance(number, Load) else None
    if isinstance(source, Variable) and source.global_constant and source.initializer:
        number = source.initializer
    if number.known is None:
        raise UnsupportedError(f"{c.name} is given a sampler as a number that is not constant")
    bits, type = number.known, types.target("spirv.Sampler")
    return c.spirv(
        "ConstantSampler", type, [i32((bits >> 1) & 7), i32(bits & 1), i32((bits >> 5) & 1)]
    )


@rewrites("__translate_sampler_initializer")
def sampler(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("_:i")
    return _sampler(c, c.args[0])


def _image_operands(suffix: str, named: Mapping[str, Sequence[Value]]) -> list[Value]:
    extension = {"i": "SignExtend", "ui": "ZeroExtend"}.get(suffix, "None")
    mask = IMAGE_OPERANDS[extension] + sum(IMAGE_OPERANDS[name] for name in named if named[name])
    return [i32(mask), *(value for values in named.values() for value in values)] if mask else []


@rewrites("read_image(f|i|ui|h)")
def read_image(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("N:g_+")
    image, *rest = c.args
    if rest[0].type is I32 and c.parameter(1).leaf.endswith("ocl_sampler"):
        rest[0] = _sampler(c, rest[0])
    if rest[0].type.kind != "target":
        kind = "Sample" if image.type.numbers[3] else "Lod"
        return c.spirv(
            "ImageRead", c.type, [image, rest[0], *_image_operands(match[1], {kind: rest[1:]})]
        )
    c.require("N:g_N+")
    sampler, coordinate, *level = rest
    type = types.target("spirv.SampledImage", image.type.fields, image.type.numbers)
    if len(level) == 2 and level[0].type.lanes == 4:  # OpenCL C pads a 3D gradient
        level = [c.b.shuffle(each, None, range(3)) for each in level]
    named = {"Grad" if len(level) == 2 else "Lod": level or [constants.zero(FLOAT)]}
    operands = [
        c.spirv("SampledImage", type, [image, sampler]),
        coordinate,
        *_image_operands(match[1], named),
    ]
    texel = c.spirv("ImageSampleExplicitLod", types.vector(c.type.scalar, 4), operands)
    return texel if c.type.lanes else c.b.extract(texel, 0)


@rewrites("write_image(f|i|ui|h)")
def write_image(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("v:___+")
    image, coordinate, *level, texel = c.args
    return c.spirv(
        "ImageWrite", VOID, [image, coordinate, texel, *_image_operands(match[1], {"Lod": level})]
    )


@rewrites("get_image_(width|height|depth|array_size|dim)")
def image_size(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("I:g")
    dim, _, arrayed, multisampled = c.args[0].type.numbers[:4]
    count = (dim + 1 if dim < 3 else 1) + arrayed
    type = types.vector(I32, count) if count > 1 else I32
    if dim == 5 or multisampled:
        sizes = c.b.parts(c.spirv("ImageQuerySize", type, c.args))
    else:
        sizes = c.b.parts(c.spirv("ImageQuerySizeLod", type, [c.args[0], i32(0)]))
    if match[1] == "dim":
        if not 1 < c.type.lanes <= count + 1:
            raise Mismatch
        return c.b.compose(c.type, [*sizes, i32(0)][: c.type.lanes])
    axis = {"width": 0, "height": 1, "depth": 2}.get(match[1], count - 1)
    if axis >= count:
        raise Mismatch
    return c.b.resize(sizes[axis], c.type.scalar)


@rewrites(*names.CHANNEL_QUERIES)
def image_channels(c: OpenCLCall, _: re.Match[str]) -> Value:
    name, start = names.CHANNEL_QUERIES[c.name]
    return c.b.add(c.spirv(name, I32, c.args), start)


@rewrites(r"ndrange_\dD")
def nd_range(c: OpenCLCall, _: re.Match[str]) -> Value | None:
    c.require("v:p(i{1,3}|p{1,3})")
    result, *sizes = c.args
    count = int(c.name[8])
    if count > 1:
        word = types.integer(c.layout.bits(result.type))
        sizes = [c.b.load(types.array(word, count), address) for address in sizes]
    zero = constants.zero(sizes[0].type)
    ordered = [*sizes[1:], sizes[0]] if len(sizes) == 3 else [*sizes, zero, zero][:3]
    type = c.inst.callee.args[0].returned_in
    return c.b.store(c.spirv("BuildNDRange", type, ordered), result) if type else None


def _block(c: OpenCLCall, invoke: Value, literal: Value) -> list[Value]:
    """The operands that describe a block: its function, its data, and that data's size."""
    function, data = uncast(invoke), uncast(literal)
    type = data.allocated if isinstance(data, Alloca) else None
    type = data.value_type if isinstance(data, Variable) else type
    if not type or not isinstance(function, Function):
        raise UnsupportedError(f"{c.name} is given a block that is not known when compiling")
    return [function, literal, i32(c.layout.size(type)), i32(c.layout.align(type))]


@rewrites(r"__enqueue_kernel(?:_basic)?(_events)?(_varargs)?")
def enqueue(c: OpenCLCall, match: re.Match[str]) -> Value:
    c.require("_:_____" + "___" * bool(match[1]) + "np" * bool(match[2]))
    queue, flags, shape, *rest = c.args
    nothing = constants.zero(types.pointer(4))
    events, rest = (rest[:3], rest[3:]) if match[1] else ([i32(0), nothing, nothing], rest)
    sizes = []
    if match[2]:
        count = constants.signed(rest[2])
        if count > MOST_WORDS:
            raise UnsupportedError(f"{c.name} is given {count} sizes of local memory")
        word = types.integer(c.layout.bits(shape.type))
        sizes = [c.b.load(word, c.b.gep(word, rest[3], [i32(at)])) for at in range(count)]
    return c.spirv(
        "EnqueueKernel", c.type, [queue, flags, shape, *events, *_block(c, *rest[:2]), *sizes]
    )


@rewrites(*names.BLOCK_QUERIES)
def block_query(c: OpenCLCall, _: re.Match[str]) -> Value:
    c.require("_:__+")
    *shape, invoke, literal = c.args
    return c.spirv(names.BLOCK_QUERIES[c.name], c.type, [*shape, *_block(c, invoke, literal)])


def libm(c: OpenCLCall, match: re.Match[str]) -> Value:
    return c.spirv(f"ocl_{match[0]}", c.type, c.args)


@rewrites(r"\w+")
def standard(c: OpenCLCall, _: re.Match[str]) -> Value | None:
    """OpenCL.std, whose operands all have as many lanes as the result."""
    name = c.name
    if c.args and c.args[0].type.scalar.kind == "float":
        name = names.FLOAT_NAMES.get(name, name)
    elif not entry_of("ocl_" + name)[0] and c.parameters:
        name = "su"[c.kind(0)] + "_" + name
    entry, args = entry_of("ocl_" + name)[0], c.args
    if not entry or (len(args) != len(entry.operands) and name != "printf"):
        return None
    if c.type.lanes:
        c.require("_:(N|p)*")
        args = [
            a if a.type.lanes or a.type.kind == "pointer" else c.b.splat(a, c.type.lanes)
            for a in args
        ]
    if name == "prefetch" and (pointee := c.parameter(0).pointee) and pointee.type:
        return c.calls.call(c.b, "ocl_prefetch", VOID, args, pointee=pointee.type)
    return c.spirv("ocl_" + name, c.type, args)


class Rewriter:
    """Applies the rules to the calls in each function that it is given."""

    def __init__(self, module: Module, calls: Calls) -> None:
        self.b, self.calls = FoldingBuilder(module), calls
        self.rules = Lazy(_rule)
        self.renamed: dict[Function, Function] = {}  # where a call only changes its callee

    def rewrite(self, function: Function) -> None:
        changes: dict[Value, Value] = {}
        for block in function.blocks:
            expansions: dict[Inst, list[Inst]] = {}
            for inst in block.instructions:
                if isinstance(inst, Call):
                    if inst.callee in self.renamed:
                        inst.callee = self.renamed[inst.callee]
                    elif found := self.rules[inst.callee]:
                        expansions[inst] = self._expand(block, inst, *found, changes)
            if expansions:
                pieces = [expansions.get(inst, (inst,)) for inst in block.instructions]
                block.instructions = [inst for piece in pieces for inst in piece]
        ssa.replace(function, changes)

    def _expand(
        self,
        block: Block,
        inst: Call,
        rule: Rule,
        match: re.Match[str],
        changes: dict[Value, Value],
    ) -> list[Inst]:
        """The instructions that replace a call: the call itself, if the rule does not fit it."""
        b = self.b
        b.move(Block(block.parent))
        b.location = inst.metadata
        try:
            value = rule(OpenCLCall(b, self.calls, inst), match)
        except Mismatch:
            value = None
        if not value or value.type is not inst.type:
            return [inst]
        is_last = b.out[-1:] == [value]
        if not (is_last and isinstance(value, Call)):
            value.name = inst.name if is_last else value.name
            changes[inst] = value
            return b.out
        if rule is standard and value.operands == inst.operands and not inst.callee.ftype.var_arg:
            self.renamed[inst.callee] = value.callee
        # The call is kept, so that its users need no change.
        inst.callee, inst.operands, inst.flags = value.callee, value.operands, value.flags
        inst.metadata, inst.token = value.metadata, value.token
        return [*b.out[:-1], inst]


def _rule(callee: Function) -> tuple[Rule, re.Match[str]] | None:
    name = demangle(callee.name)[0]
    if callee.is_defined:
        return None
    if match := re.match(r"\w+", c_library.in_opencl(callee.name, callee.ftype)):
        return libm, match
    is_library = name != callee.name or name == "printf" or name.startswith("__")
    return RULES.find(name) if is_library else None
