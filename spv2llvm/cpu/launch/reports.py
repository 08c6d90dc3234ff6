"""Turns what workers report into printed text and faults."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from itertools import islice

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan, Row
from spv2llvm.cpu.launch import printf
from spv2llvm.cpu.launch.findings import Fault
from spv2llvm.cpu.launch.grids import Piece
from spv2llvm.errors import KernelError

Place = tuple[int, ...]


class Reports:
    def __init__(
        self, first: int, plan: Plan, piece: Piece, rows: list[Row], is_shader: bool
    ) -> None:
        self.plan, self.piece, self.rows, self.is_shader = plan, piece, rows, is_shader
        self.workers: list[dict[str, int]] = []
        while first:
            words = (ctypes.c_uint64 * len(abi.WORKER)).from_address(first)
            self.workers.append(dict(zip(abi.WORKER, words)))
            first = self.workers[-1]["next"]

    def _string_at(self, address: int) -> str:
        for row in self.rows:
            if 0 <= address - row.address < row.size and not row.in_scratch:
                offset = address - row.address
                data = ctypes.string_at(row.start + offset, min(row.size - offset, 1 << 16))
                return data.partition(b"\0")[0].decode(errors="replace")
        raise KernelError("printf was given a string that is in no buffer and no constant")

    def printed(self) -> Iterator[tuple[Place, str]]:
        """Each piece of text, with its invocation's id from z to x."""
        for worker in self.workers:
            output = ctypes.string_at(worker["output"], worker["output_size"])
            words = iter(memoryview(output).cast("Q"))
            for site in words:
                unit, vector, lane = islice(words, 3)
                arguments = [
                    [(type, word) for word in islice(words, lanes)]
                    for lanes, type in self.plan.sites[site].printed
                ]
                text = printf.formatted(arguments, self._string_at, self.is_shader)
                if self.is_shader and not text.endswith("\n"):
                    text += "\n"
                yield self.piece.invocation(self.plan, unit, vector, lane)[::-1], text

    def fault(self, of_timeout: bool) -> Fault | None:
        """That of the first unit that had one, or else the first place where a timeout struck."""
        sites = self.plan.sites
        faults = [worker for worker in self.workers if worker["site"]]
        faults = [each for each in faults if (sites[each["site"]].kind == "timeout") == of_timeout]
        if not faults:
            return None
        worker = min(faults, key=lambda each: each["unit"])
        bits = worker["lanes"] | (worker["lanes_past_64"] << 64)
        lanes = [lane for lane in range(self.plan.width) if (bits >> lane) & 1] or [0]
        return Fault(
            sites[worker["site"]], self.plan, self.piece, worker["unit"], worker["vector"], lanes,
            worker["index"], worker["region"],
        )  # fmt: skip
