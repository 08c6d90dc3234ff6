"""What each instruction on cooperative matrices computes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spv2llvm.cpu import library
from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.library.registry import FUNCTIONS, Call
from spv2llvm.cpu.matrices import routines
from spv2llvm.cpu.matrices.expansion import ANYWHERE
from spv2llvm.cpu.matrices.memory import MatrixMemory
from spv2llvm.cpu.matrices.shapes import Shape
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import instructions, types
from spv2llvm.ir.constants import Poison, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I8, I64, Type
from spv2llvm.ir.values import VOLATILE, Flags, Function, Module, Value
from spv2llvm.library import signatures
from spv2llvm.library.registry import F, Vector
from spv2llvm.mapping import calls, facts
from spv2llvm.spirv.grammar import table

LAYOUT, OPERANDS = table("CooperativeMatrixLayout"), table("CooperativeMatrixOperands")
LONGEST_STRIDE = 1 << 44  # bytes. No buffer is so large, and no matrix's extent then overflows.
HANDLERS: dict[str, Callable[..., Expr | Vector | None]] = {}


class MatrixCall(Call):
    """A call with a matrix as an operand or as its result."""

    def __init__(
        self, memory: MatrixMemory, inst: instructions.Call, name: str, result: Expr | None
    ) -> None:
        super().__init__(memory.kernel, inst, name)
        self.memory, self._result = memory, result

    def shape(self, operand: int) -> Shape:
        return self.memory.shapes.needed(self.inst.operands[operand].type, self.name)

    @property
    def result(self) -> tuple[Expr, Shape]:
        """The handle at which to put the result, and its shape before any transposition."""
        shape = self.memory.shapes.needed(self.type, self.name)
        assert self._result
        return self._result, shape.transposed if calls.TRANSPOSED in self.postfixes else shape

    def require_scalar(self, operand: Vector, type: Type) -> Expr:
        self.require(len(operand) == 1 and operand[0].type is type, f"needs one {type}")
        return operand[0]

    def require_integer(self, operand: Vector | None, what: str) -> Expr:
        fits = operand and len(operand) == 1 and operand[0].type.kind == "int"
        self.require(fits, f"needs an integer as its {what}")
        assert operand
        return operand[0]


def _on_other_types(call: Call, *_: Vector) -> None:
    types = ", ".join(str(each.type) for each in (call.inst, *call.inst.operands))
    raise UnsupportedError(f"Op{call.name} cannot be run on the types {types}")


def handles(names: str) -> Callable[[F], F]:
    """Registers a function of a `MatrixCall` and of each argument's scalars."""

    def register(function: F) -> F:
        for name in names.split():
            HANDLERS[name] = function
            FUNCTIONS.setdefault(name, _on_other_types)
        return function

    return register


def call(
    memory: MatrixMemory, inst: instructions.Call, arguments: list[Vector], result: Expr | None
) -> Vector:
    """`result` is the handle for a result that is a matrix."""
    name, found = library.name_of(inst.callee), calls.builtin(inst)
    if found and found.entry:
        signatures.check_count(name, found.entry, inst)
    handler = HANDLERS.get(name, _elementwise)
    if result and found and calls.TRANSPOSED in found.postfixes:
        shape = memory.shapes.needed(inst.type, name).transposed
        converted = memory.new_slot(shape)
        handler(MatrixCall(memory, inst, name, converted), *arguments)
        _transpose(memory, result, converted, shape)
        return [result]
    scalars = handler(MatrixCall(memory, inst, name, result), *arguments)
    if result:
        return [result]
    return [scalars] if isinstance(scalars, Expr) else scalars or []


# Elements


def own_element(memory: MatrixMemory, handle: Expr, shape: Shape, index: Expr) -> Value:
    """The address of an element that the kernel has chosen."""
    handle, index = memory.checked(handle, index, memory.length(shape), "a cooperative matrix")
    return memory.element(handle, shape, index)


