"""Plans the loads or stores and the shuffles for one register of lanes whose places are known.

Several ways are costed, and the cheapest is taken. A plan never touches a byte before the first or
after the last one that some lane needs from the same base, and writes only the bytes it is given.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from spv2llvm.ir.layout import power_of_two

BLOCK = 16  # bytes. Every CPU shuffles cheaply within such a block of a register.

Spot = tuple[int, int]  # the number of a base address, and a byte from there
Element = tuple[int, int] | None  # the number of a value, and a place in it; None if any will do


class Request(NamedTuple):
    """Each lane moves a word of `size` bytes at each of the positions from its spot."""

    spots: tuple[Spot | None, ...]  # None for an idle lane
    positions: tuple[int, ...]
    size: int
    crossing_cost: float  # of a shuffle between blocks, for each of its sources after the first

    @property
    def length(self) -> int:
        """The words of a register."""
        return max(len(self.spots), BLOCK // self.size)


class Piece(NamedTuple):
    """The words that one load or store moves."""

    spot: Spot
    words: int


class Register(NamedTuple):
    """Pieces, of which each has `room` words of the register."""

    room: int
    pieces: Sequence[Piece | None]


class Plan:
    """Values are numbered: first the sources, then the result of each shuffle.

    When reading, the sources are the `registers`, and there is a result for each position. When
    writing, there is a source for each position, and a result for each of the `registers`.
    """

    def __init__(self, request: Request, sources: int, registers: list[Register]) -> None:
        self._request, self._sources, self.registers = request, sources, registers
        self.shuffles: list[tuple[int, int, tuple[int, ...]]] = []
        self.results: list[int] = []
        self.cost = 0.0  # roughly, in shuffles
        for register in registers:
            counts = [piece.words for piece in register.pieces if piece]
            self.cost += sum(each.bit_count() for each in counts) - 0.5

    def shuffle(self, left: int, right: int, mask: Sequence[int], cost: float = 1) -> int:
        self.shuffles.append((left, right, tuple(mask)))
        self.cost += cost
        return self._sources + len(self.shuffles) - 1

    def _pick(self, wanted: Sequence[Element]) -> int:
        """From at most two values."""
        request, sources = self._request, _sources(wanted)
        length, block = request.length, BLOCK // request.size
        mask = [each[1] + (length * sources.index(each[0])) if each else -1 for each in wanted]
        mask += [-1] * (length - len(mask))
        moves = [(at, taken % length) for at, taken in enumerate(mask) if taken >= 0]
        if len(sources) == 1 and all(at == taken for at, taken in moves):
            return sources[0]
        crosses = any(at // block != taken // block for at, taken in moves)
        extra = request.crossing_cost * (len(sources) - 0.75) if crosses else 0
        return self.shuffle(sources[0], sources[-1], mask, 1 + extra)

    def _gather(self, wanted: Sequence[Element]) -> int:
        sources = _sources(wanted)
        while len(sources) > 2:
            own = [each if each and each[0] in sources[:2] else None for each in wanted]
            sources = [*sources[2:], self._pick(own)]
            wanted = [(sources[-1], at) if own[at] else each for at, each in enumerate(wanted)]
        return self._pick(wanted)

    def route(self, outputs: Sequence[Sequence[Element]]) -> list[int]:
        """Two sources are merged for several outputs at once, where all they need of them fits."""
        crowded = [each for each in outputs if len(_sources(each)) > 2]
        if len(crowded) < 2:
            return [self._gather(each) for each in outputs]
        needed = sorted({element for each in crowded for element in each if element})
        shared = [v for v in _sources(needed) if all(v in _sources(each) for each in crowded)]
        moved: dict[Element, Element] = {}
        for pair in zip(shared[::2], shared[1::2]):
            own = [element for element in needed if element[0] in pair]
            if len(own) <= self._request.length:
                merged = self._pick(own)
                moved |= {element: (merged, at) for at, element in enumerate(own)}
        outputs = [[moved.get(element, element) for element in each] for each in outputs]
        half = len(outputs) // 2
        return self.route(outputs[:half]) + self.route(outputs[half:])

    def unzip(self, values: list[int]) -> list[int]:
        """Within each block: from the words of each lane in turn, to a value for each word."""
        if len(values) == 1:
            return values
        pairs = list(zip(values[::2], values[1::2]))
        even, odd = (
            self.unzip([self.shuffle(*pair, mask) for pair in pairs]) for mask in self._masks(False)
        )
        return [value for pair in zip(even, odd) for value in pair]

    def zip(self, values: list[int]) -> list[int]:
        """The reverse."""
        if len(values) == 1:
            return values
        pairs = list(zip(self.zip(values[::2]), self.zip(values[1::2])))
        return [self.shuffle(*pair, mask) for pair in pairs for mask in self._masks(True)]

    def _masks(self, zips: bool) -> Iterator[list[int]]:
        length, block = self._request.length, BLOCK // self._request.size
        both = [*range(block), *range(length, length + block)]
        zipped = [word for pair in zip(both[:block], both[block:]) for word in pair]
        for own in (zipped[:block], zipped[block:]) if zips else (both[::2], both[1::2]):
            yield [start + word for start in range(0, length, block) for word in own]


def _sources(elements: Sequence[Element]) -> list[int]:
    return list(dict.fromkeys(each[0] for each in elements if each))


def _words(request: Request) -> list[list[Spot | None]]:
    """For each position, each lane's word."""
    return [[s and (s[0], s[1] + at) for s in request.spots] for at in request.positions]


