"""Puts any control flow into loop form, which the vectoriser and the structurer both need.

It is what LLVM calls loop-simplify form and LCSSA; `normalise` states it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from spv2llvm.ir import constants, types
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.constants import i32
from spv2llvm.ir.instructions import Alloca, Call, Load, Store, callee_name
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.types import I32, VOID
from spv2llvm.ir.values import Block, Branch, Function, Inst, Phi, Switch, Value

ENTRY_TOKEN = "llvm.experimental.convergence.entry"
LOOP_TOKEN = "llvm.experimental.convergence.loop"
PIN = "llvm.fake.use"
SIDE_EFFECT = "llvm.sideeffect"
UNKNOWN_CONDITION = "llvm.experimental.widenable.condition"


def pin(token: Inst, block: Block) -> None:
    """Adds a use just after a token.

    Without one, LLVM may sink the token past its loop, or delete the loop and then abort.
    """
    use = block.parent.parent.declare(PIN, types.function(VOID, [], True))
    block.instructions.insert(block.instructions.index(token) + 1, Call(use, [token]))


def block_to(target: Block) -> Block:
    block = target.parent.append_basic_block()
    block.instructions.append(Branch([target]))
    return block


def split_edge(source: Block, target: Block) -> Block:
    middle = block_to(target)
    source.retarget(target, middle)
    target.rename_predecessor(source, middle)
    return middle


def split_block(block: Block, at: int) -> Block:
    """Moves the instructions from `at` on into a new block, to which this one then jumps."""
    rest = block.parent.append_basic_block()
    rest.instructions = block.instructions[at:]
    block.instructions[at:] = [Branch([rest])]
    for successor in dict.fromkeys(rest.successors):
        successor.rename_predecessor(block, rest)
    return rest


def funnel(sources: Sequence[Block], target: Block) -> Block:
    """Leads the edges from these blocks through one new block."""
    middle, chosen = block_to(target), set(sources)
    for source in sources:
        source.retarget(target, middle)
    for phi in target.phis:
        led = [pair for pair in phi.incoming if pair[1] in chosen]
        merged = led[0][0]
        if any(value is not merged for value, _ in led):
            merged = Phi(phi.type, led)
            middle.instructions.insert(-1, merged)
        phi.set_incoming([*(p for p in phi.incoming if p[1] not in chosen), (merged, middle)])
    return middle


def guard(graph: Graph, header: Block) -> None:
    """Puts a branch that LLVM cannot decide, and that changes nothing, in front of a loop.

    LLVM deletes a loop that directly follows a branch which is never taken, and aborts if the
    loop's token is used outside it. A guarded loop is removed with the rest of the dead code.
    """
    entries = [each for each in graph.predecessors[header] if not graph.dominates(header, each)]
    fork = funnel(entries, header)
    preheader = split_edge(fork, header)
    detour, declare = block_to(preheader), header.parent.parent.declare
    detour.instructions.insert(0, Call(declare(SIDE_EFFECT, types.function(VOID, [])), []))
    unknown = Call(declare(UNKNOWN_CONDITION, types.function(types.I1, [])), [])
    fork.instructions[-1:] = [unknown, Branch([preheader, detour], unknown)]


def _remove_guards(function: Function) -> None:
    """Undoes `guard`, also where its condition has been replaced by true."""
    detours = set()
    for block in function.blocks:
        end = block.terminator
        if not isinstance(end, Branch) or not end.operands:
            continue
        condition, (preheader, detour) = end.operands[0], block.successors
        is_true = condition is constants.TRUE or callee_name(condition) == UNKNOWN_CONDITION
        is_empty = all(callee_name(inst) == SIDE_EFFECT for inst in detour.instructions[:-1])
        if is_true and is_empty and list(detour.successors) == [preheader]:
            block.instructions[-1] = Branch([preheader])
            detours.add(detour)
    if detours:
        Graph(function).prune()


def _cycle(graph: Graph, source: Block, target: Block) -> set[Block]:
    """The blocks on cycles through this edge that avoid the target's dominators."""

    def reach(start: Block, forward: bool) -> set[Block]:
        seen, pending = {start}, [start]
        while pending:
            block = pending.pop()
            for other in block.successors if forward else graph.predecessors[block]:
                if other not in seen and graph.index[other] >= graph.index[target]:
                    seen.add(other)
                    pending.append(other)
        return seen

    return reach(target, True) & reach(source, False)


def make_reducible(function: Function) -> Graph:
    """A cycle with several entries gets one header, which switches on the entry that was meant."""
    while True:
        graph = Graph(function)
        graph.prune()
        edge = next((e for e in graph.retreating() if not graph.dominates(e[1], e[0])), None)
        if not edge:
            return graph
        cycle: set[Block] = set()
        for source in graph.predecessors[edge[1]]:
            if graph.index[source] >= graph.index[edge[1]]:
                cycle |= _cycle(graph, source, edge[1])
        entries = [
            b for b in graph.order if b in cycle and not cycle.issuperset(graph.predecessors[b])
        ]
        allocas, header = Allocas(function), function.append_basic_block()
        choice = allocas.new(I32)
        for number, entry in enumerate(entries):
            allocas.demote_phis(entry)
            for source in graph.predecessors[entry]:
                way = block_to(header)
                source.retarget(entry, way)
                allocas.store_at_end(way, i32(number), choice)
        chosen = Load(I32, choice)
        cases = [(i32(number), entry) for number, entry in enumerate(entries)]
        header.instructions += [chosen, Switch(chosen, entries[0], cases[1:])]
        allocas.promote()


