"""Which earlier accesses happen before an invocation's next one, by barriers, fences and atomics.

Full vector clocks would need a word for each pair of invocations. These are coarser, and where they
cannot tell they take two accesses to be ordered: so a race may be missed, and none is made up. An
access is ordered through atomics if a release has covered it, and if the other invocation has
acquired a later release from the same bucket of work-groups.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spv2llvm.cpu.check.code import Code, Number, Record
from spv2llvm.cpu.check.records import allocated, each_lane, report
from spv2llvm.cpu.check.state import (
    ATOMICS,
    BUCKETS,
    CLOCK,
    COPY,
    GROUP,
    INVOCATION,
    LOCAL,
    OUT_OF_TIME,
    SPACES,
    STATE,
    TIME_SHIFT,
    WHO_SHIFT,
)
from spv2llvm.ir.expr import Expr

OWN_GROUP = BUCKETS  # its place in a clock


def _tick(c: Code, state: Record) -> Expr:
    now = state["now"] + 1
    state["now"] = now
    with c.rarely(now.lshr(64 - TIME_SHIFT - 1).ne(0)):
        state["failure"] = OUT_OF_TIME
    return now


@contextmanager
def _each_space(c: Code, spaces: Expr) -> Iterator[Expr]:
    with c.count(0, len(SPACES)) as space, c.when(spaces.lshr(space) & 1):
        yield space


def join(c: Code, target: Expr, source: Expr) -> None:
    """Of two clocks."""
    with c.count(0, CLOCK) as at:
        c.word(target, at).raise_to(c.word(source, at).get())


def _other(c: Code, state: Record, who: Expr, space: Expr) -> Record:
    """Its times may be an earlier work-group's, which order nothing. Its clocks may be stale."""
    return c.record(INVOCATION, state["invocations"], (who * len(SPACES)) + space)


def own(c: Code, state: Record, who: Expr, space: Expr) -> Record:
    found = _other(c, state, who, space)
    with c.when(found["group"].ne(state["group"])):
        with c.count(0, INVOCATION.words) as at:
            c.word(found.address, at).set(0)
        found["group"] = state["group"]
    return found


def _group(c: Code, state: Record, number: Number) -> Record:
    return c.record(GROUP, state["groups"], number)


def _clock(state: Record, name: str, space: Expr) -> Expr:
    return state.place(name, space * CLOCK)


# What a kernel calls. Each takes the state, the lanes, the first lane's local index, and constants.


def begin(c: Code, address: Expr, lanes: Expr, first: Expr) -> None:
    """Starts a work-group. They count from 1."""
    state = c.record(STATE, address)
    with c.when(first.eq(0)):
        now = _tick(c, state)
        state["group"] += 1
        state["start"] = _group(c, state, state["group"])["start"] = now
        for space in SPACES:
            state["barrier", space] = now
            state["fenced_barrier", space] = 0
        with c.when(state["has_released"]), c.count(0, len(SPACES) * CLOCK) as at:
            state["shared", at] = state["pending", at] = 0


def barrier(c: Code, address: Expr, lanes: Expr, first: Expr, spaces: Expr) -> None:
    """Just after one. In a space that it does not name, it orders what each has fenced."""
    state = c.record(STATE, address)
    with c.when(first.ne(0)):
        c.ret()
    now = _tick(c, state)
    with c.count(0, len(SPACES)) as space:
        is_named = (spaces.lshr(space) & 1).ne(0)
        state["barrier", space] = is_named.select(now, state["barrier", space])
        latest = state["barrier", space].max(state["fenced_barrier", space])
        with c.when(state["last_fence", space] > latest):
            state["fenced_barrier", space] = now
            with c.count(0, state["group_size"]) as who:
                other = _other(c, state, who, space)
                other["seen"] = other["fenced"]
        is_ordered = is_named | state["fenced_barrier", space].eq(now)
        with c.when(is_ordered & state["has_released"].ne(0)):
            c.call(join, _clock(state, "shared", space), _clock(state, "pending", space))


def subgroup_barrier(c: Code, address: Expr, lanes: Expr, first: Expr, spaces: Expr) -> None:
    state = c.record(STATE, address)
    now = _tick(c, state)
    with each_lane(c, lanes, first) as (who, _), c.count(0, len(SPACES)) as space:
        mine, is_named = own(c, state, who, space), (spaces.lshr(space) & 1).ne(0)
        mine.word("met").raise_to(is_named.select(now, mine["fenced"]))
        with c.when(state["has_released"].ne(0) & (is_named | mine["fenced"].ne(0))):
            c.call(join, mine.place("acquired"), _clock(state, "pending", space))


