"""--verbose shows the tools, the steps and the traceback of a bug, on stderr."""

import re
import shutil
import sys

import pytest
from support.parts import CHECKOUT
from support.sandbox import valid_report

A_BUG = 'CODE, EXPLANATION = "bug", "A bug."\n\ndef find(simulation):\n    return 1 / 0\n'


@pytest.fixture
def buggy(tmp_path):
    """A checkout with a check that crashes."""
    for part in "cmake", "src":
        shutil.copytree(CHECKOUT / part, tmp_path / "guard" / part)
    (tmp_path / "guard/src/cudaguard_build/checks/bug.py").write_text(A_BUG)
    return tmp_path / "guard"


@pytest.mark.parametrize(("flags", "env"), [(["--verbose"], {}), ([], {"CUDAGUARD_VERBOSE": "1"})])
def test_each_tool_and_step_is_shown_beside_the_same_report(sandbox, toolkit, flags, env):
    sandbox.put_first("PATH", toolkit / "bin")
    quiet = sandbox.cudaguard("probe", "--format=json")
    done = sandbox.cudaguard("probe", "--format=json", *flags, env=env)
    assert (quiet.stderr, valid_report(done.stdout)) == ("", valid_report(quiet.stdout))
    for step in f"run {toolkit}/bin/nvcc --dryrun", "simulating", "running the checks", "searching for a fix":
        assert re.search(rf"(?m)^cudaguard: +\d+\.\d+ s  {re.escape(step)}", done.stderr), done.stderr


def test_the_traceback_of_a_bug_in_a_command(world, buggy):
    command = sys.executable, "-m", "cudaguard_build", "probe", "/bin/sh"
    quiet = world.start(*command, PYTHONPATH=f"{buggy}/src")
    assert (quiet.returncode, quiet.stderr.count("\n")) == (3, 1) and "CUDAGUARD_VERBOSE" in quiet.stderr
    done = world.start(*command, "--verbose", PYTHONPATH=f"{buggy}/src")
    assert done.returncode == 3 and 'bug.py", line 4, in find' in done.stderr


def test_the_traceback_of_a_bug_at_configure(healthy, buggy):
    quiet = healthy.configure(f"-DCMAKE_PROJECT_INCLUDE_BEFORE={buggy}/cmake/CudaGuard.cmake", guard=False)
    assert (
        quiet.returncode == 0
        and "internal error in cudaguard" in quiet.stderr
        and "Traceback" not in quiet.stderr
    )
    done = healthy.reconfigure("-DCUDAGUARD_VERBOSE=ON")
    assert done.returncode == 0 and 'bug.py", line 4, in find' in done.stderr and "--dryrun" in done.stderr
