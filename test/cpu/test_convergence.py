"""Which invocations run an operation together, whatever the optimiser has made of the loops."""

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, cl, ir, kernel, shader

import spv2llvm
from spv2llvm import KernelError

SUBGROUPS = "".join(
    f"#extension GL_KHR_shader_subgroup_{name} : require\n"
    for name in ("basic", "ballot", "arithmetic")
)


@pytest.mark.parametrize("target", TARGETS)
def test_a_subgroup_barrier_orders_the_arms_of_opposite_tests(target):
    k = shader(
        f"""{SUBGROUPS} layout(local_size_x = 8) in;
        layout(binding = 0) buffer B {{ uint y[8]; }}; shared uint s[8];
        void main() {{
            uint i = gl_SubgroupInvocationID;
            if (i >= 2) s[i] = i * i;
            subgroupBarrier();
            if (i < 2) y[i] = s[7 - i];
        }}""",
        target=TARGETS[target],
    )
    y = np.zeros(8, np.uint32)
    k(bindings={(0, 0): y}, groups=1)
    assert y.tolist() == [49, 36, 0, 0, 0, 0, 0, 0]


WATERFALL = f"""{SUBGROUPS} layout(local_size_x = 8) in;
    layout(binding = 0) buffer B {{ int keys[8], counts[8], sums[8]; }};
    void main() {{
        uint i = gl_LocalInvocationIndex;
        int key = keys[i], count;
        for (;;) if (key == subgroupBroadcastFirst(key)) {{ count = subgroupAdd(1); break; }}
        counts[i] = count;
        sums[i] = subgroupInclusiveAdd(key);
    }}"""


@pytest.mark.parametrize("rewritten", [False, True])
def test_all_lanes_are_back_after_a_waterfall_loop(rewritten):
    module, keys = toolchain.glsl(WATERFALL), [4, 9, 4, 1, 9, 4, 0, 1]
    data = np.array([keys, [0] * 8, [0] * 8], np.int32)
    module = spv2llvm.to_spirv(spv2llvm.to_llvm(module)) if rewritten else module
    kernel(module)(bindings={(0, 0): data}, groups=1)
    assert data[1].tolist() == [keys.count(key) for key in keys]
    assert data[2].tolist() == np.cumsum(keys).tolist()


def test_the_last_iteration_of_a_flagged_loop_stays_in_it():
    """The optimiser would move the sum out of the loop, where all lanes would make it at once."""
    k = cl(
        """kernel void k(global int *y) {
            int i = get_local_id(0);
            for (int turn = 0, done = 0; !done; turn++)
                if (i % 3 == turn) { y[i] = sub_group_non_uniform_reduce_add(i); done = 1; }
        }""",
        "-O0",
    )
    y = np.zeros(8, np.int32)
    k(y, global_size=8, local_size=8)
    assert y.tolist() == [sum(range(i % 3, 8, 3)) for i in range(8)]


NESTED = """kernel void k(global int *y) {
    local int shared[64];
    int i = get_local_id(0), n = get_local_size(0), x = 3 * i, steps = 0, rounds = 0, total;
    for (;;) {
        do { x = (x * 13 + 7) & 63; steps++; } while (x > 20);
        SUM
        x = (total + 3 * i) & 63;
        if (++rounds == 3 + (total < 0)) break;
    }
    y[2 * i] = total; y[2 * i + 1] = steps;
}"""
SUMS = {
    "subgroup": "total = sub_group_reduce_add(x);",
    "barrier": """shared[i] = x; barrier(1); total = 0;
        for (int j = 0; j < n; j++) total += shared[j];
        barrier(1);""",
}


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
@pytest.mark.parametrize("kind, size", [("subgroup", 8), ("barrier", 8), ("barrier", 64)])
def test_lanes_wait_after_an_inner_loop_that_shares_its_header(kind, size, level):
    xs, steps = [3 * i for i in range(size)], [0] * size
    for _ in range(3):
        for i in range(size):
            while True:
                xs[i], steps[i] = (xs[i] * 13 + 7) & 63, steps[i] + 1
                if xs[i] <= 20:
                    break
        total = sum(xs)
        xs = [(total + 3 * i) & 63 for i in range(size)]
    y = np.zeros((size, 2), np.int32)
    ir(NESTED.replace("SUM", SUMS[kind]), level)(y, global_size=size, local_size=size, timeout=20)
    assert y.tolist() == [[total, count] for count in steps]


