"""Kernels pickle, so a process pool or Dask can run one wherever the data is."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import spv2llvm


def doubled(saxpy, x):
    y = np.zeros_like(x)
    saxpy(y, x, 2.0, global_size=len(x))
    return y


if __name__ == "__main__":
    saxpy = spv2llvm.jit(Path(__file__).with_name("saxpy.spvasm"), threads=1)
    parts = np.split(np.arange(4000, dtype=np.float32), 4)
    with ProcessPoolExecutor(2) as pool:
        print(np.concatenate(list(pool.map(partial(doubled, saxpy), parts))).sum())
