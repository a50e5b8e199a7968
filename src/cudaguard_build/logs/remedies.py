"""Plans the edits of a cause from a log's facts. A plan is empty if the log does not say enough."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from .. import catalog
from ..architectures import GpuArch, covering
from ..checks.helpers.install_command import components_for, is_installable
from ..edits import (
    ChangePackage,
    Edit,
    InstallToolkit,
    PrependPathEntry,
    SetArchitectures,
    SetVariable,
    UseCompiler,
)
from ..errors import CannotCheck
from ..fixes.elsewhere import unseen_machine
from ..fixes.plan import Command
from ..machine.container_commands import generate_cdi, register_runtime, restart_docker
from ..machine.machine import Machine
from ..machine.toolkit_release import OLDEST, Needs, choose_release
from ..machine.versions import Version, dotted, numbers
from ..platforms.linux.platform import LINUX
from ..platforms.windows.platform import WINDOWS
from ..simulate.hooks import llama_cpp
from .signature import Facts

Edits = Iterator[Edit]


def machine_of(facts: Facts) -> Machine:
    return unseen_machine(WINDOWS if "windows" in facts else LINUX)


def use_toolkit(facts: Facts) -> Edits:
    """Build with the toolkit that the log names, or else with the one in the usual directory."""
    if root := facts.get("toolkit"):
        yield from _build_with(root)


def new_toolkit(facts: Facts, preferred: Version = ()) -> Edits:
    """Install a toolkit that fits what the log shows, and build with it."""
    for install in _install(facts, preferred):
        yield install
        yield from _build_with(install.root)


def same_toolkit_again(facts: Facts) -> Edits:
    """Install the log's release if possible. install-toolkit puts a GCC that it accepts beside its nvcc."""
    return new_toolkit(facts, numbers(facts.get("cuda", ""))[:2])


def new_libraries(facts: Facts) -> Edits:
    """Install the CUDA major version that the missing libraries belong to, for the loader."""
    release = max((x for x in catalog.DRIVER_BRANCH if str(x[0]) == facts.get("major")), default=())
    if release >= OLDEST:
        for install in _install(
            {x: facts[x] for x in ("windows", "jetson", "library_names") if x in facts}, release
        ):
            yield install
            yield PrependPathEntry("LD_LIBRARY_PATH", f"{install.root}/lib64")


def new_ptxas(facts: Facts) -> Edits:
    """Install a toolkit for the GPU, whatever torch's CUDA version is, and give its ptxas to Triton."""
    for install in _install({x: facts[x] for x in ("windows", "jetson", "arch", "driver") if x in facts}):
        yield install
        yield SetVariable("TRITON_PTXAS_PATH", f"{install.root}/bin/ptxas")


def _install(facts: Facts, preferred: Version = ()) -> Iterator[InstallToolkit]:
    if "windows" in facts or "jetson" in facts:
        return
    arch = facts.get("arch", "").replace(".", "") or facts.get("gpu", "")
    architectures = [GpuArch(int(arch.rstrip("af")), arch.lstrip("0123456789"))] if numbers(arch) else []
    torch, driver, wanted = (numbers(facts.get(each, "")) for each in ("torch_cuda", "driver", "wanted"))
    wanted = (*wanted, 0)[:2] if wanted else ()
    files = [*facts.get("library_names", "").split(), *filter(None, [facts.get("header")])]
    with suppress(CannotCheck):
        release = choose_release(Needs(torch, driver, architectures), preferred or wanted)
        is_dropped = "dropped" in facts and release >= numbers(facts["dropped"])
        if release >= wanted and not is_dropped and all(is_installable(each, release) for each in files):
            # If the log leaves the release open, install-toolkit asks the machine itself.
            release = release if torch or architectures or max(preferred, wanted) >= OLDEST else ()
            name = f"toolkit-{dotted(release)}" if release else "toolkit"
            yield InstallToolkit(f"{machine_of(facts).data_dir()}/{name}", release, components_for(files))


def _build_with(root: str) -> Edits:
    yield UseCompiler(f"{root}/bin/nvcc", root)
    yield SetVariable("CUDA_HOME", root)
    yield PrependPathEntry("PATH", f"{root}/bin")


def gpu_architecture(facts: Facts) -> Edits:
    """Compile a torch extension for the log's GPU. A CMake project may ignore the environment's list."""
    if "gpu" in facts and "torch_build" in facts:
        yield SetArchitectures(covering([int(facts["gpu"])]))


def library_wheels(facts: Facts) -> Edits:
    """Install NVIDIA's wheels with the missing libraries, and put their directories on the loader's path."""
    named = facts.get("major", "").split(" or ")
    known = (facts.get(each, "").partition(".")[0] for each in ("torch_cuda", "cuda"))
    # Without a version in the log, only a library of one major version, or cuDNN 9, says which wheel fits.
    usual = facts.get("major") or ("12" if "cudnn" in facts else "")
    major = next((x for x in known if x and (x in named or not named[0])), usual)
    cudnn = [f"libcudnn.so.{facts['cudnn']}"] if "cudnn" in facts else []
    if facts.get("cudnn", "9") != "9":  # its wheel would replace the cuDNN 9 that a current torch needs
        return
    for name in facts.get("library_names", "").split() or cudnn:
        if major.isdigit() and (series := catalog.wheel_series(name, int(major))):
            package, directory = catalog.wheel_of(name, int(major)) or ("", "")
            own = re.fullmatch(r"libcupti\.so\.(11\.\d)", name)  # its SONAME had the minor version
            yield ChangePackage(package, f"{own[1] if own else series}.*")
            if "site" in facts:
                yield PrependPathEntry("LD_LIBRARY_PATH", f"{facts['site']}/{directory}")


def jax_with_cuda(facts: Facts) -> Edits:
    if "windows" not in facts:
        major = 13 if "cuda13" in facts.get("package", "") else 12
        yield ChangePackage("jax", facts.get("jaxlib", "*"), how="upgrade", extras=(f"cuda{major}",))


def rebuild_llama_cpp(facts: Facts) -> Iterator[Command]:
    if "llama_python" in facts:
        yield tuple(shlex.split(llama_cpp.rebuild_command(machine_of(facts).platform, [])))


def set_up_engine(facts: Facts) -> Iterator[Command]:
    """Register the installed container toolkit with the engine that the log shows."""
    if "podman" in facts:
        yield from new_cdi_file(facts)
    elif not {"kubernetes", "apptainer", "docker_desktop", "windows", "snap"} & facts.keys():
        yield register_runtime()
        yield restart_docker(systemd="wsl" not in facts)


def new_cdi_file(facts: Facts) -> Iterator[Command]:
    if "windows" not in facts:
        yield generate_cdi(old_format="podman" in facts)  # its version is not known
