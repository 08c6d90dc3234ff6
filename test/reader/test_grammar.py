"""Walks the grammar, and translates a module made for each of its entries."""

import re

import pytest
import toolchain
from reader.modules import module, translated

from spv2llvm.mapping import calls, facts, storage
from spv2llvm.reader import module as reader  # noqa: F401 (importing it registers the handlers)
from spv2llvm.reader.annotations import NOTES
from spv2llvm.reader.context import HANDLERS
from spv2llvm.reader.sections import STRUCTURE
from spv2llvm.spirv.grammar import DECORATION, OP, STORAGE, table

OTHER_VENDORS = ("INTEL", "ALTERA", "ARM", "QCOM")
OPCODES = [entry for entry in OP.by_number.values() if not entry.name.endswith(OTHER_VENDORS)]
ONE = "%one = OpConstant %i32 1\n"


def operands(kinds):
    """One of each, optional or not."""
    found = []
    for kind in (kind.rstrip("?*") for kind in kinds):
        if kind.startswith("Id"):
            found.append("%one")
        elif kind.startswith("Literal"):
            found.append('"text"' if kind == "LiteralString" else "1")
        else:
            entry = table(kind).by_number[min(table(kind).by_number)]
            found += [entry.name, operands(entry.operands)]
    return " ".join(found)


def called(text):
    """The name and the number of arguments of each `__spirv_` call in the translation."""
    functions = translated(text).functions
    found = [(calls.builtin(inst), inst) for function in functions for inst in function.each()]
    return [(builtin.name, len(inst.operands)) for builtin, inst in found if builtin]


def test_every_opcode_has_a_handler_or_becomes_a_call():
    handled = HANDLERS.keys() | NOTES.keys() | STRUCTURE
    body, expected = [], []
    for entry in OPCODES:
        if entry.number not in handled:
            result = [f"%r{entry.number} =", "%i32"] if entry.has_type else ["", ""]
            arguments = operands(entry.arguments)
            body.append(f"{result[0]} Op{entry.name} {result[1]} {arguments}")
            body += [f"%after{entry.number} = OpLabel"] * (entry.name in facts.FINAL)
            expected.append((entry.name, len(arguments.split())))
    assert len(expected) > 350
    assert called(module("\n".join(body), ONE)) == expected


@pytest.mark.parametrize("imported", calls.SETS)
def test_every_extended_instruction_becomes_a_call(imported):
    """But for four that are expanded, and so need operands of the right types."""
    body, expected = [], []
    for entry in table(imported).by_number.values():
        if entry.name not in ("Determinant", "MatrixInverse", "Modf", "Frexp"):
            arguments = operands(entry.operands)
            body.append(f"%r{entry.number} = OpExtInst %i32 %set {entry.name} {arguments}")
            expected.append((f"{calls.SETS[imported]}_{entry.name}", len(arguments.split())))
    imports = f'%set = OpExtInstImport "{imported}"'
    assert called(module("\n".join(body), ONE, imports=imports)) == expected


TYPE_OPERANDS = {
    "Int": "24 0", "Float": "16 BFloat16KHR", "Vector": "%f32 2", "Matrix": "%f32x2 2",
    "Image": "%f32 2D 0 0 0 1 Unknown", "SampledImage": "%Image", "Array": "%f32 %one",
    "RuntimeArray": "%f32", "Struct": "%f32", "Pointer": "Function %f32", "Function": "%void",
    "NodePayloadArrayAMDX": "%Struct", "VectorIdEXT": "%f32 %one",
    "CooperativeMatrixKHR": "%f32 %one %one %one %one",
    "CooperativeMatrixNV": "%f32 %one %one %one",
}  # fmt: skip


