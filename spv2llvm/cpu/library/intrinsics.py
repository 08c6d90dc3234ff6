"""LLVM's intrinsics, as clang and the optimiser leave them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from spv2llvm.cpu.kernel_builder import scalar_type
from spv2llvm.cpu.library import stages
from spv2llvm.cpu.library.registry import FUNCTIONS, Call, formulas, lanewise, whole
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import (
    CONSTRAINED,
    HINTS,
    OPENCL_ERRORS,
    PASS_THROUGH,
    REDUCTIONS,
    TRAPS,
    combine,
    constraints,
    overflowing,
)
from spv2llvm.ir.transforms import expansions
from spv2llvm.ir.types import Type
from spv2llvm.library.conversions import convert, to_float
from spv2llvm.library.maths.elementary import sincos, sincos_pi
from spv2llvm.library.registry import Vector, widened


@lanewise(
    "llvm. fabs sqrt floor ceil trunc round roundeven copysign fma fmuladd minnum maxnum minimum "
    "maximum minimumnum maximumnum canonicalize smin smax umin umax ctpop bitreverse bswap "
    "fshl fshr sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat"
)
def itself(call: Call, x: Expr, *others: Expr) -> Expr:
    return x.call(call.name.removeprefix("llvm."), *others)


formulas({
    "llvm.abs": lambda x, _: abs(x),
    "llvm.ctlz": lambda x, _: x.count_zeros("ctlz"),
    "llvm.cttz": lambda x, _: x.count_zeros("cttz"),
})  # fmt: skip


@lanewise("llvm.is.fpclass")
def float_class(call: Call, x: Expr, classes: Expr) -> Expr:
    return Expr(x.b, x.b.intrinsic("is.fpclass", [x.value, classes.value], types.I1))


@lanewise("llvm. " + " ".join(expansions.LANEWISE))
def by_lanewise_formula(call: Call, *row: Expr) -> Expr:
    return expansions.LANEWISE[call.name.removeprefix("llvm.")](call.type.scalar, *row)


@whole("llvm. " + " ".join(expansions.WHOLE))
def by_formula(call: Call, *arguments: Vector) -> Vector:
    scalars = [scalar_type(type) for _, type in call.kernel.layout.leaves(call.type)]
    zeros = [call.kernel.expr(constants.zero(type)) for type in scalars]
    return expansions.WHOLE[call.name.removeprefix("llvm.")](zeros, *arguments)


def _as(name: str, call: Call, *arguments: Vector) -> Expr | Sequence[Expr] | None:
    """Runs another function of the library in place of the one that was called."""
    return FUNCTIONS[name](Call(call.kernel, call.inst, name), *arguments)


@whole("llvm. " + " ".join(CONSTRAINED))
def constrained(call: Call, *arguments: Vector) -> Expr | Sequence[Expr] | None:
    name, rounding, predicate = constraints(call.name.removeprefix("llvm."), call.inst.operands)
    b, target, operands = call.kernel.b, call.type.scalar, [each for each in arguments if each]
    if predicate:
        return [Expr(b, b.compare(predicate, x.value, y.value)) for x, y in zip(*operands)]
    opcode = op.BY_NAME.get(name, op.NONE)
    if opcode in op.CASTS and opcode is not op.TRUNC:
        if target.kind == "float":
            return [to_float(x, target, rounding, opcode is not op.UITOFP) for x in operands[0]]
        return [convert(x, target, opcode is op.FPTOSI) for x in operands[0]]
    if opcode in op.BINARY and opcode is not op.FREM:
        return [Expr(b, b.binary(opcode, x.value, y.value)) for x, y in zip(*operands)]
    return _as("ocl_fmod" if name == "frem" else f"llvm.{name}", call, *operands)


def _check_error(call: Call) -> None:
    bound = call.inst.max_error
    if bound is not None and bound < OPENCL_ERRORS[call.name.rpartition(".")[2]]:
        raise UnsupportedError(f"{call.name} is not computed to within {bound} ulp")


@whole(
    "llvm.fpbuiltin. fadd fsub fmul fdiv frem sqrt rsqrt sin cos tan sinh cosh tanh asin acos atan "
    "atan2 asinh acosh atanh exp exp2 exp10 expm1 log log2 log10 log1p hypot pow ldexp erf erfc"
)
def with_stated_error(call: Call, *arguments: Vector) -> Expr | Sequence[Expr] | None:
    """DPC++'s operations, each of which may state the error that it can have."""
    name, b = call.name.rpartition(".")[2], call.kernel.b
    _check_error(call)
    if name in op.BY_NAME and name != "frem":
        return [Expr(b, b.binary(op.BY_NAME[name], x.value, y.value)) for x, y in zip(*arguments)]
    return _as("ocl_fmod" if name == "frem" else f"ocl_{name}", call, *arguments)


