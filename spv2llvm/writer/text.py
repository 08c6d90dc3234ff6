"""Prints any of the writer's forms as IR that LLVM accepts, and reads such text back.

What LLVM cannot say becomes calls and metadata:

    !spv2llvm.form       the name of the form
    @spv2llvm.chain.*    one of the writer's own instructions; `!spv2llvm.fields` has its fields
    !spv2llvm.construct  on a header's terminator: the names of the merge block and of any latch
    !spv2llvm.pointees   on a function: what each of its parameters points at, or null
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import NoneType

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import op, types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.instructions import Call, Cast, IndirectCall
from spv2llvm.ir.intrinsics import base_name
from spv2llvm.ir.passes import Form
from spv2llvm.ir.text.printer import module_text
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import VOLATILE, Block, Inst, Module, UniqueNames, Value
from spv2llvm.mapping.declarations import Decl, Decoder, Encoder
from spv2llvm.mapping.metadata import malformed
from spv2llvm.writer import forms
from spv2llvm.writer.emit.output import WORD_PAIR
from spv2llvm.writer.instructions import (
    PHYSICAL,
    Chain,
    CompareExchange,
    Construct,
    CopyMemory,
    FirstMember,
    InIteration,
)
from spv2llvm.writer.units import Program, Unit

PREFIX = "spv2llvm."
FORM, FIELDS = PREFIX + "form", PREFIX + "fields"
CONSTRUCT, POINTEES = PREFIX + "construct", PREFIX + "pointees"


# By name: how many operands an instruction has, and the types of its fields.
SHAPES: dict[str, tuple[int, list[type]]] = {
    "copy": (3, [int, int]),
    "exchange": (3, [int, str, str, str]),
    "address_cast": (1, []),
    "in_iteration": (0, []),
}


def _spelling(inst: Inst) -> tuple[str, Sequence[object]] | None:
    """The name and the fields of one of the writer's own instructions."""
    if isinstance(inst, Chain):
        name = "first_member" if isinstance(inst, FirstMember) else "chain"
        return name, (inst.pointee, inst.is_non_uniform, inst.untyped)
    if isinstance(inst, CopyMemory):
        return "copy", (inst.align, bool(inst.flags))
    if isinstance(inst, CompareExchange):
        return "exchange", (inst.align, inst.syncscope, inst.ordering, inst.failure_ordering)
    if inst.opcode is op.BITCAST and {inst.type, inst.operands[0].type} == {PHYSICAL, WORD_PAIR}:
        return "address_cast", ()  # which LLVM's `bitcast` cannot be
    return ("in_iteration", ()) if isinstance(inst, InIteration) else None


def _fits(name: str, operand_count: int, fields: Sequence[object]) -> bool:
    """Whether a call is one that `_spelling` could have given. The text may be hand-written."""
    found = [type(each) for each in fields]
    if name in ("chain", "first_member"):
        return operand_count > 0 and found in ([Decl, int, Decl], [Decl, int, NoneType])
    return SHAPES.get(name) == (operand_count, found)


def _from_call(call: Call, decoder: Decoder) -> Inst:
    """The reverse of `_spelling`."""
    name, operands = base_name(call.callee.name).removeprefix(PREFIX), call.operands
    fields = decoder.tuple(call.metadata[FIELDS])
    if not _fits(name, len(operands), fields):
        raise malformed(
            call.metadata[FIELDS], f"it does not describe this call of {call.callee.ref}"
        )
    if name in ("chain", "first_member"):
        cls = Chain if name == "chain" else FirstMember
        return cls(operands[0], operands[1:], fields[0], bool(fields[1]), fields[2])
    if name == "copy":
        return CopyMemory(operands, fields[0], VOLATILE if fields[1] else ())
    if name == "exchange":
        made = CompareExchange(*operands)
        made.align, made.syncscope, made.ordering, made.failure_ordering = fields
        return made
    if name == "address_cast":
        return Cast(op.BITCAST, operands[0], call.type)
    return InIteration(call.token)


