"""Keeps the latest accesses to each word of memory, and reports those that nothing orders.

A cell has the last write, and two reads that are not ordered with each other. One of those two is
nearly always unordered with a later write, if any read is. Atomics are kept in pairs likewise.
"""

from __future__ import annotations

from spv2llvm.cpu.check import ordering
from spv2llvm.cpu.check.code import Code, Record, Word
from spv2llvm.cpu.check.records import allocated, each_lane, report
from spv2llvm.cpu.check.state import (
    ATOMIC_READ,
    ATOMIC_WRITE,
    ATOMICS,
    CELL,
    CHAIN,
    COPY,
    LOCAL,
    PAGE,
    PAGES,
    READ,
    SPACE_SHIFT,
    SPLIT,
    STATE,
    TIME_SHIFT,
    UPDATE,
    WHO_SHIFT,
    WRITE,
)
from spv2llvm.ir.expr import Expr

READS, WRITES = ("first_read", "second_read"), ("first_write", "second_write")


def cells_of(c: Code, address: Expr, page: Expr) -> Expr:
    """Those of a page, which are made when it is first touched. 0 if there is no memory."""
    state = c.record(STATE, address)
    head = c.word(state["pages"], (page ^ page.lshr(20)) & (PAGES - 1))
    at = c.variable(head.get())
    with c.loop(at.get):
        chain = c.record(CHAIN, at.get())
        with c.when(chain["page"].eq(page)):
            c.ret(chain.place("cells"))
        at.set(chain["next"])
    made = c.record(CHAIN, allocated(c, state, CHAIN.words))
    made["page"], made["next"] = page, head.get()
    head.set(made.address)
    return made.place("cells")


def bytes_of(c: Code, address: Expr, whole: Expr) -> Expr:
    """A cell for each byte of a word. 0 if there is no memory."""
    cell = c.record(CELL, whole)
    with c.when(cell["write"].ne(SPLIT)):
        made = allocated(c, c.record(STATE, address), 4 * CELL.words)
        with c.count(0, 4 * CELL.words) as at:
            c.word(made, at).set(c.word(whole, at.urem(CELL.words)).get())
        cell["write"], cell["first_read"] = SPLIT, made
    return cell["first_read"]


def compare(c: Code, address: Expr, earlier: Expr, record: Expr, where: Expr) -> None:
    who, space = record.lshr(WHO_SHIFT) & 0xFFFF, where.lshr(SPACE_SHIFT) - 1
    with c.when(c.call(ordering.is_ordered, address, earlier, who, space).eq(0)):
        c.call(report, address, record & ((2 * COPY) - 1), who, where, 0, earlier)


class Moment:
    """What all the lanes of an access need from the state, read once."""

    def __init__(self, state: Record) -> None:
        self.state, self.now, self.start = state, state["now"], state["start"]
        self.subgroup_size = state["subgroup_size"]


