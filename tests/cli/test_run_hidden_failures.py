"""`cudaguard run` explains a CUDA failure that the output hides, and blames CUDA for no other failure."""

import shlex
import shutil

import pytest
from support import parts
from support.sandbox import pasted_fix
from support.venv import CALLS_CUDART
from support.world import World, script

# A busy machine may hide a compile that takes only milliseconds.
SLOW = f"#define ROW {'1,' * 700}\nstatic char table[] = {{{'ROW ' * 700}}};\n"
SOURCES = {
    "k.cu": "__global__ void k() {}\n",
    "main.cu": "__global__ void k() {}\nint main() {}\n",
    "wrong.cu": "__global__ void k() { nonsense }\n",
    "main.c": SLOW + "int main() { return 0; }\n",
    "wrong.c": SLOW + "int main() { return }\n",
    "calls.c": SLOW
    + "int cudaRuntimeGetVersion(int*);\nint main() { int v; return cudaRuntimeGetVersion(&v); }\n",
}
QUIET = ">/dev/null 2>&1"
PROJECT = "cmake_minimum_required(VERSION 3.22)\nproject(p {})\n"
HOST = """
void *dlopen(); int puts(); int strcmp();
int main(int count, char **words) {
  const char *mode = count > 1 ? words[1] : "";
  if (!strcmp(mode, "early")) return puts("the settings are wrong"), 1;
  if (dlopen("@/runtimes/cuda13/libengine.so", 2)) return !!strcmp(mode, "");
  if (!strcmp(mode, "cpu") && dlopen("@/runtimes/avx/libengine.so", 2)) return puts("bad model"), 1;
  if (!strcmp(mode, "file")) return puts("model.bin: No such file or directory"), 1;
  return puts("the engine could not be started"), 1;
}
"""
BUILD_RS = """fn main() {
    let object = std::env::var("OUT_DIR").unwrap() + "/k.o";
    let nvcc = std::process::Command::new("nvcc").args(["-c", "k.cu", "-o", &object]).output();
    let status = nvcc.unwrap().status;
    %s
}
"""


@pytest.fixture
def box(sandbox, toolkit, driver):
    """The toolkit is on PATH, and its libraries are unknown to the linker and the loader."""
    sandbox.put_first("PATH", toolkit / "bin")
    write(sandbox, SOURCES)
    return sandbox


@pytest.fixture
def refusing(box):
    """nvcc refuses the gcc on PATH, which compiles C as usual."""
    too_new = script(box.home / "new/gcc", 'exec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 "$@"')
    box.put_first("PATH", too_new.parent)
    return box


