"""LLVM IR as the optimiser leaves it: odd widths and lengths, intrinsics, and other CPUs."""

import random
import zlib

import numpy as np
import pytest
import toolchain
from cpu.build import AARCH64, HALF, TARGETS, cl, ir, llvm, shader

import spv2llvm

COUNT = 37


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def clamped(value, bits):
    return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))


# From the operands as unsigned (a, b) and as signed (s, t), and the width.
INTEGER = {
    "add T %a, %b": lambda a, b, s, t, n: a + b,
    "mul T %a, %b": lambda a, b, s, t, n: a * b,
    "udiv T %a, %b": lambda a, b, s, t, n: a // b,
    "urem T %a, %b": lambda a, b, s, t, n: a % b,
    "sdiv T %a, %b": lambda a, b, s, t, n: quotient(s, t),
    "srem T %a, %b": lambda a, b, s, t, n: s - t * quotient(s, t),
    "ashr T %a, 1": lambda a, b, s, t, n: s >> 1,
    "call T @llvm.smax(T %a, T %b)": lambda a, b, s, t, n: max(s, t),
    "call T @llvm.sadd.sat(T %a, T %b)": lambda a, b, s, t, n: clamped(s + t, n),
    "call T @llvm.usub.sat(T %a, T %b)": lambda a, b, s, t, n: max(a - b, 0),
    "call T @llvm.abs(T %a, i1 0)": lambda a, b, s, t, n: abs(s),
    "call T @llvm.ctpop(T %a)": lambda a, b, s, t, n: a.bit_count(),
    "call T @llvm.ctlz(T %a, i1 0)": lambda a, b, s, t, n: n - a.bit_length(),
    "call T @llvm.bitreverse(T %a)": lambda a, b, s, t, n: int(f"{a:0{n}b}"[::-1], 2),
    "call T @llvm.fshl(T %a, T %b, T %b)": lambda a, b, s, t, n: (a << n | b) << b % n >> n,
    "call T @llvm.scmp(T %a, T %b)": lambda a, b, s, t, n: (s > t) - (s < t),
    "extractvalue {T, i1} %product, 0": lambda a, b, s, t, n: s * t,
    "zext i1 %overflows to T": lambda a, b, s, t, n: clamped(s * t, n) != s * t,
}


@pytest.mark.parametrize(
    ("bits", "target"),
    [(bits, "host") for bits in (3, 24, 33, 128)] + [(48, each) for each in TARGETS],
)
def test_integers_of_any_width(bits, target):
    lines = ["%ap = getelementptr [2 x i128], gptr %x, i64 %id"]
    lines += ["%bp = getelementptr i128, gptr %ap, i64 1"]
    lines += [f"%{name} = load T, gptr %{name}p" for name in "ab"]
    lines += ["%product = call {T, i1} @llvm.smul.with.overflow(T %a, T %b)"]
    lines += ["%overflows = extractvalue {T, i1} %product, 1"]
    for at, operation in enumerate(INTEGER):
        lines += [f"%p{at} = getelementptr [{len(INTEGER)} x i128], gptr %y, i64 %id, i64 {at}"]
        lines += [f"%v{at} = {operation}", f"store T %v{at}, gptr %p{at}"]
    k = llvm("\n".join(lines).replace("T", f"i{bits}"), "ptr %y, ptr %x", target=TARGETS[target])
    draw = random.Random(bits).randrange
    pairs = [(draw(1 << bits), draw(1, (1 << draw(2, bits + 1)) - 1)) for _ in range(COUNT)]
    x = b"".join(each.to_bytes(16, "little") for pair in pairs for each in pair)
    y, size = np.full((COUNT, len(INTEGER), 16), 0xEE, np.uint8), (bits + 7) // 8
    k(y, x, global_size=COUNT)
    assert (y[..., size:] == 0xEE).all()
    for (a, b), row in zip(pairs, y):
        for (operation, model), found in zip(INTEGER.items(), row):
            expected = model(a, b, signed(a, bits), signed(b, bits), bits)
            assert (int.from_bytes(found, "little") - expected) % (1 << bits) == 0, operation


