"""Has LLVM simplify a kernel while it is still one invocation's code, and tidies what it leaves."""

from __future__ import annotations

import re

from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import PIECE_OF, REGION, called, is_odd_access, mark, marked
from spv2llvm.cpu.forms.unit import LEGAL, NORMAL, SCALAR, SIMPLIFIED, Unit
from spv2llvm.cpu.pieces import load_in_pieces, pieces_of
from spv2llvm.ir import fold
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, Alloca, Store, callee_name
from spv2llvm.ir.native.backend import O2, Job
from spv2llvm.ir.native.compiler import compile_text
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.loop_form import PIN, pin
from spv2llvm.ir.types import TOKEN, Type
from spv2llvm.ir.values import Branch, Function, Inst, Return, Unreachable, Value

WITHOUT_IDIOMS = "memset"  # in a function of this name, LLVM replaces no loop
ESSENTIAL_PASSES = ("sroa", "simplify_cfg")  # for when LLVM does not survive its -O2
# When LLVM splits an alloca it drops the metadata, but starts each piece's name with the old one.
ALLOCA_NAME = re.compile(r"variable(\d+)(.*)")


def _expand_expressions(function: Function) -> None:
    """A number made from a constant's address is not constant here: each launch places it."""
    made: dict[Value, Inst] = {}

    def expanded(value: Value) -> Value:
        if isinstance(value, Expression) and value not in made:
            inst = value.inst
            operands = [expanded(operand) for operand in inst.operands]
            made[value] = inst.like(inst.type, operands)
        return made.get(value, value)

    for inst in function.each():
        inst.operands[:] = map(expanded, inst.operands)
    function.blocks[0].instructions[:0] = made.values()


def _split(b: Builder, inst: Access) -> Value | None:
    """Gives a load's value."""
    b.location = inst.metadata

    def load(at: int, piece: Type) -> Expr:
        return Expr(b, b.load(piece, b.offset(inst.pointer, at), 1, inst.flags))

    if not isinstance(inst, Store):
        return load_in_pieces(inst.type, load)
    for at, piece in pieces_of(Expr(b, inst.value)):
        b.store(piece, b.offset(inst.pointer, at), 1, inst.flags)
    return None


@as_pass("split-odd-accesses", SIMPLIFIED, LEGAL)
def split_odd_accesses(unit: Unit) -> None:
    """Splits loads and stores of unusual widths.

    LLVM cuts a copy where a packed struct's members end, which may leave an i24.
    """
    function = unit.kernel.function
    changes: dict[Value, Value] = {}
    for block in [each for each in function.blocks if any(map(is_odd_access, each.instructions))]:
        original, block.instructions = block.instructions, []
        b = fold.FoldingBuilder(function.parent, block)
        for inst in original:
            if not (isinstance(inst, Access) and is_odd_access(inst)):
                b.out.append(inst)
            elif loaded := _split(b, inst):
                changes[inst] = loaded
    ssa.replace(function, changes)
    unit.kernel.invalidate()


def _through_llvm(kernel: ScalarKernel, name: str) -> Function:
    kernel.function.spelling = f"@{name}"
    jobs = [Job(kernel.target.machine, passes, "ir") for passes in ([O2], ESSENTIAL_PASSES)]
    text = compile_text(printer.module_text(kernel.module), *jobs).decode()
    function = parser.parse(text).globals[name]
    assert isinstance(function, Function)
    return function


def _optimised(kernel: ScalarKernel) -> Function:
    """A new function in a new module, in which each alloca still says where it came from."""
    for block in kernel.function.blocks:
        for inst in list(block.instructions):
            if inst.type is TOKEN:
                pin(inst, block)
            elif isinstance(inst, Alloca):
                inst.name, inst.metadata = f"variable{marked(inst, REGION)}", {}
    function = _through_llvm(kernel, kernel.function.name)
    if len(function.parent.variables) > len(kernel.module.variables):
        # LLVM has turned a CRC's loop into a table, which no region holds and lanes would gather.
        function = _through_llvm(kernel, WITHOUT_IDIOMS)
    for inst in function.each():
        if isinstance(inst, Alloca) and (found := ALLOCA_NAME.fullmatch(inst.name)):
            mark(inst, PIECE_OF if found[2] else REGION, function.parent, int(found[1]))
    return function


@as_pass("simplify", SCALAR, SIMPLIFIED)
def simplify(unit: Unit) -> None:
    """Runs LLVM's -O2. Then there is one `ret`, and a block that faults ends there."""
    kernel = unit.kernel
    function = _optimised(kernel)
    _expand_expressions(function)
    end = function.append_basic_block()
    for block in function.blocks[:-1]:
        insts = block.instructions
        insts[:] = [i for i in insts if callee_name(i) != PIN]
        faults = [at for at, inst in enumerate(insts) if called(inst) == "jit.fault"]
        if faults:
            for phi in [phi for successor in set(block.successors) for phi in successor.phis]:
                phi.set_incoming(pair for pair in phi.incoming if pair[1] is not block)
            insts[faults[0] + 1 :] = [Unreachable()]
        elif isinstance(insts[-1], Return):
            insts[-1] = Branch([end])
    end.instructions.append(Return())
    kernel.set_function(function, kernel.inputs.values())


@as_pass("normalise-loops", LEGAL, NORMAL)
def normalise_loops(unit: Unit) -> None:
    """Gives each loop a preheader, one latch and exits of its own, and removes the tokens."""
    unit.kernel.normalise()
