"""The intrinsics that neither SPIR-V nor the JIT has an instruction for, as formulas on scalars.

The writer and the JIT both use these two tables. Names have neither `llvm.` nor the types.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import HALF, I16, I32, Type

Lanes = list[Expr]  # the lanes of a vector, or a scalar alone


def _constant(operand: Expr) -> int:
    if operand.value.known is None:
        raise UnsupportedError("an intrinsic's offset or scale is not a constant")
    return operand.value.known


def _fixed_point(name: str, type: Type, x: Expr, y: Expr, scale: Expr) -> Expr:
    """Such as `smul.fix.sat`. It is exact in twice the width, and then rounds down."""
    signed, shift = name[0] == "s", _constant(scale)
    x, y = (each.to(types.integer(2 * type.width), signed) for each in (x, y))
    if "mul" in name:
        exact = (x * y) >> shift if signed else (x * y).lshr(shift)
    elif signed:
        x, y = x << shift, y.safe_divisor(x << shift, True)
        quotient = x / y
        exact = quotient - ((quotient * y).ne(x) & ((x ^ y) < 0)).to(x.type)
    else:
        exact = (x << shift).udiv(y.safe_divisor(x, False))
    if name.endswith(".sat") and signed:
        exact = exact.max(-(1 << (type.width - 1))).min((1 << (type.width - 1)) - 1)
    elif name.endswith(".sat"):
        exact = exact.call("umin", (1 << type.width) - 1)
    return exact.to(type)


def _carryless_product(type: Type, x: Expr, y: Expr) -> Expr:
    """The product with a single bit has no carries."""
    return reduce(operator.xor, [x * (y & (1 << at)) for at in range(type.width)])


# For a function of one lane of each operand. It is also given the scalar type of its result.
LANEWISE: dict[str, Callable[..., Expr]] = {
    "scmp": lambda type, x, y: (x > y).to(type) - (x < y).to(type),
    "ucmp": lambda type, x, y: x.above(y).to(type) - x.below(y).to(type),
    "clmul": _carryless_product,
    "convert.to.fp16": lambda type, x: x.to(HALF).view(I16),
    "convert.from.fp16": lambda type, x: x.view(HALF).to(type),
    "experimental.get.vector.length": lambda type, count, lanes, _: count.call(
        "umin", lanes.to(count.type, False)
    ).to(type, False),
    **{
        name: partial(_fixed_point, name)
        for stem in ("smul", "umul", "sdiv", "udiv")
        for name in (f"{stem}.fix", f"{stem}.fix.sat")
    },
}


def ranks(mask: Lanes) -> Lanes:
    """For each lane, how many of those before it are active."""
    counts = [lane.to(I32) for lane in mask]
    return list(accumulate(counts[:-1], initial=counts[0].lift(0)))


def _active_lanes(zeros: Lanes, base: Lanes, count: Lanes) -> Lanes:
    """Whether `base + lane < count`, where the sum does not wrap."""
    left = base[0].below(count[0]).select(count[0] - base[0], 0)
    return [zero if at >> left.width else left.above(at) for at, zero in enumerate(zeros)]


def _compress(_: Lanes, values: Lanes, mask: Lanes, rest: Lanes) -> Lanes:
    found = list(rest)
    for last, (value, active, rank) in enumerate(zip(values, mask, ranks(mask))):
        for at in range(last + 1):
            found[at] = (active & rank.eq(at)).select(value, found[at])
    return found


def _leading_zero_lanes(zeros: Lanes, values: Lanes, _: Lanes) -> Lanes:
    count = zeros[0].lift(len(values))
    for at in reversed(range(len(values))):
        count = values[at].ne(0).select(at, count)
    return [count]


def _last_active(_: Lanes, values: Lanes, mask: Lanes, otherwise: Lanes) -> Lanes:
    found = otherwise[0]
    for value, active in zip(values, mask):
        found = active.select(value, found)
    return [found]


def _partial_sums(_: Lanes, sums: Lanes, values: Lanes) -> Lanes:
    return [reduce(operator.add, values[at :: len(sums)], own) for at, own in enumerate(sums)]


def _insert(_: Lanes, whole: Lanes, part: Lanes, start: Lanes) -> Lanes:
    at = _constant(start[0])
    return [*whole[:at], *part, *whole[at + len(part) :]]


def _deinterleave(factor: int, _: Lanes, values: Lanes) -> Lanes:
    return [lane for at in range(factor) for lane in values[at::factor]]


# For a function of all lanes of each operand. Before those, it is given a result that is all zeros.
WHOLE: dict[str, Callable[..., Lanes]] = {
    "get.active.lane.mask": _active_lanes,
    "stepvector": lambda zeros: [zero.lift(at) for at, zero in enumerate(zeros)],
    "vector.reverse": lambda _, x: x[::-1],
    "vector.extract": lambda zeros, x, at: x[_constant(at[0]) :][: len(zeros)],
    "vector.insert": _insert,
    "vector.splice.left": lambda _, x, y, by: (x + y)[_constant(by[0]) :][: len(x)],
    "vector.splice.right": lambda _, x, y, by: (x + y)[len(x) - _constant(by[0]) :][: len(x)],
    **{
        f"vector.interleave{factor}": lambda _, *parts: [x for row in zip(*parts) for x in row]
        for factor in range(2, 9)
    },
    **{f"vector.deinterleave{factor}": partial(_deinterleave, factor) for factor in range(2, 9)},
    "vector.partial.reduce.add": _partial_sums,
    "vector.partial.reduce.fadd": _partial_sums,
    "experimental.vector.compress": _compress,
    "experimental.vector.extract.last.active": _last_active,
    "experimental.cttz.elts": _leading_zero_lanes,
    "experimental.vector.match": lambda _, values, wanted, mask: [
        active & reduce(operator.or_, map(value.eq, wanted)) for value, active in zip(values, mask)
    ],
    # An unknown size is 0 as a least size, and -1 as a most.
    "objectsize": lambda zeros, _, least, *flags: [least[0].select(zeros[0], -1)],
    # Rounding is always to nearest, and every optional check is made.
    **dict.fromkeys(
        ("get.rounding", "allow.runtime.check", "allow.ubsan.check"),
        lambda zeros, *_: [zeros[0].lift(1)],
    ),
    "experimental.widenable.condition": lambda zeros: [zeros[0].lift(1)],
}
