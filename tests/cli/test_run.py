"""`cudaguard run` stays out of its command's way, and explains a CUDA failure afterwards."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from support import parts
from support.sandbox import pasted_fix
from support.venv import CALLS_CUDART
from support.world import World, script

RUN = [*parts.CUDAGUARD, "run", "--"]
KERNEL = "__global__ void k() {}\nint main() { int v; return cudaRuntimeGetVersion(&v); }\n"


def run(*command, **options):
    return subprocess.run([*RUN, *map(str, command)], capture_output=True, timeout=60, **options)


def test_bytes_streams_and_status_pass_through():
    done = run("sh", "-c", r"cat; printf 'a\377\r\n' >&2; exit 7", "--verbose", input=b"\0in\xfe")
    assert (done.returncode, done.stdout, done.stderr) == (7, b"\0in\xfe", b"a\xff\r\n")


def test_one_destination_keeps_the_order():
    command = [*RUN, "sh", "-c", "for n in $(seq 200); do echo $n; echo e$n >&2; done"]
    said = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert said.split() == [word for n in range(1, 201) for word in (str(n), f"e{n}")]


def test_open_files_are_inherited():
    reader, writer = os.pipe()
    run(sys.executable, "-c", f"import os; os.write({writer}, b'token')", pass_fds=[writer])
    assert os.read(reader, 9) == b"token"


def test_commands_that_cannot_start(tmp_path):
    assert (run("no-such-program").returncode, run(tmp_path).returncode, run().returncode) == (127, 126, 2)
    assert b"or use `env`" in run("A=1", "make").stderr
    plain = script(tmp_path / "plain", "")
    plain.write_text("echo no first line\n")
    assert run(plain).stdout == b"no first line\n"


def test_a_bad_setting_is_refused_before_the_command_runs(tmp_path):
    done = run("touch", tmp_path / "ran", env={**os.environ, "CUDAGUARD_MODE": "FIX"})
    assert done.returncode == 2 and not (tmp_path / "ran").exists()


def test_a_misspelled_variable_is_only_pointed_out():
    done = run("echo", "fine", env={**os.environ, "CUDAGUARD_MOED": "WARN"})
    assert (done.returncode, done.stdout) == (0, b"fine\n") and b"'CUDAGUARD_MODE'" in done.stderr


def test_output_to_a_file_is_still_explained(tmp_path):
    (tmp_path / "log").write_text("an earlier run: unsupported GNU version! gcc versions later than 12\n")
    fails = (
        "echo './app: error while loading shared libraries: libcudart.so.12: cannot open shared object file'"
    )
    with open(tmp_path / "log", "a") as log:
        done = subprocess.run(
            [*RUN, "sh", "-c", f"{fails}; exit 3"], stdout=log, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 3 and "libcudart.so.12" in done.stderr and "host-compiler" not in done.stderr


def test_output_that_a_socket_refuses_is_not_lost_in_silence():
    """A socket of datagrams takes no more than its buffer at once, and the relay joins small writes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs:
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        command = [*RUN, sys.executable, "-c", "import os; os.write(1, bytes(60000))"]
        done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 1 and "could not write the command's output" in done.stderr


