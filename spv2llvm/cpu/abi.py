"""What Python, the runtime and a compiled kernel agree on.

A launch is an array of 64-bit words: those in `HEADER`, then each argument's. The kernel is
`i32 run(ptr launch, ptr worker, i64 first, i64 last)`, which works through a range of units and
returns 0 unless it stopped early. A unit is a work-group, or else one vector of invocations.
"""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.cpu.resources import Sampler
from spv2llvm.ir.layout import round_up

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
WIDTHS = (1, 4, 8, 16, 32, 64)  # that a kernel without subgroups can be given
BOUNDS = ("error", "robust", "off")
# A checked kernel has "noted" in place of "error" and "off": it reports an access and drops it.
REPORTING, DROPPING = ("error", "noted"), ("robust", "noted")
CHECKS = ("race", "uninitialised", "undefined", "nan")
AXES = "xyz"
PER_AXIS = ("size", "offset", "local", "groups", "first_group")
# pool.ll reads those up to `grain` by position.
HEADER = (
    "pool", "threads", "timeout", "on_main_thread", "scratch", "table", "images", "first_unit",
    "units", "patience", "progress", "checker", "run", "grain", "units_x", "units_y", "work_dim",
    *(f"{name}_{axis}" for name in PER_AXIS for axis in AXES),
)  # fmt: skip
WORD = {name: index for index, name in enumerate(HEADER)}
FIRST_GIVEN = 8 * WORD["work_dim"]  # from this byte on, a launch holds what its caller gave
# A worker's record, which ends with the fault that stopped it.
FAULT = ("site", "unit", "vector", "lanes", "lanes_past_64", "index", "region")
WORKER = ("job", "next", "scratch", "output", "output_size", "output_room", "is_caller", *FAULT)
WORKER_WORD = {name: index for index, name in enumerate(WORKER)}

# Each image has a record in a table: these words, then the address of each mip level.
IMAGE = ("width", "height", "depth", "layers", "samples", "levels", "fragment_mask")
MOST_LEVELS = 24
IMAGE_WORDS = len(IMAGE) + MOST_LEVELS
COORDINATE_BITS = 21  # so that a fault's `index` holds all three of a texel's

SMALL = 1 << 30  # with every size and id below this, indices are 32-bit

UNPLACED = -1  # the start of a private variable that is in registers, or has become other regions


class Region(NamedTuple):
    """One piece of memory that accesses are checked against."""

    name: str
    # buffer: its address and size are at `word`.   launch: its bytes are at `word`.
    # local, private: in a worker's scratch memory; `word` has the place of a local argument.
    kind: str
    word: int = 0
    size: int | None = None  # if it is known when compiling
    # Within scratch memory, or UNPLACED. The checker's mirrors of a local argument have 1 and 2.
    start: int = 0

    @property
    def lane_stride(self) -> int:
        """From one invocation's copy to the next."""
        return round_up(self.size or 0, 8) if self.kind == "private" else 0


class Row(NamedTuple):
    """One region as a launch has it: a row of its `table.Table`. Row 0 is empty."""

    address: int  # what the kernel sees; only for a buffer is that real
    size: int
    writable_size: int
    start: int
    in_scratch: int
    lane_stride: int
    name: str


ROW = Row._fields[:-1]


class Format(NamedTuple):
    """What a variant assumes about one image."""

    kind: str  # NumPy's: f, i or u
    bits: int
    channels: int
    has_mips: bool
    has_mask: bool
    sampler: Sampler | None


class Settings(NamedTuple):
    """What all the variants of a program are compiled for."""

    bounds: str  # error, robust, off or noted
    subgroup_size: int
    uses_subgroups: bool
    cooperates: bool  # whether the invocations of a work-group have to run together
    checks: tuple[str, ...] = ()


Known = tuple[tuple[int, int], ...]  # 32-bit words of a launch: each one's byte, and its value


class Tuning(NamedTuple):
    """What the code for a hot kernel is compiled for, beyond its variant."""

    known: Known = ()
    width: int = 0  # of a vector; 0 leaves it to `choose-width`


class Variant(NamedTuple):
    """What a compiled form assumes about its launches."""

    local: tuple[int, int, int] | None  # None: any
    whole_groups: bool  # whether the work-groups that it runs have the size that was asked for
    row: int  # the power of two that covers the x axis of a launch with more axes, at most 64
    has_offset: bool
    is_large: bool
    may_overlap: bool
    formats: tuple[tuple[Format | Sampler, ...], ...] = ()  # by slot, then by descriptor
    tuning: Tuning | None = None  # None for the code that is quick to compile
    has_wild_pointers: bool = False  # whether an earlier attempt has found one


class Site(NamedTuple):
    """A place in a kernel that can report something."""

    kind: str  # read, write, print, or what went wrong
    location: str = ""  # as `forms.locations` describes it
    # Of an access: lane i touches `length` bytes at (index + offsets[i]) * scale + a position.
    positions: tuple[int, ...] = ()
    length: int = 0
    scale: int = 1
    offsets: tuple[int, ...] = ()  # left out if all are 0
    index_bits: int = 64
    region: int = 0  # if the kernel does not report it
    words: tuple[str, ...] = ()  # for its message
    printed: tuple[tuple[int, str], ...] = ()  # of a print: each argument's lanes and type
    finding: str = "bounds"  # the kind that its `KernelError` has


# An undefined value carries the number of its origin in a byte. The top bit marks padding.
FIRST_ORIGINS = (Site("uninitialised"), Site("undefined"))  # for those that get no number
PADDING = 128


class Plan(NamedTuple):
    """How to launch a compiled variant, and how to read what it reports."""

    width: int
    row_lanes: int
    quads: bool  # whether its lanes are 2x2 quads of pixels
    scratch: int  # bytes, before any local arguments
    cost: int  # roughly, the instructions in one unit
    regions: list[Region]
    written: list[int]
    written_images: list[int]
    needs_table: bool
    assumed: Known  # the code is right only for launches that have these values
    other_widths: list[int]  # that may be faster, the likeliest first
    sites: list[Site]
    origins: list[Site]  # of undefined values
