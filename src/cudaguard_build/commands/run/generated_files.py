"""Checks a build directory from the files that CMake has generated, where its configure was not enough."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ...builds.cmake.freshness import generated_at
from ...checks import CHECKS
from ...checks.helpers.severity import downgrade_errors
from ...cmake_files.build_dir import BuildDir, read_build_dir
from ...errors import CannotCheck, InputError
from ...machine.machine import Machine
from ...protocol import File
from ...run_journal import Entry, write_entry
from ...settings import Settings, load_settings
from ..build_message import build_message
from ..pipeline import not_checked
from ..probe_build_dir import probe_if_generated
from ..saved_report import save_report


def check_generated_files(machine: Machine, entry: Entry, *, can_stop: bool) -> Entry | None:
    """Return the verdict on the directory of an entry, or None where CMake has not generated it.

    Without `can_stop`, the build may get a different environment, so errors are only warnings.
    """
    try:
        directory = read_build_dir(machine, entry.path)
        settings = settings_of(machine, directory, entry.variables)
    except InputError:
        return None
    if settings.mode == "OFF":
        return None
    settings = replace(settings, expect_cuda=False)
    try:
        report = probe_if_generated(machine, settings, directory)
    except CannotCheck as reason:
        report = not_checked(directory.path, str(reason), machine, settings)
    if not report:
        return None
    report = report if can_stop else downgrade_errors(report)
    save_report(report, directory)
    if report.failed and (generated := generated_at(directory)):
        # A failed report that is newer than the build files would mark them as those of an earlier configure.
        with suppress(OSError):
            os.utime(directory.file(File.REPORT), ns=(generated - 1, generated - 1))
    message = build_message(report, settings, machine.env)
    verdict = Entry("stopped" if report.failed else "warned" if message else "passed", entry.path, message)
    write_entry(machine.env, verdict)
    return verdict


def settings_of(machine: Machine, directory: BuildDir, variables: Mapping[str, str] = {}) -> Settings:
    """Return the settings that a configure of this directory would have, with `variables` over its cache."""
    cached = {name: each.value for name, each in directory.cache.items()}
    return load_settings(
        machine,
        CHECKS,
        project=directory.source,
        cmake_variables={**cached, **variables},
        cross_compiling=directory.is_cross_compiling,
    )
