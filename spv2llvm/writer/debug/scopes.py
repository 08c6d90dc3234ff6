"""The instructions for compilation units, functions, blocks and variables."""

from __future__ import annotations

from spv2llvm.ir.debug import Described
from spv2llvm.ir.values import Variable
from spv2llvm.mapping import debug_info
from spv2llvm.spirv.grammar import table
from spv2llvm.writer.debug import expressions, types
from spv2llvm.writer.debug.entities import DEFINE, Entities, defines

LANGUAGES = {f"DW_LANG_{name}": n for n, name in debug_info.LANGUAGES.items()}
IMPORTS = tuple(f"DW_TAG_{name}" for name in debug_info.IMPORTS)
FORMAT_VERSION = 0x10000


def _language(e: Entities, name: str) -> int:
    if "plus_plus" in name or "CPP" in name or name == "DW_LANG_HIP":
        return table("SourceLanguage")["CPP_for_OpenCL"]
    number = LANGUAGES.get(name, 0)
    return number if e.is_200 or number < 100 else 0


def _locate_global(e: Entities, located: Described, holder: Variable | None) -> None:
    """Notes where a global is. A variable that holds only a part of one cannot be stated."""
    words = expressions.words_of(located.fields.get("expr", ""))
    if not (variable := located.node_at("var")):
        return
    e.ids[variable]
    if words[:1] == ["DW_OP_constu"] and words[2:] == ["DW_OP_stack_value"]:
        e.variables[variable] = int(words[1])
    elif holder and (not words or words[2:] == ["DW_OP_swap", "DW_OP_xderef"]):
        e.variables[variable] = holder


def _keep(e: Entities, entities: list[Described]) -> None:
    """Writes these although no code names them."""
    for each in entities:
        if each.kind == "DIGlobalVariableExpression":
            _locate_global(e, each, None)
        elif each.kind.endswith("Type"):
            e.type(each)
        elif each.kind == "DIImportedEntity":
            # llvm-spirv wants an operand more than OpenCL's set has, and cannot read it otherwise.
            if each.tag in IMPORTS and not e.section.set.is_opencl:
                e.ids[each.node]
        elif each.tag in DEFINE:
            e.ids[each.node]


def locate_globals(e: Entities) -> None:
    """Once all variables are written."""
    for variable in e.out.module.variables:
        if "dbg" in variable.metadata and variable in e.symbols.ids:
            _locate_global(e, e.described[variable.metadata["dbg"]], variable)


@defines("DICompileUnit")
def unit(e: Entities, id: int, entity: Described) -> None:
    flags = [node.plain for node in e.out.module.named("llvm.module.flags")]
    operands = {
        **e.common(entity),
        "version": FORMAT_VERSION,
        "dwarf": next((row[2] for row in flags if row[1:2] == ["Dwarf Version"]), 4),
        "language": _language(e, entity.fields.get("language", "")),
        "producer": entity.text("producer"),
    }
    e.section.define(id, "CompilationUnit", operands)
    for key in ("enums", "retainedTypes", "globals", "imports"):
        _keep(e, e.listed(entity, key))


@defines("DISubprogram")
def function(e: Entities, id: int, entity: Described) -> None:
    section, type = e.section, e.at(entity, "type")
    base = e.type(type) if type else section.once("TypeFunction", {"flags": 0}, [types.nothing(e)])
    operands = {**e.common(entity), "base": base, "parent": e.parent(entity)}
    if "unit" not in entity.fields:
        section.define(id, "FunctionDeclaration", operands)
        return
    own = e.functions.get(entity.node)
    operands |= {
        "scope_line": entity.number("scopeLine"),
        "function": e.symbols.ids[own] if own else None,
    }
    if declaration := entity.node_at("declaration"):
        operands["declaration"] = e.ids[declaration]
    section.define(id, "Function", operands)
    types.template(e, id, entity)
    _keep(e, e.listed(entity, "retainedNodes"))


@defines("DILexicalBlock", "DINamespace", "DIModule")
def block(e: Entities, id: int, entity: Described) -> None:
    """A block with a name is a namespace."""
    operands = {**e.common(entity), "parent": e.parent(entity)}
    if entity.kind == "DILexicalBlock":
        del operands["name"]
    if entity.kind == "DIModule" and e.is_200:
        operands |= {key: entity.text(key) for key in ("configMacros", "includePath", "apinotes")}
        e.section.define(id, "Module", operands | {"is_declaration": entity.is_set("isDecl")})
        return
    is_inline = types.boolean(e, entity.is_set("exportSymbols")) if e.is_200 else None
    e.section.define(id, "LexicalBlock", operands | {"is_inline": is_inline})


@defines(*IMPORTS)
def imported(e: Entities, id: int, entity: Described) -> None:
    target, known = e.at(entity, "entity"), None
    if target and target.kind.endswith("Type"):
        known = e.type(target)
    elif target and target.tag in DEFINE and target.kind != "DIImportedEntity":
        known = e.ids[target.node]
    operands = {"tag": IMPORTS.index(entity.tag), "entity": known, "parent": e.parent(entity)}
    e.section.define(id, "ImportedEntity", {**e.common(entity), **operands})


@defines("DIGlobalVariable")
def global_variable(e: Entities, id: int, entity: Described) -> None:
    held = e.variables.get(entity.node)
    place = e.symbols.ids[held] if isinstance(held, Variable) else None
    operands = {
        **e.common(entity),
        "base": e.base(entity, "type"),
        "parent": e.parent(entity),
        "variable": e.section.number(held) if isinstance(held, int) else place,
        "flags": debug_info.LOCAL * entity.is_set("isLocal")
        + debug_info.DEFINITION * entity.is_set("isDefinition"),
    }
    if (declaration := e.at(entity, "declaration")) and declaration.tag in types.MEMBERS:
        operands["declaration"] = e.ids[declaration.node]
    e.section.define(id, "GlobalVariable", operands)


@defines("DILocalVariable")
def local_variable(e: Entities, id: int, entity: Described) -> None:
    operands = {**e.common(entity), "base": e.base(entity, "type")}
    operands["parent"] = e.scope(e.at(entity, "scope"))
    if entity.number("arg"):
        operands["argument"] = entity.number("arg")
    e.section.define(id, "LocalVariable", operands)


@defines("DILocation")
def inlined_at(e: Entities, id: int, entity: Described) -> None:
    operands = {key: entity.number(key) for key in ("line", "column")}
    operands["scope"] = e.scope(e.at(entity, "scope"))
    if outer := entity.node_at("inlinedAt"):
        operands["inlined"] = e.ids[outer]
    e.section.define(id, "InlinedAt", operands)
