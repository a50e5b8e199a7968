"""Every command that the advice for a log can print is run in a real shell, and its effect is checked."""

import io
import os
import re
import subprocess
from functools import cache

import pytest
from packaging.requirements import Requirement
from support.log_examples import EXAMPLES
from support.world import script

from cudaguard_build import edits
from cudaguard_build.architectures import as_torch_list
from cudaguard_build.arguments import build_parser
from cudaguard_build.logs.advice import lines_to_paste, planned
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.deductions import facts_of
from cudaguard_build.logs.explain import candidates
from cudaguard_build.logs.signatures import SIGNATURES

SITE = "/srv/a&b!c/lib/python3.12/site-packages"
SURROUNDINGS = (
    "",
    "cmake -- The CUDA compiler identification is NVIDIA 12.4.131 identification is GNU 14.2",
    f"{SITE}/torch/utils/cpp_extension.py torch 2.6.0+cu124 NVIDIA GeForce RTX 3090",
    f"uv pip install {SITE}/jax/x.py tensorflow onnxruntime flashinfer NVIDIA GeForce RTX 5090",
    "tensorflow -I/opt/cuda-13.0/include",
    "torch Driver Version: 535.54.03 CUDA Version: 12.2 nvcc-version /cuda-12.4 Tesla V100",
    "conda llama-cpp-python wsl torch/include",
    "podman",
    f"{SITE}/flash_attn_2_cuda.so: undefined symbol: _ZN3c105ErrorC2E",
    "wsl /opt/cuda-13.0/include/x.h -- Found CUDAToolkit: cmake",
)
ON_WINDOWS = (
    "C:\\Users\\a> python torch llama-cpp-python onnxruntime",
    "PS C:\\a> uv pip install torch x.dll",
)


@cache
def advice(surroundings):
    """Return each cause that can be printed, with its steps, its lines and the facts."""
    found = []
    for kind, line in ((kind, line) for kind, lines in EXAMPLES.items() for line in lines):
        clues = find_clues(io.BytesIO(f"{surroundings}\n{line}".encode()))
        facts = facts_of(clues, [each for each in clues if each.kind == kind])
        for cause in candidates(SIGNATURES[kind], facts):
            if steps := planned(cause, facts):
                found.append((cause, steps, tuple(lines_to_paste(steps, facts)), facts))
    return found


def test_each_cause_with_steps_is_covered_here():
    printed = {each[0].steps for x in (*SURROUNDINGS, *ON_WINDOWS) for each in advice(x) if each[2]}
    causes = (cause for each in SIGNATURES.values() for cause in each.causes if cause.steps)
    assert [each.what for each in causes if each.steps not in printed] == []


def paste(lines, home, variables):
    """Return the variables afterwards and the calls. The programs that install only record their call."""
    lines = [re.sub(r"^.*?(?= install-toolkit )", "cudaguard", each) for each in lines]
    env = {"HOME": str(home), "CONDA_PREFIX": "/conda", "PATH": f"{home}/bin:/usr/bin:/bin", **variables}
    done = subprocess.run(
        ["sh", "-ec", "\n".join([*lines, "env -0"])], env=env, cwd=home, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    after = dict(each.split("=", 1) for each in done.stdout.split("\0") if each)
    return env, after, [each.split("\0")[:-1] for each in done.stderr.splitlines()]


def check_variables(steps, env, after, facts):
    def expanded(text):
        return re.sub("\0(\\w+)\0", lambda match: env.get(match[1], ""), text)

    for step in steps:
        match step:
            case edits.PrependPathEntry():
                entries = after[step.variable].split(":")
                old = env[step.variable].split(":") if step.variable in env else []
                assert expanded(step.entry) in entries and all(entries)
                assert entries[len(entries) - len(old) :] == old
            case edits.SetVariable():
                assert after.get(step.variable) == (step.value and expanded(step.value))
            case edits.UseCompiler():
                assert after["PATH"].startswith(expanded(f"{step.root}/bin:"))
                assert "cmake" not in facts or after["CUDACXX"] == expanded(step.nvcc)
            case edits.UseHostCompiler():
                name = "CUDAHOSTCXX" if "cmake" in facts else "CXX" if "CXX" in after else "NVCC_APPEND_FLAGS"
                assert after[name].endswith(expanded(step.path)), after[name]
            case edits.SetArchitectures():
                assert after["TORCH_CUDA_ARCH_LIST"] == as_torch_list(step.architectures)
            case _:
                assert isinstance(step, tuple | edits.ChangePackage | edits.InstallToolkit), step


def check_calls(steps, calls, home):
    for step in steps:
        if isinstance(step, edits.ChangePackage):
            verb, word = ("install", step.requirement) if step.version else ("uninstall", step.name)
            assert Requirement(word) and any(verb in each and word in each for each in calls), calls
        elif isinstance(step, edits.InstallToolkit):
            parsed = build_parser().parse_args(calls[0][1:])
            assert step.root.replace("\0HOME\0", str(home)) in vars(parsed).values()
        elif isinstance(step, tuple):
            assert any(each == list(step[-len(each) :]) for each in calls), calls


@pytest.mark.parametrize("surroundings", SURROUNDINGS)
def test_the_commands_have_their_effect_in_sh(tmp_path, surroundings):
    home = tmp_path / "my home"
    for name in "cudaguard", "python", "pip", "uv", "sudo":
        script(home / "bin" / name, f"printf '%s\\0' {name} \"$@\" >&2; echo >&2")
    distinct = {
        lines: (steps, facts) for _, steps, lines, facts in advice(surroundings) if "windows" not in facts
    }
    names = (
        "LD_LIBRARY_PATH",
        "LIBRARY_PATH",
        "CPATH",
        "XLA_FLAGS",
        "NVCC_APPEND_FLAGS",
        "CUDA_VISIBLE_DEVICES",
    )
    for lines, (steps, facts) in distinct.items():
        assert lines, steps
        for variables in {}, dict.fromkeys(names, "/mine"):
            env, after, calls = paste(lines, home, variables)
            check_variables(steps, env, after, facts)
            check_calls(steps, calls, home)
    assert os.listdir(home) == ["bin"]


@pytest.mark.parametrize("surroundings", ON_WINDOWS)
def test_windows_gets_its_own_syntax(surroundings):
    assignment = r"\$env:\w+ = ('[^']*'|\$null)" if surroundings.startswith("PS") else r'set "\w+=[^"%]*"'
    for line in {line for _, _, lines, facts in advice(surroundings) for line in lines if "windows" in facts}:
        assert re.fullmatch(rf"{assignment}|(python -m |uv )?pip (un)?install [^$]*", line), line
