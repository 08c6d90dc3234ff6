"""The metadata for each kind of debug type."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import constants
from spv2llvm.ir.debug import spelled
from spv2llvm.ir.text.names import quote
from spv2llvm.mapping import debug_info
from spv2llvm.mapping.debug_info import BIT_FIELD, LVALUE, RVALUE, STATIC
from spv2llvm.mapping.storage import SPACE
from spv2llvm.reader.debug import expressions
from spv2llvm.reader.debug.entities import Entity
from spv2llvm.reader.debug.layouts import VECTORS
from spv2llvm.reader.debug.nodes import Nodes, describes, flag_names, is_placeholder, string
from spv2llvm.spirv.grammar import STORAGE


def named(names: Sequence[str], entity: Entity, key: str) -> str:
    """DWARF's name for the number in this operand."""
    if entity[key] >= len(names):
        raise InvalidModuleError(f"Debug{entity.kind} %{entity.id} has the {key} {entity[key]}")
    return names[entity[key]]


def _derived(n: Nodes, entity: Entity, tag: str, **fields: object) -> str:
    name, base = string(entity.text("name")), n.type(entity["base"])
    return spelled("DIDerivedType", tag=f"DW_TAG_{tag}", name=name, baseType=base, **fields)


def _array(n: Nodes, entity: Entity, base: int, subranges: list[str], **fields: object) -> str:
    return spelled(
        "DICompositeType",
        tag="DW_TAG_array_type",
        baseType=n.type(base),
        size=n.layouts.size(entity.id),
        elements=n.listed(subranges),
        **fields,
    )


def _value(n: Nodes, id: int) -> str:
    """A constant, with its type."""
    value = n.context.values.get(id)
    return f"{value.type.text} {value.ref}" if isinstance(value, constants.NUMBERS) else ""


def _computed(n: Nodes, id: int) -> str:
    """A number, a variable or an expression, such as gives the length of an array."""
    if n.entities.constant(id) is not None:
        return str(constants.signed(n.context.values.get(id) or n.context.defaults[id]))
    if n.entities[id].kind == "Expression" and (found := expressions.operations(n.entities, id)):
        return expressions.text(found)
    return "" if is_placeholder(n.entities[id]) else n.ref(id, "LocalVariable", "GlobalVariable")


@describes("TypeBasic", "TypeCooperativeMatrixKHR")
def basic(n: Nodes, entity: Entity) -> str:
    name = string(entity.text("name") if entity.kind == "TypeBasic" else "cooperative matrix")
    if not entity["encoding"]:
        return spelled("DIBasicType", tag="DW_TAG_unspecified_type", name=name, size=entity["size"])
    encoding = "DW_ATE_" + named(debug_info.ENCODINGS, entity, "encoding")
    return spelled("DIBasicType", name=name, size=n.layouts.size(entity.id), encoding=encoding)


@describes("TypePointer")
def pointer(n: Nodes, entity: Entity) -> str:
    flags, storage = entity["flags"], STORAGE.name(entity["storage"])
    kind = "reference" if flags & LVALUE else "rvalue_reference" if flags & RVALUE else "pointer"
    return _derived(
        n,
        entity,
        f"{kind}_type",
        size=n.layouts.size(entity.id),
        flags=flag_names(flags & ~(LVALUE | RVALUE)),
        dwarfAddressSpace=str(SPACE[storage]) if storage in SPACE else "",
    )


@describes("TypeQualifier")
def qualifier(n: Nodes, entity: Entity) -> str:
    return _derived(n, entity, named(debug_info.QUALIFIERS, entity, "qualifier"))


@describes("Typedef")
def typedef(n: Nodes, entity: Entity) -> str:
    return _derived(n, entity, "typedef", scope=n.scope(entity), **n.place(entity))


@describes("TypePtrToMember")
def member_pointer(n: Nodes, entity: Entity) -> str:
    size, owner = n.layouts.size(entity.id), n.type(entity["parent"])
    return _derived(n, entity, "ptr_to_member_type", size=size, extraData=owner)


@describes(*VECTORS, "TypeMatrix")
def vector(n: Nodes, entity: Entity) -> str:
    subranges = [n.shared[f"!DISubrange(count: {entity['count']})"].ref]
    if entity.kind in VECTORS:
        return _array(n, entity, entity["base"], subranges, flags="DIFlagVector")
    name = debug_info.MATRICES[bool(n.entities.constant(entity["is_column_major"]))]
    return _array(n, entity, entity["base"], subranges, name=quote(name))


@describes("TypeSubrange")
def subrange(n: Nodes, entity: Entity) -> str:
    fields = {key: _computed(n, id) for key, id in entity.words.items()}
    if fields.get("count") or not fields.get("upperBound"):  # LLVM wants just one of the two
        fields |= {"count": fields.get("count") or "-1", "upperBound": ""}
    return spelled("DISubrange", **fields)


def _subranges(n: Nodes, array: Entity) -> list[str]:
    counts, starts = n.layouts.bounds(array)
    found = []
    for count, start in zip(counts, starts or [0] * len(counts)):
        length = _computed(n, count)
        text = spelled(
            "DISubrange",
            count="-1" if length in ("", "0") else length,
            lowerBound=_computed(n, start),
        )
        found.append(n.ref(count, "TypeSubrange") or n.shared[text].ref)
    return found


