"""What would end or hang the process, were it run as it stands."""

import os
import pickle
import platform
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, cl, in_a_new_process, ir, llvm, shader

import spv2llvm
from spv2llvm import InvalidModuleError, KernelError, UnsupportedError

ID = "size_t i = get_global_id(0);"
SCALE = f"kernel void k(global int *y, int a) {{ {ID} y[i] = a * i; }}"
SPIN = "kernel void k(volatile global int *y) { y[1] = 1; while (!y[0]); }"


@pytest.mark.parametrize("type", ["char", "short", "int", "long", "uint", "ulong"])
def test_division_never_traps(type):
    k = cl(f"""kernel void k(global {type} *y, global {type} *a, global {type} *b) {{ {ID}
        y[4 * i] = a[i] / b[i]; y[4 * i + 1] = a[i] % b[i];
        y[4 * i + 2] = a[0] / b[0] + a[1] % b[1];
        if (b[i] > 0) y[4 * i + 3] = 100 / b[i]; }}""")
    dtype = np.dtype({"char": "i1", "short": "i2", "int": "i4", "long": "i8"}[type.lstrip("u")])
    a, b = np.array([[7, np.iinfo(dtype).min, 100, 9], [0, -1, 7, 2]], dtype)
    y = np.zeros((4, 4), dtype)
    k(y, a, b, global_size=4)
    assert y[2:, [0, 1, 3]].tolist() == [[14, 2, 14], [4, 1, 50]]


@pytest.mark.parametrize("ending", ["__builtin_unreachable()", "__builtin_trap()"])
def test_unreachable_and_traps_are_errors(ending):
    k = ir(f"kernel void k(global int *y) {{ {ID} if (y[i] == 3) {ending}; y[i] = 1; }}", "-O0")
    y = np.zeros(40, np.int32)
    k(y, global_size=40)
    assert (y == 1).all()
    y[21] = 3
    with pytest.raises(KernelError, match=r"invocation \(21, 0, 0\) .*(unreachable|trap)"):
        k(y, global_size=40)


