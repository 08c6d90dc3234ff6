"""What stands before the decorations: entry points and their modes, capabilities and so on."""

from __future__ import annotations

from collections.abc import Iterable

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Module, Value, Variable
from spv2llvm.lazy import remembered
from spv2llvm.mapping.entries import MODE, MODEL, EntryPoint
from spv2llvm.mapping.metadata import malformed
from spv2llvm.spirv.grammar import OP, STORAGE, table, version_word
from spv2llvm.spirv.module import Instruction, instruction, pack_string
from spv2llvm.spirv.operands import pack
from spv2llvm.writer.capabilities.requirements import CAPABILITY
from spv2llvm.writer.emit.functions import FunctionEmitter
from spv2llvm.writer.units import Program

SOURCE, MEMORY, ADDRESSING = map(table, ("SourceLanguage", "MemoryModel", "AddressingModel"))


def _reached(program: Program, root: Value) -> dict[Value, None]:
    found, pending = {root: None}, [root]
    for value in pending:  # which grows meanwhile
        used = program.symbols.references.get(value, {})
        pending += [each for each in used if each not in found]
        found |= used
    return found


def _modes(program: Program, entry: EntryPoint, id: int, reached: Iterable[Value]) -> None:
    out, modes = program.out, list(entry.modes)
    fuses_by_default = not (
        out.flavour.marks_each_contraction or program.symbols.has_fast_math_default
    )
    is_strict = out.target.contraction == "off" or not program.symbols.unfused.isdisjoint(reached)
    if fuses_by_default and is_strict:
        modes.append((MODE["ContractionOff"],))
    is_sized = entry.mode("LocalSize") or entry.mode("LocalSizeId")
    if out.spans_workgroup and entry.model == "Kernel" and not is_sized:
        raise UnsupportedError(
            f"a cooperative matrix of Workgroup scope needs {entry.function.ref} to have a "
            "required work-group size"
        )
    for name in ("LocalSize", "SubgroupSize"):
        sizes = {mode[1:] for mode in modes if mode[0] == MODE[name]}
        if len(sizes) > 1 or any(0 in size for size in sizes):
            raise UnsupportedError(f"{entry.function.ref} has a {name} of 0, or several")
    for mode in dict.fromkeys(modes):
        if mode[0] not in MODE.by_number:
            raise UnsupportedError(f"execution mode {mode[0]} is not in the SPIR-V grammar")
        operands = out.operands(["ExecutionMode"], mode)
        takes_ids = any(kind.startswith("Id") for kind, _ in operands)
        out.add("modes", "ExecutionModeId" if takes_ids else "ExecutionMode", [id, *pack(operands)])


def _argument_types(program: Program, entry: EntryPoint) -> None:
    """For clGetKernelArgInfo, in the strings that llvm-spirv and the reader look for."""
    metadata = entry.function.metadata
    for key in ("kernel_arg_type", "kernel_arg_type_qual") if "kernel_arg_name" in metadata else ():
        if key in metadata and any(metadata[key].operands):
            listed = "".join(f"{each}," for each in metadata[key].operands)
            program.out.string(f"{key}.{entry.name}.{listed}")


def _entry_point(
    program: Program, entry: EntryPoint, called: set[Value]
) -> tuple[list[int], list[Variable]]:
    """The first operands of its instruction, and the variables that it uses."""
    out, symbols, function = program.out, program.symbols, entry.function
    if function.ftype.return_type is not VOID:
        raise UnsupportedError(f"the entry point {function.ref} returns a value")
    id, reached = symbols.function(function), _reached(program, function)
    if function in called:
        code, id = program.new_code(), out.new_id()
        FunctionEmitter(code, function, {}, {}).wrapper(id)
        out.bodies[function] += code.finish()
    _modes(program, entry, id, reached)
    _argument_types(program, entry)
    model = MODEL.by_name[entry.model]
    out.needs.need(model, f"the ExecutionModel {model.name}")
    used = dict.fromkeys([*entry.interface, *reached])
    variables = [each for each in used if isinstance(each, Variable) and each in symbols.ids]
    return [model.number, id, *pack_string(entry.name)], variables


def _stated_pair(module: Module, name: str) -> list[int] | None:
    """The two numbers with which this named metadata starts, if the module has it."""
    for node in module.named(name):
        pair = node.plain[:2]
        if [type(each) for each in pair] != [int, int] or max(pair) >> 32:
            raise malformed(node, f"!{name} needs two 32-bit numbers")
        return pair
    return None


def _memory_model(program: Program) -> list[int]:
    if program.flavour.has_addresses:
        bits = 32 if program.type_rules.layout.pointers[0] == 32 else 64
        return [ADDRESSING[f"Physical{bits}"], MEMORY["OpenCL"]]
    stated = _stated_pair(program.module, "spirv.MemoryModel")
    by_address = STORAGE.by_name["PhysicalStorageBuffer"] in program.out.needs.entries
    return [
        ADDRESSING["PhysicalStorageBuffer64" if by_address else "Logical"],
        stated[1] if stated else MEMORY["GLSL450"],
    ]


def _source(module: Module) -> list[Instruction]:
    stated = _stated_pair(module, "spirv.Source")
    if not stated and (version := _stated_pair(module, "opencl.ocl.version")):
        if max(version) >= 100:
            raise InvalidModuleError(f"!opencl.ocl.version says {version[0]}.{version[1]}")
        stated = [SOURCE["OpenCL_C"], (version[0] * 100_000) + (version[1] * 1000)]
    return [instruction(OP["Source"], stated)] if stated and stated[0] in SOURCE.by_number else []


def write(program: Program) -> tuple[int, list[Instruction]]:
    """Once all functions are written. Gives the version too."""
    out, symbols, needs = program.out, program.symbols, program.out.needs
    called = {each for used in symbols.references.values() for each in used}
    entries = [_entry_point(program, entry, called) for entry in program.entries]
    model = pack(out.operands(["AddressingModel", "MemoryModel"], _memory_model(program)))
    needs.capability(program.flavour.capability)
    if not entries:
        needs.capability("Linkage")
    version, capabilities, extensions = needs.resolve()
    if "Float16" in capabilities:  # which allows all that Float16Buffer does
        capabilities = [name for name in capabilities if name != "Float16Buffer"]

    processes = out.processes if version >= version_word("1.1") else []

    @remembered
    def is_listed(variable: Value) -> bool:
        return version >= version_word("1.4") or symbols.storage(variable) in ("Input", "Output")

    return version, [
        *(instruction(OP["Capability"], [CAPABILITY[name]]) for name in capabilities),
        *(instruction(OP["Extension"], pack_string(name)) for name in extensions),
        *out.sections["imports"],
        instruction(OP["MemoryModel"], model),
        *(
            instruction(OP["EntryPoint"], start + [symbols.ids[v] for v in used if is_listed(v)])
            for start, used in entries
        ),
        *out.sections["modes"],
        *out.sections["strings"],
        *_source(program.module),
        *out.sections["names"],
        *(instruction(OP["ModuleProcessed"], pack_string(text)) for text in processes),
    ]
