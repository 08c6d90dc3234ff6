import numpy as np
import pytest
from cpu.build import cl, ir, shader

from spv2llvm import KernelError

FORMATS = [
    ('"%d %i %u", -5, 7, -1', "-5 7 4294967295"),
    ('"[%5d|%-5d|%05d|%+d|% d|%.3d]", 1, 2, -3, 4, 5, 6', "[    1|2    |-0003|+4| 5|006]"),
    ('"%x %#X %#o %hhd %hu", 255, 255, 8, 200, -1', "ff 0XFF 010 -56 65535"),
    ('"%#.3o %#.0o %#x [%.0d]", 8, 0, 0, 0', "010 0 0 []"),
    ('"%ld %lu %lx", -1L << 40, -1L, 1L << 36', "-1099511627776 18446744073709551615 1000000000"),
    (
        '"%f %.1e %g %G %8.3f", 1.5f, 1234.5, 0.0001, 1e-10, -2.0',
        "1.500000 1.2e+03 0.0001 1E-10   -2.000",
    ),
    ('"%f %F %5f %.0f %#.0f", INFINITY, -INFINITY, NAN, -0.0f, 3.0', "inf -INF   nan -0 3."),
    ('"%a %.1A %a %010a", 1.5, 0.1, 0.0, 1.0', "0x1.8p+0 0X1.AP-4 0x0p+0 0x00001p+0"),
    ('"%c%c %s|%5s|%.2s 100%%", 104, 105, "there", "a", "xyz"', "hi there|    a|xy 100%"),
    ('"%v4hld %.1v2hlf", (int4)(1, -2, 3, 4), (float2)(1, 2)', "1,-2,3,4 1.0,2.0"),
    ('"%#v3hhx %v2ld", (uchar3)(1, 2, 250), (long2)(-1, 5)', "0x1,0x2,0xfa -1,5"),
]


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-target", "spir")])
@pytest.mark.parametrize("build", [cl, ir])
def test_conversions(build, flags, capsys):
    calls = "".join(f'printf({call}); printf("\\n");\n' for call, _ in FORMATS)
    build(f"kernel void k() {{ {calls} }}", *flags)(global_size=1)
    assert capsys.readouterr().out.splitlines() == [text for _, text in FORMATS]


@pytest.mark.parametrize("barrier", ["", "barrier(CLK_LOCAL_MEM_FENCE);"])
def test_output_is_in_invocation_order(barrier, capsys):
    k = cl(
        f"""kernel void k() {{ int x = get_global_id(0), y = get_global_id(1);
        for (int j = 0; j < x % 3; j++) printf("%d %d %d,", y, x, j);
        {barrier} if (x & 1) printf("odd"); else printf("even"); }}""",
        threads=4,
    )
    k(global_size=(200, 30), local_size=(20, 5))
    assert capsys.readouterr().out == "".join(
        "".join(f"{y} {x} {j}," for j in range(x % 3)) + ("odd" if x & 1 else "even")
        for y in range(30)
        for x in range(200)
    )


def test_what_was_printed_before_a_fault_is_shown(capsys):
    k = cl('kernel void k(global int *y) { printf("before"); y[1] = 1; printf("after"); }')
    with pytest.raises(KernelError):
        k(np.zeros(1, np.int32), global_size=1)
    assert capsys.readouterr().out == "before"


def test_a_string_is_read_only_from_the_kernels_memory():
    k = ir('kernel void k(ulong at) { printf("%s", (constant char *)at); }')
    with pytest.raises(KernelError, match="string"):
        k(4096, global_size=1)


def test_debug_printf(capsys):
    shader("""#extension GL_EXT_debug_printf : require
        #extension GL_ARB_gpu_shader_int64 : require
        layout(local_size_x = 2) in;
        void main() {
            uint i = gl_GlobalInvocationID.x;
            debugPrintfEXT("%u: %d %1.2v2f %lu\\n", i, -int(i), vec2(i, 0.5), uint64_t(i) << 40);
        }""")(groups=1)
    assert capsys.readouterr().out == "0: 0 0.00, 0.50 0\n1: -1 1.00, 0.50 1099511627776\n"
