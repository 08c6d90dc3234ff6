"""Leaves out each pass in turn, and checks that the tests in its lit folder then fail."""

import os
import subprocess
import sys
from pathlib import Path

import spv2llvm.cpu.opt as cpu
import spv2llvm.vulkan.opt as vulkan
import spv2llvm.writer.opt as writer

TESTS = Path(__file__).parents[1] / "test" / "lit"
LIT = Path(sys.executable).with_name("lit")


def is_missed(folder: Path) -> bool:
    environment = {**os.environ, "SPV2LLVM_SKIP_PASSES": folder.name}
    command = [LIT, "--max-failures=1", folder]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return "FAIL: " in done.stdout


def main() -> int:
    folders = [TESTS / "writer" / name for name in writer.PASSES]
    folders += [TESTS / "cpu" / name for name in cpu.PASSES]
    folders += [TESTS / "vulkan" / name for name in vulkan.PASSES]
    untested = [folder.name for folder in folders if not is_missed(folder)]
    for name in untested:
        print(f"no test fails without {name}")
    print(f"{len(folders) - len(untested)} of {len(folders)} passes have a test that needs them")
    return bool(untested)


if __name__ == "__main__":
    sys.exit(main())
