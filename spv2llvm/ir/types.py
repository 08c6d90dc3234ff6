"""LLVM's types. Each exists once, so `is` compares them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, Final, Literal, TypeVar
from weakref import WeakValueDictionary

from spv2llvm import limits
from spv2llvm.compiled import blank, mypyc_attr
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.text.names import identifier, quote

Kind = Literal[
    "void", "int", "float", "pointer", "vector", "array", "struct", "target", "function", "token",
    "label", "metadata",
]  # fmt: skip


@mypyc_attr(serializable=True, weakrefs=True)
class Type:
    """Holds the attributes of every kind of type, so that a test of `kind` is enough."""

    kind: Kind
    text: str
    scalar: Type  # a vector's element; any other type itself
    element: Type  # of a vector or an array
    return_type: Type
    name = ""  # of an identified struct or a target type
    width = 0  # of an integer or a float, in bits
    count = 0  # of a vector's or an array's elements
    lanes = 0  # `count`, for a vector only
    addrspace = 0
    fields: tuple[Type, ...] = ()  # members, parameters, or a target type's type parameters
    numbers: tuple[int, ...] = ()  # a target type's integer parameters
    packed = False
    var_arg = False
    depth = 0
    leaves = 1  # what is left when a value is taken apart as far as it goes
    constants: dict[int, Any]  # scalars of this type that have been made, by their bits

    def __repr__(self) -> str:
        return self.text

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct")

    @property
    def size(self) -> int:
        """How many members a vector, an array or a struct has."""
        return len(self.fields) if self.kind == "struct" else self.count

    @property
    def bits(self) -> int:
        """Of a number, or of a vector of them."""
        return self.scalar.width * (self.lanes or 1)

    @property
    def member_types(self) -> tuple[Type, ...]:
        """Of an aggregate, without repeating an array's."""
        return (self.element,) if self.kind == "array" else self.fields * (self.kind == "struct")

    def member(self, index: int) -> Type:
        return self.fields[index] if self.kind == "struct" else self.element

    def like(self, scalar: Type) -> Type:
        """`scalar`, in as many lanes as this type has."""
        return vector(scalar, self.lanes) if self.lanes else scalar

    @property
    def intrinsic_name(self) -> str:
        if self.kind == "vector":
            return f"v{self.lanes}{self.scalar.intrinsic_name}"
        if self.kind == "pointer":
            return f"p{self.addrspace}"
        if self.kind == "float":
            return f"{'b' * (self.text == 'bfloat')}f{self.width}"
        return self.text


class Struct(Type):
    """Identified if it has a name; such a struct belongs to one module."""

    opaque = False

    def __init__(self, name: str) -> None:
        self.kind, self.name, self.text, self.scalar = "struct", name, "%" + identifier(name), self
        self.opaque = True

    def define(self, fields: Sequence[Type], packed: bool = False) -> None:
        self.fields, self.packed, self.opaque = tuple(fields), packed, False
        self.depth, self.leaves = _depth(fields), _leaves(fields)

    @property
    def definition(self) -> str:
        """Its line in the module's text."""
        body = "opaque" if self.opaque else _struct_text(self.fields, self.packed)
        return f"{self.text} = type {body}"


T = TypeVar("T", bound=Type)
_composites: WeakValueDictionary[tuple[object, ...], Type] = WeakValueDictionary()


def _make(cls: type[T], kind: Kind, text: str, **attributes: object) -> T:
    made = blank(cls)
    made.kind, made.text, made.scalar, made.constants = kind, text, made, {}
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def _depth(parts: Sequence[Type]) -> int:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > limits.NESTING:
        raise UnsupportedError(f"types are nested past the limit of {limits.NESTING}")
    return depth


def _leaves(fields: Sequence[Type]) -> int:
    return sum(field.leaves for field in fields) or 1


def _listed(parts: Sequence[Type]) -> list[str]:
    texts = [part.text for part in parts]
    if sum(map(len, texts)) > limits.TYPE_TEXT:
        raise UnsupportedError(f"a type's text is past the limit of {limits.TYPE_TEXT} characters")
    return texts


def _struct_text(fields: Sequence[Type], packed: bool) -> str:
    body = "{ " + ", ".join(_listed(fields)) + " }" if fields else "{}"
    return f"<{body}>" if packed else body


@cache
def integer(width: int) -> Type:
    if not 0 < width <= limits.INTEGER_BITS:
        raise UnsupportedError(f"an integer must have 1 to {limits.INTEGER_BITS} bits, not {width}")
    return _make(Type, "int", f"i{width}", width=width)


@cache
def pointer(addrspace: int) -> Type:
    text = f"ptr addrspace({addrspace})" if addrspace else "ptr"
    return _make(Type, "pointer", text, addrspace=addrspace)


@cache
def vector(element: Type, lanes: int) -> Type:
    if not 0 < lanes <= limits.VECTOR_LANES:
        raise UnsupportedError(f"a vector must have 1 to {limits.VECTOR_LANES} lanes, not {lanes}")
    if element.kind not in ("int", "float", "pointer"):
        raise TypeError(f"a vector of {element}")
    text = f"<{lanes} x {element.text}>"
    sizes = {"count": lanes, "lanes": lanes, "leaves": lanes}
    return _make(Type, "vector", text, element=element, scalar=element, **sizes)


def array(element: Type, count: int) -> Type:
    key = ("array", element, count)
    return _composites.get(key) or _composites.setdefault(key, _make(
        Type, "array", f"[{count} x {element.text}]",
        element=element, count=count, depth=_depth([element]), leaves=count * element.leaves or 1,
    ))  # fmt: skip


def struct(fields: Sequence[Type], packed: bool = False) -> Type:
    key = ("struct", packed, *fields)
    return _composites.get(key) or _composites.setdefault(key, _make(
        Struct, "struct", _struct_text(fields, packed),
        fields=tuple(fields), packed=packed, depth=_depth(fields), leaves=_leaves(fields),
    ))  # fmt: skip


def target(name: str, fields: Sequence[Type] = (), numbers: Sequence[int] = ()) -> Type:
    key = ("target", name, *fields, *numbers)
    text = "target(" + ", ".join([quote(name), *_listed(fields), *map(str, numbers)]) + ")"
    return _composites.get(key) or _composites.setdefault(key, _make(
        Type, "target", text,
        name=name, fields=tuple(fields), numbers=tuple(numbers), depth=_depth(fields),
    ))  # fmt: skip


def function(result: Type, parameters: Sequence[Type], var_arg: bool = False) -> Type:
    key = ("function", var_arg, result, *parameters)
    if found := _composites.get(key):
        return found
    text = f"{result.text} ({', '.join(_listed(parameters) + ['...'] * var_arg)})"
    fields = tuple(parameters)
    return _composites.setdefault(key, _make(
        Type, "function", text, return_type=result, fields=fields, var_arg=var_arg
    ))  # fmt: skip


VOID: Final = _make(Type, "void", "void")
LABEL: Final = _make(Type, "label", "label")
METADATA: Final = _make(Type, "metadata", "metadata")
TOKEN: Final = _make(Type, "token", "token")
HALF: Final = _make(Type, "float", "half", width=16)
BFLOAT: Final = _make(Type, "float", "bfloat", width=16)
FLOAT: Final = _make(Type, "float", "float", width=32)
DOUBLE: Final = _make(Type, "float", "double", width=64)
FLOATS = {16: HALF, 32: FLOAT, 64: DOUBLE}
I1: Final = integer(1)
I8: Final = integer(8)
I16: Final = integer(16)
I32: Final = integer(32)
I64: Final = integer(64)
PTR: Final = pointer(0)
