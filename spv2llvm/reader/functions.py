"""The signatures of functions, and the metadata that describes a kernel's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.values import Argument, Function
from spv2llvm.mapping import mangling, opcodes
from spv2llvm.mapping.declarations import Decl, Decoration, alignment, has
from spv2llvm.mapping.opencl.names import ACCESSES, opaque_name
from spv2llvm.reader.annotations import resolved
from spv2llvm.reader.checks import require, wrong_type
from spv2llvm.reader.context import ModuleContext
from spv2llvm.reader.sections import FunctionSource, Sections
from spv2llvm.reader.variables import (
    keep_decorations,
    linkage_of,
    llvm_linkage,
    safe_name,
)
from spv2llvm.spirv.grammar import DECORATION, table
from spv2llvm.spirv.module import Instruction

ATTRIBUTE, ALIGNMENT = DECORATION["FuncParamAttr"], DECORATION["Alignment"]
PARAMETER_ATTRIBUTE = table("FunctionParameterAttribute")
NO_ALIAS = (ATTRIBUTE, PARAMETER_ATTRIBUTE["NoAlias"])
COLUMNS = [
    f"kernel_arg_{key}"
    for key in ("addr_space", "access_qual", "type", "base_type", "type_qual", "name")
]
CONTROLS = {table("FunctionControl")[n]: word for n, word in opcodes.FUNCTION_CONTROLS.items()}

Row = tuple[int | str, ...]


def _describe(
    context: ModuleContext, argument: Argument, type_id: int, decorations: Sequence[Decoration]
) -> list[Decoration]:
    """Gives a parameter the attributes for its decorations, and returns those that have none."""
    is_pointer, rest = argument.type.kind == "pointer", []
    attributes: list[str] = []
    argument.attributes = attributes
    for decoration in decorations:
        name = PARAMETER_ATTRIBUTE.name(decoration[1]) if decoration[0] == ATTRIBUTE else ""
        if name in ("ByVal", "Sret") and (memory := context.pointees[type_id]):
            if name == "ByVal":
                argument.by_value = memory.type
            else:
                argument.returned_in = memory.type
        elif name in opcodes.PARAMETER_ATTRIBUTES:
            if (argument.type.kind == "int") if name.endswith("ext") else is_pointer:
                attributes.append(opcodes.PARAMETER_ATTRIBUTES[name])
        elif decoration[0] != ALIGNMENT:
            rest.append(decoration)
    if is_pointer and (align := alignment(decorations)):
        attributes.append(f"align {align}")
    if "readnone" in attributes and "readonly" in attributes:
        attributes.remove("readonly")
    return rest


def _callback_signature(context: ModuleContext, signature: Decl, user: Instruction) -> Decl:
    """That of a function which a cooperative matrix instruction calls, as the writer needs it.

    It keeps what a decoder's pointer points at. Elements are unsigned where the matrix's LLVM type
    has lost their sign.
    """
    matrix = context.decls[user[1]]
    if context.types[user[1]].name != "spirv.CooperativeMatrixKHR" or not matrix.element.is_signed:
        return signature
    unsigned = Decl("TypeInt", matrix.element.operands[0], 0)

    def stated(decl: Decl) -> Decl:
        if decl.op == "TypeVector" and decl.element is matrix.element:
            return Decl("TypeVector", unsigned, decl.operands[1])
        return unsigned if decl is matrix.element else decl

    return Decl("TypeFunction", *map(stated, signature.operands))


def declare(
    context: ModuleContext, sections: Sections, source: FunctionSource, entry: str | None
) -> Function:
    """Adds the function, without its body. `entry` is its name as an entry point."""
    (_, _, id, control, type_id), parameters = source.head, source.parameters
    decorations, encoder = context.decorations.get(id, []), context.encoder
    name, linkage = linkage_of(decorations)
    if entry is not None:
        name, decorations = (
            safe_name(entry),
            [d for d in decorations if d[0] != DECORATION["LinkageAttributes"]],
        )
    if context.types[type_id].kind != "function":
        raise InvalidModuleError(f"%{type_id} is not a function's type")
    function = Function(context.module, context.types[type_id], name or safe_name(context.name(id)))
    context.functions.setdefault(id, function)
    function.linkage = "" if entry is not None else llvm_linkage(linkage)
    if not function.name.startswith("llvm."):
        function.calling_convention = (
            "spir_kernel" if entry is not None and not context.is_shader else "spir_func"
        )
        function.attributes = {"nounwind"}
        if not context.is_shader or linkage == "Import":
            function.attributes.add("convergent")
    for bit, attribute in CONTROLS.items():
        if (control & bit) and "alwaysinline" not in function.attributes:
            function.attributes.add(attribute)
    if (
        control & table("FunctionControl")["OptNoneEXT"]
    ) and "alwaysinline" not in function.attributes:
        function.attributes |= {"noinline", "optnone"}
    require(len(parameters) == len(function.args), "its type has another number of parameters")
    others = []
    for argument, (_, parameter_type, parameter) in zip(function.args, parameters):
        if context.types[parameter_type] is not argument.type:
            raise wrong_type(f"%{parameter}", context.types[parameter_type], argument.type)
        argument.name = context.name(parameter)
        others.append(
            _describe(context, argument, parameter_type, context.decorations.get(parameter, ()))
        )
        if "noalias" in argument.attributes and sections.synchronises(id):
            # To LLVM, `noalias` also says that no other invocation writes there during a barrier.
            argument.attributes = [each for each in argument.attributes if each != "noalias"]
            others[-1].append(NO_ALIAS)
    if any(others):
        nodes = [encoder.decorations(resolved(context, each)) for each in others]
        function.set_metadata("spirv.ParameterDecorations", context.module.node(*nodes))
    signature = context.decls[type_id]
    if linkage and entry is None and any(each.op == "TypePointer" for each in signature.operands):
        function.set_metadata("spirv.Type", encoder.node(signature))
    elif id in sections.called_back:
        stated = _callback_signature(context, signature, sections.called_back[id])
        function.set_metadata("spirv.Type", encoder.node(stated))
    keep_decorations(context, function, [each for each in decorations if each[0] != ATTRIBUTE])
    return function


def _type_name(context: ModuleContext, decl: Decl, unsigned: bool, depth: int = 0) -> str:
    """As OpenCL C spells it."""
    if decl.op == "TypePointer":
        return ("void" if depth > 8 else _type_name(context, decl.element, False, depth + 1)) + "*"
    if decl.op in ("TypeStruct", "TypeOpaque"):
        return decl.name.replace(".", " ", 1) or "struct"
    if (
        decl.op == "TypeUntypedPointerKHR"
        or decl.is_array
        or decl.op in ("TypeMatrix", "TypeFunction")
    ):
        return "void" + "*" * (decl.op == "TypeUntypedPointerKHR")
    type = context.value_types.of(decl)
    return opaque_name(type) + "_t" if type.kind == "target" else mangling.c_name(type, unsigned)


def _row(
    context: ModuleContext, argument: Argument, type_id: int, decorations: Sequence[Decoration]
) -> Row:
    """What the metadata says about one argument, in the order of `COLUMNS`, without its name."""
    type, decl = argument.type, context.decls[type_id]
    has_access = type.name in ("spirv.Image", "spirv.Pipe") and len(type.numbers) in (1, 7)
    qualifiers = {
        "const": "readonly" in argument.attributes,
        "restrict": NO_ALIAS in decorations,
        "volatile": has(decorations, "Volatile"),
        "pipe": type.name == "spirv.Pipe",
    }
    is_unsigned = "zeroext" in argument.attributes
    name = _type_name(context, decl.element if argument.by_value else decl, is_unsigned)
    return (
        1 if has_access else type.addrspace,
        list(ACCESSES)[type.numbers[-1]] if has_access else "none",
        name,
        name,
        " ".join(word for word, holds in qualifiers.items() if holds),
    )


class KernelArguments:
    """Writes the `kernel_arg_` metadata, in which clang describes a kernel's arguments."""

    def __init__(self, context: ModuleContext) -> None:
        self.context = context
        # llvm-spirv keeps what the source said in strings, each a key, a dot and a list.
        self.stated = dict(text.rpartition(".")[::2] for text in context.strings.values())
        self.rows: dict[tuple[Any, ...], Row] = {}

    def describe(self, function: Function, parameters: Sequence[Instruction]) -> None:
        context, rows = self.context, []
        for argument, (_, type_id, id) in zip(function.args, parameters):
            decorations = context.decorations.get(id, ())
            if (key := (type_id, *decorations)) not in self.rows:
                self.rows[key] = _row(context, argument, type_id, decorations)
            rows.append((*self.rows[key], argument.name))
        for at, kind in enumerate(COLUMNS):
            stated = self.stated.get(f"{kind}.{function.name}", "").split(",")[:-1]
            values = stated if len(stated) == len(rows) else [row[at] for row in rows]
            if kind != "kernel_arg_name" or any(values):
                function.set_metadata(kind, context.module.node(*values))
