"""Explains why pip or uv could not build a torch extension."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...checks import CHECKS, build_isolated
from ...checks.helpers.severity import downgrade_errors
from ...inputs.extension_sources import ExtensionProject
from ...logs.clue import Clue
from ...native import decode
from ...own_command import BUILD_ENVIRONMENT
from ...report import Evidence, Finding, Report
from ...settings import Settings
from ...simulate.hooks.torch import find_torch
from ..diagnose import explains, wanted_parts
from ..torch_extension import Extension, check_extension
from .install_command import InstallCommand
from .isolated_build import ANOTHER_TORCH

_NO_TORCH = "ModuleNotFoundError: No module named 'torch'"
_TORCH_OF_THE_BUILD = re.compile(rf"(?:{BUILD_ENVIRONMENT.pattern})/\S{{0,80}}-packages/torch/")
_USES_TORCH = re.compile(r"cpp_extension|torch/include|torch\.__version__|-packages/torch/")


def explain_failed_install(
    install: InstallCommand, settings: Settings, output: bytes, clues: Sequence[Clue], seen: Sequence[Finding]
) -> Report | None:
    """Return the report on the extension's build, if it explains the failures `seen` in the output."""
    machine, text = install.machine, decode(output)
    lacks_torch = _NO_TORCH in text
    if not (lacks_torch or (seen and _USES_TORCH.search(text))):
        return None
    python = install.environment()
    if not (torch := find_torch(python)):
        way = "install torch first, and then run the command again with --no-build-isolation"
        return _without_toolchain(settings, "torch is not installed", way) if lacks_torch else None
    isolation = "has no torch" if lacks_torch else ANOTHER_TORCH if _TORCH_OF_THE_BUILD.search(text) else ""
    if not torch.cuda:
        way = "run the command again with --no-build-isolation"
        return _without_toolchain(settings, "it ran in an isolated environment", way) if lacks_torch else None
    if lacks_torch and not install.is_isolated:
        return None
    retry = install.without_isolation()
    extension = Extension(install.directory, python, "", wanted_parts(clues), isolation, retry)
    sources = ExtensionProject(machine, install.directory).sources
    if lacks_torch and sources and not any(each.endswith(".cu") for each in sources):
        settings = replace(settings, ignore=frozenset(CHECKS) - {build_isolated.CODE})
    settings = replace(settings, mode="ERROR", required=False)
    report = check_extension(machine, settings, torch, extension, is_trusted=True)
    if lacks_torch:  # the build has not got as far as the rest
        later = downgrade_errors(report).findings
        pairs = zip(report.findings, later, strict=True)
        return replace(
            report, findings=tuple(x if x.code == build_isolated.CODE else _if_cuda(y) for x, y in pairs)
        )
    return report if explains(report, seen) or (isolation and report.fix) else None


def _if_cuda(finding: Finding) -> Finding:
    return replace(
        finding, evidence=(*finding.evidence, Evidence("matters", "if the package has CUDA sources"))
    )


def _without_toolchain(settings: Settings, cause: str, way: str) -> Report | None:
    message = f"the package's build cannot import torch: {cause}"
    finding = Finding(build_isolated.CODE, "error", "compile", message, alternatives=(way,))
    return None if finding.code in settings.ignore else Report("", findings=(finding,))
