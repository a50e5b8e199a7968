"""Plans the smallest installs that make torch compatible with the packages built against it."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

from ... import catalog
from ...edits import ChangePackage, Remedy
from ...machine.versions import dotted, numbers
from ...python_env.distributions import Package
from ...python_env.installer import conda_command, source_of
from ...python_env.project import project_of
from ...python_env.requirements import Requirement, requirements_for
from ...report import Evidence
from ...simulate.hooks import hook_for
from ...simulate.imports import Imports
from ...simulate.result import Simulation
from ...torch_family.planner import companion, cuda_torches
from ...torch_family.releases import COMPANIONS, PYPI, Build, newer_than_the_data
from .package_fixes import leftover_wheels
from .torch_target import target_of

_RELEASE = re.compile(r"(\d+\.\d+\.\d+)(?:\+(cu\d+|cpu))?")  # the tag marks one from PyTorch's own index
_MAX_PLANS = 3  # each one that is tried simulates the whole environment again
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
    """Return the installs of a torch that runs on the GPUs and the driver, the nearest release first."""
    imports = simulation.imports
    if not (imports and "torch" in imports.packages):
        return ()
    return _Planner(simulation, imports).replacements()


def torch_by_hand(simulation: Simulation) -> tuple[str, ...]:
    """Return how to get a torch for this machine where no fix can, because of who manages the environment."""
    imports = simulation.imports
    if not (imports and "torch" in imports.packages):
        return ()
    project = project_of(simulation.machine, imports.python)
    if _is_from_conda(imports.packages["torch"]) and not (project or imports.built_for("torch")):
        install = conda_command(simulation.machine, imports.python.prefix, "conda-forge::pytorch-gpu")
        return (f"install conda-forge's CUDA build of torch: {shlex.join(install)}",)
    if not project or torch_for_this_machine(simulation):
        return ()
    plans = _Planner(simulation, imports, from_any_index=True).replacements()
    return tuple(f"edit {project.manifest} to take {_sources(plan)}" for plan in plans[:1])


def _sources(plan: Remedy) -> str:
    """Return the versions of torch and its companions in a plan, with the index of each."""
    by_index: dict[str, list[str]] = {}
    for each in plan:
        if isinstance(each, ChangePackage) and each.version and each.name in ("torch", *COMPANIONS):
            pin = f"{each.name}=={each.version.partition('+')[0]}"
            by_index.setdefault(each.index or "PyPI", []).append(pin)
    return ", and ".join(f"{' '.join(pins)} from {index}" for index, pins in by_index.items())


def release_notes(imports: Imports | None) -> tuple[Evidence, ...]:
    """Return a note if torch or one of its companions is too new for the planner to know."""
    installed = (imports.python.packages.get(name) for name in ("torch", *COMPANIONS)) if imports else ()
    notes = (newer_than_the_data(each.name, each.version) for each in installed if each)
    return tuple(Evidence("note", each) for each in islice(filter(None, notes), 1))


class _Planner:
    def __init__(
        self,
        simulation: Simulation,
        imports: Imports,
        misfits: Collection[str] = (),
        *,
        from_any_index: bool = False,
    ) -> None:
        self._simulation, self._imports = simulation, imports
        self._misfits = [imports.packages[name] for name in misfits]
        self._torch = imports.packages["torch"]
        self._is_from_conda = _is_from_conda(self._torch)
        self._project = None if from_any_index else project_of(simulation.machine, imports.python)
        target = target_of(simulation, imports.python)
        self._target = replace(target, indexes={}) if from_any_index else target

    @cached_property
    def torches(self) -> list[Build]:
        """The builds that could replace the installed one. A Jetson needs those for its JetPack release."""
        driver = self._simulation.driver
        if self._is_from_conda or (driver and driver.is_tegra):
            return []
        builds = cuda_torches(self._target, self._torch.version)
        now = numbers(self._torch.version), numbers(self._imports.built_for("torch") or "")
        return [each for each in builds if (numbers(each.version), each.cuda) != now]

    def replacements(self) -> tuple[Remedy, ...]:
        return self.safe_remedies(map(self.changing_to, self.torches))

    def as_locked(self) -> Iterator[list[ChangePackage]]:
        """Yield the plan that restores the versions in a project's lock file, if pip has changed them."""
        locked = self._project.locked if self._project else {}
        drifted = [x for x in (self._torch, *self._misfits) if locked.get(x.name, x.version) != x.version]
        if all(each.name in locked for each in self._misfits):
            yield [ChangePackage(each.name, locked[each.name]) for each in drifted]

    def keeping_torch(self) -> list[ChangePackage]:
        torch = None
        if release := _RELEASE.fullmatch(self._torch.version):
            cuda = numbers(self._imports.built_for("torch") or "")
            torch = Build("torch", release[1], self._target.platform, release[2] or PYPI, cuda)
        changes = [(torch and self._other_build(x, torch)) or _rebuild(x) for x in self._misfits]
        installs = [each for each in changes if each and not self._is_installed(each)]
        if len(installs) < len(changes):
            return []
        from_conda = [each.name for each in installs if each.how == "conda"]
        return [*(self._imports.packages[name].removal() for name in from_conda), *installs]

    def changing_torch(self) -> Iterator[list[ChangePackage]]:
        """Return a plan for each build of the installed release, and of those that a misfit requires."""
        pins = (torch_pin(self._imports, each) for each in self._misfits)
        releases = [pin.floor for pin in pins if pin and re.fullmatch(r"==[\w.+]+", pin.specifier)]
        if "+" in self._torch.version or not self._imports.built_for("torch"):
            releases.append(numbers(self._torch.version))
        versions = dict.fromkeys(dotted((*each, 0)[:3]) for each in releases)
        return (self.changing_to(x) for version in versions for x in self.torches if x.version == version)

    def changing_to(self, torch: Build) -> list[ChangePackage]:
        """Return the plan that installs a torch and the matching packages, or [] if there is none."""
        assert torch.cuda
        packages, users = self._imports.packages, self._imports.built_against_torch
        others = [x for x in users if x.name not in COMPANIONS and not self._fits(x, torch)]
        # An installer leaves a companion of another build in place, and torchaudio 2.11 beside any torch.
        others = [*(packages[name] for name in COMPANIONS if name in packages), *others]
        follow = [self._other_build(each, torch) or _rebuild(each) for each in others]
        if not all(follow):
            return []
        if self._project:  # its manifest supplies the index
            change = ChangePackage("torch", torch.version)
        else:
            specifier = "" if torch.index else _exactly(self._torch, torch.version)
            change = ChangePackage("torch", torch.exact_version, specifier=specifier, index=torch.url)
        # One command can resolve only what comes from one index.
        is_together = self._project or not torch.index
        rest = (replace(x, how="install") if x.how == "alone" and is_together else x for x in follow if x)
        return [*self._leftovers(torch.cuda[0]), change, *rest]

    def _other_build(self, package: Package, torch: Build) -> ChangePackage | None:
        """Return the install of the published build of a package for a torch."""
        pins = self._requirements_beside(package, torch)
        if package.name not in COMPANIONS:
            exact = [each.specifier[2:] for each in pins if re.fullmatch(r"==[\w.]+", each.specifier)]
            is_new = exact and package.version.partition("+")[0] != exact[0]
            return ChangePackage(package.name, exact[0], how="alone") if is_new and not torch.index else None
        if self._is_from_conda:
            return ChangePackage(package.name, "*", how="conda")
        installed = "" if package in self._misfits else package.version.partition("+")[0]
        build = companion(
            self._target, package.name, torch, lambda version: all(x.allows(version) for x in pins), installed
        )
        if not build:
            return None
        if self._project:
            return ChangePackage(package.name, build.version)
        if build.index:  # an installer would mistake the installed build for the requested one
            return ChangePackage(package.name, build.version, how="again", index=build.url)
        if specifier := _exactly(package, build.version):
            return ChangePackage(package.name, build.version, how="again", specifier=specifier)
        return ChangePackage(package.name, build.version, how="alone")

    def _is_installed(self, change: ChangePackage) -> bool:
        version = self._imports.packages[change.name].version.partition("+")[0]
        return change.how in ("install", "alone") and change.version == version

    def _requirements_beside(self, package: Package, torch: Build) -> list[Requirement]:
        """Return the requirements on a package of those that pin this torch, as vLLM and SGLang do."""
        return [
            requirement
            for user in self._imports.packages.values()
            for requirement in requirements_for(self._imports.python, user, package.name)
            if (own := torch_pin(self._imports, user)) and own.specifier == f"=={torch.version}"
        ]

    def _fits(self, package: Package, torch: Build) -> bool:
        own_major, series = (
            numbers(self._imports.built_for(package.name) or "")[:1],
            numbers(torch.version)[:2],
        )
        pin = torch_pin(self._imports, package)
        if own_major not in ((), (torch.cuda or ())[:1]) or (pin and not pin.allows(torch.exact_version)):
            return False
        if (pin and pin.specifier.startswith("==")) or torch_in_name(package) == dotted(series):
            return True
        tables = (each.binary.symbols for each in self._imports.cuda_libraries[package.name])
        is_stable = not any(_CALLS_CXX.match(x.name) for each in tables if each for x in each.references)
        return is_stable or series == numbers(self._torch.version)[:2]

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
        return tuple(
            islice(
                (tuple(x) for x in plans if x and self._breaks_nothing(x) and self._can_add(x)), _MAX_PLANS
            )
        )

    def _can_add(self, plan: list[ChangePackage]) -> bool:
        added = [each.name for each in plan if each.version and each.how in ("install", "alone")]
        return not self._project or self._project.add_options(added) is not None

    def _breaks_nothing(self, plan: list[ChangePackage]) -> bool:
        """Return whether each requirement of an unchanged package that holds now would still hold."""
        changed = {each.name: each.version for each in plan}
        return all(
            requirement.allows(version) or not requirement.allows(old.version)
            for name, version in changed.items()
            if version and version != "*" and (old := self._imports.packages.get(name))
            for package in self._imports.packages.values()
            if package.name not in changed
            for requirement in requirements_for(self._imports.python, package, name)
        )


def _is_from_conda(package: Package) -> bool:
    return package.read("INSTALLER").strip() == "conda"


def _rebuild(package: Package) -> ChangePackage | None:
    return ChangePackage(package.name, package.version, how="rebuild") if is_built_here(package) else None


def _exactly(package: Package, version: str) -> str:
    """Return the specifier that excludes the installed build: ==2.8.0 would accept 2.8.0+cpu."""
    return f"==={version}" if package.version.startswith(f"{version}+") else ""
