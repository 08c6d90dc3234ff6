"""Checks that a whole work-group makes the same asynchronous copies, and waits for them."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.check import marks
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.ir.constants import i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I64

DIVERGED = "made other asynchronous copies than the rest of its work-group, or with other arguments"
MIXER = 0x9E3779B97F4A7C15


def _is_checked(kernel: KernelBuilder) -> bool:
    return "undefined" in kernel.settings.checks and bool(kernel.program.first_copy)


def started(kernel: KernelBuilder, arguments: Sequence[Expr]) -> None:
    if not _is_checked(kernel):
        return
    digest, unwaited = kernel.copy_records
    site = kernel.expr(kernel.site(Site("copy"))).to(I64)
    mixed = kernel.read(I64, digest)
    for each in (site, *arguments):
        number = each.to(I64) if each.width else marks.offset_of(kernel, each.value)
        mixed = (mixed + number) * MIXER
    kernel.store_scalar(mixed.value, I64, digest)
    kernel.store_scalar(site.value, I64, unwaited)


def waited(kernel: KernelBuilder) -> None:
    if _is_checked(kernel):
        kernel.store_scalar(i64(0), I64, kernel.copy_records[1])
    if kernel.settings.checks:
        marks.hook(kernel, "wait")


def leave(kernel: KernelBuilder) -> None:
    """Where an invocation ends."""
    if not _is_checked(kernel):
        return
    digest, unwaited = (kernel.read(I64, each) for each in kernel.copy_records)
    kernel.require(unwaited.eq(0), Site("unwaited"), unwaited)
    assert kernel.program.first_copy
    kernel.locate(kernel.program.first_copy)
    site = kernel.site(Site(DIVERGED, finding="undefined"))
    marks.hook(kernel, "agree", site.known or 0, own=digest.value)
