"""Small kernels in SPIR-V assembly, for the reader's tests."""

import re

import numpy as np
import toolchain

import spv2llvm
from spv2llvm import sources, translate
from spv2llvm.reader.options import Options

CAPABILITIES = "Addresses Kernel Linkage Int8 Int16 Int64 Float16 Float64 Matrix Vector16"


def _numeric_types(text):
    """Those that the text uses, such as %i8, %f32x4, and %f32x4x2 for two columns of that."""
    lines = {}
    for scalar, lanes, columns in re.findall(r"%([if]\d+|bool)(x\d+)?(x\d)?\b", text):
        kinds = {"i": f"Int {scalar[1:]} 0", "f": f"Float {scalar[1:]}", "b": "Bool"}
        lines[scalar] = kinds[scalar[0]]
        if lanes:
            lines[scalar + lanes] = f"Vector %{scalar} {lanes[1:]}"
        if columns:
            lines[scalar + lanes + columns] = f"Matrix %{scalar}{lanes} {columns[1:]}"
    return "\n".join(f"%{name} = OpType{line}" for name, line in lines.items())


def module(body="", declarations="", decorations="", parameters=(), imports="", interface=""):
    """A kernel `main`. `parameters` are pairs of a name and a type."""
    rest = "\n".join([
        "%void = OpTypeVoid",
        declarations,
        " ".join(["%signature = OpTypeFunction %void", *(type for _, type in parameters)]),
        "%main = OpFunction %void None %signature",
        *(f"{name} = OpFunctionParameter {type}" for name, type in parameters),
        "%entry = OpLabel", body, "OpReturn", "OpFunctionEnd",
    ])  # fmt: skip
    return "\n".join([
        *(f"OpCapability {name}" for name in CAPABILITIES.split()),
        imports,
        "OpMemoryModel Physical64 OpenCL",
        f'OpEntryPoint Kernel %main "main" {interface}',
        decorations, _numeric_types(rest), rest,
    ])  # fmt: skip


def translated(source):
    """The reader's own module, once LLVM has verified it."""
    return translate.read_verified(sources.load(source), Options(), keeps_bodies=True)[0]


def type_of(array):
    """Of one row: a scalar, a vector, or a matrix indexed by column first."""
    scalar = f"%{'f' if array.dtype.kind == 'f' else 'i'}{8 * array.itemsize}"
    return scalar + "".join(f"x{size}" for size in array.shape[:0:-1])


def _padded(array):
    """An OpenCL 3-vector takes the room of four."""
    if array.ndim > 1 and array.shape[-1] == 3:
        array = np.concatenate([array, array[..., :1]], axis=-1)
    return np.ascontiguousarray(array)


def check(body, inputs, expected, declarations=""):
    """Runs the body once for each row, and demands exactly the outputs in `expected`.

    Both are arrays by name. The body finds each input as `%name`, and defines each output so.
    """
    arrays = inputs | {name: np.zeros_like(array) for name, array in expected.items()}
    types = {name: type_of(array) for name, array in arrays.items()}
    declared = [
        "%to_ids = OpTypePointer Input %i64x3",
        "%ids = OpVariable %to_ids Input",
        *(f"%to_{t[1:]} = OpTypePointer CrossWorkgroup {t}" for t in dict.fromkeys(types.values())),
        declarations,
    ]
    lines = [
        "%id3 = OpLoad %i64x3 %ids",
        "%id = OpCompositeExtract %i64 %id3 0",
        *(f"%at_{n} = OpPtrAccessChain %to_{t[1:]} %all_{n} %id" for n, t in types.items()),
        *(f"%{name} = OpLoad {types[name]} %at_{name}" for name in inputs),
        body,
        *(f"OpStore %at_{name} %{name}" for name in expected),
    ]
    text = module(
        "\n".join(lines),
        "\n".join(declared),
        "OpDecorate %ids BuiltIn GlobalInvocationId",
        [(f"%all_{name}", f"%to_{type[1:]}") for name, type in types.items()],
        interface="%ids",
    )
    binary = toolchain.validate(toolchain.assemble(text))
    buffers = {name: _padded(array) for name, array in arrays.items()}
    spv2llvm.jit(binary)(*buffers.values(), global_size=(len(next(iter(inputs.values()))),))
    for name, wanted in expected.items():
        found = buffers[name][..., : wanted.shape[-1]]
        np.testing.assert_array_equal(found, wanted, err_msg=name, strict=True)


def dispatch(source, *buffers, groups=1, **options):
    """Runs GLSL, or a shader's binary, with these as its bindings."""
    binary = toolchain.glsl(source) if isinstance(source, str) else source
    bindings = {(0, at): buffer for at, buffer in enumerate(buffers)}
    spv2llvm.jit(binary, **options)(bindings=bindings, groups=(groups, 1, 1))
