"""Random kernels with divergent control flow, each also evaluated by Python.

SPV2LLVM_TEST_SEEDS=first:last chooses the seeds, for a longer run.
"""

import os
import random
import textwrap

import numpy as np
import pytest
from cpu.build import TARGETS, cl, ir, shader

from spv2llvm import KernelError

SEEDS = range(*map(int, os.environ.get("SPV2LLVM_TEST_SEEDS", "0:48").split(":")))
VARIABLES = ("a", "b", "c", "d")
MASK, COLUMNS = (1 << 32) - 1, 8
STORE = f"y[i * {COLUMNS}u + {{}}] = {{}}"

# From the values of the active lanes, and this lane's place among them.
SUBGROUP = {
    "subgroupAdd": lambda values, at: sum(values) & MASK,
    "subgroupExclusiveAdd": lambda values, at: sum(values[:at]) & MASK,
    "subgroupInclusiveMin": lambda values, at: min(values[: at + 1]),
    "subgroupBroadcastFirst": lambda values, at: values[0],
}


class Program:
    """Each method gives a pair: text in the subset that C and GLSL share, and Python."""

    def __init__(self, rng, size, has_goto, has_subgroups):
        self.rng, self.size, self.has_goto, self.has_subgroups = rng, size, has_goto, has_subgroups
        self.loops, self.counters, self.has_barrier = 0, [], False

    def leaf(self):
        constant = self.rng.choice(
            [0, 1, 2, 3, 7, 16, 100, 1 << 31, MASK, self.rng.getrandbits(32)]
        )
        name = self.rng.choice([*VARIABLES, "i", "i", "l", "n", "g", *self.counters, None, None])
        return (name, name) if name else (f"{constant}u", str(constant))

    def value(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.2:
            return self.leaf()
        (a, pa), (b, pb), k = self.value(depth - 1), self.value(depth - 1), rng.randrange(1, 9)
        sign, (test, ptest) = rng.choice("+-*&|^+-"), self.test(0)
        return rng.choice([
            *[(f"({a} {sign} {b})", f"(({pa} {sign} {pb}) & {MASK})")] * 4,
            (f"({a} / ({b} | 1u))", f"({pa} // ({pb} | 1))"),
            (f"({a} % {k}u)", f"({pa} % {k})"),
            (f"({a} >> ({b} & 31u))", f"({pa} >> ({pb} & 31))"),
            (f"min({a}, {b})", f"min({pa}, {pb})"),
            (f"({test} ? {a} : {b})", f"({pa} if {ptest} else {pb})"),
            (f"x[{a} % 1000u]", f"x[{pa} % 1000]"),
            (f"x[i * {k % 4}u + {k}u]", f"x[i * {k % 4} + {k}]"),
            (f"x[(i + {a}) & 511u]", f"x[(i + {pa}) & 511]"),
            (f"x[(999u - i) / {k}u]", f"x[(999 - i) // {k}]"),
            (f"own[{a} & 3u]", f"own[{pa} & 3]"),
        ])  # fmt: skip

    def test(self, depth=1):
        rng = self.rng
        (a, pa), (b, pb), k = self.value(depth), self.value(depth), rng.randrange(2, 6)
        return rng.choice([
            (f"({a} < {b})", f"({pa} < {pb})"),
            (f"(({a} ^ {b}) % {k}u != 0u)", f"(({pa} ^ {pb}) % {k} != 0)"),
            (f"({a} % {k}u == 1u || {b} < 9u)", f"({pa} % {k} == 1 or {pb} < 9)"),
        ])  # fmt: skip

    def block(self, depth):
        parts = [self.statement(depth) for _ in range(self.rng.randrange(1, 4))]
        code, python = ("\n".join(column) for column in zip(*parts))
        return "{\n" + code + "\n}", textwrap.indent(python, " ")

    def loop(self, depth):
        self.loops += 1
        j, (count, pcount) = f"j{self.loops}", self.value(1)
        self.counters.append(j)
        (body, pbody), (test, ptest) = self.block(depth - 1), self.leaf()
        self.counters.pop()
        if self.has_goto and self.rng.random() < 0.3 and test != j:  # a second way in
            name = self.rng.choice(VARIABLES)
            return (
                f"{{ uint {j} = 0u, e{j} = {count} % 5u; if ({test} & 1u) goto in{j};\n"
                f"for (; {j} < e{j}; {j}++) {{ {name} += 5u; in{j}: {body} }} }}",
                f"jumps{j} = {ptest} & 1\nfor {j} in range(max({pcount} % 5, jumps{j})):\n"
                f" if {j} or not jumps{j}: {name} = ({name} + 5) & {MASK}\n{pbody}",
            )
        return (
            f"for (uint {j} = 0u, e{j} = {count} % 5u; {j} < e{j}; {j}++) {body}",
            f"for {j} in range({pcount} % 5):\n{pbody}",
        )

    def statement(self, depth):
        rng, (value, pvalue), (test, ptest) = self.rng, self.value(), self.test()
        kind = rng.choice(["if", "if", "loop", "loop", "switch", "", ""]) if depth else ""
        if kind == "loop":
            return self.loop(depth)
        if not kind and self.has_subgroups and rng.random() < 0.3:
            return self.across_lanes(value, pvalue)
        if kind:
            (yes, pyes), (no, pno) = self.block(depth - 1), self.block(depth - 1)
            # Which lanes meet in a case that falls through is not defined.
            if kind == "if" or "break" in yes + no or "subgroup" in yes + no:
                return f"if {test} {yes} else {no}", f"if {ptest}:\n{pyes}\nelse:\n{pno}"
            self.loops += 1
            s = f"s{self.loops}"
            return (
                f"switch ({value} % 4u) {{ case 0u: case 3u: {yes} case 1u: {no} }}",
                f"{s} = {pvalue} % 4\nif {s} in (0, 3):\n{pyes}\nif {s} != 2:\n{pno}",
            )
        name, (at, pat) = rng.choice(VARIABLES), self.value(1)
        leaving = ["break", "continue"] * bool(self.counters) + ["return"] * (not self.has_barrier)
        return rng.choice([
            *[(f"{name} += {value};", f"{name} = ({name} + {pvalue}) & {MASK}")] * 3,
            *[(f"{name} = {value};", f"{name} = {pvalue}")] * 2,
            (f"own[{at} & 3u] = {value};", f"own[{pat} & 3] = {pvalue}"),
            (STORE.format(f"4u + ({at} & 3u)", value) + ";", f"y[4 + ({pat} & 3)] = {pvalue}"),
            *((f"if {test} {word};", f"if {ptest}: {word}") for word in leaving),
        ])  # fmt: skip

    def across_lanes(self, value, pvalue):
        """Python yields where it is in time: each loop around it with its turn, then itself."""
        self.loops += 1
        name, operation = self.rng.choice(VARIABLES), self.rng.choice(list(SUBGROUP))
        when = "".join(f"{j[1:]}, {j}, " for j in self.counters) + f"{self.loops},"
        return (
            f"{name} ^= {operation}({value});",
            f"{name} ^= yield ({when}), {operation!r}, {pvalue}",
        )

    def exchange(self):
        """Through local memory, in a loop that the whole work-group takes."""
        name, (at, pat), (body, pbody) = self.rng.choice(VARIABLES), self.value(1), self.block(2)
        return (
            f"for (uint t = 0u; t < g % 3u; t++) {{ {body} shared_[l] = a ^ c; BARRIER;\n"
            f"{name} = shared_[{at} % {self.size}u]; BARRIER; }}",
            f"for t in range(g % 3):\n{pbody}\n shared[l] = a ^ c\n yield\n"
            f" {name} = shared[{pat} % {self.size}]\n yield",
        )

    def whole(self):
        self.has_barrier, parts = self.rng.random() < 0.4, []
        for _ in range(3):
            exchanges = self.has_barrier and self.rng.random() < 0.6
            parts.append(self.exchange() if exchanges else self.statement(3))
        code, python = ("\n".join(column) for column in zip(*parts))
        results = "".join(STORE.format(f"{at}u", v) + ";" for at, v in enumerate(VARIABLES))
        return (
            "uint a = x[i], b = i, c = n, d = 0u, own[4];"
            f"own[0] = 1u; own[1] = i; own[2] = a; own[3] = n;\n{code}\n{results}",
            "def run(x, y, shared, n, i, l, g):\n a, b, c, d = x[i], i, n, 0\n own = [1, i, a, n]\n"
            f"{textwrap.indent(python, ' ')}\n y[:4] = a, b, c, d\n yield",
        )


def to_the_next_barrier(lanes):
    """Runs a subgroup, the earliest operation first. Gives the lanes that have not ended."""
    replies, waiting = dict.fromkeys(lanes), dict.fromkeys(lanes)
    while replies:
        for lane, reply in replies.items():
            try:
                waiting[lane] = lane.send(reply)
            except StopIteration:
                del waiting[lane]
        now = min((request[0] for request in waiting.values() if request), default=None)
        active = [lane for lane, request in waiting.items() if request and request[0] == now]
        values = [waiting[lane][2] for lane in active]
        replies = {lane: SUBGROUP[waiting[lane][1]](values, at) for at, lane in enumerate(active)}
    return list(waiting)


def evaluate(python, x, n, size, groups, width):
    scope, y = {}, [[0] * COLUMNS for _ in range(size * groups)]
    exec(python, scope)
    for g in range(groups):
        shared, ids = [0] * size, range(g * size, (g + 1) * size)
        running = [scope["run"](x, y[i], shared, n, i, i % size, g) for i in ids]
        subgroups = [running[at : at + width] for at in range(0, size, width)]
        while any(subgroups):
            subgroups = [to_the_next_barrier(lanes) for lanes in subgroups]
    return y


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel(seed):
    rng = random.Random(seed)
    form, size, n = (
        ("spirv", "ir", "glsl", "subgroups")[seed % 4],
        rng.choice([1, 5, 16, 40, 64]),
        rng.randrange(9),
    )
    code, python = Program(
        rng, size, has_goto=form in ("spirv", "ir"), has_subgroups=form == "subgroups"
    ).whole()
    x = np.random.default_rng(seed).integers(0, rng.choice([8, 1 << 32]), 1000, np.uint32)
    y, targets = np.zeros((3 * size, COLUMNS), np.uint32), list(TARGETS.values())
    options = {
        "subgroup_size": rng.choice([None, 4, 8, 16]),
        "bounds": rng.choice(["error", "error", "robust", "off"]),
        "target": targets[seed // 4 % len(targets)],
    }
    if form in ("glsl", "subgroups"):
        source = f"""#extension GL_KHR_shader_subgroup_arithmetic : require
            #extension GL_KHR_shader_subgroup_ballot : require
            layout(local_size_x = {size}) in; shared uint shared_[{size}];
            layout(binding = 0) buffer X {{ uint x[]; }};
            layout(binding = 1) buffer Y {{ uint y[]; }};
            layout(push_constant) uniform P {{ uint n; }};
            void main() {{ uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;
            uint g = gl_WorkGroupID.x; {code.replace("BARRIER", "barrier()")} }}"""
        k = shader(source, **options)
        k(bindings={"x": x, "y": y}, push_constants={"n": n}, groups=3)
    else:
        source = f"""kernel void k(global uint *x, global uint *y, uint n) {{
            local uint shared_[{size}];
            uint i = get_global_id(0), l = get_local_id(0), g = get_group_id(0);
            {code.replace("BARRIER", "barrier(CLK_LOCAL_MEM_FENCE)")} }}"""
        # llvm-spirv refuses some of what the optimiser makes, such as integers of odd widths.
        k = cl(source, "-O0", **options) if form == "spirv" else ir(source, **options)
        k(x, y, n, global_size=3 * size, local_size=size)
    assert y.tolist() == evaluate(python, x.tolist(), n, size, 3, k.subgroup_size), source


ELEMENTS = {
    "uchar": 1, "ushort": 2, "uint": 4, "ulong": 8, "uchar4": 4, "ushort2": 4, "uint2": 8,
    "uint4": 16,
}  # fmt: skip
# In the subset that C and NumPy share, on signed integers that are not negative where they divide.
INDICES = [
    "A * x + B * y + C", "y * w + x + C", "y * w + x / 2 + C", "x * h + y", "C + 9 * y",
    "(y * w + x + 40) % 37", "min(max(y + A, 0), h - 1) * w + min(max(x + C, 0), w - 1)",
    "w - x + C", "(x ^ 1) + y * w", "(x & 7) + C", "n * x + y",
]  # fmt: skip
GUARDS = ["x >= 0", "x < w - 3", "(x > 1) & (y > 0)", "(x + y) % 3 != 0", "x == n", "y != 1"]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_accesses_in_two_dimensions(seed):
    rng, targets = random.Random(seed), list(TARGETS.values())
    w, h, n = rng.choice([1, 3, 8, 16, 21, 64, 130]), rng.choice([1, 4, 7]), rng.randrange(4)
    type, guard, bounds = (
        rng.choice(list(ELEMENTS)),
        rng.choice(GUARDS),
        rng.choice(["error", "robust"]),
    )
    steps = [rng.randrange(-2, 5) for _ in range(3)]
    first = rng.choice(INDICES).translate({ord(k): f"({v})" for k, v in zip("ABC", steps)})
    reads = [first, f"{first} + {rng.randrange(1, 4)}"][: rng.randrange(1, 3)]
    write = rng.choice(["y * w + x", "x * h + y", "3 * (y * w + x) + 1", "y * w + w - 1 - x"])
    index_type, barrier = rng.choice(["int", "long"]), rng.choice(["", "barrier(0);"])
    source = f"""#define min(a, b) __builtin_elementwise_min(a, (T)(b))
        #define max(a, b) __builtin_elementwise_max(a, (T)(b))
        typedef {index_type} T;
        kernel void k(global {type} *to, global {type} *from, T w, T h, T n) {{
        T x = get_global_id(0), y = get_global_id(1); {barrier}
        if ({guard}) to[{write}] = {" ^ ".join(f"from[{each}]" for each in reads)}; }}"""
    (y, x), size = np.indices((h, w)), ELEMENTS[type]
    scope = {"x": x, "y": y, "w": w, "h": h, "n": n, "min": np.minimum, "max": np.maximum}
    active = eval(guard, scope)
    *places, target = (eval(each.replace("/", "//"), scope)[active] for each in (*reads, write))
    count = max(np.max(places, initial=0) + rng.choice([1, 1, 1, 0, -5]), 1)
    given = np.random.default_rng(seed).integers(0, 256, (count, size), np.uint8)
    found, expected = np.zeros((2, 3 * w * h, size), np.uint8)
    inside = [(at >= 0) & (at < count) for at in places]
    for at, is_inside in zip(places, inside):
        expected[target] ^= given[at * is_inside] * is_inside[:, None]
    k = ir(source, bounds=bounds, target=targets[seed % len(targets)])
    shape = {"global_size": (w, h), "local_size": rng.choice([None, (w, 1), (8, 4)])}
    if bounds == "error" and not np.all(inside):
        with pytest.raises(KernelError, match=r"read .* of argument 1"):
            k(found, given, w, h, n, **shape)
    else:
        k(found, given, w, h, n, **shape)
        assert (found == expected).all(), source
