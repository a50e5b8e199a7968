"""`cudaguard run` explains a compile that was killed. The kill is real, and the cgroup's files are mocked."""

import re

import pytest
from support.sandbox import pasted_fix
from support.world import World, script

from cudaguard_build.commands.run import memory

# Stands in for the kernel: when more than two compiles run, it kills one and counts that.
HOST_COMPILER = """
case "$*" in *-D__CUDA_ARCH__=*" -E "*) ;; *) exec /usr/bin/gcc "$@";; esac
touch @/running/$$; sleep 1.5; count=$(ls @/running | wc -l); sleep 0.3; rm @/running/$$
if [ "$count" -gt "${MOST:-2}" ]; then @/count; kill -9 $$; fi
exec /usr/bin/gcc "$@"
"""
NAMES = "a", "b", "c", "d"
MAKEFILE = "all: a.o b.o c.o d.o\n%.o: %.cu\n\t@nvcc $(FLAGS) -c $< >/dev/null 2>&1\n"
QUIET = ">/dev/null 2>&1"


@pytest.fixture
def run(sandbox, toolkit, driver):
    world = World(sandbox.home)
    for name in NAMES:
        world.path(f"{name}.cu").write_text(f"__global__ void {name}() {{}}\n")
    world.path("Makefile").write_text(MAKEFILE)
    world.path("cgroup/memory.max").write_text(f"{5 << 30}\n")
    world.path("cgroup/memory.events").write_text("oom 3\noom_kill 3\n")
    (world.root / "running").mkdir()
    script(world.root / "count", f"echo oom_kill 4 >{world.root}/cgroup/memory.events")
    script(world.root / "bin/gcc", HOST_COMPILER.replace("@/", f"{world.root}/"))
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.put_first("PATH", world.root / "bin")
    sandbox.env["CUDAGUARD_TRIAL"] = "never"
    mounts = [("--bind", world.root / "cgroup", "/sys/fs/cgroup")]
    return lambda *command: sandbox.cudaguard("run", "--", *command, mounts=mounts)


def test_make_gets_its_command_with_a_job_count_that_fits(run, sandbox):
    done = run("make", "-sj", "4", "FLAGS=-O2")
    assert done.returncode == 2 and "error[compile-killed]" in done.stderr, done.stderr
    assert "5.0 GiB, the limit of this container" in done.stderr and "up to 4 at once" in done.stderr
    assert done.stderr.endswith(" run -- make -s FLAGS=-O2 -j2\n")
    sandbox.paste(pasted_fix(done.stderr))
    assert all((sandbox.home / f"{name}.o").exists() for name in NAMES)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["sh", "-c", "make -j4"], "hint: run 2 jobs .*: where the build runs make, pass -j2"),
        (["make", "-j4", "FLAGS=-DTORCH_EXTENSION_NAME=x"], r"make FLAGS=\S+ -j1\n"),
        (["sh", "-c", "make -j$MAX_JOBS FLAGS=-DTORCH_EXTENSION_NAME=x"], "export MAX_JOBS=1\n"),
        (["make", "-j4", "API_TOKEN=hunter2"], "pass -j2"),
    ],
)
def test_the_advice_fits_the_build_tool(run, command, advice):
    said = run(*command).stderr
    assert re.search(advice, said) and "hunter2" not in said, said


def test_a_script_that_builds_with_cmake_gets_its_variable(run, sandbox):
    lists = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\n"
    lists += "".join(f"add_custom_target({x} ALL nvcc -c ../{x}.cu)\n" for x in NAMES)
    (sandbox.home / "CMakeLists.txt").write_text(lists)
    sandbox.ok("cmake", "-B", "build")
    sandbox.env["CMAKE_BUILD_PARALLEL_LEVEL"] = "4"
    command = "sh", "-c", f"cmake --build build {QUIET}"
    sandbox.paste(pasted_fix(run(*command).stderr))
    assert sandbox.env["CMAKE_BUILD_PARALLEL_LEVEL"] == "2" and run(*command).returncode == 0


@pytest.mark.parametrize("is_counted", [True, False])
def test_the_compilers_own_report_of_a_kill_needs_the_kernels_count(run, is_counted):
    kills = "nvcc -ccbin /usr/bin/gcc -Xcompiler -wrapper,./killer -c a.cu"
    lines = f"""printf '#!/bin/sh\\ncase "$*" in *cudafe1*) kill -9 $$;; esac; exec "$@"' >killer
chmod +x killer; {"./count;" * is_counted} {kills}"""
    said = run("sh", "-c", lines).stderr
    assert "Killed signal terminated program" in said
    assert ("cudaguard:" in said, "out-of-memory kills during the command: 1" in said) == (is_counted,) * 2


def test_a_single_job_that_is_too_large_gets_no_job_count(run):
    said = run("env", "MOST=0", "make").stderr
    assert "error[compile-killed]" in said and "fewer GPU architectures" in said and "-j1" not in said


@pytest.mark.parametrize(
    "lines",
    [
        "echo true >count; make -j4",  # something else than the kernel has killed it
        "timeout -s KILL 1 make -j4",
        "./count; make a.o && false",  # another process was killed
        "./count; echo nonsense >a.cu; nvcc -c a.cu",
        "./count; echo 'int main() {}' >m.c; /usr/bin/gcc -wrapper sh,-c,'sleep 1; kill -9 $$' -c m.c",
    ],
)
def test_a_failure_that_is_not_a_cuda_build_out_of_memory(run, lines):
    done = run("sh", "-c", lines)
    assert done.returncode and "cudaguard:" not in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/b/memory.events": "oom_kill 7", "a/memory.max": "4096"}),
        (
            "4:cpu,memory:/docker/x\n0::/",
            {
                "memory/memory.limit_in_bytes": "4096",
                "memory/memory.oom_control": "oom_kill_disable 0\noom_kill 7",
            },
        ),
    ],
    ids=["v2 with a limit above", "v1 in a container"],
)
def test_the_files_of_a_cgroup(monkeypatch, own, files):
    texts = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    texts |= {"/proc/self/cgroup": own, "/proc/vmstat": "oom_kill 99", "/proc/meminfo": "MemAvailable: 8 kB"}
    monkeypatch.setattr(memory, "read_text", lambda path, _: texts.get(path.replace("//", "/"), ""))
    assert (memory.oom_kills(), memory.usable_memory()) == (7, (4096, True))
