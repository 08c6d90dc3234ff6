"""Has LLVM simplify the flat form, while it is still one invocation's code and cheap to work on."""

from __future__ import annotations

from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.runtime import machine
from spv2llvm.ir import constants, fold
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, Load, Store, callee_name
from spv2llvm.ir.layout import units_of
from spv2llvm.ir.native.backend import O2, Job
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.loop_form import PIN, pin
from spv2llvm.ir.types import I1, TOKEN
from spv2llvm.ir.values import Block, Branch, Function, Inst, Node, Phi, Return, Unreachable, Value

WITHOUT_IDIOMS = "memset"  # in a function of this name, LLVM replaces no loop
ESSENTIAL_PASSES = ("sroa", "simplify_cfg")  # for when LLVM does not survive its -O2
MOST_TURNS = 64
# The instructions that a loop may become. More where unrolling puts a private array in registers.
BUDGET, BUDGET_FOR_ARRAYS = 600, 5000


def _evaluate(value: Value, known: dict[Value, Value], depth: int = 4) -> Value | None:
    if value.is_constant or value in known:
        return known.get(value, value)
    if not depth or not isinstance(value, Inst) or isinstance(value, (Phi, Call, Load)):
        return None
    operands = [_evaluate(operand, known, depth - 1) for operand in value.operands]
    found = [operand for operand in operands if operand]
    return fold.simplify(value, value.type, found) if all(operands) else None


def _first_values(graph: Graph, loop: Loop | None) -> dict[Value, Value]:
    if not loop:
        return {}
    outer = _first_values(graph, loop.parent)
    found: dict[Value, Value] = {}
    for phi in [phi for phi in loop.header.phis if len(phi.operands) == 2]:
        start = _evaluate(phi.operands[graph.inside(phi.sources[0], loop)], outer)
        if start:
            found[phi] = start
    return found


def _turns(graph: Graph, loop: Loop, blocks: list[Block]) -> int | None:
    """By running the loop's counters, if they start from constants. One that starts from an outer
    loop's counter is run for that loop's first turn.
    """
    tests = [
        block.terminator
        for block in blocks
        if len(block.successors) == 2 and not all(graph.inside(s, loop) for s in block.successors)
    ]
    phis = [phi for phi in loop.header.phis if phi.type.kind == "int" and len(phi.operands) == 2]
    outer = {phi: int(graph.inside(phi.sources[0], loop)) for phi in phis}
    known = _first_values(graph, loop)
    for turn in range(MOST_TURNS + 1 if known else 0):
        outcomes = [(test, _evaluate(test.operands[0], known)) for test in tests]
        decided = [(test, each.known) for test, each in outcomes if each and each.type is I1]
        if any(not graph.inside(test.targets[not taken], loop) for test, taken in decided):
            return turn + 1
        if not decided:
            break
        following = {
            phi: _evaluate(phi.operands[1 - outer[phi]], known) for phi in phis if phi in known
        }
        known = {phi: value for phi, value in following.items() if value}
    return None


def _request_unrolling(flat: Flat) -> None:
    """LLVM's own threshold is for scalar code, where a loop's control costs little."""
    graph = Graph(flat.function)
    sizes: dict[Loop, int] = {}
    touches_array: dict[Loop, bool] = {}
    for loop in reversed(graph.loops):
        blocks = [block for block in graph.order if graph.loop_of.get(block) is loop]
        insts = [inst for block in blocks for inst in block.instructions]
        inner = [each for each in sizes if each.parent is loop]
        own = sum(not isinstance(inst, (Branch, Phi)) for inst in insts)
        sizes[loop] = own + sum(sizes[each] for each in inner)
        touches_array[loop] = any(touches_array[each] for each in inner) or any(
            inst in flat.origins and not flat.origins[inst][1].is_constant for inst in insts
        )
        turns = _turns(graph, loop, blocks)
        if turns and turns * sizes[loop] <= (BUDGET_FOR_ARRAYS if touches_array[loop] else BUDGET):
            sizes[loop] *= turns
            node = Node(flat.module)
            node.operands = [node, flat.module.node("llvm.loop.unroll.full")]
            for latch in loop.latches:
                latch.instructions[-1].set_metadata("llvm.loop", node)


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


def _is_odd_access(inst: Inst) -> bool:
    type = inst.operands[0].type if isinstance(inst, Store) else inst.type
    is_odd = type.kind == "int" and type.width not in (1, 8, 16, 32, 64)
    return is_odd and isinstance(inst, (Load, Store))


def _split_odd_accesses(function: Function) -> None:
    """LLVM cuts a copy where a packed struct's members end, which may leave an i24."""
    changes: dict[Value, Value] = {}
    for block in [each for each in function.blocks if any(map(_is_odd_access, each.instructions))]:
        original, block.instructions = block.instructions, []
        b = fold.FoldingBuilder(function.parent, block)
        for inst in original:
            if not _is_odd_access(inst):
                b.out.append(inst)
                continue
            *stored, address = inst.operands
            b.location, parts = inst.metadata, []
            width = (stored[0] if stored else inst).type.width
            for at, unit in units_of((width + 7) // 8):
                place = b.offset(address, constants.i64(at))
                if stored:
                    part = Expr(b, stored[0]).lshr(8 * at).to(unit, False)
                    b.store(part.value, place, 1, inst.flags)
                else:
                    part = Expr(b, b.load(unit, place, 1, inst.flags))
                    parts.append(part.to(inst.type, False) << 8 * at)
            if parts:
                changes[inst] = sum(parts[1:], parts[0]).value
    ssa.replace(function, changes)


def _pin_tokens(flat: Flat) -> None:
    for block in flat.function.blocks:
        for token in [inst for inst in block.instructions if inst.type is TOKEN]:
            pin(token, block)


def _simplified(flat: Flat, name: str) -> Function:
    flat.function.ref = f"@{name}"
    jobs = [Job(flat.machine, passes, "ir") for passes in ([O2], ESSENTIAL_PASSES)]
    text = machine.compile_text(printer.module_text(flat.module), *jobs).decode()
    function = parser.parse(text).globals[name]
    assert isinstance(function, Function)
    return function


def clean(flat: Flat) -> Function:
    """The function has one `ret`. A block that faults ends there."""
    ssa.remove_dead(flat.function)
    _request_unrolling(flat)
    _pin_tokens(flat)
    function = _simplified(flat, flat.function.name)
    if len(function.parent.variables) > len(flat.module.variables):
        # LLVM has turned a CRC's loop into a table, which no region holds and lanes would gather.
        function = _simplified(flat, WITHOUT_IDIOMS)
    _expand_expressions(function)
    _split_odd_accesses(function)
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
    return function
