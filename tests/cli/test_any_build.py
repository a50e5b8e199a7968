"""Builds without CMake are checked from their commands: those of make, of Ninja, or of a running nvcc."""

import gzip
import os
import sys

import pytest
from support import parts
from support.sandbox import findings, pasted_fix, skipped
from support.world import World, script

KERNEL = "__global__ void k() {}\nint main() { int v; return cudaRuntimeGetVersion(&v); }\n"
SOURCES = {
    "main.cu": KERNEL,
    "k.cu": KERNEL.replace("int main", 'extern "C" int f'),
    "main.cpp": 'extern "C" int f();\nint main() { return f(); }\n',
}
LIBRARY_AND_PROGRAM = """\
app: main.cpp libk.so
\tg++ main.cpp -L. -lk -Wl,-rpath,'$$ORIGIN' \\
\t  -o app
libk.so: k.cu
\t@cd . && nvcc -shared -cudart shared -Xcompiler -fPIC k.cu -o libk.so
"""
CALLS_CUBLAS = "int main() { int v; return cublasGetProperty(0, &v); }\n"
DOOMED = "nvcc -arch=sm_61 -c main.cu"
NINJA = """\
nvcc = nvcc
rule cuda
  command = $nvcc @$out.rsp -c $in $
    -o $out
  rspfile = $out.rsp
  rspfile_content = -arch=sm_$arch
rule touch
  command = touch $out
build old$ gpu.o: cuda ../main.cu
  arch = 61
build stamp: touch
build clean: phony
"""


@pytest.fixture
def box(sandbox, toolkit, driver):
    """The toolkit is on PATH, and its libraries are unknown to the linker and the loader."""
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.env["CUDAGUARD_TRIAL"] = "never"  # the tests that need it turn it on
    write(sandbox, SOURCES)
    return sandbox


def write(sandbox, files):
    for name, text in files.items():
        World(sandbox.home).path(name).write_text(text)


def run(sandbox, *command, options=()):
    return sandbox.cudaguard("run", *options, "--", *command)


def was_stopped(done):
    return done.returncode == 1 and "the build was not started" in done.stderr and not done.stdout


def probe_commands(sandbox, text):
    write(sandbox, {"commands": text})
    return sandbox.probe("--commands", "commands")


def test_make_is_stopped_and_its_fix_works(box):
    del box.env["CUDAGUARD_TRIAL"]
    write(box, {"Makefile": LIBRARY_AND_PROGRAM})
    done = run(box, "make", "-j", "2")
    assert was_stopped(done) and "libcudart.so.13" in done.stderr and not (box.home / "libk.so").exists()
    box.paste(pasted_fix(done.stderr))
    done = run(box, "make")
    assert (done.returncode, done.stderr) == (0, "")
    box.ok("./app")


def test_a_program_that_is_only_linked_is_built_and_the_fix_links_it_again(box):
    write(box, {"Makefile": "app: main.cu\n\tnvcc -cudart shared main.cu -o app\n"})
    done = run(box, "make")
    assert done.returncode == 0 and done.stderr.count("warning[library-unreachable]") == 1, done.stderr
    assert box.run("./app").returncode == 127
    box.paste(pasted_fix(done.stderr))
    box.ok("make")
    box.ok("./app")


def test_a_library_of_a_wheel_lacks_the_name_that_l_looks_for(box):
    wheel = parts.wheels13() / "lib"
    write(box, {"own.cpp": 'extern "C" int cublasGetProperty(int, int*);\n' + CALLS_CUBLAS})
    write(box, {"Makefile": f"app: own.cpp\n\tg++ own.cpp -L{wheel} -lcublas -o app\n"})
    assert "cannot find -lcublas" in box.run("make").stderr
    done = run(box, "make")
    assert was_stopped(done) and f"{wheel}/libcublas.so.13 exists, but" in done.stderr, done.stderr
    box.paste(pasted_fix(done.stderr))
    box.ok("make")
    box.ok("./app")


@pytest.mark.parametrize(
    ("flags", "code"), [("-ccbin /no/g++-9", "host-compiler"), ("-arch=sm_52", "arch-unsupported")]
)
def test_a_variable_of_nvcc_is_named_in_one_finding(box, flags, code):
    del box.env["CUDAGUARD_TRIAL"]
    box.env["NVCC_PREPEND_FLAGS"] = flags
    report = probe_commands(box, "nvcc main.cu -o app\n")
    assert findings(report) == [("error", code, "compile")]
    assert "NVCC_PREPEND_FLAGS" in str(report["findings"][0]["evidence"])


