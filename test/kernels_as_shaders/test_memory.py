"""Pointers, arguments and variables of a kernel that has become a shader."""

import numpy as np
import pytest
import toolchain
from kernels_as_shaders.harness import Local, both, shader

import spv2llvm

LEVELS = pytest.mark.parametrize("level", ["-O0", "-O2"])


@LEVELS
def test_a_pointer_is_chosen_among_all_kinds_of_memory(level):
    source = """
    constant int primes[] = {2, 3, 5, 7};
    constant int *constant ends[] = {primes, primes + 3};
    int at(int *p, int i) { return p[i]; }
    kernel void k(global int *out, global int *x, local int *tile) {
      int i = get_global_id(0), own[4] = {i, -i, 2 * i, 9};
      tile[i] = 100 + i;
      barrier(CLK_LOCAL_MEM_FENCE);
      int *all[] = {own, tile + 4, x + 1};
      int *p = all[i % 3];
      int kind = (to_local(p) != 0) + 2 * (to_global(p) != 0);
      out[i] = at(p, i & 3) * 100 + *ends[i & 1] * 10 + kind;
    }"""
    x = np.arange(50, 58, dtype=np.int32)
    out, _ = both(shader(source, level), np.zeros(8, np.int32), x, Local(32), local=(8,))
    values = [[[i, -i, 2 * i, 9], range(104, 108), x[1:]][i % 3][i & 3] for i in range(8)]
    assert out.tolist() == [v * 100 + [2, 7][i & 1] * 10 + i % 3 for i, v in enumerate(values)]


@LEVELS
@pytest.mark.parametrize("triple", ["spir", "spir64"])
def test_pointers_are_compared_subtracted_and_rounded(level, triple):
    source = """kernel void k(global int *x, int n) {
      int total = 0;
      for (global int *p = x + n - 1; p >= x; p--) total = total * 2 + *p;
      global int *aligned = (global int *)(((uintptr_t)(x + 1) + 15) & ~(uintptr_t)15);
      *aligned = total;
      x[0] = aligned - x;
    }"""
    (x,) = both(shader(source, level, "-target", triple), np.int32([1, 2, 3, 0, 0]), np.int32(3))
    assert x.tolist() == [4, 2, 3, 0, 17]


@LEVELS
def test_structs_and_narrow_numbers_by_value(level):
    source = """
    typedef struct { char tag; short rows[3]; float scale; } Shape;
    kernel void k(global float *out, char a, ushort b, Shape shape, float8 v, long big) {
      int i = get_global_id(0);
      shape.rows[0] += a;
      out[i] = shape.rows[i] * shape.scale + shape.tag + b + v[i + 5] + (big >> 40);
    }"""
    pushed = [
        *(np.int8(-3), np.int8(0), np.uint16(40000)),
        *(np.int8(1), np.int8(0), *np.int16([10, 20, 30]), np.float32(0.5)),
        *np.zeros(4, np.int32),
        *np.arange(8, dtype=np.float32),
        np.int64(3 << 40),
    ]
    (out,) = both(shader(source, level), np.zeros(3, np.float32), *pushed, local=(3,))
    assert out.tolist() == [40012.5, 40020, 40026]


