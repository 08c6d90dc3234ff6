"""The instruction for each kind of debug type."""

from __future__ import annotations

import re

from spv2llvm.ir.constants import number
from spv2llvm.ir.debug import Described
from spv2llvm.ir.types import I1, VOID
from spv2llvm.mapping import debug_info
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import STORAGE
from spv2llvm.writer.debug import expressions
from spv2llvm.writer.debug.entities import DEFINE, RECORDS, Entities, defines
from spv2llvm.writer.debug.section import Operands

POINTERS = {
    "DW_TAG_pointer_type": 0,
    "DW_TAG_reference_type": debug_info.LVALUE,
    "DW_TAG_rvalue_reference_type": debug_info.RVALUE,
}
QUALIFIERS = tuple(f"DW_TAG_{name}" for name in debug_info.QUALIFIERS)
MEMBERS = ("DW_TAG_member", "DW_TAG_variable", "DW_TAG_inheritance")
ENCODINGS = {f"DW_ATE_{name}": at for at, name in enumerate(debug_info.ENCODINGS)}
ENCODINGS["DW_ATE_UTF"] = ENCODINGS["DW_ATE_unsigned"]
STORAGE_CLASSES = {space: STORAGE[name] for name, space in SPACE.items() if name in STORAGE.by_name}
DYNAMIC = ("dataLocation", "associated", "allocated", "rank")
MOST_LANES = 4  # of a DebugTypeVector that spirv-val accepts


def _under(e: Entities, type: Described | None, *tags: str) -> Described | None:
    """The first of a type, its base and so on that has none of these tags."""
    for _ in range(1000):  # they may form a cycle
        if not type or type.tag not in tags:
            return type
        type = e.at(type, "baseType")
    return None


def _plain(e: Entities, type: Described | None) -> Described | None:
    return _under(e, type, "DW_TAG_typedef", *QUALIFIERS)


def _constant(e: Entities, text: str) -> int | None:
    """The id of an integer that is written with its type."""
    found = re.fullmatch(r"i\d+ (-?\d+|true|false)", text)
    if not found:
        return None
    value = int(found[1]) if found[1][-1].isdigit() else int(found[1] == "true")
    return e.section.number(value) if abs(value) < (1 << 64) else None


def nothing(e: Entities) -> int:
    """What a function returns if it returns no value."""
    return e.out.type(VOID)


def boolean(e: Entities, value: int) -> int:
    return e.symbols.constant(number(I1, value), {})


def computed(e: Entities, entity: Described, key: str) -> int | None:
    """A number, a variable or an expression, such as gives the length of an array."""
    text = entity.fields.get(key, "")
    if text.startswith("!DIExpression"):
        return expressions.expression(e.section, expressions.words_of(text))
    if variable := e.at(entity, key):
        return e.ids[variable.node] if variable.kind.endswith("Variable") else None
    return _constant(e, f"i64 {text}")


@defines("DIBasicType", "DW_TAG_base_type", "DW_TAG_unspecified_type")
def basic(e: Entities, id: int, type: Described) -> None:
    encoding, size = ENCODINGS.get(type.fields.get("encoding", ""), 0), type.number("size")
    if encoding == ENCODINGS["DW_ATE_complex_float"] and not e.is_200:
        encoding = 0
    if encoding == ENCODINGS["DW_ATE_boolean"] and not e.out.flavour.has_addresses:
        size = 32  # as shader compilers state it
    operands = {"size": size, "encoding": encoding, "flags": 0}
    e.section.define(id, "TypeBasic", {"name": type.text("name"), **operands})


@defines(*POINTERS)
def pointer(e: Entities, id: int, type: Described) -> None:
    """As a literal, a storage class needs its capability, so only one in use is named."""
    storage = STORAGE_CLASSES.get(type.number("dwarfAddressSpace"), STORAGE["Function"])
    entry = STORAGE.by_number[storage]
    if e.section.set.is_opencl and entry.capabilities and entry not in e.out.needs.entries:
        storage = STORAGE["Function"]
    flags = e.flags(type) | POINTERS[type.tag]
    e.section.define(id, "TypePointer", {"base": e.base(type), "storage": storage, "flags": flags})


@defines(*QUALIFIERS)
def qualifier(e: Entities, id: int, type: Described) -> None:
    operands = {"base": e.base(type), "qualifier": QUALIFIERS.index(type.tag)}
    e.section.define(id, "TypeQualifier", operands)


