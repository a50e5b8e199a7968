"""Runs the step of action.yml as GitHub's runner would."""

import re

import yaml
from support import parts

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


def test_the_action(sandbox, world):
    parts.call(parts.UV, "venv", "--seed", sandbox.home / "job")
    python = sandbox.home / "job/bin/python"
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
