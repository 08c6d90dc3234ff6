"""Takes a program's vectors and aggregates apart, and puts the library in place of its calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

from spv2llvm import limits
from spv2llvm.cpu import library
from spv2llvm.cpu.check import copies, inspections, marks, variables
from spv2llvm.cpu.descriptors import Buffer, BufferArray
from spv2llvm.cpu.forms.addressed import Update
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.source import STRAY_CALL, private_label
from spv2llvm.cpu.forms.unit import REDUCIBLE, SCALAR, Unit
from spv2llvm.cpu.kernel_builder import KernelBuilder, scalar_type
from spv2llvm.cpu.library import atomics, ids, stages
from spv2llvm.cpu.library.images import handles
from spv2llvm.cpu.matrices.values import MatrixValues
from spv2llvm.cpu.program import variable_label
from spv2llvm.cpu.targets import target_for
from spv2llvm.errors import Error, InvalidModuleError, UnsupportedError, located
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
    InsertElement,
    InsertValue,
    Load,
    Select,
    Shuffle,
    Store,
    Unary,
)
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN
from spv2llvm.ir.types import I8, PTR, VOID, Type
from spv2llvm.ir.values import (
    CONTRACT,
    VOLATILE,
    Argument,
    Block,
    Branch,
    Flags,
    Function,
    Inst,
    Module,
    Phi,
    Return,
    Switch,
    Terminator,
    Unreachable,
    Value,
    Variable,
)
from spv2llvm.library import conversions
from spv2llvm.library.registry import pick
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import PREFIX, name_of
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
    return [] if type is VOID else [scalar_type(type)]


def _base(pointer: Value) -> Value:
    while pointer.opcode in (op.GEP, op.ADDRSPACECAST):
        pointer = pointer.operands[0]
    return pointer


class Scalariser:
    """Emits the scalar form of a program's function. `values` has the scalars of each value."""

    def __init__(self, kernel: KernelBuilder) -> None:
        self.kernel, self.b, self.program = kernel, kernel.b, kernel.program
        self.values: dict[Value, list[Value]] = {}
        self.starts: dict[Block, Block] = {}
        self.ends: dict[Block, Block] = {}
        self.phis: dict[Phi, list[Phi]] = {}
        self.shared_block: Value | None = None
        self.matrices = MatrixValues.of(kernel, self.parts)
        function = self.program.function
        self.uses = Counter(operand for inst in function.each() for operand in inst.operands)
        self.after_discard = {
            block.terminator
            for block in function.blocks
            if any(name_of(inst) in stages.DISCARDS for inst in block.instructions)
        }

    def run(self) -> ScalarKernel:
        kernel, b, function = self.kernel, self.b, self.program.function
        order = Graph(function).order
        self._start()
        self.starts = {block: b.new_block() for block in order}
        b.jump(self.starts[order[0]])
        for block in order:
            b.move(self.starts[block])
            previous = None
            insts = self.matrices.slots.order[block] if self.matrices else block.instructions
            for inst, following in zip(insts, [*insts[1:], None]):
                kernel.locate(inst)
                try:
                    if not self._is_part_of_copy(previous, inst, following):
                        self._emit(inst, block)
                except Error as error:
                    raise located(error, f"in {function.ref}") from None
                previous = inst
            self.ends[block] = b.block
        for phi in self.phis:
            self._finish_phi(phi)
        return kernel.finish()

    def _emit(self, inst: Inst, block: Block) -> None:
        if inst.token and isinstance(outer := self.one(inst.token), Inst):
            self.kernel.token = outer
        rule = RULES[type(inst)]
        if self.program.has_float_controls and opcodes.float_operation(inst):
            rule = _under_float_controls
        inspections.before(self.kernel, inst, self.exprs)
        if self.matrices:
            self.values[inst] = self.matrices.emit(inst, block, lambda: rule(self, inst))
        else:
            self.values[inst] = rule(self, inst)
        inspections.after(self.kernel, inst, self.exprs)

    def _has_matrices(self, value: Value) -> bool:
        return bool(self.matrices and self.matrices.shapes.inside(value.type))

    def _start(self) -> None:
        kernel, function = self.kernel, self.program.function
        for inst in function.each():
            if isinstance(inst, Call) and inst.callee.name == ENTRY_TOKEN:
                token = kernel.top.call(kernel.module.declare(ENTRY_TOKEN, inst.callee.ftype), [])
                self.values[inst], kernel.token = [token], token
        for argument in function.args:
            self.values[argument] = self._argument(argument)
        for variable in self.program.variables:
            self.values[variable] = [self._variable(variable)]
        variables.begin(kernel, self.values)
        for variable in self.program.variables:
            self._initialise(variable, self.values[variable][0])
        stages.enter(kernel, self.values)

    def _argument(self, argument: Argument) -> list[Value]:
        kernel, slot = self.kernel, self.program.slots[argument]
        if slot.kind in ("image", "sampler"):
            return [handles.handle(kernel, slot).value]
        address = kernel.region(slot.region)
        if slot.kind == "value" and not argument.by_value:
            return kernel.load(argument.type, address)
        if argument.by_value and "readonly" not in argument.attributes:
            size = kernel.layout.size(argument.by_value)
            address, source = kernel.private(slot.label, size), address
            kernel.copy(address, source, kernel.number(kernel.word_type, size))
        return [address]

    def _variable(self, variable: Variable) -> Value:
        kernel, slot = self.kernel, self.program.slots.get(variable)
        name, size = variable_label(variable), kernel.layout.size(variable.value_type)
        if slot and slot.kind == "data" and variable.global_constant:
            data, pointers = initial_bytes(variable, kernel.layout)
            if not pointers:
                return kernel.constant(slot.region, bytes(data))
        if slot and slot.region:
            address = kernel.region(slot.region)
            if slot.kind == "buffer":
                kernel.pointees[address] = Buffer(kernel.word(slot.word + 1))
            return address
        if slot and slot.kind == "buffers":
            address = kernel.private(name, 0)
            kernel.pointees[address] = BufferArray(slot)
            return address
        if variable.addrspace != SPACE["Workgroup"]:
            return handles.variable(kernel, slot) if slot else kernel.private(name, size)
        blocks = [
            each
            for each in self.program.variables
            if each.addrspace == variable.addrspace and not each.initializer
        ]
        if variable not in blocks or not self.program.is_shader:
            return kernel.local(name, size)
        if not self.shared_block:  # blocks in Workgroup storage all start at the same byte
            largest = max(kernel.layout.size(each.value_type) for each in blocks)
            self.shared_block = kernel.local(name, largest)
        return self.shared_block

    def _initialise(self, variable: Variable, address: Value) -> None:
        kernel, value = self.kernel, variable.initializer
        if variable in self.program.slots:
            return
        if name := self.program.built_in(variable):
            if variable.addrspace != SPACE["Output"]:
                type = variable.value_type
                kernel.store(ids.built_in(kernel, name, type), type, address)
        elif value and not isinstance(value, Undefined):
            is_shared = variable.addrspace == SPACE["Workgroup"]
            with self.b.when(ids.local_index(kernel).eq(0).value) if is_shared else nullcontext():
                if self.matrices and self._has_matrices(value):
                    self.matrices.store(value, variable)
                else:
                    self.store(value, address)
            if is_shared:
                kernel.barrier()
                marks.met(kernel, True, None, None)

    def _is_part_of_copy(self, previous: Inst | None, inst: Inst, following: Inst | None) -> bool:
        def moves(load: Inst | None, store: Inst | None) -> bool:
            if not (isinstance(load, Load) and isinstance(store, Store)):
                return False
            is_only_use = store.operands[0] is load and self.uses[load] == 1
            return is_only_use and scalar_count(load.type) > LARGE and not self._has_matrices(load)

        if previous and moves(previous, inst):
            (source,), (_, target) = previous.operands, inst.operands
            may_overlap = self._may_overlap(source, target)
            for each in (previous, inst):
                inspections.before(self.kernel, each, self.exprs)
            with self.writing(target):
                size = self._size(previous.type)
                flags = _access_flags(previous) or _access_flags(inst)
                self.kernel.copy(self.one(target), self.one(source), size, may_overlap, flags)
            return True
        return moves(inst, following)

    def _may_overlap(self, source: Value, target: Value) -> bool:
        """In part, so that a copy has to choose its direction."""
        bases = {_base(source), _base(target)}
        are_whole = all(isinstance(base, (Alloca, Variable, Argument)) for base in bases)
        are_apart = len(bases) == 2 and are_whole
        if are_apart or self.program.is_shader:  # whose pointers keep to their types
            return self.kernel.variant.may_overlap and not any(isinstance(v, Alloca) for v in bases)
        return True

    def _size(self, type: Type) -> Expr:
        return self.kernel.number(self.kernel.word_type, self.kernel.layout.store_size(type))

    def _finish_phi(self, phi: Phi) -> None:
        for value, source in phi.incoming:
            end = self.ends[source]
            last = end.instructions.pop()
            self.b.move(end)
            parts = self.matrices.others(value) if self.matrices else self.parts(value)
            for made, part in zip(self.phis[phi], parts):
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
        if self.matrices and self._has_matrices(value):
            return self.matrices.blank(value)
        zeros = [constants.zero(each) for each in scalar_types(value.type)]
        return variables.unwritten(self.kernel, value, zeros)

    def one(self, value: Value) -> Value:
        (part,) = self.parts(value)
        return part

    def exprs(self, value: Value) -> list[Expr]:
        return [Expr(self.b, part) for part in self.parts(value)]

    def writing(self, address: Value) -> AbstractContextManager[object]:
        return stages.writing(self.kernel, address.type.addrspace)

    def store(self, value: Value, address: Value, flags: Flags = ()) -> None:
        kernel, type = self.kernel, value.type
        if isinstance(value, Blank) and scalar_count(type) > LARGE:
            kernel.copy(address, kernel.number(I8, 0), self._size(type))
        else:
            kernel.store(self.parts(value), type, address, flags)


