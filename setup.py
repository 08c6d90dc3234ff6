"""Builds the package. With SPV2LLVM_COMPILE=1, mypyc compiles the translator.

That needs mypy and a C compiler. CONTRIBUTING.md says what compiled code may not do.
"""

import os
from pathlib import Path

from setuptools import setup

# The last one has subclasses of `Inst`, which have to be compiled with it.
COMPILED = ["ir", "lazy.py", "mapping", "reader", "spirv", "writer", "cpu/forms/addressed.py"]
# These would gain nothing, and take time to build and to load.
INTERPRETED = ["ir/native", "ir/to_llvmlite", "ir/expr.py", "reader/debug", "writer/debug"]


def modules(paths: list[str]) -> set[Path]:
    found = set()
    for root in (Path("spv2llvm", path) for path in paths):
        found |= set(root.rglob("[!_]*.py")) if root.is_dir() else {root}
    return found


if os.environ.get("SPV2LLVM_COMPILE") == "1":
    from mypyc.build import mypycify

    files = sorted(map(str, modules(COMPILED) - modules(INTERPRETED)))
    setup(
        ext_modules=mypycify(files, separate=True, opt_level="2", debug_level="0"),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
else:
    setup()
