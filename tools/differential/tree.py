"""A random program as a tree, which can be printed, evaluated and shrunk."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Number:
    """A scalar type, or a vector type if it has several `lanes`."""

    scalar: str  # as NumPy spells it
    lanes: int = 1

    @cached_property
    def dtype(self):
        return np.dtype((self.scalar, (self.lanes,)) if self.lanes > 1 else self.scalar)

    @property
    def element(self):
        return Number(self.scalar)

    @property
    def kind(self):
        return self.scalar[0]

    @property
    def bits(self):
        return 8 * int(self.scalar[1])

    @property
    def alignment(self):
        return self.dtype.itemsize


@dataclass(frozen=True)
class Array:
    element: Any
    count: int

    @cached_property
    def dtype(self):
        inner = self.element.dtype
        return np.dtype((inner.base, (self.count, *inner.shape)))

    @property
    def alignment(self):
        return self.element.alignment


@dataclass(frozen=True)
class Struct:
    """Without 3-component vectors, OpenCL C and GLSL's std430 lay a struct out alike."""

    name: str
    members: tuple  # of (name, type)

    @cached_property
    def dtype(self):
        offsets, end = [], 0
        for _, member in self.members:
            offsets.append(end + (-end % member.alignment))
            end = offsets[-1] + member.dtype.itemsize
        names, formats = zip(*((name, member.dtype) for name, member in self.members))
        size = end + (-end % self.alignment)
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})

    @property
    def alignment(self):
        return max(member.alignment for _, member in self.members)


BOOL, F32, F64 = Number("b1"), Number("f4"), Number("f8")
U8, U16, U32, U64 = (Number(f"u{size}") for size in (1, 2, 4, 8))
I8, I16, I32, I64 = (Number(f"i{size}") for size in (1, 2, 4, 8))

# Where a value or a branch is known to be uniform: in the work-group, the subgroup, or nowhere.
GROUP, SUBGROUP, VARYING = range(3)

BOUND_SPACES = ("buffer", "buffers", "uniform", "texture", "textures", "image")


@dataclass(eq=False)
class Variable:
    """`space` is private, shared, constant, specialisable, argument, id, or one of `BOUND_SPACES`.

    A plural space is an array of descriptors. `initial` is None for memory that starts undefined.
    """

    name: str
    type: Any
    space: str = "private"
    initial: Any = None
    level: int = VARYING
    qualifiers: tuple = ()

    @property
    def node(self):
        return Node("variable", self.type, detail=self)


class Node(NamedTuple):
    """An expression, or a statement if it has no type."""

    op: str
    type: Any = None
    args: tuple = ()
    detail: Any = None

    def walk(self, into_calls=True):
        yield self
        for arg in self.args[1:] if self.op == "call" and not into_calls else self.args:
            yield from arg.walk(into_calls)

    def variables(self, into_calls=True):
        """In the order of their first use."""
        nodes = self.walk(into_calls)
        return list(dict.fromkeys(node.detail for node in nodes if node.op == "variable"))

    @property
    def root(self):
        """The variable that this place is part of."""
        return self.detail if self.op == "variable" else self.args[self.op == "either"].root


PLACES = ("variable", "index", "member", "bytes")


def constant(type, value):
    return Node("constant", type, detail=value)


def apply(op, *args):
    """An operation whose result has the type of its first operand. Numbers take that type too."""
    type = args[0].type
    args = tuple(arg if isinstance(arg, Node) else constant(type, arg) for arg in args)
    return Node(op, BOOL if op in ("<", "<=", ">", ">=", "==", "!=") else type, args)


def cast(type, value):
    return value if value.type == type else Node("cast", type, (value,))


def select(test, chosen, other):
    return Node("select", chosen.type, (test, chosen, other))


def index(place, at, detail=None):
    at = at if isinstance(at, Node) else constant(U32, at)
    return Node("index", place.type.element, (place, at), detail)


def member(place, name):
    return Node("member", dict(place.type.members)[name], (place,), name)


def block(*statements):
    return Node("block", args=statements)


def assign(place, value):
    return Node("assign", args=(place, value))


def when(test, *statements):
    return Node("if", args=(test, block(*statements), block()))


@dataclass(frozen=True)
class Program:
    name: str
    is_shader: bool
    body: Node
    local: tuple
    groups: tuple
    subgroup_size: int
    bounds: str
    level: str  # the front end's -O option
    uses_llvm_spirv: bool

    @property
    def invocations(self):
        return prod(self.local) * prod(self.groups)

    def variables(self, *spaces):
        return [each for each in self.body.variables() if each.space in spaces]

    @cached_property
    def uses_subgroups(self):
        return any(
            node.op in ("collective", "waterfall")
            or (node.op == "barrier" and node.detail[0] == SUBGROUP)
            or (node.op == "variable" and node.detail.name in ("lane", "subgroup"))
            for node in self.body.walk()
        )

    @property
    def settings(self):
        arguments = [f"{each.name} = {each.initial}" for each in self.variables("argument")]
        sizes = f"{self.groups} groups of {self.local}, subgroups of {self.subgroup_size}"
        return ", ".join([self.level, sizes, f"bounds {self.bounds}", *arguments])
