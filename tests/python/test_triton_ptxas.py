"""The real Triton compiles a kernel for a GPU that is only named."""

import subprocess

import pytest
from support.sandbox import findings
from support.world import script

from cudaguard_build.machine.files import Disk
from cudaguard_build.platforms.local import local_machine
from cudaguard_build.python_env.environment import read_environment
from cudaguard_build.simulate.ptxas import TritonAssembler

KERNEL = """
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def kernel(pointer):
    tl.store(pointer, 1.0)

source = triton.compiler.ASTSource(kernel, {"pointer": "*fp32"})
assert triton.compile(source, target=GPUTarget("cuda", int(sys.argv[1]), 32)).asm["cubin"]
"""
WARNING = [("warning", "triton-ptxas", "run")]


def compile_for(venv, gpu):
    """Return what Triton prints if it fails, or None."""
    (venv.sandbox.home / "kernel.py").write_text(KERNEL)
    done = venv.sandbox.run(venv.python, "kernel.py", gpu, env={"TRITON_ALWAYS_COMPILE": "1"})
    return done.stdout + done.stderr if done.returncode else None


def probe(venv, gpu, *arguments):
    return venv.probe("--target-arch", gpu, *arguments)


@pytest.mark.parametrize("gpu", [103, 110, 121])
def test_a_newer_gpu_gets_the_ptxas_of_a_toolkit(venv, toolkit, gpu):
    venv.add_triton("3.5.1")
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    assert (findings(probe(venv, 120)), compile_for(venv, 120)) == ([], None)
    report = probe(venv, gpu)
    assert findings(report) == WARNING and report["findings"][0]["symptom"] in compile_for(venv, gpu)
    assert findings(probe(venv, gpu, "--expect-cuda")) == [("error", "triton-ptxas", "run")]
    venv.sandbox.paste(report["fix"])
    assert (findings(probe(venv, gpu)), compile_for(venv, gpu)) == ([], None)


def test_the_second_ptxas_has_its_own_variable(venv, toolkit):
    venv.add_triton("3.6.0")
    venv.sandbox.env |= {"CUDA_HOME": str(toolkit), "TRITON_PTXAS_PATH": str(toolkit / "bin/ptxas")}
    assert (findings(probe(venv, 121)), compile_for(venv, 121)) == ([], None)
    report = probe(venv, 110)
    assert findings(report) == WARNING and compile_for(venv, 110)
    assert list(report["fix"]["env"]) == ["TRITON_PTXAS_BLACKWELL_PATH"]
    venv.sandbox.paste(report["fix"])
    assert compile_for(venv, 110) is None


def test_an_older_triton_rejects_cuda_13(venv, toolkit):
    venv.add_triton("3.4.0")
    venv.sandbox.env |= {"CUDA_HOME": str(toolkit), "TRITON_PTXAS_PATH": str(toolkit / "bin/ptxas")}
    report = probe(venv, 86)
    assert findings(report) == WARNING and report["findings"][0]["symptom"] in compile_for(venv, 86)
    venv.sandbox.paste(report["fix"])
    assert (findings(probe(venv, 86)), compile_for(venv, 86)) == ([], None)
    report = probe(venv, 121)
    assert (findings(report), report["fix"]) == (WARNING, None) and compile_for(venv, 121)


def test_a_wrapper_script_is_skipped_and_not_run(venv):
    venv.add_triton("3.4.0")
    script(wrapper := venv.sandbox.home / "ptxas", "touch ran")
    venv.sandbox.env["TRITON_PTXAS_PATH"] = str(wrapper)
    report = probe(venv, 121)
    assert findings(report) == [] and "triton-ptxas" in [each["code"] for each in report["skipped"]]
    assert not (venv.sandbox.cwd / "ran").exists()


@pytest.mark.parametrize("release", ["3.3.1", "3.6.0"])
def test_reading_a_ptxas_agrees_with_running_it(venv, toolkit, release):
    venv.add_triton(release)
    machine = local_machine({"TRITON_PTXAS_PATH": str(toolkit / "bin/ptxas")})
    assembler = TritonAssembler(machine, read_environment(machine, str(venv.python)), Disk(machine))
    for ptxas in assembler.bundled(80), assembler.bundled(120), assembler.chosen(80):
        offered = subprocess.check_output([ptxas.path, "--help"], text=True)
        gpus = range(50, 130)
        assert [x for x in gpus if ptxas.knows(x)] == [x for x in gpus if f"'sm_{x}'" in offered]
