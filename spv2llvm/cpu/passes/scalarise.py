"""Takes a program's vectors and aggregates apart, and puts the library in place of its calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

from spv2llvm import limits
from spv2llvm.cpu import library
from spv2llvm.cpu.flat import Flat, flat_type
from spv2llvm.cpu.forms.addressed import Update
from spv2llvm.cpu.library import atomics, conversions, ids, stages
from spv2llvm.cpu.library.images import handles
from spv2llvm.cpu.library.registry import pick
from spv2llvm.cpu.program import variable_label
from spv2llvm.errors import MISFITS, Error, InvalidModuleError, UnsupportedError, located
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import AnyInst
from spv2llvm.ir.constants import (
    NUMBERS,
    Aggregate,
    Blank,
    Bytes,
    Expression,
    MetadataArgument,
    Undefined,
)
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.debug import location_of
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import (
    Access,
    Alloca,
    AtomicRMW,
    Binary,
    Call,
    Cast,
    CmpXchg,
    Compare,
    ExtractElement,
    ExtractValue,
    Fence,
    Gep,
    IndirectCall,
    InsertElement,
    InsertValue,
    Load,
    Select,
    Shuffle,
    Store,
    Unary,
)
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN
from spv2llvm.ir.types import I8, PTR, VOID, Type
from spv2llvm.ir.values import (
    CONTRACT,
    VOLATILE,
    Argument,
    Block,
    Branch,
    Flags,
    Inst,
    Phi,
    Return,
    Switch,
    Terminator,
    Unreachable,
    Value,
    Variable,
)
from spv2llvm.mapping.storage import SPACE

LARGE = 64  # scalars: a larger value that only moves between memories is copied in a loop


@lru_cache(maxsize=256)
def scalar_count(type: Type) -> int:
    if type.kind == "struct":
        return sum(map(scalar_count, type.fields))
    if type.lanes or type.is_aggregate:
        return type.count * scalar_count(type.element)
    return int(type is not VOID)


def scalar_types(type: Type) -> list[Type]:
    if scalar_count(type) > limits.VALUE_ELEMENTS:
        raise UnsupportedError(f"a value is past the limit of {limits.VALUE_ELEMENTS} elements")
    if type.lanes or type.is_aggregate:
        return [each for index in range(type.size) for each in scalar_types(type.member(index))]
    return [] if type is VOID else [flat_type(type)]


def _base(pointer: Value) -> Value:
    while pointer.opcode in (op.GEP, op.ADDRSPACECAST):
        pointer = pointer.operands[0]
    return pointer


class Flattener:
    def __init__(self, flat: Flat) -> None:
        self.flat, self.b, self.program = flat, flat.b, flat.program
        self.values: dict[Value, list[Value]] = {}
        self.starts: dict[Block, Block] = {}
        self.ends: dict[Block, Block] = {}
        self.phis: dict[Phi, list[Phi]] = {}
        self.shared_block: Value | None = None
        function = self.program.function
        self.uses = Counter(operand for inst in function.each() for operand in inst.operands)

    def run(self) -> None:
        flat, b, function = self.flat, self.b, self.program.function
        order = Graph(function).order
        self._start()
        self.starts = {block: b.new_block() for block in order}
        b.jump(self.starts[order[0]])
        for block in order:
            b.move(self.starts[block])
            previous = None
            for inst, following in zip(block.instructions, [*block.instructions[1:], None]):
                flat.location = where = location_of(inst)
                b.location = flat.lines.attachment(flat.function, where) if where else {}
                try:
                    if not self._is_part_of_copy(previous, inst, following):
                        self.values[inst] = RULES[type(inst)](self, inst)
                except Error as error:
                    raise located(error, f"in {function.ref}") from None
                except MISFITS as error:
                    what = inst.callee.ref if isinstance(inst, Call) else inst.opcode
                    raise InvalidModuleError(
                        f"in {function.ref}: {what} has operands that do not fit it"
                    ) from error
                previous = inst
            self.ends[block] = b.block
        for phi in self.phis:
            self._finish_phi(phi)
        flat.finish()

    def _start(self) -> None:
        flat, function = self.flat, self.program.function
        for inst in function.each():
            if isinstance(inst, Call) and inst.callee.name == ENTRY_TOKEN:
                token = flat.top.call(flat.module.declare(ENTRY_TOKEN, inst.callee.ftype), [])
                self.values[inst], flat.notes.token = [token], token
        for argument in function.args:
            self.values[argument] = self._argument(argument)
        for variable in self.program.variables:
            self.values[variable] = [self._variable(variable)]
        for variable in self.program.variables:
            self._initialise(variable, self.values[variable][0])
        stages.enter(flat, self.values)

    def _argument(self, argument: Argument) -> list[Value]:
        flat, slot = self.flat, self.program.slots[argument]
        if slot.kind in ("image", "sampler"):
            return [handles.handle(flat, slot).value]
        address = flat.region(slot.region)
        if slot.kind == "value" and not argument.by_value:
            return flat.load(argument.type, address)
        if argument.by_value and "readonly" not in argument.attributes:
            size = flat.layout.size(argument.by_value)
            address, source = flat.private(slot.label, size), address
            flat.copy(address, source, flat.number(flat.word_type, size))
        return [address]

    def _variable(self, variable: Variable) -> Value:
        flat, slot = self.flat, self.program.slots.get(variable)
        name, size = variable_label(variable), flat.layout.size(variable.value_type)
        if slot and slot.kind == "data" and variable.global_constant:
            data, pointers = initial_bytes(variable, flat.layout)
            if not pointers:
                return flat.constant(slot.region, bytes(data))
        if slot and slot.region:
            address = flat.region(slot.region)
            if slot.kind == "buffer":
                flat.notes.sizes[address] = flat.word(slot.word + 1)
            return address
        if slot and slot.kind == "buffers":
            address = flat.private(name, 0)
            flat.notes.buffer_arrays[address] = slot
            return address
        if variable.addrspace != SPACE["Workgroup"]:
            return handles.variable(flat, slot) if slot else flat.private(name, size)
        blocks = [
            each
            for each in self.program.variables
            if each.addrspace == variable.addrspace and not each.initializer
        ]
        if variable not in blocks or not self.program.is_shader:
            return flat.local(name, size)
        if not self.shared_block:  # blocks in Workgroup storage all start at the same byte
            largest = max(flat.layout.size(each.value_type) for each in blocks)
            self.shared_block = flat.local(name, largest)
        return self.shared_block

    def _initialise(self, variable: Variable, address: Value) -> None:
        flat, value = self.flat, variable.initializer
        if variable in self.program.slots:
            return
        if name := self.program.built_in(variable):
            if variable.addrspace != SPACE["Output"]:
                type = variable.value_type
                flat.store(ids.built_in(flat, name, type), type, address)
        elif value and not isinstance(value, Undefined):
            is_shared = variable.addrspace == SPACE["Workgroup"]
            with self.b.when(ids.local_index(flat).eq(0).value) if is_shared else nullcontext():
                self.store(value, address)
            if is_shared:
                flat.barrier()

    def _is_part_of_copy(self, previous: Inst | None, inst: Inst, following: Inst | None) -> bool:
        def moves(load: Inst | None, store: Inst | None) -> bool:
            if not (isinstance(load, Load) and isinstance(store, Store)):
                return False
            is_only_use = store.operands[0] is load and self.uses[load] == 1
            return is_only_use and scalar_count(load.type) > LARGE

        if previous and moves(previous, inst):
            (source,), (_, target) = previous.operands, inst.operands
            may_overlap = self._may_overlap(source, target)
            with self.writing(target):
                size = self._size(previous.type)
                flags = _access_flags(previous) or _access_flags(inst)
                self.flat.copy(self.one(target), self.one(source), size, may_overlap, flags)
            return True
        return moves(inst, following)

    def _may_overlap(self, source: Value, target: Value) -> bool:
        """In part, so that a copy has to choose its direction."""
        bases = {_base(source), _base(target)}
        are_whole = all(isinstance(base, (Alloca, Variable, Argument)) for base in bases)
        are_apart = len(bases) == 2 and are_whole
        if are_apart or self.program.is_shader:  # whose pointers keep to their types
            return self.flat.variant.may_overlap and not any(isinstance(v, Alloca) for v in bases)
        return True

    def _size(self, type: Type) -> Expr:
        return self.flat.number(self.flat.word_type, self.flat.layout.store_size(type))

    def _finish_phi(self, phi: Phi) -> None:
        for value, source in phi.incoming:
            end = self.ends[source]
            last = end.instructions.pop()
            self.b.move(end)
            for made, part in zip(self.phis[phi], self.parts(value)):
                made.add(part, end)
            end.instructions.append(last)

    def parts(self, value: Value) -> list[Value]:
        """Undefined values are zero, so that nothing a kernel does is undefined for LLVM."""
        found = self.values.get(value)
        if found is not None:
            return found
        if isinstance(value, Expression):
            return RULES[type(value.inst)](self, value.inst)
        if isinstance(value, NUMBERS):
            return [value]
        if isinstance(value, (Aggregate, Bytes)):
            return [each for part in constants.parts(value) for each in self.parts(part)]
        if isinstance(value, MetadataArgument):
            return []
        if not isinstance(value, Blank):
            raise InvalidModuleError("a value is used before it is defined")
        return [constants.zero(each) for each in scalar_types(value.type)]

    def one(self, value: Value) -> Value:
        (part,) = self.parts(value)
        return part

    def exprs(self, value: Value) -> list[Expr]:
        return [Expr(self.b, part) for part in self.parts(value)]

    def writing(self, address: Value) -> AbstractContextManager[object]:
        return stages.writing(self.flat, address.type.addrspace)

    def store(self, value: Value, address: Value, flags: Flags = ()) -> None:
        flat, type = self.flat, value.type
        if isinstance(value, Blank) and scalar_count(type) > LARGE:
            flat.copy(address, flat.number(I8, 0), self._size(type))
        else:
            flat.store(self.parts(value), type, address, flags)


RULES: dict[type[Inst], Callable[[Flattener, Inst], list[Value]]] = {}
Rule = Callable[[Flattener, AnyInst], list[Value]]


def scalarises(*classes: type[AnyInst]) -> Callable[[Rule[AnyInst]], Rule[AnyInst]]:
    """Registers the function that gives the scalars of these instructions."""

    def register(rule: Rule[AnyInst]) -> Rule[AnyInst]:
        def checked(f: Flattener, inst: Inst) -> list[Value]:
            assert isinstance(inst, classes)
            return rule(f, inst)

        RULES.update(dict.fromkeys(classes, checked))
        return rule

    return register


@scalarises(IndirectCall)
def _stray_call(f: Flattener, inst: Inst) -> list[Value]:
    """What is left of a call through a pointer, once `indirect_calls` has tried every function."""
    f.flat.fault("called through a pointer that leads to no function of that type")
    return []


@scalarises(Binary)
def _binary(f: Flattener, inst: Inst) -> list[Value]:
    opcode, found = inst.opcode, []
    flags = CONTRACT if "contract" in inst.flags or "fast" in inst.flags else ()
    for left, right in zip(*map(f.exprs, inst.operands)):
        if opcode in op.DIVISIONS:
            divisor = right.safe_divisor(left, signed=opcode in op.SIGNED)
            found.append(f.b.binary(opcode, left.value, divisor.value))
        elif opcode is op.FREM:
            found.append(f.flat.libm("fmod", [left, right]).value)
        else:
            amount = right.urem(left.width) if opcode in op.SHIFTS else right
            found.append(f.b.binary(opcode, left.value, amount.value, flags))
    return found


@scalarises(Compare, Unary, Select)
def _lanewise(f: Flattener, inst: Inst) -> list[Value]:
    if inst.opcode is op.FREEZE:  # no scalar is poison
        return f.parts(inst.operands[0])
    columns, count = [f.parts(operand) for operand in inst.operands], scalar_count(inst.type)
    rows = zip(scalar_types(inst.type), *(column * (count // len(column)) for column in columns))
    return [f.b.pure(inst.like(type, list(row))) for type, *row in rows]


@scalarises(Cast)
def _cast(f: Flattener, inst: Inst) -> list[Value]:
    opcode, parts, target = inst.opcode, f.exprs(inst.operands[0]), flat_type(inst.type.scalar)
    if opcode is op.ADDRSPACECAST or (opcode is op.BITCAST and target is PTR):
        return [part.value for part in parts]
    if opcode is op.BITCAST:
        return f.flat.bitcast([part.value for part in parts], inst.type)
    if opcode in (op.FPTOSI, op.FPTOUI, op.SITOFP, op.UITOFP):
        return [conversions.convert(part, target, opcode in op.SIGNED).value for part in parts]
    f.flat.has_wild_pointers |= opcode is op.INTTOPTR
    opcode = op.PTRTOINT if opcode is op.PTRTOADDR else opcode
    return [f.b.cast(opcode, part.value, target) for part in parts]


def _span(type: Type, indices: tuple[int, ...]) -> slice:
    start = 0
    for index in indices:
        if type.kind == "struct":
            start += sum(map(scalar_count, type.fields[:index]))
        else:
            start += index * scalar_count(type.element)
        type = type.member(index)
    return slice(start, start + scalar_count(type))


@scalarises(ExtractValue)
def _extract_value(f: Flattener, inst: ExtractValue) -> list[Value]:
    return f.parts(inst.operands[0])[_span(inst.operands[0].type, inst.indices)]


@scalarises(InsertValue)
def _insert_value(f: Flattener, inst: InsertValue) -> list[Value]:
    parts = list(f.parts(inst.operands[0]))
    parts[_span(inst.type, inst.indices)] = f.parts(inst.operands[1])
    return parts


@scalarises(ExtractElement)
def _extract_lane(f: Flattener, inst: Inst) -> list[Value]:
    lanes, (index,) = map(f.exprs, inst.operands)
    return [pick(lanes, index).value]


@scalarises(InsertElement)
def _insert_lane(f: Flattener, inst: Inst) -> list[Value]:
    lanes, (new,), (index,) = map(f.exprs, inst.operands)
    for at, lane in enumerate(lanes[: 1 << index.width]):  # a narrow index names only the first
        lanes[at] = index.eq(at).select(new, lane)
    return [lane.value for lane in lanes]


@scalarises(Shuffle)
def _shuffle(f: Flattener, inst: Shuffle) -> list[Value]:
    left, right = map(f.parts, inst.operands)
    lanes = [*left, *right, constants.zero(flat_type(inst.type.scalar))]  # -1 is a poison lane
    return [lanes[at] for at in inst.mask]


@scalarises(Alloca)
def _alloca(f: Flattener, inst: Alloca) -> list[Value]:
    count = f.one(inst.operands[0]).known if inst.operands else 1
    if count is None:
        raise UnsupportedError("an array whose length is only known when running cannot be run")
    name = f"the variable {inst.name!r}" if inst.name else "a private variable"
    return [f.flat.private(name, count * f.flat.layout.size(inst.allocated))]


@scalarises(Gep)
def _address(f: Flattener, inst: Gep) -> list[Value]:
    flat, (base, *indices) = f.flat, inst.operands
    start, terms = flat.layout.steps(inst.source, indices)

    def in_lane(value: Value, lane: int) -> Expr:
        return f.exprs(value)[lane if value.type.lanes else 0]

    found = []
    for lane in range(inst.type.lanes or 1):
        distance = flat.number(flat.word_type, start)
        for index, stride in terms:
            distance += in_lane(index, lane).to(flat.word_type) * stride
        found.append(flat.offset(in_lane(base, lane).value, distance))
    return found


def _access_flags(inst: Inst) -> Flags:
    """Nothing else sees private memory, so there `volatile` would only keep it from registers."""
    is_shared = inst.operands[-1].type.addrspace not in (0, SPACE["Private"])
    is_atomic = isinstance(inst, Access) and inst.ordering
    return VOLATILE if is_atomic or (inst.flags and is_shared) else ()


@scalarises(Load)
def _load(f: Flattener, inst: Load) -> list[Value]:
    (address,) = inst.operands
    if isinstance(address, Variable) and f.program.built_in(address) == "HelperInvocation":
        return [stages.is_helper(f.flat).value]
    values = f.flat.load(inst.type, f.one(address), _access_flags(inst))
    atomics.order_memory(f.flat, inst)
    return values


@scalarises(Store)
def _store(f: Flattener, inst: Store) -> list[Value]:
    value, address = inst.operands
    with f.writing(address):
        atomics.order_memory(f.flat, inst)
        f.store(value, f.one(address), _access_flags(inst))
        atomics.order_memory(f.flat, inst)
    return []


@scalarises(AtomicRMW, CmpXchg)
def _atomic(f: Flattener, inst: Access) -> list[Value]:
    update: Update = inst.operation if isinstance(inst, AtomicRMW) else "cmpxchg"
    flat, (address, *operands) = f.flat, inst.operands
    found: list[Value] = []
    atomics.order_memory(flat, inst)
    for lane, given in enumerate(zip(*map(f.parts, operands))):
        type = given[0].type
        if type is PTR:  # which is exchanged as a number
            given = tuple(f.b.cast(op.PTRTOINT, each, flat.word_type) for each in given)
            flat.has_wild_pointers = True
        values = [flat.expr(each) for each in given]
        place = flat.offset(f.one(address), lane * values[0].width // 8)
        old = atomics.update(flat, update, place, values)
        found.append(f.b.cast(op.INTTOPTR, old.value, PTR) if type is PTR else old.value)
        if update == "cmpxchg":
            found.append(old.eq(values[0]).value)
    atomics.order_memory(flat, inst)
    return found


@scalarises(Fence)
def _fence(f: Flattener, inst: Inst) -> list[Value]:
    f.flat.fence(across_threads=True)
    return []


@scalarises(Call)
def _call(f: Flattener, inst: Call) -> list[Value]:
    flat = f.flat
    if inst in f.values:
        return f.values[inst]
    if inst.token and isinstance(outer := f.one(inst.token), Inst):
        flat.notes.token = outer
    if inst.type is types.TOKEN:
        token = f.b.call(flat.module.declare(inst.callee.name, inst.callee.ftype), [])
        token.token = flat.notes.token
        return [token]
    arguments = [f.exprs(operand) for operand in inst.operands]
    results = [each.value for each in library.call(flat, inst, arguments)]
    if [flat_type(each.type) for each in results] != scalar_types(inst.type):
        raise TypeError("the result has another type")
    return results


@scalarises(Phi)
def _phi(f: Flattener, inst: Phi) -> list[Value]:
    f.phis[inst] = [f.b.phi(type) for type in scalar_types(inst.type)]
    return list(f.phis[inst])


@scalarises(Branch, Switch)
def _branch(f: Flattener, inst: Terminator) -> list[Value]:
    made = f.b.emit(inst.like(VOID, [f.one(each) for each in inst.operands]))
    made.targets = [f.starts[target] for target in inst.targets]
    return []


@scalarises(Return, Unreachable)
def _leave(f: Flattener, inst: Inst) -> list[Value]:
    if isinstance(inst, Return):
        stages.leave(f.flat, f.values)
    elif not f.flat.notes.is_discarded:
        f.flat.fault("reached code that is marked unreachable")
    f.flat.notes.is_discarded = False
    f.b.ret()
    return []
