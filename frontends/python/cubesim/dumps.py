"""Tensors that torch has saved: single `.pt` files, and the folders that msprobe dumps."""

import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from json import loads
from pathlib import Path
from typing import Any

from cubesim.errors import CubesimWarning, InputError
from cubesim.extras import require_extra
from cubesim.keywords import OperatorOptions, Unpack
from cubesim.keywords import Path as PathName
from cubesim.options import Document
from cubesim.results import Result, Verification
from cubesim.verification import best_of, verify

# NPU.npu_quant_matmul.0.forward.input.1.pt, or ...forward.kwargs.bias.pt
DUMPED_TENSOR = re.compile(
    r"(?P<call>(?:\w+\.)+?(?P<operator>\w+)\.(?P<number>\d+)\.forward)\.(?P<role>(?:input|kwargs|output)\.[\w.]+)\.pt"
)


def load_pt(path: Path) -> Any:
    """Only tensors are unpickled, so a file from elsewhere cannot run code."""
    require_extra("torch", "torch", f"reading {path.name}")
    import torch

    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path}: it is not a plain tensor; on the device, save it with torch.save(x.cpu(), ...)"
        ) from None
    except (OSError, EOFError, RuntimeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path}: it is damaged, or torch.save did not write it ({error!r})") from None
    if not isinstance(tensor, torch.Tensor):
        raise InputError(f"{path}: it holds a {type(tensor).__name__}, and not one tensor")
    return tensor


@dataclass
class DumpedCall:
    name: str
    operator: str
    number: int
    files: dict[str, Path] = field(default_factory=dict)  # by role, such as "input.0"
    record: Document = field(default_factory=dict)  # its entry in dump.json, which has what is not a tensor

    def tensor(self, *roles: str) -> Any:
        """An argument may have been passed by position or by name."""
        return next((load_pt(self.files[role]) for role in roles if role in self.files), None)

    def required(self, *roles: str) -> Any:
        if not any(role in self.files for role in roles):
            raise InputError(f"the dump has no {self.name}.{roles[0]}.pt")
        return self.tensor(*roles)

    def scalar(self, position: int | None, name: str) -> Any:
        by_position: dict[int | None, Any] = dict(enumerate(self.record.get("input_args", [])))
        entry = by_position.get(position, self.record.get("input_kwargs", {}).get(name))
        return entry.get("value") if isinstance(entry, dict) else None


def verify_quant_matmul(call: DumpedCall, options: Mapping[str, Any]) -> Verification:
    x1, x2 = call.required("input.0", "kwargs.x1"), call.required("input.1", "kwargs.x2")
    arguments = {
        "x2_scale": call.required("input.2", "kwargs.scale"),
        "expected": call.required("output.0"),
        "x1_scale": call.tensor("kwargs.pertoken_scale"),
        "x2_offset": call.tensor("kwargs.offset"),
        "bias": call.tensor("kwargs.bias"),
    }
    # msprobe makes each tensor contiguous, so a weight that was a transposed view no longer shows it.
    return best_of(both_orders(x2), lambda weight: verify(x1, weight, **arguments, **options))


def both_orders(weight: Any) -> list[Any]:
    if weight.ndim < 2 or not weight.is_contiguous():
        return [weight]
    return [weight, weight.mT.contiguous().mT]


def verify_grouped_matmul(call: DumpedCall, options: Mapping[str, Any]) -> Verification:
    """msprobe numbers the tensors of a list. The weight's format and order change nothing in this operator's bits."""
    expected = call.required("output.0", "output.0.0")
    tensors = {
        "x1": call.required("input.0.0", "kwargs.x.0"),
        "x2": call.required("input.1.0", "kwargs.weight.0"),
        "x2_scale": call.tensor("kwargs.scale.0"),
        "x1_scale": call.tensor("kwargs.per_token_scale.0"),
        "bias": call.tensor("kwargs.bias.0"),
        "group_list": call.required("kwargs.group_list"),
    }
    if {"input.1.1", "kwargs.weight.1"} & call.files.keys():
        raise InputError("its weight is a list of several tensors, which cubesim does not model")
    recorded = call.scalar(None, "group_list_type")
    list_types = [recorded or 0] if call.record else [2] if tensors["group_list"].ndim == 2 else [0, 1]
    stated = {"op": "grouped_matmul", "x2_format": "nd", "out_dtype": expected.dtype, **options}
    return best_of(list_types, lambda kind: verify(tensors=tensors, expected=expected, group_list_type=kind, **stated))


