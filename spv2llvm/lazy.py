"""Tables and attributes that are computed when they are first used."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from spv2llvm.compiled import mypyc_attr

Key = TypeVar("Key")
Item = TypeVar("Item")


class Lazy(dict[Key, Item]):
    """Each item is made when it is first asked for. Asking again runs no Python code."""

    def __init__(self, make: Callable[[Key], Item]) -> None:
        self.make = make

    def __missing__(self, key: Key) -> Item:
        made = self[key] = self.make(key)
        return made


def remembered(make: Callable[[Key], Item]) -> Callable[[Key], Item]:
    """Like `functools.cache`, at half the cost of a call."""
    return Lazy(make).__getitem__


@mypyc_attr(native_class=False)
class lazy_attribute(Generic[Item]):
    """Like `functools.cached_property`, which mypyc would compile to a property with no cache.

    The class must not be a native one.
    """

    def __init__(self, make: Callable[[Any], Item]) -> None:
        self.make = make

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, owner: object, _: type | None = None) -> Item:
        made = self.make(owner)
        setattr(owner, self.name, made)
        return made