RULES: dict[type[Inst], Callable[[Scalariser, Inst], list[Value]]] = {}
Rule = Callable[[Scalariser, AnyInst], list[Value]]


def scalarises(*classes: type[AnyInst]) -> Callable[[Rule[AnyInst]], Rule[AnyInst]]:
    """Registers the function that gives the scalars of these instructions."""

    def register(rule: Rule[AnyInst]) -> Rule[AnyInst]:
        def checked(s: Scalariser, inst: Inst) -> list[Value]:
            assert isinstance(inst, classes)
            return rule(s, inst)

        RULES.update(dict.fromkeys(classes, checked))
        return rule

    return register


@scalarises(Binary)
def _binary(s: Scalariser, inst: Inst) -> list[Value]:
    opcode, found = inst.opcode, []
    flags = CONTRACT if "contract" in inst.flags or "fast" in inst.flags else ()
    for left, right in zip(*map(s.exprs, inst.operands)):
        if opcode in op.DIVISIONS:
            divisor = right.safe_divisor(left, signed=opcode in op.SIGNED)
            found.append(s.b.binary(opcode, left.value, divisor.value))
        elif opcode is op.FREM:
            found.append(s.kernel.libm("fmod", [left, right]).value)
        else:
            amount = right.urem(left.width) if opcode in op.SHIFTS else right
            found.append(s.b.binary(opcode, left.value, amount.value, flags))
    return found