@pytest.mark.parametrize("target", TARGETS)
def test_wide_integers_and_floats(target):
    k = llvm(
        """%p = getelementptr double, gptr %y, i64 %id
        %x = load double, gptr %p
        %n = fptosi double %x to i128
        %m = sdiv i128 %n, 4
        %r = sitofp i128 %m to double
        store double %r, gptr %p""",
        "ptr %y",
        target=TARGETS[target],
    )
    x = np.array([0, 7.9, -9.5, 1e30, -1e37])
    y = x.copy()
    k(y, global_size=5)
    assert y.tolist() == [float(quotient(int(each), 4)) for each in x]


@pytest.mark.parametrize("bits", [64, 65, 128, 200])
@pytest.mark.parametrize(("type", "digits"), [("bfloat", 8), ("float", 24), ("double", 53)])
def test_wide_integers_round_to_the_nearest_float_and_come_back(bits, type, digits):
    """The numbers lie at and beside the ties."""
    rng, given, nearest = random.Random(bits), [], []
    for _ in range(200):
        shift = rng.randrange(2, min(bits, 128) - digits - 1)
        top, off = rng.getrandbits(digits) | 1 << digits - 1, rng.choice((-1, 0, 1))
        sign, is_up = rng.choice((-1, 1)), off > 0 if off else top % 2
        given.append(sign * ((top << shift) + (1 << shift - 1) + off))
        nearest.append(sign * (top + is_up << shift))
    y = bytearray(b"".join(n.to_bytes(32, "little", signed=True) for n in given))
    llvm(
        f"""%p = getelementptr i256, gptr %y, i64 %id
        %n = load i{bits}, gptr %p, align 8
        %real = sitofp i{bits} %n to {type}
        %back = fptosi {type} %real to i256
        store i256 %back, gptr %p, align 8""",
        "ptr %y",
    )(y, global_size=len(given))
    assert y == b"".join(n.to_bytes(32, "little", signed=True) for n in nearest)


def test_vectors_of_odd_lengths():
    k = llvm(
        """%p = getelementptr [7 x i32], gptr %x, i64 %id
        %v = load <7 x i32>, gptr %p, align 4
        %negative = icmp slt <7 x i32> %v, zeroinitializer
        %mask = bitcast <7 x i1> %negative to i7
        %a = zext i7 %mask to i32
        %b = call i32 @llvm.vector.reduce.add(<7 x i32> %v)
        %c = call i32 @llvm.vector.reduce.smin(<7 x i32> %v)
        %lane = urem i64 %id, 7
        %d = extractelement <7 x i32> %v, i64 %lane
        %e = call i32 @llvm.bswap(i32 %d)
        %r0 = insertelement <5 x i32> poison, i32 %a, i32 0
        %r1 = insertelement <5 x i32> %r0, i32 %b, i32 1
        %r2 = insertelement <5 x i32> %r1, i32 %c, i32 2
        %r3 = insertelement <5 x i32> %r2, i32 %d, i32 3
        %r4 = insertelement <5 x i32> %r3, i32 %e, i32 4
        %q = getelementptr [5 x i32], gptr %y, i64 %id
        store <5 x i32> %r4, gptr %q, align 4""",
        "ptr %y, ptr %x",
    )
    x = np.random.default_rng(0).integers(-999, 999, (COUNT, 7), np.int32)
    y, own = np.zeros((COUNT, 5), np.int32), x[np.arange(COUNT), np.arange(COUNT) % 7]
    k(y, x, global_size=COUNT)
    assert (
        y.transpose() == [(x < 0) @ 2 ** np.arange(7), x.sum(1), x.min(1), own, own.byteswap()]
    ).all()


