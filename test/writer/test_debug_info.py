"""What debug information says survives SPIR-V, also with the real llvm-spirv on one side."""

import collections
import re

import numpy as np
import pytest
import toolchain
from llvmlite import binding

import spv2llvm
from spv2llvm import sources, translate
from spv2llvm.ir.native import verifier
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer.target import Target

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SETS = ("ocl-100", "nonsemantic-shader-100", "nonsemantic-shader-200")
KERNEL = """
#define INLINE static inline __attribute__((always_inline))
namespace shapes {
enum class Side : short { left = -1, right = 5 };
typedef struct { float x, y; } Point;
template <class T, int N> struct Grid { char kind; T cells[N][2]; global Grid *next; Point at; };
}
using namespace shapes;
INLINE void shift(global Point *point, float by) { float twice = by * 2; point->x += twice; }
INLINE void walk(global Grid<int, 3> *grid, int steps) {
  for (int step = 0; step < steps; step++) {
    int slot = step % 3;
    grid->cells[slot][1] += step;
    shift(&grid->at, grid->cells[0][0]);
  }
}
kernel void k(global int *data, int steps) {
  Side side = steps > 2 ? Side::right : Side::left;
  walk((global Grid<int, 3> *)data, steps + (int)side);
}
"""
SHADER = """
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { float data[]; };
struct Light { vec3 origin; float power; };
float shine(Light light, float at) { float fall = at * light.origin.y; return light.power * fall; }
void main() {
  Light lamp = Light(vec3(1, 2, 3), data[0]);
  for (int turn = 0; turn < int(data[1]); turn++) data[2] += shine(lamp, turn);
}
"""


class Facts:
    """A module's debug information, as sentences that do not depend on its numbering."""

    def __init__(self, module):
        text = verifier.canonical(module if isinstance(module, bytes) else str(module))
        self.nodes = collections.defaultdict(dict)
        for ref, kind, body in re.findall(r"(?m)^(!\d+) = (?:distinct )?!(\w*)(.*)", text):
            fields = re.findall(r'(\w+): ("[^"]*"|[^,)]*)', body)
            self.nodes[ref] = {"": kind, "all": re.findall(r"!\d+", body), **dict(fields)}
        records = re.findall(r"#dbg_\w+\((?![^,]* (?:poison|undef),).*?, (!\d+), !DIExpr", text)
        stores = re.findall(r"(?m)^  store .*!dbg (!\d+)", text)
        self.variables = {self.variable(self.nodes[ref]) for ref in records}
        self.places = {self.place(self.nodes[ref]) for ref in stores}

    def listed(self, node, key):
        return [self.nodes[ref] for ref in self.nodes[node.get(key)].get("all", ())]

    def type(self, node, depth=4):
        if not (node and depth):
            return ""
        keys = ("tag", "name", "encoding", "count", "offset")
        if node[""] == "DIEnumerator":
            keys = ("name", "value")
        inner = [self.nodes[node.get("baseType")], *self.listed(node, "elements")]
        inner += self.listed(node, "templateParams")
        words = [node.get(key, "") for key in keys] + [self.type(e, depth - 1) for e in inner]
        return f"({' '.join(filter(None, words))})"

    def scope(self, node):
        if node[""] == "DISubprogram":
            return node["name"]
        return f"{self.scope(self.nodes[node['scope']])} block {node.get('line')}"

    def variable(self, node):
        where = f"{self.scope(self.nodes[node['scope']])}:{node['line']}"
        return node["name"], node.get("arg"), where, self.type(self.nodes[node["type"]])

    def place(self, node):
        outer = f" in {self.place(self.nodes[node['inlinedAt']])}" if "inlinedAt" in node else ""
        return f"{self.scope(self.nodes[node['scope']])}:{node['line']}{outer}"


def kernel(level):
    return toolchain.bitcode(KERNEL, "-x", "clcpp", "-cl-std=clc++", "-g", level)


def real(tmp_path, data, *flags):
    (tmp_path / "input").write_bytes(data)
    return toolchain.tool("llvm-spirv-19", *flags, tmp_path / "input", "-o", "-")


def assert_same(before, after):
    assert len(before.variables) > 6 and any(" in " in each for each in before.places)
    assert before.variables == after.variables
    assert before.places <= after.places  # llvm-spirv lets a line run on over what has none


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", SETS)
def test_round_trip(name, level):
    extensions = ["all", "SPV_KHR_relaxed_extended_instruction"]
    written = spv2llvm.to_spirv(kernel(level), extensions=extensions, debug_info=name)
    if not name.endswith("200"):
        toolchain.validate(written)
    module = spv2llvm.to_llvm(written)
    assert_same(Facts(kernel(level)), Facts(module))
    assert module.functions  # from here on, llvmlite's own objects are printed
    assert_same(Facts(kernel(level)), Facts(module))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", SETS)
def test_each_reads_what_the_other_writes(name, level, tmp_path):
    """The real program's own round trip is the measure, as it keeps less than LLVM has."""
    flags = f"--spirv-debug-info-version={name}", "--spirv-ext=+SPV_KHR_non_semantic_info"
    theirs = real(tmp_path, kernel(level), *flags)
    assert_same(Facts(kernel(level)), Facts(spv2llvm.to_llvm(theirs)))
    target = Target(debug_info=name, writes_as_llvm_spirv=True)
    ours = translate.write(sources.load(kernel(level)), target)
    assert_same(Facts(real(tmp_path, theirs, "-r")), Facts(real(tmp_path, ours, "-r")))


def test_ir_that_is_given_to_to_llvm_keeps_its_records():
    assert_same(Facts(kernel("-O2")), Facts(spv2llvm.to_llvm(kernel("-O2"))))


def optimised(module):
    binding.initialize_native_target()
    made = binding.parse_assembly(str(module))
    machine = binding.Target.from_default_triple().create_target_machine()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(made, builder)
    return str(made)


def test_a_shader_keeps_its_variables_through_the_optimiser():
    text = optimised(spv2llvm.to_llvm(toolchain.glsl(SHADER, "-gVS")))
    written = toolchain.validate(spv2llvm.to_spirv(text), "vulkan1.2")
    names = {name for name, *_ in Facts(spv2llvm.to_llvm(written)).variables}
    assert {'"lamp"', '"turn"', '"fall"'} <= names
    assert "DebugInlinedAt" in toolchain.disassemble(written)
    data = np.array([3, 4, 0], np.float32)
    spv2llvm.jit(written)(bindings={(0, 0): data}, groups=(1, 1, 1))
    assert data[2] == 3 * 2 * (0 + 1 + 2 + 3)


def test_the_code_is_the_same_with_only_lines():
    def code(name):
        opcodes = [
            i[0] & 0xFFFF
            for i in spirv.decode(spv2llvm.to_spirv(kernel("-O2"), debug_info=name)).instructions
        ]
        names = map(OP.name, opcodes[opcodes.index(OP["Function"]) :])
        return [each for each in names if each not in ("ExtInst", "Line", "NoLine")]

    assert code("ocl-100") == code("lines")
