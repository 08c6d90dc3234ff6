"""Compiled code on disk."""

import numpy as np
import pytest
import toolchain

import spv2llvm
from spv2llvm.cpu import pipeline
from spv2llvm.cpu.runtime import cache
from spv2llvm.cpu.runtime.pool import runtime

SOURCE = """layout(local_size_x = 4) in; layout(constant_id = 0) const int a = 1;
    layout(binding = 0) buffer B { int y[]; }; void main() { y[gl_LocalInvocationIndex] = a; }"""


def run(count=4, source=SOURCE, **options):
    y = np.zeros(count, np.int32)
    spv2llvm.jit(toolchain.glsl(source), **options)(bindings={"y": y}, groups=1)
    return y.tolist()


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Turns the cache on, and lists what is compiled."""
    runtime()
    monkeypatch.setenv("SPV2LLVM_CACHE", str(tmp_path))
    monkeypatch.delenv("SPV2LLVM_TIER")
    calls, vectorise = [], pipeline.vectorise
    monkeypatch.setattr(pipeline, "vectorise", lambda *given: calls.append(1) or vectorise(*given))
    return calls


def test_cached_code_runs_and_reports_faults(compiles):
    assert run() == run() == [1] * 4
    with pytest.raises(spv2llvm.KernelError, match=r"\(3, 0, 0\) wrote .* of binding \(0, 0\)"):
        run(3)
    assert len(compiles) == 1


def test_whatever_changes_the_code_has_its_own_entry(compiles):
    assert run() == [1] * 4
    assert run(spec_constants={0: 2}) == [2] * 4
    assert run(3, bounds="robust") == [1] * 3
    assert run(source=SOURCE.replace("= a", "= -a")) == [-1] * 4
    assert len(compiles) == 4


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-9], lambda d: d[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(compiles, tmp_path, damage):
    run()
    (entry,) = tmp_path.rglob("*.code")
    entry.write_bytes(damage(entry.read_bytes()))
    assert run() == run() == [1] * 4
    assert len(compiles) == 2


def test_a_folder_that_cannot_be_made_is_no_failure(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPV2LLVM_CACHE", str(tmp_path / "file" / "cache"))
    assert run() == [1] * 4


def test_the_cache_keeps_to_its_size(compiles, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 4 << 20)
    for key in range(200):
        cache.cached(key, lambda: (bytes(100_000), None))
    assert 1 << 20 < sum(path.stat().st_size for path in tmp_path.rglob("*.code")) <= 4 << 20


def test_the_default_folder(monkeypatch, tmp_path):
    assert cache.folder() is None
    monkeypatch.delenv("SPV2LLVM_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.folder() == tmp_path / "spv2llvm"
