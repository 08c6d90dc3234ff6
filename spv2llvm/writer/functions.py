"""Emits one function, block by block."""

from __future__ import annotations

from collections.abc import Mapping

from spv2llvm.errors import MISFITS, Error, UnsupportedError, located
from spv2llvm.llvm.cfg import reverse_postorder
from spv2llvm.llvm.debug import Location, location_of
from spv2llvm.llvm.types import VOID
from spv2llvm.llvm.values import Argument, Block, Function, Inst, Node, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.declarations import has
from spv2llvm.spirv.grammar import DECORATION, OP, table
from spv2llvm.spirv.module import instruction, split_words
from spv2llvm.writer import calls  # noqa: F401 (importing it registers its handlers)
from spv2llvm.writer.code import Code
from spv2llvm.writer.instructions import HANDLERS
from spv2llvm.writer.legalise import describe
from spv2llvm.writer.output import PHYSICAL
from spv2llvm.writer.structure import Construct
from spv2llvm.writer.symbols import Symbols

ATTRIBUTE = table("FunctionParameterAttribute")
ATTRIBUTES = {
    word: ATTRIBUTE[name]
    for name, word in opcodes.PARAMETER_ATTRIBUTES.items()
    if name != "NoReadWrite"
}

# They say nothing about a parameter that is not a pointer, and are not allowed on one.
ABOUT_MEMORY = {DECORATION[name] for name in ("Restrict", "Aliased", "Volatile", "Coherent")}