def test_every_type_is_an_llvm_type_of_its_own():
    entries = [e for e in OPCODES if e.name.startswith("Type") and e.has_result]
    names = {entry.name[4:]: entry for entry in sorted(entries, key=lambda entry: entry.number)}
    lines = [
        f"%{name} = OpType{name} {TYPE_OPERANDS.get(name) or operands(entry.arguments)}"
        for name, entry in names.items()
    ]
    # Three have no values, and to LLVM an untyped pointer is just a pointer.
    others = ("Void", "Function", "Opaque", "UntypedPointerKHR")
    values = [(f"%of{name}", f"%{name}") for name in names if name not in others]
    made = translated(module("", ONE + "\n".join(lines), parameters=values))
    types = [str(argument.type) for argument in made.globals["main"].args]
    assert len(set(types)) == len(values) > 25


def test_every_decoration_is_kept():
    """These three are said by LLVM's own syntax, built-ins by their names, and one is refused."""
    numbers = DECORATION.by_number.keys() - {
        DECORATION[name]
        for name in ("LinkageAttributes", "Alignment", "Constant", "BuiltIn", "ConditionalINTEL")
    }
    entries = [DECORATION.by_number[number] for number in sorted(numbers)]
    decorations = [f"OpDecorateId %v {e.name} {operands(e.operands)}" for e in entries]
    declarations = "%p = OpTypePointer CrossWorkgroup %i32\n%v = OpVariable %p CrossWorkgroup"
    (variable,) = translated(module("", ONE + declarations, "\n".join(decorations))).variables
    kept = [node.plain for node in variable.metadata["spirv.Decorations"].operands]
    assert [(each[0], len(each) - 1) for each in kept] == [
        (entry.number, len(operands(entry.operands).split())) for entry in entries
    ]


def test_every_execution_mode_is_kept():
    """One that takes ids, all of them constants, is kept in the form that takes literals."""
    modes = table("ExecutionMode")
    entries = list(modes.by_number.values())
    lines = [
        f"OpExecutionModeId %main {entry.name} {operands(entry.operands)}" for entry in entries
    ]
    text = "\n".join(lines).replace("FPFastMathDefault %one", "FPFastMathDefault %i32")
    kept = translated(module("", ONE, text)).named("spirv.ExecutionMode")
    assert len(kept) == len(entries)
    for node, entry in zip(kept, entries):
        assert modes.name(node.plain[1]) in (entry.name, entry.name.removesuffix("Id"))
        assert len(node.plain[2:]) == len(operands(entry.operands).split())


def test_every_storage_class_has_an_address_space_of_its_own():
    names = [entry.name for entry in STORAGE.by_number.values()]
    declarations = "\n".join(f"%{name} = OpTypePointer {name} %i32" for name in names)
    text = module("", declarations, parameters=[(f"%in{name}", f"%{name}") for name in names])
    arguments = translated(text).globals["main"].args
    assert [storage.storage_class(argument.type.addrspace) for argument in arguments] == names


def test_every_execution_model():
    models = [
        entry for entry in table("ExecutionModel").by_number.values() if entry.name != "Kernel"
    ]
    entries = "\n".join(f'OpEntryPoint {model.name} %main "{model.name}"' for model in models)
    text = re.sub("Physical64 OpenCL\n.*", "Logical GLSL450\n" + entries, module())
    listed = [node.plain for node in translated(text).named("spirv.EntryPoint")]
    assert [(number, name) for number, _, name, _ in listed] == [(m.number, m.name) for m in models]
    assert all(function.is_defined for _, function, _, _ in listed)


def test_the_stored_numbers_are_those_on_the_page():
    page = (toolchain.ROOT / "docs/llvm-form.md").read_text()
    spaces = {name: int(space) for space, name in re.findall(r"\| (\d+) \| (\w+) (?=\|)", page)}
    assert spaces == {name: space for name, space in storage.SPACE.items() if space < 4000}
    for triple, layout in (*storage.KERNEL_TARGETS.values(), storage.SHADER_TARGET):
        assert f"`{triple}`" in page
        assert f"\n{layout}\n" in page
