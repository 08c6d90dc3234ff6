"""Makes each of a kernel's sampled images in the block that uses it, as SPIR-V requires.

The optimiser moves OpSampledImage out of loops, and chooses between sampled images with phis.
"""

from __future__ import annotations

from spv2llvm.ir import constants, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Phi, Value
from spv2llvm.mapping.calls import Calls, name_of

SAMPLED = "spirv.SampledImage"
Parts = dict[Value, list[Value]]  # the image and the sampler of each sampled image


def _undefined(type: types.Type) -> list[Value]:
    image = types.target("spirv.Image", type.fields, type.numbers)
    return [constants.Undef(image), constants.Undef(types.target("spirv.Sampler"))]


def _parts(function: Function) -> Parts:
    """A phi of sampled images gets two phis beside it, unless one is a parameter or is loaded."""
    made = [inst for inst in function.each() if inst.type.name == SAMPLED]
    parts: Parts = {inst: inst.operands for inst in made if name_of(inst) == "SampledImage"}
    phis = [inst for inst in made if isinstance(inst, Phi)]
    incoming = [value for phi in phis for value in phi.operands]
    if not all(value in parts or value.is_constant or isinstance(value, Phi) for value in incoming):
        return parts
    pairs: dict[Phi, list[Phi]] = {}
    for block in function.blocks:
        for phi in (phi for phi in block.phis if phi.type.name == SAMPLED):
            pairs[phi] = [Phi(each.type) for each in _undefined(phi.type)]
            block.instructions[:0] = pairs[phi]
            parts[phi] = [*pairs[phi]]
    for phi in phis:
        rows = [parts.get(value) or _undefined(value.type) for value in phi.operands]
        for part, column in zip(pairs[phi], zip(*rows)):
            part.set_incoming(zip(column, phi.sources))
    return parts


def remake(function: Function, calls: Calls) -> None:
    parts, b = _parts(function), Builder(function.parent)
    for block in function.blocks if parts else ():
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            for at, value in enumerate(inst.operands):
                if value in parts and not isinstance(inst, Phi):
                    inst.operands[at] = calls.call(b, "SampledImage", value.type, parts[value])
            b.out.append(inst)
    if parts:
        ssa.remove_dead(function, lambda inst: inst not in parts)
