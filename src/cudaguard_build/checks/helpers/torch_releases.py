"""Plans the smallest installs that make torch compatible with the packages built against it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ... import catalog
from ...architectures import GpuArch
from ...edits import ChangePackage, Remedy
from ...machine.versions import Version, dotted, numbers
from ...python_env.distributions import Package
from ...python_env.installer import source_of
from ...python_env.project import project_of
from ...python_env.requirements import Requirement, requirements_for
from ...simulate.hooks import hook_for
from ...simulate.imports import Imports
from ...simulate.result import Simulation
from .package_fixes import leftover_wheels

_RELEASE = re.compile(r"(\d+\.\d+\.\d+)(?:\+(cu\d+|cpu))?")  # the tag marks one from PyTorch's own index
_INDEX = "https://download.pytorch.org/whl/"
_CALLS_CXX = re.compile(f"_{catalog.MANGLED_IN_TORCH}")


def torch_pin(imports: Imports, package: Package) -> Requirement | None:
    pins = requirements_for(imports.python, package, "torch")
    return next((each for each in pins if each.specifier), None)


def torch_in_name(package: Package) -> str | None:
    """Return 2.6 for a wheel such as flash_attn-2.7.4+cu12torch2.6cxx11abiFALSE."""
    return next(iter(re.findall(r"torch(\d\.\d+)", package.version + package.read("direct_url.json"))), None)


def is_built_here(package: Package) -> bool:
    """Return whether a package can be rebuilt from source. uv leaves a marker file in what it has built.

    The wheel's tag is not reliable, because many wheels on PyPI keep a plain linux tag inside.
    """
    variables = hook_for(package.machine, package.name).rebuild_variables
    builds_itself = variables and ".whl" not in package.read("direct_url.json")
    return bool(source_of(package) or package.read("uv_build.json") or builds_itself)


def agreeing_installs(simulation: Simulation, misfits: Collection[str]) -> tuple[Remedy, ...]:
    """Return the fixes for the packages named that break no other package, first those that keep torch."""
    imports = simulation.imports
    if not (imports and imports.torch and {"torch", *misfits} <= set(imports.packages)):
        return ()
    planner = _Planner(simulation, imports, misfits)
    keeping, changing = [planner.keeping_torch()], list(planner.changing_torch())
    # A user who checks for CUDA probably installed a CPU-only torch by accident.
    plans = keeping + changing if imports.torch.cuda else changing + keeping
    plans.sort(key=lambda plan: any(each.how == "rebuild" for each in plan))  # a rebuild can take hours
    return planner.safe_remedies([*planner.as_locked(), *plans])


def torch_for_this_machine(simulation: Simulation) -> tuple[Remedy, ...]:
    """Return the installs of a torch from PyPI that runs on the GPUs and the driver, the nearest first."""
    imports = simulation.imports
    if not (imports and "torch" in imports.packages) or simulation.machine.arch != "x86_64":
        return ()
    now, planner = numbers(imports.packages["torch"].version), _Planner(simulation, imports, ())
    releases = [
        release
        for release, built in catalog.TORCH_ARCHITECTURES.items()
        if all(any(GpuArch(each).runs_on(gpu) for each in built) for gpu in simulation.gpus() or ())
    ]
    releases.sort(key=lambda release: (abs(release[1] - now[1]), release))
    return planner.safe_remedies(map(planner.changing_to, releases))


class _Planner:
    def __init__(self, simulation: Simulation, imports: Imports, misfits: Collection[str]) -> None:
        self._simulation, self._imports = simulation, imports
        self._misfits = [imports.packages[name] for name in misfits]
        self._torch = imports.packages["torch"]
        self._is_from_conda = self._torch.read("INSTALLER").strip() == "conda"
        self._project = project_of(simulation.machine, imports.python)

    def as_locked(self) -> Iterator[list[ChangePackage]]:
        """Yield the plan that restores the versions in a project's lock file, if pip has changed them."""
        locked = self._project.locked if self._project else {}
        drifted = [x for x in (self._torch, *self._misfits) if locked.get(x.name, x.version) != x.version]
        if all(each.name in locked for each in self._misfits):
            yield [ChangePackage(each.name, locked[each.name]) for each in drifted]

    def keeping_torch(self) -> list[ChangePackage]:
        release = _RELEASE.fullmatch(self._torch.version)
        changes = [
            self._other_build(x, numbers(release[1]), release[2]) if release else None for x in self._misfits
        ]
        changes = [change or _rebuild(each) for change, each in zip(changes, self._misfits, strict=True)]
        if not all(changes):
            return []
        from_conda = [each.name for each in changes if each and each.how == "conda"]
        return [*(self._imports.packages[name].removal() for name in from_conda), *filter(None, changes)]

    def changing_torch(self) -> Iterator[list[ChangePackage]]:
        """Return a plan for each torch release on PyPI that one of the mismatched packages requires."""
        pins = (torch_pin(self._imports, each) for each in self._misfits)
        releases = [pin.floor for pin in pins if pin and re.fullmatch(r"==[\w.+]+", pin.specifier)]
        releases += [numbers(self._torch.version)] if "+" in self._torch.version else []
        return map(self.changing_to, dict.fromkeys((*each, 0)[:3] for each in releases))

    def changing_to(self, release: Version) -> list[ChangePackage]:
        """Return the plan that installs a torch from PyPI and matching packages, or [] if there is none."""
        version, major = dotted(release) or "", _major_on_pypi(release)
        if (
            self._is_from_conda
            or not self._simulation.machine.platform.pypi_torch_has_cuda
            or version == self._torch.version
            or not self._simulation.driver_runs(major, "torch")
        ):
            return []
        others = [each for each in self._imports.built_against_torch if not self._fits(each, release, major)]
        follow = [self._other_build(each, release, None) or _rebuild(each) for each in others]
        torch = ChangePackage("torch", version, specifier=_exactly(self._torch, version))
        together = (replace(each, how="install") if each.how == "alone" else each for each in follow if each)
        return [*self._leftovers(major), torch, *together] if all(follow) else []

    def _other_build(self, package: Package, torch: Version, tag: str | None) -> ChangePackage | None:
        release_for = hook_for(package.machine, package.name).release_for
        if not (version := self._pinned_beside(package, torch) or (release_for and release_for(torch))):
            return None
        if self._is_from_conda:
            return ChangePackage(package.name, "*", how="conda")
        if tag:  # an installer would mistake the installed build for the requested one
            return ChangePackage(package.name, version, how="again", index=_INDEX + tag)
        is_same = package.version.partition("+")[0] == version or (
            version.endswith("*") and package.version.startswith(version[:-1])
        )
        if is_same and "+" in package.version:
            return ChangePackage(package.name, version, how="again", specifier=_exactly(package, version))
        return None if is_same else ChangePackage(package.name, version, how="alone")

    def _pinned_beside(self, package: Package, torch: Version) -> str | None:
        """Return the release of a package that another pins along with this torch, as vLLM and SGLang do."""
        for user in self._imports.packages.values():
            for pin in requirements_for(self._imports.python, user, package.name):
                own = torch_pin(self._imports, user)
                if own and own.specifier == f"=={dotted(torch)}" and re.fullmatch(r"==[\w.]+", pin.specifier):
                    return pin.specifier[2:]
        return None

    def _fits(self, package: Package, torch: Version, major: int) -> bool:
        own_major = numbers(self._imports.built_for(package.name) or "")[:1]
        pin = torch_pin(self._imports, package)
        if own_major not in ((), (major,)) or (pin and not pin.allows(dotted(torch) or "")):
            return False
        if (pin and pin.specifier.startswith("==")) or torch_in_name(package) == dotted(torch[:2]):
            return True
        tables = (each.binary.symbols for each in self._imports.cuda_libraries[package.name])
        is_stable = not any(_CALLS_CXX.match(x.name) for each in tables if each for x in each.references)
        return is_stable or torch[:2] == numbers(self._torch.version)[:2]

    def _leftovers(self, major: int) -> Iterator[ChangePackage]:
        """Yield the removal of the wheels that would break a change to another major.

        cuDNN's and NCCL's wheels for two majors share their files, and an upgrade of torch leaves both. The
        installer would trust the one whose files are overwritten.
        """
        packages, now = self._imports.packages, numbers(self._imports.built_for("torch") or "")[:1]
        if not now or now == (major,):
            return
        for name, package in packages.items():
            if name.startswith("nvidia-") and f"{name.removesuffix(f'-cu{major}')}-cu{now[0]}" in packages:
                yield package.removal()
        # torch prefers an older major's files, and CuPy a newer one's.
        if now < (major,) or f"cupy-cuda{major}x" in packages:
            yield from (packages[name].removal() for name in leftover_wheels(self._imports, now[0]))

    def safe_remedies(self, plans: Iterable[list[ChangePackage]]) -> tuple[Remedy, ...]:
        return tuple(tuple(plan) for plan in plans if plan and self._breaks_nothing(plan))

    def _breaks_nothing(self, plan: list[ChangePackage]) -> bool:
        """Return whether each requirement of an unchanged package that holds now would still hold."""
        changed = {each.name: each.version for each in plan}
        return all(
            requirement.allows(version.replace("*", "999")) or not requirement.allows(old.version)
            for name, version in changed.items()
            if version and version != "*" and (old := self._imports.packages.get(name))
            for package in self._imports.packages.values()
            if package.name not in changed
            for requirement in requirements_for(self._imports.python, package, name)
        )


def _rebuild(package: Package) -> ChangePackage | None:
    return ChangePackage(package.name, package.version, how="rebuild") if is_built_here(package) else None


def _exactly(package: Package, version: str) -> str:
    """Return the specifier that excludes the installed build: ==2.8.0 would accept 2.8.0+cpu."""
    return f"==={version}" if package.version.startswith(f"{version}+") else ""


def _major_on_pypi(torch: Version) -> int:
    """Return the CUDA major of a release's wheel on PyPI, by the NVIDIA wheels that it requires there."""
    return 11 if torch < (2, 1) else 12 if torch < (2, 11) else 13