def test_a_fix_is_not_held_back_by_the_absent_driver_that_it_uncovers(sandbox, toolkit):
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.env["NVCC_PREPEND_FLAGS"] = "-ccbin /no/g++-9"
    write(sandbox, {**SOURCES, "Makefile": "app: main.cu\n\tnvcc main.cu -o app\n"})
    sandbox.paste(pasted_fix(run(sandbox, "make").stderr))
    sandbox.ok("make")


def test_verbose_shows_no_value_of_a_define(box):
    del box.env["CUDAGUARD_TRIAL"]
    flags = "-DLICENSE=hunter2 -D SEED=hunter2 --define-macro=Y=hunter2 -Xcompiler=-DX=hunter2"
    write(box, {"commands": f"nvcc {flags} -c main.cu\n"})
    done = box.cudaguard("probe", "--verbose", "--commands", "commands")
    assert "-DLICENSE=" in done.stderr and "hunter2" not in done.stderr + done.stdout


def test_a_step_that_depends_on_the_makefile_is_seen(box):
    write(box, {"flags": "-arch=sm_61"})
    os.utime(box.home / "flags", (0, 0))
    rules = "main.o: flags\n\tnvcc --options-file flags -c main.cu\n"
    write(box, {"Makefile": rules + "flags: Makefile\n\techo -arch=sm_80 > flags\n"})
    done = run(box, "make")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_projects_own_library_needs_no_runpath(box, toolkit):
    box.register(toolkit / "lib64")
    commands = "nvcc -shared -Xcompiler -fPIC k.cu -o libk.so\ng++ main.cpp -L. -lk -o app\n"
    report = probe_commands(box, commands)
    assert not findings(report) and {"compile", "link"} <= {*report["checked"]}


@pytest.mark.parametrize(
    ("makefile", "arguments"),
    [
        (f"all:\n\t-{DOOMED}\n", []),
        ("all:\n\t@-$(NVCC) -c main.cu\nNVCC = nvcc -arch=sm_61\n", []),
        (f"TRY = -\nall:\n\t$(TRY){DOOMED}\n", []),
        (f"define try\n-{DOOMED}\nendef\nall:\n\t$(try)\n", []),
        (f"all: ; -{DOOMED}\n", []),
        (f"all:\n\t{DOOMED} || true\n", []),
        (f"all:\n\t{DOOMED}; true\n", []),
        (f"all:\n\t{DOOMED} | cat\n", []),
        (f"all:\n\tif false; then {DOOMED}; fi\n", []),
        (f".IGNORE:\nall:\n\t{DOOMED}\n", []),
        (f".ONESHELL:\nall:\n\t{DOOMED}\n\ttrue\n", []),
        (f"MAKEFLAGS += -i\nall:\n\t{DOOMED}\n", []),
        (f"export PATH := $(CURDIR)/own:$(PATH)\nall:\n\t{DOOMED}\n", []),
        (f"all:\n\t{DOOMED}\n", ["-ki"]),
        (f"all:\n\t{DOOMED}\n", ["-n"]),
        (f"all:\n\t{DOOMED}\nclean:\n\trm -f main.o\n", ["clean"]),
        (f"main.cpp:\n\t{DOOMED}\n", []),
    ],
)
def test_a_make_that_succeeds_is_not_stopped(box, makefile, arguments):
    script(box.home / "own/nvcc", "true")
    write(box, {"Makefile": makefile})
    done = run(box, "make", *arguments)
    assert done.returncode == 0 and "error[" not in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("makefile", "arguments"),
    [
        (f"all:\n\t{DOOMED}\nclean:\n\t-$(RM) $(OBJECTS)\n\t-$(DELETE) $(ALL)\n", []),
        (f"all:\n\t-mkdir out\n\t{DOOMED} >log 2>&1\n-include *.d absent.mk\n", ["-B"]),
        (f"all:\n\tset -e; {DOOMED}; true\n", ["-sC", "."]),
        ("all:\n\tnvcc $(FLAGS) main.cu\n", ["-f", "Makefile", "FLAGS=-arch=sm_61", "all"]),
    ],
)
def test_a_make_that_must_fail_is_stopped(box, makefile, arguments):
    write(box, {"Makefile": makefile})
    assert was_stopped(run(box, "make", *arguments))


