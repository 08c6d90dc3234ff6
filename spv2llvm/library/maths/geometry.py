"""Functions of whole vectors."""

from __future__ import annotations

from functools import reduce

from spv2llvm.ir.expr import Expr
from spv2llvm.library.maths.elementary import rsqrt
from spv2llvm.library.maths.floats import INF, bias, with_sign
from spv2llvm.library.registry import Call, Vector, union, whole, widened


@whole("Dot")
def dot(call: Call, x: Vector, y: Vector) -> Expr:
    total = x[0] * y[0]
    for left, right in zip(x[1:], y[1:]):
        total = call.fused(left, right, total)
    return total


def _scaled(call: Call, x: Vector) -> tuple[Vector, Expr]:
    """The vector times a power of two, such that OpenCL's squares neither overflow nor vanish."""
    x = [widened(lane) for lane in x]
    if not call.name.startswith("ocl") or "fast" in call.name:
        return x, x[0].lift(1)
    largest, step = reduce(Expr.max, map(abs, x)), 2.0 ** (bias(x[0]) * 3 // 4)
    limit = 2.0 ** (bias(x[0]) * 3 // 8)
    scale = (largest > limit).select(1 / step, (largest < 1 / limit).select(step, largest.lift(1)))
    return [lane * scale for lane in x], scale


@whole("glsl_ Length Distance ocl_ length distance fast_length fast_distance")
def length(call: Call, x: Vector, origin: Vector | None = None) -> Expr:
    x = [a - b for a, b in zip(x, origin)] if origin else x
    if len(x) == 1:
        return abs(x[0])
    x, scale = _scaled(call, x)
    return (dot(call, x, x).call("sqrt") / scale).to(call.type)


@whole("glsl_Normalize ocl_ normalize fast_normalize")
def normalize(call: Call, x: Vector) -> Vector:
    x, _ = _scaled(call, x)
    if call.name == "ocl_normalize":  # infinite lanes count as 1, and the others then as 0
        infinite = union([abs(lane).eq(INF) for lane in x])
        x = [infinite.select(abs(v).eq(INF).select(with_sign(v.lift(1), v), v * 0), v) for v in x]
    square = dot(call, x, x)
    factor = rsqrt(call.kernel, square)
    if call.name.startswith("ocl"):
        factor = square.eq(0).select(1, factor)
    return [(lane * factor).to(call.type.scalar) for lane in x]


@whole("glsl_Cross ocl_cross")
def cross(call: Call, x: Vector, y: Vector) -> Vector:
    call.require(len(x) == len(y), "has operands that differ in their lanes")
    lanes = [x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return [*lanes, x[0].lift(0)][: len(x)]


@whole("glsl_FaceForward")
def face_forward(call: Call, normal: Vector, incident: Vector, reference: Vector) -> Vector:
    towards = dot(call, reference, incident) < 0
    return [towards.select(lane, -lane) for lane in normal]


@whole("glsl_Reflect")
def reflect(call: Call, incident: Vector, normal: Vector) -> Vector:
    amount = dot(call, normal, incident) * -2
    return [call.fused(amount, n, i) for i, n in zip(incident, normal)]


@whole("glsl_Refract")
def refract(call: Call, incident: Vector, normal: Vector, ratio: Vector) -> Vector:
    cosine = dot(call, normal, incident)
    eta = ratio[0].to(cosine.type)
    square = 1 - eta * eta * (1 - cosine * cosine)
    amount = eta * cosine + square.call("sqrt")
    return [(square < 0).select(0, eta * i - amount * n) for i, n in zip(incident, normal)]