def _is_token_or_pin(inst: Inst) -> bool:
    return inst.type is types.TOKEN or callee_name(inst) == PIN


def _loops_named(graph: Graph, homes: Mapping[Inst, Block], inst: Inst) -> Iterator[Loop]:
    """The loops whose iterations an instruction's token tells apart, the innermost first."""
    token = inst.token
    while token and token.token:
        loop = graph.loop_of.get(homes[token])
        if loop and loop.header is homes[token]:
            yield loop
        token = token.token


def apply_tokens(function: Function) -> None:
    """Removes convergence tokens, having made what they say true of the natural loops.

    A block that uses a loop's token from outside the loop gets an edge back, which is never taken.
    The optimiser may have joined the code before a `break` with the code after the loop, so the
    edge leaves before the first later instruction that has another token.
    """
    homes = {
        i: block for block in function.blocks for i in block.instructions if i.type is types.TOKEN
    }
    if not homes:
        return
    _remove_guards(function)
    graph = Graph(function)
    for block in graph.order:
        uses = [at for at, inst in enumerate(block.instructions) if inst.token]
        ends = {
            loop: following
            for at, following in zip(uses, [*uses[1:], len(block.instructions) - 1])
            for loop in _loops_named(graph, homes, block.instructions[at])
            if not graph.inside(block, loop)
        }
        for loop in sorted(ends, key=lambda loop: (-ends[loop], loop.depth)):
            rest = split_block(block, ends[loop])
            fork = split_edge(block, rest)
            fork.instructions[-1] = Branch([rest, loop.header], constants.TRUE)
            for phi in loop.header.phis:
                phi.add(constants.Undef(phi.type), fork)
    for block in function.blocks:
        block.instructions[:] = [i for i in block.instructions if not _is_token_or_pin(i)]
        for inst in block.instructions:
            inst.token = None


def _exits(graph: Graph) -> list[tuple[Block, Block, Loop]]:
    """Each edge that leaves a loop, with the innermost loop that it leaves."""
    return [
        (block, target, loop)
        for block in graph.order
        if (loop := graph.loop_of.get(block))
        for target in dict.fromkeys(block.successors)
        if not graph.inside(target, loop)
    ]


def normalise(function: Function) -> Graph:
    """Makes every cycle a natural loop with a preheader, and one latch that only jumps back.

    Each edge out of a loop gets a block of its own, and values leave only through phis there.
    """
    apply_tokens(function)
    graph = make_reducible(function)
    if not graph.loops:
        return graph
    for loop in graph.loops:
        header, sources = loop.header, graph.predecessors[loop.header]
        hints = loop.latches[0].terminator.metadata
        funnel([source for source in sources if source not in loop.latches], header)
        funnel(loop.latches, header).instructions[-1].metadata = hints
    for block, target, _ in _exits(Graph(function)):
        split_edge(block, target)
    graph = Graph(function)
    _form_lcssa(function, graph)
    return graph


def _form_lcssa(function: Function, graph: Graph) -> None:
    """Gives a value a phi on the way out of each loop that one of its uses is outside."""
    homes: dict[Value, Block] = {
        i: block for block in graph.order if block in graph.loop_of for i in block.instructions
    }
    allocas = Allocas(function)
    escaped: dict[Value, Alloca] = {}
    outermost: dict[Value, Loop] = {}  # of the loops that it has to leave
    loads: dict[tuple[Block, Value], Inst] = {}
    places: dict[Value, dict[Block, None]] = {}  # where it is wanted outside its loop

    def at_hand(value: Value, place: Block) -> Value:
        if graph.inside(place, graph.loop_of[homes[value]]):
            return value
        loop = outermost.get(value) or graph.loop_of[homes[value]]
        while loop.parent and not graph.inside(place, loop.parent):
            loop = loop.parent
        if value not in escaped:
            escaped[value] = allocas.new(value.type)
        outermost[value] = loop
        places.setdefault(value, {})[place] = None
        return loads.setdefault((place, value), Load(value.type, escaped[value]))

    for block in graph.order:
        for inst in block.instructions:
            for at, value in enumerate(inst.operands):
                if value in homes:
                    place = inst.sources[at] if isinstance(inst, Phi) else block
                    inst.operands[at] = at_hand(value, place)
    ways_out: dict[Loop, dict[Block, Block]] = {}  # the source of each edge, by its target
    for source, target, innermost in _exits(graph):
        loop: Loop | None = innermost
        while loop and not graph.inside(target, loop):
            ways_out.setdefault(loop, {})[target] = source
            loop = loop.parent
    stores: list[tuple[Block, Inst]] = []
    for value, variable in escaped.items():
        edges: dict[Block, Block] = {}
        loop = graph.loop_of[homes[value]]
        if all(place in ways_out[loop] for place in places[value]):  # the other exits need no phi
            edges, loop = {place: ways_out[loop][place] for place in places[value]}, None
        while loop and outermost[value].holds(loop):
            edges |= ways_out[loop]
            loop = loop.parent
        for target, source in edges.items():
            if graph.dominates(homes[value], source):
                phi = Phi(value.type, [(at_hand(value, source), source)])
                target.instructions.insert(0, phi)
                stores.append((target, Store(phi, variable)))
    added: dict[Block, list[Inst]] = {}
    for block, inst in [*((place, load) for (place, _), load in loads.items()), *stores]:
        added.setdefault(block, []).append(inst)
    for block, insts in added.items():
        at = len(block.phis)
        block.instructions[at:at] = reversed(insts)
    allocas.promote()
