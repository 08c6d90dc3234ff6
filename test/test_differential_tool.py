"""A short run of tools/differential. See docs/testing.md."""

import re
import subprocess
import sys

from toolchain import ROOT


def differential(*arguments):
    command = [sys.executable, ROOT / "tools/differential", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout.splitlines()[-1]


def test_random_programs_agree_with_the_model_and_the_drivers():
    summary = differential("--count", 40, "--seed", 0)
    assert re.fullmatch(r"40 programs .*; 0 failed", summary)
    assert re.search(r"[1-9]\d* right on lavapipe, [1-9]\d* right on PoCL", summary)
