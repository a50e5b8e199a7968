"""The commands that install torch. torch_commands.py resolves each one that the planner can choose."""

import json
import sys
import zipfile

import pytest
from support import parts
from support.machine import machine_of
from support.sandbox import findings
from support.venv import Venv
from support.world import fake_driver, nvidia_smi

from cudaguard_build.fixes.for_installer import replace_cpu_torch
from cudaguard_build.python_env.environment import read_environment
from cudaguard_build.settings import Settings
from cudaguard_build.torch_family.planner import Target, companion, cuda_torches
from cudaguard_build.torch_family.releases import INDEX_ROOT, all_builds

LINUX, ARM, WINDOWS = "Linux x86_64", "Linux aarch64", "Windows x86_64"
UNUSED_GPU = [("warning", "cuda-absent", "run")]
PYTHON = "{}.{}".format(*sys.version_info)
PROJECT = f'[project]\nname = "app"\nversion = "0"\nrequires-python = "=={PYTHON}.*"\n'
UV_INDEX = """
[tool.uv.sources]
torch = [{{index = "pytorch", marker = "sys_platform == 'linux'"}}]
torchvision = {{index = "pytorch"}}
[[tool.uv.index]]
name = "pytorch"
url = "{}"
explicit = true
"""
POETRY_SOURCE = f"""
[tool.poetry.dependencies]
torch = {{source = "pytorch"}}
[[tool.poetry.source]]
name = "pytorch"
url = "{INDEX_ROOT}cu128"
priority = "explicit"
"""


def add_torch(venv, version, cuda=None):
    venv.write("torch/version.py", f"__version__ = '{version}'\ncuda = {cuda!r}\n")
    venv.write("torch/__init__.py")
    venv.extension("torch._C", "")
    venv.record("torch", version, "torch")


def add_gpu(sandbox, driver="580.65.06", capability="8.6"):
    sandbox.register(fake_driver(sandbox.home / "driver", driver))
    sandbox.put_first("PATH", nvidia_smi(sandbox.home / "bin", driver, capability).parent)


def arguments(report):
    """Return each command of the fix from after the interpreter."""
    return [" ".join(each[5:]) for each in report["fix"]["commands"]]


@pytest.mark.parametrize(
    ("target", "near", "expected"),
    [
        (Target(LINUX, "3.12"), "2.8.0+cpu", "2.8.0"),
        (Target(LINUX, "3.13", gpus=(61,)), "2.14.1", "2.14.1+cu126"),
        (Target(LINUX, "3.13", gpus=(61,)), "2.16.0", "2.7.1"),
        (Target(LINUX, "3.14", gpus=(61,)), "2.16.0", "2.14.1+cu126"),  # 2.7.1 has no wheel for it
        (Target(LINUX, "3.12", gpus=(120,), newest_major=12), "2.12.0", "2.10.0"),
        (Target(LINUX, "3.13t"), "2.13.0", "2.12.0"),
        (Target(LINUX, "3.12", glibc=(2, 17)), "2.8.0", "2.6.0"),
        (Target(LINUX, "3.12", supported_pythons=((3, 10),)), "2.16.0", "2.14.1"),
        (Target(LINUX, "3.12", indexes={"torch": "cu128"}), "2.14.1", "2.11.0+cu128"),
        (Target(ARM, "3.12"), "2.10.0", "2.10.0+cu128"),
        (Target(ARM, "3.12"), "2.11.0", "2.11.0"),
        (Target(ARM, "3.12", gpus=(87,)), "2.12.0", "2.12.0+cu132"),
        (Target(WINDOWS, "3.12"), "2.9.1", "2.9.1+cu128"),
        (Target(LINUX, "3.12", indexes={"torch": "cu131"}), "2.11.0", None),
        (Target(LINUX, "3.15", gpus=(61,)), "2.16.0", None),
    ],
)
def test_the_nearest_build_that_installs_and_runs(target, near, expected):
    assert next((each.exact_version for each in cuda_torches(target, near)), None) == expected


