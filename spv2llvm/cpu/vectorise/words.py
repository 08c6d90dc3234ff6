"""Moves neighbouring bytes or halves as 32-bit words, which shuffle well and fill a lane."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.vector_builder import Results, VectorBuilder
from spv2llvm.ir import types
from spv2llvm.ir.types import I32, Type

WORD = 4


class Words:
    """The words that hold an access's scalars. The last may overlap the one before it."""

    def __init__(self, scalar: Type, positions: Sequence[int]) -> None:
        self._scalar, self._own, size = scalar, positions, scalar.width // 8
        end = positions[-1] + size
        self._packs = size < WORD <= end - positions[0]
        self.type, self.positions = (I32, []) if self._packs else (scalar, list(positions))
        for at in positions if self._packs else ():
            if not self.positions or at >= self.positions[-1] + WORD:
                whole = at - ((at - positions[0]) % WORD)
                self.positions.append(min(whole, end - WORD))

    @property
    def are_apart(self) -> bool:
        return not self._packs or (self.positions[-1] - self.positions[0]) % WORD == 0

    def unpacked(self, b: VectorBuilder, words: Results) -> Results:
        if not self._packs:
            return words
        narrow, found = types.integer(self._scalar.width), []
        for at in self._own:
            first, word = next(p for p in zip(self.positions, words) if at < p[0] + WORD)
            found.append(b.expr(word).lshr(8 * (at - first)).to(narrow).view(self._scalar).value)
        return found

    def packed(self, b: VectorBuilder, scalars: Results) -> Results:
        """The scalars must follow each other, and the words be apart."""
        if not self._packs:
            return scalars
        wide = [b.expr(each).bits.to(I32, False) for each in scalars]
        width, found = self._scalar.width, []
        for at in range(0, len(wide), 32 // width):
            word = wide[at]
            for number in range(1, 32 // width):
                word |= wide[at + number] << (number * width)
            found.append(word.value)
        return found
