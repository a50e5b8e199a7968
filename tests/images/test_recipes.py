"""Builds the Dockerfiles of docs/shipping.md with buildah, and starts the images with the real loader.

No registry is used. Stand-ins are tagged with the names of NVIDIA's images: the `devel` one mounts the host's
compiler and the cached toolkit read-only, and the `runtime` one has glibc, libstdc++ and cudart.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import images, parts
from support.world import script

SECTION = (parts.CHECKOUT / "docs/shipping.md").read_text().partition("\n## Docker\n")[2].split("\n## ")[0]
BUILD_STAGE, CHECK_STAGE = re.findall(r"```dockerfile\n(.*?)```", SECTION, re.DOTALL)
[CHECK_COMMAND] = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)
DEVEL, RUNTIME = re.findall(r"^FROM (\S+)", BUILD_STAGE, re.MULTILINE)
OF_THE_HOST = "/usr/bin /usr/include /usr/lib /usr/lib64 /usr/libexec /usr/sbin /usr/share /etc/alternatives"
NVIDIA_ENV = """
ENV PATH=/usr/local/cuda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
ENV LD_LIBRARY_PATH=/usr/local/cuda/lib64 CUDA_VERSION=13.0.2 NVIDIA_REQUIRE_CUDA="cuda>=13.0"
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
"""
PROJECT = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.22)
project(server CXX CUDA)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
add_library(engine SHARED engine.cu)
add_executable(server server.cpp)
target_link_libraries(server engine)
""",
    "engine.cu": """
__global__ void kernel() {}
int version() { int found = 0; cudaRuntimeGetVersion(&found); return found; }
""",
    "server.cpp": """
#include <cstdio>
int version();
int main() { std::printf("started with CUDA %d\\n", version()); }
""",
}


class Recipes:
    def __init__(self, directory, toolkit):
        self.directory, self.buildah = directory, images.Buildah(directory)
        self.python, self.wheels = parts.conda_python(), directory / "wheels"
        parts.call(self.python, "-m", "pip", "wheel", "--wheel-dir", self.wheels, parts.CHECKOUT)
        shared = self.python.parents[1], parts.cmake().parent, parts.wheels13(), toolkit, self.wheels
        self.mounts = [f"-v{x}:{x}:ro" for x in (*OF_THE_HOST.split(), *shared) if Path(x).is_dir()]
        self._devel_image(toolkit)
        self._runtime_image()

    def _devel_image(self, toolkit):
        root = self.directory / "devel/root"
        for name in "etc", "opt", "tmp", "root", "usr/local/bin":
            (root / name).mkdir(parents=True)
        for name in "bin", "lib", "lib64", "sbin":
            (root / name).symlink_to(f"usr/{name}")
        (root / "usr/local/cuda").symlink_to(toolkit)
        (root / "etc/ld.so.conf").write_text("/usr/local/cuda/lib64\n")
        packages = {"python3-venv": self.python.with_name("python3"), "cmake": parts.cmake() / "cmake"}
        cases = "".join(f"{name}) ln -s {path} /usr/local/bin;; " for name, path in packages.items())
        script(root / "usr/local/bin/apt-get", f'for word; do case "$word" in {cases}esac; done')
        offline = f"ENV PIP_NO_INDEX=1 PIP_FIND_LINKS={self.wheels}"
        self._tag(root, DEVEL, f"{offline}\nRUN ldconfig", *self.mounts)

    def _runtime_image(self):
        root = images.base_system(self.directory / "runtime/root")
        for name in "libstdc++.so.6", "libgcc_s.so.1":
            shutil.copy(f"/{images.LIBRARY_DIR}/{name}", root / images.LIBRARY_DIR)
        (libraries := root / "usr/local/cuda-13.0/lib64").mkdir(parents=True)
        shutil.copy(parts.wheels13() / "lib/libcudart.so.13", libraries)
        (root / "usr/local/cuda").symlink_to("/usr/local/cuda-13.0")
        self._tag(root, RUNTIME, "")

    def _tag(self, root, name, more, *options):
        dockerfile = f"FROM scratch\nCOPY root /{NVIDIA_ENV}{more}\n"
        self.buildah.build(root.parent, dockerfile, f"docker.io/{name}", *options)

    def build(self, dockerfile, name, more_cmake=""):
        """Build the project, and return the finished process, whether or not it has succeeded."""
        (context := self.directory / "context").mkdir(exist_ok=True)
        for file, text in PROJECT.items():
            (context / file).write_text(text + (more_cmake if file == "CMakeLists.txt" else ""))
        [wheel] = self.wheels.glob("cudaguard_build-*.whl")
        (context / "Dockerfile").write_text(dockerfile.replace("@ URL", f"@ {wheel.as_uri()}"))
        store = self.directory / "store"
        command = ["buildah", "--root", store, "--runroot", store / "run", "--storage-driver", "vfs", "bud"]
        command += ["--layers=false", "--pull-never", "--isolation", "chroot", *self.mounts, "-t", name]
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run([*command, context], text=True, **merged)

    def check_final_image(self, name):
        """Run the documented pipeline, with a `docker` that saves this image."""
        tools = self.directory / "tools"
        script(tools / "docker", f'[ "$1" = save ] && exec cat {self.buildah.save(name=name)}')
        checkout = parts.CHECKOUT / "src/cudaguard_build"
        script(tools / "cudaguard", f'exec {shlex.join([parts.CUDAGUARD[0], str(checkout)])} "$@"')
        env = {"PATH": f"{tools}:{os.environ['PATH']}"}
        command = ["bash", "-o", "pipefail", "-c", CHECK_COMMAND]
        return subprocess.run(command, env=env, cwd=tools, capture_output=True, text=True)


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, toolkit):
    recipes = Recipes(tmp_path_factory.mktemp("recipes"), toolkit)
    yield recipes
    recipes.buildah("rmi", "--all", "--force")


