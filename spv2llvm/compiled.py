"""What the source needs so that it can also be compiled by mypyc. See `setup.py`.

An instance of a compiled class has a fixed set of attributes, and no `__dict__`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["blank", "copied", "fields", "mypyc_attr"]

if TYPE_CHECKING:
    from mypy_extensions import mypyc_attr
else:

    def mypyc_attr(**_: bool) -> Any:
        """Only the compiler reads these options, so the package need not depend on their home."""
        return lambda cls: cls


T = TypeVar("T")


def blank(cls: type[T]) -> T:
    """An instance whose `__init__` has not run. A compiled class must be `serializable`."""
    return cls.__new__(cls)


def fields(instance: Any) -> dict[str, Any]:
    """The attributes that have been set, by name. It is only to be read."""
    return instance.__getstate__() or {}


def copied(instance: T) -> T:
    """A shallow copy, in a fraction of the time that `copy.copy` takes."""
    twin = blank(type(instance))
    for name, value in fields(instance).items():
        setattr(twin, name, value)
    return twin
