"""Makes entry points of the lowered kernels, and a shader's module of theirs."""

from __future__ import annotations

import warnings

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.transforms.inline import drop_unused, used_globals
from spv2llvm.ir.types import HALF
from spv2llvm.ir.values import Function, Inst
from spv2llvm.mapping import entries
from spv2llvm.mapping.declarations import DECLARATIONS, Decl
from spv2llvm.mapping.entries import MODE, EntryPoint, Mode
from spv2llvm.mapping.storage import SHADER_TARGET
from spv2llvm.spirv.grammar import table
from spv2llvm.vulkan.kernel import required_size
from spv2llvm.vulkan.shader import Shader, decoration, is_declared

KEPT_MODES = {
    "LocalSize", "DenormPreserve", "DenormFlushToZero", "RoundingModeRTE", "RoundingModeRTZ",
    "SignedZeroInfNanPreserve",
}  # fmt: skip
# Hints, and what the flags of the instructions say already.
DROPPED_MODES = {
    "LocalSizeHint", "LocalSizeHintId", "VecTypeHint", "ContractionOff", "FPFastMathDefault",
    "MaxWorkgroupSizeINTEL", "MaxWorkDimINTEL", "NoGlobalOffsetINTEL",
}  # fmt: skip
KEPT_METADATA = ("llvm.dbg.cu", "llvm.module.flags", DECLARATIONS)
COMPUTES = op.FLOAT_BINARY | {op.FCMP, op.CALL, op.FPTRUNC, op.FPEXT}


def check_modes(kernel: EntryPoint) -> None:
    for number, *operands in kernel.modes:
        if MODE.name(number) == "SubgroupSize":
            problem = f"requires subgroups of {operands[0]}, which its pipeline has to ask for"
            warnings.warn(f"the kernel {kernel.name} {problem}", stacklevel=2)
        elif MODE.name(number) not in KEPT_MODES | DROPPED_MODES:
            raise UnsupportedError(f"a compute shader has no execution mode {MODE.name(number)}")


def _is_strict(inst: Inst) -> bool:
    """Whether infinities, NaNs or the sign of a zero may matter to it."""
    is_loose = "fast" in inst.flags or {"nnan", "ninf", "nsz"} <= set(inst.flags)
    is_own = isinstance(inst, Call) and inst.callee.is_defined
    return inst.opcode in COMPUTES and not (is_loose or is_own)


def _float_modes(shader: Shader, kernel: EntryPoint) -> list[Mode]:
    """Without these, a driver may take all numbers to be finite, and round halves towards zero."""
    functions = [each for each in used_globals([kernel.function]) if isinstance(each, Function)]
    insts = [inst for function in functions for inst in function.each()]
    strict = {each.type.scalar for i in filter(_is_strict, insts) for each in (i, *i.operands)}
    widths = sorted({type.width for type in strict if type.kind == "float"})
    modes: list[Mode] = [(MODE["SignedZeroInfNanPreserve"], width) for width in widths]
    if any(inst.type.scalar is HALF for inst in insts):
        shader.state("Float16")
        modes += [(MODE["RoundingModeRTE"], 16)] * (
            (MODE["RoundingModeRTZ"], 16) not in kernel.modes
        )
    return modes if shader.target.allows("SPV_KHR_float_controls") else []


def _size_modes(shader: Shader, kernel: EntryPoint) -> list[Mode]:
    """A WorkgroupSize constant needs no device feature, but holds for all the module's kernels."""
    if required_size(kernel):
        return []
    if any(map(required_size, shader.kernels)):
        return [(MODE["LocalSizeId"], *shader.free_size())]
    return [(MODE["LocalSize"], 1, 1, 1)]


def finish(shader: Shader) -> None:
    module = shader.module
    module.named_metadata = {
        key: nodes for key, nodes in module.named_metadata.items() if key in KEPT_METADATA
    }
    module.triple, module.data_layout = SHADER_TARGET
    for kernel in shader.kernels:
        function = kernel.function
        function.calling_convention, function.linkage = "spir_func", ""
        function.metadata = {key: node for key, node in function.metadata.items() if key == "dbg"}
        modes = [mode for mode in kernel.modes if MODE.name(mode[0]) in KEPT_MODES]
        modes += _size_modes(shader, kernel) + _float_modes(shader, kernel)
        entry = EntryPoint(kernel.name, "GLCompute", function, [], list(dict.fromkeys(modes)))
        entries.record(entry, shader.encoder)
    if not any(map(required_size, shader.kernels)):
        size = Decl(
            "SpecConstantComposite", shader.decl(types.vector(types.I32, 3)), *shader.free_size()
        )
        size.decorations = [decoration("BuiltIn", table("BuiltIn")["WorkgroupSize"])]
        shader.encoder.index(size)
    for name in shader.capabilities:
        module.extend_named("spirv.Capability", module.node(table("Capability")[name]))
    drop_unused(
        module,
        [*(kernel.function for kernel in shader.kernels), *filter(is_declared, module.variables)],
    )