def _as_call(inst: Inst, encoder: Encoder) -> Call | None:
    spelling = _spelling(inst)
    if not spelling:
        return None
    name, fields = spelling
    suffix = "" if inst.type is VOID else f".{inst.type.intrinsic_name}"
    attributes = ["convergent"] if isinstance(inst, InIteration) else []
    signature = types.function(inst.type, [], var_arg=True)
    call = Call(
        encoder.module.declare(PREFIX + name + suffix, signature, attributes), inst.operands
    )
    call.token, call.metadata = inst.token, {**inst.metadata, FIELDS: encoder.tuple(fields)}
    return call


def _record_constructs(unit: Unit) -> None:
    blocks, names = unit.function.blocks, UniqueNames()
    for value in (*unit.function.args, *unit.function.each(), *blocks):
        if value.name or (isinstance(value, Block) and unit.constructs):
            value.name = names.register(value.name or "block")
    for header, construct in unit.constructs.items():
        node = unit.program.module.node(*(each.name if each else None for each in construct))
        header.terminator.set_metadata(CONSTRUCT, node)


def _legalise_signatures(program: Program) -> None:
    """The pass `legalise` changes arguments, calls and returns, and leaves these to emission."""
    for function in program.module.functions:
        if not function.name.startswith("llvm."):
            function.ftype = program.type_rules.signature(function.ftype)
            for argument, type in zip(function.args, function.ftype.fields):
                argument.type = type
        for inst in function.each():
            if isinstance(inst, IndirectCall):
                inst.signature = program.type_rules.signature(inst.signature)


def _drop_leftovers(module: Module) -> None:
    """Declarations that the passes have left unused, and aliases that have become functions."""
    used = used_globals(each for each in module.functions if each.blocks)
    for each in module.functions:
        if each not in used and each.name.startswith(("llvm.", PREFIX, "_Z")):
            del module.globals[each.name]
    refs = {each.ref for each in module.globals.values()}
    module.other_lines = [line for line in module.other_lines if line.split(" = ")[0] not in refs]


def printed(program: Program, units: Sequence[Unit], form: Form[Unit]) -> str:
    """The program is changed, and no pass can run on it afterwards."""
    module, encoder, pointees = program.module, Encoder(program.module), program.symbols.parameters
    for unit in units:
        function = unit.function
        function.blocks.sort(key=partial(_position, Graph(function)))
        calls = [(inst, _as_call(inst, encoder)) for inst in function.each()]
        ssa.substitute(function, {inst: call for inst, call in calls if call})
        _record_constructs(unit)
        if any(each in pointees for each in function.args):
            function.set_metadata(POINTEES, encoder.tuple(map(pointees.get, function.args)))
    if form is not forms.LLVM:
        _legalise_signatures(program)
        module.named_metadata[FORM] = [module.node(form.name)]
    _drop_leftovers(module)
    return module_text(module)


def _position(graph: Graph, block: Block) -> int:
    """Blocks are printed in the order in which they would be emitted."""
    return graph.index.get(block, len(graph.index))


def form_of(module: Module) -> Form[Unit]:
    stated = [node.plain for node in module.named(FORM)] or [[forms.LLVM.name]]
    for form in forms.ALL:
        if stated == [[form.name]]:
            return form
    raise InvalidModuleError(f"!{FORM} names none of the writer's forms")


def restore(unit: Unit) -> None:
    """Gives a function that was parsed from `printed` text its own instructions back."""
    function, decoder = unit.function, unit.program.out.decoder
    named = {block.name: block for block in function.blocks}
    restored: dict[Value, Inst] = {}
    for block in function.blocks:
        for inst in block.instructions:
            if isinstance(inst, Call) and FIELDS in inst.metadata:
                made = _from_call(inst, decoder)
                made.metadata = {key: node for key, node in inst.metadata.items() if key != FIELDS}
                restored[inst] = made
        if node := block.terminator.metadata.get(CONSTRUCT):
            if len(node.plain) != 2 or not all(n in named for n in node.plain if n):
                raise malformed(node, "it does not name a merge block and a latch")
            unit.constructs[block] = Construct(*(named[n] if n else None for n in node.plain))
    ssa.substitute(function, restored)
    if node := function.metadata.get(POINTEES):
        pairs = zip(function.args, decoder.tuple(node))
        unit.program.symbols.parameters |= {
            argument: decl for argument, decl in pairs if isinstance(decl, Decl)
        }
