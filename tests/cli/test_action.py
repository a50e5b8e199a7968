"""Runs the step of action.yml as GitHub's runner would."""

import re
import sys

import pytest
import yaml
from support import images, parts
from support.world import script

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACTION = yaml.safe_load((parts.CHECKOUT / "action.yml").read_text())


def run_action(sandbox, python, inputs):
    [step] = ACTION["runs"]["steps"]
    assert inputs.keys() <= ACTION["inputs"].keys() and "${{" not in step["run"]
    values = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | inputs

    def expand(text):
        return re.sub(r"\$\{\{ inputs\.([\w-]+) \}\}", lambda match: values[match[1]], text)

    env = {name: expand(value) for name, value in step["env"].items()}
    env |= {"GITHUB_ACTION_PATH": parts.CHECKOUT, "RUNNER_TEMP": sandbox.home}
    env["PATH"] = f"{python.parent}:{sandbox.env['PATH']}"
    directory = sandbox.home / expand(step["working-directory"])
    return sandbox.run("bash", "-eo", "pipefail", "-c", step["run"], env=env, cwd=directory)


@pytest.fixture
def python(sandbox):
    parts.call(parts.UV, "venv", "--seed", sandbox.home / "job")
    return sandbox.home / "job/bin/python"


@pytest.fixture
def layer(world):
    """An image's files. /app/good finds its libcudart, and /app/broken does not."""
    root = images.base_system(world.root / "root")
    cudart = world.library("root/app/lib/libcudart.so.13")
    code = "int f(); int main() { return f(); }"
    world.compile("root/app/good", code, cudart, "-Wl,-rpath,$ORIGIN/lib")
    world.compile("root/app/broken", code, cudart)
    return images.layer_of(root)


def test_the_action(sandbox, world, python):
    cudart = world.library("cuda/libcudart.so.13")
    world.compile("my dist/app $(touch ran)", "int f(); int main() { return f(); }", cudart)

    done = run_action(sandbox, python, {"paths": "my dist/app*\n", "target-arch": "RTX 4090"})
    assert done.returncode == 1, done.stdout + done.stderr
    assert done.stdout.startswith("::error title=cudaguard library-unreachable::app $(touch ran) ")

    sandbox.register(cudart.parent)
    inputs = {"working-directory": "my dist", "paths": "app $(touch ran)", "args": "--ignore\ndriver-absent"}
    done = run_action(sandbox, python, inputs)
    assert done.returncode == 0 and "cudaguard passed" in done.stdout and "driver-absent" not in done.stdout

    done = run_action(sandbox, python, {"paths": "*.whl"})
    assert done.returncode == 2 and "*.whl" in done.stderr
    assert not list(sandbox.home.rglob("ran"))
    assert sandbox.run(python, "-c", "import cudaguard_build").returncode


def test_an_image_on_disk(sandbox, python, layer):
    script(python.parent / "docker", "touch ran")
    name = "my image $(touch ran).tar"
    archive = images.docker_archive([zstd.compress(layer)], Entrypoint=["/app/broken"])
    (sandbox.home / name).write_bytes(archive)

    done = run_action(sandbox, python, {"image": name, "target-driver": "580"})
    assert done.returncode == 1, done.stdout + done.stderr
    assert "::error title=cudaguard library-unreachable::" in done.stdout and "ENV LD_LIB" in done.stdout

    done = run_action(sandbox, python, {"image": f"{name}:test:latest", "platform": "linux/s390x"})
    assert done.returncode == 2 and "linux/s390x" in done.stderr, done.stdout + done.stderr

    done = run_action(sandbox, python, {"image": "root", "paths": "/app/good"})
    assert done.returncode == 0 and "cudaguard passed" in done.stdout, done.stdout + done.stderr

    # On the runner, this pattern matches a file that the image has too.
    done = run_action(sandbox, python, {"image": "root", "paths": "/usr/bin/chmo[d]"})
    assert done.returncode == 2 and "/usr/bin/chmo[d]" in done.stderr, done.stdout + done.stderr
    assert not list(sandbox.home.rglob("ran"))


def test_an_image_in_docker(sandbox, python, layer):
    (sandbox.home / "saved").write_bytes(images.docker_archive([layer], Entrypoint=["/app/broken"]))
    (sandbox.home / "server").mkdir()  # its source code

    def run(docker, **inputs):
        script(python.parent / "docker", f"printf '%s\\n' \"$@\" >arguments\n{docker}")
        done = run_action(sandbox, python, {"image": "server:latest"} | inputs)
        return done.returncode, done.stdout + done.stderr

    status, said = run("cat saved")
    assert status == 1 and "::error title=cudaguard library-unreachable::" in said, said
    assert (sandbox.home / "arguments").read_text() == "save\n--\nserver:latest\n"

    status, said = run("cat saved", paths="/app/good")
    assert status == 0 and "cudaguard passed" in said, said

    status, said = run("cat saved; exit 1", paths="/app/good")
    assert status == 2 and "::error title=cudaguard::docker save failed" in said, said

    status, said = run("cat saved", args="--no-such-option")
    assert status == 2 and "--no-such-option" in said and "docker save failed" not in said, said

    name = "--output=ran $(touch ran); *"
    status, said = run("echo No such image >&2; exit 1", image=name)
    assert status == 2 and "No such image" in said and "docker save failed" in said, said
    assert (sandbox.home / "arguments").read_text() == f"save\n--\n{name}\n"
    assert not list(sandbox.home.rglob("ran"))
