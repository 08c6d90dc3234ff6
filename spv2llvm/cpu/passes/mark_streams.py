"""Decides which accesses get a prefetch."""

from __future__ import annotations

from spv2llvm.cpu.analysis.profile import Profile
from spv2llvm.cpu.forms.unit import ADDRESSED, Unit
from spv2llvm.ir.passes import as_pass


@as_pass("mark-streams", ADDRESSED)
def mark_streams(unit: Unit) -> None:
    """Marks the accesses that sweep through a buffer, so that what lies beyond is prefetched.

    Of a stencil's many reads, only the last is likely to reach memory that is not cached.
    """
    kernel = unit.kernel
    if kernel.description.is_quick:
        return
    for accesses in kernel.analysis(Profile).streams.values():
        for access in accesses[-1:] if len(accesses) > kernel.target.most_streams else accesses:
            access.streams = True
