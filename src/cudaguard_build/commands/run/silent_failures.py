"""Explains Windows failures that name no CUDA DLL: a program's start, an import, or a ggml backend."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...errors import CannotCheck, InputError
from ...machine.machine import Machine
from ...report import Finding, Report
from ...settings import Settings
from ...simulate.dll_directories import STALE
from ..probe_paths import probe_given
from .finished import Finished

# STATUS_INVALID_IMAGE_FORMAT, _DLL_NOT_FOUND, _ORDINAL_NOT_FOUND and _ENTRYPOINT_NOT_FOUND, and the
# exceptions of a delay import that is missing.
_LOADER_STATUSES = (0xC000007B, 0xC0000135, 0xC0000138, 0xC0000139, 0xC06D007E, 0xC06D007F)
_IMPORT_ERROR = re.compile(rb"DLL load failed while importing (\w+)|WinError [23]\].*")


def examine_program(
    machine: Machine, settings: Settings, command: Sequence[str], finished: Finished
) -> Report | None:
    """Return the report on the command's program or Python, if it has a problem that fits how it ended."""
    is_through_cmd = " ".join(command[:2]).lower() in ("cmd /c", "cmd.exe /c") and command[2:]
    name = command[2] if is_through_cmd else command[0]
    program = machine.which(f"./{name}") or machine.which(name)
    if not program:
        return None
    settings = replace(settings, mode="ERROR", runtime="here", required=False, expect_cuda=False)
    has_backend = os.path.exists(os.path.join(os.path.dirname(program), "ggml-cuda.dll"))
    with suppress(CannotCheck, InputError):
        if finished.status in _LOADER_STATUSES or (has_backend and b"ggml_cuda_init" not in finished.output):
            report = probe_given(machine, settings, [program], None, None, False)
            return report if any(each.severity != "note" for each in report.findings) else None
        is_python = os.path.basename(program).lower().startswith("python")
        if is_python and finished.status and (failure := _IMPORT_ERROR.search(finished.output)):
            report = probe_given(machine, settings, [], program, None, False)
            return report if any(_is_about(each, failure) for each in report.findings) else None
    return None


def _is_about(finding: Finding, failure: "re.Match[bytes]") -> bool:
    if not failure[1]:
        return finding.code == STALE and b"add_dll_directory" in failure.string
    modules = (each.partition(".")[0] for each in finding.targets)
    return finding.severity != "note" and failure[1].decode() in modules


def has_failed_to_load(finished: Finished) -> bool:
    status = finished.status
    return status in _LOADER_STATUSES or bool(status and _IMPORT_ERROR.search(finished.output))
