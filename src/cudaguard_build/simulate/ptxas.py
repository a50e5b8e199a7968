"""The ptxas with which Triton assembles its kernels. It is read, never run."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .. import catalog
from ..formats.elf.binary import Binary
from ..formats.opened_by_name import constant_strings
from ..machine.files import Disk
from ..machine.machine import Machine
from ..machine.toolkit import Toolkit
from ..machine.versions import Version, numbers
from ..python_env.environment import Environment

_RELEASE = re.compile(rb"Cuda compilation tools, release (\d+\.\d+)")
_ARCHITECTURE = re.compile(rb"sm_(\d{2,3})\0")
_BLACKWELL = 100


class Ptxas(NamedTuple):
    path: str
    release: Version
    named: frozenset[int]  # the architectures in its strings, including some that it has dropped

    def knows(self, gpu: int) -> bool:
        return gpu in self.named and catalog.supports(self.release[0], gpu)


@dataclass(frozen=True)
class TritonAssembler:
    """How the installed Triton chooses its ptxas."""

    machine: Machine
    python: Environment
    disk: Disk

    @cached_property
    def _code(self) -> str:
        names = "backends/nvidia/compiler.py", "compiler/backends/cuda.py", "compiler/compiler.py", "knobs.py"
        return "".join(self.machine.fs.read_text(self.python.locate(f"triton/{x}") or "") for x in names)

    def _name(self, gpu: int) -> str:
        has_two = re.search(r"ptxas[-_]blackwell.? if arch >= 100", self._code)
        return "ptxas-blackwell" if has_two and gpu >= _BLACKWELL else "ptxas"

    def variable(self, gpu: int) -> str:
        """Return the variable that overrides the ptxas for a GPU. In 3.3 it may contain a hyphen."""
        name = f"TRITON_{self._name(gpu).upper()}_PATH"
        return name.replace("-", "_") if "upper().replace(" in self._code else name

    def bundled(self, gpu: int) -> Ptxas | None:
        paths = (f"triton/{each}/bin/{self._name(gpu)}" for each in ("backends/nvidia", "third_party/cuda"))
        return self._read(next(filter(None, map(self.python.locate, paths)), None))

    def override(self, gpu: int) -> str | None:
        """Return the program that the variable names. Triton ignores one that does not exist."""
        value = self.machine.env.get(self.variable(gpu))
        return self.machine.which(self.machine.absolute(value)) if value else None

    def chosen(self, gpu: int) -> Ptxas | None:
        """Return the ptxas for a GPU, or None if it cannot be identified."""
        if self.machine.env.get("TRITON_OVERRIDE_ARCH"):
            return None
        return self._read(path) if (path := self.override(gpu)) else self.bundled(gpu)

    def of_inductor(self, gpu: int) -> Ptxas | None:
        """Return the ptxas that some builds of torch ship, and give Triton for torch.compile."""
        is_used = self._name(gpu) == "ptxas" and "TRITON_PTXAS_PATH" not in self.machine.env
        return self._read(self.python.locate("torch/bin/ptxas")) if is_used else None

    def accepts(self, ptxas: Ptxas) -> bool:
        """Return whether Triton can tell the PTX version of a release. Up to 3.4, it knows no CUDA 13."""
        tests = re.findall(r"if major (==|>=) (\d+):", self._code)
        major = ptxas.release[0]
        return not tests or any(major == int(n) or (sign == ">=" and major > int(n)) for sign, n in tests)

    def can_target(self, gpu: int) -> bool:
        """Return whether another ptxas could be enough. Triton itself must know the GPU's generation."""
        own = self.bundled(gpu)
        return bool(own and (own.knows(gpu) or (gpu >= _BLACKWELL and own.knows(_BLACKWELL))))

    def others(self, toolkits: Sequence[Toolkit]) -> Iterator[Ptxas]:
        """Yield the ptxas of each toolkit, and those in the environment's wheels."""
        paths = [os.path.join(each.root, "bin/ptxas") for each in toolkits]
        in_wheels = "torch/bin/ptxas", "nvidia/cu13/bin/ptxas", "nvidia/cuda_nvcc/bin/ptxas"
        return filter(None, map(self._read, [*paths, *map(self.python.locate, in_wheels)]))

    def _read(self, path: str | None) -> Ptxas | None:
        if not path or not isinstance(binary := self.disk.read(path), Binary):
            return None
        key = Ptxas, path
        if key not in self.machine.answers:
            releases, named = list[bytes](), set[int]()
            for piece in constant_strings(binary):
                releases += _RELEASE.findall(piece)
                named.update(map(int, _ARCHITECTURE.findall(piece)))
            is_known = releases and named
            found = Ptxas(path, numbers(releases[0].decode()), frozenset(named)) if is_known else None
            self.machine.answers[key] = found
        ptxas: Ptxas | None = self.machine.answers[key]
        return ptxas
