"""What the parts of the checker's runtime share: its memory, its lanes and its findings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spv2llvm.cpu.check.code import Code, Number, Record
from spv2llvm.cpu.check.state import (
    COPY,
    FINDING,
    MOST_FINDINGS,
    OUT_OF_MEMORY,
    STATE,
)
from spv2llvm.ir.expr import Expr

CHUNK = 1 << 20  # the least bytes that are asked of the C library
MASK_WORDS, FIRST_LANE = 2, 8  # of the words that a kernel passes


def allocate(c: Code, address: Expr, words: Expr) -> Expr:
    """Zeros that last until `release`; or 0, and then the launch has failed."""
    state, size = c.record(STATE, address), words * 8
    with c.rarely((state["free"] + size).above(state["end"])):
        length = (size + 64).max(CHUNK)
        chunk = c.call_library("calloc", length, 1)
        with c.rarely(chunk.eq(0)):
            state["failure"] = OUT_OF_MEMORY
            c.ret()
        c.word(chunk).set(state["chunks"])
        state["chunks"], state["free"], state["end"] = chunk, (chunk + 39) & -32, chunk + length
    found = state["free"]
    state["free"] = found + size
    return found


def allocated(c: Code, state: Record, words: Number) -> Expr:
    """The routine gives up if there is no memory."""
    found = c.call(allocate, state.address, words)
    with c.rarely(found.eq(0)):
        c.ret()
    return found


def release(c: Code, address: Expr) -> None:
    state = c.record(STATE, address)
    with c.loop(lambda: state["chunks"]):
        chunk = state["chunks"]
        state["chunks"] = c.word(chunk).get()
        c.call_library("free", chunk)


@contextmanager
def each_lane(c: Code, lanes: Expr, first: Expr) -> Iterator[tuple[Expr, Expr]]:
    """A loop over a vector's active lanes: each one's local index, and its operand."""
    with c.count(0, MASK_WORDS) as at:
        left = c.variable(c.word(lanes, at).get())
        with c.loop(left.get):
            lane = left.get().count_zeros("cttz") + (at * 64)
            left.set(left.get() & (left.get() - 1))
            yield first + lane, c.word(lanes, lane + FIRST_LANE).get()


def report(
    c: Code, address: Expr, site: Expr, who: Expr, index: Expr, region: Expr, other: Expr
) -> None:
    """Keeps the first finding of each site, or of each pair of sites."""
    state = c.record(STATE, address)
    key = (state["piece"] << 48) | (site << 16) | (other & ((2 * COPY) - 1))
    at = c.variable((key * 0x9E3779B97F4A7C15).lshr(40))

    def slot() -> Record:
        return c.record(FINDING, state["findings"], at.get() & ((2 * MOST_FINDINGS) - 1))

    with c.loop(lambda: slot()["key"].ne(0) & slot()["key"].ne(key)):
        at.set(at.get() + 1)
    finding = slot()
    with c.when(finding["key"].eq(0) & (state["found"] < MOST_FINDINGS)):
        values = key, state["found"], site, state["group"], who, index, region, other
        for name, value in zip(FINDING.places, values):
            finding[name] = value
        state["found"] += 1
