"""The float operations in which Vulkan promises less than OpenCL, or a kernel asks less."""

from __future__ import annotations

import math

from spv2llvm.ir import constants, op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import callee_name
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import FLOAT, I16
from spv2llvm.ir.values import Inst, Value
from spv2llvm.library import registry, small_floats, vectors
from spv2llvm.library.maths.elementary import rsqrt
from spv2llvm.library.maths.libm.rounding import sum_rounded_to_odd
from spv2llvm.library.registry import Vector, widened
from spv2llvm.vulkan.kernel import Call, Routine, lanewise, whole

# OpenCL leaves the accuracy of these to the device.
NATIVE = {
    "ocl_native_sin": "Sin", "ocl_native_cos": "Cos", "ocl_native_tan": "Tan",
    "ocl_native_exp": "Exp", "ocl_native_exp2": "Exp2", "ocl_native_log": "Log",
    "ocl_native_log2": "Log2", "ocl_native_powr": "Pow", "ocl_native_rsqrt": "InverseSqrt",
}  # fmt: skip
LARGE_DIVISOR = 2.0**96


def _is_relaxed(inst: Inst) -> bool:
    return "afn" in inst.flags or "fast" in inst.flags


@whole(" ".join(NATIVE))
def native(call: Call, *arguments: Vector) -> Vector:
    if call.type.scalar is not FLOAT:
        return registry.FUNCTIONS.run(call, *arguments)
    return [call.kernel.op(f"glsl_{NATIVE[call.name]}", FLOAT, *row) for row in zip(*arguments)]


@lanewise("ocl_rsqrt", widen=True)
def inverse_root(call: Call, x: Expr) -> Expr:
    """Vulkan's is as exact as OpenCL asks, for a positive float."""
    if x.type is not FLOAT:
        return rsqrt(call.kernel, x)
    return (x > 0).select(
        call.kernel.op("glsl_InverseSqrt", FLOAT, x), x.eq(0).select(1 / x, math.nan)
    )


@lanewise("ocl_fma llvm.fma")
def fused_multiply_add(call: Call, x: Expr, y: Expr, addend: Expr) -> Expr:
    """Vulkan's Fma may round twice."""
    shader = call.kernel.shader
    if _is_relaxed(call.inst):
        return x.fma(y, addend)
    if shader.target.names("SPV_KHR_fma"):
        shader.state("FMAKHR")
        return x.call("fma", y, addend)
    if x.width == 16:  # whose product is exact as a float
        return sum_rounded_to_odd(widened(x) * widened(y), widened(addend)).to(x.type)
    return call.kernel.libm("fma", [x, y, addend])


@whole(vectors.HALF_LOADS)
def load_halves(call: Call, index: Vector, address: Vector, *_: Vector) -> Vector:
    """On their bits, as a kernel may have these on a device without halves."""
    places = vectors.places_of(call, index, address, I16, call.type.lanes or 1)
    halves = [call.kernel.read(I16, place) for place in places]
    return [small_floats.decode(each, "half").to(call.type.scalar) for each in halves]


@whole(vectors.HALF_STORES)
def store_halves(
    call: Call, data: Vector, index: Vector, address: Vector, mode: Vector | None = None
) -> None:
    rounding = vectors.rounding_of(call, mode)
    for lane, place in zip(data, vectors.places_of(call, index, address, I16, len(data))):
        call.kernel.b.store(small_floats.encode(widened(lane), "half", rounding).value, place)


def _may_be_large(divisor: Value) -> bool:
    return not isinstance(divisor, constants.Float) or abs(divisor.real) > LARGE_DIVISOR


def guard(routine: Routine) -> None:
    """Vulkan leaves the root of a negative number undefined, and a quotient by a huge float."""
    b = routine.b

    def rule(inst: Inst) -> Value:
        if _is_relaxed(inst):
            return inst
        if callee_name(inst).startswith("llvm.sqrt."):
            x = Expr(b, inst.operands[0])
            return (x < 0).select(math.nan, x.call("sqrt")).value
        if inst.opcode is op.FDIV and inst.type.scalar is FLOAT and _may_be_large(inst.operands[1]):
            x, y = (Expr(b, each) for each in inst.operands)
            scale = (abs(y) > LARGE_DIVISOR).select(2.0**-32, y.lift(1))
            return ((x * scale) / (y * scale)).value
        return inst

    rewrite(routine.function, b, rule)
