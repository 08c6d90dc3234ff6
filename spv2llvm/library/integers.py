"""Integer functions, bit fields and integer dot products."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.library.registry import Call, Vector, formulas, lanewise, pick, union, whole


def _wide(x: Expr, signed: bool) -> Expr:
    return x.to(types.integer(2 * x.width), signed)


def limits_of(width: int, signed: bool) -> tuple[int, int]:
    return (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)


def saturate(x: Expr, source_signed: bool, target: types.Type, signed: bool) -> Expr:
    (least, most), (low, high) = limits_of(x.width, source_signed), limits_of(target.width, signed)
    x = x.max(low) if low > least else x
    x = x.call("smin" if source_signed else "umin", high) if high < most else x
    return x.to(target, source_signed)


def _by_sign(signed: bool) -> dict[str, Callable[..., Expr]]:
    s = "s" if signed else "u"

    def half(x: Expr) -> Expr:
        return x >> 1 if signed else x.lshr(1)

    def high(x: Expr, y: Expr) -> Expr:
        return (_wide(x, signed) * _wide(y, signed)).lshr(x.width).to(x.type)

    def least(x: Expr, y: Expr) -> Expr:
        return x.call(s + "min", y)

    def most(x: Expr, y: Expr) -> Expr:
        return x.call(s + "max", y)

    o, g, i = f"ocl_{s}_ ", s.upper(), "I" if signed else "U"  # as OpenCL, GLSL and Intel say it
    return {
        f"{o} min glsl_ {g}Min": least,
        f"{o} max glsl_ {g}Max": most,
        f"{o} clamp glsl_ {g}Clamp": lambda x, low, top: least(most(x, low), top),
        f"amd_{g}Min3AMD": lambda x, y, z: least(least(x, y), z),
        f"amd_{g}Max3AMD": lambda x, y, z: most(most(x, y), z),
        f"amd_{g}Mid3AMD": lambda x, y, z: most(least(x, y), least(most(x, y), z)),
        f"{o} abs": abs if signed else lambda x: x,
        f"Abs{i}SubINTEL {o} abs_diff": lambda x, y: most(x, y) - least(x, y),
        f"{i}AddSatINTEL {o} add_sat": lambda x, y: x.call(s + "add.sat", y),
        f"{i}SubSatINTEL {o} sub_sat": lambda x, y: x.call(s + "sub.sat", y),
        f"{i}AverageINTEL {o} hadd": lambda x, y: (x & y) + half(x ^ y),
        f"{i}AverageRoundedINTEL {o} rhadd": lambda x, y: (x | y) - half(x ^ y),
        f"{o} mul_hi": high,
        f"{o} mad_hi": lambda x, y, z: high(x, y) + z,
        f"{o} mad_sat": lambda x, y, z: saturate(
            _wide(x, signed) * _wide(y, signed) + _wide(z, signed), signed, x.type, signed
        ),
        f"{i}Mul32x16INTEL": lambda x, y: x * y.to(types.I16).to(x.type, signed),
        f"{o} mul24": lambda x, y: x * y,
        f"{o} mad24": lambda x, y, z: x * y + z,
        f"{o} upsample": lambda x, y: _wide(x, False) << x.width | _wide(y, False),
    }


formulas(_by_sign(True) | _by_sign(False))
formulas({
    "glsl_SAbs": abs,
    "glsl_SSign": lambda x: x.min(1).max(-1),
    "ocl_clz UCountLeadingZerosINTEL": lambda x: x.count_zeros("ctlz"),
    "ocl_ctz UCountTrailingZerosINTEL": lambda x: x.count_zeros("cttz"),
    "ocl_popcount": lambda x: x.call("ctpop"),
    "ocl_rotate": lambda x, count: x.call("fshl", x, count),
    "ocl_bitselect": lambda x, y, mask: (x.bits & ~mask.bits | y.bits & mask.bits).view(x.type),
    "ExpectKHR": lambda x, _: x,
    "IEqual": Expr.eq,
    "INotEqual": Expr.ne,
})  # fmt: skip


@lanewise("glsl_ FindILsb FindUMsb FindSMsb")
def find_bit(call: Call, x: Expr) -> Expr:
    """-1 where there is none. In a negative number, FindSMsb looks for a 0."""
    if call.name.endswith("Lsb"):
        return x.eq(0).select(-1, x.count_zeros("cttz")).to(call.type.scalar)
    x = x ^ x >> x.width - 1 if call.name.endswith("SMsb") else x
    return (x.width - 1 - x.count_zeros("ctlz")).to(call.type.scalar)


def _field(x: Expr, offset: Expr, count: Expr) -> tuple[Expr, Expr, Expr]:
    """The offset, the bits above the count, and the mask. The count may be 0 or the whole width."""
    count = count.to(x.type, False)
    unused = (x.width - count).urem(x.width)
    offset = offset.to(x.type, False).urem(x.width)
    return offset, unused, count.eq(0).select(0, x.lift(-1).lshr(unused))


@lanewise("BitFieldInsert")
def insert_field(call: Call, base: Expr, insert: Expr, offset: Expr, count: Expr) -> Expr:
    offset, _, mask = _field(base, offset, count)
    return base & ~(mask << offset) | (insert & mask) << offset


@lanewise("BitFieldUExtract BitFieldSExtract")
def extract_field(call: Call, base: Expr, offset: Expr, count: Expr) -> Expr:
    offset, unused, mask = _field(base, offset, count)
    field = base.lshr(offset) & mask
    return field << unused >> unused if "SExtract" in call.name else field


@lanewise("ocl_select")
def select(call: Call, no: Expr, yes: Expr, condition: Expr) -> Expr:
    return (condition < 0 if call.type.lanes else condition.ne(0)).select(yes, no)


@whole("ocl_ shuffle shuffle2")
def shuffle(call: Call, *arguments: Vector) -> Vector:
    lanes = [lane for argument in arguments[:-1] for lane in argument]
    return [pick(lanes, index.urem(len(lanes))) for index in arguments[-1]]


@whole("Any All")
def any_or_all(call: Call, lanes: Vector) -> Expr:
    return union(lanes) if call.name == "Any" else reduce(Expr.__and__, lanes)


def _products(call: Call, left: Vector, right: Vector, signs: tuple[bool, bool]) -> Expr:
    """Their sum. An operand with one lane holds four bytes."""
    native = "dot_" + "".join("s" if signed else "u" for signed in signs)
    if len(left) == 1 and native in call.kernel.natives:
        operands = [left[0].value, right[0].value]
        return call.kernel.native(native, types.I32, operands).to(call.type)
    sides = []
    for side, signed in zip((left, right), signs):
        lanes = side if len(side) > 1 else [side[0].lshr(at).to(types.I8) for at in range(0, 32, 8)]
        sides.append([lane.to(call.type, signed) for lane in lanes])
    return reduce(Expr.__add__, map(Expr.__mul__, *sides))


@whole("SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat")
def dot(call: Call, left: Vector, right: Vector, *rest: Vector) -> Expr:
    signs = call.name[0] == "S", call.name.startswith("SD")
    total = _products(call, left, right, signs)
    if "AccSat" not in call.name:
        return total
    (accumulator,), *_ = rest
    call.require(accumulator.type is call.type, "needs an accumulator of its result's type")
    return total.call("sadd.sat" if signs[0] else "uadd.sat", accumulator)
