"""The remedy that installs a toolkit, for when no installed one will do."""

import shlex
from collections.abc import Iterable

from ... import catalog
from ...architectures import GpuArch, covering
from ...edits import (
    FLAG_VARIABLES,
    AddRunpath,
    InstallToolkit,
    PrependPathEntry,
    Remedy,
    SetArchitectures,
    UseCompiler,
    UseHostCompiler,
)
from ...errors import CannotCheck
from ...inputs.nvcc_from_env import with_nvcc_variables
from ...machine.compiler_arguments import host_compiler_in
from ...machine.nvcc_config import NvccConfig
from ...machine.toolkit import HOST_DIRECTORY, INSTALL_RECORD
from ...machine.toolkit_release import Needs, choose_release
from ...machine.versions import Version, dotted, numbers
from ...own_command import NAME, own_command
from ...simulate.result import Simulation
from .install_command import components_for, is_installable
from .nvcc import is_known_to_torch

_GENERATIONS = (75, 80, 90, 100, 120)  # the first architecture of each that is in common use


def new_toolkit(
    simulation: Simulation, files: Iterable[str] = (), *, with_its_gcc: bool = False
) -> list[Remedy]:
    """Return the remedy that installs and uses a toolkit with these libraries and headers, if any."""
    probe = simulation.nvcc_probe
    if not (probe and (install := toolkit_to_install(simulation, files))):
        return []
    config, root = probe.nvcc_config, install.root
    remedy: Remedy = (install, UseCompiler(f"{root}/bin/nvcc", root))
    # Many a setup.py runs nvcc by its name.
    if config.torch and simulation.machine.entries("PATH")[:1] != [f"{root}/bin"]:
        remedy += (PrependPathEntry("PATH", f"{root}/bin"),)
    if not config.torch and simulation.settings.runtime == "here":  # torch loads the libraries itself
        remedy += tuple(AddRunpath(kind, f"{root}/lib64") for kind in FLAG_VARIABLES)
    if with_its_gcc or _needs_another_gcc(simulation, config, install.release):
        if host_compiler_in(with_nvcc_variables(simulation.machine, config.flags)):
            return []  # the build would go on using the compiler in its flags
        remedy += (UseHostCompiler(f"{root}/{HOST_DIRECTORY}/g++"),)
    # These checks need an nvcc, so they cannot run again before it is installed.
    needs_a_list = (config.native == "refused" or (config.native and config.torch)) and probe.gpus == ()
    if needs_a_list and (chosen := _architectures(simulation, config, install)):
        remedy += (SetArchitectures(chosen),)
    elif config.torch and config.torch.refused:
        valid = tuple(arch for arch, _ in config.architectures if is_known_to_torch(config, arch))
        remedy += (SetArchitectures(valid),) if valid else ()
    return [remedy]


def toolkit_to_install(simulation: Simulation, files: Iterable[str] = ()) -> InstallToolkit | None:
    """Return the install of the release that fits the build, unless that is installed already."""
    machine, probe = simulation.machine, simulation.nvcc_probe
    if not (probe and machine.platform.models_builds) or probe.nvcc_config.is_clang:
        return None
    config, imports = probe.nvcc_config, simulation.imports
    torch = config.torch.cuda if config.torch else imports and imports.built_for("torch")
    wanted = {*(arch for arch, _ in config.architectures), *map(GpuArch, simulation.gpus() or ())}
    needs = Needs(numbers(torch or ""), driver_version(simulation), sorted(wanted))
    try:
        release = choose_release(needs, probe.toolkit.version if probe.toolkit else None)
    except CannotCheck:
        return None
    more = [*files, *map(catalog.file_of_component, config.components)]
    if not all(is_installable(file, release) for file in more):
        return None
    root = f"{machine.data_dir()}/toolkit-{dotted(release)}"
    is_there = machine.fs.exists(f"{root}/{INSTALL_RECORD}") and machine.fs.exists(f"{root}/bin/nvcc")
    components = components_for(more)
    return None if is_there and not components else InstallToolkit(root, release, components)


def install_advice(simulation: Simulation) -> list[str]:
    """Return the command that installs a toolkit, for a finding that gets no fix."""
    install = toolkit_to_install(simulation)
    return [shlex.join([*(own_command() or [NAME]), *install.arguments])] if install else []


def driver_version(simulation: Simulation) -> Version:
    """Return the version of the driver that the result has to run on, if that is known."""
    settings = simulation.settings
    if settings.target_driver or settings.runtime == "elsewhere":
        return numbers(settings.target_driver or "")
    driver = simulation.driver or simulation.find_driver()
    return numbers(driver.version or "") if driver and not driver.is_tegra else ()


def _needs_another_gcc(simulation: Simulation, config: NvccConfig, release: Version) -> bool:
    names = [host_compiler_in(config.flags) or config.host_compiler or "gcc"]
    names += config.torch.compiler[:1] or ["g++"] if config.torch else []
    compilers = (simulation.compiler(name) for name in names if "clang" not in name)
    return any(
        not each.path or numbers(each.version)[:1] > (catalog.newest_gcc(release),) for each in compilers
    )


def _architectures(
    simulation: Simulation, config: NvccConfig, install: InstallToolkit
) -> tuple[GpuArch, ...]:
    """Return the architectures for a build that cannot ask a GPU."""
    usual = (GpuArch(each) for each in _GENERATIONS)
    fitting = (each for each in usual if not Needs(architectures=[each]).conflicts(install.release))
    known = [each.number for each in fitting if is_known_to_torch(config, each)]
    return covering(simulation.settings.target_arch or known)