def test_a_continue_does_not_make_lanes_wait_for_a_non_uniform_operation():
    k = ir("""kernel void k(global int *y, int n) {
        int i = get_local_id(0);
        for (int j = 0; j < n; j++) {
            if ((i + j) % 3) continue;
            y[i] += sub_group_non_uniform_reduce_add(1);
        }
    }""")
    y = np.zeros(8, np.int32)
    k(y, 4, global_size=8, local_size=8)
    present = [[(i + j) % 3 == 0 for i in range(8)] for j in range(4)]
    assert y.tolist() == [sum(sum(row) for row in present if row[i]) for i in range(8)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "body",
    [
        "if (i >= n) FAIL y[i] = 1;",
        "if (i < n) { y[i] = 1; return; } FAIL",
        "if (y[i] == 0 && i < n) y[i] = 1; else FAIL",
        "barrier(1); if (i >= n) FAIL barrier(1); y[i] = 1;",
        "for (int j = 0; j < 3; j++) { if (i + j == n + 2) FAIL barrier(1); } y[i] = 1;",
    ],
)
def test_a_trap_is_reported_when_the_other_lanes_return(body, target, capsys):
    body = body.replace("FAIL", '{ printf("%d\\n", i); __builtin_trap(); }')
    source = f"kernel void k(global int *y, int n) {{ int i = get_global_id(0); {body} }}"
    k, y = ir(source, target=TARGETS[target]), np.zeros(8, np.int32)
    k(y, 8, global_size=8, local_size=8)
    assert (y == 1).all()
    with pytest.raises(KernelError, match=r"invocation \(7, 0, 0\) executed llvm.trap"):
        k(y * 0, 7, global_size=8, local_size=8)
    assert capsys.readouterr().out == "7\n"


def test_an_endless_loop_is_not_lost_when_the_other_lanes_return():
    k = ir("""kernel void k(volatile global int *y) {
        int i = get_global_id(0);
        if (i < 7) { y[i] = 1; return; }
        for (;;) y[i] = 2;
    }""")
    y = np.zeros(8, np.int32)
    with pytest.raises(KernelError, match="timeout"):
        k(y, global_size=8, timeout=0.05)
    assert y[7] == 2


POLLS = [
    "atomic_or(y, 0)",
    "atomic_add(y, 0)",
    "atomic_max(y, 0)",
    "atomic_cmpxchg(y, -1, 0)",
    "*y",
]


@pytest.mark.parametrize("poll", POLLS)
@pytest.mark.parametrize("local", [(1, 1), (2, 1), (4, 3)])
def test_a_group_may_wait_for_an_earlier_one(poll, local):
    k = cl(f"""kernel void k(volatile global int *y) {{
        int group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
        if (get_local_linear_id() != get_local_size(0) * get_local_size(1) - 1) return;
        while ({poll} != group);
        y[2 + group] = y[1]++;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_inc(y);
    }}""")
    y = np.zeros(2 + 40, np.int32)
    k(y, global_size=(10 * local[0], 4 * local[1]), local_size=local, timeout=20)
    assert y.tolist() == [40, 40, *range(40)]


def test_a_subgroup_shares_a_lock_that_is_released_inside_its_loop():
    k = shader(f"""{SUBGROUPS} layout(local_size_x = 32) in;
        layout(binding = 0) coherent buffer B {{ uint lock, total; }};
        void main() {{
            uint own = subgroupInclusiveAdd(1);
            for (bool done = false; !done;)
                if (atomicExchange(lock, 1) == 0) {{
                    total += own; memoryBarrier(); atomicExchange(lock, 0); done = true;
                }}
        }}""")
    y = np.zeros(2, np.uint32)
    k(bindings={(0, 0): y}, groups=3, timeout=20)
    assert y.tolist() == [0, 3 * sum(range(33))]