def verify_dynamic_quant(call: DumpedCall, options: Mapping[str, Any]) -> Verification:
    tensors = {
        "x": call.required("input.0", "kwargs.input"),
        "smooth": call.tensor("kwargs.smooth_scales"),
        "expected_scale": call.tensor("output.1"),
    }
    return verify(op="dynamic_quant", tensors=tensors, expected=call.required("output.0"), **options)


def verify_quantize(call: DumpedCall, options: Mapping[str, Any]) -> Verification:
    tensors = {
        "x": call.required("input.0", "kwargs.input"),
        "scale": call.required("input.1", "kwargs.scales"),
        "offset": call.tensor("input.2", "kwargs.zero_points"),
    }
    expected = call.required("output.0")
    recorded = call.scalar(5, "div_mode")
    modes = [recorded] if recorded is not None else [True] if call.record else [False, True]
    return best_of(
        modes, lambda mode: verify(op="static_quant", tensors=tensors, expected=expected, div_mode=mode, **options)
    )


VERIFIERS = {
    "npu_quant_matmul": verify_quant_matmul,
    "npu_grouped_matmul": verify_grouped_matmul,
    "npu_dynamic_quant": verify_dynamic_quant,
    "npu_quantize": verify_quantize,
}


def recorded_calls(tensor_folder: Path) -> dict[str, Document]:
    """msprobe's dump.json lies beside or above the tensors, and lists the calls in the order in which they ran."""
    for index in (tensor_folder / "dump.json", tensor_folder.parent / "dump.json"):
        if index.is_file():
            try:
                return dict(loads(index.read_bytes())["data"])
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{index}: it is not msprobe's list of calls: {error!r}") from None
    return {}


def natural_order(path: Path) -> list[tuple[str, int]]:
    """step2 comes before step10."""
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]


def calls_in(tensor_folder: Path) -> list[DumpedCall]:
    """In the order in which they ran, as far as the dump tells it."""
    calls: dict[str, DumpedCall] = {}
    for path in tensor_folder.glob("*.pt"):
        if (found := DUMPED_TENSOR.fullmatch(path.name)) and found["operator"] in VERIFIERS:
            call = calls.setdefault(found["call"], DumpedCall(found["call"], found["operator"], int(found["number"])))
            call.files[found["role"]] = path
    records = recorded_calls(tensor_folder) if calls else {}
    places = {name: place for place, name in enumerate(records)}
    for call in calls.values():
        call.record = records.get(call.name) or {}
    # Without a list, a layer's quantize is taken to come before its matmul.
    return sorted(
        calls.values(), key=lambda call: (places.get(call.name, len(places)), call.number, "matmul" in call.operator)
    )


@dataclass(frozen=True)
class DumpVerification(Result):
    """True if every call was checked and matches. `calls` has a row for each, in the order in which they ran."""

    match: bool
    calls: list[Document] = field(repr=False)
    first_difference: Document | None

    def __bool__(self) -> bool:
        return self.match


def checked_calls(folder: Path, options: Mapping[str, Any]) -> Iterator[tuple[Document, Verification | None]]:
    for tensor_folder in sorted({path.parent for path in folder.rglob("*.pt")}, key=natural_order):
        for call in calls_in(tensor_folder):
            row: Document = {"call": (tensor_folder / call.name).relative_to(folder).as_posix()}
            try:
                with warnings.catch_warnings(record=True):
                    warnings.simplefilter("ignore", CubesimWarning)
                    found = VERIFIERS[call.operator](call, options)
            except InputError as error:
                yield row | {"match": False, "error": str(error)}, None
                continue
            kept = ("title", "match", "elements", "mismatches", "max_ulp", "cause", "warnings")
            yield row | {key: found.document[key] for key in kept}, found


def verify_dump(folder: PathName, *, ulp: int | None = None, **options: Unpack[OperatorOptions]) -> DumpVerification:
    """Checks every call of a modelled operator in a folder that msprobe has dumped, or in the folders below it."""
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder '{folder}'")
    rows: list[Document] = []
    first_difference = None
    for row, found in checked_calls(Path(folder), {**options, "ulp": ulp}):
        rows.append(row)
        if first_difference is None and found is not None and not found.match:
            first_difference = found.document | {"call": row["call"]}
    if not rows:
        raise InputError(
            f"{folder}: it has no tensors of {', '.join(VERIFIERS)}; msprobe saves them with the task 'tensor'"
        )
    if all("error" in row for row in rows):
        raise InputError(f"{rows[0]['call']}: {rows[0]['error']}")
    match = all(row["match"] for row in rows)
    return DumpVerification.of(
        {
            "format_version": 1,
            "command": "verify_dump",
            "match": match,
            "calls": rows,
            "first_difference": first_difference,
        }
    )
