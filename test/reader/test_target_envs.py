"""CL1.2 and CL2.0 name built-ins as llvm-spirv does, and compute the same."""

import numpy as np
import pytest
import toolchain

import spv2llvm

KERNELS = {
    "work items": """
        n[0] = get_global_id(0) + get_local_id(1) + get_group_id(2) + get_local_size(0)
            + get_num_groups(0) + get_global_size(0) + get_global_offset(0) + get_work_dim();
    """,
    "maths": """
        x[0] = fma(x[1], sin(x[2]), fmin(x[3], x[4])) + dot(x[0], x[1]) + length(x[2]);
        n[0] = mad_hi(n[1], n[2], clz(n[3])) + abs((int)n[4]) + rotate(n[0], n[1]);
        x[1] = frexp(x[0], (global int4 *)n) + as_float4(isinf(x[2]) & 1);
    """,
    "conversions": "n[0] = convert_uchar_sat_rtn(x->x) + convert_short_sat(n[1]);",
    "vectors": """
        vstore4(vload4(1, n), 0, n);
        vstore_half4_rtz(x[0] + vload_half4(1, (global half *)n), 0, (global half *)n);
    """,
    "atomics": """
        n[1] = atomic_add(n, 2) + atomic_min((global int *)n, -1) + atomic_xchg(n, 4);
        n[2] = atomic_or(n, 8) + atomic_inc(n);
    """,
    "synchronisation": """
        local float4 shared[4];
        event_t done = async_work_group_strided_copy(shared, x, 4, 2, 0);
        wait_group_events(1, &done);
        barrier(CLK_LOCAL_MEM_FENCE);
        x[1] = shared[2];
    """,
    "groups": "n[0] = work_group_reduce_max(n[1]) + work_group_scan_inclusive_add((int)n[2]);",
}


def kernel(name):
    return toolchain.opencl(
        f"kernel void run(global float4 *x, global uint *n) {{{KERNELS[name]}}}"
    )


def built_ins(module):
    return {each.name for each in module.functions if each.name.startswith("_Z")}


@pytest.mark.parametrize("target_env", ["CL1.2", "CL2.0"])
@pytest.mark.parametrize("name", KERNELS)
def test_names_are_llvm_spirv_s(name, target_env, tmp_path):
    path, flag = tmp_path / "kernel.spv", f"--spirv-target-env={target_env}"
    path.write_bytes(kernel(name))
    theirs = toolchain.tool("llvm-spirv-19", "-r", flag, path, "-o", "-")
    ours = built_ins(spv2llvm.to_llvm(path, target_env=target_env))
    assert ours == built_ins(spv2llvm.to_llvm(theirs)) != set()


@pytest.mark.parametrize("name", KERNELS)
def test_every_environment_computes_the_same(name):
    def run(target_env):
        x, n = np.linspace(1, 300, 32, dtype="f4"), np.arange(3, 11, dtype="u4")
        module = spv2llvm.to_llvm(kernel(name), target_env=target_env)
        spv2llvm.jit(module)(x, n, global_size=(1,))
        return x.tolist(), n.tolist()

    assert run("CL1.2") == run("CL2.0") == run("SPV-IR")


def test_a_shader_keeps_its_names():
    binary = toolchain.glsl("void main() { barrier(); }")
    assert str(spv2llvm.to_llvm(binary, target_env="CL2.0")) == str(spv2llvm.to_llvm(binary))


@pytest.mark.parametrize("target_env", ["SPV-IR", "CL1.2", "CL2.0"])
def test_relational_built_ins_give_one_or_all_ones(target_env):
    source = """
        kernel void run(global float4 *x, global int4 *lanes, global int *scalars) {
            lanes[0] = isnan(*x);
            lanes[1] = signbit(*x);
            scalars[0] = isinf(x->y);
            scalars[1] = isfinite(x->y);
            scalars[2] = any(isinf(*x));
            scalars[3] = all(isnormal(*x));
        }
    """
    x, lanes, scalars = np.array([np.nan, -np.inf, 1, -0.0], "f4"), *np.zeros((2, 8), "i4")
    translated = spv2llvm.to_llvm(toolchain.opencl(source), target_env=target_env)
    spv2llvm.jit(translated)(x, lanes, scalars, global_size=(1,))
    assert lanes.tolist() == [-1, 0, 0, 0, 0, -1, 0, -1]
    assert scalars[:4].tolist() == [1, 0, 1, 0]
