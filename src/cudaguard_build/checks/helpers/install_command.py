"""Builds the command that adds libraries to a toolkit, using the package manager that installed it."""

import shlex
from collections.abc import Iterable

from ... import catalog, cuda_headers
from ...edits import InstallToolkit
from ...machine.add_ons import private_site
from ...machine.file_owners import Owner, owner_of
from ...machine.machine import Machine
from ...machine.toolkit import INSTALL_RECORD, Toolkit
from ...machine.toolkits import is_wheels
from ...own_command import NAME, own_command
from ...python_env.environment import environment_around
from ...python_env.installer import conda_command, pip_command
from .evidence import listed

# What install-toolkit always includes: a file of each package. torch's headers need the math libraries'.
STANDARD_FILES = (
    *(f"lib{each}.so" for each in ("cudart", "cublas", "cusparse", "cusolver", "curand", "nvrtc")),
    *("cub/cub.cuh", "nvtx3/nvToolsExt.h", "cuda_profiler_api.h"),
)
_COME_WITH_NVCC = (
    "libcuda.so",
    "libnvidia-ml.so",
    "nvml.h",
    "libcudart_static.a",
    "libcudadevrt.a",
    "libculibos.a",
)


def is_standard(file: str) -> bool:
    """Return whether install-toolkit always includes a library or a header."""
    release = (catalog.NEWEST_KNOWN_MAJOR, 0)
    standard = {package_for(each, "conda", release) for each in STANDARD_FILES}
    is_of_nvcc = file in _COME_WITH_NVCC or cuda_headers.package_of(file) == "crt"
    return is_of_nvcc or package_for(file, "conda", release) in standard


def is_installable(file: str, release: tuple[int, ...]) -> bool:
    """Return whether install-toolkit can include a library or a header."""
    is_packaged = package_for(file, "conda", release) and not cuda_headers.is_of_an_add_on(file)
    return bool(is_packaged) or is_standard(file)


def components_for(files: Iterable[str]) -> tuple[str, ...]:
    """Return the values of install-toolkit's --with that add these installable libraries and headers."""
    names = set()
    for file in (each for each in files if not is_standard(each)):
        if library := catalog.library_of(cuda_headers.package_of(file) or file):
            stem = catalog.stem(file) if library.has_parts else library.component or library.stem
            names.add(stem + "_static" * file.endswith("_static.a"))
    return tuple(sorted(names))


def how_to_install(machine: Machine, toolkit: Toolkit, files: Iterable[str]) -> list[str]:
    """Return the advice for libraries such as libcufft.so and libcublas_static.a, each with its headers."""
    if machine.fs.exists(f"{toolkit.root}/{INSTALL_RECORD}"):  # only install-toolkit may change that one
        release = toolkit.version or ()
        more = components_for(x for x in files if is_installable(x, release))
        arguments = InstallToolkit(toolkit.root, release, more).arguments
        return [shlex.join([*(own_command() or [NAME]), *arguments])] if more else []
    owner = owner_of(machine, toolkit.nvcc)
    manager = owner.manager if owner else _system_manager(machine, toolkit)
    names = {file: package_for(file, manager, toolkit.version or ()) for file in files}
    known = {name: file for file, name in names.items() if name}
    advice = [_command(machine, toolkit, owner, manager, known)] if known else []
    unknown = [file for file, name in names.items() if not name]
    for file in [each for each in unknown if _add_on(each) and manager != "conda"]:
        unknown.remove(file)
        advice += (x for x in how_to_install_add_on(machine, toolkit, _add_on(file)) if x not in advice)
    if unknown:
        also = "also " if advice else ""
        advice.append(f"{also}get {listed(unknown)} from NVIDIA (no known {manager} package)")
    return advice


def _add_on(file: str) -> str:
    """Return `nccl` for its header or shared library, likewise `cudnn`, and "" for any other file."""
    stem = catalog.component_of_header(file) or catalog.stem(file)
    return stem if stem in catalog.SOUGHT_ADD_ONS and not file.endswith(".a") else ""


def how_to_install_add_on(machine: Machine, toolkit: Toolkit | None, stem: str) -> list[str]:
    """Return a command that installs cuDNN or NCCL without root, in a place where cudaguard looks."""
    file, owner = f"lib{stem}.so", owner_of(machine, toolkit.nvcc) if toolkit else None
    release = toolkit.version if toolkit and toolkit.version else (catalog.NEWEST_KNOWN_MAJOR, 0)
    is_ours = toolkit and machine.fs.exists(f"{toolkit.root}/{INSTALL_RECORD}")
    if toolkit and owner and not is_ours and owner.manager == "conda" and package_for(file, "conda", release):
        return how_to_install(machine, toolkit, [file])
    if not (wheel := catalog.wheel_of(file, release[0])) or release[0] not in catalog.LOWEST_DRIVER:
        return [f"get {file} from NVIDIA (no known package)"]
    installers = (each for each in (("pip",), ("pip3",), ("uv", "pip")) if machine.which(each[0]))
    pip = next(installers, ("python3", "-m", "pip"))
    return [shlex.join([*pip, "install", "--target", private_site(machine, wheel[0]), wheel[0]])]


def package_for(file: str, manager: str, release: tuple[int, ...]) -> str:
    """Return the name under which pip, conda, apt or dnf has a library or a header, if any is known."""
    library, is_archive = catalog.library_of(file), file.endswith(".a")
    packages = library.packages if library else cuda_headers.packages_with(file)
    if release < packages.since or release[0] > catalog.NEWEST_KNOWN_MAJOR:
        return ""
    has_archive_wheel = library and (library.is_static or library.stem == "cudart")
    by_manager = {
        "pip": packages.pip if has_archive_wheel or not is_archive else "",
        # conda-forge splits the toolkit into packages from CUDA 12 on.
        "conda": (packages.conda_static if is_archive else packages.conda) if release[0] >= 12 else "",
        "apt": packages.apt,
        "dnf": packages.dnf,
    }
    return by_manager.get(manager, "").format(major=release[0], minor=release[1])


def _system_manager(machine: Machine, toolkit: Toolkit) -> str:
    if toolkit.root.startswith("/usr/lib/") or toolkit.root == "/usr":  # the distribution's own names differ
        return "system"
    family = machine.fs.read_text("/etc/os-release")
    return "apt" if "debian" in family else "dnf" if "fedora" in family else "system"


def _command(
    machine: Machine, toolkit: Toolkit, owner: Owner | None, manager: str, files: dict[str, str]
) -> str:
    """Return the command that installs packages. `files` maps each package to one of its files."""
    assert toolkit.version
    release = "{}.{}".format(*toolkit.version)
    if not owner:
        program = "apt-get" if manager == "apt" else "dnf"
        return f"as root, with NVIDIA's repository enabled, run: {program} install {' '.join(files)}"
    if manager == "conda":
        return shlex.join(conda_command(machine, owner.home, *files, f"cuda-version={release}"))
    extras = [name for name, file in files.items() if not cuda_headers.is_of_an_add_on(file)]
    requirements = [f"cuda-toolkit[{','.join(extras)}]=={release}.*"] if extras else []
    requirements += [name for name in files if name not in extras]
    python = environment_around(machine, owner.home)
    pip = pip_command(machine, python, "install") if python else ("pip", "install")
    install = shlex.join([*pip, *requirements])
    if is_wheels(toolkit):
        return install
    relink = [*(own_command() or [NAME]), "link-toolkit", toolkit.root]
    return f"{install} && {shlex.join([*relink, '--nvcc', machine.fs.resolve(toolkit.nvcc)])}"
