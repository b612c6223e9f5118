"""A program: its tensors and launches, and what can be done with it once it is written."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from cubesim import _core
from cubesim._core import ProgramOptions
from cubesim.design.cores import LEAN_START_UP, Core, Draft, Tensor
from cubesim.errors import InputError
from cubesim.keywords import DType, Path, Unpack
from cubesim.options import document_of, given_fields, path_text
from cubesim.results import Simulation
from cubesim.studies import simulation_of
from cubesim.tensors import is_torch

Role = Literal["activation", "weight", "workspace", "staged", "output", "allocation"]


class Group(NamedTuple):
    """A cube core with the vector cores that are launched beside it."""

    cube: Core
    vectors: list[Core]


class Program:
    """Declare tensors, launch cores and write their instructions. Checking, running or saving it ends the writing."""

    def __init__(
        self,
        title: str = "Kernel",
        *,
        soc: Path | None = None,
        set: Mapping[str, float] | str | None = None,
        auto_sync: bool = False,
    ) -> None:
        """With `auto_sync`, vector cores get the barriers and flags that the vendor's compiler adds."""
        chip = given_fields({"soc": soc, "set": set})
        self._draft = Draft(title, chip, auto_sync)
        self._input_files = [file.absolute() for file in _core.input_files(chip)]
        self.title = title
        self.chip_name = self._draft.soc
        self.chip_cubes = self._draft.cube_cores
        self.chip_vectors = self._draft.vector_cores
        self.has_fixpipe = self._draft.has_fixpipe

    def tensor(self, name: str, role: Role, shape: Sequence[int], dtype: DType, *, nz: bool = False) -> Tensor:
        """In global memory. The inputs are activations, which start in L2, and weights, which start in DRAM.

        An allocation is both an input and an output, so it may be updated in place, or written in part.
        """
        return self._draft.tensor(name, role, shape, dtype, nz)

    def launch(
        self, cubes: int, vectors_per_cube: int = 0, *, name: str = "", start_up: tuple[int, int] = LEAN_START_UP
    ) -> list[Group]:
        """Starts cube cores, after all earlier launches have ended. On the 310P a cube core has the vector unit too."""
        if cubes < 1:
            raise InputError(f"a launch needs a cube core, not {cubes}; launch_vectors() starts vector cores alone")
        cores = self._draft.launch(name, cubes, vectors_per_cube, start_up)
        size = 1 + vectors_per_cube
        return [Group(cores[first], cores[first + 1 : first + size]) for first in range(0, len(cores), size)]

    def launch_vectors(self, vectors: int, *, name: str = "", start_up: int = LEAN_START_UP[1]) -> list[Core]:
        """Starts vector cores alone."""
        return self._draft.launch(name, 0, vectors, (0, start_up))

    def check(self) -> list[str]:
        """Raises ProgramError for a race, a deadlock, an illegal instruction or an output made of unwritten bytes.

        Returns what it had to assume to pass the program, which is usually nothing.
        """
        return self._draft.check()

    def simulate(
        self, *, check: bool = True, trace: Path | None = None, **options: Unpack[ProgramOptions]
    ) -> Simulation:
        """How long the device takes, and why. Unchecked, a kernel with a race gets a time that is too good."""
        if unknown := options.keys() - ProgramOptions.__annotations__.keys():
            raise TypeError(f"simulate() takes no {', '.join(sorted(unknown))}; the chip is chosen with the program")
        _core.require_writable([path_text(trace)], self._input_files)
        if check:
            self.check()
        return simulation_of(document_of(self._draft.simulate(given_fields(options), path_text(trace))))

    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        check: bool = True,
        saturate: bool | None = None,
        threads: int | None = None,
        **named_inputs: Any,
    ) -> dict[str, Any]:
        """The outputs by their names: torch tensors if an input is one, and otherwise NumPy arrays."""
        if check:
            self.check()
        tensors = {**(inputs or {}), **named_inputs}
        as_torch = any(map(is_torch, tensors.values()))
        options = given_fields({"saturate": saturate, "threads": threads})
        return self._draft.compute(tensors, options, as_torch)

    def text(self) -> str:
        """Every instruction, in the format that `cubesim exec` reads."""
        return self._draft.text()

    def save(self, path: Path) -> None:
        _core.require_writable([path_text(path)], self._input_files)
        _core.replace_file(path_text(path), self.text())
