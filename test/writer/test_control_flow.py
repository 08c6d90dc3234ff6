"""Blocks, phis, and the structure that a shader needs."""

import random

import numpy as np
import pytest
import toolchain
import writer_harness as harness
from writer_harness import FLAVOURS, agree, random_rows

import spv2llvm
from spv2llvm import sources, translate
from spv2llvm.ir import constants, op
from spv2llvm.ir.native import verifier
from spv2llvm.ir.text import parser
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.verify import verify_loop_form


def random_graph(rng, name):
    """A function that hashes its path through a graph, which may be irreducible.

    Each block has a way out for when the fuel is spent, unless its edges all go forwards.
    """
    count = rng.randint(2, 9)
    edges = {}
    for at in range(count):
        targets = [
            rng.randint(at + 1, count) if rng.random() < 0.7 else rng.randrange(count)
            for _ in range(rng.choice((1, 2, 2, 2, 3, 4)))
        ]
        if min(targets) <= at:
            targets.insert(0, rng.randint(at + 1, count))
        edges[at] = targets
    returns = {at for at in range(1, count) if rng.random() < 0.1} | {count}
    lines = [f"define internal i32 @{name}(i32 %x) {{", "entry: br label %b0"]
    for at in rng.sample(range(count + 1), count + 1):
        sources = [s for s in edges if s not in returns for target in edges[s] if target == at]
        lines.append(f"b{at}:")
        for value, start in (("hash", "%x"), ("fuel", "24")):
            incoming = [f"[%{value}{s}, %b{s}]" for s in sources] + [f"[{start}, %entry]"] * (
                not at
            )
            made = f"phi i32 {', '.join(incoming)}" if incoming else "add i32 0, 0"
            lines.append(f"%{value}.in{at} = {made}")
        lines += [
            f"%mixed{at} = mul i32 %hash.in{at}, 1664525",
            f"%hash{at} = add i32 %mixed{at}, {rng.getrandbits(31)}",
            f"%fuel{at} = sub i32 %fuel.in{at}, 1",
        ]
        if at in returns:
            lines.append(f"ret i32 %hash{at}")
            continue
        first, *rest = edges[at]
        cases = " ".join(f"i32 {n}, label %b{target}" for n, target in enumerate(rest, 1))
        lines += [
            f"%top{at} = lshr i32 %hash{at}, 20",
            f"%any{at} = urem i32 %top{at}, {len(rest) + 1}",
            f"%spent{at} = icmp slt i32 %fuel{at}, 0",
            f"%way{at} = select i1 %spent{at}, i32 0, i32 %any{at}",
            f"%zero{at} = icmp eq i32 %way{at}, 0",
            f"switch i32 %way{at}, label %b{first} [{cases}]"
            if len(rest) > 1
            else f"br i1 %zero{at}, label %b{first}, label %b{rest[0]}"
            if rest
            else f"br label %b{first}",
        ]
    return "\n".join([*lines, "}"])


