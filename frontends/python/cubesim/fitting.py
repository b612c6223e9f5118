"""Fits an SoC's figures to measured times, by robust least squares on logarithms."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from cubesim import _core
from cubesim.errors import InputError

Vector = NDArray[np.float64]

LARGE_M = 2048
MOST_LARGE_M = 3  # of one layer: they take long to simulate, and say the same
OUTLIER_ERROR = 0.03
COUNTER_WEIGHT = 0.1
PULL_TO_START = 0.01  # keeps a figure that the profile says nothing about where it was
LARGEST_CHANGE = 8.0
STEP = 0.04  # wide enough to step over the small jumps of an event simulation
MOST_STEPS = 14


@dataclass(frozen=True)
class Case:
    index: int
    soc: str
    m: int
    layer: tuple[int, int]
    accuracy_class: str
    class_error_pct: float
    measured_us: float
    mte2_us: float | None


def settings_of(figures: dict[str, float]) -> str:
    return ",".join(f"{name}={value}" for name, value in figures.items())


def thinned(cases: Sequence[Case]) -> list[Case]:
    def is_kept(case: Case) -> bool:
        smaller = {other.m for other in cases if other.layer == case.layer and LARGE_M < other.m < case.m}
        return len(smaller) < MOST_LARGE_M

    return [case for case in cases if is_kept(case)]


def folds_of(cases: Sequence[Case], count: int) -> list[list[Case]]:
    """All rows of one (k, n) share a fold, so each is predicted by a fit that has never seen its layer."""
    layers = sorted({case.layer for case in cases})
    return [[case for case in cases if case.layer in layers[fold::count]] for fold in range(min(count, len(layers)))]


class Fitter:
    def __init__(self, profile: _core.FittingCases, names: Sequence[str] | None) -> None:
        self.profile = profile
        self.description = json.loads(profile.describe())
        figures = self.description["figures"]
        fitted = [name for name, figure in figures.items() if figure["fitted"]]
        if unknown := [name for name in names or () if not figures.get(name, {}).get("continuous")]:
            raise InputError(f"{unknown[0]} is not a rate or a time of this SoC; `cubesim socs NAME` lists them")
        self.start = {name: figures[name]["value"] for name in names or fitted if figures[name]["value"] > 0}
        figures["dram_gb_s"]["highest"] = max(figures["dram_peak_gb_s"]["value"], figures["dram_gb_s"]["value"])
        self.lowest = [
            math.log(max(1 / LARGEST_CHANGE, figures[name]["lowest"] / value)) for name, value in self.start.items()
        ]
        self.highest = [
            math.log(min(LARGEST_CHANGE, figures[name]["highest"] / value)) for name, value in self.start.items()
        ]
        self.cases = [
            Case(
                index,
                each["soc"],
                each["problem"]["m"],
                (each["problem"]["k"], each["problem"]["n"]),
                each["class"],
                each["class_error_pct"],
                each["measured_us"],
                each["counters"].get("mte2_us") or None,
            )
            for index, each in enumerate(self.description["cases"])
        ]
        if not self.cases or not self.start:
            raise InputError(f"nothing can be fitted for {self.description['soc']}: name the profile's chip with --soc")
        self.known: dict[str, dict[int, tuple[float, float]]] = {}

    def simulate(self, cases: Sequence[Case], figures: dict[str, float]) -> list[tuple[float, float]]:
        settings = settings_of(figures)
        known = self.known.setdefault(settings, {})
        longest_first = sorted(cases, key=lambda case: -case.measured_us)
        missing = [case.index for case in longest_first if case.index not in known]
        known.update(zip(missing, self.profile.simulate(missing, settings) if missing else (), strict=True))
        return [known[case.index] for case in cases]

    def predict(self, cases: Sequence[Case], figures: dict[str, float]) -> list[float]:
        return [duration_us for duration_us, _ in self.simulate(cases, figures)]

    def figures_at(self, logarithms: Vector) -> dict[str, float]:
        pairs = zip(self.start.items(), logarithms, strict=True)
        return {name: float(f"{value * math.exp(logarithm):.4g}") for (name, value), logarithm in pairs}

    def fit(self, training: Sequence[Case]) -> dict[str, float]:
        cases = thinned(training)
        # Repeats of a layer count for less, and the kinds of problem that can be predicted closely count for more.
        repeats = Counter((case.layer, case.accuracy_class) for case in cases)
        weights = [
            repeats[case.layer, case.accuracy_class] ** -0.25 * math.sqrt(6 / case.class_error_pct) for case in cases
        ]

        def residuals(logarithms: Vector) -> Vector:
            errors = []
            for case, weight, (duration_us, mte2_us) in zip(
                cases, weights, self.simulate(cases, self.figures_at(logarithms)), strict=True
            ):
                errors.append(weight * math.log(duration_us / case.measured_us))
                if case.mte2_us and case.mte2_us > 0:
                    errors.append(weight * COUNTER_WEIGHT * math.log(mte2_us / case.mte2_us))
            return np.concatenate([errors, PULL_TO_START * logarithms])

        def jacobian(logarithms: Vector) -> Vector:
            steps = np.where(logarithms + STEP < self.highest, STEP, -STEP)
            here = residuals(logarithms)
            return np.array([(residuals(logarithms + step) - here) / step.sum() for step in np.diag(steps)]).T

        # dogbox may start on a bound, and its first trust region is then one e-fold wide.
        solution = least_squares(
            residuals,
            np.zeros(len(self.start)),
            jacobian,
            (self.lowest, self.highest),
            method="dogbox",
            loss="soft_l1",
            f_scale=OUTLIER_ERROR,
            ftol=0.01,
            max_nfev=MOST_STEPS,
        )
        return self.figures_at(solution.x)