@whole("llvm.fpbuiltin.sincos")
def sine_and_cosine_in_memory(call: Call, x: Vector, sine: Vector, cosine: Vector) -> None:
    _check_error(call)
    pairs = [sincos(call.kernel, widened(lane)) for lane in x]
    for column, address in zip(zip(*pairs), (sine, cosine)):
        values = [each.to(x[0].type).value for each in column]
        call.kernel.store(values, call.inst.operands[0].type, address[0].value)


@whole("llvm.sincospi")
def sine_and_cosine_of_half_turns(call: Call, x: Vector) -> Vector:
    columns = zip(*(sincos_pi(widened(lane)) for lane in x))
    return [each.to(x[0].type) for column in columns for each in column]


def _packed_places(call: Call, address: Vector, mask: Vector, element: Type) -> Vector:
    kernel, size = call.kernel, call.kernel.layout.size(element)
    return [
        kernel.expr(kernel.offset(address[0].value, at * size)) for at in expansions.ranks(mask)
    ]


@whole("llvm.masked.expandload")
def expanding_load(
    call: Call, address: Vector, mask: Vector, otherwise: Vector
) -> Expr | Sequence[Expr] | None:
    places = _packed_places(call, address, mask, call.type.scalar)
    return _as("llvm.masked.gather", call, places, mask, otherwise)


@whole("llvm.masked.compressstore")
def compressing_store(call: Call, values: Vector, address: Vector, mask: Vector) -> None:
    places = _packed_places(call, address, mask, call.inst.operands[0].type.scalar)
    _as("llvm.masked.scatter", call, values, places, mask)


@whole("llvm.experimental.memset.pattern")
def fill(call: Call, target: Vector, pattern: Vector, count: Vector, _: Vector) -> None:
    kernel, (pointer, type) = call.kernel, (each.type for each in call.inst.operands[:2])
    stop = count[0].to(kernel.word_type, False)
    with (
        stages.writing(kernel, pointer.addrspace),
        kernel.b.count(stop.lift(0).value, stop.value) as at,
    ):
        place = kernel.offset(target[0].value, kernel.expr(at) * kernel.layout.size(type))
        kernel.store([each.value for each in pattern], type, place)


@lanewise("llvm.ptrmask")
def masked_pointer(call: Call, pointer: Expr, mask: Expr) -> Expr:
    address = call.kernel.expr(call.kernel.b.cast(op.PTRTOINT, pointer.value, mask.type))
    return call.kernel.expr(call.kernel.offset(pointer.value, (address & mask) - address))


@whole("llvm.readsteadycounter")
def steady_counter(call: Call) -> Expr | Sequence[Expr] | None:
    return _as("llvm.readcyclecounter", call)


@lanewise("llvm. lround llround lrint llrint")
def round_to_integer(call: Call, x: Expr) -> Expr:
    return convert(x.call("round" if "round" in call.name else "roundeven"), call.type.scalar, True)


@whole(
    "llvm. " + " ".join(f"{s}{step}.with.overflow" for s in "su" for step in ("add", "sub", "mul"))
)
def with_overflow(call: Call, x: Vector, y: Vector) -> Vector:
    pairs = [overflowing(call.name.split(".")[1], left, right) for left, right in zip(x, y)]
    return [pair[0] for pair in pairs] + [pair[1] for pair in pairs]


@whole("llvm.vector.reduce. " + " ".join(REDUCTIONS))
def reduction(call: Call, *arguments: Vector) -> Expr:
    name = call.name.rpartition(".")[2]
    return reduce(lambda x, y: combine(name, x, y), [lane for each in arguments for lane in each])


@whole("llvm. " + " ".join(HINTS))
def hint(call: Call, *arguments: Vector) -> Vector:
    return [] if call.type is types.VOID else [Expr(call.kernel.b, constants.zero(types.PTR))]


@whole("llvm. " + " ".join(PASS_THROUGH))
def first_argument(call: Call, value: Vector, *_: Vector) -> Vector:
    return value


@whole("llvm.is.constant")
def is_constant(call: Call, value: Vector) -> Expr:
    return call.kernel.number(types.I1, all(lane.value.is_constant for lane in value))


@whole("AbortKHR llvm. " + " ".join(TRAPS))
def trap(call: Call, *_: Vector) -> None:
    call.kernel.fault(f"executed {call.name}")
