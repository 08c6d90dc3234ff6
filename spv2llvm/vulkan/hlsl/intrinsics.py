"""The `llvm.spv` intrinsics that are not about resources."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial, reduce

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, ExtractElement
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import FLOAT, I8, I32, VOID, Type
from spv2llvm.ir.values import Inst, Value
from spv2llvm.library.registry import union
from spv2llvm.mapping.opcodes import SCOPE, SEMANTICS
from spv2llvm.vulkan.kernel import Routine

PREFIX = "llvm.spv."
FUNCTIONS = {"__hlsl_wave_get_lane_index": PREFIX + "subgroup.local.invocation.id"}
TYPES = re.compile(r"(\.(v\d+)?[fi]\d+)+$")  # at the end of a name
SUBGROUP = SCOPE["Subgroup"]
REDUCE, EXCLUSIVE = 0, 2  # of GroupOperation
Rule = Callable[..., Expr]  # of the routine, the result's type and the operands

# One instruction with the same operands.
SAME = {
    "cross": "glsl_Cross", "degrees": "glsl_Degrees", "distance": "glsl_Distance",
    "faceforward": "glsl_FaceForward", "frac": "glsl_Fract", "length": "glsl_Length",
    "lerp": "glsl_FMix", "nclamp": "glsl_NClamp", "normalize": "glsl_Normalize",
    "radians": "glsl_Radians", "reflect": "glsl_Reflect", "refract": "glsl_Refract",
    "rsqrt": "glsl_InverseSqrt", "sclamp": "glsl_SClamp", "smoothstep": "glsl_SmoothStep",
    "step": "glsl_Step", "uclamp": "glsl_UClamp", "fdot": "Dot", "isinf": "IsInf", "isnan": "IsNan",
    "ddx": "DPdx", "ddy": "DPdy", "ddx.coarse": "DPdxCoarse", "ddy.coarse": "DPdyCoarse",
    "ddx.fine": "DPdxFine", "ddy.fine": "DPdyFine", "fwidth": "Fwidth",
    "discard": "DemoteToHelperInvocation",
}  # fmt: skip
# Those that take the subgroup's scope first.
IN_SUBGROUP = {
    "wave.all": "All", "wave.any": "Any", "wave.is.first.lane": "Elect", "wave.readlane": "Shuffle",
    "wave.ballot": "Ballot", "subgroup.ballot": "Ballot",
}  # fmt: skip
# The group operation, and the step for integers and for floats.
FOLDS = {
    "wave.reduce.sum": (REDUCE, "IAdd", "FAdd"), "wave.product": (REDUCE, "IMul", "FMul"),
    "wave.reduce.min": (REDUCE, "SMin", "FMin"), "wave.reduce.max": (REDUCE, "SMax", "FMax"),
    "wave.reduce.umin": (REDUCE, "UMin", "FMin"), "wave.reduce.umax": (REDUCE, "UMax", "FMax"),
    "wave.prefix.sum": (EXCLUSIVE, "IAdd", "FAdd"),
}  # fmt: skip
# Each with whether an operand names the axis.
BUILT_INS = {
    "thread.id": ("GlobalInvocationId", True), "group.id": ("WorkgroupId", True),
    "thread.id.in.group": ("LocalInvocationId", True), "num.workgroups": ("NumWorkgroups", True),
    "flattened.thread.id.in.group": ("LocalInvocationIndex", False),
    "wave.get.lane.count": ("SubgroupSize", False), "subgroup.size": ("SubgroupSize", False),
    "subgroup.id": ("SubgroupId", False), "num.subgroups": ("NumSubgroups", False),
    "subgroup.local.invocation.id": ("SubgroupLocalInvocationId", False),
}  # fmt: skip


def _built_in(name: str, has_axes: bool, r: Routine, type: Type, *axis: Expr) -> Expr:
    own = types.vector(I32, 3) if has_axes else I32
    value: Value = r.b.load(own, r.shader.built_in(name, own))
    return r.expr(r.b.pure(ExtractElement(value, axis[0].value)) if has_axes else value).to(
        type, False
    )


def _fold(row: tuple[int, str, str], r: Routine, type: Type, x: Expr) -> Expr:
    operation, integer, real = row
    return r.op(f"GroupNonUniform{real if x.is_float else integer}", type, SUBGROUP, operation, x)


def _count_bits(operation: int, r: Routine, type: Type, x: Expr) -> Expr:
    ballot = r.op("GroupNonUniformBallot", types.vector(I32, 4), SUBGROUP, x)
    return r.op("GroupNonUniformBallotBitCount", type, SUBGROUP, operation, ballot)


def _barrier(r: Routine, type: Type) -> Expr:
    semantics = SEMANTICS["WorkgroupMemory"] | SEMANTICS["AcquireRelease"]
    return r.op("ControlBarrier", VOID, SCOPE["Workgroup"], SCOPE["Workgroup"], semantics)


def _dot(r: Routine, type: Type, x: Expr, y: Expr) -> Expr:
    return reduce(Expr.__add__, r.scalars((x * y).value))


def _packed_dot(signed: bool, r: Routine, type: Type, total: Expr, x: Expr, y: Expr) -> Expr:
    def byte(word: Expr, at: int) -> Expr:
        return (word << (24 - at)) >> 24 if signed else word.lshr(at) & 255

    return sum((byte(x, at) * byte(y, at) for at in range(0, 32, I8.width)), total)


def _highest_bit(r: Routine, type: Type, x: Expr) -> Expr:
    return ((x.width - 1) - x.count_zeros("ctlz")).to(I32)


def _from_half(r: Routine, type: Type, x: Expr) -> Expr:
    pairs = [
        r.op("glsl_UnpackHalf2x16", types.vector(FLOAT, 2), each) for each in r.scalars(x.value)
    ]
    return r.vector([r.scalars(pair.value)[0] for pair in pairs])


def _to_half(r: Routine, type: Type, x: Expr) -> Expr:
    pairs = [r.vector([each, each.lift(0)]) for each in r.scalars(x.value)]
    return r.vector([r.op("glsl_PackHalf2x16", I32, pair) for pair in pairs])


def _same(name: str, before: list[int], r: Routine, type: Type, *operands: Expr) -> Expr:
    return r.op(name, type, *before, *operands)


RULES: dict[str, Rule] = {
    **{name: partial(_same, own, []) for name, own in SAME.items()},
    **{
        name: partial(_same, f"GroupNonUniform{own}", [SUBGROUP])
        for name, own in IN_SUBGROUP.items()
    },
    **{name: partial(_fold, row) for name, row in FOLDS.items()},
    **{name: partial(_built_in, *row) for name, row in BUILT_INS.items()},
    "wave.active.countbits": partial(_count_bits, REDUCE),
    "subgroup.prefix.bit.count": partial(_count_bits, EXCLUSIVE),
    "group.memory.barrier.with.group.sync": _barrier,
    "all": lambda r, _, x: reduce(Expr.__and__, r.scalars(x.ne(0).value)),
    "any": lambda r, _, x: union(r.scalars(x.ne(0).value)),
    "saturate": lambda r, type, x: r.op("glsl_NClamp", type, x, x.lift(0), x.lift(1)),
    "sign": lambda r, _, x: (x > 0).to(I32) - (x < 0).to(I32),
    "sdot": _dot,
    "udot": _dot,
    "dot4add.i8packed": partial(_packed_dot, True),
    "dot4add.u8packed": partial(_packed_dot, False),
    "firstbituhigh": _highest_bit,
    "firstbitshigh": lambda r, type, x: _highest_bit(r, type, x ^ (x >> (x.width - 1))),
    "firstbitlow": lambda r, _, x: x.eq(0).select(-1, x.count_zeros("cttz")).to(I32),
    "legacyf16tof32": _from_half,
    "legacyf32tof16": _to_half,
}


def name_of(inst: Value) -> str:
    """Without `llvm.spv.`. The types in it are kept, as they may hold any text."""
    symbol = inst.callee.name if isinstance(inst, Call) else ""
    symbol = FUNCTIONS.get(symbol, symbol)
    return symbol.removeprefix(PREFIX) if symbol.startswith(PREFIX) else ""


def lower(r: Routine) -> None:
    def rule(inst: Inst) -> Value | None:
        name = TYPES.sub("", name_of(inst))
        if not name:
            return inst
        if name not in RULES:
            raise UnsupportedError(f"the intrinsic {PREFIX}{name} is not handled")
        start = len(r.b.out)
        result = RULES[name](r, inst.type, *map(r.expr, inst.operands))
        for made in r.b.out[start:]:
            if isinstance(made, Call) and "convergent" in made.callee.attributes:
                made.token = inst.token
        return None if inst.type is VOID else result.value

    rewrite(r.function, r.b, rule)
