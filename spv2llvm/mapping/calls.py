"""The rule by which any SPIR-V instruction is a call to `__spirv_<name>`, and the reverse."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from spv2llvm.ir import types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flags, Function, Module, Value, Variable
from spv2llvm.mapping import facts, mangling
from spv2llvm.mapping.mangling import CType
from spv2llvm.mapping.opcodes import ROUNDINGS
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import OP, Entry, table

PREFIX = "__spirv_"
BUILT_IN = PREFIX + "BuiltIn"
DECLARED = "Declared"  # a constant that LLVM cannot spell, by its place in the declarations
TRANSPOSED = "transposed"  # the postfix of a conversion that also transposes its matrix
# The result's type may be spelled with underscores, so it lasts until another postfix starts.
AFTER_RESULT = "sat|rt.|nonuniform|uniform|volatile|transposed|anywhere|from[EM]|to[EM]"
POSTFIX = f"_+(R.*?(?=_(?:{AFTER_RESULT})|$)|[^_]+)"
SETS = {
    "OpenCL.std": "ocl", "GLSL.std.450": "glsl", "NonSemantic.DebugPrintf": "debug",
    "SPV_AMD_gcn_shader": "amd", "SPV_AMD_shader_ballot": "amd",
    "SPV_AMD_shader_explicit_vertex_parameter": "amd", "SPV_AMD_shader_trinary_minmax": "amd",
    "Arm.MotionEngine.100": "arm", "TOSA.001000.1": "tosa",
}  # fmt: skip


class Builtin(NamedTuple):
    """The instruction that a `__spirv_` symbol stands for, and what else the symbol says."""

    name: str  # an opcode without `Op`, or such as `ocl_fmax`
    entry: Entry | None
    imported: str = ""  # its extended instruction set
    postfixes: tuple[str, ...] = ()  # such as `sat` or `rtz`
    parameters: tuple[CType, ...] = ()

    @property
    def rounding(self) -> str:
        return next((postfix for postfix in self.postfixes if postfix in ROUNDINGS), "")

    def encodings(self, side: str) -> list[str]:
        """Of small floats: `from` gives those of its first operands, and `to` its result's."""
        starts = (f"{side}E", f"{side}M")
        return [each.removeprefix(side) for each in self.postfixes if each.startswith(starts)]

    @property
    def has_small_floats(self) -> bool:
        return bool(self.encodings("from") or self.encodings("to"))


@cache
def _extended(prefix: str) -> dict[str, tuple[Entry, str]]:
    return {
        f"{prefix}_{name}": (entry, imported)
        for imported, short in SETS.items()
        if short == prefix
        for name, entry in table(imported).by_name.items()
    }


def entry_of(name: str) -> tuple[Entry | None, str]:
    """The grammar's entry of this name, and its extended instruction set if it has one."""
    prefix, underscore, _ = name.partition("_")
    if underscore and prefix in SETS.values():
        return _extended(prefix).get(name, (None, ""))
    return OP.by_name.get(name), ""


@lru_cache(maxsize=4096)
def parse_name(symbol: str) -> Builtin | None:
    """None if the symbol stands for no instruction."""
    name, parameters = mangling.demangle(symbol)
    if not name.startswith(PREFIX):
        return None
    name = name.removeprefix(PREFIX).partition(".")[0]
    ends = [match.start() for match in re.finditer("_|$", name)]
    for end in reversed(ends):
        entry, imported = entry_of(name[:end])
        if entry or name[:end] == DECLARED:
            postfixes = re.findall(POSTFIX, name[end:])
            canonical = entry.name if entry and not imported else name[:end]
            return Builtin(canonical, entry, imported, tuple(postfixes), parameters)
    return None


def builtin(value: Value) -> Builtin | None:
    """Which instruction a call stands for."""
    if not isinstance(value, Call) or value.callee.is_defined:
        return None
    return parse_name(value.callee.name)


def name_of(value: Value) -> str:
    """The name of the instruction that a call stands for. Empty for any other value."""
    found = builtin(value)
    return found.name if found else ""


