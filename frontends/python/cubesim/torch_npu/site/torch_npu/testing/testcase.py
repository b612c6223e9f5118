"""A unittest.TestCase that compares tensors, from the host or the device, and arrays."""

import random
import unittest
from typing import Any

import numpy as np
import torch

from cubesim.tensors import to_numpy


def run_tests() -> None:
    unittest.main()


def is_array(value: object) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def are_lists_of_arrays(x: Any, y: Any) -> bool:
    return all(isinstance(each, list | tuple) for each in (x, y)) and any(map(is_array, [*x, *y]))


class TestCase(unittest.TestCase):
    precision = 1e-5

    def setUp(self) -> None:
        random.seed(666)
        np.random.seed(666)
        torch.manual_seed(666)

    def assertEqual(  # type: ignore[override]  # noqa: N802
        self, first: Any, second: Any, prec: Any = None, message: Any = None, **named: Any
    ) -> None:
        """Arrays may differ by `prec`."""
        if isinstance(prec, str):
            prec, message = None, prec
        message = message or named.get("msg")
        if are_lists_of_arrays(first, second):
            super().assertEqual(len(first), len(second), message)
            for pair in zip(first, second, strict=True):
                self.assertEqual(*pair, prec, message)
        elif is_array(first) or is_array(second) or (isinstance(first, float) and isinstance(second, float)):
            x, y = to_numpy(first), to_numpy(second)
            super().assertEqual(x.shape or y.shape, y.shape or x.shape, message)
            if x.dtype.kind in "biu" and y.dtype.kind in "biu" and not prec:
                np.testing.assert_array_equal(x, y, message or "")
            else:
                tolerance = self.precision if prec is None else prec
                np.testing.assert_allclose(x.astype(complex), y.astype(complex), 0, tolerance, err_msg=message or "")
        else:
            super().assertEqual(first, second, message)

    def assertRtolEqual(self, x: Any, y: Any, prec: float = 1e-4, prec16: float = 1e-3, message: Any = None) -> None:  # noqa: N802
        """Floats pass if all but a share `prec` are within `prec`, either absolutely or relatively."""
        if are_lists_of_arrays(x, y):
            super().assertEqual(len(x), len(y), message)
            for one, other in zip(x, y, strict=True):
                self.assertRtolEqual(one, other, prec, prec16, message)
            return
        x, y = to_numpy(x), to_numpy(y)
        super().assertEqual((x.shape, x.dtype), (y.shape, y.dtype), message)
        if x.dtype.kind in "biu":
            np.testing.assert_array_equal(x, y, message or "")
            return
        limit = prec16 if x.dtype == np.float16 else prec
        wide = np.complex128 if x.dtype.kind == "c" else np.float64
        x, y = x.astype(wide), y.astype(wide)
        same = (x == y) | (np.isnan(x) & np.isnan(y))
        with np.errstate(invalid="ignore"):
            error = np.where(same, 0, abs(x - y))
            relative = np.where(same, 0, error / np.maximum(abs(x), abs(y)))
        outside = min(np.count_nonzero(~(each <= limit)) for each in (error, relative))
        if outside > limit * x.size:
            self.fail(message or f"{outside} of {x.size} values differ by more than {limit}")