@handles("CooperativeMatrixLengthKHR CooperativeMatrixLengthNV")
def length(call: MatrixCall, _: Vector) -> Expr:
    return call.memory.own_length(call.shape(0))


@handles("CooperativeMatrixGetCoordinateEXT")
def coordinates(call: MatrixCall, _: Vector, index: Vector) -> Vector:
    shape = call.shape(0)
    place = call.memory.place(shape, call.require_integer(index, "index"))
    return [place.udiv(shape.columns), place.urem(shape.columns)]


@handles("CompositeConstruct CompositeConstructReplicateEXT")
def construct(call: MatrixCall, *parts: Vector) -> None:
    result, shape = call.result
    scalars = [each for part in parts for each in part]
    call.memory.fill(result, shape, call.require_scalar(scalars, shape.component))


def _chosen(call: MatrixCall, type: Type, indices: Sequence[Vector]) -> tuple[int, Shape]:
    """Where all but the last index lead: to which of a value's scalars, and to what matrix."""
    call.require(indices, "has no index")
    leaf = 0
    for index in indices[:-1]:
        at = call.enumerant(index, "index", range(type.size))
        leaf += sum(type.member(each).leaves for each in range(at))
        type = type.member(at)
    return leaf, call.memory.shapes.needed(type, call.name)


@handles("CompositeExtract VectorExtractDynamic")
def extract(call: MatrixCall, composite: Vector, *indices: Vector) -> Expr:
    leaf, shape = _chosen(call, call.inst.operands[0].type, indices)
    memory, index = call.memory, call.require_integer(indices[-1], "index")
    if ANYWHERE in call.postfixes:
        address = memory.at(memory.whole(composite[leaf], shape), shape, index)
    else:
        address = own_element(memory, composite[leaf], shape, index)
    return call.kernel.read(shape.component, address)


@handles("CompositeInsert")
def insert(call: MatrixCall, part: Vector, composite: Vector, *indices: Vector) -> Vector:
    """`composite` has been copied to the slots of the result already."""
    call.require(call.inst.operands[1].type is call.type, "changes the type of its composite")
    leaf, shape = _chosen(call, call.type, indices)
    index = call.require_integer(indices[-1], "index")
    value = call.require_scalar(part, shape.component)
    address = own_element(call.memory, composite[leaf], shape, index)
    call.kernel.store_scalar(value.value, value.type, address)
    return composite


def _on_scalars(call: MatrixCall, shapes: Sequence[Shape | None]) -> instructions.Call:
    """The same instruction on one element of each matrix, for the library to check and run."""
    result, operands = call.result[1], call.inst.operands
    parameters = [shape.component if shape else v.type for shape, v in zip(shapes, operands)]
    postfixes = [each for each in call.postfixes if each in ("sat", call.rounding)]
    encodings = {"from": shapes[0].encoding if shapes[0] else "", "to": result.encoding}
    postfixes += [side + encoding for side, encoding in encodings.items() if encoding]
    name = "FMul" if result.component.kind == "float" else "IMul"
    name = name if call.name == "MatrixTimesScalar" else call.name
    symbol = "_".join([calls.PREFIX + name, *postfixes])
    callee = Function(Module(), types.function(result.component, parameters), symbol)
    return instructions.Call(callee, [Poison(each) for each in parameters], call.inst.flags)


@handles("MatrixTimesScalar")
def _elementwise(call: MatrixCall, *arguments: Vector) -> None:
    memory = call.memory
    if call.name not in facts.COMPUTES or not memory.shapes.of(call.type) or not arguments:
        raise UnsupportedError(f"Op{call.name} cannot be run on cooperative matrices")
    result, shape = call.result
    shapes = [memory.shapes.of(each.type) for each in call.inst.operands]
    call.require(
        all(each.extent == shape.extent for each in shapes if each), "mixes sizes or scopes"
    )
    scalar_call = _on_scalars(call, shapes)
    with memory.each_element(shape) as index:
        row = [
            [memory.read(argument[0], own, index)] if own else argument
            for argument, own in zip(arguments, shapes)
        ]
        value = call.require_scalar(library.call(call.kernel, scalar_call, row), shape.component)
        memory.write(result, shape, index, value)