@pytest.mark.parametrize(
    ("makefile", "arguments", "env"),
    [
        ("X := $(shell COUNT)", [], {}),
        ("X := ${call shell,COUNT}", [], {}),
        ("F = shell\nX := $(call $F,COUNT)", [], {}),
        ("X != COUNT", [], {}),
        ("A = 1\nifndef X\n\tX != COUNT\nendif", [], {}),
        ("$(file >>count,x)", [], {}),
        ("all: first\nfirst:\n\t@+COUNT", [], {}),
        ("P = +\nall: first\nfirst:\n\t$(P)COUNT", [], {}),
        ("all: first\nfirst:\n\tCOUNT; : $(MAKE)", [], {}),
        ("include counts.mk", [], {}),
        ("NAME = counts\ninclude $(NAME).mk", [], {}),
        ("-include *.none\n%.none:\n\tCOUNT", [], {}),
        ("-include made.mk\nmade.mk:\n\tCOUNT", [], {}),
        (".PHONY: force\nMakefile: force\n\tCOUNT", [], {}),
        ("Y := $(X)", ["X=$(shell echo x >>count)"], {}),
        ("Y := $(X)", [], {"X": "$(shell echo x >>count)"}),
        ("", [], {"MAKEFILES": "counts.mk"}),
        ("", ["--eval=$(shell echo x >>count)"], {}),
        ("", [], {"MAKEFLAGS": "--eval=include\\ counts.mk"}),
    ],
)
def test_a_dry_run_executes_nothing(box, makefile, arguments, env):
    text = f"all:\n\tnvcc --version\n{makefile}\n".replace("COUNT", "echo x >>count")
    write(box, {"Makefile": text, "counts.mk": "X := $(shell echo x >>count)\n"})
    box.env |= env
    box.ok("make", *arguments)
    plain = (box.home / "count").read_text()
    (box.home / "count").unlink()
    assert run(box, "make", *arguments).returncode == 0
    assert (box.home / "count").read_text() == plain


def test_the_modes_that_do_not_stop(box):
    write(box, {"Makefile": f"all:\n\t{DOOMED}\n"})
    warned, off = (run(box, "make", options=["--mode", mode]) for mode in ("WARN", "OFF"))
    assert warned.returncode == off.returncode == 2
    assert "before the build starts" in warned.stderr and "cudaguard" not in off.stderr


def test_ninja_is_stopped_only_for_what_it_will_build(box):
    write(box, {"b/build.ninja": NINJA})
    assert findings(box.probe("--build-dir", "b")) == [("error", "arch-unsupported", "compile")]
    assert was_stopped(run(box, "ninja", "-C", "b")) and os.listdir(box.home / "b") == ["build.ninja"]
    for arguments in ["stamp"], ["clean"], ["-t", "targets"], ["-n"]:
        assert run(box, "ninja", "-Cb", *arguments).returncode == 0
    write(box, {"b/build.ninja": NINJA + "default stamp\n"})
    assert findings(box.probe("--build-dir", "b")) == [("warning", "arch-unsupported", "compile")]


def test_a_ninja_file_that_will_be_written_again_stops_nothing(box):
    regenerates = "rule again\n  command = cp ../new $out\n  generator = 1\nbuild build.ninja: again ../new\n"
    write(box, {"b/build.ninja": NINJA + regenerates, "new": "build all: phony\n"})
    os.utime(box.home / "b/build.ninja", (1, 1))
    assert ("warning", "not-checked", "link") in findings(box.probe("--build-dir", "b"))
    assert run(box, "ninja", "-C", "b").returncode == 0


def test_a_ninja_file_that_is_not_valid(box):
    write(box, {"b/build.ninja": "build main.o: nvcc main.cu\n"})
    assert box.probe("--build-dir", "b")["outcome"] == "not checked"
    assert "unknown build rule" in run(box, "ninja", "-C", "b").stderr


def test_a_directory_that_cmake_has_generated_without_the_guard(box):
    lists = "cmake_minimum_required(VERSION 3.22)\nproject(p CUDA)\nadd_executable(app main.cu)\n"
    write(box, {"CMakeLists.txt": lists + "set_target_properties(app PROPERTIES CUDA_ARCHITECTURES 61)\n"})
    box.ok("cmake", "-GNinja", "-B", "b")
    assert was_stopped(run(box, "ninja", "-C", "b"))
    assert run(box, "ninja", "-C", "b", "clean").returncode == 0