@defines("DW_TAG_typedef")
def typedef(e: Entities, id: int, type: Described) -> None:
    """spirv-val wants its base to be a DebugTypeBasic.

    So for that, a typedef of anything else is a second instruction for its base, with an OpName.
    """
    base = e.at(type, "baseType")
    if e.is_strict:
        base = e.written_as(_under(e, base, "DW_TAG_typedef"))
    if not (e.is_strict and base) or base.kind == "DIBasicType":
        operands = {"base": e.type(base), "parent": e.parent(type)}
        e.section.define(id, "Typedef", {**e.common(type), **operands})
        return
    e.out.name(id, type.text("name"))
    if base.tag in RECORDS:
        e.section.define(id, "TypeTemplate", {"target": e.type(base)})
    else:
        DEFINE[base.tag](e, id, base)


@defines("DW_TAG_ptr_to_member_type")
def member_pointer(e: Entities, id: int, type: Described) -> None:
    e.section.define(
        id, "TypePtrToMember", {"base": e.base(type), "parent": e.base(type, "extraData")}
    )


@defines("DIStringType", "DW_TAG_string_type")
def text(e: Entities, id: int, type: Described) -> None:
    operands = {
        "name": type.text("name"),
        "base": None,
        "stringLocationExpression": computed(e, type, "stringLocationExpression"),
        "size": type.number("size"),
        "stringLength": computed(e, type, "stringLength")
        or computed(e, type, "stringLengthExpression"),
    }
    e.section.define(id, "TypeString", operands)


def _length(subrange: Described) -> int:
    """0 if it is not a constant."""
    if "count" not in subrange.fields and subrange.number("upperBound"):
        start = subrange.number("lowerBound") if "lowerBound" in subrange.fields else 1
        return max(subrange.number("upperBound") - start + 1, 0)
    return max(subrange.number("count"), 0)


def _count(e: Entities, subrange: Described | None) -> int:
    """In OpenCL's set, spirv-val wants a length that is not known to be an unsigned variable."""
    section, length = e.section, _length(subrange) if subrange else 0
    variable = subrange and e.at(subrange, "count")
    type = variable and _plain(e, e.at(variable, "type"))
    if variable and type and type.fields.get("encoding") == "DW_ATE_unsigned":
        return e.ids[variable.node]
    if length or not (e.is_strict and section.set.is_opencl):
        return section.number(length or (0 if e.is_strict else -1))
    word: Operands = {"name": "unsigned", "size": 32, "encoding": ENCODINGS["DW_ATE_unsigned"]}
    place = {"source": e.source(None), "line": 0, "column": 0, "parent": e.scope(None)}
    nameless: Operands = {"name": "", "linkage": "", "variable": None, "flags": 0}
    return section.once(
        "GlobalVariable", {"base": section.once("TypeBasic", word), **place, **nameless}
    )


def _array_200(e: Entities, id: int, type: Described, subranges: list[Described]) -> None:
    ids = []
    for each in subranges:
        keys = ["lowerBound", "upperBound", "count", *["stride"] * ("stride" in each.fields)]
        ids.append(e.section.once("TypeSubrange", {key: computed(e, each, key) for key in keys}))
    dynamic = {key: computed(e, type, key) for key in DYNAMIC}
    kind = "TypeArrayDynamic" if any(dynamic.values()) else "TypeArray"
    e.section.define(id, kind, {"base": e.base(type), **dynamic}, ids)


@defines("DW_TAG_array_type")
def array(e: Entities, id: int, type: Described) -> None:
    section, subranges = e.section, e.listed(type, "elements")
    lengths, element = [*map(_length, subranges)] or [0], _plain(e, e.at(type, "baseType"))
    is_short = len(lengths) == 1 and 0 < lengths[0] <= MOST_LANES
    is_vector = "DIFlagVector" in type.fields.get("flags", "")
    if is_vector and element and element.kind == "DIBasicType" and (is_short or not e.is_strict):
        section.define(id, "TypeVector", {"base": e.type(element), "count": lengths[0]})
    elif type.text("name") in debug_info.MATRICES and is_short and not section.set.is_opencl:
        by_columns = boolean(e, debug_info.MATRICES.index(type.text("name")))
        operands = {"base": e.base(type), "count": lengths[0], "is_column_major": by_columns}
        section.define(id, "TypeMatrix", operands)
    elif e.is_200 and subranges:
        _array_200(e, id, type, subranges)
    else:
        counts = [_count(e, each) for each in subranges] or [_count(e, None)]
        base = e.base(type)
        if not e.is_strict:  # llvm-spirv wants a lower bound after the counts, for each
            starts = [computed(e, each, "lowerBound") or section.none() for each in subranges]
            section.define(id, "TypeArray", {"base": base}, counts + (starts or [section.none()]))
            return
        for count in reversed(counts[1:]):  # as it would misread a list of several
            base = section.once("TypeArray", {"base": base}, [count])
        section.define(id, "TypeArray", {"base": base}, counts[:1])


