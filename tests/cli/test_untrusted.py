"""A log or a checkout cannot make the guard run a program, and a log's text stays text."""

import shlex

import pytest
from support.world import World, script

SITE = ".venv/lib/python3.11/site-packages"
LOG = f"""File "{SITE}/torch/utils/cpp_extension.py", line 416, in _check_cuda_version
RuntimeError: The detected CUDA version (13.0) mismatches the version that was used to compile
PyTorch (12.4). Please make sure to use the same CUDA versions.
"""


def plant(sandbox, path):
    script(sandbox.home / path, f"touch {sandbox.home}/ran")
    return sandbox.home / "ran"


@pytest.fixture
def ran(sandbox, toolkit):
    """A checkout has an environment that is not activated, with an nvcc that would fit its torch."""
    world = World(sandbox.home)
    for name, text in {
        ".venv/pyvenv.cfg": "home = /usr/bin\n",
        ".venv/bin/python3.11": "",
        f"{SITE}/torch/__init__.py": "",
        f"{SITE}/torch/version.py": "__version__ = '2.5.1+cu124'\ncuda = '12.4'\n",
        f"{SITE}/torch-2.5.1.dist-info/METADATA": "Name: torch\nVersion: 2.5.1\n",
        f"{SITE}/nvidia/cu12/include/cuda_runtime.h": "",
        f"{SITE}/nvidia/cu12/include/cuda_runtime_api.h": "#define CUDART_VERSION  12040\n",
        "build.log": LOG,
    }.items():
        world.path(name).write_text(text)
    sandbox.env |= {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": "8.6"}
    return plant(sandbox, f"{SITE}/nvidia/cu12/bin/nvcc")


@pytest.mark.parametrize(
    "command", ["diagnose build.log", "probe --torch-extension", "run -- sh -c 'cat build.log; false'"]
)
def test_the_nvcc_of_an_environment_that_is_not_activated(sandbox, ran, command):
    done = sandbox.cudaguard(*shlex.split(command))
    assert done.returncode == 1 and not ran.exists()
    assert "install-toolkit" in done.stdout + done.stderr and "nvidia/cu12" not in done.stdout + done.stderr


def test_an_nvcc_that_the_output_of_a_command_only_quotes(sandbox):
    ran = plant(sandbox, "theirs/bin/nvcc")
    log = f"{sandbox.home}/theirs/bin/nvcc k.cu\nnvcc fatal   : Unsupported gpu architecture 'sm_61'"
    done = sandbox.cudaguard("run", "--", "sh", "-c", 'echo "$0"; false', log)
    assert "arch-unsupported" in done.stderr and not ran.exists()


@pytest.mark.parametrize("entry", ["", ".", "bin"])
def test_a_relative_entry_of_the_path(sandbox, toolkit, entry):
    for name in "nvidia-smi", "nvcc", "cmake", "gcc", "g++", "c++", "ld", "as":
        ran = plant(sandbox, f"{entry or '.'}/{name}")
    sandbox.env["PATH"] = f"{entry}:{toolkit}/bin:{sandbox.env['PATH']}"
    assert "link" in sandbox.probe()["checked"] and not ran.exists()


@pytest.mark.parametrize(("name", "is_usable"), [("a&id!\\b", True), ("$HOME;id", False)])
def test_a_path_from_a_log_stays_text_in_a_command(sandbox, name, is_usable):
    """The loader itself would expand or split the second path, so no command has it."""
    site = f"/home/x/{name}/site-packages"
    (sandbox.home / "log").write_text(
        f'File "{site}/ctranslate2/x.py"\nUnable to load any of {{libcudnn_ops.so.9.1, libcudnn_ops.so}}\n'
    )
    said = sandbox.cudaguard("diagnose", "log").stdout
    lines = [each for each in said.splitlines() if each.lstrip().startswith("export ")]
    shown = sandbox.run("sh", "-c", "\n".join([*lines, "printenv LD_LIBRARY_PATH"])).stdout
    assert shown == (f"{site}/nvidia/cudnn/lib\n" if is_usable else "") and (site in said) == is_usable
