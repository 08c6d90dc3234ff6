"""A model of small-angle scattering from sasmodels."""

import subprocess
import sys

import compilers
import numpy as np
from workload import i32, kernel, output

from real.packages import SASMODELS

GENERATE = """
from sasmodels import core, generate
source = generate.make_source(core.load_model_info("cylinder"))["opencl"]
print(generate.convert_type(source, generate.F64))
"""


def cylinder(rng, subgroup_size):
    """The pattern on a detector, in doubles, of aligned cylinders with a spread of radii."""
    density, solvent, length, theta, phi = 4, 1, 400, 60, 60
    radii = np.linspace(14, 26, 35)
    weights = np.exp(-0.5 * ((radii - 20) / 2) ** 2)
    q = np.stack(np.meshgrid(*[np.linspace(-0.2, 0.2, 96)] * 2), axis=-1).reshape(-1, 2)

    along = np.sin(np.radians(theta)) * q @ [np.cos(np.radians(phi)), np.sin(np.radians(phi))]
    x = np.sqrt((q**2).sum(axis=1) - along**2)[:, None] * radii
    j1 = sum(np.cos(t - x * np.sin(t)) for t in np.pi * (np.arange(16) + 0.5) / 16) / 16
    volumes = np.pi * radii**2 * length
    form = 2 * j1 / x * np.sinc(along * length / 2 / np.pi)[:, None]
    pattern = 1e-4 * ((density - solvent) * volumes * form) ** 2 @ weights
    totals = [weights.sum(), weights @ volumes, weights @ volumes, 0]

    # Four nested loops run over parameters' values. Only the innermost, the radius, has several.
    n, central = len(radii), [1, 0, density, solvent, 20, length, theta, phi, *[0] * 10]
    values = np.r_[central, radii, density, solvent, length, weights, 1, 1, 1]
    parameters, counts, starts, strides = (
        (2, 0, 1, 3),
        (n, 1, 1, 1),
        (0, n, n + 1, n + 2),
        (1, n, n, n),
    )
    details = i32([*parameters, *counts, *starts, *strides, n, n + 3, 1, 4])
    result = output(np.r_[pattern, totals], 1e-11, float)
    arguments = [len(q), 0, n, details, values, q, result, np.float64(0), 0]
    source = subprocess.check_output([sys.executable, "-c", GENERATE], cwd=SASMODELS.path())
    return kernel(compilers.opencl(source.decode()), "cylinder_Iqxy", arguments, (len(q),), None)
