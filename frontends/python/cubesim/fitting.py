"""Fits an SoC's parameters to measured times and pipe counters, by robust Gauss-Newton steps on logarithms.

Simulations are what costs. The slopes of all cases take one pass for each parameter, so they are measured seldom, and
shared by every step and every fold. Errors always come from real simulation.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from cubesim import _core
from cubesim.errors import InputError

Array = NDArray[np.float64]
Parameters = dict[str, float]

# Durations alone cannot tell latencies from scalar work, so each counter of the profiler has a say too.
WEIGHTS = {
    "duration_us": 1.0,
    "aicore_time_us": 0.15,
    "mte2_us": 0.15,
    "mac_us": 0.1,
    "mte1_us": 0.1,
    "scalar_us": 0.1,
    "vec_us": 0.1,
    "fixpipe_us": 0.05,
    "mte3_us": 0.05,
    "aiv_scalar_us": 0.02,
    "aiv_mte2_us": 0.02,
    "aiv_mte3_us": 0.02,
}
NOISE = 0.03  # smaller errors count as squares, and larger ones as they are, so that outliers pull no harder
PULL_TO_START = 0.25  # keeps a parameter that the cases say little about near where it was
LONG_US = 150.0  # such cases take long to simulate, and their repeats say the same
LARGEST_CHANGE = 8.0
SLOPE_STEP = 0.08  # wide enough to step over the small jumps of an event simulation
SLOPES_HOLD_FOR = 0.25  # the change in a logarithm after which they are measured again
LONGEST_STEP = 0.6
SETTLED = 0.005  # the share of the loss that a step has to promise
MAX_STEPS = 10


@dataclass(frozen=True)
class Case:
    index: int
    soc: str
    source: str
    accuracy_class: str
    widening_pct: float  # what its class adds to the chip's spread
    layer: Hashable  # the operator and the sizes of its weight
    pieces: str  # how its tiling cuts the work
    measured: Mapping[str, float] = field(compare=False)

    @property
    def measured_us(self) -> float:
        return self.measured["duration_us"]

    @property
    def voter(self) -> Hashable:
        """Repeats of a layer in one source and class share one vote."""
        return self.source, self.layer, self.accuracy_class


def settings_of(parameters: Mapping[str, float]) -> str:
    return ",".join(f"{name}={value}" for name, value in parameters.items())


def votes_of(cases: Sequence[Case]) -> dict[Case, float]:
    repeats = Counter(case.voter for case in cases)
    return {case: 1 / repeats[case.voter] for case in cases}


def delegated_votes(cases: Sequence[Case]) -> dict[Case, float]:
    """Of a layer's long cases with one tiling, the shortest votes for all."""
    delegates: dict[Hashable, Case] = {}
    votes: dict[Case, float] = defaultdict(float)
    for case, vote in sorted(votes_of(cases).items(), key=lambda each: each[0].measured_us):
        is_long = case.measured_us > LONG_US
        votes[delegates.setdefault((case.voter, case.pieces), case) if is_long else case] += vote
    return votes


def folds_of(cases: Sequence[Case], count: int) -> list[list[Case]]:
    """All cases of one layer share a fold, so each is predicted by a fit that has never seen its layer."""
    layers = list(dict.fromkeys(case.layer for case in sorted(cases, key=lambda case: case.measured_us)))
    return [[case for case in cases if case.layer in layers[fold::count]] for fold in range(min(count, len(layers)))]


