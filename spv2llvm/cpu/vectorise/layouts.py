"""Moves a vector's words to or from memory, where each lane is a constant away from a base."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.vector_builder import Results, VectorBuilder
from spv2llvm.cpu.vectorise import moves
from spv2llvm.cpu.vectorise.moves import Piece, Plan, Register, Request, Spot
from spv2llvm.ir import constants, types
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value

Addresser = Callable[[Spot], Value]


class Part(NamedTuple):
    """The plan for one register of lanes. Each of its bases stands for a spot of the whole."""

    plan: Plan
    request: Request
    origins: list[Spot]


class Layout:
    """The plans for all the registers of a vector."""

    def __init__(
        self,
        target: Target,
        spots: Sequence[Spot | None],
        positions: Sequence[int],
        word: Type,
        reads: bool,
    ) -> None:
        self._word, size = word, word.width // 8
        self._lanes = lanes = min((4 * target.lanes) // max(size, 4), len(spots))
        self._parts, self._count = [], len(positions)
        for own in [spots[at : at + lanes] for at in range(0, len(spots), lanes)]:
            # Counting from the first spot of each base lets many accesses share a plan.
            origins = dict(spot for spot in reversed(own) if spot)
            bases = sorted(origins)
            relative = tuple(s and (bases.index(s[0]), s[1] - origins[s[0]]) for s in own)
            steps = tuple(at - positions[0] for at in positions)
            request = Request(relative, steps, size, target.crossing_cost)
            plan = (moves.plan_read if reads else moves.plan_write)(request) if bases else None
            firsts = [(base, origins[base] + positions[0]) for base in bases]
            self._parts.append(Part(plan, request, firsts) if plan else None)
        self.cost = sum(part.plan.cost for part in self._parts if part)

    def read(self, b: VectorBuilder, address: Addresser) -> Results:
        """A vector for each position."""
        idle = [constants.zero(types.vector(self._word, self._lanes))] * self._count
        rows = [self._read(b, part, address) if part else idle for part in self._parts]
        return [b.concatenate(column) for column in zip(*rows)]

    def write(self, b: VectorBuilder, address: Addresser, vectors: Results) -> None:
        for part, row in zip(self._parts, zip(*(b.slices(v, self._lanes) for v in vectors))):
            if not part:
                continue
            results = _shuffled(b, part.plan, [b.padded(v, part.request.length) for v in row])
            for (room, pieces), result in zip(part.plan.registers, results):
                for at, piece in [(room * at, each) for at, each in enumerate(pieces) if each]:
                    span = range(at, at + piece.words)
                    value = b.shuffle(result, None, span) if span[1:] else b.extract(result, at)
                    b.store(value, address(_spot(part, piece)), 1)

    def _read(self, b: VectorBuilder, part: Part, address: Addresser) -> Results:
        loaded: dict[Piece, Value] = {}

        def load(piece: Piece | None, room: int) -> Value:
            if not piece:
                return constants.Undef(types.vector(self._word, room) if room > 1 else self._word)
            if piece not in loaded:
                type = types.vector(self._word, piece.words) if room > 1 else self._word
                loaded[piece] = b.load(type, address(_spot(part, piece)), 1)
            return b.padded(loaded[piece], room) if room > 1 else loaded[piece]

        def filled(register: Register) -> Value:
            (room, pieces), length = register, part.request.length
            count = length // room
            found = [load(piece, room) for piece in [*pieces, *[None] * (count - len(pieces))]]
            if room > 1:
                return b.concatenate(found)
            return b.compose(types.vector(self._word, length), found)

        results = _shuffled(b, part.plan, [filled(each) for each in part.plan.registers])
        return [b.shuffle(each, None, range(self._lanes)) for each in results]


def _spot(part: Part, piece: Piece) -> Spot:
    base, origin = part.origins[piece.spot[0]]
    return base, origin + piece.spot[1]


def _shuffled(b: VectorBuilder, plan: Plan, values: list[Value]) -> Results:
    for left, right, mask in plan.shuffles:
        values.append(b.shuffle(values[left], None if left == right else values[right], mask))
    return [values[number] for number in plan.results]
