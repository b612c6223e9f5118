"""The processor time of each command, and how it grows with ten times the work.

Arguments pick rows by a part of their names. The exit status is 1 if ten times the work takes over 11 times as long.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "examples/qwen3-32b/config.json"
LAYER = "--k 3584 --n 2304 --per-token --out-dtype bfloat16"
VALUES = "--random 1 --no-timing"


def cubesim(line):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([ROOT / "build/bin/cubesim", *line.split()], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(options):
    return lambda times: f"run --m {1500 * times} {options}"


def verify(times):
    random = np.random.default_rng(0)
    np.save("x1.npy", random.integers(-128, 128, (1500 * times, 3584), np.int8))
    np.save("x2.npy", random.integers(-128, 128, (3584, 2304), np.int8))
    np.save("scale.npy", random.uniform(1e-4, 1e-3, 2304).astype(np.float32))
    cubesim("run --x1 x1.npy --x2 x2.npy --x2-scale scale.npy --out y.npy --no-timing")
    return "verify --x1 x1.npy --x2 x2.npy --x2-scale scale.npy --expected y.npy"


def verify_a_mismatch(times):
    line = verify(times)
    np.save("y.npy", np.load("y.npy") * np.float16(1.01))
    return line


def program(times):
    cubesim(f"tiling --m {1500 * times} {LAYER} --emit-program program.txt")
    return "exec program.txt"


def profile(times):
    rows = [f"{16 + 3 * row},{1024 + 512 * (row % 5)},2048,{20 + row / 20}\n" for row in range(20)]
    rows += [
        f"{16 + 3 * (row % 20)},{1024 + 512 * (row % 5)},{2048 - row // 20 * 32},21\n" for row in range(20, 20 * times)
    ]
    Path("runs.csv").write_text("m,k,n,duration_us\n" + "".join(rows))
    return "runs.csv --soc 910B3"


def checkpoint(times):
    names = [f"model.layers.{layer}.mlp.down_proj" for layer in range(90 * times)]
    header, end = {}, 0
    for name in names:
        for suffix, dtype, shape, size in (
            ("weight", "I8", [5120, 512], 5120 * 512),
            ("weight_scale", "F32", [5120, 1], 20480),
        ):
            header[f"{name}.{suffix}"] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]}
            end += size
    text = json.dumps(header).encode()
    Path("model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text)
    os.truncate("model.safetensors", 8 + len(text) + end)
    Path("config.json").write_text(json.dumps(json.loads(MODEL.read_text()) | {"num_hidden_layers": len(names)}))
    Path("quant_model_description.json").write_text(json.dumps(dict.fromkeys(header, "W8A8_DYNAMIC")))
    return "audit ."


ROWS = {
    "Start-up": lambda times: "run --m 16 --k 64 --n 64",
    "Timing": run(LAYER),
    "Timing on the 310P": run("--k 3584 --n 2304 --transpose-x2 --soc 310P3"),
    "Values": run(f"{LAYER} {VALUES}"),
    "Values on the 310P": run(f"--k 3584 --n 2304 --transpose-x2 --soc 310P3 {VALUES}"),
    "Values, x1 transposed and ND": run(f"{LAYER} --transpose-x1 --x2-format nd {VALUES}"),
    "Values in batches": lambda times: (
        f"run --m 48 --k 512 --n 512 --batch {100 * times} --x2-batch {100 * times} {VALUES}"
    ),
    "DynamicQuant": run("--op dynamic_quant --k 3584 --random 1"),
    "AscendQuant": run("--op static_quant --k 3584 --random 1"),
    "Grouped matmul": run(f"--op grouped_matmul --experts 8 {LAYER} --random 1"),
    "`--check`": run(f"{LAYER} --check"),
    "`--trace`": run(f"{LAYER} --trace trace.json"),
    "`verify`": verify,
    "`verify`, explaining a mismatch": verify_a_mismatch,
    "`exec`": program,
    "`tune`": lambda times: f"tune --m {150 * times} {LAYER}",
    "`sweep`": lambda times: f"sweep --m 300 --k 1024 --n {2048 - 50 * times}:{2047 + 50 * times}",
    "`correlate`": lambda times: f"correlate {profile(times)}",
    "`calibrate`": lambda times: f"calibrate {profile(times)} -o fitted.toml",
    "`model`": lambda times: f"model {MODEL} --tp 4 --tokens {256 - 10 * times}:{255 + 10 * times}",
    "`audit`": checkpoint,
}


def main(wanted):
    print("| Feature | Seconds | With ten times the work | Ratio |\n|---|---|---|---|")
    missed = False
    for name, line_for in ROWS.items():
        if not wanted or any(part in name for part in wanted):
            small, large = (min(map(cubesim, [line_for(times)] * rounds)) for times, rounds in ((1, 3), (10, 2)))
            missed |= large > 11 * small
            print(f"| {name} | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(main(sys.argv[1:]))
