"""What is done to a module before it is translated, if the user asks for it."""

from __future__ import annotations

from spv2llvm import sources
from spv2llvm.errors import UnsupportedError
from spv2llvm.writer.target import Target

TARGETS = ("vulkan",)


def prepared(
    given: sources.Input, entry: str | None, target: str | None, allowed: Target
) -> sources.Input:
    """With only this entry point, and with its kernels as compute shaders."""
    if target not in (None, *TARGETS):
        raise UnsupportedError(f"the only target is 'vulkan', not {target!r}")
    if entry is not None:
        from spv2llvm.entry import select

        given = select(given, entry)
    if target:
        from spv2llvm.vulkan.pipeline import as_shader

        given = as_shader(given, allowed)
    return given
