"""Each renderer against its snapshot. After a change that is meant, run this with UPDATE_SNAPSHOTS=1."""

import io
import json
import os
import re
from dataclasses import FrozenInstanceError, fields, is_dataclass, replace
from pathlib import Path

import pytest
from support.sandbox import valid_report

from cudaguard_build import diagnose
from cudaguard_build import report as rows
from cudaguard_build.render import FORMATS
from cudaguard_build.render.markdown import for_notebook
from cudaguard_build.report import (
    Confirmation,
    CoverageRow,
    Evidence,
    Finding,
    Fix,
    LibraryRow,
    PackageRow,
    Place,
    Report,
    Skipped,
    ToolkitRow,
    WheelRow,
)

LINKED = CoverageRow("link", "target", ("app",), True, None, True)
LOADED = CoverageRow("load", "package", ("torch",), True, None, True)
UNREACHABLE = Finding(
    code="library-unreachable",
    severity="error",
    stage="link",
    message="app will not link: ld cannot find libcudart.so.13",
    evidence=(Evidence("needed by", "app -> kernels"), Evidence("located in", "/home/ada/cuda/lib (100%)")),
    searcher="GNU ld 2.40",
    search=(
        Place("-rpath", "2 directories", "not found"),
        Place("default directories", "/usr/lib", "only libcudart.so.12"),
    ),
    symptom="undefined reference to `cudaMemset@libcudart.so.13'",
    alternatives=("as root, run ldconfig",),
)
# Each with the outcome that every format has to show.
REPORTS = {
    "healthy": (
        "passed",
        Report(
            "this machine",
            checked=("link",),
            skipped=(Skipped("install", "install rules were not read"),),
            findings=(Finding("driver-absent", "note", "run", "there is no NVIDIA driver here"),),
            toolkits=(ToolkitRow("/opt/cuda/bin/nvcc", "/opt/cuda", "13.0", "PATH", True),),
            libraries=(
                LibraryRow("libcudart.so.13", "/opt/cuda/lib/libcudart.so.13", "13.0.96", "ld.so.cache"),
            ),
            packages=(
                PackageRow("torch", "2.14.1", "13.0", "fine", None),
                PackageRow("cuda-core", "1.3.1", None, "skipped", "it opens libraries by name"),
            ),
            wheels=(WheelRow("k.whl", 13, "580.65.06", ("sm_86",), ("sm_90",)),),
            coverage=(
                LINKED,
                CoverageRow("install", "build", (), False, "install rules were not read", False),
            ),
        ),
    ),
    "stopped": (
        "failed",
        Report(
            "this build",
            failed=True,
            checked=("link",),
            findings=(UNREACHABLE,),
            fix=Fix("embed the directory", ("link", "load"), "export A=b\ncmake -B build", {"A": "b"}),
            coverage=(LINKED,),
        ),
    ),
    "partly checked": (
        "not checked",
        Report(
            "this build",
            checked=("link",),
            skipped=(Skipped("compile", "a.cu, b.cu: hidden"), Skipped("run", "target-arch: none is named")),
            coverage=(
                CoverageRow("compile", "file", ("a.cu", "b.cu"), False, "hidden", True),
                LINKED,
                CoverageRow("run", "setting", ("target-arch",), False, "none is named", True),
            ),
        ),
    ),
    "nothing checked": ("not checked", Report("lib")),
    "a note predicts a failure": (
        "passed",
        Report(
            "this build",
            checked=("link",),
            findings=(
                Finding(
                    "library-unreachable", "note", "install", "app will not start", predicts_failure=True
                ),
            ),
            coverage=(LINKED,),
        ),
    ),
    "an import fails unforeseen": (
        "failed",
        Report(
            "python",
            failed=True,
            checked=("load",),
            confirmations=(Confirmation("import torch", True, False, None, False, "RuntimeError: no"),),
            coverage=(LOADED,),
        ),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_snapshot(name):
    chosen = {"stopped": REPORTS["stopped"]} if name == "json" else REPORTS
    reports = {title: replace(report, _command="cudaguard") for title, (_, report) in chosen.items()}
    text = "".join(f"==== {title}\n{FORMATS[name](report)}\n" for title, report in reports.items())
    path = Path(__file__).with_name("snapshots") / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text)
    assert text == path.read_text()


@pytest.mark.parametrize("title", REPORTS)
def test_every_format_shows_the_one_outcome(title):
    outcome, report = REPORTS[title]
    shown = {name: render(report) for name, render in FORMATS.items()}
    assert valid_report(shown["json"])["outcome"] == report.outcome == outcome
    assert shown["markdown"].startswith(f"### cudaguard: {outcome}")
    assert ("cudaguard passed" in shown["github"]) == (outcome == "passed")
    assert ("::error" in shown["github"]) == (outcome == "failed")
    assert ("no problems found" in json.dumps(shown)) == (title == "healthy")


def test_errors_come_first_and_the_fix_last():
    stopped, healthy = REPORTS["stopped"][1], REPORTS["healthy"][1]
    report = replace(healthy, findings=(*healthy.findings, UNREACHABLE), fix=stopped.fix)
    shown = FORMATS["text"](report)
    assert shown.startswith("error[library-unreachable]") and shown.endswith("\n  cmake -B build")
    assert all(part in shown for part in ("note[driver-absent]", "skipped install", "/opt/cuda/bin/nvcc"))


@pytest.mark.parametrize(
    ("command", "notes"),
    [
        ("cmake -B build '-UCUDA_*_LIBRARY' -UCMAKE_AR", ["-U removes"]),
        ("cmake -B build -DFLAGS=-Wl,--push-state,--as-needed,/a.so,--pop-state", ["--push-state and"]),
        ("cmake -B my-UCUDA -DFLAGS=-Wl,-rpath,/lib", []),
    ],
)
def test_an_unusual_option_is_explained_above_the_fix(command, notes):
    shown = FORMATS["text"](Report("x", findings=(UNREACHABLE,), fix=Fix("do it", ("link",), command)))
    assert re.findall(r"(?m)^note: in the fix below, (\S+ \S+)", shown) == notes
    assert shown.endswith(f"fix (checked for link): do it\n  {command}")


def test_a_notebook_shows_markdown_with_paths_that_can_be_pasted():
    report = diagnose(io.BytesIO(b"nvcc fatal : Unsupported gpu architecture 'compute_61'"))
    assert report.findings and report._repr_markdown_() == FORMATS["markdown"](report)
    assert "/home/ada/cuda" in for_notebook(REPORTS["stopped"][1])


def test_an_error_under_the_mode_warn_has_not_passed():
    assert Report("x", checked=("link",), findings=(UNREACHABLE,)).outcome == "failed"


@pytest.mark.parametrize("kind", [each for each in vars(rows).values() if is_dataclass(each)])
def test_a_row_cannot_be_changed(kind):
    row = kind(*[None] * len(fields(kind)))
    with pytest.raises(FrozenInstanceError):
        setattr(row, fields(kind)[0].name, 1)
