"""Builds a kernel's scalar form, which `forms.scalar` describes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from spv2llvm import limits
from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import AXES, Region, Settings, Site, Variant
from spv2llvm.cpu.descriptors import Descriptors, Holder, Pointee
from spv2llvm.cpu.forms import locations
from spv2llvm.cpu.forms.inputs import Input, LaunchValue, Position, RegionStart, Source
from spv2llvm.cpu.forms.kernel import Declared, Description, ScalarKernel
from spv2llvm.cpu.forms.scalar import HOST, PURE, REGION, REPORTS, mark, pseudo
from spv2llvm.cpu.pieces import load_in_pieces, pieces_of
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.targets.target import Target
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32, number
from spv2llvm.ir.debug import LineTable, Location
from spv2llvm.ir.expr import Expr, repacked
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I8, I32, I64, PTR, VOID, Type
from spv2llvm.ir.values import Argument, Flags, Function, Inst, Module, Value, Variable
from spv2llvm.library.emitter import Emitter

LONGEST_STRAIGHT_COPY = 256  # bytes


def scalar_type(type: Type) -> Type:
    """All pointers are alike, and a handle is a number."""
    return PTR if type.kind == "pointer" else I64 if type.kind == "target" else type


class KernelBuilder(Emitter):
    """Emits one invocation's work, with its inputs, its regions and its sites."""

    def __init__(
        self, program: Program, variant: Variant, settings: Settings, target: Target
    ) -> None:
        self.program, self.variant = program, variant
        self.settings, self.target = settings, target
        self.layout, self.is_shader = program.layout, program.is_shader
        self.has_fma, self.has_cheap_doubles, self.natives = target.has_fma, True, target.natives
        self.word_type = types.integer(self.layout.bits(PTR))
        self.id_type = I64 if variant.is_large else I32
        self.largest_id = None if variant.is_large else abi.SMALL - 1
        bits = self.word_type.width
        self.module = Module("", f"e-p:{bits}:{bits}-p{HOST.addrspace}:64:64-i64:64")
        self.function = Function(self.module, types.function(VOID, []), "kernel")
        self.function.attributes = {
            "convergent", "nounwind", "null_pointer_is_valid", '"no-builtins"',
            '"no-jump-tables"="true"',
        }  # fmt: skip
        self.top = FoldingBuilder(self.module, self.function.append_basic_block())
        self.b = FoldingBuilder(self.module, self.function.append_basic_block())
        self.lines = LineTable(self.module)
        self.location: Location | None = None

        self.regions = list(program.regions)
        self.sites: list[Site] = [Site("")]
        self._site_numbers: dict[Site, int] = {}
        self.declared: dict[int, Declared | None] = {}  # as in `Facts`
        self.inputs: dict[Input, Argument] = {}
        self.origins: dict[Value, tuple[int, Value]] = {}  # of a pointer: its variable and offset
        self.has_wild_pointers = variant.has_wild_pointers
        self.written_images: set[int] = set()
        self.written: set[int] = set()  # regions that are written by more than stores
        self.pointees: dict[Value, Pointee] = {}
        self.descriptors = Descriptors(program, variant)
        self.token: Inst | None = None  # that convergent calls get

    def locate(self, inst: Inst) -> None:
        """What is emitted next stands for this instruction of the source."""
        node = inst.metadata.get("dbg")
        self.location = where = locations.with_calls(node) if node else None
        self.b.location = self.lines.attachment(self.function, where) if where else {}

    @contextmanager
    def at_start(self) -> Iterator[None]:
        """What is emitted inside comes before all other code. It must not branch."""
        usual, self.b = self.b, self.top
        yield
        self.b = usual

    # Inputs

    def input(self, type: Type, source: Source, most: int | None = None) -> Expr:
        argument = self.inputs.setdefault(Input(source, most), Argument(type))
        return self.expr(argument)

    def word(self, index: int) -> Expr:
        return self.input(I64, LaunchValue(8 * index))

    def grid(self, name: str, axis: int | None = None) -> Expr:
        """A word of the launch's header, in the type of ids."""
        index = abi.WORD[name if axis is None else f"{name}_{AXES[axis]}"]
        return self.input(self.id_type, LaunchValue(8 * index), self.largest_id)

    def position(self, name: str, count: int | None = None) -> Expr:
        """Where the invocation is, as a number below `count`."""
        if count == 1:
            return self.number(self.id_type, 0)
        return self.input(self.id_type, Position(name), count - 1 if count else self.largest_id)

    def region(self, index: int) -> Value:
        return self.input(PTR, RegionStart(index)).value

    # Memory

    def add_region(self, name: str, kind: str, size: int) -> int:
        if size > limits.SCRATCH_BYTES:
            raise UnsupportedError(
                f"{name} has {size} bytes, past the limit of {limits.SCRATCH_BYTES}"
            )
        self.regions.append(Region(name, kind, size=size))
        return len(self.regions) - 1

    def local(self, name: str, size: int) -> Value:
        return self.region(self.add_region(name, "local", size))

    def private(self, name: str, size: int) -> Value:
        index = self.add_region(name, "private", size)
        address = self.top.alloca(types.array(I8, size), 16)
        mark(address, REGION, self.module, index)
        self.origins[address] = index, number(self.word_type, 0)
        return address

    @cached_property
    def helper_flag(self) -> Value:
        """The address of the bool that says whether a fragment only helps its neighbours."""
        return self.private("the helper flag", 1)

    @cached_property
    def copy_records(self) -> list[Value]:
        """Two numbers for the checker: a digest of the asynchronous copies, and an unwaited one."""
        found = [self.private("a record of asynchronous copies", 8) for _ in range(2)]
        for address in found:
            self.top.store(constants.i64(0), address, 8)
        return found

    @cached_property
    def exchange(self) -> Value:
        """Local memory with room for one scalar from each invocation, and one more."""
        size = 8 * (math.prod(self.variant.local or ()) + 1)
        return self.local("a work-group function's memory", size)

    def constant(self, index: int, data: bytes) -> Value:
        """A region whose bytes LLVM may read while it optimises."""
        value = constants.Bytes(data)
        address = Variable(self.module, value.type, "table")
        mark(address, REGION, self.module, index)
        address.initializer, address.global_constant = value, True
        self.origins[address] = index, number(self.word_type, 0)
        return address

    def offset(self, address: Value, distance: Expr | int) -> Value:
        word = I64 if address.type is HOST else self.word_type
        step = number(word, distance) if isinstance(distance, int) else distance.to(word).value
        moved = self.b.offset(address, step)
        if address in self.origins and moved is not address:
            index, start = self.origins[address]
            self.origins[moved] = index, self.b.add(start, step)
        return moved

    def region_of(self, address: Value) -> tuple[int, Expr] | None:
        """The buffer or the local region that an address is seen to lead into, and its offset."""
        offset = self.number(I64, 0)
        while address.opcode is op.GEP:
            address, step = address.operands
            offset += self.expr(step).to(I64)
        for (source, _), argument in self.inputs.items():
            if argument is address and isinstance(source, RegionStart):
                is_plain = self.regions[source.region].kind in ("buffer", "local")
                return (source.region, offset) if is_plain else None
        return None

    def region_size(self, index: int) -> Expr:
        region = self.regions[index]
        return self.word(region.word + 1) if region.size is None else self.number(I64, region.size)

    def _check(self, address: Value, length: int, kind: str) -> Value:
        """Whether the access is within its variable. LLVM would drop one that it sees is not."""
        if address not in self.origins or self.settings.bounds == "off":
            return constants.TRUE
        index, offset = self.origins[address]
        inside = self.b.compare("ult", offset, max((self.regions[index].size or 0) - length + 1, 0))
        if inside.known != 1 and self.settings.bounds in abi.REPORTING:
            site = Site(kind, positions=(0,), length=length, region=index)
            self.require(self.expr(inside), site, self.expr(offset))
        return inside if self.settings.bounds in abi.DROPPING else constants.TRUE

    def _is_short_handle(self, type: Type) -> bool:
        """With 32-bit pointers, each half of a handle has only 16 bits in memory."""
        return type.kind == "target" and self.word_type is I32

    def load_scalar(self, type: Type, address: Value, flags: Flags = ()) -> Value:
        if isinstance(holder := self.pointees.get(address), Holder):
            return holder.handle.value
        if self._is_short_handle(type):
            halves = self.read(I32, address, flags).to(I64, False)
            return ((halves & 0xFFFF) | (halves.lshr(16) << 32)).value

        def load(at: int, piece: Type) -> Expr:
            b, place = self.b, self.offset(address, at)
            inside = self._check(place, self.layout.store_size(piece), "read")
            return self.expr(
                b.select(inside, b.load(piece, place, 1, flags), constants.zero(piece))
            )

        if type.kind == "int":
            return load_in_pieces(type, load)
        self.has_wild_pointers |= type.kind == "pointer" and address not in self.origins
        return load(0, scalar_type(type)).value

    def read(self, type: Type, address: Value, flags: Flags = ()) -> Expr:
        return self.expr(self.load_scalar(type, address, flags))

    def store_scalar(self, value: Value, type: Type, address: Value, flags: Flags = ()) -> None:
        if self._is_short_handle(type):
            handle = self.expr(value)
            value, type = (handle | handle.lshr(16)).to(I32).value, I32
        for at, piece in pieces_of(self.expr(value)) if type.kind == "int" else [(0, value)]:
            place = self.offset(address, at)
            self._check(place, self.layout.store_size(piece.type), "write")
            self.b.store(piece, place, 1, flags)

    def _members(self, type: Type, address: Value) -> Iterator[tuple[Type, Value]]:
        for index in constants.members(type):
            yield type.member(index), self.offset(address, self.layout.offset(type, index))

    def load(self, type: Type, address: Value, flags: Flags = ()) -> list[Value]:
        if self.layout.is_bit_packed(type):
            return self.bitcast([self.load_scalar(types.integer(type.bits), address, flags)], type)
        if type.is_aggregate or type.lanes:
            members = self._members(type, address)
            return [each for part, place in members for each in self.load(part, place, flags)]
        return [self.load_scalar(type, address, flags)]

    def store(self, values: Iterable[Value], type: Type, address: Value, flags: Flags = ()) -> None:
        rest = iter(values)
        if self.layout.is_bit_packed(type):
            packed = types.integer(type.bits)
            (bits,) = self.bitcast([next(rest) for _ in range(type.lanes)], packed)
            self.store_scalar(bits, packed, address, flags)
        elif type.is_aggregate or type.lanes:
            for part, place in self._members(type, address):
                self.store(rest, part, place, flags)
        else:
            self.store_scalar(next(rest), type, address, flags)

    def bitcast(self, values: Sequence[Value], type: Type) -> list[Value]:
        return repacked([self.expr(value) for value in values], type)

    def copy(
        self,
        target: Value,
        source: Value | Expr,
        size: Expr,
        may_overlap: bool = False,
        flags: Flags = (),
    ) -> None:
        """Copies from an address. A source that is a byte fills the target instead."""
        known, b = size.value.known, self.b
        step = 1 if known is None else min(known & -known, 4) or 1
        unit = types.integer(8 * step)

        def fetch(at: Expr | int) -> Value:
            if isinstance(source, Expr):
                return (source.to(unit, False) * 0x01010101).value
            return self.load_scalar(unit, self.offset(source, at), flags)

        if known is not None and known <= LONGEST_STRAIGHT_COPY:
            for at, value in [(at, fetch(at)) for at in range(0, known, step)]:
                self.store_scalar(value, unit, self.offset(target, at), flags)
            return
        backwards: Value = constants.FALSE
        if may_overlap and isinstance(source, Value):
            backwards = b.compare("ugt", target, source)
        with b.count(constants.zero(size.type), size.value, step) as index:
            place = self.expr(backwards).select(size - step - self.expr(index), self.expr(index))
            self.store_scalar(fetch(place), unit, self.offset(target, place), flags)

    # What the vectoriser does

    def pseudo(
        self, name: str, type: Type, arguments: Sequence[Value], attributes: Sequence[str] = PURE
    ) -> Expr:
        """A call of one of the functions that `forms.scalar` lists."""
        call = pseudo(self.b, name, type, arguments, attributes)
        if "convergent" in attributes:
            call.token = self.token
        return self.expr(call)

    def native(self, name: str, type: Type, arguments: Sequence[Value]) -> Expr:
        return self.pseudo(f"jit.native.{name}", type, arguments)

    def site(self, site: Site) -> Value:
        """The number of this one at the current source line. It is added if it is new."""
        site = site._replace(location=locations.as_text(self.location))
        if self._site_numbers.setdefault(site, len(self.sites)) == len(self.sites):
            self.sites.append(site)
        return i32(self._site_numbers[site])

    def barrier(self) -> None:
        problem = "reached a barrier that others in its work-group did not reach"
        self._meeting("jit.barrier", self.site(Site(problem, finding="barrier")))

    def subgroup_barrier(self) -> None:
        """The lanes are together anyway, as long as LLVM does not copy this into several paths."""
        self._meeting("jit.subgroup_barrier", i32(0))

    def _meeting(self, name: str, operand: Value) -> None:
        call = self._ordering(name, operand)
        call.callee.attributes.add("convergent")
        call.token = self.token

    def fence(self, across_threads: bool = False) -> None:
        self._ordering("jit.fence", i32(across_threads))

    def _ordering(self, name: str, operand: Value) -> Call:
        """`finish` adds every region as an argument, so that LLVM sees them touched."""
        signature = types.function(VOID, [I32], var_arg=True)
        return self.b.call(self.module.declare(name, signature, ["nounwind", "nomerge"]), [operand])

    def require(self, holds: Expr, site: Site, detail: Expr) -> None:
        if holds.value.known == 1:
            return
        arguments = [holds.value, self.site(site), detail.to(I64).value]
        self.pseudo("jit.require", VOID, arguments, (*REPORTS, "willreturn", "nomerge"))

    def peek(self, table: Expr, index: Expr) -> Expr:
        """A word of a table. LLVM drops the clamp on an index where the kernel has its own test."""
        name = "jit.fetch" if index.value.known is None else "jit.peek"
        return self.pseudo(name, I64, [(table + index.to(I64) * 8).value])

    def host(self, address: Expr) -> Value:
        """A pointer from a number that the library has checked."""
        return self.b.cast(op.INTTOPTR, address.value, HOST)

    def fault(self, problem: str) -> None:
        site = self.site(Site(problem, finding="trap"))
        self.pseudo("jit.fault", VOID, [site], (*REPORTS, "nomerge"))

    def libm(
        self,
        name: str,
        arguments: Sequence[Expr],
        wanted: Expr | None = None,
        otherwise: Expr | None = None,
    ) -> Expr:
        """The C library's function on doubles, only in the lanes that want it."""
        x = arguments[0]
        doubles = [
            each.to(types.DOUBLE).value if each.is_float else each.value for each in arguments
        ]
        operands = [wanted.value if wanted else constants.TRUE, (otherwise or x).value, *doubles]
        return self.pseudo(f"jit.libm.{name}", x.type, operands)

    def _description(self) -> Description:
        settings, variant = self.settings, self.variant
        return Description(
            settings.bounds, settings.subgroup_size, settings.uses_subgroups,
            group=variant.local if settings.cooperates else None,
            waits=self.program.waits,
            quads=self.program.entry.stage == "Fragment" and settings.uses_subgroups,
            row=variant.row, is_large=variant.is_large, may_overlap=variant.may_overlap,
            is_quick=not variant.tuning, **(variant.tuning or abi.Tuning())._asdict(),
            checks=settings.checks, is_shader=bool(settings.checks) and self.program.is_shader,
        )  # fmt: skip

    def finish(self) -> ScalarKernel:
        """LLVM is told of each region that is reached only from its own argument."""
        are_apart = not self.has_wild_pointers
        self.top.jump(self.function.blocks[1])
        arguments = list(self.inputs.values())
        self.function.args = arguments
        self.function.ftype = types.function(VOID, [argument.type for argument in arguments])
        for (source, most), argument in self.inputs.items():
            if isinstance(source, RegionStart):
                is_shared = (
                    self.variant.may_overlap and self.regions[source.region].kind == "buffer"
                )
                argument.attributes = ["noalias"] if are_apart and not is_shared else []
            else:
                limits = [f"range({argument.type} 0, {most + 1})"] if most else []
                argument.attributes = ["noundef", *limits]
        for inst in self.function.each():
            if isinstance(inst, Call) and inst.callee.ftype.var_arg:
                inst.operands += [argument for argument in arguments if argument.type is PTR]
        self.lines.finish(self.function)
        ssa.remove_dead(self.function)
        kernel = ScalarKernel(
            self.function, self._description(), self.target, self.inputs, self.regions, self.sites
        )
        kernel.facts.written_images = self.written_images
        kernel.facts.written |= self.written
        kernel.facts.are_apart, kernel.facts.declared = are_apart, self.declared
        return kernel