def last_step(done):
    """Return the output of the step that has stopped a build."""
    assert done.returncode, done.stdout
    return re.split(r"STEP \d+/\d+: ", done.stdout)[-1]


def test_a_healthy_project_passes_every_check_and_starts(recipes):
    done = recipes.build(BUILD_STAGE + CHECK_STAGE, "healthy")
    assert done.returncode == 0, done.stdout
    assert "no problems found in /dist" in done.stdout, done.stdout
    assert "no problems found in /app in /image (checked load, target-driver and target-arch)" in done.stdout
    assert "warning[" not in done.stdout and "not checked" not in done.stdout, done.stdout
    assert recipes.buildah.start("healthy").stdout == "started with CUDA 13000\n"

    checked = recipes.check_final_image("healthy")
    assert checked.returncode == 0 and "H100" in checked.stdout, checked.stdout + checked.stderr


def test_the_build_stage_stops_a_program_that_needs_its_build_directory(recipes):
    done = recipes.build(BUILD_STAGE.replace(" '-DCMAKE_BUILD_RPATH=$ORIGIN'", ""), "stopped")
    said = last_step(done)
    assert "probe /dist" in said and "error[not-relocatable]" in said, said


def test_a_library_that_only_the_build_stage_has(recipes):
    with_openmp = "target_link_libraries(server -Wl,--no-as-needed gomp)\n"
    # The first stage is tagged with its name, so that it is built only once.
    first, last = re.split(r"\n(?=FROM )", BUILD_STAGE)
    for done in recipes.build(first, "build", with_openmp), recipes.build(last, "openmp"):
        assert done.returncode == 0, done.stdout
    assert "libgomp.so.1: cannot open shared object file" in recipes.buildah.start("openmp").stderr

    checked = recipes.check_final_image("openmp")
    assert checked.returncode == 1 and "libgomp1" in checked.stdout, checked.stdout + checked.stderr

    said = last_step(recipes.build(last + CHECK_STAGE, "stopped"))
    assert "probe --image /image" in said and re.search(r"error\[.*libgomp\.so\.1", said), said


def test_the_last_stage_depends_on_the_check():
    """buildah can be told to build every stage, but BuildKit never builds one that is not used."""
    [stage] = re.findall(r"^FROM \S+ AS (\w+)", CHECK_STAGE, re.MULTILINE)
    assert f"\nCOPY --from={stage} " in CHECK_STAGE.rpartition("\nFROM ")[2]