class FunctionCode(Code):
    def __init__(
        self, symbols: Symbols, function: Function, constructs: Mapping[Block, Construct]
    ) -> None:
        super().__init__(symbols)
        self.function, self.constructs = function, constructs
        self.signature = symbols.signature(function)
        self.incoming: dict[Value, list[int]] = {}
        self.dead_ends: list[int] = []
        self.locations: dict[Node, Location | None] = {}
        self.location: Location | None = None

    def header(self, id: int) -> list[int]:
        """Gives the parameters' ids."""
        out, function, (decl, _) = self.out, self.function, self.signature
        control = sum(
            table("FunctionControl")[name]
            for name, word in opcodes.FUNCTION_CONTROLS.items()
            if word in function.attributes
        )
        self.effect("Function", out.declare(decl.operands[0]), id, control, out.declare(decl))
        ids = [self.op("FunctionParameter", out.declare(each)) for each in decl.operands[1:]]
        node = function.metadata.get("spirv.ParameterDecorations")
        for at, (argument, own) in enumerate(zip(function.args, ids)):
            out.name(own, argument.name)
            stated = (
                [out.decoder.tuple(each) for each in node.operands[at].operands]
                if node and at < len(node.operands)
                else []
            )
            stated = [
                each
                for each in stated
                if each != (DECORATION["Constant"],) and argument.type is not PHYSICAL
            ]
            if has(stated, "FPRoundingMode"):
                raise UnsupportedError("FPRoundingMode can decorate a conversion, not a parameter")
            if argument.type.kind != "pointer":
                stated = [each for each in stated if each[0] not in ABOUT_MEMORY]
            out.decorate_all(own, stated + ([] if out.is_shader else _decorations(argument)))
        return ids

    def wrapper(self, id: int) -> None:
        """An entry point cannot be called, so a kernel that is gets one that calls it."""
        ids = self.header(id)
        self.effect("Label", self.out.new_id())
        self.op("FunctionCall", self.out.type(VOID), self.symbols.function(self.function), *ids)
        self.effect("Return")
        self.effect("FunctionEnd")

    def body(self) -> None:
        out, function, ids = self.out, self.function, self.ids
        parameters = self.header(self.symbols.function(function))
        order = reverse_postorder(function.blocks[0]) if function.blocks else []
        for block in order:
            ids[block] = out.new_id()
        phis = []
        for block in order:
            self.effect("Label", ids[block])
            self.casts, self.location, insts = {}, None, block.instructions
            if block is order[0]:
                self._start(parameters)
            for inst in insts:
                if inst.opname != "phi":
                    break
                ids[inst] = out.new_id()
                phis.append((inst, len(self.words)))
                self.words.append(())
                self._annotate(inst)
            self._block(block)
        for phi, at in phis:
            type = self.pointer_type(self.places[phi]) if phi in self.places else out.type(phi.type)
            self.words[at] = instruction(OP["Phi"], [type, ids[phi], *self.incoming[phi]])
        for id in self.dead_ends:
            self.effect("Label", id)
            self.effect("Unreachable")
        self.effect("FunctionEnd")

    def _start(self, parameters: list[int]) -> None:
        """Variables come first."""
        for inst in self.function.each():
            if inst.opname == "alloca" and not inst.operands:
                self.ids[inst] = HANDLERS["alloca"](self, inst) or 0
                self._annotate(inst)
        for argument, id, place, decl in zip(
            self.function.args, parameters, self.signature.places, self.signature.decl.operands[1:]
        ):
            is_pointer = decl.op == "TypePointer" and decl.storage != "PhysicalStorageBuffer"
            self.ids[argument] = id if is_pointer else self.from_declared(id, decl, argument.type)
            if place:
                self.places[argument] = place

    def _annotate(self, inst: Inst) -> None:
        id = self.ids[inst]
        is_own = bool(self.words[-1][2:3] == (id,) or inst.opname == "phi")
        if inst.name and is_own:
            self.out.name(id, inst.name)
        if "spirv.Decorations" in inst.metadata and is_own:
            self.out.decorate_all(id, self.out.decoder.decorations(inst))

    def _locate(self, inst: Inst) -> None:
        node = inst.metadata.get("dbg")
        if node and node not in self.locations:
            self.locations[node] = location_of(inst)
        location = self.locations[node] if node else None
        if location != self.location:
            self.location = location
            if location:
                self.effect("Line", self.out.string(location.file), location.line, location.column)
            else:
                self.effect("NoLine")

    def _block(self, block: Block) -> None:
        ids, inst = self.ids, block.instructions[-1]
        try:
            for inst in block.instructions[:-1]:
                if inst in ids:
                    continue
                if inst.metadata or self.location:
                    self._locate(inst)
                id = HANDLERS[inst.opname](self, inst)
                if id:
                    ids[inst] = id
                    if inst.name or inst.metadata:
                        self._annotate(inst)
            if name_of(inst) not in opcodes.FINAL:
                inst = block.instructions[-1]
                self._pass_on(block)
                self._end(block, inst)
        except Error as error:
            raise located(error, f"`{describe(inst)}`") from None
        except MISFITS as error:
            raise UnsupportedError(
                f"`{describe(inst)}`: its operands do not fit any SPIR-V instruction"
            ) from error

    def _pass_on(self, block: Block) -> None:
        """A phi's pointers have to be cast before the branch."""
        for successor in dict.fromkeys(block.successors):
            for phi in successor.instructions:
                if phi.opname != "phi":
                    break
                value = phi.operands[phi.detail.index(block)]
                if phi.type.kind == "pointer" and not self.out.is_shader:
                    id = self.coerce(
                        value,
                        self.places.setdefault(
                            phi, (self.out.storage(phi.type), self.place(value)[1])
                        ),
                    )
                else:
                    id = self.ids[value]
                self.incoming.setdefault(phi, []).extend((id, self.ids[block]))

    def _end(self, block: Block, inst: Inst) -> None:
        ids, construct = self.ids, self.constructs.get(block)
        operands = [self.value(each) for each in inst.operands[:1]]
        if inst.opname == "ret" and operands and self.out.is_shader:
            operands = [self.as_declared(inst.operands[0], self.signature.decl.operands[0])]
        if inst.metadata or self.location:
            self._locate(inst)
        if construct:
            merge = ids[construct.merge] if construct.merge else self.out.new_id()
            self.dead_ends += [merge] * (not construct.merge)
            if construct.latch:
                self.effect(
                    "LoopMerge", merge, ids[construct.latch], _loop_control(construct.latch)
                )
            else:
                self.effect("SelectionMerge", merge, 0)
        targets = [ids[target] for target in inst.detail or ()]
        if not targets:
            self.effect(
                "Unreachable" if inst.opname != "ret" else "ReturnValue" if operands else "Return",
                *operands,
            )
        elif len(set(targets)) == 1:
            self.effect("Branch", targets[0])
        elif inst.opname == "br":
            self.effect("BranchConditional", *operands, *targets)
        else:
            cases = [
                word
                for case, target in zip(inst.operands[1:], targets[1:])
                for word in (*split_words(case.known, case.type.width), target)
            ]
            self.effect("Switch", *operands, targets[0], *cases)


def _loop_control(latch: Block) -> int:
    node = latch.instructions[-1].metadata.get("llvm.loop")
    hints = (
        {each.operands[0] for each in node.operands if isinstance(each, Node) and each.operands}
        if node
        else set()
    )
    return next(
        (
            table("LoopControl")[name]
            for name, hint in opcodes.LOOP_CONTROLS.items()
            if hint in hints
        ),
        0,
    )


def _decorations(argument: Argument) -> list[tuple[int, ...]]:
    attribute, alignment = (table("Decoration")[name] for name in ("FuncParamAttr", "Alignment"))
    numbers = [ATTRIBUTES[word] for word in argument.attributes if word in ATTRIBUTES]
    numbers += [ATTRIBUTE["ByVal"]] * bool(argument.by_value) + [ATTRIBUTE["Sret"]] * bool(
        argument.returned_in
    )
    aligns = [
        (alignment, int(word[6:])) for word in argument.attributes if word.startswith("align ")
    ]
    return [*((attribute, number) for number in numbers), *aligns]
