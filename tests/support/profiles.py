"""Profiles and tables of device runs, as tests write them."""

import csv
from pathlib import Path

OURS = "QuantBatchMatmulV3"
EAGER = f"aclnnQuantMatmulWeightNz_{OURS}_{OURS}"
LAYER = "--m 8 --k 512 --n 1024 --per-token --out-dtype bfloat16"


def launch(cores=24, mhz=1800, **changes):
    """A row of kernel_details.csv for LAYER, whose counters follow the profiler's definitions on such a chip."""
    cycles = 4 * 16 * mhz
    return {
        "Name": EAGER,
        "Type": OURS,
        "OP State": "dynamic",
        "Accelerator Core": "MIX_AIC",
        "Start Time(us)": "1779440805799958.724\t",
        "Duration(us)": 20,
        "Block Num": 4,
        "Input Shapes": '"8,512;32,32,16,32;1024;8"',
        "Input Data Types": "INT8;INT8;DT_BF16;FLOAT",
        "Input Formats": "ND;FRACTAL_NZ;ND;ND",
        "Output Shapes": '"8,1024"',
        "Output Data Types": "DT_BF16",
        "Output Formats": "ND",
        "aicore_time(us)": 16,
        "aic_total_cycles": cycles,
        "aic_mac_time(us)": 1.5,
        "cube_utilization(%)": round(100 * cycles / (mhz * cores * 20), 3),
    } | changes


def written(*rows, name="kernel_details.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def table(text):
    Path("runs.csv").write_text(text)
    return "runs.csv"
