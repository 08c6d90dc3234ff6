"""Turns what workers report into printed text and errors."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from itertools import islice

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan, Row, Site
from spv2llvm.cpu.launch import printf
from spv2llvm.cpu.launch.grids import Piece
from spv2llvm.errors import Error, KernelError, LaunchError

Place = tuple[int, ...]


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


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
                yield self.piece.invocation(self.plan, unit, vector, lane)[::-1], text

    def fault(self) -> Error | None:
        """That of the first unit that had one."""
        faults = [worker for worker in self.workers if worker["site"]]
        if not faults:
            return None
        worker = min(faults, key=lambda each: each["unit"])
        site = self.plan.sites[worker["site"]]
        bits = worker["lanes"] | (worker["lanes_past_64"] << 64)
        lanes = [lane for lane in range(self.plan.width) if (bits >> lane) & 1]
        lane, problem = lanes[0], site.kind
        kind: type[Error] = KernelError
        if site.kind in ("read", "write"):
            lane, problem, kind = self._access(site, worker, lanes)
        elif site.kind == "element":
            index = _signed(worker["index"], 64)
            problem = f"used element {index} of {site.words[0]}, which has no such element"
        elif site.kind == "texel":
            index, bits = worker["index"], abi.COORDINATE_BITS
            place = tuple(_signed(index >> bits * axis, bits) for axis in range(site.length))
            image, verb = site.words
            problem = f"{verb} the texel at {place}, or a level or a sample of it, outside {image}"
        ids = self.piece.invocation(self.plan, worker["unit"], worker["vector"], lane)
        return kind(f"{site.location + ': ' if site.location else ''}invocation {ids} {problem}")

    def _access(
        self, site: Site, worker: dict[str, int], lanes: list[int]
    ) -> tuple[int, str, type[Error]]:
        number, verb = site.region or worker["region"], "read" if site.kind == "read" else "wrote"
        row = self.rows[number]
        size = self.plan.regions[number].size if site.region else row.size
        places = []
        for lane in lanes:
            own = site.offsets[lane] if site.offsets else 0
            index = _signed(worker["index"] + own, site.index_bits)
            places += [(lane, index * site.scale + position) for position in site.positions]
        outside = [place for place in places if not 0 <= place[1] <= (size or 0) - site.length]
        lane, offset = (outside or places)[0]
        if not number:
            where = f"the address {offset % (1 << 64):#x}, which is in no buffer"
            return lane, f"{verb} {site.length} bytes at {where}", KernelError
        if not outside and not row.writable_size:
            return lane, f"wrote to {row.name}, which is read-only", LaunchError
        where = f"offset {offset} of {row.name}, which has {size} bytes"
        return lane, f"{verb} {site.length} bytes at {where}", KernelError
