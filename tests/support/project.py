"""A sample CMake project in a sandbox."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import parts
from support.sandbox import findings, has_namespace, valid_report
from support.world import World, script

MODULE = parts.CHECKOUT / "cmake/CudaGuard.cmake"
PROJECTS = Path(__file__).parents[1] / "cmake/projects"
MIXED_MAJORS = 42  # the sample program's exit status


class Project:
    """app -> engine -> kernels, whose only source is CUDA -> cudart, cuBLAS."""

    def __init__(self, sandbox, toolkit, *, audits=True):
        self.sandbox = sandbox
        self.audit_env = {}  # what a second configure needs beside the sandbox's variables
        if audits and has_namespace():
            sandbox.after_each_run = self._hold_the_screen_to_the_rehearsal
        self.source = Path(shutil.copytree(PROJECTS / "chain", sandbox.home / "source"))
        self.folder = sandbox.home / "build"
        self.generator = "Ninja"
        self.defines = {
            "CMAKE_CUDA_COMPILER": toolkit / "bin/nvcc",
            "CUDAToolkit_ROOT": toolkit,
            "CMAKE_CUDA_ARCHITECTURES": "86-real",
        }

    def _hold_the_screen_to_the_rehearsal(self, done):
        """Whenever a test's configure passes, rehearse a copy of it in the same place."""
        said = done.stdout if isinstance(done.stdout, str) else ""
        cache = self.folder / "CMakeCache.txt"
        if "-- CudaGuard: " not in said or not cache.exists() or b"SKBUILD" in cache.read_bytes():
            return
        with tempfile.TemporaryDirectory() as scratch:
            copies = {folder: Path(scratch, str(n)) for n, folder in enumerate({self.source, self.folder})}
            for folder, copy in copies.items():
                parts.call("cp", "-a", folder, copy)
            mounts = [("--bind", copies[folder], folder) for folder in sorted(copies)]
            always = ["cmake", self.folder, "-DCUDAGUARD_REHEARSE=always", "-DCUDAGUARD_TIME_LIMIT=20"]
            report = copies[self.folder] / "cudaguard-report.json"
            report.unlink(missing_ok=True)  # or the screen's own report could pass for the rehearsal's
            command = self.sandbox.command(*always, env=self.audit_env, mounts=mounts)
            again = subprocess.run(command, cwd=self.sandbox.home, capture_output=True, timeout=600)
            assert report.exists(), f"the rehearsal wrote no report: {again.stderr[-3000:]}"
            found = findings(valid_report(report.read_text()))
        assert not found or "not-checked" in str(found), f"the screen cleared a build with {found}"

    def counts_configures(self):
        """Return a function that tells how often the project's code has run."""
        # It looks like a query, since a project with a file(APPEND) would not be rehearsed.
        script(self.source / "count", 'printf x >>"${0%/*}/configures"')
        self.append("execute_process(COMMAND ${CMAKE_SOURCE_DIR}/count OUTPUT_VARIABLE unused)")
        return lambda: len((self.source / "configures").read_text())

    def append(self, text):
        with open(self.source / "CMakeLists.txt", "a") as lists:
            lists.write(text + "\n")

    def replace(self, old, new):
        lists = self.source / "CMakeLists.txt"
        assert old in lists.read_text()
        lists.write_text(lists.read_text().replace(old, new))

    def arguments(self, *extra, guard=True):
        defines = {**self.defines, **({"CMAKE_PROJECT_INCLUDE_BEFORE": MODULE} if guard else {})}
        flags = [f"-D{name}={value}" for name, value in defines.items()]
        return ["cmake", "-G", self.generator, "-S", self.source, "-B", self.folder, *flags, *extra]

    def configure(self, *extra, guard=True):
        return self.sandbox.run(*self.arguments(*extra, guard=guard))

    def reconfigure(self, *extra):
        return self.sandbox.run("cmake", "-S", self.source, "-B", self.folder, *extra)

    def build(self):
        return self.sandbox.run("cmake", "--build", self.folder)

    def start(self, **env):
        program = next(path for path in (self.folder / "app", self.folder / "Debug/app") if path.exists())
        return self.sandbox.run(program, env=env)

    @property
    def report(self):
        return valid_report((self.folder / "cudaguard-report.json").read_text())

    def stopped(self):
        """Configure, expecting the guard to stop it. Returns the message."""
        done = self.configure()
        assert done.returncode and self.report["failed"], done.stdout[-1500:] + done.stderr
        return done.stderr

    def really_fails(self):
        """Let the doomed build go on. Returns the failed step's stage and output."""
        assert self.reconfigure("-DCUDAGUARD_MODE=OFF").returncode == 0
        built = self.build()
        failed = built if built.returncode else self.start()
        assert failed.returncode, "the build and the program work"
        self.reconfigure("-UCUDAGUARD_MODE")
        stage = "link" if built.returncode else "run" if failed.returncode == MIXED_MAJORS else "load"
        return stage, failed.stdout + failed.stderr

    def works(self, **env):
        built = self.build()
        assert built.returncode == 0, built.stdout[-3000:] + built.stderr[-3000:]
        started = self.start(**env)
        assert started.returncode == 0, started.stdout + started.stderr
        return started.stdout

    def works_after_the_fix(self):
        """Paste the fix, build, and start in a shell that knows nothing of the paste."""
        before = self.sandbox.env.get("LD_LIBRARY_PATH")
        self.sandbox.paste(self.report["fix"])
        assert [each for each in self.report["findings"] if each["severity"] == "error"] == []
        self.works(LD_LIBRARY_PATH=None)
        return self.works(LD_LIBRARY_PATH=before)


