"""Variables outside functions."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.instructions import Cast
from spv2llvm.ir.values import Global, Value, Variable
from spv2llvm.mapping.calls import BUILT_IN
from spv2llvm.mapping.declarations import Decoration, alignment, find, first, has
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import SPACE
from spv2llvm.reader.annotations import reads_global, resolved
from spv2llvm.reader.checks import require
from spv2llvm.reader.context import ModuleContext
from spv2llvm.reader.declarations import by_default
from spv2llvm.reader.ops.memory import variable_parts
from spv2llvm.spirv.grammar import DECORATION, table
from spv2llvm.spirv.module import Instruction

LINKAGES = {"Export": "", "Import": "", "LinkOnceODR": "linkonce_odr"}
OWN_STORAGE = {"Private", "Workgroup", "CrossWorkgroup", "Function"}
BUFFERS = (SPACE["StorageBuffer"], SPACE["Uniform"])
READ_ONLY = {"Input", "UniformConstant", "PushConstant"}
SAID_BY_LLVM = {DECORATION[name] for name in ("LinkageAttributes", "Alignment", "Constant")}


def safe_name(name: str) -> str:
    """A debug name must not pass for an intrinsic's or a built-in's."""
    return "_" + name if name.startswith(("llvm.", BUILT_IN, "\x01")) else name


def linkage_of(decorations: Sequence[Decoration]) -> tuple[str, str]:
    """The name that other modules know, and the kind of linkage; or two empty strings."""
    found = find(decorations, "LinkageAttributes")
    return (found[0], table("LinkageType").name(found[1])) if found else ("", "")


def llvm_linkage(linkage: str) -> str:
    """For a definition with this kind of linkage, or with none."""
    if linkage and linkage not in LINKAGES:
        raise UnsupportedError(f"the linkage type {linkage} has no translation")
    return LINKAGES[linkage] if linkage else "internal"


def keep_decorations(
    context: ModuleContext, value: Global, decorations: Sequence[Decoration]
) -> None:
    """Puts in metadata the decorations that LLVM has no syntax for."""
    kept = [each for each in decorations if each[0] not in SAID_BY_LLVM]
    if linkage_of(decorations)[0] not in ("", value.name) and not value.name.startswith(BUILT_IN):
        kept += [each for each in decorations if each[0] == DECORATION["LinkageAttributes"]]
    if kept:
        value.set_metadata(
            "spirv.Decorations", context.encoder.decorations(resolved(context, kept))
        )


def stored_form(value: Value, memory: Memory) -> Value:
    """A constant in the type that it has in memory."""
    type = memory.type
    if value.type is type:
        return value
    if isinstance(value, constants.Blank):
        return value.of_type(type)
    parts = [
        stored_form(each, part)
        for each, (_, part) in zip(value.operands, memory.parts(), strict=True)
    ]
    return constants.Aggregate(type, parts)


@reads_global("Variable", "UntypedVariableKHR")
def variable(context: ModuleContext, inst: Instruction) -> None:
    _, type_id, id = inst[:3]
    pointer, decorations = context.pointer_type(type_id), context.decorations.get(id, [])
    storage, (decl, initialiser) = pointer.storage, variable_parts(context, inst)
    memory = context.layouts.stored(decl, storage) if decl else None
    name, linkage = linkage_of(decorations)
    built_in = first(decorations, "BuiltIn")
    if built_in is not None and not context.is_shader:
        name = BUILT_IN + table("BuiltIn").name(built_in)
    type = memory.type if memory else types.array(types.I8, 0)
    context.layouts.data.size(type)  # which refuses one past the limit
    made = Variable(
        context.module, type, name or safe_name(context.name(id)), context.types[type_id].addrspace
    )
    made.align = alignment(decorations)
    made.global_constant = storage in READ_ONLY or has(decorations, "Constant")
    made.global_constant &= (
        not has(decorations, "Volatile") and built_in != table("BuiltIn")["HelperInvocation"]
    )
    context.values[id], context.type_ids[id] = made, type_id

    shares_memory = bool(decl and decl.is_block and storage == "Workgroup")
    is_open = bool(initialiser) and initialiser[0] not in context.values
    own = linkage != "Import" and (
        storage in OWN_STORAGE or (storage == "UniformConstant" and not context.is_shader)
    )
    # An export has to be defined. Any other stays a declaration, which LLVM cannot split or fold.
    if memory and initialiser and (not is_open or (own and linkage)):
        value = context.values.get(initialiser[0]) or by_default(context, initialiser[0])
        made.externally_initialized = is_open
        if value.type is not context.value_types.of(memory.decl):
            raise InvalidModuleError("its initialiser has another type")
        made.initializer = stored_form(value, memory)
    elif own and not (is_open or shares_memory or built_in is not None):
        fill = constants.zero if storage == "CrossWorkgroup" else constants.Undef
        made.initializer = fill(type)
    if is_open:
        require(context.decls[initialiser[0]].type, "its initialiser is not a constant")
        made.set_metadata("spirv.Initializer", context.encoder.node(context.decls[initialiser[0]]))
    if made.initializer and own:
        made.linkage = llvm_linkage(linkage)

    if context.is_shader or built_in is None:
        keep_decorations(context, made, decorations)
    if context.is_shader and made.linkage != "internal":
        if decl:
            made.set_metadata("spirv.Type", context.encoder.node(decl))
        if pointer.op != "TypePointer":
            made.set_metadata("spirv.Untyped", context.module.node())
    if shares_memory or (has(decorations, "Aliased") and context.is_shader):
        _hide(context, id)
    context.has_shared_blocks |= shares_memory


def _hide(context: ModuleContext, id: int) -> None:
    """Reaches a variable through a call, so that LLVM cannot assume that nothing aliases it."""
    made = context.values[id]
    context.deferred[id] = lambda r: context.calls.call(r.b, "AccessChain", made.type, [made])


def hide_overlaid(context: ModuleContext) -> None:
    """Blocks with one set and binding are views of one buffer, whether or not they are Aliased."""
    views: dict[tuple[int, int], list[int]] = {}
    for id, decorations in context.decorations.items() if context.is_shader else ():
        made = context.values.get(id)
        if (
            isinstance(made, Variable)
            and made.addrspace in BUFFERS
            and made.value_type.kind != "array"
        ):
            place = first(decorations, "DescriptorSet", 0), first(decorations, "Binding")
            views.setdefault(place, []).append(id)
    for id in [id for ids in views.values() if len(ids) > 1 for id in ids]:
        _hide(context, id)


def export_constant(context: ModuleContext, id: int) -> None:
    """LLVM links only globals, so one stands for a constant that has a linkage name."""
    decl = context.decls[id]
    if not decl.type:
        raise InvalidModuleError(f"%{id} is an Op{decl.op}, which cannot have a linkage name")
    name, type = linkage_of(decl.decorations)[0], context.value_types.of(decl.type)
    made = Variable(context.module, type, name, SPACE["UniformConstant"])
    made.initializer = context.values.get(id) or by_default(context, id)
    made.global_constant, made.externally_initialized = True, id not in context.values
    made.set_metadata("spirv.Constant", context.encoder.node(decl))


def keep_alive(context: ModuleContext) -> None:
    """Stops LLVM's optimiser from removing unused parts of a shader's interface."""
    kept = [each for each in context.module.variables if each.addrspace and not each.is_local]
    if kept:
        pointers = [constants.Expression(Cast(op.ADDRSPACECAST, each, types.PTR)) for each in kept]
        listed = constants.Aggregate(types.array(types.PTR, len(kept)), pointers)
        used = Variable(context.module, listed.type, "llvm.compiler.used")
        used.linkage, used.initializer, used.section = "appending", listed, "llvm.metadata"