@pytest.mark.parametrize(
    ("torch", "name", "expected"),
    [
        ("2.0.0", "torchaudio", ("2.0.1", "")),
        ("2.14.1+cu126", "torchaudio", ("2.11.0", "cu126")),
        ("2.16.0", "torchaudio", ("2.11.1", "")),
        ("2.9.0", "xformers", ("0.0.33.post1", "")),
        ("2.9.0+cu130", "xformers", ("0.0.33", "")),
        ("2.9.1+cu130", "xformers", None),
    ],
)
def test_a_companion_is_for_the_same_cuda(torch, name, expected):
    build = next(x for x in all_builds() if (x.name, x.platform, x.exact_version) == ("torch", LINUX, torch))
    found = companion(Target(LINUX, "3.11"), name, build)
    assert (found and (found.version, found.index)) == expected


def test_a_cpu_torch_is_reported_only_beside_a_driver(venv):
    add_torch(venv, "2.8.0+cpu")
    venv.record("torchaudio", "2.8.0+cpu")
    assert findings(venv.probe()) == []
    add_gpu(venv.sandbox)
    report = venv.probe()
    assert (findings(report), report["failed"]) == (UNUSED_GPU, False)
    assert arguments(report) == ["torch===2.8.0", "--force-reinstall --no-deps torchaudio===2.8.0"]
    planned = venv.sandbox.ok(*report["fix"]["commands"][0], "--dry-run").stderr
    assert "- torch==2.8.0+cpu" in planned and "+ nvidia-cublas-cu12" in planned
    expected = venv.probe("--expect-cuda")
    assert findings(expected) == [("error", "cuda-absent", "run")] and expected["fix"] == report["fix"]
    assert findings(venv.probe("--runtime", "elsewhere")) == []
    venv.write("torch/version.py", "__version__ = '2.8.0+rocm6.4'\ncuda = None\n")
    assert findings(venv.probe()) == []


def test_an_old_driver_gets_the_same_release_from_an_index(venv):
    add_torch(venv, "2.14.1+cpu")
    venv.record("torchaudio", "2.11.1")
    add_gpu(venv.sandbox, "560.35.03")
    assert arguments(venv.probe()) == [
        f"--index-url {INDEX_ROOT}cu126 torch==2.14.1+cu126",
        f"--force-reinstall --no-deps --index-url {INDEX_ROOT}cu126 torchaudio==2.11.0",
    ]


def test_the_plan_for_a_command_that_needs_a_cuda_torch(venv):
    add_torch(venv, "2.8.0+cpu")
    machine, settings = machine_of(venv.sandbox.env), Settings(target_arch=(61,), target_driver="535")
    finding, plan = replace_cpu_torch(machine, settings, read_environment(machine, str(venv.python)), "so no")
    assert finding.message == "torch 2.8.0+cpu was built without CUDA, so no"
    assert [each[-1] for each in plan.commands] == ["torch==2.8.0+cu126"]


def test_a_release_that_is_newer_than_the_data(venv):
    add_torch(venv, "2.99.0+cpu")
    assert "torch 2.99.0+cpu is newer than cudaguard's list" in json.dumps(venv.probe("--expect-cuda"))