def _packed(pieces: Sequence[Piece], room: int, length: int) -> list[Register]:
    step = length // room
    return [Register(room, pieces[at : at + step]) for at in range(0, len(pieces), step)]


def _rooms(request: Request) -> list[int]:
    return sorted({request.length, BLOCK // request.size, max(8 // request.size, 1), 1})[::-1]


def _chunks(request: Request) -> Iterator[tuple[int, list[int]]]:
    """Cuts a lane's words into parts that lie in a block: each one's position, and its words."""
    size, left = request.size, list(request.positions)
    while left:
        own = [at for at in left if at < left[0] + BLOCK and (at - left[0]) % size == 0]
        yield left[0], [(at - left[0]) // size for at in own]
        left = [at for at in left if at not in own]


def _by_lane(request: Request, position: int, count: int) -> list[Register]:
    """A piece for each lane, in the places from which `unzip` puts the lanes in order."""
    room, block = power_of_two(count), BLOCK // request.size
    pieces = [spot and Piece((spot[0], spot[1] + position), count) for spot in request.spots]
    share = block // room  # the lanes that one register has in each block
    return [
        Register(room, [p for lane, p in enumerate(pieces) if (lane % block) // share == number])
        for number in range(room)
    ]


def _can_transpose(request: Request) -> bool:
    return request.size >= 4 and len(request.spots) == request.length and len(request.positions) > 1


def _read_windows(request: Request, room: int) -> Plan:
    """Covers the words with as few loads of this length as it can."""
    size, words = request.size, _words(request)
    needed = list(dict.fromkeys(word for row in words for word in row if word))
    runs: dict[Spot, list[int]] = {}  # the words that are a whole number of words apart
    for base, byte in sorted(needed):
        runs.setdefault((base, byte % size), []).append(byte)
    homes: dict[Spot, Piece] = {}
    for (base, _), run in runs.items():
        count, end = min(((run[-1] - run[0]) // size) + 1, room), run[0]
        for byte in run:
            if byte >= end:
                start = min(byte, run[-1] - ((count - 1) * size))
                end = start + (count * size)
            homes[base, byte] = Piece((base, start), count)
    pieces = list(dict.fromkeys(homes[word] for word in needed))
    firsts = {piece: divmod(at * room, request.length) for at, piece in enumerate(pieces)}

    def element(word: Spot) -> Element:
        register, at = firsts[homes[word]]
        return register, at + ((word[1] - homes[word].spot[1]) // size)

    registers = _packed(pieces, room, request.length)
    plan = Plan(request, len(registers), registers)
    plan.results = plan.route([[word and element(word) for word in row] for row in words])
    return plan


def _read_transposed(request: Request) -> Plan:
    """Loads each lane's own words, and transposes them."""
    chunks = list(_chunks(request))
    groups = [_by_lane(request, position, words[-1] + 1) for position, words in chunks]
    registers = [register for group in groups for register in group]
    plan, found, first = Plan(request, len(registers), registers), dict[int, int](), 0
    for (position, words), group in zip(chunks, groups):
        values = plan.unzip(list(range(first, first + len(group))))
        found |= {position + (word * request.size): values[word] for word in words}
        first += len(group)
    plan.results = [found[at] for at in request.positions]
    return plan


@lru_cache(maxsize=512)
def plan_read(request: Request) -> Plan:
    plans = [_read_transposed(request)] if _can_transpose(request) else []
    plans += [_read_windows(request, room) for room in _rooms(request)]
    return min(plans, key=lambda plan: plan.cost)


def _write_runs(request: Request, most: int) -> Plan:
    """Stores the words that follow each other together, up to so many at once."""
    size = request.size
    owners: dict[Spot, Element] = {
        word: (source, lane)
        for source, row in enumerate(_words(request))
        for lane, word in enumerate(row)
        if word
    }
    pieces: dict[int, list[Piece]] = {}
    left = set(owners)
    for base, byte in sorted(owners):
        run = 0
        while run < most and (base, byte + (run * size)) in left:
            run += 1
        if run:
            count = 1 << (run.bit_length() - 1)
            left -= {(base, byte + (at * size)) for at in range(count)}
            pieces.setdefault(count, []).append(Piece((base, byte), count))
    alone = {piece.spot: piece for piece in pieces.pop(1, [])}  # stored straight from the sources
    groups = [_packed(own, count, request.length) for count, own in pieces.items()]
    registers = [register for group in groups for register in group]
    outputs = [
        [owners[p.spot[0], p.spot[1] + (at * size)] for p in each if p for at in range(room)]
        for room, each in registers
    ]
    direct = {
        source: Register(1, [alone.pop(word, None) if word else None for word in row])
        for source, row in enumerate(_words(request))
    }
    direct = {source: each for source, each in direct.items() if any(each.pieces)}
    plan = Plan(request, len(request.positions), [*registers, *direct.values()])
    plan.results = [*plan.route(outputs), *direct]
    return plan


def _write_transposed(request: Request) -> Plan:
    """Transposes the words, and stores each lane's own. They follow each other."""
    chunks = list(_chunks(request))
    groups = [_by_lane(request, position, len(words)) for position, words in chunks]
    plan = Plan(request, len(request.positions), [each for group in groups for each in group])
    for (position, words), group in zip(chunks, groups):
        first = request.positions.index(position)
        plan.results += plan.zip([first + min(word, words[-1]) for word in range(len(group))])
    return plan


@lru_cache(maxsize=512)
def plan_write(request: Request) -> Plan:
    plans = [_write_transposed(request)] if _can_transpose(request) else []
    plans += [_write_runs(request, most) for most in _rooms(request)]
    return min(plans, key=lambda plan: plan.cost)
