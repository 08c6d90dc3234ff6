"""setuptools as the build backend, with what mypyc needs if SPV2LLVM_COMPILE=1 asks for it."""

import os

from setuptools.build_meta import *  # noqa: F403 (all other hooks are its own)

# mypyc checks the types first, so it needs the packages that the source imports.
TO_COMPILE = ["mypy>=2.5", "llvmlite>=0.50,<0.51", "numpy>=1.26"]


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return TO_COMPILE if os.environ.get("SPV2LLVM_COMPILE") == "1" else []


get_requires_for_build_editable = get_requires_for_build_wheel
