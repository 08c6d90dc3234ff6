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
    summary = differential("--count", 30, "--seed", 0)
    assert re.fullmatch(r"30 programs .*; 0 failed", summary)
    assert re.search(r"[1-9]\d* right on lavapipe, [1-9]\d* right on PoCL", summary)


def test_exported_shaders_are_replayed_on_the_vulkan_device(tmp_path, monkeypatch):
    differential("--export", tmp_path / "shaders.xz", "--count", 6)
    lavapipe = ROOT / ".tools/lavapipe"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(lavapipe / "lib"))
    monkeypatch.setenv("VK_DRIVER_FILES", str(next(lavapipe.glob("share/vulkan/icd.d/lvp*"))))
    summary = differential("--replay", tmp_path / "shaders.xz")
    assert re.match(r"([56]) shaders on llvmpipe .*: \1 right", summary)