def test_masked_accesses_leave_other_lanes_alone():
    k = llvm(
        """%p = getelementptr i32, gptr %x, i64 %id
        %each = getelementptr i32, gptr %p, <3 x i64> <i64 1, i64 999, i64 0>
        %a = call <3 x i32> @llvm.masked.gather.v3i32.v3p1(
            <3 x gptr> %each, <3 x i1> <i1 1, i1 0, i1 1>, <3 x i32> splat (i32 100))
        %b = call <3 x i32> @llvm.masked.load.v3i32.p1(
            gptr %p, <3 x i1> <i1 1, i1 1, i1 0>, <3 x i32> splat (i32 1000))
        %sum = add <3 x i32> %a, %b
        %large = icmp sgt <3 x i32> %sum, splat (i32 9)
        %q = getelementptr [3 x i32], gptr %y, i64 %id
        call void @llvm.masked.store.v3i32.p1(<3 x i32> %sum, gptr %q, <3 x i1> %large)""",
        "ptr %y, ptr %x",
    )
    y = np.zeros((COUNT, 3), np.int32)
    k(y, np.arange(COUNT + 1, dtype=np.int32), global_size=COUNT)
    assert y.tolist() == [[(2 * i + 1) * (i > 4), 101 + i, 1000 + i] for i in range(COUNT)]


@pytest.mark.parametrize(("to", "start"), [(3, 0), (0, 3)])
def test_memmove_overlaps_either_way(to, start):
    k = ir("""kernel void k(global uchar *y, int to, int start) { size_t i = get_global_id(0);
        __builtin_memmove(y + 40 * i + to, y + 40 * i + start, i); }""")
    x = np.random.default_rng(0).integers(0, 256, (COUNT, 40), np.uint8)
    y = x.copy()
    k(y, to, start, global_size=COUNT)
    for i, row in enumerate(x):
        row[to : to + i] = row[start : start + i].copy()
    assert (y == x).all()


@pytest.mark.parametrize("optimise", ["-O0", "-O2"])
def test_mangled_built_ins(optimise):
    k = ir(
        """kernel void k(global int4 *y, global float *x) { size_t i = get_global_id(0);
        float4 v = vload4(i, x); int4 n = convert_int4_rtn(v);
        y[4 * i] = n; y[4 * i + 1] = isless(v, 0) + isless(v.x, 0);
        y[4 * i + 2] = convert_int4(convert_uchar4_sat(n)) + clamp(n, -3, 5);
        y[4 * i + 3] = as_int4(max(as_uint4(n), 7u)) + select(n, n.wzyx, n) + any(n); }""",
        optimise,
    )
    x = np.random.default_rng(0).normal(100, 200, (COUNT, 4)).astype(np.float32)
    y, n = np.zeros((COUNT, 4, 4), np.int32), np.floor(x).astype(np.int32)
    k(y, x, global_size=COUNT)
    chosen = np.where(n < 0, n[:, ::-1] + n, n + np.maximum(n, 7)) + (n < 0).any(1)[:, None]
    expected = [n, 1 * (x[:, :1] < 0) - (x < 0), n.clip(0, 255) + n.clip(-3, 5), chosen]
    assert (y == np.stack(expected, 1)).all()


def test_an_llvmlite_module_of_a_shader():
    module = toolchain.glsl("""layout(local_size_x = 4) in; layout(constant_id = 0) const int a = 1;
        layout(binding = 0) buffer B { int y[]; };
        void main() { y[gl_LocalInvocationIndex] = a; }""")
    y = np.zeros(4, np.int32)
    spv2llvm.jit(spv2llvm.to_llvm(module), spec_constants={0: 6})(bindings={"y": y}, groups=1)
    assert y.tolist() == [6] * 4


@pytest.mark.parametrize("target", TARGETS)
def test_half_conversions_on_any_cpu(target):
    k = ir(
        HALF
        + """kernel void k(global half4 *y, global double *z, global half *h, global double *d) {
        size_t i = get_global_id(0); z[i] = h[i];
        y[i] = (half4)((half)d[i], (half)(float)d[i], h[i] * h[i], (half)(int)(i * 3)); }""",
        target=TARGETS[target],
    )
    h = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        d = (h.astype(float) + np.roll(h, 1)) / 2 * np.resize([1, 1 + 1e-12, 1 - 1e-12], h.size)
        expected = np.stack([d, d.astype(np.float32), h * h, 3 * np.arange(h.size)], 1).astype("f2")
        y, z = np.zeros((h.size, 4), np.float16), np.zeros(h.size)
        k(y, z, h, d, global_size=h.size)
        np.testing.assert_array_equal(z, h)
        np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("size", [4, 32])
