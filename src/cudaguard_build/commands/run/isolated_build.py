"""Recognizes an extension that an isolated build compiles for another torch than the installed one."""

import glob
import re

from ...local_files import read_text
from ...machine.versions import numbers
from ...python_env.requirements import Requirement
from ...report import Report
from ...settings import Settings
from ...simulate.hooks.torch import Torch, find_torch
from ..torch_extension import Extension, check_extension
from .install_command import InstallCommand
from .processes import RunningCall

ANOTHER_TORCH = "has another torch"
_STABLE_ABI = re.compile(r"TORCH_(TARGET_VERSION|STABLE_ONLY)|Py_LIMITED_API|torch/csrc/stable")
_MAY_REPLACE_TORCH = ("-U", "--upgrade", "--upgrade-package", "-P", "--force-reinstall", "--reinstall", "-r")
_REQUIRES_TORCH = re.compile(r"""(?<![\w-])torch(vision|audio)? *\(?((?:[<>=~!]=?=? *[^\s"',;)]*,? *)+)""")
_DECLARATIONS = ("PKG-INFO", "setup.py", "setup.cfg", "pyproject.toml", "requirements*.txt", "requirements/*")


def check_isolated_build(
    install: InstallCommand, settings: Settings, nvcc: RunningCall, built_for: Torch
) -> Report | None:
    """Return the report on a running build whose extension is for a torch that will not be installed."""
    is_alone = len(install.requirements) <= 1 and install.start[-1] == "install"
    if not (is_alone and nvcc.setup_directory) or install.value(*_MAY_REPLACE_TORCH) is not None:
        return None
    python = install.environment()
    torch, package = find_torch(python), python.packages.get("torch")
    if not (torch and torch.cuda and package) or numbers(torch.version)[:2] == numbers(built_for.version)[:2]:
        return None
    paths = (x for each in _DECLARATIONS for x in glob.glob(f"{glob.escape(nvcc.setup_directory)}/{each}"))
    declared = "\n".join(map(read_text, paths))
    if _STABLE_ABI.search(" ".join([declared, *nvcc.words])):
        return None
    for companion, specifier in _REQUIRES_TORCH.findall(declared):
        is_computed = "{" in specifier or not re.search(r"\d", specifier)
        if (
            companion
            or is_computed
            or not Requirement(package, "torch", specifier.strip(", ")).allows(package.version)
        ):
            return None  # the installer may replace torch to suit the package
    isolation = f"{ANOTHER_TORCH} ({built_for.version}), so the extension would not work with yours"
    extension = Extension(
        nvcc.setup_directory, python, isolation=isolation, retry=install.without_isolation()
    )
    return check_extension(install.machine, settings, torch, extension, is_trusted=True)
