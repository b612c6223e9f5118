"""The built product, as the Python tests reach it."""

import importlib.util
import json
import os
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
# The root that the package belongs to: build/, or that of an installed wheel.
BUILD = Path(importlib.util.find_spec("cubesim").origin).with_name("root").joinpath("bin").resolve().parent
COMMAND = BUILD / "bin/cubesim"


def cubesim(line, *more, status=0, **options):
    done = subprocess.run(
        [COMMAND, *line.split(), *map(str, more)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def answer(line, *more, **options):
    return json.loads(cubesim(line, *more, "--json", **options).stdout)


def refusal(line, *more, **options):
    done = cubesim(line, *more, status=2, **options)
    assert done.stdout == ""
    return done.stderr


def reference(relative):
    folder = re.search(r"CUBESIM_REFERENCE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    if not (Path(folder) / relative).exists():
        pytest.skip("no reference data in CUBESIM_REFERENCE_DIR")
    return Path(folder) / relative


def saved(**tensors):
    """Saves each tensor, and returns the options that name the files."""
    for name, tensor in tensors.items():
        np.save(f"{name}.npy", tensor)
    return " ".join(f"--{name.replace('_', '-')} {name}.npy" for name in tensors)


def layer(m=13, k=96, n=64, seed=0):
    random = np.random.default_rng(seed)
    return {
        "x1": random.integers(-128, 128, (m, k), np.int8),
        "x2": random.integers(-128, 128, (k, n), np.int8),
        "x2_scale": random.uniform(1e-4, 1e-3, n).astype(np.float32),
    }


def sums_of(x1, x2, bias=0, **_):
    return (x1.astype(np.int32) @ x2.astype(np.int32) + bias).astype(np.float32)


def by_scale_word(x2_scale, **tensors):
    return (sums_of(**tensors) * (x2_scale.view(np.uint32) & 0xFFFFE000).view(np.float32)).astype(np.float16)


def per_token(x2_scale, x1_scale, scales_first, dtype=ml_dtypes.bfloat16, **tensors):
    sums, scales, tokens = sums_of(**tensors), x2_scale.astype(np.float32), x1_scale[:, None]
    return (sums * (tokens * scales) if scales_first else sums * scales * tokens).astype(dtype)


def blocked(matrix):
    rows, columns = matrix.shape
    padded = np.pad(matrix, ((0, -rows % 16), (0, -columns % 32)))
    return np.ascontiguousarray(padded.reshape(-1, 16, padded.shape[1] // 32, 32).transpose(2, 0, 1, 3))


def compile_aclnn(source, *libraries, root=BUILD):
    flags = [
        f"-I{root}/include",
        f"-L{root}/lib64",
        f"-Wl,-rpath,{root}/lib64",
        *(libraries or ("-lascendcl", "-lnnopbase", "-lopapi")),
    ]
    subprocess.run(["g++", "-std=c++11", "-Wall", source, "-o", "program", *flags], check=True)


def run_program(*command, **variables):
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | variables)
