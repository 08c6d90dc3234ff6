import shutil
from types import SimpleNamespace

import pytest
import toolchain
from toolchain import ROOT

from spv2llvm import cli


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds the examples' modules."""
    shutil.copy(ROOT / "examples/saxpy.spvasm", tmp_path)
    blur = toolchain.glsl((ROOT / "examples/blur.comp").read_text())
    (tmp_path / "blur.spvasm").write_text(toolchain.disassemble(blur))
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        found = cli.main([*words[0].split(), *words[1:]])
        out, err = capfd.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run
