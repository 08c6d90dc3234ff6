"""Byte offsets as `constant + sum(index * stride)`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from spv2llvm.llvm import constants
from spv2llvm.llvm.values import Value


class Offset(NamedTuple):
    constant: int = 0
    terms: Mapping[Value, int] = {}
    # How far the terms can be trusted to stay within the arrays whose strides they have.
    is_typed: bool = False  # they come from indices into the variable's own type
    is_loose: bool = False  # they are known to run across members

    @property
    def granularity(self) -> int:
        return math.gcd(self.constant, *self.terms.values())

    def moved(self, distance: int) -> Offset:
        return self._replace(constant=self.constant + distance)


def linear(terms: Iterable[tuple[Value, int]], constant: int = 0) -> Offset:
    """Looks through extensions and constant factors. A shader's indices fit 32 bits."""
    found: dict[Value, int] = {}
    pending = list(terms)
    for _ in range(256):
        if not pending:
            break
        value, stride = pending.pop()
        name, right = value.opname, value.operands[-1] if value.operands else value
        is_wide = value.type.width > 32 or stride < 4
        if value.known is not None:
            constant += constants.signed(value) * stride
        elif name in ("sext", "zext") and right.type.width == 32:
            pending.append((right, stride))
        elif (
            is_wide
            and name in ("mul", "shl")
            and right.known is not None
            and (name == "mul" or right.known < 31)
        ):
            pending.append(
                (
                    value.operands[0],
                    stride * (constants.signed(right) if name == "mul" else 1 << right.known),
                )
            )
        elif is_wide and (name == "add" or (name == "or" and "disjoint" in value.flags)):
            pending += [(each, stride) for each in value.operands]
        else:
            found[value] = found.get(value, 0) + stride
    for value, stride in pending:
        found[value] = found.get(value, 0) + stride
    return Offset(constant, {value: stride for value, stride in found.items() if stride})