@handles("Bitcast CooperativeMatrixConvertNV")
def reinterpret(call: MatrixCall, matrix: Vector) -> None:
    (result, shape), source = call.result, call.shape(0)
    call.require((source.size, source.extent) == (shape.size, shape.extent), "changes a size")
    call.memory.copy(result, matrix[0], shape)


def _transpose(memory: MatrixMemory, target: Expr, source: Expr, shape: Shape) -> None:
    """`shape` is the source's."""
    routine = routines.Copy(shape.size, shape.rows, shape.columns, transposes=True)
    with memory.together(shape):
        sides = [*_lines(memory, target, shape.transposed), *_lines(memory, source, shape)]
        memory.run(shape, routine.name, sides)


@handles("CooperativeMatrixTransposeNV")
def transpose(call: MatrixCall, matrix: Vector) -> None:
    (result, shape), source = call.result, call.shape(0)
    fits = (source.size, source.transposed.extent) == (shape.size, shape.extent)
    call.require(fits, "needs rows and columns that are swapped")
    call.require(call.type is not call.inst.operands[0].type, "has to change its matrix's use")
    _transpose(call.memory, result, matrix[0], source)


# Loads and stores


def _lines(memory: MatrixMemory, handle: Expr, shape: Shape) -> list[Value]:
    """A matrix as one side of `routines.Copy`."""
    return [memory.start, memory.whole(handle, shape).value, i64(shape.columns * shape.size)]