def test_aarch64_compiles(size):
    kernels = [
        cl(
            HALF
            + """kernel void k(global float4 *y, global half *h, global int *at, local float *t) {
            int i = get_local_id(0); t[i] = sin(y[at[i]].x) + rsqrt(y[i].y) + fma(h[i], h[0], h[1]);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int j = 0; j < at[i]; j++) y[i] += floor(t[j]) + atomic_inc(at + j); }""",
            target=AARCH64,
            subgroup_size=size,
        ),
        shader(
            """#extension GL_KHR_shader_subgroup_arithmetic : require
            #extension GL_KHR_shader_subgroup_shuffle : require
            layout(local_size_x = 40) in; layout(binding = 0) buffer B { uint y[]; };
            void main() { uint i = gl_GlobalInvocationID.x;
                if (y[i] > 3) y[i] = subgroupShuffle(subgroupInclusiveAdd(y[i]), y[i]); }""",
            target=AARCH64,
            subgroup_size=size,
        ),
    ]
    for k in kernels:
        assert ".4s" in k.assembly()


def test_atomics_on_private_memory():
    k = llvm(
        """%own = alloca [4 x i32]
        store [4 x i32] [i32 10, i32 20, i32 30, i32 40], ptr %own
        %at = and i64 %id, 3
        %p = getelementptr i32, ptr %own, i64 %at
        %old = atomicrmw add ptr %p, i32 1 seq_cst
        %first = load i32, ptr %own
        %sum = add i32 %old, %first
        %q = getelementptr i32, gptr %y, i64 %id
        store i32 %sum, gptr %q""",
        "ptr %y",
    )
    y = np.zeros(8, np.int32)
    k(y, global_size=8)
    assert y.tolist() == [21, 30, 40, 50] * 2


def test_a_variable_that_only_a_constant_number_refers_to():
    k = llvm(
        """%at = add i64 %id, ptrtoint (gptr @table to i64)
        %place = inttoptr i64 %at to gptr
        %value = load i8, gptr %place
        %out = getelementptr i8, gptr %y, i64 %id
        store i8 %value, gptr %out""",
        "ptr %y",
        '@table = addrspace(1) global [3 x i8] c"abc"',
    )
    y = bytearray(3)
    k(y, global_size=3)
    assert y == b"abc"


@pytest.mark.parametrize("kind", ["global", "constant"])
@pytest.mark.parametrize(
    ("initialiser", "expected"),
    [
        ("<8 x i4> <i4 1, i4 2, i4 3, i4 4, i4 5, i4 6, i4 7, i4 -8>", 0x87654321),
        ("{<4 x i1>, i8, i16} {<4 x i1> <i1 1, i1 0, i1 1, i1 1>, i8 2, i16 3}", 0x3020D),
        ("<2 x i24> <i24 u0x332211, i24 u0x44>", 0x44332211),
        ("i32 bitcast (<2 x i16> <i16 1, i16 2> to i32)", 0x20001),
    ],
)
def test_the_bytes_of_an_initialiser(initialiser, expected, kind):
    body = "%value = load i32, gptr @data \n store i32 %value, gptr %y"
    y = np.zeros(1, np.uint32)
    llvm(body, "ptr %y", f"@data = addrspace(1) {kind} {initialiser}")(y, global_size=1)
    assert y[0] == expected


@pytest.mark.parametrize(
    "initialiser",
    [
        "ptr addrspace(3) @shared",
        "i32 ptrtoint (ptr addrspace(1) @other to i32)",
        "ptr getelementptr (i8, ptr null, i64 ptrtoint (ptr addrspace(1) @other to i64))",
    ],
)
def test_initialisers_whose_bytes_are_not_known(initialiser):
    variables = f"""@data = addrspace(1) global {initialiser}
        @shared = addrspace(3) global i32 undef
        @other = addrspace(1) global i32 0"""
    with pytest.raises(spv2llvm.UnsupportedError, match="initialiser"):
        llvm("%value = load i32, gptr @data \n store i32 %value, gptr %y", "ptr %y", variables)


