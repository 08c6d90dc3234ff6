"""Reads for lanes that take each other's neighbours, as in an FFT: two loads and a permutation."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.forms.addressed import Atomic, Part
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise.addressing import Addressing
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Phi, Value

MOST_TERMS = 24


def may_serve(at: Addressing) -> bool:
    """Whether the index is made from positions, by changing some of their bits."""
    ctx, terms = at.ctx, [at.index]
    if at.index.type is not I32 or not 0 < ctx.target.permuted_lanes(I32) <= ctx.width:
        return False
    for term in terms:  # which grows meanwhile
        if isinstance(term, (Part, Phi, Atomic)) or len(terms) > MOST_TERMS:
            return False
        terms += [each for each in term.operands if each in ctx.varying]
    return at.access.is_bounded and any(term.opcode in (op.XOR, op.AND) for term in terms)


def read(at: Addressing, index: Value, otherwise: Callable[[], Results]) -> Results:
    """Where each register's lanes read from an aligned window of two registers."""
    ctx, b, count = at.ctx, at.b, at.b.expr(at.count)
    index, lanes = b.freeze(index), ctx.target.permuted_lanes(I32)
    pieces, window = b.slices(index, lanes), 2 * lanes
    starts = [b.expr(b.extract(piece, 0)) & -window for piece in pieces]
    windows = b.concatenate([b.splat(start.value, lanes) for start in starts])
    strays = b.both(ctx.mask, (b.expr(index) ^ b.expr(windows)).above(window - 1).value)
    inside = [start.below(count.call("usub.sat", window - 1)).value for start in starts]

    def permuted(start: Expr, piece: Value) -> Value:
        places = [at.address(start, at.positions[0] + byte) for byte in (0, 4 * lanes)]
        low, high = (b.load(piece.type, place, 1) for place in places)
        return ctx.target.permute_pair(b, low, high, piece)

    def usual() -> Results:
        whole = b.concatenate([permuted(*pair) for pair in zip(starts, pieces)])
        return [b.bitcast(whole, b.wide(at.type))]

    return ctx.choose(b.all_of([b.bits(strays).eq(0).value, *inside]), usual, otherwise)