def test_a_reader_that_leaves_ends_the_command():
    process = subprocess.Popen([*RUN, "yes"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(20), process.stderr.read()) == (-signal.SIGPIPE, b"")


def test_a_process_that_lives_on_is_not_waited_for_and_is_still_heard():
    command = [*RUN, "sh", "-c", "exec 3<&0; (read line <&3; echo late) &"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.wait(20) == 0
    assert process.communicate(b"\n", timeout=20)[0] == b"late\n"


@pytest.fixture
def make(sandbox, toolkit, driver):
    def with_recipe(*lines, is_read_ahead=False):
        """`$(shell)` rules out a dry run, so that the build really fails."""
        (sandbox.home / "main.cu").write_text(KERNEL)
        rule = "all:\n" if is_read_ahead else "all: $(shell true)\n"
        (sandbox.home / "Makefile").write_text(rule + "".join(f"\t{line}\n" for line in lines))
        done = sandbox.cudaguard("run", "--", "make")
        assert done.returncode == 2 - is_read_ahead and done.stderr.count("error[") == 1, done.stderr
        assert "to confirm" not in done.stderr and "CUDACXX" not in done.stderr
        return done.stderr

    sandbox.put_first("PATH", toolkit / "bin")
    return with_recipe


def cured_by(sandbox, said):
    assert "fix (checked" in said, said
    sandbox.paste(pasted_fix(said))
    sandbox.ok("make")


@pytest.mark.parametrize("ahead", [False, True])
def test_a_makefile_whose_program_does_not_start(make, sandbox, ahead):
    cured_by(sandbox, make("nvcc -cudart shared main.cu -o app", "./app", is_read_ahead=ahead))


@pytest.mark.parametrize("ahead", [False, True])
def test_a_makefile_that_finds_no_nvcc(make, sandbox, toolkit, ahead):
    sandbox.env |= {"PATH": "/usr/bin:/bin", "CUDA_HOME": str(toolkit)}
    cured_by(sandbox, make("nvcc -c main.cu", is_read_ahead=ahead))


@pytest.mark.parametrize("ahead", [False, True])
def test_a_makefile_whose_link_does_not_see_the_toolkit(make, sandbox, ahead):
    cured_by(sandbox, make("nvcc -c main.cu", "g++ main.o -lcudart -o app", "./app", is_read_ahead=ahead))


@pytest.mark.parametrize("ahead", [False, True])
def test_a_makefile_and_a_gcc_that_nvcc_refuses(make, sandbox, ahead):
    too_new = script(sandbox.home / "new/gcc", 'exec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 "$@"')
    sandbox.put_first("PATH", too_new.parent)
    cured_by(sandbox, make("nvcc -c main.cu", is_read_ahead=ahead))


@pytest.mark.parametrize("nvcc", ["nvcc", "$(CUDA_HOME)/bin/nvcc", "@"])
def test_a_makefile_with_a_dropped_architecture(make, sandbox, toolkit, nvcc):
    sandbox.env["CONDA_PREFIX"] = str(parts.conda_toolkit())
    sandbox.env |= {"CUDA_HOME": str(toolkit)} if "HOME" in nvcc else {}
    said = make(f"{nvcc.replace('@', f'{toolkit}/bin/nvcc')} -arch=sm_61 -c main.cu")
    assert "dropped in CUDA 13.0" in said
    if nvcc == "@":  # no variable moves a path that the Makefile spells out
        assert "fix (" not in said
    else:
        cured_by(sandbox, said)


def test_a_makefile_that_names_its_toolkit_gets_no_other_on_the_path(make, sandbox, toolkit):
    conda = parts.conda_toolkit()
    sandbox.env["CONDA_PREFIX"] = str(conda)
    sandbox.put_first("PATH", conda / "bin")
    (sandbox.home / "host.cpp").write_text("#include <nccl.h>")
    said = make(f"g++ -I{toolkit}/include -c host.cpp")
    assert f"{toolkit} (CUDA 13.0) lacks" in said and "nvidia-nccl-cu13" in said and "fix (" not in said


def test_a_silent_makefile_gets_no_promise_about_the_path(make, sandbox):
    sandbox.env["CONDA_PREFIX"] = str(parts.conda_toolkit())
    said = make("@nvcc -arch=sm_61 -c main.cu")
    assert "if this build uses the nvcc on PATH" in said and "fix (checked" not in said


def test_a_failure_in_the_middle_of_much_output(make):
    noise = "@yes 'compiling a source with -Werror' | head -c 5000000"
    assert "error[arch-unsupported]" in make(noise, "-nvcc -arch=sm_61 -c main.cu 2>&1", noise, "@false")


def test_python_whose_import_fails(venv, toolkit):
    venv.extension("native", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    done = venv.sandbox.cudaguard("run", "--", venv.python, "-c", "import native")
    assert done.returncode == 1 and "import native will fail" in done.stderr
    venv.sandbox.paste(pasted_fix(done.stderr))
    assert venv.error_of("import native") is None


def test_a_program_that_finds_no_driver(sandbox, toolkit):
    report = "int n; auto e = cudaGetDeviceCount(&n); puts(cudaGetErrorString(e)); return e != 0;"
    (sandbox.home / "main.cu").write_text(f"#include <cstdio>\nint main() {{ {report} }}")
    sandbox.ok(toolkit / "bin/nvcc", "main.cu", "-o", "app")
    done = sandbox.cudaguard("run", "--", "./app")
    assert done.returncode == 1 and "error[driver-absent]" in done.stderr and "too old" not in done.stderr


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(
    "says", ["warning: no usable GPU found", "load_backend: loaded CPU backend from @/libggml-cpu.so"]
)
def test_a_program_that_succeeds_on_the_cpu(sandbox, toolkit, says):
    world = World(sandbox.home)
    world.library("libggml-cuda.so", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    opens = f'if (!dlopen("{world.root}/libggml-cuda.so", 2)) puts("{says.replace("@", str(world.root))}");'
    world.compile("llama-server", f"void *dlopen(); int puts(); int main() {{ {opens} }}")
    sandbox.env["CUDA_HOME"] = str(toolkit)
    done = sandbox.cudaguard("run", "--", "./llama-server")
    assert done.returncode == 0 and "fell back to the CPU" in done.stderr
    assert "warning[library-unreachable]" in done.stderr
    sandbox.paste(pasted_fix(done.stderr))
    done = sandbox.cudaguard("run", "--", "./llama-server")
    assert (done.stdout, done.stderr) == ("", "")


def test_an_error_that_a_command_gets_over_is_left_alone():
    assert run("echo", "libcudart.so.12: cannot open shared object file").stderr == b""
