"""What a kernel can be given besides arrays and numbers."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spv2llvm.errors import LaunchError

if TYPE_CHECKING:
    from spv2llvm.ir.instructions import Predicate

FILTERS = ("nearest", "linear")
ADDRESS_MODES = (
    "clamp_to_edge", "clamp_to_border", "repeat", "mirrored_repeat", "mirror_clamp_to_edge",
)  # fmt: skip
COMPARISONS: dict[str, Predicate] = {
    "never": "false", "less": "olt", "equal": "oeq", "less_equal": "ole", "greater": "ogt",
    "not_equal": "une", "greater_equal": "oge", "always": "true",
}  # fmt: skip


@dataclass(frozen=True)
class LocalMemory:
    """The argument for an OpenCL `local` pointer: this many bytes for each work-group."""

    nbytes: int

    def __post_init__(self) -> None:
        if not hasattr(self.nbytes, "__index__") or self.nbytes < 0:
            raise LaunchError(f"LocalMemory takes a number of bytes, not {self.nbytes!r}")
        object.__setattr__(self, "nbytes", operator.index(self.nbytes))


@dataclass(frozen=True)
class Sampler:
    """How an image is sampled. Images of integers are never blended."""

    filter: str = "linear"
    address: str | tuple[str, ...] = "clamp_to_edge"  # for all axes, or for each
    mip_filter: str = "nearest"
    min_filter: str | None = None  # for a level of detail above 0; by default, `filter`
    normalized: bool = True  # whether coordinates run from 0 to 1, and not in texels
    border: tuple[float, float, float, float] = (0, 0, 0, 0)
    compare: str | None = None  # for depth comparisons: the reference is on the left
    lod_bias: float = 0
    min_lod: float = 0
    max_lod: float = 1000

    def __post_init__(self) -> None:
        modes = tuple(self.address) if isinstance(self.address, tuple | list) else (self.address,)
        object.__setattr__(self, "address", (modes + modes[-1:] * 2)[:3])
        if np.shape(self.border) != (4,):
            raise LaunchError(f"a sampler's border has four components; not {self.border!r}")
        object.__setattr__(self, "border", tuple(_real("border", each) for each in self.border))
        for name in ("lod_bias", "min_lod", "max_lod"):
            object.__setattr__(self, name, _real(name, getattr(self, name)))
        choices = [
            *(("address", mode, ADDRESS_MODES) for mode in modes or [None]),
            ("filter", self.filter, FILTERS),
            ("mip_filter", self.mip_filter, FILTERS),
            ("min_filter", self.min_filter or self.filter, FILTERS),
            ("compare", self.compare or "never", tuple(COMPARISONS)),
        ]
        for name, value, allowed in choices:
            if value not in allowed:
                raise LaunchError(
                    f"a sampler's {name} is one of {', '.join(allowed)}; not {value!r}"
                )


def _real(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise LaunchError(f"a sampler's {name} takes numbers; not {value!r}")
    return float(value)


@dataclass(frozen=True, eq=False)
class Image:
    """Texels in an array of shape ([layers,] [depth,] [height,] width, [samples,] channels).

    A cube's faces are six layers. Where a shader reads floats, integer texels of 8 or 16 bits are
    normalised. `mips` are the further levels, each half the size of the one before.
    `fragment_mask` has a uint32 for each pixel: four bits a sample, the index of its fragment.
    """

    texels: Any
    sampler: Sampler | None = None
    fragment_mask: Any = None
    mips: Sequence[Any] = ()
