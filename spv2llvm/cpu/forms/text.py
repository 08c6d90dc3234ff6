"""The text of a kernel in any form. It is LLVM IR, so that LLVM's parser can read it back.

From the scalar form on, lines that start with `;;` hold what lies beside the code. They are
numbered from 0, and their fields are written as Python's keyword arguments:

    ;; form addressed
    ;; region 1: name='argument 0', kind='buffer', word=28

The instructions of the addressed form are calls, with their fields in `!fields`.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterable, Sequence
from types import UnionType
from typing import Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from spv2llvm.cpu.abi import Region, Site
from spv2llvm.cpu.forms.addressed import (
    ATOMIC,
    NEXT_STAGE,
    READ,
    RELOAD,
    SPILL,
    WRITE,
    Atomic,
    NextStage,
    Part,
    Read,
    RegionAccess,
    Reload,
    Saved,
    Spill,
    Update,
    Write,
)
from spv2llvm.cpu.forms.inputs import (
    Input,
    LaunchValue,
    Pattern,
    Position,
    RegionStart,
    ScratchStart,
)
from spv2llvm.cpu.forms.kernel import Declared, Description, ScalarKernel
from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.forms.unit import Unit
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.targets import target_for
from spv2llvm.cpu.tiles import Tile
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.instructions import Call, ExtractValue
from spv2llvm.ir.native import verifier
from spv2llvm.ir.passes import Form
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.text.names import quote
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import VOLATILE, Function, Inst, Value

FORM = re.compile(r"^;; form (\w+)$", re.MULTILINE)
RECORD = re.compile(r"^;; (\w+)(?: \d+)?:(.*)$", re.MULTILINE)
OWN = (Read, Write, Atomic, Spill, Reload, NextStage)
Record = TypeVar("Record", bound=tuple[object, ...])


class InputRecord(NamedTuple):
    """An `Input`. One of the first five fields is set."""

    launch: int | None = None
    region: int | None = None
    position: str | None = None
    pattern: tuple[int, ...] = ()
    scratch: bool = False
    most: int | None = None


class FactsRecord(NamedTuple):
    """`Facts`, with tuples for its sets."""

    written_images: tuple[int, ...] = ()
    written: tuple[int, ...] = ()
    exposed: tuple[int, ...] = ()
    interleaved: tuple[tuple[int, int], ...] = ()
    are_apart: bool = False
    needs_table: bool = False
    width: int = 0
    row_lanes: int = 0
    cost: int = 0
    assumed: tuple[int, ...] = ()
    other_widths: tuple[int, ...] = ()
    declared: tuple[tuple[int, tuple[int, tuple[int, ...], tuple[int, ...]] | None], ...] = ()


class InstructionRecord(NamedTuple):
    """The fields of any instruction of the addressed form."""

    operation: Update = "xchg"
    positions: tuple[int, ...] = ()
    scale: int = 0
    region: int = 0
    checked: bool = False
    bounded: bool = False
    narrow: bool = False
    streams: bool = False
    volatile: bool = False
    location: str = ""
    saved: int = 0
    varies: bool = False
    stage: int = 0


# Printing


def _fields(record: NamedTuple, *left_out: str) -> str:
    """Those that do not have their defaults."""
    return ", ".join(
        f"{name}={value!r}"
        for name, value in record._asdict().items()
        if name not in left_out and (name, value) not in record._field_defaults.items()
    )


def _instruction_record(inst: Inst) -> InstructionRecord:
    if isinstance(inst, NextStage):
        return InstructionRecord(stage=inst.stage)
    if isinstance(inst, (Spill, Reload)):
        return InstructionRecord(saved=inst.saved.number, varies=inst.saved.varies)
    assert isinstance(inst, RegionAccess)
    return InstructionRecord(
        inst.operation if isinstance(inst, Atomic) else "xchg", inst.positions, inst.scale,
        inst.region, inst.is_checked, inst.is_bounded, inst.is_narrow, inst.streams,
        bool(inst.flags), inst.location,
    )  # fmt: skip


def _symbol(inst: Inst) -> str:
    """A name for each signature, such as `@jit.write.i32.float.float`."""
    found = [each.type for each in inst.operands]
    if isinstance(inst, RegionAccess):
        found = [found[1], *found[4:]]
    found += [inst.type] if isinstance(inst, (Read, Reload)) else []
    return ".".join([f"@jit.{inst.opcode.name}", *(re.sub(r"\W", "", t.text) for t in found)])


@printer.prints(*OWN)
def _as_call(inst: Inst) -> str:
    call = f"call {inst.type} {_symbol(inst)}({printer.typed(inst.operands)})"
    return f"{call}, !fields !{{!{quote(_fields(_instruction_record(inst)))}}}"


@printer.prints(Part)
def _as_member(inst: Part) -> str:
    return f"extractvalue {printer.typed(inst.operands)}, {inst.index}"


def _input_record(given: Input) -> tuple[InputRecord, str]:
    """With a name for its argument, which is only for the reader."""
    source, most = given
    if isinstance(source, LaunchValue):
        return InputRecord(launch=source.byte, most=most), f"launch{source.byte}"
    if isinstance(source, RegionStart):
        return InputRecord(region=source.region), f"region{source.region}"
    if isinstance(source, Position):
        return InputRecord(position=source.name, most=most), source.name
    if isinstance(source, Pattern):
        return InputRecord(pattern=source.lanes, most=most), "pattern"
    return InputRecord(scratch=True), "scratch"


def _numbered(kind: str, records: Iterable[NamedTuple]) -> list[str]:
    return [f";; {kind} {at}: {_fields(record)}" for at, record in enumerate(records)]


def _scalar_text(kernel: ScalarKernel) -> str:
    facts, inputs = kernel.facts, []
    for argument, given in kernel.inputs.items():
        record, argument.name = _input_record(given)
        inputs.append(record)
    sets = (facts.written_images, facts.written, facts.exposed)
    images, written, exposed = (tuple(sorted(each)) for each in sets)
    interleaved = tuple(sorted(facts.interleaved.items()))
    found = FactsRecord(
        images, written, exposed, interleaved, facts.are_apart, facts.needs_table, *facts.tile,
        facts.cost, tuple(sorted(facts.assumed)), tuple(facts.other_widths),
        tuple((at, each and each[:]) for at, each in facts.declared.items()),
    )  # fmt: skip
    declarations = {
        f"declare {inst.type} {_symbol(inst)}({', '.join(v.type.text for v in inst.operands)})"
        for stage in kernel.stages
        for inst in stage.each()
        if isinstance(inst, OWN)
    }
    lines = [
        f";; cpu: {_fields(kernel.target.machine)}",
        f";; description: {_fields(kernel.description)}".rstrip(),
        f";; facts: {_fields(found)}".rstrip(),
        *_numbered("input", inputs),
        *_numbered("region", kernel.regions),
        *_numbered("site", kernel.sites),
        *_numbered("origin", facts.origins),
        printer.module_text(kernel.module),
        *sorted(declarations),
    ]
    return "\n".join(lines).rstrip() + "\n"


def unit_text(unit: Unit, form: Form[Unit]) -> str:
    state = unit.state
    if isinstance(state, SourceKernel):
        return printer.module_text(state.module)
    if isinstance(state, ScalarKernel):
        return f";; form {form.name}\n{_scalar_text(state)}"
    head = [
        f";; form {form.name}",
        f";; plan: {_fields(state.plan, 'regions', 'sites', 'origins')}",
    ]
    tables = [*_numbered("region", state.plan.regions), *_numbered("site", state.plan.sites)]
    tables += _numbered("origin", state.plan.origins)
    return "\n".join([*head, *tables, printer.module_text(state.module)])


# Parsing


def _has_type(value: object, annotation: object) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_has_type(value, each) for each in parts)
    if origin is Literal:
        return value in parts
    if origin is tuple and isinstance(value, tuple):
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(parts) == len(value) and all(map(_has_type, value, parts))
    return type(value) is annotation


def _record(kind: type[Record], text: str) -> Record:
    problem = InvalidModuleError(f"these are not the fields of a {kind.__name__}: {text.strip()}")
    try:
        call = ast.parse(f"record({text})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise problem
        given = {each.arg or "": ast.literal_eval(each.value) for each in call.keywords}
        inspect.signature(kind).bind(**given)
    except (SyntaxError, ValueError, TypeError):  # from these three functions of Python's
        raise problem from None
    hints = get_type_hints(kind)
    if not all(_has_type(value, hints[name]) for name, value in given.items()):
        raise problem
    return kind(**given)


def _input(record: InputRecord) -> Input:
    if record.launch is not None:
        return Input(LaunchValue(record.launch), record.most)
    if record.region is not None:
        return Input(RegionStart(record.region))
    if record.pattern:
        return Input(Pattern(record.pattern), record.most)
    return Input(Position(record.position) if record.position else ScratchStart(), record.most)


def _instruction(call: Call, text: str) -> Inst:
    name, operands = call.callee.name.split(".")[1:2], call.operands
    fields = _record(InstructionRecord, text)
    access: RegionAccess
    if name == [NEXT_STAGE.name]:
        return NextStage(fields.stage)
    if name == [RELOAD.name]:
        return Reload(Saved(fields.saved, call.type, fields.varies))
    if name == [SPILL.name] and len(operands) == 1:
        return Spill(operands[0], Saved(fields.saved, operands[0].type, fields.varies))
    if name == [READ.name] and call.type.kind == "array":
        access = Read(operands, call.type.element, fields.positions, fields.scale)
    elif name == [WRITE.name] and operands:
        access = Write(operands, operands[-1].type, fields.positions, fields.scale)
    elif name == [ATOMIC.name]:
        access = Atomic(fields.operation, operands, call.type, fields.positions, fields.scale)
    else:
        raise InvalidModuleError(f"{call.callee.ref} is no instruction of the addressed form")
    access.is_checked, access.is_bounded = fields.checked, fields.bounded
    access.is_narrow, access.streams = fields.narrow, fields.streams
    access.region, access.location = fields.region, fields.location
    access.flags = VOLATILE if fields.volatile else ()
    return access


def _restore_instructions(stages: Sequence[Function]) -> None:
    """Turns the calls that stand for instructions back into those."""
    nodes = []
    for stage in stages:
        restored: dict[Value, Inst] = {}
        for inst in stage.each():
            if isinstance(inst, Call) and (node := inst.metadata.get("fields")):
                inst.callee.parent.globals.pop(inst.callee.name, None)
                restored[inst] = _instruction(inst, "".join(map(str, node.operands)))
                nodes.append(node)
        for inst in stage.each():
            if isinstance(inst, ExtractValue) and isinstance(restored.get(inst.operands[0]), Read):
                restored[inst] = Part(inst.type, inst.operands[0], inst.indices[0])
        ssa.substitute(stage, restored)
    for node in nodes:
        node.text = "!{}"


def form_name(text: str) -> str:
    """Empty unless the text is of the scalar form or a later one."""
    found = FORM.search(text)
    return found[1] if found else ""


def parse_kernel(text: str, cpu: Machine | None) -> ScalarKernel:
    """`cpu` takes the place of the one that the text names."""
    lines = RECORD.findall(text)

    def records(kind: type[Record], name: str) -> list[Record]:
        return [_record(kind, fields) for each, fields in lines if each == name]

    module = parser.parse(verifier.canonical(text))
    stages = [function for function in module.functions if function.blocks]
    inputs = [_input(each) for each in records(InputRecord, "input")]
    if not stages or any(len(stage.args) != len(inputs) for stage in stages):
        raise InvalidModuleError("a kernel needs a function, with an argument for each input")
    _restore_instructions(stages)
    for stage in stages[1:]:
        ssa.replace(stage, dict(zip(stage.args, stages[0].args)))
        stage.args = stages[0].args
    cpu = cpu or next(iter(records(Machine, "cpu")), None) or machine.chosen()
    description = next(iter(records(Description, "description")), Description())
    regions, sites = records(Region, "region"), records(Site, "site")
    kernel = ScalarKernel(stages[0], description, target_for(cpu), inputs, regions, sites)
    kernel.stages, facts = stages, kernel.facts
    for found in records(FactsRecord, "facts"):
        facts.written_images, facts.written = set(found.written_images), set(found.written)
        facts.exposed, facts.interleaved = set(found.exposed), dict(found.interleaved)
        facts.needs_table, facts.cost = found.needs_table, found.cost
        facts.assumed, facts.other_widths = set(found.assumed), list(found.other_widths)
        facts.are_apart, facts.tile = found.are_apart, Tile(found.width, found.row_lanes)
        facts.declared = {at: each and Declared(*each) for at, each in found.declared}
    facts.origins = records(Site, "origin")
    return kernel
