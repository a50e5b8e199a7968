"""A bare checkout guards a build with a Python that has nothing installed, and with no flag."""

import re
import shutil
import sys

import pytest
from support import parts
from support.parts import CHECKOUT, call
from support.sandbox import findings

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always"]
# The recipes of the manual itself, by a word that only one of them has.
RECIPES = re.findall(r"```cmake\n(.*?)```", (CHECKOUT / "docs/cmake.md").read_text(), re.DOTALL)


def commit(folder):
    for step in ["init", "-q"], ["add", "."], ["commit", "-qm", "test"]:
        call(*GIT, *step, cwd=folder)


@pytest.mark.parametrize("way", ["FetchContent", "third_party"])
def test_a_projects_users_need_no_flag(project, way):
    sandbox, home = project.sandbox, project.sandbox.home
    for part in "cmake", "src":
        shutil.copytree(CHECKOUT / part, home / "guard" / part, ignore=shutil.ignore_patterns("__pycache__"))
    commit(home / "guard")
    call(parts.UV, "venv", "--python", sys.executable, home / "bare")
    sandbox.put_first("PATH", home / "bare/bin")
    del sandbox.env["CUDAGUARD_PYTHON"]
    assert sandbox.run("python3", "-c", "import packaging").returncode

    recipe = next(each for each in RECIPES if way in each)
    if way == "third_party":
        commit(project.source)
        call(*GIT, "submodule", "add", home / "guard", "third_party/cudaguard-build", cwd=project.source)
    revision = call(*GIT, "rev-parse", "HEAD", cwd=home / "guard").strip()
    recipe = recipe.replace("<url>", str(home / "guard")).replace("<commit>", revision)
    project.replace("project(", f"{recipe}project(")
    said = project.configure(guard=False).stderr
    assert "error[library-unreachable]" in said
    assert "RUNPATH" in sandbox.ok("sh", "-c", re.search("more info: (.*)", said)[1]).stdout
    project.works_after_the_fix()
    assert (project.report["outcome"], findings(project.report)) == ("passed", [])


def test_a_fix_that_calls_the_guard_works_from_a_checkout(project):
    sandbox = project.sandbox
    call(parts.UV, "venv", "--python", sys.executable, sandbox.home / "bare")
    sandbox.env["CUDAGUARD_PYTHON"] = str(sandbox.home / "bare/bin/python")
    project.defines |= {
        "CMAKE_CUDA_COMPILER": parts.wheels13() / "bin/nvcc",
        "CUDAToolkit_ROOT": parts.wheels13(),
    }
    assert "link-toolkit" in project.stopped()
    sandbox.run("sh", "-c", project.report["fix"]["shell"])
    assert list(sandbox.home.glob("data/cudaguard/cuda-*/bin/nvcc"))


def test_a_step_that_needs_a_dependency_names_it(world):
    call(parts.UV, "venv", "--python", sys.executable, world.root / "bare")
    world.path("k-1.dist-info/METADATA").write_text("Name: k\nRequires-Dist: torch\n")
    world.library("k.so", "", "-Wl,--no-as-needed", world.library("libcudart.so.13"))
    call(sys.executable, "-m", "zipfile", "-c", "k.whl", "k.so", "k-1.dist-info", cwd=world.root)
    done = world.start(
        "bare/bin/python", "-m", "cudaguard_build", "probe", "k.whl", PYTHONPATH=f"{CHECKOUT}/src"
    )
    assert done.returncode == 2 and done.stderr.startswith("cudaguard: the required package packaging")
