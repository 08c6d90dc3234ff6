"""Finds an out-of-bounds write that a GPU would let pass: the result is one element too short."""

from pathlib import Path

import numpy as np

import spv2llvm

blur = spv2llvm.jit(Path(__file__).with_name("blur.comp"))
samples, result = np.ones(100, np.float32), np.zeros(99, np.float32)
try:
    blur(bindings={"result": result, "samples": samples}, push_constants={"radius": 1}, groups=2)
except spv2llvm.KernelError as error:
    print(error)