@pytest.mark.parametrize("size", [8, 128])
@pytest.mark.parametrize(
    "body",
    [
        "if (i < n) B;",
        "if (i >= n) return; B;",
        "for (int j = 0; j < 2 + (i < n); j++) B;",
        "if (i < n) { y[i] = 1; B; y[i] += 2; } else { B; }",
    ],
)
def test_a_barrier_that_only_some_reach(body, size):
    source = f"kernel void k(global int *y, int n) {{ {ID} {body} y[i] += 1; }}"
    k, y = cl(source.replace("B", "barrier(CLK_GLOBAL_MEM_FENCE)"), "-O0"), np.zeros(size, np.int32)
    k(y, size, global_size=size, local_size=size)
    assert y.all()
    for n in (3, size // 2):
        with pytest.raises(KernelError, match="barrier"):
            k(y, n, global_size=size, local_size=size)


@pytest.mark.parametrize(
    "body",
    [
        "while (!y[0]);",
        "for (;;);",
        "while (y[0] != i + 1) y[1] = i;",
        "while (!y[0]) barrier(CLK_LOCAL_MEM_FENCE);",
        "if (i & 1) goto b; a: y[1] = 1; b: y[1] = 2; if (!y[0]) goto a;",
    ],
)
def test_a_timeout_stops_an_endless_loop(body):
    k = cl(f"kernel void k(volatile global int *y) {{ {ID} {body} }}", "-O0")
    with pytest.raises(KernelError, match=r"timeout of 0\.02 s"):
        k(np.zeros(2, np.int32), global_size=1 << 14, local_size=128, timeout=0.02)


def test_a_timeout_stops_a_huge_launch():
    k = cl("kernel void k(global int *y) { atomic_inc(y); }")
    with pytest.raises(KernelError, match="timeout"):
        k(np.zeros(1, np.int32), global_size=1 << 50, timeout=0.02)


def test_a_long_loop_runs_all_its_turns():
    k = cl("kernel void k(volatile global uint *y, int n) { for (int j = 0; j < n; j++) *y += j; }")
    y, n = np.zeros(1, np.uint32), 5_000_000
    k(y, n, global_size=1)
    assert y[0] == n * (n - 1) // 2 % (1 << 32)


@pytest.mark.linux
def test_ctrl_c_stops_a_kernel_and_no_handler_is_installed():
    script = """
        import os, signal, threading, time
        def caught():
            return [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
        def interrupt():
            while not y[1]:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        y = np.zeros(2, np.int32)
        threading.Thread(target=interrupt).start()
        before, k = caught(), spv2llvm.jit(MODULE, threads=3)
        try:
            k(y, global_size=1 << 20)
        except KeyboardInterrupt:
            y[:] = 1, 0
            k(y, global_size=1 << 20)
            print("stopped", y[1], caught() == before)
    """
    assert in_a_new_process(script, toolchain.opencl(SPIN)) == "stopped 1 True\n"


def test_other_threads_run_during_a_kernel():
    y = np.zeros(2, np.int32)

    def release():
        while not y[1]:
            time.sleep(0)
        y[0] = 1

    k, thread = cl(SPIN), threading.Thread(target=release, daemon=True)
    thread.start()
    k(y, global_size=1, timeout=60)
    assert y.tolist() == [1, 1]


@pytest.mark.parametrize("build", [cl, ir])
def test_an_undefined_function_is_refused_before_any_launch(build):
    with pytest.raises(UnsupportedError, match="'absent'"):
        build("int absent(int); kernel void k(global int *y) { *y = absent(*y); }")


def test_a_function_of_the_c_library_is_not_called_by_its_name():
    with pytest.raises(UnsupportedError, match="'abort'"):
        llvm("call void @abort()", "", "declare void @abort()")


def test_recursion_is_refused():
    source = """int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2) + 1; }
        kernel void k(global int *y) { *y = f(*y); }"""
    with pytest.raises(UnsupportedError, match=r"(?i)recurs|itself"):
        ir(source, "-O0")


def test_broken_ir_is_an_error():
    with pytest.raises(InvalidModuleError, match="dominate"):
        llvm("%a = add i32 %b, 1\n%b = add i32 %a, 1\nstore i32 %b, gptr %y", "ptr %y")


def test_large_private_arrays_need_no_stack():
    k = cl(f"""kernel void k(global int *y) {{ {ID} int a[20000];
        for (int j = 0; j < 20000; j++) a[j] = j ^ i;
        barrier(CLK_GLOBAL_MEM_FENCE); y[i] = a[y[i]]; }}""")
    y = np.arange(256, dtype=np.int32) * 70
    expected, usual = y ^ np.arange(256), threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(k, y, global_size=256, local_size=256).result()
    finally:
        threading.stack_size(usual)
    assert (y == expected).all()


@pytest.mark.parametrize("target", TARGETS)
def test_arrays_need_no_alignment(target):
    source = f"kernel void k(global float16 *y, global float16 *x) {{ {ID} y[i] = x[i] * 2; }}"
    x, y = (np.zeros(64 * 33 + 8, np.uint8)[at:][: 64 * 33].view(np.float32) for at in (1, 4))
    x[:] = np.arange(x.size)
    cl(source, target=TARGETS[target])(y, x, global_size=33)
    assert (y == 2 * x).all()


@pytest.mark.parametrize("index", ["0", "get_global_id(0) % 2"])
def test_a_misaligned_atomic_is_done_or_refused(index):
    k = cl(f"kernel void k(global int *y) {{ atomic_inc(y + {index}); }}")
    y = np.zeros(16, np.uint8)[1:9].view(np.int32)
    if platform.machine() in ("aarch64", "arm64"):
        with pytest.raises(KernelError, match=r"invocation \(0, 0, 0\) .* no multiple of 4"):
            k(y, global_size=20)
    else:
        k(y, global_size=20)
        assert y.sum() == 20


def test_arguments_may_overlap():
    k = cl("kernel void k(global int *a, global int *b) { *a = 1; *b = 2; a[1] = *a; }")
    y = np.zeros(2, np.int32)
    k(y, np.zeros(1, np.int32), global_size=1)
    assert y.tolist() == [1, 1]
    k(y, y, global_size=1)
    assert y.tolist() == [2, 2]


def test_many_threads_call_one_kernel():
    k = cl(SCALE, threads=3)

    def run(a):
        y = np.zeros(50_000 + a, np.int32)
        if a % 5 == 0:
            with pytest.raises(KernelError, match=rf"\({y.size}, 0, 0\)"):
                k(y, a, global_size=y.size + 1)
        k(y, a, global_size=y.size)
        return (y == a * np.arange(y.size)).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(run, range(200)))