@pytest.mark.parametrize(
    ("seed", "flavour"), [*((seed, "shader") for seed in range(12)), (12, "kernel")]
)
def test_random_graphs(seed, flavour):
    rng, count = random.Random(seed), 8
    calls = [
        f"""%r{at} = call i32 @graph{at}(i32 %x)
        %p{at} = getelementptr i32, PTR %out, i32 {at}
        store i32 %r{at}, PTR %p{at}"""
        for at in range(count)
    ]
    ir = [random_graph(rng, f"graph{at}") for at in range(count)]
    ir += ["define internal void @row(PTR %in, PTR %out) {", "%x = load i32, PTR %in", *calls]
    agree("\n".join([*ir, "ret void }"]), random_rows(64, 4), 4 * count, flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_repeated_edges_late_dominators_and_late_variables(flavour):
    ir = """define internal void @row(PTR %in, PTR %out) {
      %x = load i32, PTR %in
      %n = and i32 %x, 3
      br label %first
    last:
      %r = phi i32 [%v, %middle], [%v, %middle], [7, %first], [7, %first]
      store i32 %r, PTR %out
      ret void
    middle:
      %slot = alloca i32
      store i32 %twice, ptr %slot
      %v = load i32, ptr %slot
      %odd = trunc i32 %x to i1
      br i1 %odd, label %last, label %last
    first:
      %twice = shl i32 %x, 1
      switch i32 %n, label %middle [i32 0, label %last  i32 1, label %last]
    }"""
    agree(ir, random_rows(), flavour=flavour)


def test_invocations_rejoin_where_their_paths_do():
    """Two ways lead into `shared`, so copying that block would split its subgroup in two."""
    ir = """
    declare i32 @__spirv_GroupNonUniformIAdd(i32, i32, i32) convergent
    define internal void @row(PTR %in, PTR %out) {
      %x = load i32, PTR %in
      %low = icmp ult i32 %x, 2
      br i1 %low, label %shared, label %test
    test:
      %high = icmp ugt i32 %x, 6
      br i1 %high, label %shared, label %end
    shared:
      %sum = call i32 @__spirv_GroupNonUniformIAdd(i32 3, i32 0, i32 %x)
      br label %end
    end:
      %r = phi i32 [%sum, %shared], [-1, %test]
      store i32 %r, PTR %out
      ret void
    }"""
    text = harness.module(ir, "shader", 4, 4).replace("i32 17, i32 1,", "i32 17, i32 4,")
    values, out = np.array([1, 4, 9, 20], np.int32), np.zeros(4, np.int32)
    kernel = spv2llvm.jit(harness.write(text), subgroup_size=4)
    kernel(bindings={(0, 0): values, (0, 1): out}, groups=(1, 1, 1))
    assert out.tolist() == [30, -1, 30, 30]


def test_cases_that_fall_through_share_their_phis():
    """With a phi for each case where the switch ends, the output grows as their square."""

    def translated(count):
        cases = "".join(f"case {at}: x = x * 3 + data[{at % 7 + 1}];" for at in range(count))
        source = f"""layout(binding = 0) buffer B {{ uint data[8]; }};
        void main() {{ uint x = data[0]; switch (x) {{ {cases} }} data[0] = x; }}"""
        return harness.write(harness.optimised(str(spv2llvm.to_llvm(toolchain.glsl(source)))))

    small, large = translated(20), translated(200)
    assert len(large) < 11 * len(small)
    data, expected = np.arange(8, dtype=np.uint32) + 5, 5
    for at in range(5, 20):
        expected = (expected * 3 + at % 7 + 6) % 2**32
    spv2llvm.jit(small)(bindings={(0, 0): data}, groups=1)
    assert data[0] == expected


def test_the_results_of_many_loops_live_across_the_later_ones():
    count, lines = 24, ["define internal void @row(PTR %in, PTR %out) {", "%x = load i32, PTR %in"]
    for at in range(count):
        lines += [
            f"br label %before{at}\nbefore{at}: br label %loop{at}",
            f"loop{at}: %old{at} = phi i32 [%x, %before{at}], [%new{at}, %loop{at}]",
            f"%new{at} = lshr i32 %old{at}, {at % 5 + 1}",
            f"%more{at} = icmp ugt i32 %new{at}, {1 << at}",
            f"br i1 %more{at}, label %loop{at}, label %after{at}\nafter{at}:",
        ]
    for at in range(count):
        lines += [
            f"%p{at} = getelementptr i32, PTR %out, i32 {at}",
            f"store i32 %new{at}, PTR %p{at}",
        ]
    agree("\n".join([*lines, "ret void }"]), random_rows(), 4 * count, "shader")


@pytest.mark.parametrize("seed", range(10))
def test_a_variable_that_is_stored_once_before_its_loads_needs_no_phi(seed):
    """Left in a cycle of phis, its value would seem to escape from loops that only carry it."""
    rng, blocks, variables = random.Random(seed), 24, range(4)
    lines = ["define void @f(i1 %c, ptr %out) {"]
    lines += [f"%v{at} = alloca i32\nstore i32 {at}, ptr %v{at}" for at in variables]
    lines.append("br label %b0")
    for at in range(blocks):
        lines.append(f"b{at}: br i1 %c, label %b{at + 1}, label %b{rng.randint(0, blocks)}")
    lines.append(f"b{blocks}:")
    lines += [f"%x{at} = load i32, ptr %v{at}\nstore i32 %x{at}, ptr %out" for at in variables]
    function = translate.parse(sources.load("\n".join([*lines, "ret void }"]))).functions[0]
    ssa.promote(function, ssa.promotable(function), constants.Undef)
    stored = [inst.operands[0].known for inst in function.each() if inst.opcode is op.STORE]
    assert stored == list(variables)
    assert not any(block.phis for block in function.blocks)


def test_loop_form_grows_in_step_with_a_loop_that_has_many_exits():
    """Each exit passes on a value of its own, which needs no phi at the other exits."""
    count = 40
    steps = "".join(
        f"b{at}:\n%v{at} = add i32 %i, {at}\n%c{at} = icmp eq i32 %v{at}, %n\n"
        f"br i1 %c{at}, label %end, label %b{at + 1}\n"
        for at in range(count)
    )
    incoming = ", ".join(f"[%v{at}, %b{at}]" for at in range(count))
    text = (
        "define i32 @f(i32 %n) {\nstart:\nbr label %loop\n"
        f"loop:\n%i = phi i32 [0, %start], [%next, %b{count}]\nbr label %b0\n{steps}"
        f"b{count}:\n%next = add i32 %i, 100\nbr label %loop\n"
        f"end:\n%found = phi i32 {incoming}\nret i32 %found\n}}"
    )
    (function,) = parser.parse(verifier.canonical(text)).functions
    loop_form.normalise(function)
    verify_loop_form(function)
    assert sum(len(block.phis) for block in function.blocks) == count + 2
