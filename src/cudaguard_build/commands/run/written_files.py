"""Checks the CUDA files that a command has written against the settings."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...checks.helpers.severity import downgrade_errors
from ...errors import CannotCheck, InputError
from ...filesystem import LOCAL
from ...formats.cuda import involves_cuda
from ...formats.elf.binary import Binary
from ...formats.elf.read import MAGIC
from ...local_files import modified, read_bytes
from ...machine.files import Disk
from ...machine.machine import Machine
from ...report import Finding, Report
from ...run_journal import Entry
from ...settings import Settings
from ..pipeline import not_checked
from ..probe_paths import probe_given
from .build_tools import dir_of_command
from .running_nvcc import outputs_of
from .watcher import Watched

_MAX_FILES = 200_000
_NOT_RESULTS = ("CMakeFiles", "meson-private", "site-packages", "node_modules", "__pycache__", "stubs")


def check_written_files(
    machine: Machine,
    settings: Settings,
    command: Sequence[str],
    started: int,
    watched: Watched,
    verdicts: Sequence[Entry],
    has_cuda: bool,
) -> Report | None:
    """Return the report on the new files outside the directories that have `verdicts`.

    With `has_cuda`, the command is known to have built CUDA code somewhere.
    """
    use = dir_of_command(machine, command)
    tops = dict.fromkeys(map(os.path.realpath, [machine.cwd, use.directory if use else machine.cwd]))
    passed = {each.path for each in verdicts}
    found = dict.fromkeys(itertools.chain(*(_files(x, passed) for x in tops), outputs_of(watched.calls)))
    new = [each for each in found if modified(each) >= started and not os.path.islink(each)]
    disk = Disk(machine)
    binaries = list(_binaries(disk, new))
    with_cuda = [each.path for each in binaries if _has_cuda(disk, each)]
    has_cuda |= bool(with_cuda or watched.calls)
    paths = [*with_cuda, *(each for each in new if each.endswith(".whl") and watched.calls)]
    if paths:
        try:
            report = probe_given(machine, replace(settings, expect_cuda=False), paths, None, None, False)
        except (CannotCheck, InputError) as error:
            return not_checked("the command's files", str(error), machine, settings)
        return _as_demanded(report, settings, watched.ahead)
    if settings.expect_cuda and binaries and not has_cuda and "cuda-absent" not in settings.ignore:
        needed = {name for each in binaries for name in each.needed}
        earlier = (each for each in found if use or os.path.basename(each) in needed)
        if any(_has_cuda(disk, each) for each in _binaries(disk, earlier)):
            return None  # the part with CUDA was up to date
        message = f"expect-cuda is on, but the command built nothing with CUDA, only {binaries[0].title}"
        finding = Finding("cuda-absent", "error", "run", message + (" and others" if binaries[1:] else ""))
        return Report("", failed=settings.mode != "WARN", findings=(finding,))
    if watched.calls and not watched.ahead and (settings.required or settings.target_driver):
        reason = "the command ran nvcc, but wrote no CUDA program or library to its directory"
        return not_checked("the command's files", reason, machine, settings)
    return None


def _files(top: str, passed: set[str]) -> Iterator[str]:
    count = 0
    for parent, directories, names in LOCAL.walk(top):
        is_an_environment = parent != top and ("pyvenv.cfg" in names or "conda-meta" in directories)
        if parent in passed or is_an_environment or (count := count + len(names)) > _MAX_FILES:
            directories.clear()
            continue
        directories[:] = [x for x in directories if x not in _NOT_RESULTS and not x.startswith(".")]
        yield from (os.path.join(parent, name) for name in names)


def _binaries(disk: Disk, paths: Iterable[str]) -> Iterator[Binary]:
    for path in (each for each in paths if not each.endswith((".o", ".cubin"))):
        if read_bytes(path, len(MAGIC)) == MAGIC and isinstance(binary := disk.read(path), Binary):
            yield binary


def _has_cuda(disk: Disk, binary: Binary) -> bool:
    return involves_cuda(binary) or bool(disk.cuda_release(binary))


def _as_demanded(report: Report, settings: Settings, ahead: Report | None) -> Report:
    """Return a report that fails only on what a setting demands. The files may be meant to run elsewhere."""
    demanded = {"not-checked"}
    demanded |= {"arch-uncovered"} if settings.target_arch else set()
    demanded |= {"driver-too-old", "driver-ptx"} if settings.target_driver else set()
    shown = {each.code for each in ahead.findings if each.severity != "note"} if ahead else set()
    unmet = tuple(each for each in report.findings if each.code in demanded and each.severity != "note")
    unapplied = (row for row in report.coverage if row.kind == "setting" and not row.judged)
    unmet = unmet or tuple(
        Finding("not-checked", "warning", "run", f"not checked: {', '.join(row.names)}: {row.reason}")
        for row in unapplied
        if "not-checked" not in settings.ignore
    )
    if unmet:
        is_fatal = settings.fail_on == "warning" or any(each.severity == "error" for each in unmet)
        return replace(report, failed=report.failed and is_fatal, findings=unmet, fix=None)
    others = tuple(each for each in report.findings if each.code not in shown)
    fix = report.fix if others == report.findings else None
    return downgrade_errors(replace(report, findings=others, fix=fix))