class Transfer:
    """Moves a matrix to or from *lines* of other memory, which are its rows or its columns."""

    def __init__(
        self, call: MatrixCall, handle: Expr, shape: Shape, pointer: Vector, rest: Sequence[Vector]
    ) -> None:
        """`rest` are the layout, the stride and any memory operands."""
        call.require(call.inst.operands[0].type.kind == "pointer", "needs a pointer")
        call.require(len(rest) >= 2, "needs a stride")
        self.kernel, self.memory, self.writes = call.kernel, call.memory, "Store" in call.name
        self.handle, self.shape, self.address = handle, shape, pointer[0].value
        if call.name.endswith("NV"):
            stride, layout = rest[0], LAYOUT.name(call.literal(rest[1], "layout"))
        else:
            stride, layout = rest[1], LAYOUT.name(call.literal(rest[0], "layout"))
        if layout not in ("RowMajorKHR", "ColumnMajorKHR"):
            raise UnsupportedError(f"Op{call.name} with the layout {layout} cannot be run")
        self.by_columns = layout == "ColumnMajorKHR"
        self.lines, self.line_length = shape.rows, shape.columns
        if self.by_columns:
            self.lines, self.line_length = shape.columns, shape.rows
        unit = self._unit(call)
        steps = call.require_integer(stride, "stride").to(I64, False)
        self.stride = steps.call("umin", LONGEST_STRIDE // unit) * unit
        mask = call.literal(rest[2], "memory operands") if rest[2:] else 0
        self.flags: Flags = VOLATILE if mask & table("MemoryAccess")["Volatile"] else ()

    def _unit(self, call: MatrixCall) -> int:
        """The bytes that a stride counts in: those of the pointee, which the symbol spells."""
        found = calls.builtin(call.inst)
        pointee = found.parameters[0].pointee if found and found.parameters else None
        if not pointee or not pointee.type:
            raise UnsupportedError(f"the name of {call.inst.callee.ref} does not give its pointee")
        return self.kernel.layout.size(I8 if pointee.type is types.VOID else pointee.type)

    def emit(self) -> None:
        kernel, found = self.kernel, self.kernel.region_of(self.address)
        if not found or kernel.settings.checks:  # the checker sees only loads and stores
            self._by_elements()
            return
        region, offset = found
        size, line = kernel.region_size(region), self.line_length * self.shape.size
        room, last = size.call("usub.sat", line - 1), offset + self.stride * (self.lines - 1)
        inside = offset.below(room) & last.below(room)
        if kernel.settings.bounds == "error":
            site = Site("write" if self.writes else "read", positions=(0,), length=line)
            outside = offset.below(room).select(last, offset)
            kernel.require(inside, site._replace(region=region), outside)
        with self.memory.together(self.shape):
            if kernel.settings.bounds != "robust":
                self._whole(region, offset)
                return
            with kernel.b.when(inside.value):
                self._whole(region, offset)
        with kernel.b.when((~inside).value):
            self._by_elements()

    def _whole(self, region: int, offset: Expr) -> None:
        shape, own = self.shape, _lines(self.memory, self.handle, self.shape)
        other = [self.kernel.region(region), offset.value, self.stride.value]
        if self.writes:
            self.kernel.written.add(region)
            routine = routines.Copy(shape.size, shape.rows, shape.columns, self.by_columns)
            self.memory.run(shape, routine.name, [*other, *own])
        else:
            routine = routines.Copy(shape.size, self.lines, self.line_length, self.by_columns)
            self.memory.run(shape, routine.name, [*own, *other])

    def _by_elements(self) -> None:
        """Each invocation moves its own, with the checks that any access has."""
        kernel, memory, shape = self.kernel, self.memory, self.shape
        with memory.each_element(shape, with_padding=False) as index:
            place = memory.place(shape, index)
            line, along = place.udiv(shape.columns), place.urem(shape.columns)
            if self.by_columns:
                line, along = along, line
            distance = line.to(I64, False) * self.stride + along.to(I64, False) * shape.size
            address = kernel.offset(self.address, distance)
            if self.writes:
                value = memory.read(self.handle, shape, index)
                kernel.store_scalar(value.value, value.type, address, self.flags)
            else:
                value = kernel.read(shape.component, address, self.flags)
                memory.write(self.handle, shape, index, value)


@handles("CooperativeMatrixLoadKHR CooperativeMatrixLoadNV")
def load(call: MatrixCall, pointer: Vector, *rest: Vector) -> None:
    Transfer(call, *call.result, pointer, rest).emit()


@handles("CooperativeMatrixStoreKHR CooperativeMatrixStoreNV")
def store(call: MatrixCall, pointer: Vector, matrix: Vector, *rest: Vector) -> None:
    Transfer(call, matrix[0], call.shape(1), pointer, rest).emit()


# Products


@handles("CooperativeMatrixMulAddKHR CooperativeMatrixMulAddNV")
def multiply_add(call: MatrixCall, *arguments: Vector) -> None:
    memory, (result, shape) = call.memory, call.result
    a, b, c = shapes = [call.shape(at) for at in range(3)]
    fit = (a.rows, b.columns, a.columns) == (c.rows, c.columns, b.rows) and c.extent == shape.extent
    call.require(fit and a.scope == b.scope == c.scope, "has matrices whose sizes do not fit")
    mask = call.literal(arguments[3], "operands") if arguments[3:] else 0
    if unknown := mask & -(2 * OPERANDS["SaturatingAccumulationKHR"]):
        raise UnsupportedError(f"Op{call.name} with the operands {unknown:#x} cannot be run")
    is_nv = call.name.endswith("NV")
    components = [
        routines.component(each, each.is_signed if is_nv else bool(mask & (1 << at)))
        for at, each in enumerate([*shapes, shape])
    ]
    saturates = bool(mask & OPERANDS["SaturatingAccumulationKHR"])
    routine = routines.Product(a.rows, b.columns, a.columns, tuple(components), saturates)
    if not routine.is_known:
        raise UnsupportedError(f"Op{call.name} cannot be run on {', '.join(components)}")
    handles = [*(each[0] for each in arguments[:3]), result]
    with memory.together(shape):
        offsets = [memory.whole(*pair).value for pair in zip(handles, [*shapes, shape])]
        spare = i64(memory.spare(routine.spare_bytes))
        memory.run(shape, routine.name, [memory.start, *offsets, spare])
