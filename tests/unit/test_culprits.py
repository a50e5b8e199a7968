"""The evidence about an include option that breaks a compile."""

import pytest
from support.machine import machine_of

from cudaguard_build.checks.helpers.culprits import trace
from cudaguard_build.inputs.code import Compile
from cudaguard_build.inputs.model import CheckInput
from cudaguard_build.machine.files import Disk
from cudaguard_build.machine.versions import RUNTIME_HEADER
from cudaguard_build.settings import Settings
from cudaguard_build.simulate.result import Simulation
from cudaguard_build.simulate.trial_result import CompileFailure, Culprit, Trial


def causes(option, directory):
    """Return the causes reported for an option of a command that runs in `directory`."""
    culprit = Culprit("include option", " ".join(option))
    command = Compile("app", "CUDA", (), "nvcc", tuple(option), str(directory), ())
    trial = Trial([CompileFailure(command, "main.cu", "error", culprit)])
    simulation = Simulation(CheckInput(machine_of({}, "/")), Disk(machine_of()), Settings(), trial=trial)
    return [each.text for each in trace(simulation, culprit, "app")[0]]


@pytest.mark.parametrize(
    "option",
    [
        ["-Ia/include"],
        ["-I", "a/include"],
        ["-isystem=a/include"],
        ["-Iwith space"],
        ["-isystem", "with space"],
        ["-Xcompiler=-Ia/include"],
        ["-Xcompiler", "-I", "-Xcompiler", "a/include"],
        ["-Iabsent,a/include"],
        ["-I{top}/a/include"],
    ],
    ids=" ".join,
)
def test_an_include_directory_is_resolved_where_the_command_runs(tmp_path, option):
    for name in "a/include", "with space":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / RUNTIME_HEADER).write_text("#define CUDART_VERSION 12040\n")
    words = [word.format(top=tmp_path) for word in option]
    assert causes(words, tmp_path) == ["that directory contains the CUDA 12.4 headers"]


def test_a_relative_directory_is_not_mistaken_for_an_absolute_one(tmp_path):
    (tmp_path / "stdlib.h").touch()
    assert causes([f"-I{tmp_path}"], tmp_path)
    assert not causes([f"-Ia{tmp_path}"], tmp_path)
