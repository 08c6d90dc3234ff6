import shutil
from types import SimpleNamespace

import pytest
from toolchain import ROOT

from spv2llvm import cli


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds the examples' modules."""
    for name in ("saxpy", "blur", "julia"):
        shutil.copy(ROOT / "examples" / f"{name}.spvasm", tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        found = cli.main([*words[0].split(), *words[1:]])
        out, err = capfd.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run
