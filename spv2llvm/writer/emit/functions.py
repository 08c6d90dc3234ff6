"""Emits one function, block by block."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, Final

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.debug import Location, location_of
from spv2llvm.ir.instructions import Alloca, DebugRecord
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Argument, Block, Function, Inst, Node, Phi, Terminator
from spv2llvm.mapping import facts, opcodes
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.declarations import Decoration, has
from spv2llvm.spirv.grammar import DECORATION, OP, table
from spv2llvm.spirv.module import instruction, split_words
from spv2llvm.writer.capabilities.requirements import CAPABILITY, Requirements
from spv2llvm.writer.emit import decorations
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.loops import Controls
from spv2llvm.writer.instructions import PHYSICAL, Construct

if TYPE_CHECKING:
    from spv2llvm.writer.debug.functions import FunctionDebug

CONTROLS: Final = {
    word: table("FunctionControl")[n] for n, word in opcodes.FUNCTION_CONTROLS.items()
}
OPT_NONE: Final = table("FunctionControl").by_name["OptNoneEXT"]
MOST_PARAMETERS, MOST_CASES = 255, 16383
LABEL, PHI = (2 << 16) | OP["Label"], OP["Phi"]

# They say nothing about a parameter that is not a pointer, and are not allowed on one.
ABOUT_MEMORY: Final = {DECORATION[name] for name in ("Restrict", "Aliased", "Volatile", "Coherent")}


class FunctionEmitter:
    """Emits a function's header, blocks and branches, and has the handlers emit the rest."""

    def __init__(
        self,
        code: Code,
        function: Function,
        constructs: Mapping[Block, Construct],
        controls: Controls,
    ) -> None:
        self.code, self.symbols, self.out, self.ids = code, code.symbols, code.out, code.ids
        self.effect = code.effect
        self.function, self.constructs, self.controls = function, constructs, controls
        self.signature = self.symbols.signature(function)
        self.dead_ends: list[int] = []  # the merge blocks that nothing reaches
        self.location: Location | None = None
        self.debug: FunctionDebug | None = None  # if more than lines are written

    def header(self, id: int) -> list[int]:
        """Gives the parameters' ids."""
        out, function, decl = self.out, self.function, self.signature
        if len(function.args) > MOST_PARAMETERS:
            raise UnsupportedError(f"it is past SPIR-V's limit of {MOST_PARAMETERS} parameters")
        control = sum(bit for word, bit in CONTROLS.items() if word in function.attributes)
        if "optnone" in function.attributes and _wants_optnone(out.needs):
            out.needs.need(OPT_NONE, "optnone")
            control |= OPT_NONE.number
        self.effect("Function", out.declare(decl.operands[0]), id, control, out.declare(decl))
        ids = [self.code.op("FunctionParameter", out.declare(each)) for each in decl.operands[1:]]
        node = function.metadata.get("spirv.ParameterDecorations")
        names, qualifiers = (
            _argument_info(function, f"kernel_arg_{key}") for key in ("name", "type_qual")
        )
        for at, (argument, own) in enumerate(zip(function.args, ids)):
            out.name(own, names[at] or argument.name)
            found = self._stated(argument, node.operands[at]) if node and node.operands[at:] else []
            found += self.symbols.parameter_decorations(argument)
            if "volatile" in qualifiers[at] and argument.type.kind == "pointer":
                found.append((DECORATION["Volatile"],))
            if found:
                decorations.add(out, own, found)
        return ids

    def _stated(self, argument: Argument, node: Node) -> list[Decoration]:
        found = self.out.decoder.decoration_list(node)
        if argument.type is PHYSICAL:
            return []
        if has(found, "FPRoundingMode"):
            raise UnsupportedError("FPRoundingMode can decorate a conversion, not a parameter")
        left_out = {
            DECORATION["Constant"],
            *(() if argument.type.kind == "pointer" else ABOUT_MEMORY),
        }
        return [each for each in found if each[0] not in left_out]

    def wrapper(self, id: int) -> None:
        """An entry point cannot be called, so a kernel that is gets one that calls it."""
        ids = self.header(id)
        self.effect("Label", self.out.new_id())
        self.code.op(
            "FunctionCall", self.out.type(VOID), self.symbols.function(self.function), *ids
        )
        self.effect("Return")
        self.effect("FunctionEnd")

    def body(self, debug: FunctionDebug | None) -> None:
        self.debug = debug
        out, ids, code, blocks = self.out, self.ids, self.code, self.function.blocks
        order = reverse_postorder(blocks[0]) if blocks else []
        parameters = self.header(self.symbols.function(self.function))
        ids.update(zip(order, out.new_ids(len(order))))
        phis = {block: block.phis for block in order if type(block.instructions[0]) is Phi}
        for phi in chain.from_iterable(phis.values()):
            code.expect_phi(phi)
        gaps = []  # where each phi goes, once all its operands have ids
        for block in order:
            self.code.words.append((LABEL, ids[block]))
            self.location = None
            code.enter(block)
            if debug:
                debug.enter(block)
            if block is order[0]:
                self._start(parameters)
                if debug:
                    debug.start()
            for phi in phis.get(block, ()):
                ids[phi] = out.new_id()
                gaps.append((phi, len(self.code.words)))
                self.code.words.append(())
                if phi.name or phi.metadata:
                    self._annotate(phi)
            self._block(block)
        for phi, at in gaps:
            code.words[at] = instruction(PHI, code.phi_operands(phi))
        for id in self.dead_ends:
            self.effect("Label", id)
            self.effect("Unreachable")
        self.effect("FunctionEnd")

    def _start(self, parameters: list[int]) -> None:
        """Emits the variables, which SPIR-V wants first, and converts the parameters."""
        for inst in self.function.each():
            if type(inst) is Alloca and not inst.operands:
                self.ids[inst] = self.code.handlers[op.ALLOCA](self.code, inst) or 0
                self._annotate(inst)
        for at, (argument, id) in enumerate(zip(self.function.args, parameters)):
            own = self.signature.operands[at + 1]
            is_pointer = own.op == "TypePointer" and own.storage != "PhysicalStorageBuffer"
            self.ids[argument] = (
                id if is_pointer else self.code.from_declared(id, own, argument.type)
            )
            self.code.take_parameter(self.function, at)

    def _annotate(self, inst: Inst) -> None:
        id = self.ids[inst]
        is_new = self.code.words[-1][2:3] == (id,) or isinstance(inst, Phi)
        if not is_new:  # the id is an earlier instruction's
            return
        self.out.name(id, inst.name)
        if "spirv.Decorations" in inst.metadata:
            decorations.add(self.out, id, self.out.decoder.decorations(inst))

    def _locate(self, inst: Inst) -> None:
        if self.debug:
            self.debug.locate(inst)
        elif (location := location_of(inst)) != self.location:
            self.location = location
            if location:
                self.effect("Line", self.out.string(location.file), location.line, location.column)
            else:
                self.effect("NoLine")

    def _block(self, block: Block) -> None:
        ids, last, code, handlers = self.ids, block.terminator, self.code, self.code.handlers
        inst: Inst = last
        debug = self.debug
        try:
            for inst in block.instructions[:-1]:
                if inst in ids:
                    continue
                metadata = inst.metadata
                if debug or self.location or "dbg" in metadata:
                    if isinstance(inst, DebugRecord):
                        if debug:
                            debug.record(inst)
                        continue
                    self._locate(inst)
                if id := handlers[inst.opcode](code, inst):
                    ids[inst] = id
                    if inst.name or "spirv.Decorations" in metadata:
                        self._annotate(inst)
            if last.opcode is not op.UNREACHABLE or name_of(inst) not in facts.FINAL:
                inst = last
                code.leave(block)
                self._end(block, last)
        except Error as error:
            raise located(error, f"`{describe(inst)}`") from None

    def _end(self, block: Block, inst: Terminator) -> None:
        ids, targets, operand = self.ids, inst.targets, 0
        if inst.operands and inst.opcode is op.RET:
            operand = self.code.returned(inst.operands[0], self.signature.operands[0])
        elif inst.operands:
            operand = ids[inst.operands[0]]
        if self.debug or self.location or "dbg" in inst.metadata:
            self._locate(inst)
        if block in self.constructs:
            self._merge(block)
        if not targets and operand:
            self.effect("ReturnValue", operand)
        elif not targets:
            self.effect("Return" if inst.opcode is op.RET else "Unreachable")
        elif targets.count(targets[0]) == len(targets):
            self.effect("Branch", ids[targets[0]])
        elif inst.opcode is op.BR:
            self.effect("BranchConditional", operand, ids[targets[0]], ids[targets[1]])
        else:
            if len(targets) - 1 > MOST_CASES:
                raise UnsupportedError(f"it is past SPIR-V's limit of {MOST_CASES} cases")
            cases = [
                word
                for case, target in zip(inst.operands[1:], targets[1:])
                for word in (*split_words(case.known or 0, case.type.width), ids[target])
            ]
            self.effect("Switch", operand, ids[targets[0]], *cases)

    def _merge(self, header: Block) -> None:
        construct = self.constructs[header]
        if construct.merge:
            merge = self.ids[construct.merge]
        else:
            self.dead_ends.append(merge := self.out.new_id())
        if construct.latch:
            control = self.controls.get(header, [0])
            self.effect("LoopMerge", merge, self.ids[construct.latch], *control)
        else:
            self.effect("SelectionMerge", merge, 0)


def _wants_optnone(needs: Requirements) -> bool:
    """Only on request: every function has `optnone` at -O0, and few drivers take it."""
    capability = CAPABILITY.by_name["OptNoneEXT"]
    name = CAPABILITY.name(capability.number)
    return any(needs.is_asked_for(each, name, capability) for each in capability.extensions)


def _argument_info(function: Function, key: str) -> list[str]:
    """What clang's metadata says about each argument of a kernel."""
    node = function.metadata.get(key)
    texts = [each for each in node.operands if isinstance(each, str)] if node else []
    return texts if len(texts) == len(function.args) else [""] * len(function.args)
