"""The README's commands and the examples work, from a wheel that is installed elsewhere."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import toolchain
from PIL import Image
from toolchain import ROOT

import spv2llvm

README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("user")
    shutil.copytree(ROOT / "spv2llvm", source / "spv2llvm")
    for name in ("pyproject.toml", "README.md", "LICENSE", "setup.py", "tools/build_backend.py"):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    shutil.copytree(ROOT / "examples", folder / "examples")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", folder / "site", source], check=True)
    paths = [str(folder / "site/bin"), os.path.dirname(sys.executable), *toolchain.FOLDERS]
    paths.append(os.environ["PATH"])
    env = os.environ | {"PYTHONPATH": str(folder / "site"), "PATH": os.pathsep.join(paths)}

    def run(script, program="bash"):
        words = [program, "-ec" if program == "bash" else "-c", script]
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout

    run.folder = folder
    return run


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_manual(shell):
    assert shell("import spv2llvm; print(spv2llvm.__file__)", "python").startswith(
        str(shell.folder)
    )
    assert (shell.folder / "site/spv2llvm/py.typed").exists()

    commands = re.findall(r"\bspv2llvm [^\n]*", "".join(blocks("sh")))
    assert "y = [1.0, 3.0, 5.0, 7.0]" in shell("\n".join(commands))
    toolchain.validate((shell.folder / "saxpy.spv").read_bytes())
    drawn, shown = (np.array(Image.open(at / "julia.png")) for at in (shell.folder, ROOT / "docs"))
    assert np.median(abs(drawn.astype(int) - shown)) == 0
    command, message = blocks("console")[0].removeprefix("$ ").splitlines()
    assert shell(f"! {command} 2>&1").startswith(message)
    assert shell("".join(blocks("python")), "python") == "[1. 3. 5. 7.]\n"

    assert "6 passed" in shell("python -m pytest -q -p no:cacheprovider examples/test_blur.py")
    assert shell("python examples/out_of_bounds.py").count("blur.comp:14: invocation (99,")
    assert re.match(r"race \(8, 9\)\n.*reverse.comp:", shell("python examples/find_race.py"))
    assert shell("python examples/from_llvmlite.py") == "[0.  0.5 1. ]\n"
    assert shell("python examples/from_numba.py") == "[10. 26. 34.]\n"
    assert float(shell("python examples/process_pool.py")) == 3999 * 4000
    arguments = "--bind samples=f32:3,6,0 --bind result=f32[3] --push radius=1 --groups 1"
    assert shell(f"spv2llvm run examples/blur.comp {arguments}") == "result = [4.0, 3.0, 2.0]\n"
    shell("spv2llvm -O examples/blur.comp -o fast.spv")
    fast = toolchain.validate((shell.folder / "fast.spv").read_bytes(), "vulkan1.3")
    samples, result = np.float32([3, 6, 0]), np.zeros(3, np.float32)
    bindings = {"result": result, "samples": samples}
    spv2llvm.jit(fast)(bindings=bindings, push_constants={"radius": 1}, groups=1)
    assert result.tolist() == [4, 3, 2]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
        assert (page.parent / target).exists(), target
