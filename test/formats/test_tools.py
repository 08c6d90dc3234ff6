"""The generated files are current, and mutated input shows no fault."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import toolchain


def run(tool, *arguments):
    command = [sys.executable, toolchain.ROOT / "tools" / tool, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def test_the_grammar_table_is_khronos_s():
    """The headers lie beside the tools: in .tools, or wherever spirv-as was installed."""
    path = f"{toolchain.TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"
    prefix = Path(shutil.which("spirv-as", path=path)).parent.parent
    run("make_grammar.py", "--check", prefix / "include/spirv/unified1")


def test_the_coverage_page_is_current():
    run("make_coverage.py", "--check")


def test_mutated_modules_are_translated_or_refused():
    summary = run("fuzz.py", toolchain.ROOT / "test/lit/reader", "--count", "400").splitlines()[-1]
    total, translated, refused, faults = (int(word) for word in summary.split() if word.isdigit())
    assert (total, faults) == (400, 0)
    assert min(translated, refused) > 40
