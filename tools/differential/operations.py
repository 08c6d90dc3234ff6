"""Each operation's spelling in OpenCL C and in GLSL, and its meaning in NumPy."""

from typing import Any, NamedTuple

import numpy as np


class UndefinedError(Exception):
    """The specifications do not say what the program does, so it can test nothing."""


def require(holds, what):
    if not np.all(holds):
        raise UndefinedError(what)


class Operation(NamedTuple):
    """The spellings are format strings. An empty one means that the language lacks it."""

    opencl: str
    glsl: str
    meaning: Any


def exact(function):
    """Unsigned results wrap. Signed ones must fit, and floats must need no rounding."""

    def meaning(*values):
        result = function(*values)
        if result.dtype.kind != "u":
            wide = np.longdouble if result.dtype.kind == "f" else object
            require(function(*(each.astype(wide) for each in values)) == result, "inexact result")
        return result

    return meaning


def remainder(a, b):
    require(b != 0, "division by zero")
    require((a != np.iinfo(a.dtype).min) | (b != -1), "overflow in a division")
    return np.fmod(a, b)


def shift(function):
    def meaning(value, count):
        require((count >= 0) & (count < 8 * value.itemsize), "shift out of range")
        return function(value, count)

    return meaning


def on_integers(function):
    """Applies a function of Python's integers to each element."""

    def meaning(*values):
        result = np.frompyfunc(function, len(values), 1)(*(v.astype(object) for v in values))
        return result.astype(values[0].dtype)

    return meaning


def infix(sign, meaning):
    return Operation(*[f"({{}} {sign} {{}})"] * 2, meaning)


OPERATIONS = {
    "+": infix("+", exact(np.add)),
    "-": infix("-", exact(np.subtract)),
    "*": infix("*", exact(np.multiply)),
    "/": infix("/", lambda a, b: (a - remainder(a, b)) // b),
    "%": infix("%", remainder),
    "&": infix("&", np.bitwise_and),
    "|": infix("|", np.bitwise_or),
    "^": infix("^", np.bitwise_xor),
    "<<": infix("<<", shift(np.left_shift)),
    ">>": infix(">>", shift(np.right_shift)),
    "<": infix("<", np.less),
    "<=": infix("<=", np.less_equal),
    ">": infix(">", np.greater),
    ">=": infix(">=", np.greater_equal),
    "==": infix("==", np.equal),
    "!=": infix("!=", np.not_equal),
    "!": Operation("(!{})", "(!{})", np.logical_not),
    "~": Operation("(~{})", "(~{})", np.invert),
    "min": Operation("min({}, {})", "min({}, {})", np.minimum),
    "max": Operation("max({}, {})", "max({}, {})", np.maximum),
    # On floats only
    "floor": Operation("floor({})", "floor({})", np.floor),
    "trunc": Operation("trunc({})", "trunc({})", np.trunc),
    "rint": Operation("rint({})", "roundEven({})", np.rint),
    "fabs": Operation("fabs({})", "abs({})", np.abs),
    "fma": Operation(
        "fma({}, {}, {})",
        "fma({}, {}, {})",
        lambda a, b, c: exact(np.add)(exact(np.multiply)(a, b), c),
    ),
    # On 32-bit unsigned integers only
    "popcount": Operation("popcount({})", "uint(bitCount({}))", on_integers(int.bit_count)),
    "clz": Operation(
        "clz({})", "uint(31 - findMSB({}))", on_integers(lambda a: 32 - a.bit_length())
    ),
    "reverse": Operation(
        "", "bitfieldReverse({})", on_integers(lambda a: int(f"{a:032b}"[::-1], 2))
    ),
    "extract": Operation(
        "",
        "bitfieldExtract({}, int({} & 15u), 17)",
        lambda a, b: (a >> (b & 15)) & ((1 << 17) - 1),
    ),
    "mul_hi": Operation("mul_hi({}, {})", "", on_integers(lambda a, b: (a * b) >> 32)),
    "add_sat": Operation("add_sat({}, {})", "", lambda a, b: a + np.minimum(b, ~a)),
    "rotate": Operation("rotate({}, {})", "", lambda a, b: (a << (b & 31)) | (a >> (-b & 31))),
}

# The operations of atomics and of subgroup reductions, whose order does not matter.
COMBINERS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _scans(name):
    """A meaning takes the ids of a subgroup's active lanes, and then their operands."""
    combine, title = COMBINERS[name], name.title()

    def inclusive(_, values):
        return combine.accumulate(values, dtype=values.dtype)

    def exclusive(lanes, values):
        limits = np.iinfo(values.dtype)
        identity = {"min": limits.max, "max": limits.min, "and": limits.max | limits.min}
        return np.insert(inclusive(lanes, values)[:-1], 0, identity.get(name, 0), axis=0)

    forms = {
        "reduce": ("", lambda lanes, values: inclusive(lanes, values)[-1]),
        "scan_inclusive": ("Inclusive", inclusive),
        "scan_exclusive": ("Exclusive", exclusive),
    }
    prefix = "sub_group" if name in ("add", "min", "max") else "sub_group_non_uniform"
    return {
        f"{form}_{name}": Operation(
            f"{prefix}_{form}_{name}({{}})", f"subgroup{word}{title}({{}})", meaning
        )
        for form, (word, meaning) in forms.items()
    }


def _shuffle(lanes, values, wanted):
    """Reads lane `wanted % 4` of the subgroup, or the lane's own value if that one is inactive."""
    source = np.where(np.isin(wanted % 4, lanes), wanted % 4, lanes)
    return values[np.searchsorted(lanes, source)]


def _swap(lanes, values, wanted):
    """The same, from the lane whose id differs in the bits of `wanted % 4`."""
    other = lanes ^ (wanted % 4)
    return values[np.searchsorted(lanes, np.where(np.isin(other, lanes), other, lanes))]


def _shuffling(source, meaning):
    active = f"subgroupBallotBitExtract(subgroupBallot(true), {source})"
    return Operation(
        f"sub_group_shuffle({{0}}, {source} < get_sub_group_size() ? {source} : LANE)",
        f"subgroupShuffle({{0}}, {active} ? {source} : LANE)",
        meaning,
    )


COLLECTIVES = {
    **{key: scan for name in COMBINERS for key, scan in _scans(name).items()},
    "first": Operation(
        "sub_group_broadcast_first({})", "subgroupBroadcastFirst({})", lambda _, values: values[0]
    ),
    "shuffle": _shuffling("({1} % 4u)", _shuffle),
    "swap": _shuffling("(LANE ^ ({1} % 4u))", _swap),
    "any": Operation("(sub_group_any({}) != 0)", "subgroupAny({})", lambda _, tests: tests.any()),
    "all": Operation("(sub_group_all({}) != 0)", "subgroupAll({})", lambda _, tests: tests.all()),
    "elect": Operation("(sub_group_elect() != 0)", "subgroupElect()", lambda ids: ids == ids[0]),
    "ballot": Operation(
        "sub_group_ballot({}).x",
        "subgroupBallot({}).x",
        lambda lanes, tests: sum(1 << int(lane) for lane in lanes[tests] if lane < 32),
    ),
    "rank": Operation(
        "sub_group_ballot_exclusive_scan(sub_group_ballot({}))",
        "subgroupBallotExclusiveBitCount(subgroupBallot({}))",
        lambda _, tests: np.cumsum(tests) - tests,
    ),
}