@describes("TypeArray")
def array(n: Nodes, entity: Entity) -> str:
    """An array of arrays is one array with several dimensions, as it is from clang."""
    subranges, base = list[str](), 0
    for each in n.entities.chain(entity, "base"):
        if each.kind != "TypeArray" or (subranges and n.context.name(each.id)):
            break
        subranges += _subranges(n, each)
        base = each["base"]
    return _array(n, entity, base, subranges)


@describes("TypeArrayDynamic")
def dynamic_array(n: Nodes, entity: Entity) -> str:
    fields = {key: _computed(n, id) for key, id in entity.words.items() if key != "base"}
    for key in ("associated", "allocated"):  # which LLVM does not take as plain numbers
        if fields.get(key, "").isdigit():
            fields[key] = expressions.text([("constu", [int(fields[key])])])
    return _array(n, entity, entity["base"], _subranges(n, entity), **fields)


@describes("TypeString")
def text(n: Nodes, entity: Entity) -> str:
    length, address = (
        _computed(n, entity[k]) for k in ("stringLength", "stringLocationExpression")
    )
    is_expression = length.startswith("!DIExpression")
    return spelled(
        "DIStringType",
        name=string(entity.text("name")),
        size=entity["size"],
        stringLocationExpression=address if address.startswith("!") else "",
        stringLengthExpression=length if is_expression else "",
        stringLength=length if length.startswith("!") and not is_expression else "",
    )


@describes("TypeFunction")
def function_type(n: Nodes, entity: Entity) -> str:
    flags = flag_names(entity["flags"] & (LVALUE | RVALUE))
    return spelled("DISubroutineType", flags=flags, types=n.listed(map(n.type, entity.rest)))


def _composite(n: Nodes, entity: Entity, tag: str, **fields: object) -> str:
    return "distinct " + spelled(
        "DICompositeType",
        tag=f"DW_TAG_{tag}",
        name=string(entity.text("name")),
        scope=n.scope(entity),
        **n.place(entity),
        size=n.layouts.size(entity.id),
        flags=flag_names(entity["flags"]),
        **fields,
    )


@describes("TypeEnum")
def enumeration(n: Nodes, entity: Entity) -> str:
    encoding = n.layouts.plain(entity["base"])["encoding"]
    is_unsigned = "unsigned" in "".join(debug_info.ENCODINGS[encoding : encoding + 1])
    cases = []
    for id, name in zip(entity.rest[::2], entity.rest[1::2]):
        value = n.entities.constant(id) or 0
        case = spelled(
            "DIEnumerator",
            name=quote(n.context.strings.get(name, "")),
            value=str(value if is_unsigned or not value else _computed(n, id)),
            isUnsigned="true" * is_unsigned,
        )
        cases.append(n.shared[case].ref)
    base = n.type(entity["base"])
    return _composite(n, entity, "enumeration_type", baseType=base, elements=n.listed(cases))


@describes("TypeComposite")
def composite(n: Nodes, entity: Entity) -> str:
    ids = dict.fromkeys([*entity.rest, *(each.id for each in n.methods[entity])])
    refs = [n.ref(id, "TypeMember", "TypeInheritance", "FunctionDeclaration") for id in ids]
    linkage = entity.text("linkage")
    return _composite(
        n,
        entity,
        named(debug_info.COMPOSITES, entity, "tag"),
        elements="" if entity["flags"] & debug_info.DECLARED_ONLY else n.listed(refs),
        templateParams=n.template_parameters(entity),
        # LLVM merges the types that have one identifier, so a plain name will not do.
        identifier=string(linkage if linkage != entity.text("name") else ""),
    )


@describes("TypeMember", "TypeInheritance")
def member(n: Nodes, entity: Entity) -> str:
    owner = n.owners.get(entity) or n.entities[entity["parent"] or entity["child"]]
    scope, flags = n.ref(owner.id, "TypeComposite"), entity["flags"] & ~BIT_FIELD
    offset, size = n.layouts.members[owner].get(entity, (entity["offset"], 0))
    if entity.kind == "TypeInheritance":
        return _derived(
            n, entity, "inheritance", scope=scope, offset=offset, flags=flag_names(flags)
        )
    whole, extra = n.layouts.size(entity["base"]), _value(n, entity["value"]) * bool(flags & STATIC)
    is_number = n.layouts.plain(entity["base"]).kind in ("TypeBasic", "TypeEnum")
    if is_number and whole and (0 < size < whole or entity["flags"] & BIT_FIELD):
        flags, extra = flags | BIT_FIELD, f"i64 {offset - offset % whole}"
    fields = {"size": size, "offset": offset, "flags": flag_names(flags), "extraData": extra}
    return _derived(n, entity, "member", scope=scope, **n.place(entity), **fields)


@describes("TypeTemplateParameter", "TypeTemplateTemplateParameter", "TypeTemplateParameterPack")
def template_parameter(n: Nodes, entity: Entity) -> str:
    name, kind = string(entity.text("name")), "DITemplateValueParameter"
    if entity.kind == "TypeTemplateTemplateParameter":
        value = "!" + quote(entity.text("template"))
        return spelled(kind, tag="DW_TAG_GNU_template_template_param", name=name, value=value)
    if entity.kind == "TypeTemplateParameterPack":
        value = n.listed(n.ref(id, "TypeTemplate") for id in entity.rest)
        return spelled(kind, tag="DW_TAG_GNU_template_parameter_pack", name=name, value=value)
    value = _value(n, entity["value"])
    kind = kind if value else "DITemplateTypeParameter"
    return spelled(kind, name=name, type=n.type(entity["base"]), value=value)
