"""A kernel from the scalar form on: its code, the tables beside it, and its description."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from spv2llvm.cpu.abi import WORD, Known, Plan, Region, Site
from spv2llvm.cpu.forms.inputs import Input, LaunchValue, Position, Source
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.tiles import Tile
from spv2llvm.ir import types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import i32, number
from spv2llvm.ir.transforms import loop_form
from spv2llvm.ir.types import I32, I64, VOID, Type
from spv2llvm.ir.values import Argument, Function, Module, Value

AnyAnalysis = TypeVar("AnyAnalysis", bound="Analysis")


class Description(NamedTuple):
    """What a kernel is compiled for. No pass changes it."""

    bounds: str = "error"
    subgroup_size: int = 32
    uses_subgroups: bool = False
    group: tuple[int, int, int] | None = None  # its size, if a work-group has to run together
    waits: bool = False  # whether an invocation may wait in a loop for another one
    quads: bool = False  # whether its lanes are 2x2 quads of pixels
    row: int = 64  # these three are as in `abi.Variant`
    is_large: bool = False
    may_overlap: bool = False
    is_quick: bool = False  # whether compile time counts for more than speed
    known: Known = ()  # these two are as in `abi.Tuning`
    width: int = 0
    checks: tuple[str, ...] = ()
    is_shader: bool = False  # set only in a checked kernel

    @property
    def id_type(self) -> Type:
        return I64 if self.is_large else I32


class Declared(NamedTuple):
    """A variable that starts undefined. Its bytes follow a pattern of `period` bytes."""

    period: int = 1
    padding: tuple[int, ...] = ()  # which may be copied
    spare: tuple[int, ...] = ()  # after a vector of three; compilers compute with them


class Facts:
    """What passes have found out, and later ones or the launch need. The code does not show it."""

    def __init__(self) -> None:
        self.written_images: set[int] = set()
        self.written: set[int] = set()  # regions
        self.exposed: set[int] = set()  # regions that are reached through the launch's table
        # The private regions whose elements lie lane by lane, each with the size of an element.
        self.interleaved: dict[int, int] = {}
        self.are_apart = False  # whether LLVM has been told that pointers keep to their regions
        self.needs_table = False
        self.assumed: set[int] = set()  # the bytes of the known words that the code relies on
        self.tile = Tile(0, 0)  # until the width is chosen
        self.other_widths: list[int] = []
        self.cost = 0  # roughly, the instructions that one invocation runs
        # In a checked kernel, the regions of the source's own variables, and where undefined values
        # come from. A variable has None unless it is followed from an undefined start.
        self.declared: dict[int, Declared | None] = {}
        self.origins: list[Site] = []


class Analysis:
    """Something worked out from a kernel's code. Get it with `ScalarKernel.analysis`."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel = kernel


class ScalarKernel:
    """One invocation's work.

    Analyses are kept until `invalidate`. A pass calls that once it has added, removed or replaced
    an instruction, an operand or an edge; setting metadata or `streams` makes no analysis stale.
    """

    def __init__(
        self,
        function: Function,
        description: Description,
        target: Target,
        inputs: Iterable[Input],
        regions: list[Region],
        sites: list[Site],
    ) -> None:
        self.description, self.target = description, target
        self.regions, self.sites, self.facts = regions, sites, Facts()
        self.set_function(function, inputs)

    def set_function(self, function: Function, inputs: Iterable[Input]) -> None:
        """`inputs` are what its arguments stand for."""
        self.stages = [function]  # several, which share their arguments, once barriers are split
        self.inputs: dict[Value, Input] = dict(zip(function.args, inputs))
        self._arguments = {(v.type, given.source): v for v, given in self.inputs.items()}
        self.invalidate()

    @property
    def function(self) -> Function:
        return self.stages[0]

    @property
    def module(self) -> Module:
        return self.function.parent

    @property
    def vectors(self) -> int:
        """How many make up a unit of the launch."""
        group = self.description.group
        return -(-math.prod(group) // self.facts.tile.width) if group else 1

    def input(self, type: Type, source: Source, most: int | None = None) -> Value:
        """The argument that stands for this. It is added if it is new."""
        found = self._arguments.get((type, source))
        if not found:
            found = self._arguments[type, source] = Argument(type)
            self.inputs[found] = Input(source, most)
            self.function.args.append(found)
            self.function.ftype = types.function(VOID, [each.type for each in self.function.args])
        return found

    def assume(self, type: Type, byte: int) -> Value | None:
        """The integer at this byte of the launch, if it is known. The code then relies on it."""
        known, first = dict(self.description.known), byte & -4
        words = range(first, byte + (type.width // 8), 4)
        if type.kind != "int" or not words or not all(at in known for at in words):
            return None
        self.facts.assumed.update(words)
        whole = sum(known[at] << (8 * (at - first)) for at in words)
        return number(type, whole >> (8 * (byte - first)))

    def assume_header(self, name: str) -> int | None:
        """The same for a word of the launch's header."""
        found = self.assume(I64, 8 * WORD[name])
        return found.known if found else None

    def launch_value(self, type: Type, byte: int) -> Value:
        """A constant if it is known, and else an input."""
        return self.assume(type, byte) or self.input(type, LaunchValue(byte))

    def positions(self) -> dict[Value, str]:
        """The arguments that say where the invocation is, with their names."""
        return {v: s.name for v, (s, _) in self.inputs.items() if isinstance(s, Position)}

    def add_site(self, site: Site) -> Value:
        """Gives its number."""
        self.sites.append(site)
        return i32(len(self.sites) - 1)

    # Analyses

    def invalidate(self) -> None:
        self._analyses: dict[type[Analysis], Analysis] = {}
        self._graphs: dict[Function, Graph] = {}

    def analysis(self, kind: type[AnyAnalysis]) -> AnyAnalysis:
        found = self._analyses.get(kind)
        if not isinstance(found, kind):
            found = self._analyses[kind] = kind(self)
        return found

    def graph(self, stage: Function | None = None) -> Graph:
        stage = stage or self.function
        if stage not in self._graphs:
            self._graphs[stage] = Graph(stage)
        return self._graphs[stage]

    def normalise(self) -> None:
        """Puts the code into loop form, after its edges have changed."""
        self.invalidate()
        self._graphs = {stage: loop_form.normalise(stage) for stage in self.stages}


class VectorKernel(NamedTuple):
    """The result: a module that defines `run`, and how to launch it."""

    module: Module
    plan: Plan