@pytest.mark.parametrize("seed", range(6))
def test_accesses_of_any_width_and_alignment_move_the_right_bytes(seed):
    """Each invocation has 128 bytes of a buffer, of local memory and of a private array."""
    rng = np.random.default_rng(seed)
    sizes = {
        "uchar": 1,
        "ushort": 2,
        "uint": 4,
        "ulong": 8,
        "uchar4": 4,
        "ushort8": 16,
        "uint8": 32,
    }
    memories = {"global": "own", "local": "tile[i]", "private": "mine"}
    data = rng.integers(0, 256, (4, 128), np.uint8)
    model, lines = {name: data.copy() for name in memories}, []
    for _ in range(14):
        type, places = str(rng.choice(list(sizes))), []
        size, step = sizes[type], int(rng.choice([1, sizes[type]]))
        for space in rng.choice(list(memories), 2):
            first = int(rng.integers(0, (128 - size) // step - 2)) * step if size < 32 else 0
            kind = f"{space} struct {'__attribute__((packed))' * (step == 1)} {{ {type} v; }}"
            places.append(
                (space, first, f"(({kind} *)({memories[space]} + {first} + i * {step}))->v")
            )
        (target, to, left), (source, start, right) = places
        lines.append(f"{left} = {right};")
        for i in range(4):
            moved = model[source][i, start + i * step :][:size].copy()
            model[target][i, to + i * step :][:size] = moved
    text = f"""kernel void k(global uchar *x) {{
      int i = get_global_id(0);
      global uchar *own = x + 128 * i;
      local uchar tile[4][128] __attribute__((aligned(32)));
      uchar mine[128] __attribute__((aligned(32)));
      for (int j = 0; j < 128; j++) mine[j] = tile[i][j] = own[j];
      {" ".join(lines)}
      for (int j = 0; j < 128; j++) own[j] ^= mine[j] + 3 * tile[i][j];
    }}"""
    (found,) = both(shader(text, "-O1", "-fno-strict-aliasing"), data, local=(4,))
    np.testing.assert_array_equal(found, model["global"] ^ (model["private"] + 3 * model["local"]))


def test_a_written_program_scope_variable_starts_from_a_buffer_of_zeros():
    source = """
    global int next = 5;
    global short seen[3] = {7, 8, 9};
    kernel void k(global int *out) {
      out[atomic_inc(&next) - 5] = seen[2];
      if (get_global_id(0) == 0) seen[0]++, out[7] = seen[0];
    }"""
    kernel = spv2llvm.jit(shader(source), spec_constants={0: 2})
    out, state = np.zeros(8, np.int32), {name: np.zeros(8, np.uint8) for name in ("next", "seen")}
    for _ in range(2):
        kernel(bindings={(0, 0): out, (1, 0): state["next"], (1, 1): state["seen"]}, groups=1)
    assert out.tolist() == [9, 9, 9, 9, 0, 0, 0, 9]


def test_atomics_on_floats_and_in_local_memory():
    source = """kernel void k(global atomic_float *sum, global int *most) {
      local int own;
      int i = get_local_id(0);
      if (i == 0) own = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      atomic_max(&own, i * 7 % 16);
      atomic_fetch_add_explicit(sum, 0.25f * i, memory_order_relaxed, memory_scope_device);
      barrier(CLK_LOCAL_MEM_FENCE);
      if (i == 0) atomic_add(most, own);
    }"""
    module = shader(source)
    total, most = both(module, np.float32([1]), np.int32([0]), groups=(3,), local=(16,))
    assert (total[0], most[0]) == (91, 45)
    assert spv2llvm.info(module).extensions == [
        "SPV_KHR_float_controls",
        "SPV_KHR_storage_buffer_storage_class",
    ]


def test_only_the_features_that_the_kernel_needs():
    source = """kernel void k(global float *y, global const half *x, int width, char shift) {
      size_t i = get_global_id(0), row = i / width;
      for (size_t j = 0; j < min(i, (size_t)4); j++) y[i] += pow(vload_half(row + j, x), shift + i);
    }"""
    needed = {"Shader", "StorageBuffer16BitAccess", "SignedZeroInfNanPreserve"}
    source = source.replace("shift + i", "(float)shift + i")
    assert set(spv2llvm.info(shader(source)).capabilities) == needed
    bare = shader(source, extensions=["all", "-SPV_KHR_float_controls"])
    assert "SignedZeroInfNanPreserve" not in spv2llvm.info(bare).capabilities


def test_kernels_with_and_without_a_required_size_share_a_module():
    source = """
    kernel void k(global int *x) { x[get_local_id(0)] = get_local_size(0); }
    __attribute__((reqd_work_group_size(2, 1, 1))) kernel void fixed(global int *x) { k(x + 1); }"""
    module, x = shader(source), np.zeros(4, np.int32)
    spv2llvm.jit(module, "k", {0: 4})(bindings={(0, 0): x}, groups=1)
    spv2llvm.jit(module, "fixed", {0: 4})(bindings={(0, 0): x}, groups=1)
    assert x.tolist() == [4, 2, 2, 4]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ('printf("%d", 1);', "printf has no form"),
        ("*(global int *)*x = 1;", "an address that the host has given"),
        ("*(global ulong *global *)x = x;", "cannot keep a pointer in a buffer"),
        ("long other(void); *x = other();", "'other' is defined nowhere"),
    ],
)
def test_what_a_shader_cannot_do_is_named(body, problem):
    module = toolchain.bitcode(f"kernel void k(global ulong *x) {{ {body} }}")
    with pytest.raises(spv2llvm.UnsupportedError, match=f"in @k.*{problem}"):
        spv2llvm.to_spirv(module, target="vulkan")
