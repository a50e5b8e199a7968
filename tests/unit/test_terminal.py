"""Color and progress, on a real pseudo-terminal."""

import re

import pytest
from support.parts import CUDAGUARD
from support.terminal import as_displayed, on_terminal

from cudaguard_build import __version__

LOG = "CUDA error: no kernel image is available for execution on the device"
COLOR = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def log(world):
    world.path("build.log").write_text(LOG)
    return world.start(*CUDAGUARD, "diagnose", "build.log").stdout


def diagnose(world, *arguments, env=None, **options):
    env = world.environment({"TERM": "xterm", **(env or {})})
    return on_terminal([*CUDAGUARD, "diagnose", *arguments], env=env, cwd=world.root, **options)


def test_color_changes_nothing_but_the_color(world, log):
    output = diagnose(world, "build.log")[1]
    assert log.startswith("error[") and "\x1b[1;31merror[" in output
    assert as_displayed(COLOR.sub("", output)) == log


@pytest.mark.parametrize(
    ("flags", "env"), [((), {"NO_COLOR": "1"}), ((), {"TERM": "dumb"}), (("--format=json",), {})]
)
def test_no_color(world, log, flags, env):
    status, output = diagnose(world, "build.log", *flags, env=env)
    assert status == 1 and "error" in output and "\x1b" not in output


def test_a_slow_step_shows_progress_and_then_erases_it(world, log):
    status, output = diagnose(world, "-", env={"NO_COLOR": "1"}, answer=("reading the log...", LOG))
    assert (status, as_displayed(output)) == (1, log)


def test_version(world):
    done = world.start(*CUDAGUARD, "--version")
    assert (done.returncode, done.stdout) == (0, f"cudaguard {__version__}\n")
    assert re.fullmatch(r"\d+\.\d+\.\d+", __version__)
