from pathlib import Path

import numpy as np
import pytest
import toolchain
from PIL import Image

SAXPY = "run saxpy.spvasm y.npy x.npy -2e0 --global-size 5"
X = np.arange(5, dtype=np.float32)
MIRROR = """layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;
void main() { colour = texture(picture, vec2(1 - uv.x, uv.y)); }"""


@pytest.fixture(autouse=True)
def _arrays(command):
    np.save("x.npy", X)
    np.save("y.npy", X + 1)


def test_changed_arrays_are_printed_and_inputs_stay(command):
    assert command(SAXPY).out == "y = [1.0, 0.0, -1.0, -2.0, -3.0]\n"
    assert (np.load("y.npy") == X + 1).all()


@pytest.mark.parametrize(
    ("words", "path"),
    [
        ("-o r.npy", "r.npy"),
        ("--save 0=r.npy", "r.npy"),
        ("-o r/", "r/y.npy"),
        ("--in-place", "y.npy"),
    ],
)
def test_results_are_saved(command, words, path):
    assert not command(f"{SAXPY} {words}").out
    assert (np.load(path) == 1 - X).all()


@pytest.mark.parametrize("words", ["-o x.npy", "--save y=./y.npy", "-o ."])
def test_an_input_is_not_overwritten_unasked(command, words):
    assert "--in-place" in command(f"{SAXPY} {words}", status=1).err
    assert (np.load("y.npy") - np.load("x.npy") == 1).all()


def test_arrays_in_another_byte_order(command):
    np.save("x.npy", X.astype(">f4"))
    assert command(f"{SAXPY} --print x").out == "x = [0.0, 1.0, 2.0, 3.0, 4.0]\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("y.npy x.npy 1 --global-size 6", "invocation (5, 0, 0)"),
        ("y.npy x.npy --global-size 5", "takes 3 arguments"),
        ("y.npy x.npy two --global-size 5", "'two' is not a value"),
        ("y.npy u8:300 1 --global-size 5", "cannot hold"),
        ("y.npy absent.npy 1 --global-size 5", "absent.npy: No such file"),
        ("y.npy cut.npy 1 --global-size 5", "cut.npy cannot be read"),
        ("y.npy 1,2 1 --global-size 2", "as in f32:1,2"),
        ("y.npy x.npy 1", "needs global_size"),
        ("y.npy x.npy 1 --global-size 5 --print z", "no array 'z'"),
    ],
)
def test_refusals(command, words, message):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    line, *details = command(f"run saxpy.spvasm {words}", status=1).err.splitlines()
    assert message in line
    assert bool(details) == ("invocation" in message)


def test_a_fragment_shader_draws_from_a_png(command):
    texels = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    Image.fromarray(texels).save("in.png")
    Path("a.spv").write_bytes(toolchain.glsl(MIRROR, stage="frag"))
    command("run a.spv --size 7x5 --bind picture=in.png --sampler nearest -o out.png")
    assert (np.array(Image.open("out.png")) == texels[:, ::-1]).all()
