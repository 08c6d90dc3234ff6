"""Finds a missing barrier, which a GPU may hide until the day that its subgroups are narrower."""

from pathlib import Path

import numpy as np

import spv2llvm

reverse = spv2llvm.jit(Path(__file__).with_name("reverse.comp"), check=["race"])
try:
    reverse(bindings={"numbers": np.arange(128, dtype=np.float32)}, groups=2)
except spv2llvm.KernelError as error:
    print(error.kind, error.lines)
    print(error)
