"""Transposes a square of registers."""

from __future__ import annotations

from spv2llvm.cpu.vector_builder import Results, VectorBuilder
from spv2llvm.ir.values import Value


def _transpose(b: VectorBuilder, vectors: Results) -> list[Value]:
    """Of a square, in the shuffles that CPUs do best: within blocks of four, then of blocks."""
    lanes = len(vectors)
    within = [(at // 4) * 4 + (at % 2) * 2 + ((at % 4) // 2) * lanes for at in range(lanes)]
    across = [(at // 4) * 8 + (at % 4) for at in range(lanes)]
    made = list(vectors)
    for bit in (1 << at for at in range(lanes.bit_length() - 1)):
        order, step = (within, 1) if bit < 4 else (across, 4)
        for low in [at for at in range(lanes) if not at & bit]:
            pair = made[low], made[low + bit]
            made[low] = b.shuffle(*pair, order)
            made[low + bit] = b.shuffle(*pair, [at + step for at in order])
    return made


def transpose(b: VectorBuilder, vectors: Results) -> list[Value]:
    """Of a square whose side is a power of two."""
    type = vectors[0].type
    if type.lanes == 1:
        return list(vectors)
    # A row of no more than 128 bits is unpacked by one instruction.
    return _interleave(b, vectors) if type.bits <= 128 or type.lanes < 4 else _transpose(b, vectors)


def _interleave(b: VectorBuilder, vectors: Results) -> list[Value]:
    """From a vector for each element, to the elements of each lane in turn."""
    lanes = vectors[0].type.lanes
    if len(vectors) == 1:
        return list(vectors)
    zipped = [(k // 2) + ((k % 2) * lanes) for k in range(2 * lanes)]
    pairs = zip(_interleave(b, vectors[::2]), _interleave(b, vectors[1::2]))
    return [b.shuffle(*pair, half) for pair in pairs for half in (zipped[:lanes], zipped[lanes:])]
