"""Replaces the calls of a kernel's built-in functions with what a shader has."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, instructions, op
from spv2llvm.ir.intrinsics import HINTS, PASS_THROUGH, base_name
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Inst, Value
from spv2llvm.library import signatures
from spv2llvm.mapping.calls import builtin, name_of
from spv2llvm.mapping.declarations import has
from spv2llvm.mapping.mangling import demangle
from spv2llvm.vulkan import atomics, floats, groups, images  # noqa: F401 (importing a family registers its functions)
from spv2llvm.vulkan.kernel import FUNCTIONS, Call, Kernel

# These mean the same in a shader, or are left to a later pass.
KEPT = {
    "GenericCastToPtrExplicit", "GenericPtrMemSemantics", "ReadClockKHR", *images.HANDLES,
    *(f"GroupNonUniform{name}" for name in (
        "Elect", "All", "Any", "Ballot", "InverseBallot", "BallotBitExtract", "BallotBitCount",
        "BallotFindLSB", "BallotFindMSB",
    )),
}  # fmt: skip
FIRST_OWN_ID = 1000  # what is added to the ids of the kernel's own spec constants
KEPT_METADATA = ("dbg", "llvm.loop")


def _intrinsic(kernel: Kernel, inst: instructions.Call, name: str) -> Value | None:
    """Of those that are not in the library. The writer has most of them."""
    if name in HINTS:
        return None if inst.type is VOID else constants.zero(inst.type)
    return inst.operands[0] if name in PASS_THROUGH else inst


def _call(kernel: Kernel, inst: instructions.Call) -> Value | None:
    found, symbol = builtin(inst), inst.callee.name
    if not found and not symbol.startswith("llvm."):
        raise UnsupportedError(f"the function {demangle(symbol)[0]!r} is defined nowhere")
    name = found.name if found else base_name(symbol)
    if name == "SpecConstant" and inst.operands[0].known is not None:
        inst.operands[0] = constants.i32(FIRST_OWN_ID + inst.operands[0].known)
        return inst
    if name in KEPT:
        return inst
    if name not in FUNCTIONS and not found:
        return _intrinsic(kernel, inst, name.removeprefix("llvm."))
    is_directed = found and found.rounding not in ("", "rte") and "Convert" not in name
    if name not in FUNCTIONS or is_directed:
        raise UnsupportedError(f"{name} has no form in a compute shader")
    if found and found.entry:
        signatures.check(found, found.entry, inst)
    results = FUNCTIONS.run(Call(kernel, inst, name), *map(kernel.scalars, inst.operands))
    if inst.type is VOID:
        return None
    return kernel.assembled(inst.type, [each.value for each in results])


def lower(kernel: Kernel) -> None:
    def rule(inst: Inst) -> Value | None:
        notes = kernel.shader.decoder.decorations(inst)
        if has(notes, "FPRoundingMode") or has(notes, "SaturatedConversion"):
            raise UnsupportedError("its rounding or saturation has no form in a compute shader")
        inst.metadata = {key: inst.metadata[key] for key in KEPT_METADATA if key in inst.metadata}
        if inst.opcode is op.FREM:
            rows = zip(*map(kernel.scalars, inst.operands))
            return kernel.assembled(inst.type, [kernel.libm("fmod", row).value for row in rows])
        return _call(kernel, inst) if isinstance(inst, instructions.Call) else inst

    rewrite(kernel.function, kernel.b, rule)
    ssa.remove_dead(
        kernel.function, lambda inst: ssa.has_effect(inst) and name_of(inst) not in images.HANDLES
    )
