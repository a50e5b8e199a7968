"""Writes cudaguard-report.json."""

import os
from contextlib import suppress

from ..cmake_files.build_dir import BuildDir
from ..protocol import File
from ..render import as_json
from ..report import Report


def save_report(report: Report, directory: BuildDir) -> list[str]:
    """Write the report, and return a line to show if that fails. The verdict stands either way."""
    path = directory.file(File.REPORT)
    try:
        with open(path, "w") as file:
            file.write(as_json(report) + "\n")
    except OSError as error:
        with suppress(OSError):
            os.remove(path)
        return [f"{File.REPORT.value} cannot be written: {error.strerror}"]
    return []
