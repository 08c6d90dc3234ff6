"""The metadata for compilation units, functions, blocks and variables."""

from __future__ import annotations

from spv2llvm.ir import constants
from spv2llvm.ir.debug import spelled
from spv2llvm.ir.text.names import quote
from spv2llvm.ir.values import Variable
from spv2llvm.mapping import debug_info
from spv2llvm.mapping.debug_info import DEFINITION, LOCAL
from spv2llvm.reader.debug import expressions
from spv2llvm.reader.debug.entities import Entity
from spv2llvm.reader.debug.nodes import SCOPES, Nodes, describes, flag_names, is_namespace, string
from spv2llvm.reader.debug.types import named


def column_of(number: int) -> int:
    """LLVM has 16 bits for it."""
    return number if number < (1 << 16) else 0


def _located_global(n: Nodes, entity: Entity) -> str:
    """Says where a global variable is: in an LLVM variable, or as a constant."""
    value = n.context.values.get(entity["variable"])
    found = expressions.operations(n.entities, entity["variable"]) or []
    if isinstance(value, constants.NUMBERS) and value.type.width <= 64:
        found = [("constu", [value.bits]), ("stack_value", [])]
    text = spelled(
        "DIGlobalVariableExpression", var=n.made[entity].ref, expr=expressions.text(found)
    )
    if isinstance(value, Variable) and "dbg" not in value.metadata:
        value.set_metadata("dbg", n.shared[text])
    return n.shared[text].ref


def _imports(n: Nodes, holder: Entity) -> list[str]:
    return [n.ref(each.id, "ImportedEntity") for each in n.held[holder]]


@describes("CompilationUnit")
def unit(n: Nodes, entity: Entity) -> str:
    held = n.held[entity]
    outer = [each for each in held if not n.function_of[n.entities[each["parent"]]]]
    is_optimised = any(e["flags"] & debug_info.OPTIMISED for e in n.entities.of_kind("Function"))
    return "distinct " + spelled(
        "DICompileUnit",
        language="DW_LANG_" + debug_info.LANGUAGES.get(entity["language"], "C99"),
        file=n.files[entity["source"]] if n.path(entity["source"]) else n.file_named("<unknown>"),
        producer=string(entity.text("producer") or n.context.producer),
        isOptimized="true" * is_optimised,
        emissionKind="FullDebug",
        enums=n.listed(n.ref(each.id, "TypeEnum") for each in outer),
        retainedTypes=n.listed(n.ref(each.id, "TypeComposite", "Typedef") for each in outer),
        globals=n.listed(_located_global(n, e) for e in held if e.kind == "GlobalVariable"),
        imports=n.listed(_imports(n, entity)),
    )


@describes("Function", "FunctionDeclaration")
def function(n: Nodes, entity: Entity) -> str:
    is_defined, file = entity.kind == "Function", n.files[entity["source"]]
    flags = (entity["flags"] & ~DEFINITION) | (DEFINITION * is_defined)
    linkage = entity.text("linkage")
    fields = {
        "name": string(entity.text("name")),
        "linkageName": string(linkage if linkage != entity.text("name") else ""),
        "scope": n.scope(entity) or file,
        **n.place(entity),
        "type": n.ref(entity["base"], "TypeFunction")
        or n.shared["!DISubroutineType(types: null)"].ref,
        "scopeLine": entity["scope_line"],
        "flags": flag_names(flags),
        "spFlags": " | ".join(
            name for name, bit in debug_info.FUNCTION_FLAGS.items() if flags & bit
        ),
        "templateParams": n.template_parameters(entity),
    }
    if not is_defined:
        return spelled("DISubprogram", **fields | {"spFlags": fields["spFlags"] or "0"})
    return "distinct " + spelled(
        "DISubprogram",
        **fields,
        unit=n.made[n.unit_of(entity)].ref,
        declaration=n.ref(entity["declaration"], "FunctionDeclaration"),
        retainedNodes=n.listed(n.made[each].ref for each in n.held[entity]),
    )


@describes("LexicalBlock", "LexicalBlockDiscriminator")
def block(n: Nodes, entity: Entity) -> str:
    scope = n.scope(entity)
    if is_namespace(entity) or not n.function_of[entity]:
        name = string(entity.text("name"))
        is_inline = "true" * bool(n.entities.constant(entity["is_inline"]))
        return spelled("DINamespace", name=name, scope=scope or "null", exportSymbols=is_inline)
    if entity.kind == "LexicalBlockDiscriminator":
        file, number = n.files[entity["source"]], str(entity["discriminator"])
        return spelled("DILexicalBlockFile", scope=scope, file=file, discriminator=number)
    column = column_of(entity["column"]) if entity["line"] else 0
    return "distinct " + spelled("DILexicalBlock", scope=scope, **n.place(entity), column=column)


@describes("Module")
def module(n: Nodes, entity: Entity) -> str:
    texts = {key: string(text) for key, text in entity.texts.items()}
    fields = texts | {
        "name": quote(entity.text("name")),
        "isDecl": "true" * bool(entity["is_declaration"]),
    }
    return spelled("DIModule", scope=n.scope(entity) or "null", **fields, **n.place(entity))


@describes("ImportedEntity")
def imported(n: Nodes, entity: Entity) -> str:
    return spelled(
        "DIImportedEntity",
        tag="DW_TAG_" + named(debug_info.IMPORTS, entity, "tag"),
        name=string(entity.text("name")),
        scope=n.ref(entity["parent"], *SCOPES) or n.made[n.unit_of(entity)].ref,
        entity=n.ref(entity["entity"], "Type", "GlobalVariable", *SCOPES),
        **n.place(entity),
    )


@describes("GlobalVariable")
def global_variable(n: Nodes, entity: Entity) -> str:
    type, linkage = n.type(entity["base"]), entity.text("linkage")
    unknown = f'!DIBasicType(tag: DW_TAG_unspecified_type, name: "{debug_info.VOID}")'
    return "distinct " + spelled(
        "DIGlobalVariable",
        name=string(entity.text("name")),
        linkageName=string(linkage if linkage != entity.text("name") else ""),
        scope=n.scope(entity) or n.made[n.unit_of(entity)].ref,
        **n.place(entity),
        type=n.shared[unknown].ref if type == "null" else type,
        isLocal="true" if entity["flags"] & LOCAL else "false",
        isDefinition="true" if entity["flags"] & DEFINITION else "false",
        declaration=n.ref(entity["declaration"], "TypeMember"),
    )


@describes("LocalVariable")
def local_variable(n: Nodes, entity: Entity) -> str:
    return spelled(
        "DILocalVariable",
        name=string(entity.text("name")),
        arg=n.arguments.get(entity, 0),
        scope=n.scope(entity),
        **n.place(entity),
        type=n.type(entity["base"]),
        flags=flag_names(entity["flags"] & ~3),  # which has no access to state
    )


@describes("InlinedAt")
def inlined_at(n: Nodes, entity: Entity) -> str:
    return "distinct " + spelled(
        "DILocation",
        line=str(entity["line"]),
        column=column_of(entity["column"]),
        scope=n.ref(entity["scope"], *SCOPES),
        inlinedAt=n.ref(entity["inlined"], "InlinedAt"),
    )