def attributes(name: str, has_pointer: bool, postfix: str = "") -> set[str]:
    """The function attributes that hold for an instruction, so that LLVM can optimise around it.

    `nomerge` keeps two calls from becoming one with a phi, where SPIR-V may need a constant.
    """
    found = {"nounwind", "nomerge"}
    if name in facts.FINAL:
        return found | {"noreturn"}
    if postfix == "_volatile":
        return found
    if postfix == "_uniform":  # the index is the same only among those that run it together
        return found | {"convergent", "willreturn", "memory(none)"}
    if name in facts.ACROSS_LANES:  # it reads which invocations have been demoted to helpers
        memory = "read" if name.startswith("Image") else "inaccessiblemem: read"
        return found | {"convergent", "willreturn", f"memory({memory})"}
    if name in facts.PURE:
        return found | {"willreturn", "memory(none)"}
    if name in facts.READS:
        return found | {"willreturn", "memory(read)"}
    if name in facts.STANDARD:
        memory = "argmem: readwrite" if has_pointer else "none"
        return {"nounwind", "willreturn", f"memory({memory})"}
    if name in facts.COMPUTES and not has_pointer and "Cooperative" not in name:
        return found | {"willreturn", "memory(none)"}
    return found | {"convergent"}


@lru_cache(maxsize=1024)
def _declaration(
    name: str, postfix: str, type: Type, pointee: Type, *parameters: Type
) -> tuple[list[str], Type, set[str]]:
    """The symbols that a built-in may have, its signature and its attributes."""
    unsigned, var_arg = name in facts.UNSIGNED, name == "ocl_printf"
    parameters = parameters[:1] if var_arg else parameters
    spelled = [mangling.c_type(each, unsigned, pointee) for each in parameters]
    result = "_R" + mangling.c_name(type, name in facts.GIVES_UNSIGNED)
    results = [result] if name in facts.RESULT_IN_NAME else ["", result]
    symbols = [
        mangling.mangle(f"{PREFIX}{name}{each}{postfix}", spelled + [CType("z")] * var_arg)
        for each in results
    ]
    has_pointer = any(each.kind == "pointer" for each in parameters)
    return (
        symbols,
        types.function(type, parameters, var_arg),
        attributes(name, has_pointer, postfix),
    )


class Calls:
    """Declares the built-in functions and variables of one module as they are needed."""

    def __init__(self, module: Module, convention: str = "spir_func") -> None:
        self.module, self.convention = module, convention
        self.functions: dict[tuple[Any, ...], Function] = {}
        self.variables: dict[str, Variable] = {}

    def declare(self, symbols: Sequence[str], type: Type, attributes: set[str]) -> Function:
        """Under the first of the symbols that no other signature has."""
        for symbol in symbols:
            found = self.module.globals.get(symbol)
            if isinstance(found, Function) and found.ftype is type and not found.is_defined:
                return found
            if not found:
                break
        made = Function(self.module, type, symbol)
        made.calling_convention, made.attributes = self.convention, set(attributes)
        return made

    def call(
        self,
        b: Builder,
        name: str,
        type: Type,
        arguments: Sequence[Value],
        postfix: str = "",
        pointee: Type = types.I8,
        flags: Flags = (),
    ) -> Call:
        """Emits the call for an instruction. `pointee` is how pointers are mangled."""
        key = (name, postfix, type, pointee, *[argument.type for argument in arguments])
        callee = self.functions.get(key)
        if not callee:
            callee = self.functions[key] = self.declare(*_declaration(*key))
        return b.call(callee, arguments, flags)

    def variable(self, built_in: str, type: Type) -> Variable:
        found = self.variables.get(built_in) or self.module.globals.get(BUILT_IN + built_in)
        if not isinstance(found, Variable):
            found = Variable(self.module, type, BUILT_IN + built_in, SPACE["Input"])
            found.global_constant = True
        self.variables[built_in] = found
        return found


def built_in_name(variable: Value) -> str:
    """The BuiltIn that a variable's or a function's name stands for, if any."""
    name = mangling.demangle(variable.name)[0].partition(".")[0]
    plain = name.removeprefix(BUILT_IN)
    return plain if plain != name and plain in table("BuiltIn").by_name else ""