def test_a_vector_of_odd_integers_has_no_padding():
    body = """%old = load <4 x i24>, gptr %y
        %new = add <4 x i24> %old, <i24 1, i24 2, i24 3, i24 4>
        store <4 x i24> %new, gptr %y"""
    y = np.full(12, 10, np.uint8)
    llvm(body, "ptr %y")(y, global_size=1)
    assert y.tolist() == [11, 10, 10, 12, 10, 10, 13, 10, 10, 14, 10, 10]


def test_an_index_too_narrow_for_the_last_lanes():
    body = """%odd = trunc i64 %id to i1
        %lanes = insertelement <4 x i8> zeroinitializer, i8 9, i1 %odd
        %out = getelementptr i32, gptr %y, i64 %id
        store <4 x i8> %lanes, gptr %out"""
    y = np.zeros((2, 4), np.uint8)
    llvm(body, "ptr %y")(y, global_size=2)
    assert y.tolist() == [[9, 0, 0, 0], [0, 9, 0, 0]]


@pytest.mark.parametrize(("source", "target"), [(0, 1), (1, 0)])
def test_a_large_value_is_stored_over_where_it_was_loaded(source, target):
    body = f"""%from = getelementptr i32, gptr %y, i64 {source}
        %to = getelementptr i32, gptr %y, i64 {target}
        %all = load [100 x i32], gptr %from
        store [100 x i32] %all, gptr %to"""
    y = np.arange(101, dtype=np.int32)
    llvm(body, "ptr %y")(y, global_size=1)
    assert y[target:][:100].tolist() == list(range(source, source + 100))


@pytest.mark.parametrize("target", TARGETS)
def test_atomics_on_a_private_scalar(target):
    body = """%own = alloca i64
        store i64 10, ptr %own
        %first = atomicrmw add ptr %own, i64 %id monotonic
        %second = atomicrmw xchg ptr %own, i64 100 monotonic
        %last = load i64, ptr %own
        %both = add i64 %first, %second
        %sum = add i64 %both, %last
        %out = getelementptr i64, gptr %y, i64 %id
        store i64 %sum, gptr %out"""
    y = np.zeros(COUNT, np.int64)
    llvm(body, "ptr %y", target=TARGETS[target])(y, global_size=COUNT)
    assert y.tolist() == list(range(120, 120 + COUNT))


def test_a_pointer_is_exchanged_atomically():
    body = """store gptr %x, gptr %cell
        %old = atomicrmw xchg gptr %cell, gptr %y monotonic
        store i32 1, gptr %old
        %pair = cmpxchg gptr %cell, gptr %y, gptr %x monotonic monotonic
        %seen = extractvalue {gptr, i1} %pair, 0
        %took = extractvalue {gptr, i1} %pair, 1
        %number = select i1 %took, i32 2, i32 3
        store i32 %number, gptr %seen"""
    x, y, cell = np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, np.uint64)
    llvm(body, "ptr %x, ptr %y, ptr %cell")(x, y, cell, global_size=1)
    assert (x[0], y[0], cell[0]) == (1, 2, x.ctypes.data)


@pytest.mark.parametrize(("rounding", "expected"), [("rtp", 0x3F81), ("rtn", 0x3F80)])
def test_a_half_is_rounded_to_a_bfloat(rounding, expected):
    symbol = f"@_Z30__spirv_FConvert_Rbfloat16_{rounding}Dh"
    body = f"""%old = load half, gptr %y
        %new = call spir_func bfloat {symbol}(half %old)
        store bfloat %new, gptr %y"""
    y = np.float16([1 + 2**-10])
    llvm(body, "ptr %y", f"declare spir_func bfloat {symbol}(half)")(y, global_size=1)
    assert y.view(np.uint16)[0] == expected