def release_fence(
    c: Code, address: Expr, lanes: Expr, first: Expr, spaces: Expr, is_wide: Expr
) -> None:
    """`is_wide` if its scope reaches beyond the work-group."""
    state = c.record(STATE, address)
    now, group = _tick(c, state), _group(c, state, state["group"])
    state["has_released"] = 1
    with c.when(group["released"].eq(0)):
        group["released"] = allocated(c, state, state["group_size"] * len(SPACES))
    with _each_space(c, spaces) as space:
        state["last_fence", space] = now
        group["published", space] = state["barrier", space]
        with each_lane(c, lanes, first) as (who, _):
            mine, size = own(c, state, who, space), state["subgroup_size"]
            with c.when(mine["met"]), c.count(who & -size, (who & -size) + size) as mate:
                met = _other(c, state, mate, space)["met"].min(mine["met"])
                c.word(group["released"], (mate * len(SPACES)) + space).raise_to(met)
            c.word(group["released"], (who * len(SPACES)) + space).set(now)
            c.call(join, mine.place("offered"), mine.place("acquired"))
            c.call(join, mine.place("offered"), _clock(state, "shared", space))
            mine["fenced"] = mine["offered", OWN_GROUP] = now
            with c.when(is_wide):
                mine["offered", state["group"].urem(BUCKETS)] = now


def acquire_fence(
    c: Code, address: Expr, lanes: Expr, first: Expr, spaces: Expr, is_wide: Expr
) -> None:
    state = c.record(STATE, address)
    with c.when(state["has_released"].eq(0)):
        c.ret()
    with _each_space(c, spaces) as space, each_lane(c, lanes, first) as (who, _):
        mine = own(c, state, who, space)
        with c.when(is_wide.ne(0) | (mine["read", OWN_GROUP] >= state["start"])):
            c.call(join, mine.place("acquired"), mine.place("read"))
            c.call(join, _clock(state, "pending", space), mine.place("read"))


def wait(c: Code, address: Expr, lanes: Expr, first: Expr) -> None:
    """Just after the work-group has waited for its asynchronous copies."""
    state = c.record(STATE, address)
    with c.when(first.eq(0)):
        state["waited"] = _tick(c, state)


def agree(c: Code, address: Expr, lanes: Expr, first: Expr, site: Expr) -> None:
    """A finding unless all of the work-group give the same operand."""
    state = c.record(STATE, address)
    with each_lane(c, lanes, first) as (who, value):
        with c.when(state["agreed_group"].ne(state["group"])):
            state["agreed_group"], state["agreed"] = state["group"], value
        with c.rarely(state["agreed"].ne(value)):
            c.call(report, address, site, who, 0, 0, 0)


# What the accesses ask


def exchange(c: Code, address: Expr, atomics: Expr, who: Expr, writes: Expr, reads: Expr) -> None:
    """An atomic access passes clocks on, through the clocks of its location."""
    state, location = c.record(STATE, address), c.record(ATOMICS, atomics)
    with c.count(0, len(SPACES)) as space:
        mine, fenced = own(c, state, who, space), state["fenced_barrier", space]
        with c.when(writes.ne(0) & (mine["fenced"] | fenced).ne(0)):
            with c.when(location["clocks"].eq(0)):
                location["clocks"] = allocated(c, state, len(SPACES) * CLOCK)
            clock = location["clocks"] + (space * (8 * CLOCK))
            c.call(join, clock, mine.place("offered"))
            c.word(clock, state["group"].urem(BUCKETS)).raise_to(fenced)
        with c.when(reads.ne(0) & location["clocks"].ne(0)):
            c.call(join, mine.place("read"), location["clocks"] + (space * (8 * CLOCK)))


def _group_at(c: Code, state: Record, time: Expr) -> Expr:
    """The number of the work-group that was running then."""
    low, high = c.variable(1), c.variable(state["group"] + 1)
    with c.loop(lambda: (high.get() - low.get()) > 1):
        middle = (low.get() + high.get()).lshr(1)
        has_begun = _group(c, state, middle)["start"] <= time
        low.set(has_begun.select(middle, low.get()))
        high.set(has_begun.select(high.get(), middle))
    return low.get()


def is_ordered(c: Code, address: Expr, record: Expr, who: Expr, space: Expr) -> Expr:
    """Whether the access of this record happens before what the invocation does now."""
    state, time = c.record(STATE, address), record.lshr(TIME_SHIFT)
    other, is_present = record.lshr(WHO_SHIFT) & 0xFFFF, time >= state["start"]
    with c.when(~is_present & space.eq(LOCAL)):
        c.ret(1)
    with c.when(is_present & (record & COPY).ne(0)):
        c.ret(time < state["waited"])
    mine = own(c, state, who, space)
    with c.when(is_present):
        theirs, are_mates = _other(c, state, other, space), (other ^ who) < state["subgroup_size"]
        with c.when(
            (time < theirs["seen"]) | (are_mates & (time < theirs["met"].min(mine["met"])))
        ):
            c.ret(1)
    with c.when(state["has_released"].eq(0)):
        c.ret(0)
    number = _group_at(c, state, time)
    group, bucket = _group(c, state, number), is_present.select(OWN_GROUP, number.urem(BUCKETS))
    with c.when(group["released"].eq(0)):
        c.ret(0)
    released = c.word(group["released"], (other * len(SPACES)) + space).get()
    known = mine["acquired", bucket].max(state["shared", (space * CLOCK) + bucket])
    return time < released.max(group["published", space]).min(known)
