"""Indices that are made from an invocation's ids, at random, against NumPy.

They exercise `separate-patterns`, the ranges that prove bounds, and each way of moving a layout.
"""

import os
import random

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, kernel

from spv2llvm import KernelError
from spv2llvm.cpu.vectorise import moves

COUNT = int(os.environ.get("PATTERN_KERNELS", "40"))
TYPES = {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"}
SHAPES = [(64, 1), (16, 4), (8, 8), (4, 16), (2, 8), (48, 1), (12, 3), (24, 2), (5, 7), (128, 1)]
SIZE = 1 << 13  # of the input, in elements
SMALL = [1, 2, 3, 4, 7, 8, 12, 15, 16, 17, 31, 32, 48, 63, 64]


def expression(rng, depth):
    """In what C and NumPy have in common. All the names are unsigned."""
    if not depth:
        return rng.choice(["x", "x", "l", "l", "i", "y", "g", "n", "k"])
    left, other, small = expression(rng, depth - 1), expression(rng, 0), rng.choice(SMALL)
    forms = [
        f"({left} + {expression(rng, depth - 1)})", f"({left} + {other})", f"({left} - {other})",
        f"({left} + {small})", f"({left} - {small})", f"({left} * {small})", f"({left} * n)",
        f"({left} / {small})", f"({left} % {small})", f"({left} & {small})", f"({left} | {small})",
        f"({left} ^ {small})", f"({left} ^ {other})", f"({left} >> {small % 6})",
        f"({left} << {small % 6})", f"({left} & {(1 << 32) - small:#x})", f"least({left}, {small})",
        f"pick({other} < {small}, {left}, {left} + {small})", f"halved({left} - {small})",
    ]  # fmt: skip
    return rng.choice(forms)


class Case:
    """Each invocation that passes a test reads a few elements, and writes them to its own."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.type, self.count = rng.choice(list(TYPES)), rng.choice([1, 1, 1, 2, 3, 4, 5, 8])
        self.local, self.step = rng.choice(SHAPES), rng.choice([1, 1, 2, 16, 64])
        self.index, self.spacing = expression(rng, rng.randint(1, 3)), rng.choice([1, 1, 2, 3])
        self.index = rng.choice([self.index, f"{self.index} % {SIZE // 2}"])
        relation = rng.choice(["<", "<", ">=", "<=", "==", "!="])
        self.test = rng.choice(["n == n", f"{expression(rng, 1)} {relation} {rng.choice(SMALL)}"])
        self.place = rng.choice(["i", "i", "(i ^ 1)", "(i ^ n)", "(i % 4 * 256 + i / 4)", "i * 2"])
        self.n, self.bounds = rng.choice(SMALL), rng.choice(["error", "error", "robust"])
        barrier = rng.choice(["", "barrier(CLK_LOCAL_MEM_FENCE);"])
        self.source = f"""
        #define least(a, b) min((uint)(a), (uint)(b))
        #define pick(c, a, b) ((c) ? (a) : (b))
        #define halved(a) ((uint)((int)(a) >> 1))
        kernel void k(global {self.type} *out, global const {self.type} *in, uint n) {{
            uint x = get_local_id(0), y = get_local_id(1), g = get_group_id(0);
            uint l = y * get_local_size(0) + x, i = g * {self.local[0] * self.local[1]} + l;
            {barrier}
            #pragma nounroll
            for (uint k = 0; k < {2 * self.step}; k += {self.step}) if ({self.test}) {{
                {self.type} v[{self.count}];
                for (int e = 0; e < {self.count}; e++)
                    v[e] = in[(size_t)(uint)({self.index}) + e * {self.spacing}];
                for (int e = 0; e < {self.count}; e++) out[{self.place} * {self.count} + e] += v[e];
            }}
        }}"""

    def expected(self, given, groups):
        """The output, and whether an invocation reads outside the input."""
        i = np.arange(groups * self.local[0] * self.local[1], dtype=np.uint32)
        g, local = np.divmod(i, np.uint32(self.local[0] * self.local[1]))
        y, x = np.divmod(local, np.uint32(self.local[0]))
        names = {"i": i, "g": g, "l": local, "x": x, "y": y, "n": (i * 0) + self.n}
        names |= {"least": np.minimum, "pick": np.where}
        names["halved"] = lambda a: (a.view(np.int32) >> 1).view(np.uint32)
        out, strays = np.zeros((1200, self.count), given.dtype), False
        for k in (0, self.step):
            names["k"] = (i * 0) + k
            texts = (self.index, self.test, self.place)
            index, test, place = (eval(each.replace("/", "//"), names) for each in texts)
            at = index.astype(np.int64)[test, None] + (np.arange(self.count) * self.spacing)
            out[place[test]] += np.where(at < SIZE, given[at % SIZE], 0).astype(given.dtype)
            strays |= bool((at >= SIZE).any())
        return out, strays


@pytest.mark.parametrize("seed", range(COUNT))
def test_an_index_of_any_shape(seed, monkeypatch):
    case = Case(seed)
    given = np.random.default_rng(seed).integers(0, 256, SIZE * 8, np.uint8).view(TYPES[case.type])
    given, (across, down) = given[:SIZE], case.local
    module = toolchain.bitcode(case.source, "-w")
    for tier in ("hot", case.rng.choice(["quick", "4", "16", "32", "64"])):
        monkeypatch.setenv("SPV2LLVM_TIER", tier)
        made = kernel(module, case.rng.choice(list(TARGETS.values())), bounds=case.bounds)
        for groups in (4, 3)[: case.rng.randint(1, 2)]:
            wanted, strays = case.expected(given, groups)
            out = np.zeros_like(wanted)
            sizes = {"global_size": (groups * across, down), "local_size": case.local}
            if strays and case.bounds == "error":
                with pytest.raises(KernelError, match=r"read .* of argument 1"):
                    made(out, given, case.n, **sizes)
            else:
                made(out, given, case.n, **sizes)
                assert (out == wanted).all(), case.source


def shuffled(plan, values):
    for left, right, mask in plan.shuffles:
        both = [*values[left], *values[right], None]
        values.append([both[at] for at in mask])
    return [values[number] for number in plan.results]


def random_request(rng, is_write):
    lanes, size = rng.choice([(4, 4), (8, 4), (16, 4), (8, 8), (2, 8), (16, 2), (8, 1), (4, 2)])
    count, period, bases = rng.choice([1, 2, 3, 4, 7, 8]), rng.choice([1, 2, 4, 16]), rng.random()
    words = range(count) if is_write else sorted(rng.sample(range(2 * count), count))
    near, far = rng.choice([0, size, count * size, 18]), rng.choice([0, size, count * size, 136])
    spots = [
        (k * (bases < 0.2), ((k % period) * near) + ((k // period) * far)) for k in range(lanes)
    ]
    spots[1:] = [None if bases > 0.8 and rng.random() < 0.4 else each for each in spots[1:]]
    return moves.Request(tuple(spots), tuple(size * w for w in words), size, rng.choice([0, 2]))


def words_of(request, register):
    """The spot of each word of a register, or None."""
    found = [
        (piece.spot[0], piece.spot[1] + (at * request.size)) if piece and at < piece.words else None
        for piece in register.pieces
        for at in range(register.room)
    ]
    return found + ([None] * (request.length - len(found)))


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_gives_each_lane_its_words_and_stays_between_them(seed):
    rng = random.Random(seed)
    for request in [random_request(rng, is_write=False) for _ in range(200)]:
        plan = moves.plan_read(request)
        loaded = [words_of(request, register) for register in plan.registers]
        needed = [(s[0], s[1] + at) for s in request.spots if s for at in request.positions]
        for base, byte in [word for register in loaded for word in register if word]:
            own = [at for each, at in needed if each == base]
            assert min(own) <= byte <= max(own)
        for position, result in zip(request.positions, shuffled(plan, loaded)):
            assert all(not s or w == (s[0], s[1] + position) for s, w in zip(request.spots, result))


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_writes_the_lanes_words_and_no_others(seed):
    rng = random.Random(seed)
    for request in [random_request(rng, is_write=True) for _ in range(200)]:
        plan, padding = moves.plan_write(request), [None] * (request.length - len(request.spots))
        given = [[s and (s[0], s[1] + at) for s in request.spots] for at in request.positions]
        results = shuffled(plan, [[*row, *padding] for row in given])
        stored = [
            pair
            for register, result in zip(plan.registers, results)
            for pair in zip(words_of(request, register), result)
            if pair[0]
        ]
        assert all(place == word for place, word in stored)
        assert {place for place, _ in stored} == {word for row in given for word in row if word}