@pytest.mark.linux
def test_a_forked_child_runs_and_compiles():
    script = """
        import os
        def works(k):
            y = np.zeros(1 << 20, np.int32)
            k(y, 3, global_size=y.size)
            return (y == 3 * np.arange(y.size)).all()
        k = spv2llvm.jit(MODULE, threads=4)
        assert works(k)
        if not os.fork():
            os._exit(0 if works(k) and works(spv2llvm.jit(MODULE, bounds="off")) else 1)
        print(os.wait()[1], works(k))
    """
    assert in_a_new_process(script, toolchain.opencl(SCALE)) == "0 True\n"


@pytest.mark.linux
def test_a_dropped_kernel_frees_its_code():
    """SPV2LLVM_TEST_KERNELS sets how many are compiled."""
    count = int(os.environ.get("SPV2LLVM_TEST_KERNELS", 100))
    script = f"""
        import gc
        def compile_many(count):
            for _ in range(count):
                spv2llvm.jit(MODULE)(np.zeros(4, np.int32), 1, global_size=4)
            gc.collect()
            lines = [line for line in open("/proc/self/maps") if "r-xp" in line]
            ranges = [line.split()[0].split("-") for line in lines]
            code = sum(int(end, 16) - int(start, 16) for start, end in ranges)
            return np.array([code, int(open("/proc/self/statm").read().split()[1]) * 4096])
        before = compile_many(30)
        print(*compile_many({count}) - before)
    """
    code, resident = map(int, in_a_new_process(script, toolchain.opencl(SCALE)).split())
    assert code == 0
    assert resident < (1 << 20) + count * 6000  # LLVM itself keeps a little of each compile


@pytest.mark.linux
def test_numba_in_the_same_process():
    script = """
        import numba
        y = np.zeros(100, np.int32)
        first = numba.njit(lambda y: y.sum())
        first(y)
        spv2llvm.jit(MODULE)(y, 2, global_size=100)
        print(first(y), numba.njit(lambda y: y[-1])(y))
    """
    assert in_a_new_process(script, toolchain.opencl(SCALE)) == "9900 198\n"


def test_a_pickled_kernel_keeps_its_options():
    module = toolchain.glsl("""layout(local_size_x = 4) in; layout(constant_id = 0) const int a = 1;
        layout(binding = 0) buffer B { int y[]; };
        void main() { y[gl_LocalInvocationIndex] = a; }""")
    k = spv2llvm.jit(module, spec_constants={"a": 9}, subgroup_size=8, bounds="robust")
    copy, y = pickle.loads(pickle.dumps(k)), np.zeros(3, np.int32)
    copy(bindings={(0, 0): y}, groups=1)
    assert (y.tolist(), copy.subgroup_size) == ([9, 9, 9], 8)


def test_another_stage_is_refused():
    with pytest.raises(UnsupportedError, match="Geometry shader"):
        shader(
            "layout(points) in; layout(points, max_vertices = 1) out; void main() {}", stage="geom"
        )