@defines("DISubroutineType")
def function_type(e: Entities, id: int, type: Described) -> None:
    result, *parameters = type.nodes_at("types") or [None]
    ids = [e.type(e.described[each]) for each in parameters if each]
    returned = e.type(e.described[result]) if result else nothing(e)
    e.section.define(id, "TypeFunction", {"flags": e.flags(type)}, [returned, *ids])


@defines("DW_TAG_enumeration_type")
def enumeration(e: Entities, id: int, type: Described) -> None:
    operands = {
        **e.common(type),
        "base": e.base(type) if e.at(type, "baseType") else None,
        "parent": e.parent(type),
        "size": type.number("size") or 32,
    }
    cases = [
        word
        for each in e.listed(type, "elements")
        for word in (e.section.number(each.number("value")), e.out.string(each.text("name")))
    ]
    e.section.define(id, "TypeEnum", operands, cases)


@defines(*RECORDS)
def composite(e: Entities, id: int, type: Described) -> None:
    """Methods name their class as their parent. spirv-val refuses them among its members."""
    members, flags = [], e.flags(type)
    for each in e.listed(type, "elements"):
        if each.tag in MEMBERS:
            e.owners.setdefault(each.node, type.node)
            members.append(e.ids[each.node])
        elif each.kind == "DISubprogram":
            method = e.ids[each.node]
            members += [] if e.is_strict else [method]
    if not (e.out.flavour.has_addresses or e.section.set.is_opencl):
        flags |= debug_info.UNKNOWN_LAYOUT
    operands = {"tag": RECORDS.index(type.tag), "size": type.number("size"), "flags": flags}
    e.section.define(
        id, "TypeComposite", {**e.common(type), "parent": e.parent(type), **operands}, members
    )
    template(e, id, type)


@defines(*MEMBERS)
def member(e: Entities, id: int, entity: Described) -> None:
    owner = e.scope(
        e.described[e.owners[entity.node]] if entity.node in e.owners else e.at(entity, "scope")
    )
    operands = {
        **e.common(entity),
        **dict.fromkeys(("parent", "child"), owner),
        "base": e.base(entity),
        "offset": entity.number("offset"),
        "size": entity.number("size"),
    }
    if entity.tag == "DW_TAG_inheritance":
        if e.is_strict:
            operands["base"] = e.type(_plain(e, e.at(entity, "baseType")))
        e.section.define(id, "TypeInheritance", operands)
        return
    is_static = e.flags(entity) & debug_info.STATIC
    if is_static and (value := _constant(e, entity.fields.get("extraData", ""))):
        operands["value"] = value
    e.section.define(id, "TypeMember", operands)


def _parameters(e: Entities, parameter: Described, name: str) -> list[int]:
    """A pack gives all that it holds, and a template a type of its name.

    llvm-spirv and the specification give the instructions for those two each other's numbers.
    """
    name, value = parameter.text("name") or name, parameter.fields.get("value", "")
    if parameter.tag == "DW_TAG_GNU_template_parameter_pack":
        return [id for each in e.listed(parameter, "value") for id in _parameters(e, each, name)]
    is_template = parameter.tag == "DW_TAG_GNU_template_template_param"
    base = e.unspecified(parameter.text("value")) if is_template else e.base(parameter, "type")
    operands = {**e.common(parameter), "name": name, "base": base, "value": _constant(e, value)}
    return [e.section.once("TypeTemplateParameter", operands)]


def template(e: Entities, id: int, entity: Described) -> None:
    """Says which parameters a class or a function has, if it is made from a template."""
    ids = [id for each in e.listed(entity, "templateParams") for id in _parameters(e, each, "")]
    if ids:
        e.section.once("TypeTemplate", {"target": id}, ids)
