"""Runs the passes from kernels to shaders up to one of them, for `spv2llvm opt`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from spv2llvm import sources
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.passes import PassManager
from spv2llvm.ir.text.printer import module_text
from spv2llvm.vulkan.pipeline import PIPELINE, load
from spv2llvm.vulkan.shader import Shader
from spv2llvm.writer.target import Target

PASSES = {step.name: step for step in PIPELINE}


def add_options(parser: ArgumentParser) -> None:
    """These passes have none of their own."""


def run(given: sources.Input, names: Sequence[str], shown: Sequence[str], _: Namespace) -> str:
    """Each pass needs all those before it, so they run too."""
    shader = load(given, Target())
    if not shader:
        raise UnsupportedError("these passes are for kernels, and this is a shader")
    texts = []
    for step in PIPELINE[: 1 + max(map(list(PASSES).index, names))]:
        PassManager[Shader]().run([step], shader)
        if step.name in shown:
            texts.append(f"; after {step.name}\n{module_text(shader.module)}")
    return "\n".join([*texts, module_text(shader.module)])
