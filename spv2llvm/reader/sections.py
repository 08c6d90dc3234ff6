"""A module cut into its parts, and what can be seen of its functions without reading them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from spv2llvm.errors import Error, InvalidModuleError, located
from spv2llvm.mapping import facts
from spv2llvm.mapping.declarations import Decoration
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import DECORATION, OP, table
from spv2llvm.spirv.module import Instruction
from spv2llvm.spirv.operands import check_counts, known, unpack

FUNCTION, END, CALL, PARAMETER = (
    OP["Function" + part] for part in ("", "End", "Call", "Parameter")
)
LABEL, RETURN, ENTRY, MEMORY_MODEL = OP["Label"], OP["Return"], OP["EntryPoint"], OP["MemoryModel"]
MODES = {OP["ExecutionMode"], OP["ExecutionModeId"]}
INITIALIZER = table("ExecutionMode")["Initializer"]
CONTINUED = {
    OP[f"{name}ContinuedINTEL"]
    for name in ("TypeStruct", "ConstantComposite", "SpecConstantComposite")
}
# They call the functions that are among their operands.
CALL_BACK = {OP[f"CooperativeMatrix{name}NV"] for name in ("LoadTensor", "PerElementOp", "Reduce")}
FUNCTION_MARKS = {FUNCTION, END, CALL, *CALL_BACK}
# What is read here, and so needs no handler.
STRUCTURE = {FUNCTION, END, PARAMETER, ENTRY, *MODES, *CONTINUED}
LINES = {OP["Line"], OP["NoLine"]}
BEFORE_BLOCKS = {PARAMETER, *LINES, OP["Nop"], OP["ExtInst"], OP["ExtInstWithForwardRefsKHR"]}
# What lies between a descriptor array and its use.
DESCRIPTOR_STEPS = {
    OP[name]
    for name in (
        "AccessChain", "InBoundsAccessChain", "Load", "CopyObject", "SampledImage", "Image",
        "ImageTexelPointer",
    )
}  # fmt: skip


class FunctionSource(NamedTuple):
    """The instructions of one function, and the ids of the functions that it calls."""

    head: Instruction
    parameters: Sequence[Instruction]
    callees: Sequence[int]
    module: spirv.Module
    start: int  # the position of its first label
    end: int

    @property
    def has_body(self) -> bool:
        return self.start < self.end

    @property
    def body(self) -> Sequence[Instruction]:
        return self.module.span(self.start, self.end)

    @property
    def id(self) -> int:
        return self.head[2]


class Sections:
    """Sorts a module's instructions into functions, entry points, modes and all the rest."""

    def __init__(self, module: spirv.Module) -> None:
        positions = module.positions()
        check_counts(module, positions)
        self.module = module
        self.head: list[Instruction] = []  # everything outside functions that is not listed below
        self.entries: list[Instruction] = []
        self.modes: dict[int, list[Instruction]] = {}
        self.functions: dict[int, FunctionSource] = {}
        self._synchronising: dict[int, bool] = {}  # of each function's own instructions
        self.memory_model: list[int] = []
        self.called_back: dict[int, Instruction] = {}  # by each id that such an instruction takes

        (start, end), inside, callees = module.extent, False, []
        marks = (own for first, own in positions.items() if (first & 0xFFFF) in FUNCTION_MARKS)
        for at in sorted(chain.from_iterable(marks)):
            (inst,) = module.span(at, module.following(at))
            opcode = inst[0] & 0xFFFF
            if inside == (opcode == FUNCTION):
                raise InvalidModuleError(f"{module.locate(inst)}: it is out of place")
            if opcode == CALL:
                callees.append(inst[3])
            elif opcode in CALL_BACK:
                callees += self._operand_ids(inst)
            elif opcode == FUNCTION:
                self._outside(module.span(start, at))
                start, inside, callees = at, True, []
            else:
                self._function(start, at, callees)
                start, inside = module.following(at), False
        rest = module.span(start, end)
        if inside:
            raise InvalidModuleError(f"{module.locate(rest[0])}: the module ends inside it")
        self._outside(rest)
        if not self.memory_model:
            raise InvalidModuleError("the module has no OpMemoryModel")
        self.call_counts: Counter[int] = Counter(
            id for source in self.functions.values() for id in source.callees
        )

    def _operand_ids(self, inst: Instruction) -> list[int]:
        """Which of them are functions is not known yet."""
        try:
            operands = unpack(known(inst[0] & 0xFFFF).arguments, inst[3:])
        except Error as error:
            raise located(error, self.module.locate(inst)) from None
        ids = [word for kind, word in operands if kind == "IdRef"]
        self.called_back |= dict.fromkeys(ids, inst)
        return ids

    def _outside(self, insts: Sequence[Instruction]) -> None:
        for inst in insts:
            opcode = inst[0] & 0xFFFF
            if opcode == ENTRY:
                self.entries.append(inst)
            elif opcode in MODES:
                self.modes.setdefault(inst[1], []).append(inst)
            elif opcode in CONTINUED and self.head:
                self.head[-1] = (*self.head[-1], *inst[1:])
            else:
                self.head.append(inst)
                if opcode == MEMORY_MODEL:
                    self.memory_model = list(inst[1:])

    def _function(self, start: int, end: int, callees: list[int]) -> None:
        module, label = self.module, start
        while label < end and module.opcode(label) != LABEL:
            label = module.following(label)
        head, *others = module.span(start, label)
        parameters = [inst for inst in others if (inst[0] & 0xFFFF) == PARAMETER]
        for inst in others:
            if (inst[0] & 0xFFFF) not in BEFORE_BLOCKS:
                raise InvalidModuleError(f"{module.locate(inst)}: it is outside every block")
        if head[2] in self.functions:
            raise InvalidModuleError(f"{module.locate(head)}: its id is defined twice")
        self.functions[head[2]] = FunctionSource(head, parameters, callees, module, label, end)

    def wrapped(self, source: FunctionSource) -> FunctionSource | None:
        """The function to which this one only passes its arguments, if nothing else calls that."""
        if len(source.callees) != 1:
            return None
        body = [inst for inst in source.body if (inst[0] & 0xFFFF) not in LINES]
        if [inst[0] & 0xFFFF for inst in body] != [LABEL, CALL, RETURN]:
            return None
        same = list(body[1][4:]) == [parameter[-1] for parameter in source.parameters]
        return (
            self.functions.get(body[1][3]) if same and self.call_counts[body[1][3]] == 1 else None
        )

    def reachable(self, roots: Iterable[int]) -> set[int]:
        """These functions, and all that they call at any depth."""
        seen, pending = set(), list(roots)
        while pending:
            id = pending.pop()
            if id not in seen and id in self.functions:
                seen.add(id)
                pending += self.functions[id].callees
        return seen

    def is_initialiser(self, function: int) -> bool:
        """Whether this entry point runs before all others."""
        return any(inst[2] == INITIALIZER for inst in self.modes.get(function, ()))

    def synchronises(self, function: int) -> bool:
        """Whether a call of it may make another invocation's writes visible."""
        for id in self.reachable([function]):
            if id not in self._synchronising:
                body = self.functions[id].body
                names = map(OP.name, {inst[0] & 0xFFFF for inst in body})
                self._synchronising[id] = not body or any(n in facts.SYNCHRONISES for n in names)
            if self._synchronising[id]:
                return True
        return False

    def non_uniform(self, decorations: Mapping[int, Sequence[Decoration]]) -> set[int]:
        """The ids on the way to a NonUniform descriptor. A producer may decorate any of them."""
        wanted = (DECORATION["NonUniform"],)
        found = {id for id, own in decorations.items() if wanted in own}
        if not found:
            return found
        steps = [i for i in self.module.instructions if (i[0] & 0xFFFF) in DESCRIPTOR_STEPS]
        for inst in steps:
            if (inst[0] & 0xFFFF) != OP["Load"] and not found.isdisjoint(inst[4:]):
                found.update(inst[2:3])
        for inst in reversed(steps):
            if not found.isdisjoint(inst[2:3]):
                found.update(inst[3:5] if (inst[0] & 0xFFFF) == OP["SampledImage"] else inst[3:4])
        return found
