"""The steps of `cudaguard install-toolkit`, from choosing a release to the trial build."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ... import catalog
from ...architectures import GpuArch
from ...checks import CHECKS
from ...checks.helpers.install_command import is_installable, is_standard
from ...checks.helpers.new_toolkit import driver_version
from ...checks.helpers.nvcc import first_error
from ...edits import PrependPathEntry, SetVariable
from ...errors import CannotCheck, InputError
from ...fixes.link_toolkit import link_into
from ...fixes.plan import FixPlan, assignments
from ...fixes.shell import format_fix
from ...inputs.model import CheckInput
from ...local_files import temporary_dir
from ...machine.compiler_variables import steering_variables
from ...machine.machine import Machine
from ...machine.toolkit import HOST_DIRECTORY
from ...machine.toolkit_release import OLDEST, Needs, choose_release
from ...machine.toolkits import ask_nvcc
from ...machine.versions import Version, dotted, numbers
from ...platforms.local import require_a_supported_system
from ...python_env.active import active_environment
from ...python_env.environment import read_environment
from ...settings import Settings, load_settings
from ...simulate.hooks.torch import find_torch
from ...simulator import Simulator
from .destination import PACKAGES, claimed, installed_release
from .host_compiler import candidates, select
from .installers import say
from .packages import download

_TRIAL_SECONDS = 300
_TRIAL_SOURCE = """\
#include <cublas_v2.h>
#include <cuda.h>
#include <curand_kernel.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvml.h>
#include <thrust/complex.h>
__global__ void kernel() {}
int main() {
    cublasHandle_t handle;
    kernel<<<1, 1>>>();
    return cuInit(0) + nvmlInit() + cublasCreate(&handle);
}
"""


def install_toolkit(
    machine: Machine, directory: str, cuda: str | None, python: str | None, components: Sequence[str]
) -> str:
    """Install a toolkit in `directory`, and return a message on how to use it. Raises InputError."""
    root = Path(os.path.abspath(machine.absolute(directory)))
    settings = load_settings(machine, CHECKS, project=machine.cwd)
    try:
        require_a_supported_system()
        machine.require_build_model("install-toolkit")
        if not directory or re.search(r"[^\w@%+=./-]", str(root)):  # nvcc passes its paths to a shell
            raise InputError(
                f"nvcc cannot run from {str(root)!r}; choose a path without spaces or special characters"
            )
        release = _release(_needs(machine, settings, python), cuda or installed_release(root))
        wanted = [each for name in components for each in name.split(",") if each]
        if unknown := [x for x in wanted if not is_installable(catalog.file_of_component(x), release)]:
            raise InputError(f"--with: no known package of CUDA {dotted(release)} has {', '.join(unknown)}")
        _install(machine, root, release, [x for x in wanted if not is_standard(catalog.file_of_component(x))])
    except CannotCheck as reason:
        raise InputError(str(reason)) from None
    except OSError as error:
        raise InputError(f"{error.filename or directory} cannot be written: {error.strerror}") from None
    return _instructions(machine, settings, root, release)


def _needs(machine: Machine, settings: Settings, python: str | None) -> Needs:
    torch = find_torch(read_environment(machine, python)) if python else None
    with suppress(CannotCheck, InputError):  # a toolkit can be installed without a working Python
        torch = torch if python else find_torch(active_environment(machine))
    simulation = Simulator(machine, settings).run(CheckInput(machine))
    gpus = tuple(map(GpuArch, simulation.gpus() or ()))
    return Needs(numbers((torch and torch.cuda) or ""), driver_version(simulation), gpus)


def _release(needs: Needs, cuda: str | None) -> Version:
    if cuda is None:
        release = choose_release(needs)
        say(f"chose CUDA {dotted(release)}: {'; '.join(needs.reasons(release))}")
    elif not re.fullmatch(r"\d\d\.\d{1,2}", cuda):
        raise InputError(f"--cuda: invalid release {cuda!r}; expected one such as 12.8 or 13.0")
    elif (release := numbers(cuda)) < OLDEST:
        raise InputError(
            f"the nvcc of CUDA {cuda} is on neither PyPI nor conda-forge; use NVIDIA's installer"
        )
    elif release not in catalog.DRIVER_BRANCH and release < max(catalog.DRIVER_BRANCH):
        raise InputError(f"--cuda: there is no CUDA {cuda}")
    for conflict in needs.conflicts(release):
        say(f"warning: CUDA {dotted(release)} may not work here: {conflict}")
    return release


def _install(machine: Machine, root: Path, release: Version, components: Sequence[str]) -> None:
    # The trial is about the toolkit alone, which must not find itself through an earlier run's PATH.
    path = [each for each in machine.program_dirs() if not Path(each).is_relative_to(root)]
    unset = {name: None for name, _ in steering_variables(machine) if name != "LD_LIBRARY_PATH"}
    plain = replace(machine.changed({**unset, "PATH": ":".join(path)}), time_limit=_TRIAL_SECONDS)
    with claimed(root) as record:
        if record.release and record.release != dotted(release):
            raise InputError(f"{root} holds CUDA {record.release}; choose another directory or remove it")
        (root / PACKAGES).mkdir(exist_ok=True)
        components, nvcc = sorted({*record.components, *components}), Path(record.nvcc)
        if tuple(components) != record.components or not (record.nvcc and nvcc.exists()):
            # A new directory, so that a failed download leaves a working toolkit as it is.
            new = Path(tempfile.mkdtemp(prefix="cuda-", dir=root / PACKAGES))
            new.chmod(root.stat().st_mode)
            try:
                nvcc = download(machine, new / "prefix", release, components)
            except BaseException:
                shutil.rmtree(new, ignore_errors=True)
                raise
        _link_and_try(plain, root, nvcc, root / PACKAGES / "gcc")
        _link_target(root, machine.arch)
        record.release, record.components, record.nvcc = dotted(release) or "", tuple(components), str(nvcc)
        record.write(root)
        for old in (each for each in (root / PACKAGES).glob("cuda-*") if not nvcc.is_relative_to(each)):
            shutil.rmtree(old)


def _link_and_try(machine: Machine, root: Path, nvcc: Path, gcc_directory: Path) -> None:
    """Give the packages the standard layout, with the first host compiler that passes the trial build."""
    source, error = ask_nvcc(machine, str(nvcc)), ""
    for gcc in candidates(machine, source, gcc_directory):
        select(root, gcc)
        with_gcc = machine.changed({"PATH": f"{root}/{HOST_DIRECTORY}:{machine.env['PATH']}"})
        for remark in link_into(with_gcc.changed({"CUDAHOSTCXX": None}), source, root):
            say(remark)
        say(f"running a trial build with {gcc.gxx}")
        if not (error := _trial_error(machine, root)):
            return
        say(f"the trial build failed: {error}")
    raise InputError(f"CUDA {dotted(source.version)} does not work with any host compiler: {error}")


def _link_target(root: Path, arch: str) -> None:
    """Add the directory below `targets`, the only place where Meson looks for headers and libraries."""
    target = root / "targets" / f"{'sbsa' if arch == 'aarch64' else arch}-linux"
    target.mkdir(parents=True, exist_ok=True)
    for name in "include", "lib":
        if not os.path.lexists(target / name):
            (target / name).symlink_to(f"../../{name}")


def _trial_error(machine: Machine, root: Path) -> str:
    with temporary_dir() as scratch:
        Path(scratch, "trial.cu").write_text(_TRIAL_SOURCE)
        command = [f"{root}/bin/nvcc", "-std=c++17", f"{scratch}/trial.cu", "-o", f"{scratch}/trial"]
        done = machine.changed({"LC_ALL": "C"}).run([*command, "-lcublas", "-lcuda", "-lnvidia-ml"])
    return first_error(done.stderr + done.stdout) or "nvcc failed" if done.status else ""


def _instructions(machine: Machine, settings: Settings, root: Path, release: Version) -> str:
    edits = SetVariable("CUDA_HOME", str(root)), PrependPathEntry("PATH", f"{root}/bin")
    plan = FixPlan(edits, "", (), assignments=assignments(machine.env, machine.variables_after(edits)))
    fix = format_fix(plan, settings.shell, machine.env)
    assert fix
    lines = [f"installed CUDA {dotted(release)} in {root}, and it passed a trial build"]
    if (root / "bin/g++").exists():
        lines.append(f"{root}/bin also has a gcc and a g++ that this nvcc accepts, unlike the default ones")
    return "\n".join([*lines, "to use it:", *(f"  {each}" for each in fix._shown.splitlines())])