@pytest.mark.parametrize(("name", "factor"), [("I", np.int16), ("U", np.uint16)])
def test_a_product_with_the_low_half_of_an_integer(name, factor):
    symbol = f"@_Z22__spirv_{name}Mul32x16INTELii"
    body = f"""%xp = getelementptr i32, gptr %x, i64 %id
        %yp = getelementptr i32, gptr %y, i64 %id
        %a = load i32, gptr %xp
        %b = load i32, gptr %yp
        %product = call spir_func i32 {symbol}(i32 %a, i32 %b)
        store i32 %product, gptr %xp"""
    x, y = np.int32([3, -7, 0x12345678, 5]), np.int32([0x10002, 0xFFFF, 0x8000, -2])
    expected = x * y.astype(factor).astype(np.int32)
    llvm(body, "ptr %x, ptr %y", f"declare spir_func i32 {symbol}(i32, i32)")(x, y, global_size=4)
    assert x.tolist() == expected.tolist()


def test_a_truncated_load_of_an_odd_width():
    body = """%from = getelementptr [3 x i32], gptr %x, i64 %id
        %wide = load i96, gptr %from
        %short = trunc i96 %wide to i48
        %to = getelementptr i64, gptr %y, i64 %id
        %third = sdiv i48 %short, 3
        %result = sext i48 %third to i64
        store i64 %result, gptr %to"""
    y, x = np.zeros(1, np.uint64), np.array([3, 0x10001, 5], np.uint32)
    llvm(body, "ptr %y, ptr %x")(y, x, global_size=1)
    assert y[0] == (3 + (1 << 32)) // 3


def test_a_constant_too_large_for_a_half():
    y = np.zeros(2, np.float16)
    ir(HALF + "kernel void k(global half2 *y) { *y = convert_half2((int2)(1 << 20, -70000)); }")(
        y, global_size=1
    )
    assert y.tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize("level", ["-O0", "-Os"])
def test_a_crc_loop(level):
    source = """kernel void k(global uint *y) {
        uint i = get_global_id(0), crc = ~i;
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
        y[i] = ~crc; }"""
    y = np.zeros(256, np.uint32)
    cl(source, level)(y, global_size=256)
    assert y.tolist() == [zlib.crc32(bytes([i])) for i in range(256)]


@pytest.mark.parametrize(
    "start", ["Link link = *(global Link *)x;", "Link link; link.bits[0] = *x;"]
)
def test_a_pointer_that_arrives_as_bytes_may_lead_into_an_argument(start):
    source = f"""typedef union {{ global int *to; ulong bits[2]; }} Link;
    kernel void k(global int *y, global ulong *x) {{
        {start} y[0] = 1; *link.to = 2; y[1] = y[0]; }}"""
    y = np.zeros(2, np.int32)
    cl(source, "-O0")(y, np.array([y.ctypes.data, 0], np.uint64), global_size=1)
    assert y.tolist() == [2, 2]


@pytest.mark.parametrize("opname", ["sitofp", "uitofp"])
@pytest.mark.parametrize(
    ("bits", "type", "dtype"),
    [
        (128, "half", np.float16),
        (128, "float", np.float32),
        (130, "float", np.float32),
        (256, "float", np.float32),
        (1088, "double", np.float64),
    ],
)
def test_an_integer_too_large_for_a_float_becomes_infinite(opname, bits, type, dtype):
    about = np.finfo(dtype)
    first = (1 << about.maxexp) - (1 << about.maxexp - about.nmant - 2)  # that rounds to infinity
    sizes = {3: 3, first - 1: about.max, first: np.inf, 3 * first: np.inf, 5 * first: np.inf}
    cases = {sign * n: sign * float(x) for n, x in sizes.items() for sign in (1, -1)}
    least = -(1 << bits - 1) if opname == "sitofp" else 0
    cases = {n: x for n, x in cases.items() if least <= n < least + (1 << bits)}
    x = b"".join((n % (1 << bits)).to_bytes(256, "little") for n in cases)
    y = np.zeros(len(cases), dtype)
    llvm(
        f"""%from = getelementptr [256 x i8], gptr %x, i64 %id
        %n = load i{bits}, gptr %from, align 8
        %real = {opname} i{bits} %n to {type}
        %to = getelementptr {type}, gptr %y, i64 %id
        store {type} %real, gptr %to""",
        "ptr %y, ptr %x",
    )(y, x, global_size=len(cases))
    assert y.tolist() == list(cases.values())