@scalarises(Compare, Unary, Select)
def _lanewise(s: Scalariser, inst: Inst) -> list[Value]:
    if inst.opcode is op.FREEZE:  # no scalar is poison
        return s.parts(inst.operands[0])
    columns, count = [s.parts(operand) for operand in inst.operands], scalar_count(inst.type)
    rows = zip(scalar_types(inst.type), *(column * (count // len(column)) for column in columns))
    return [s.b.pure(inst.like(type, list(row))) for type, *row in rows]


@scalarises(Cast)
def _cast(s: Scalariser, inst: Inst) -> list[Value]:
    opcode, parts, target = inst.opcode, s.exprs(inst.operands[0]), scalar_type(inst.type.scalar)
    if opcode is op.ADDRSPACECAST or (opcode is op.BITCAST and target is PTR):
        return [part.value for part in parts]
    if opcode is op.BITCAST:
        return s.kernel.bitcast([part.value for part in parts], inst.type)
    if opcode in (op.FPTOSI, op.FPTOUI, op.SITOFP, op.UITOFP):
        return [conversions.convert(part, target, opcode in op.SIGNED).value for part in parts]
    s.kernel.has_wild_pointers |= opcode is op.INTTOPTR
    opcode = op.PTRTOINT if opcode is op.PTRTOADDR else opcode
    return [s.b.cast(opcode, part.value, target) for part in parts]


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
def _extract_value(s: Scalariser, inst: ExtractValue) -> list[Value]:
    return s.parts(inst.operands[0])[_span(inst.operands[0].type, inst.indices)]


@scalarises(InsertValue)
def _insert_value(s: Scalariser, inst: InsertValue) -> list[Value]:
    parts = list(s.parts(inst.operands[0]))
    parts[_span(inst.type, inst.indices)] = s.parts(inst.operands[1])
    return parts


@scalarises(ExtractElement)
def _extract_lane(s: Scalariser, inst: Inst) -> list[Value]:
    lanes, (index,) = map(s.exprs, inst.operands)
    return [pick(lanes, index).value]


@scalarises(InsertElement)
def _insert_lane(s: Scalariser, inst: Inst) -> list[Value]:
    lanes, (new,), (index,) = map(s.exprs, inst.operands)
    for at, lane in enumerate(lanes[: 1 << index.width]):  # a narrow index names only the first
        lanes[at] = index.eq(at).select(new, lane)
    return [lane.value for lane in lanes]


@scalarises(Shuffle)
def _shuffle(s: Scalariser, inst: Shuffle) -> list[Value]:
    left, right = map(s.parts, inst.operands)
    lanes = [*left, *right, constants.zero(scalar_type(inst.type.scalar))]  # -1 is a poison lane
    return [lanes[at] for at in inst.mask]


@scalarises(Alloca)
def _alloca(s: Scalariser, inst: Alloca) -> list[Value]:
    count = s.one(inst.operands[0]).known if inst.operands else 1
    if count is None:
        raise UnsupportedError("an array whose length is only known when running cannot be run")
    address = s.kernel.private(private_label(inst), count * s.kernel.layout.size(inst.allocated))
    variables.declare(s.kernel, address, inst.allocated)
    return [address]


@scalarises(Gep)
def _address(s: Scalariser, inst: Gep) -> list[Value]:
    kernel, (base, *indices) = s.kernel, inst.operands
    start, terms = kernel.layout.steps(inst.source, indices)

    def in_lane(value: Value, lane: int) -> Expr:
        return s.exprs(value)[lane if value.type.lanes else 0]

    found = []
    for lane in range(inst.type.lanes or 1):
        distance = kernel.number(kernel.word_type, start)
        for index, stride in terms:
            distance += in_lane(index, lane).to(kernel.word_type) * stride
        found.append(kernel.offset(in_lane(base, lane).value, distance))
    return found


def _access_flags(inst: Inst) -> Flags:
    """Nothing else sees private memory, so there `volatile` would only keep it from registers."""
    is_shared = inst.operands[-1].type.addrspace not in (0, SPACE["Private"])
    is_atomic = isinstance(inst, Access) and inst.ordering
    return VOLATILE if is_atomic or (inst.flags and is_shared) else ()


@scalarises(Load)
def _load(s: Scalariser, inst: Load) -> list[Value]:
    (address,) = inst.operands
    if isinstance(address, Variable) and s.program.built_in(address) == "HelperInvocation":
        return [stages.is_helper(s.kernel).value]
    with atomics.ordered(s.kernel, inst):
        return s.kernel.load(inst.type, s.one(address), _access_flags(inst))


@scalarises(Store)
def _store(s: Scalariser, inst: Store) -> list[Value]:
    value, address = inst.operands
    with s.writing(address), atomics.ordered(s.kernel, inst):
        s.store(value, s.one(address), _access_flags(inst))
    return []


@scalarises(AtomicRMW, CmpXchg)
def _atomic(s: Scalariser, inst: Access) -> list[Value]:
    update: Update = inst.operation if isinstance(inst, AtomicRMW) else "cmpxchg"
    kernel, (address, *operands) = s.kernel, inst.operands
    found: list[Value] = []
    with atomics.ordered(kernel, inst):
        for lane, given in enumerate(zip(*map(s.parts, operands))):
            type = given[0].type
            if type is PTR:  # which is exchanged as a number
                given = tuple(s.b.cast(op.PTRTOINT, each, kernel.word_type) for each in given)
                kernel.has_wild_pointers = True
            values = [kernel.expr(each) for each in given]
            place = kernel.offset(s.one(address), (lane * values[0].width) // 8)
            old = atomics.update(kernel, update, place, values)
            found.append(s.b.cast(op.INTTOPTR, old.value, PTR) if type is PTR else old.value)
            if update == "cmpxchg":
                found.append(old.eq(values[0]).value)
    return found


@scalarises(Fence)
def _fence(s: Scalariser, inst: Fence) -> list[Value]:
    s.kernel.fence(across_threads=True)
    for way in ("Acquire", "Release"):
        marks.fence(s.kernel, way, None, opcodes.ORDERINGS[inst.ordering] | marks.EVERY_SPACE)
    return []


@scalarises(Call)
def _call(s: Scalariser, inst: Call) -> list[Value]:
    kernel = s.kernel
    if inst in s.values:
        return s.values[inst]
    if inst.callee.name == STRAY_CALL:
        kernel.fault("called through a pointer that leads to no function of that type")
        return []
    if inst.type is types.TOKEN:
        token = s.b.call(kernel.module.declare(inst.callee.name, inst.callee.ftype), [])
        token.token = kernel.token
        return [token]
    arguments = [s.exprs(operand) for operand in inst.operands]
    results = [each.value for each in library.call(kernel, inst, arguments)]
    if [scalar_type(each.type) for each in results] != scalar_types(inst.type):
        raise InvalidModuleError(f"{inst.callee.ref} has a result type that does not fit it")
    return results


def _under_float_controls(s: Scalariser, inst: Inst) -> list[Value]:
    """The library applies them, so the instruction runs as the call that the reader would make."""
    signature = types.function(inst.type, [each.type for each in inst.operands])
    callee = Function(Module(), signature, PREFIX + opcodes.float_operation(inst))
    return _call(s, Call(callee, inst.operands, inst.flags))


@scalarises(Phi)
def _phi(s: Scalariser, inst: Phi) -> list[Value]:
    s.phis[inst] = [s.b.phi(type) for type in scalar_types(inst.type)]
    return list(s.phis[inst])


@scalarises(Branch, Switch)
def _branch(s: Scalariser, inst: Terminator) -> list[Value]:
    made = s.b.emit(inst.like(VOID, [s.one(each) for each in inst.operands]))
    made.targets = [s.starts[target] for target in inst.targets]
    return []


@scalarises(Return, Unreachable)
def _leave(s: Scalariser, inst: Inst) -> list[Value]:
    if isinstance(inst, Return):
        stages.leave(s.kernel, s.values)
        copies.leave(s.kernel)
    elif inst not in s.after_discard:
        s.kernel.fault("reached code that is marked unreachable")
    s.b.ret()
    return []


@as_pass("scalarise", REDUCIBLE, SCALAR)
def scalarise(unit: Unit) -> None:
    """Takes vectors and aggregates apart, and puts the library's code in place of its calls."""
    assert unit.specialise
    program, variant, settings, cpu = unit.specialise(unit.source)
    unit.state = Scalariser(KernelBuilder(program, variant, settings, target_for(cpu))).run()