class Visitor:
    """One lane's access, which visits each cell that it covers."""

    def __init__(self, c: Code, moment: Moment, kind: str, who: Expr, site: Expr, at: Expr) -> None:
        state, space, time = moment.state, at.lshr(SPACE_SHIFT) - 1, moment.now
        self.c, self.state, self.kind, self.who, self.where = c, state, kind, who, at
        oldest = space.eq(LOCAL).select(0, moment.start)  # local memory starts afresh
        self.oldest, self.barrier = oldest << TIME_SHIFT, state["barrier", space] << TIME_SHIFT
        self.subgroup_size = moment.subgroup_size
        self.own = (site & COPY).eq(0).select(who << WHO_SHIFT, -1)  # a copy is nobody's own
        if kind in (ATOMIC_WRITE, UPDATE):  # a release just before it covers it too
            time -= state["last_fence", space].eq(time).to(time.type)
        self.record = (time << TIME_SHIFT) | (who << WHO_SHIFT) | site

    def _is_settled(self, record: Expr) -> Expr:
        """Whether it is plain that the access of a record happens before this one."""
        is_own = (record & ((1 << TIME_SHIFT) - COPY)).eq(self.own)
        is_before = (record < self.barrier) & (record & COPY).eq(0)
        return record.eq(0) | ((record >= self.oldest) & (is_before | is_own))

    def _compare(self, *records: Expr) -> None:
        for record in records:
            with self.c.rarely(~self._is_settled(record)):
                self.c.call(compare, self.state.address, record, self.record, self.where)

    def _keep(self, first: Word, second: Word) -> None:
        """Two from different subgroups are worth more than the latest."""
        one = first.get()
        takes_first = self._is_settled(one)
        with self.c.when(takes_first):
            first.set(self.record)
        with self.c.when(~takes_first):
            other = second.get()
            are_mates = ((one ^ other).lshr(WHO_SHIFT) & 0xFFFF) < self.subgroup_size
            second.set((are_mates | self._is_settled(other)).select(self.record, other))

    def visit(self, cell: Record) -> None:
        c, kind = self.c, self.kind
        self._compare(cell["write"], *(cell[name] for name in READS if "read" not in kind))
        if kind not in (READ, WRITE):
            self._atomic(cell)
            return
        with c.rarely(cell["atomics"].ne(0)):
            atomics = c.record(ATOMICS, cell["atomics"])
            self._compare(*(atomics[name] for name in WRITES + (READS if kind == WRITE else ())))
            for name in (WRITES + READS) if kind == WRITE else ():
                atomics[name] = 0
        if kind == READ:
            self._keep(*map(cell.word, READS))
        else:
            cell["write"], cell["first_read"], cell["second_read"] = self.record, 0, 0

    def _atomic(self, cell: Record) -> None:
        c, state, kind = self.c, self.state, self.kind
        with c.rarely(cell["atomics"].eq(0)):
            cell["atomics"] = allocated(c, state, ATOMICS.words)
        atomics = c.record(ATOMICS, cell["atomics"])
        self._keep(*map(atomics.word, READS if kind == ATOMIC_READ else WRITES))
        with c.when(state["has_released"]):
            ways = kind != ATOMIC_READ, kind != ATOMIC_WRITE
            c.call(ordering.exchange, state.address, atomics.address, self.who, *ways)


def access(
    kind: str, c: Code, address: Expr, lanes: Expr, first: Expr, site: Expr, size: Expr
) -> None:
    """Each lane's operand is its address with its space, or 0. `site` may have the bit COPY."""
    state, page, cells = c.record(STATE, address), c.variable(0), c.variable(0)
    moment, latest = Moment(state), [c.variable(0), c.variable(0)]

    def matters(where: Expr) -> Expr:
        """After two lanes have read the same bytes, a third adds nothing."""
        is_third = where.eq(latest[0].get()) & where.eq(latest[1].get()) & (kind == READ)
        latest[1].set(latest[0].get())
        latest[0].set(where)
        return where.ne(0) & ~is_third

    with each_lane(c, lanes, first) as (who, where), c.when(matters(where)):
        visitor, end, at = (
            Visitor(c, moment, kind, who, site, where),
            where + size,
            c.variable(where),
        )
        with c.loop(lambda: at.get() < end):
            byte = at.get()
            with c.rarely(byte.udiv(PAGE).ne(page.get())):
                page.set(byte.udiv(PAGE))
                cells.set(c.call(cells_of, address, page.get()))
                with c.rarely(cells.get().eq(0)):
                    c.ret()
            word = c.record(CELL, cells.get(), byte.urem(PAGE).udiv(4))
            chosen = c.variable(word.address)
            at.set(byte + 4)
            with c.rarely((byte & 3).ne(0) | ((byte + 4) > end) | word["write"].eq(SPLIT)):
                split = c.call(bytes_of, address, word.address)
                with c.rarely(split.eq(0)):
                    c.ret()
                chosen.set(c.record(CELL, split, byte & 3).address)
                at.set(byte + 1)
            visitor.visit(c.record(CELL, chosen.get()))
