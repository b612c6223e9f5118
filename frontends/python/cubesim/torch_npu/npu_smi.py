"""`npu-smi info` for the simulated devices, in the layouts that frameworks parse. It lists no processes."""

import argparse
from collections.abc import Iterator

from cubesim import _core
from cubesim.torch_npu import chip


def overview(name: str, devices: range) -> Iterator[str]:
    rule = f"+{'-' * 27}+{'-' * 15}+{'-' * 24}+"
    row = "| {:<25} | {:<13} | {:<22} |".format
    yield f"npu-smi of cubesim {_core.version}: these devices are simulated"
    yield from (rule, row("NPU   Name", "Health", ""), row("Chip", "Bus-Id", "HBM-Usage(MB)"), rule)
    for index in devices:
        yield row(f"{index:<5} {name}", "OK", "")
        yield row("0", f"0000:{index + 1:02X}:00.0", f"0 / {chip.properties().total_memory >> 20}")
        yield rule
    yield from (row("NPU     Chip", "Process id", "Process name"), rule)


def details(kind: str, name: str, index: int) -> dict[str, object]:
    board = {"Chip Type": "Ascend", "Chip Name": name, "PCIe Bus Info": f"0000:{index + 1:02X}:00.0"}
    if name.startswith("910_"):  # an A3 splits its name over two lines
        board = {"NPU Name": name.removeprefix("910_"), **board, "Chip Name": "Ascend910"}
    kinds: dict[str, dict[str, object]] = {
        "board": {**board},
        "health": {"Health": "OK"},
        "memory": {"HBM Capacity(MB)": chip.properties().total_memory >> 20},
    }
    return {"NPU ID": index, "Chip Count": 1, **kinds[kind]}


def lines_for(given: argparse.Namespace) -> Iterator[str]:
    name = chip.properties().base.removeprefix("Ascend")
    devices = range(chip.INSTALLED) if given.i is None else range(given.i, given.i + 1)
    if given.m:
        row = "\t{:<30} {:<30} {:<30} {}".format
        yield row("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")
        yield from (row(index, 0, index, f"Ascend {name}") for index in devices)
    elif given.l:
        yield f"\t{'Total Count':<30} : {len(devices)}"
        yield from (f"\n\t{'NPU ID':<30} : {index}\n\t{'Chip Count':<30} : 1" for index in devices)
    elif given.t == "topo":
        yield "".join(f"{cell:<11}" for cell in ("", *(f"NPU{index}" for index in devices)))
        for index in devices:
            yield "".join(
                f"{cell:<11}" for cell in (f"NPU{index}", *("X" if to == index else "HCCS" for to in devices))
            )
    elif given.t:
        for index in devices:
            yield from (f"\t{key:<30} : {value}" for key, value in details(given.t, name, index).items())
    else:
        yield from overview(name, devices)


def main() -> None:
    parser = argparse.ArgumentParser("npu-smi", description=__doc__)
    parser.add_argument("command", choices=["info"])
    parser.add_argument("-m", action="store_true", help="the chips' ids")
    parser.add_argument("-l", action="store_true", help="the devices' ids")
    parser.add_argument("-t", choices=["board", "health", "memory", "topo"])
    parser.add_argument("-i", type=int, choices=range(chip.INSTALLED), help="only this device")
    parser.add_argument("-c", type=int, choices=[0], help="the chip of that device")
    print("\n".join(lines_for(parser.parse_args())))


if __name__ == "__main__":
    main()