@pytest.fixture
def host(box, toolkit):
    world = World(box.home / "app")
    world.library("runtimes/cuda13/libengine.so", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    world.library("runtimes/avx/libengine.so")
    return world.compile("host", HOST.replace("@", str(world.root)))


@pytest.fixture
def broken(venv, toolkit):
    """An environment with a package whose import fails, and a library that can do without it."""
    venv.extension("native._C", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    venv.write("native/__init__.py", "from . import _C\n")
    venv.record("native", "1.0", "native")
    venv.write("tolerant.py", "try:\n    import native\nexcept ImportError:\n    pass\n")
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    return venv


def write(sandbox, files):
    for name, text in files.items():
        World(sandbox.home).path(name).write_text(text)


def explained(sandbox, code, *command):
    """Check that a command fails with one finding and its own status, and that the fix makes it work."""
    plain = sandbox.run(*command)
    shutil.rmtree(sandbox.home / "b", ignore_errors=True)
    done = sandbox.cudaguard("run", "--", *command)
    assert done.returncode == plain.returncode != 0
    assert "its last CUDA step cannot work" in done.stderr, done.stderr
    assert done.stderr.count("error[") == 1 and f"error[{code}]" in done.stderr, done.stderr
    sandbox.paste(pasted_fix(done.stderr))
    sandbox.ok(*command)
    return done.stderr


def assert_silent(sandbox, *command):
    done = sandbox.cudaguard("run", "--", *command)
    assert done.returncode and "cudaguard:" not in done.stderr, done.stderr


@pytest.mark.parametrize(
    "lines",
    [
        f"nvcc -c k.cu {QUIET} || {{ echo the build went wrong; exit 3; }}",
        f"{{ nvcc -c k.cu; gcc main.c k.o -shared -fPIC -Wl,--unresolved-symbols=ignore-all; }} {QUIET}",
        f"make -j2 {QUIET}",
    ],
    ids=["own words", "no set -e", "make"],
)
def test_a_script_that_hides_a_refused_host_compiler(refusing, lines):
    write(refusing, {"Makefile": "all: k.o main.o\nk.o:\n\tnvcc -c k.cu\nmain.o:\n\tgcc -c main.c\n"})
    refusing.env["API_TOKEN"] = "hunter2"
    said = explained(refusing, "host-compiler", script(refusing.home / "build.sh", lines))
    assert f"nvcc did not write {refusing.home}/k.o" in said and "hunter2" not in said


def test_a_flag_that_only_the_trial_can_blame(box):
    done = box.cudaguard("run", "--", "sh", "-c", f"nvcc -Xcompiler -fno-such-flag -c k.cu {QUIET}")
    assert done.returncode == 1 and "error[compile-failed]" in done.stderr and "-fno-such-flag" in done.stderr


@pytest.mark.parametrize("ending", ["", " || { echo sorry; exit 3; }"])
def test_an_nvcc_that_exits_at_once(box, ending):
    done = box.cudaguard("run", "--", "sh", "-c", f"nvcc -arch=sm_61 -c k.cu 2>/dev/null{ending}")
    assert done.returncode == (3 if ending else 1) and "error[arch-unsupported]" in done.stderr


def test_a_hidden_link_error(box):
    explained(box, "library-unreachable", "sh", "-c", f"gcc calls.c -lcudart -o app {QUIET}")


@pytest.mark.parametrize("source", ["${CMAKE_SOURCE_DIR}/main.cu", "written.cu"])
def test_cmake_code_that_hides_the_error_of_its_own_nvcc_call(refusing, source):
    says = "the kernel test did not pass" if "main" in source else "CUDA: the detection of your GPU failed"
    code = f"""file(WRITE ${{CMAKE_BINARY_DIR}}/written.cu "int main() {{}}")
execute_process(COMMAND nvcc {source} WORKING_DIRECTORY ${{CMAKE_BINARY_DIR}}
  RESULT_VARIABLE status ERROR_QUIET)
if(status)
  message(FATAL_ERROR "{says}")
endif()
"""
    write(refusing, {"CMakeLists.txt": PROJECT.format("NONE") + code})
    explained(refusing, "host-compiler", "cmake", "-B", "b")


def test_a_hidden_cmake_build_gets_a_fix_for_its_cache(box):
    write(box, {"CMakeLists.txt": PROJECT.format("CUDA") + "add_library(k k.cu)\n"})
    box.ok("cmake", "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=86")
    box.ok("cmake", "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=61;86")
    assert "CMAKE_CUDA_ARCHITECTURES" in explained(
        box, "arch-unsupported", "sh", "-c", f"cmake --build build {QUIET}"
    )


@pytest.mark.parametrize("is_fatal", [True, False])
def test_a_build_script_of_cargo(refusing, is_fatal):
    parts.need("cargo")
    files = {
        "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n',
        "build.rs": BUILD_RS % ("assert!(status.success());" if is_fatal else "let _ = status;"),
        "src/lib.rs": "" if is_fatal else "pub fn f() -> u8 { nonsense }",
    }
    write(refusing, files)
    refusing.env["PATH"] += f":{shutil.which('cargo').rpartition('/')[0]}"
    if is_fatal:
        explained(refusing, "host-compiler", "cargo", "build", "--offline")
    else:
        assert_silent(refusing, "cargo", "build", "--offline")


@pytest.mark.parametrize(
    "lines",
    [
        "exit 1",
        f"nvcc -c k.cu {QUIET}; exit 130",
        f"gcc -c wrong.c {QUIET}",
        f"nvcc --version {QUIET}; exit 1",
        f"nvcc -c k.cu {QUIET}; gcc -c wrong.c {QUIET}",
        f"nvcc -c k.cu {QUIET} || gcc -c main.c; exit 1",
        f"nvcc -c k.cu {QUIET} || nvcc -ccbin /usr/bin/gcc -c k.cu; exit 1",
        f"nvcc -c k.cu {QUIET} || echo skipped; echo the README is out of date; exit 3",
        f"nvcc -c k.cu {QUIET}; python3 -c 'import cuda.absent'",
        f"nvcc -c k.cu {QUIET}; mkae all",
        f"nvcc -c k.cu {QUIET}; sleep 6; exit 1",
        f"cp k.cu test.cu; nvcc -c test.cu {QUIET}; echo the version file is empty; exit 1",
        f"make {QUIET}",
        "echo nvcc -c k.cu; exit 1",
    ],
)
def test_another_failure_beside_a_toolkit_that_does_not_work(refusing, lines):
    write(refusing, {"Makefile": "all:\n\tnvcc -c k.cu || gcc -c main.c\n\tfalse\n"})
    assert_silent(refusing, script(refusing.home / "build.sh", lines))


@pytest.mark.parametrize(
    "line",
    ["nvcc -c wrong.cu", "nvcc wrong.cu -lnccl", "gcc main.c -lmissing", "nvcc -c k.cu && rm k.o && false"],
)
def test_a_hidden_mistake_in_the_project(box, line):
    assert_silent(box, "sh", "-c", f"{{ {line}; }} {QUIET}")


def test_a_configure_that_can_do_without_cuda_and_fails_for_another_reason(refusing):
    code = 'include(CheckLanguage)\ncheck_language(CUDA)\nmessage(FATAL_ERROR "set LICENSE_KEY first")\n'
    write(refusing, {"CMakeLists.txt": PROJECT.format("NONE") + code})
    assert_silent(refusing, "sh", "-c", "cmake -B b >/dev/null")


@pytest.mark.parametrize("start", ["app/host", f"sh -c 'app/host {QUIET}'"])
def test_a_program_that_hides_why_its_backend_does_not_load(box, host, start):
    said = explained(box, "library-unreachable", *shlex.split(start))
    assert f"tried to load {host.parent}/runtimes/cuda13/libengine.so" in said


@pytest.mark.parametrize("mode", ["early", "cpu", "file"])
def test_a_program_with_a_broken_backend_that_fails_for_another_reason(box, host, mode):
    assert_silent(box, host, mode)


def test_a_script_that_lets_the_backend_load(box, host, toolkit):
    launcher = script(box.home / "start", f"export LD_LIBRARY_PATH={toolkit}/lib64\nexec app/host later")
    assert_silent(box, launcher)


def test_a_program_that_does_not_start_counts_only_if_it_was_run(box, toolkit):
    box.ok("gcc", "calls.c", toolkit / "lib64/libcudart.so", "-o", "app")
    assert_silent(box, "sh", "-c", "false && ./app")
    assert_silent(box, "sh", "-c", "cp ./app copy && false")
    explained(box, "library-unreachable", script(box.home / "start", f"./app {QUIET} || exit 4"))
    assert_silent(box, script(box.home / "optional", f"./app {QUIET} || echo skipped; exit 4"))


def test_a_missing_driver_is_a_cause_only_for_a_program_that_wants_a_gpu(sandbox, toolkit):
    code = "#include <cstdio>\nint main(int n, char **say) { cudaGetDeviceCount(&n); return puts(say[1]); }"
    write(sandbox, {"main.cu": code})
    sandbox.ok(toolkit / "bin/nvcc", "main.cu", "-o", "app")
    assert "error[driver-absent]" in sandbox.cudaguard("run", "--", "./app", "this needs a GPU").stderr
    assert_silent(sandbox, "./app", "3 of 4 sums are wrong")
    assert_silent(sandbox, "./app", "warning: no GPU, so this may be slow")


@pytest.mark.parametrize(
    "code",
    [
        "import sys\ntry:\n    import native\nexcept ImportError:\n    sys.exit('please reinstall')",
        "import tolerant, sys\nif 'native' not in sys.modules:\n    sys.exit('native is not available')",
        "try:\n    import native\nexcept ImportError:\n    pass\nif 'native' not in dir(): exit('no GPU')",
    ],
    ids=["exits", "names it", "names the GPU"],
)
def test_a_python_script_that_hides_an_import_error(broken, code):
    write(broken.sandbox, {"train.py": code})
    assert "tried to import native\n" in explained(
        broken.sandbox, "library-unreachable", broken.python, "train.py"
    )


def test_a_python_that_a_shell_script_activates(broken):
    write(broken.sandbox, {"train.py": "import native"})
    start = script(broken.sandbox.home / "start", f". venv/bin/activate\npython train.py {QUIET}")
    explained(broken.sandbox, "library-unreachable", start)


@pytest.mark.parametrize(
    "code",
    [
        "import native(",
        "exit(2)\nimport native",
        "import tolerant\nassert 1 == 2",
        "import tolerant\nprint(use_cuda)",
        "import tolerant\nexit('the data set is empty')",
        "import tolerant\nraise RuntimeError('a CUDA kernel failed')",
        "try:\n    import native\nexcept ImportError:\n    pass\nexit(1)",
    ],
)
def test_another_failure_in_an_environment_with_a_broken_package(broken, code):
    assert_silent(broken.sandbox, broken.python, "-c", code)


def test_an_ignored_finding_stays_ignored(refusing):
    refusing.env["CUDAGUARD_IGNORE"] = "host-compiler"
    assert_silent(refusing, "sh", "-c", f"nvcc -c k.cu {QUIET}")