class Fitter:
    """Works on the logarithms of the parameters' changes from `start`."""

    def __init__(self, profile: _core.FittingCases, names: Sequence[str] | None) -> None:
        self.profile = profile
        self.description = json.loads(profile.describe())
        parameters = self.description["figures"]
        fitted = [name for name, parameter in parameters.items() if parameter["fitted"]]
        for name in names or ():
            if name not in parameters:
                profile.simulate([], f"{name}=0")  # refuses it, and says what replaced a retired name
            if not parameters[name]["continuous"]:
                raise InputError(f"{name} is not a rate or a time of this SoC; `cubesim socs NAME` lists them")
        self.start = {name: parameters[name]["value"] for name in names or fitted if parameters[name]["value"] > 0}
        parameters["dram_gb_s"]["highest"] = max(
            parameters["dram_peak_gb_s"]["value"], parameters["dram_gb_s"]["value"]
        )
        lowest, highest = (
            np.array([parameters[name][end] / value for name, value in self.start.items()])
            for end in ("lowest", "highest")
        )
        self.lowest = np.log(np.maximum(lowest, 1 / LARGEST_CHANGE))
        self.highest = np.log(np.minimum(highest, LARGEST_CHANGE))
        self.cases = [
            Case(
                index,
                each["soc"],
                each["source"],
                each["class"],
                each["widening_pct"],
                (each["op"], each["problem"].get("k"), each["problem"].get("n")),
                each["pieces"],
                {"duration_us": each["measured_us"], **each["counters"]},
            )
            for index, each in enumerate(self.description["cases"])
        ]
        if not self.cases or not self.start:
            raise InputError(f"nothing can be fitted for {self.description['soc']}: name the profile's chip with --soc")
        self.votes = delegated_votes(self.cases)
        self.known: dict[str, dict[int, dict[str, float]]] = {}
        self.slopes: dict[Case, Array] = {}  # of each quantity, by parameter
        self.slopes_at = np.full(len(self.start), np.inf)

    def simulate(self, cases: Sequence[Case], parameters: Parameters) -> list[dict[str, float]]:
        """For each case: duration_us, the low_us and high_us of its interval, and the counters."""
        settings = settings_of(parameters)
        known = self.known.setdefault(settings, {})
        longest_first = sorted(cases, key=lambda case: -case.measured_us)
        missing = [case.index for case in longest_first if case.index not in known]
        for index, values in zip(missing, self.profile.simulate(missing, settings) if missing else (), strict=True):
            known[index] = dict(zip(self.description["quantities"], values, strict=True))
        return [known[case.index] for case in cases]

    def fit(self, guess: Parameters | None = None) -> Parameters:
        """The best parameters for all cases. A `guess` only shortens the way there."""
        return self.parameters_at(self.descend(list(self.votes), self.logarithms_of(guess or self.start)))

    def refit_without(self, held_out: Sequence[Case]) -> Parameters:
        """The best parameters for the other cases. It uses the slopes that fit() left, which no measurement enters."""
        training = [case for case in self.votes if case not in held_out]
        return self.parameters_at(self.descend(training, self.logarithms_of(self.start), keep_slopes=True))

    def parameters_at(self, point: Array) -> Parameters:
        parameters = self.description["figures"]
        values = zip(self.start, np.array(list(self.start.values())) * np.exp(point), strict=True)
        return {
            name: min(max(float(f"{value:.4g}"), parameters[name]["lowest"]), parameters[name]["highest"])
            for name, value in values
        }

    def logarithms_of(self, parameters: Parameters) -> Array:
        changes = [math.log(parameters[name] / value) for name, value in self.start.items()]
        point: Array = np.clip(changes, self.lowest, self.highest)
        return point

    def errors_at(self, cases: Sequence[Case], point: Array) -> Array:
        """By case and quantity; 0 for a quantity that was not measured, or that we do not have."""
        simulated = self.simulate(cases, self.parameters_at(point))
        return np.array(
            [
                [
                    math.log(ours[key] / case.measured[key]) if min(ours[key], case.measured.get(key, 0)) > 0 else 0
                    for key in WEIGHTS
                ]
                for case, ours in zip(cases, simulated, strict=True)
            ]
        )

    def measure_slopes(self, point: Array) -> None:
        cases = list(self.votes)
        here = self.errors_at(cases, point)
        steps = np.diag(np.where(point + SLOPE_STEP < self.highest, SLOPE_STEP, -SLOPE_STEP))
        slopes = np.stack([(self.errors_at(cases, point + step) - here) / step.sum() for step in steps], axis=-1)
        self.slopes = dict(zip(cases, slopes, strict=True))
        self.slopes_at = point

    def descend(self, cases: Sequence[Case], point: Array, *, keep_slopes: bool = False) -> Array:
        """Steps to where the slopes say that the loss is least, for as long as simulation agrees that it falls."""
        weights = np.outer([self.votes[case] for case in cases], list(WEIGHTS.values()))

        def loss(errors: Array, at: Array) -> float:
            return float((weights * (np.hypot(errors, NOISE) - NOISE)).sum() + PULL_TO_START * at @ at / 2)

        errors = self.errors_at(cases, point)
        reach = LONGEST_STEP
        for _ in range(MAX_STEPS):
            if not keep_slopes and np.abs(point - self.slopes_at).max() > SLOPES_HOLD_FOR:
                self.measure_slopes(point)
            slopes = np.array([self.slopes[case] for case in cases])
            step = self.best_step(loss, errors, slopes, point, reach)
            if loss(errors + slopes @ step, point + step) >= (1 - SETTLED) * loss(errors, point):
                break
            errors_there = self.errors_at(cases, point + step)
            if loss(errors_there, point + step) < loss(errors, point):
                point, errors = point + step, errors_there
            else:
                reach = np.abs(step).max() / 3
        return point

    def best_step(
        self, loss: Callable[[Array, Array], float], errors: Array, slopes: Array, point: Array, reach: float
    ) -> Array:
        bounds = np.clip(np.transpose([self.lowest - point, self.highest - point]), -reach, reach)
        found = minimize(lambda step: loss(errors + slopes @ step, point + step), np.zeros_like(point), bounds=bounds)
        step: Array = found.x
        return step