def rewrite(project, lists):
    """Make it a C++ project with these lines, main.cpp and k.cu. Returns the world of its sources."""
    world = World(project.source)
    world.path("CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.22)\nproject(p CXX)\n{lists}")
    world.path("main.cpp").write_text("int main() {}\n")
    world.path("k.cu").write_text("__global__ void k() {}\n")
    return world


_VARIES = re.compile(
    r"cudaguard-report\.json|^\.cmake($|/CudaGuard)|ConfigureLog|CMake(Output|Error)\.log|CompilerId|CMakeScratch|-subbuild/|\.bin$|^\.ninja_"
)
_OUR_ENTRY = re.compile(rb"(?m)^(//.*\n)*(CUDAGUARD_\w+|CMAKE_PROJECT_INCLUDE_BEFORE):.*\n\n")
_OUR_FILE = rb"(?:%s|\S*\.cmake/CudaGuard/CudaGuard)[\w/]*\.cmake" % re.escape(bytes(MODULE.with_suffix("")))
_THE_MODULE = re.compile(rb'  "%s"\n| %s' % (_OUR_FILE, _OUR_FILE))


def snapshot(project):
    """Every file of the build folder that is the same on each plain configure, and the sources' names."""
    files = {str(path.relative_to(project.folder)): path for path in project.folder.rglob("*")}
    built = {
        name: path.read_bytes() if path.is_file() else None
        for name, path in files.items()
        if not _VARIES.search(name)
    }
    built["CMakeCache.txt"] = _OUR_ENTRY.sub(b"", built["CMakeCache.txt"])
    # Beside the rules, these list the files whose change calls for another configure.
    for name in built:
        if re.search(r"(\.ninja|Makefile\.cmake)$", name):
            built[name] = _THE_MODULE.sub(b"", built[name])
    return built | dict.fromkeys(project.source.rglob("*"))


def assert_same_folder(guarded, plain):
    assert guarded.keys() == plain.keys(), guarded.keys() ^ plain.keys()
    for name, content in plain.items():
        assert guarded[name] == content, (name, set(guarded[name].splitlines()) ^ set(content.splitlines()))