def test_archives_directories_and_response_files(box):
    write(box, {"sub/flags": "-shared -cudart shared"})
    commands = f"""\
make[1]: Entering directory '{box.home}/sub'
nvcc -dc -Xcompiler -fPIC ../k.cu -MMD -MF k.d
ar rcs libparts.a k.o
nvcc --options-file flags -o libk.so -Xlinker --whole-archive libparts.a -Xlinker --no-whole-archive
make[1]: Leaving directory '{box.home}/sub'
g++ main.cpp -Lsub -lk -o app
for each in *.cu; do nvcc -c $each; done
./compile.sh main.cu
echo nvcc is done
"""
    report = probe_commands(box, commands)
    assert findings(report) == [("error", "library-unreachable", "link")]
    assert skipped(report)[:2] == [("compile", "*.cu"), ("compile", "main.cu")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_commands_as_people_save_them(box, encoding):
    text = f"\x1b[32m{DOOMED} \\\n  -o main.o\x1b[0m\n".replace("\n", "\r\n")
    (box.home / "saved").write_bytes(text.encode(encoding))
    assert box.probe("--commands", "saved") == probe_commands(box, f"{DOOMED} -o main.o\n")


def test_commands_from_standard_input_and_bad_ones(box):
    assert "arch-unsupported" in box.cudaguard("probe", "--commands", "-", input=DOOMED).stdout
    (box.home / "packed").write_bytes(gzip.compress(DOOMED.encode()))
    write(box, {"idle": "make: Nothing to be done for 'all'.\n"})
    for name, says in ("packed", "compressed"), ("idle", "make -n -B"), ("absent", "read"), (".", "read"):
        done = box.cudaguard("probe", "--commands", name)
        assert done.returncode == 2 and says in done.stderr and done.stderr.count("\n") == 1


def test_a_file_of_commands_runs_only_an_installed_toolchain(box, toolkit):
    del box.env["CUDAGUARD_TRIAL"]
    for name in "nvcc", "g++":
        script(box.home / "own" / name, f"touch {box.home}/ran")
    lines = ["own/nvcc -c main.cu", "nvcc -ccbin own/g++ -c main.cu", "g++ -Bown k.o -lcudart -o app"]
    report = probe_commands(box, "\n".join([*lines, "nvcc -c k.cu $(touch ran)"]))
    assert report["outcome"] == "not checked" and not (box.home / "ran").exists()
    box.env["PATH"] = "/usr/bin:/bin"
    report = probe_commands(box, f"{parts.wheels13()}/bin/nvcc -arch=sm_61 -c main.cu")
    assert ("error", "arch-unsupported", "compile") in findings(report)


def test_a_running_nvcc_is_checked_in_its_own_environment(box, toolkit):
    build = "nvcc -cudart shared main.cu -o app"
    done = run(box, "sh", "-c", f"nvcc -arch=sm_61 main.cu; {build}")
    assert done.returncode == 0 and "warning[library-unreachable]" in done.stderr
    assert "error[" not in done.stderr and "arch-unsupported" not in done.stderr
    done = run(box, "sh", "-c", f"export LD_RUN_PATH={toolkit}/lib64; {build}")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_files_that_a_command_writes_are_held_to_the_settings(box):
    box.ok("nvcc", "-gencode", "arch=compute_90,code=sm_90", "main.cu", "-o", "built")

    def copy(*options, source="built"):
        done = run(box, "cp", source, "app", options=options)
        return done.returncode, done.stderr

    assert copy("--target-arch", "90", "--required", "--expect-cuda") == (0, "")
    for options, code in (["--target-arch", "86"], "arch-uncovered"), (["--target-driver", "550"], "driver-"):
        status, said = copy(*options)
        assert status == 1 and f"error[{code}" in said
    assert copy("--target-arch", "86", "--mode", "WARN")[0] == 0
    status, said = copy("--expect-cuda", source="/bin/true")
    assert status == 1 and "error[cuda-absent]" in said
    assert run(box, "true", options=["--target-arch", "86", "--required"]).returncode == 0


@pytest.mark.parametrize(
    ("commands", "code", "names"),
    [
        ("nvcc -Xcompiler -Wno-such=flag,-fnonsense -c main.cu", "compile-failed", "-fnonsense"),
        ("nvcc -c main.cu\nnvcc main.o -Wl,--as-needed -o app", "compile-failed", "-Wl,--as-needed"),
        ("nvcc -dc k.cu\ng++ main.cpp k.o -L@/lib64 -lcudart -o app", "link-failed", "device link"),
        ("nvcc -c main.cu\ng++ main.o -L. -lcudart -o app", "library-unreachable", "libcudart.so"),
    ],
)
def test_the_trial_runs_the_commands(box, toolkit, commands, code, names):
    del box.env["CUDAGUARD_TRIAL"]
    box.register(toolkit / "lib64")
    commands = commands.replace("@", str(toolkit))
    (error,) = (x for x in probe_commands(box, commands)["findings"] if x["severity"] == "error")
    assert error["code"] == code and names in error["message"]
    assert box.run("sh", "-e", "commands").returncode


def test_separable_compilation_is_healthy(box, toolkit):
    del box.env["CUDAGUARD_TRIAL"]
    box.register(toolkit / "lib64")
    commands = f"""\
nvcc -dc k.cu -o k.o
nvcc -dlink k.o -o linked.o
ar rcs libk.a k.o linked.o
g++ main.cpp -L. -lk -L{toolkit}/lib64 -lcudadevrt -lcudart -o app
nvcc k.o main.cpp -o other
"""
    report = probe_commands(box, commands)
    assert not findings(report) and report["tried"][:2] == ["compile", "link"]
    box.ok("sh", "-e", "commands")


@pytest.mark.parametrize(
    ("remark", "is_stopped"), [("CUDAExtension", True), ("CUDAExtension(optional=True)", False)]
)
def test_a_torch_extension_that_will_not_link(box, remark, is_stopped):
    """NVIDIA's wheels have no libcudart.so. The script calls nvcc as torch does, and takes its time."""
    nvcc = f"{parts.wheels13()}/bin/nvcc -I{box.home}/torch/include -DTORCH_EXTENSION_NAME=k -c k.cu"
    setup = f"# {remark}\nimport os\nos.system('{nvcc} && sleep {30 if is_stopped else 2} && touch linked')\n"
    write(box, {"setup.py": setup, "torch/version.py": "__version__ = '2.9.0'\ncuda = '13.0'\n"})
    done = run(box, sys.executable, "setup.py")
    assert "toolkit-incomplete" in done.stderr, done.stderr
    assert (done.returncode, (box.home / "linked").exists()) == (is_stopped, not is_stopped)


def test_a_fix_cannot_work_by_hiding_a_command(box):
    """As in gpu-burn, the recipe spells out PATH and nvcc, so that no variable changes the compiler."""
    box.env["CONDA_PREFIX"] = str(parts.conda_toolkit())
    report = probe_commands(box, f"PATH={box.env['PATH']}:. {parts.wheels13()}/bin/{DOOMED}")
    assert report["failed"] and not report["fix"]


def test_another_toolkit_compiles_the_stale_objects_again(box):
    box.env["CONDA_PREFIX"] = str(parts.conda_toolkit())
    write(box, {"Makefile": f"all: k.o main.o\nk.o:\n\tnvcc -c k.cu\nmain.o:\n\t{DOOMED}\n", "k.o": ""})
    box.paste(pasted_fix(run(box, "make").stderr))
    box.ok("make")
    assert (box.home / "k.o").stat().st_size


def test_cmakes_tests_of_the_compiler_are_not_watched(box):
    write(box, {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.22)\nproject(p CUDA)\n"})
    done = run(box, "cmake", "-B", "b", "-DCUDAGUARD_MODE=OFF", options=["--target-arch", "61"])
    assert (done.returncode, done.stderr) == (0, "")


def test_a_link_with_a_runpath_of_its_own_gets_a_fix_that_works(box):
    write(box, {"Makefile": "all:\n\tnvcc -cudart shared -Xlinker -rpath=/opt main.cu -o app\n\t./app\n"})
    done = run(box, "make")
    assert was_stopped(done) and "LD_RUN_PATH" not in done.stderr
    box.paste(pasted_fix(done.stderr))
    box.ok("make")


def test_a_failure_is_explained_from_the_nvcc_that_was_seen(box):
    """The script hides the loader's error."""
    build = "nvcc -cudart shared main.cu -o app && ./app 2>/dev/null"
    done = run(box, "sh", "-c", build)
    assert done.returncode == 127 and "warning[library-unreachable]" in done.stderr
    box.paste(pasted_fix(done.stderr))
    box.ok("sh", "-c", build)
