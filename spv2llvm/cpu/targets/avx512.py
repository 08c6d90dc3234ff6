"""x86-64 with AVX-512."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.targets import x86
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.instructions import IndirectCall
from spv2llvm.ir.types import FLOAT, Type
from spv2llvm.ir.values import Value

FEATURES = ("avx512f", "avx512bw", "avx512dq", "avx512vl")
# By name: its intrinsic, and the operands between its own and the mask.
NATIVES = {
    "scalef": ("mask.scalef", ()),
    "getexp": ("mask.getexp", ()),
    "getmant": ("mask.getmant", (12,)),
    "rsqrt14": ("rsqrt14", ()),
}
CURRENT_ROUNDING = 4
ELEMENT_NAMES = {16: "hi", 32: "d", 64: "q"}
MASK_REGISTERS = 8


class MaskReader(constants.Const):
    """Empty inline assembly, whose operands are the mask registers."""

    def __init__(self) -> None:
        self.type = types.PTR

    def spell(self) -> str:
        registers = ",".join(f"{{k{number}}}" for number in range(MASK_REGISTERS))
        return f'asm sideeffect "", "{registers}"'


class Avx512(Target):
    """Registers of 512 bits, with masks for every access."""

    lanes = 16
    natives = NATIVES.keys() | x86.DOTS.keys()
    has_cheap_masks = True

    def can_mask(self, element: Type) -> bool:
        return True

    def can_gather(self, element: Type) -> bool:
        """AMD's gathers are microcode."""
        return element.width >= 32 and not self.machine.cpu.startswith("znver")

    def permuted_lanes(self, element: Type) -> int:
        return 512 // element.width if element.width in ELEMENT_NAMES else 0

    def permute_pair(self, b: VectorBuilder, low: Value, high: Value, lanes: Value) -> Value:
        name = f"llvm.x86.avx512.vpermi2var.{ELEMENT_NAMES[lanes.type.element.width]}.512"
        return b.call_intrinsic(name, lanes.type, [low, lanes, high])

    def avoid_miscompilation(self, b: VectorBuilder) -> None:
        """Reads every mask register, with no instruction.

        LLVM 22.1.0 turns `vpmovd2m` and `kmov` into `vmovmskps` even for registers 16 to 31, which
        that cannot name, or while the mask is still needed (its issues 191304 and 198197). It
        leaves alone a mask register that another block reads.
        """
        masks = [constants.Undef(types.I16)] * MASK_REGISTERS
        signature = types.function(types.VOID, [each.type for each in masks])
        b.emit(IndirectCall(signature, MaskReader(), masks))

    def native(self, b: VectorBuilder, name: str, operands: Sequence[Value]) -> Value:
        if name in x86.DOTS:
            return x86.dot(b, name, operands, "avx512.pmaddw.d.512")
        (stem, immediates), type = NATIVES[name], operands[0].type
        symbol = f"avx512.{stem}.{'ps' if type.element is FLOAT else 'pd'}.512"
        unmasked = [constants.zero(type), constants.number(types.integer(type.lanes), -1)]
        rounding = [i32(CURRENT_ROUNDING)] if stem.startswith("mask") else []
        arguments = [*operands, *map(i32, immediates), *unmasked, *rounding]
        return x86.intrinsic(b, symbol, type, arguments)