def local_index(directory, *releases):
    """Return the URL of an index with an empty wheel for each name and version."""
    for name, version in releases:
        (directory / name).mkdir(parents=True, exist_ok=True)
        file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
        cuda = "12.8" if "+cu" in version else None
        contents = {
            f"{name}/version.py": f"__version__ = '{version}'\ncuda = {cuda!r}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        contents[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*contents, f"{info}/RECORD"))
        with zipfile.ZipFile(directory / name / file, "w") as wheel:
            for path, text in contents.items():
                wheel.writestr(path, text)
        with (directory / name / "index.html").open("a") as page:
            page.write(f'<a href="{file}">{file}</a>\n')
    return directory.as_uri()


def test_a_uv_project_gets_a_release_that_its_index_has(sandbox):
    releases = ("torch", "2.11.0+cu128"), ("torchvision", "0.26.0+cu128")
    index = local_index(sandbox.home / "whl/cu128", *releases)
    manifest = f'{PROJECT}dependencies = ["torch", "torchvision"]\n{UV_INDEX.format(index)}'
    (sandbox.home / "pyproject.toml").write_text(manifest)
    (sandbox.home / "uv.lock").write_text(f'version = 1\nrequires-python = "=={PYTHON}.*"\n')
    venv = Venv(sandbox, ".venv")
    add_torch(venv, "2.14.1+cpu")
    venv.record("torchvision", "0.29.1+cpu")
    fix = venv.probe("--expect-cuda")["fix"]
    assert fix["shell"] == "uv add torch==2.11.0 torchvision==0.26.0"
    sandbox.paste(fix)
    assert "2.11.0+cu128" in parts.call(parts.UV, "pip", "list", "--python", venv.python)


def test_a_cpu_torch_that_pip_put_into_a_project_gives_way_to_the_locked_one(sandbox):
    index = local_index(sandbox.home / "simple", ("torch", "2.8.0"))
    manifest = f'{PROJECT}dependencies = ["torch"]\n[[tool.uv.index]]\nurl = "{index}"\n'
    (sandbox.home / "pyproject.toml").write_text(manifest)
    venv = Venv(sandbox, ".venv")
    sandbox.ok("uv", "lock")
    add_torch(venv, "2.8.0+cpu")
    sandbox.paste(venv.probe("--expect-cuda")["fix"])
    assert [each.name for each in venv.site.glob("torch-*")] == ["torch-2.8.0.dist-info"]


def test_poetry_cannot_add_from_two_sources(sandbox):
    (sandbox.home / "pyproject.toml").write_text(PROJECT + POETRY_SOURCE)
    (sandbox.home / "poetry.lock").touch()
    venv = Venv(sandbox, ".venv")
    add_torch(venv, "2.8.0+cpu")
    venv.record("torchvision", "0.23.0")
    report = venv.probe("--expect-cuda")
    assert (
        not report["fix"] and "torch==2.8.0 torchvision==0.23.0" in report["findings"][0]["alternatives"][0]
    )


@pytest.mark.parametrize(
    ("lock", "settings", "expected"),
    [
        ("uv.lock", "", "uv add torch==2.14.1"),
        ("uv.lock", f'[[tool.uv.index]]\nurl = "{INDEX_ROOT}cu128"', "uv add torch==2.11.0"),
        ("uv.lock", '[[tool.uv.index]]\nurl = "https://example.org/simple"', "uv add torch==2.14.1"),
        ("poetry.lock", POETRY_SOURCE, "poetry add --source pytorch torch==2.11.0"),
        ("uv.lock", UV_INDEX.format(f"{INDEX_ROOT}cpu"), None),
        ("uv.lock", UV_INDEX.format(f"{INDEX_ROOT}nightly/cu128"), None),
        ("uv.lock", '[tool.uv.sources]\ntorch = {path = "../pytorch"}', None),
    ],
    ids=["none", "general", "mirror", "poetry", "cpu", "nightly", "path"],
)
def test_a_projects_index_is_never_bypassed(sandbox, lock, settings, expected):
    (sandbox.home / "pyproject.toml").write_text(PROJECT + settings)
    (sandbox.home / lock).touch()
    venv = Venv(sandbox, ".venv")
    add_torch(venv, "2.14.1+cpu")
    report = venv.probe("--expect-cuda")
    assert (report["fix"] and report["fix"]["shell"]) == expected
    by_hand = [f"edit {sandbox.home}/pyproject.toml to take torch==2.14.1 from PyPI"]
    assert report["findings"][0]["alternatives"] == ([] if expected else by_hand)
