"""Which interpreter a bare probe checks."""

import json
import sys
from pathlib import Path

import pytest
from support import parts
from support.sandbox import findings
from support.venv import Venv
from support.world import script

from cudaguard_build import __file__ as own_init

SHADOWED = ("error", "library-shadowed", "load")


@pytest.fixture
def broken(venv):
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    return venv


def is_checked(venv, report):
    return SHADOWED in findings(report) and str(venv.site) in json.dumps(report)


@pytest.fixture
def wheel(tmp_path):
    parts.call(parts.UV, "build", "--wheel", "--out-dir", tmp_path / "dist", parts.CHECKOUT)
    return next(tmp_path.glob("dist/*.whl"))


def test_the_python_on_path(broken, sandbox):
    sandbox.put_first("PATH", broken.python.parent)
    assert "undefined symbol" in sandbox.run("python", "-c", "import torch").stderr
    report = sandbox.probe()
    assert is_checked(broken, report)
    sandbox.paste(report["fix"])
    sandbox.ok("python", "-c", "import torch")


@pytest.mark.parametrize("prefix", ["active", ".venv"])
def test_the_activated_environment_and_the_projects_come_first(broken, sandbox, prefix):
    other = Venv(sandbox, prefix)
    sandbox.put_first("PATH", broken.python.parent)
    sandbox.env |= {"VIRTUAL_ENV": str(other.python.parents[1])} if prefix == "active" else {}
    report = sandbox.probe()
    assert not is_checked(broken, report) and str(other.python) in report["subject"]


@pytest.mark.parametrize("complaint", ["pyenv: python: command not found", "Unknown option: -I"])
def test_python3_where_python_is_unusable(broken, sandbox, complaint):
    script(sandbox.home / "shims/python", f"echo '{complaint}' >&2; exit 127")
    script(sandbox.home / "shims/python3", f'exec {broken.python} "$@"')
    sandbox.put_first("PATH", sandbox.home / "shims")
    assert is_checked(broken, sandbox.probe())


def test_a_broken_python_on_path_is_not_a_pass(sandbox):
    for name in "python", "python3":
        script(sandbox.home / "shims" / name, "echo 'pyenv: version 3.9 is not installed' >&2; exit 1")
    sandbox.put_first("PATH", sandbox.home / "shims")
    report = sandbox.probe()
    assert ("warning", "not-checked", "load") in findings(report) and "3.9 is not" in json.dumps(report)


@pytest.mark.parametrize("way", ["tool run --from", "run --no-project --with"])
def test_uvs_temporary_environment_is_passed_over(broken, sandbox, wheel, way):
    sandbox.put_first("PATH", broken.python.parent)
    done = sandbox.run(parts.UV, *way.split(), wheel, "cudaguard", "probe", "--format", "json")
    assert is_checked(broken, json.loads(done.stdout))


def test_a_notebook_checks_its_kernel_and_not_its_server(broken, sandbox):
    broken.install_whole("ipykernel", "packaging", "pyelftools")
    broken.write("cudaguard.pth", str(Path(own_init).parents[1]))
    sandbox.env |= {"VIRTUAL_ENV": sys.prefix, "HOME": str(sandbox.home)}
    cell = "import cudaguard_build, json; print(json.dumps(cudaguard_build.probe().to_dict()))"
    client = (
        "from jupyter_client.manager import run_kernel\n"
        f"with run_kernel() as kernel: kernel.execute_interactive({cell!r}, timeout=120)"
    )
    assert is_checked(broken, json.loads(sandbox.ok(broken.python, "-c", client).stdout))
    assert not is_checked(broken, json.loads(sandbox.ok(broken.python, "-c", cell).stdout))
