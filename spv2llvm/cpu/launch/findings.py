"""Puts into words what a kernel has done wrong, where, and in which invocation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan, Row, Site
from spv2llvm.cpu.check import state
from spv2llvm.cpu.forms.locations import frames
from spv2llvm.cpu.launch.grids import Piece
from spv2llvm.cpu.launch.source_text import SourceText
from spv2llvm.errors import Finding, KernelError, LaunchError, printable

MOST_SHOWN = 20  # findings in a message
VERBS = {
    state.READ: "read", state.WRITE: "wrote", state.ATOMIC_READ: "atomically read",
    state.ATOMIC_WRITE: "atomically wrote", state.UPDATE: "atomically updated",
}  # fmt: skip


class Fault(NamedTuple):
    """What a site has reported."""

    site: Site
    plan: Plan
    piece: Piece
    unit: int
    vector: int
    lanes: Sequence[int]  # one of which is at fault
    detail: int = 0  # such as an index
    region: int = 0
    is_copy: bool = False  # whether the access is part of an asynchronous copy
    earlier: Fault | None = None  # the other access of a race

    def invocation(self, lane: int) -> tuple[int, ...]:
        return self.piece.invocation(self.plan, self.unit, self.vector, lane)


class Account(NamedTuple):
    """The words for a fault."""

    problem: str
    finding: str
    lane: int | None = None  # if it is not the first
    location: str = ""  # if it is not the site's
    other: str = ""  # a second location that is involved
    advice: str = ""


def _signed(value: int, bits: int) -> int:
    return ((value + (1 << (bits - 1))) % (1 << bits)) - (1 << (bits - 1))


def _access(fault: Fault, rows: list[Row]) -> Account:
    site = fault.site
    number, verb = site.region or fault.region, VERBS[site.kind]
    row = rows[number]
    size = fault.plan.regions[number].size if site.region else row.size
    places = []
    for lane in fault.lanes:
        index = _signed(fault.detail + (site.offsets[lane] if site.offsets else 0), site.index_bits)
        places += [(lane, (index * site.scale) + position) for position in site.positions]
    outside = [place for place in places if not 0 <= place[1] <= (size or 0) - site.length]
    lane, offset = (outside or places)[0]
    if not number:
        where = f"the address {offset % (1 << 64):#x}, which is in no buffer"
        return Account(f"{verb} {site.length} bytes at {where}", "bounds", lane)
    if not outside and not row.writable_size:
        return Account(f"wrote to {row.name}, which is read-only", "", lane)
    where = f"offset {offset} of {row.name}, which has {size} bytes"
    count, unit = (size or 0) // site.length, f"elements of {site.length} bytes"
    advice = f"in {unit}, that is index {offset // site.length} of {count}"
    return Account(f"{verb} {site.length} bytes at {where}", "bounds", lane, advice=advice)


def _element(fault: Fault, _: list[Row]) -> Account:
    index, array = _signed(fault.detail, 64), fault.site.words[0]
    return Account(f"used element {index} of {array}, which has no such element", "bounds")


def _texel(fault: Fault, _: list[Row]) -> Account:
    bits, (image, verb) = abi.COORDINATE_BITS, fault.site.words
    place = tuple(_signed(fault.detail >> (bits * axis), bits) for axis in range(fault.site.length))
    problem = f"{verb} the texel at {place}, or a level or a sample of it, outside {image}"
    return Account(problem, "bounds")


def _diverged(fault: Fault, _: list[Row]) -> Account:
    others, own = (fault.site.words[stage] for stage in divmod(fault.detail, 1 << 32))
    problem = (
        "went another way than the rest of its work-group, of which only a part reached a barrier"
    )
    return Account(problem, "barrier", location=own or others, other=others if own else "")


def _memory(where: int, rows: list[Row]) -> str:
    """From an address as the checker has it."""
    space, address = divmod(where, 1 << state.SPACE_SHIFT)
    for row in rows:
        is_there = row.in_scratch == (space - 1 == state.LOCAL) and not row.lane_stride
        if is_there and space - 1 != state.IMAGES and 0 <= address - row.start < row.size:
            return f"offset {address - row.start} of {row.name}"
    return "a texel of an image"


def _race(fault: Fault, rows: list[Row]) -> Account:
    earlier = fault.earlier
    assert earlier
    own, theirs = (VERBS[each.site.words[0]] for each in (fault, earlier))
    own = f"{own} {_memory(fault.detail, rows)}{' in an asynchronous copy' * fault.is_copy}"
    who = "an asynchronous copy" if earlier.is_copy else f"invocation {_ids(earlier)}"
    kind = "undefined" if fault.is_copy or earlier.is_copy else "race"
    problem = f"{own}, which {who} {theirs}, and nothing orders the two"
    advice = "wait for the copy first" if earlier.is_copy else "add a barrier between them"
    if (fault.piece, fault.unit) != (earlier.piece, earlier.unit):
        advice = "no barrier orders two work-groups: use atomics, or two launches"
    return Account(problem, kind, other=earlier.site.location, advice=advice)


def _use(fault: Fault, _: list[Row]) -> Account:
    origin, purpose = fault.plan.origins[fault.detail % abi.PADDING], fault.site.words[0]
    if origin.kind == "undefined":
        problem = f"used what it read from an inactive lane for {purpose}"
        return Account(problem, "undefined", other=origin.location)
    source = f" of {origin.words[0]}" if origin.words else ""
    return Account(f"used an uninitialised value{source} for {purpose}", "uninitialised")


def _index(fault: Fault, _: list[Row]) -> Account:
    index, length = _signed(fault.detail, 64), fault.site.length
    return Account(f"used index {index} in an array of {length} elements", "undefined")


def _alignment(fault: Fault, _: list[Row]) -> Account:
    offset, alignment = _signed(fault.detail, 64), fault.site.length
    return Account(
        f"made an access at offset {offset} that needs alignment {alignment}", "undefined"
    )


def _unwaited(fault: Fault, _: list[Row]) -> Account:
    copy = fault.plan.sites[fault.detail].location
    return Account("never waited for an asynchronous copy", "undefined", location=copy)


def _nan(fault: Fault, _: list[Row]) -> Account:
    return Account(f"made {'a NaN' if fault.detail else 'an infinity'} from finite operands", "nan")


ACCOUNTS: dict[str, Callable[[Fault, list[Row]], Account]] = {
    "read": _access, "write": _access, "element": _element, "texel": _texel, "race": _race,
    "diverged": _diverged, "use": _use, "index": _index, "alignment": _alignment,
    "unwaited": _unwaited, "nan": _nan,
}  # fmt: skip


def _ids(fault: Fault) -> tuple[int, ...]:
    return fault.invocation(fault.lanes[0])


def _place(fault: Fault, lane: int) -> str:
    grid, ids = fault.piece.grid, fault.invocation(lane)
    group, own = zip(*(divmod(at - s, size) for at, s, size in zip(ids, grid.offset, grid.local)))
    return f"invocation {ids} has the local id {own} in work-group {group}"


class Teller:
    """Makes the findings of one program."""

    def __init__(self, text: SourceText, has_groups: bool) -> None:
        self._text, self._has_groups = text, has_groups

    def _quoted(self, location: str, lead: str = "") -> Iterable[str]:
        """Its line and then its calls, each with its text."""
        for at, (file, line) in enumerate(frames(location)):
            text = self._text.line(file, line).expandtabs(1)
            if at or lead or text:
                yield f"{'called from' if at else lead or 'at'} {file}:{line}{text and ': '}{text}"

    def finding(self, fault: Fault, rows: list[Row]) -> Finding:
        """Raises a `LaunchError` if the fault is the caller's."""
        site, tell = fault.site, ACCOUNTS.get(fault.site.kind)
        told = tell(fault, rows) if tell else Account(site.kind, site.finding)
        lane = fault.lanes[0] if told.lane is None else told.lane
        location = told.location or site.location
        start = "".join(f"{file}:{line}: " for file, line in frames(location)[:1])
        first = f"{start}invocation {fault.invocation(lane)} {told.problem}"
        if not told.finding:
            raise LaunchError(first)
        other = self._quoted(told.other, "and at") if told.other != location else ()
        details = [*self._quoted(location), *other, told.advice]
        if self._has_groups:
            details.append(_place(fault, lane))
            details += [_place(each, each.lanes[0]) for each in [fault.earlier] if each]
        lines = sorted({line for each in (location, told.other) for _, line in frames(each)[:1]})
        message = "\n    ".join(map(printable, filter(None, [first, *dict.fromkeys(details)])))
        return Finding(told.finding, tuple(lines), message)


def error(findings: Iterable[Finding]) -> KernelError:
    """With the first finding of each kind and set of lines. Without lines, each message counts."""
    distinct: dict[object, Finding] = {}
    for each in findings:
        distinct.setdefault((each.kind, each.lines or each.message), each)
    found = list(distinct.values())
    more = [f"and {len(found) - MOST_SHOWN} more findings"] if found[MOST_SHOWN:] else []
    return KernelError("\n".join([*map(str, found[:MOST_SHOWN]), *more]), found)
