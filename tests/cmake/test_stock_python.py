"""A checkout works with the Python of a stock system: too old by default, or without tomli."""

import sys

import pytest
from support import parts


@pytest.fixture
def python_on_path(project):
    """Return a function that leaves these interpreters on PATH, and hides the system's behind them."""
    sandbox = project.sandbox
    del sandbox.env["CUDAGUARD_PYTHON"]
    sandbox.env["CUDAGUARD_TRIAL"] = "never"
    sandbox.after_each_run = lambda done: None
    directory = sandbox.home / "bin"
    directory.mkdir()
    sandbox.put_first("PATH", directory)

    def install(default, **others):
        names = {"python": default, "python3": default, **{f"python3.{n}": "/absent" for n in range(10, 20)}}
        for name, target in (names | others).items():
            (directory / name).write_text(f'#!/bin/sh\nexec {target} "$@"\n')
            (directory / name).chmod(0o755)

    return install


def test_a_newer_python_beside_an_old_one(project, python_on_path):
    python_on_path(parts.conda_python("3.9"))
    assert "no usable Python 3.10 or later" in project.configure().stderr
    python_on_path(parts.conda_python("3.9"), **{"python3.11": sys.executable})
    assert "error[library-unreachable]" in project.stopped()


def test_settings_without_tomli(project, python_on_path):
    python_on_path(parts.conda_python())
    assert project.sandbox.run("python3", "-c", "import tomli").returncode
    (project.source / "pyproject.toml").write_text('[tool.cudaguard]\nmode = "WARN"\n')
    done = project.configure()
    assert done.returncode == 0 and "warning[library-unreachable]" in done.stderr

    (project.source / "pyproject.toml").write_text('[tool]\ncudaguard = { mode = "WARN" }\n')
    done = project.configure()
    assert done.returncode == 0 and "cannot read [tool.cudaguard]: the required package tomli" in done.stderr
