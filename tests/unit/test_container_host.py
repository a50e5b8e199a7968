"""The check of Docker and Podman, on a made-up root in which no program can be run."""

import io
import json
import os
import shutil
import time
from dataclasses import replace

import hypothesis
import hypothesis.strategies as st
import pytest
from support.machine import machine_of
from support.sandbox import findings, valid_report
from support.world import script

from cudaguard_build.checks.helpers.gpu_options import DEVICE, GPUS, RUNTIME
from cudaguard_build.commands.container_host import check_container_host
from cudaguard_build.commands.probe_machine import probe_machine
from cudaguard_build.commands.run.suspects import examine
from cudaguard_build.explanations import explanation
from cudaguard_build.filesystem import FileSystem
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.explain import explain
from cudaguard_build.machine.rooted import RootedFileSystem
from cudaguard_build.machine.runner import NoRunner
from cudaguard_build.machine.tree import tree_on_disk
from cudaguard_build.platforms.linux.glibc import INTERPRETERS
from cudaguard_build.render.text import text
from cudaguard_build.settings import Settings

DRIVER, OLD_DRIVER = "590.44.01", "580.65.06"
DAEMON_JSON, CDI = "/etc/docker/daemon.json", "/etc/cdi/nvidia.yaml"
REGISTERED = {"runtimes": {"nvidia": {"args": [], "path": "nvidia-container-runtime"}}}
ROOTLESS = {"DOCKER_HOST": "unix:///run/user/1000/docker.sock"}
GENERATE = "sudo nvidia-ctk cdi generate --output="
# The layout of nvidia-ctk 1.20, and that of earlier releases, which sort the keys.
YAML = """---
cdiVersion: {format}
kind: nvidia.com/gpu
devices:
    - name: all
      containerEdits:
        deviceNodes:
            - path: /dev/nvidia0
containerEdits:
    hooks:
        - hookName: createContainer
          path: /usr/bin/nvidia-cdi-hook
    mounts:
        - hostPath: /usr/lib/libcuda.so.{driver}
          containerPath: /only/in/the/container
        # - hostPath: /commented/out, path: /too
"""
SORTED_YAML = """cdiVersion: "{format}"
containerEdits:
  mounts:
  - containerPath: /only/in/the/container
    hostPath: '/usr/lib/libcuda.so.{driver}'  # the driver
devices:
- containerEdits:
    deviceNodes:
    - hostPath: /dev/nvidia0
      path: /dev/nvidia0
  name: all
kind: nvidia.com/gpu
"""
JSON = (
    '{{"cdiVersion":"{format}","kind":"nvidia.com/gpu","devices":[{{"name":"all","containerEdits":'
    '{{"mounts":[{{"hostPath":"/usr/lib/libcuda.so.{driver}","containerPath":"/x"}}]}}}}]}}'
)


class Host(FileSystem):
    """A machine with a driver. Tests may run as root, so `closed` stands in for file permissions."""

    def __init__(self, root):
        self.root, self.closed = root, set()
        self.write("/proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX Kernel Module  {DRIVER}  Tue")
        for path in "/dev/nvidia0", f"/usr/lib/libcuda.so.{DRIVER}", "/run/systemd/system/x":
            self.write(path)
        self.write(loader := INTERPRETERS[machine_of().arch])
        shutil.copy(loader, self.at(loader))

    def locate(self, path, *, follow=True):
        return f"{self.root}{self._now().look_up(path, follow=follow).path}"

    def resolve(self, path):
        return self._now().resolve(path)

    def _now(self):
        return RootedFileSystem(tree_on_disk(str(self.root)))

    def allows(self, path, access):
        return path not in self.closed and super().allows(path, access)

    def at(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, content=""):
        self.at(path).parent.mkdir(parents=True, exist_ok=True)
        self.at(path).write_text(content if isinstance(content, str) else json.dumps(content))

    def install(self, *names, toolkit=False):
        nvidia = "ctk", "cdi-hook", "container-runtime", "container-runtime-hook"
        for name in *names, *(f"nvidia-{each}" for each in nvidia if toolkit):
            script(self.at(f"/usr/bin/{name}"), "exit 1")

    def spec(self, path=CDI, driver=DRIVER, layout=YAML, version="0.5.0"):
        self.write(path, layout.format(driver=driver, format=version))

    def podman_version(self, version):
        others = "Package: podman-docker\nVersion: 9.9\n\nPackage: podman\nStatus: install ok installed\n"
        self.write("/var/lib/dpkg/status", f"{others}Version: {version}+ds1-1\n")

    def machine(self, env):
        return replace(machine_of({"PATH": "/usr/bin", "HOME": "/home/u", **env}), fs=self, runner=NoRunner())

    def probe(self, env=(), **settings):
        report = probe_machine(self.machine(dict(env)), Settings(**settings), None, False)
        valid_report(json.dumps(report.to_dict()))
        assert {each.severity for each in report.findings if each.code == "container-host"} <= {"note"}
        return report

    def after_failure(self, *arguments):
        return check_container_host(self.machine({}), Settings(), *arguments)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture
def docker(host):
    host.install("docker", "dockerd", toolkit=True)
    host.write(DAEMON_JSON, REGISTERED)
    return host


@pytest.fixture
def podman(host):
    host.install("podman", toolkit=True)
    return host


def notes(report):
    return [(each.message, *each.alternatives) for each in report.findings if each.code == "container-host"]


def rows(report):
    return {each.name: each.options or each.status for each in report.engines}


def gaps(report):
    return " ".join(each.reason for each in report.skipped if each.code == "container-host")


def test_nothing_is_said_without_an_engine_or_a_driver(host):
    def is_silent(report):
        return not (report.engines or notes(report) or gaps(report))

    assert is_silent(host.probe()) and host.after_failure() is None
    host.install("docker", "dockerd")
    assert not is_silent(host.probe())
    for settings in {"ignore": frozenset({"container-host"})}, {"runtime": "elsewhere"}:
        assert is_silent(host.probe(**settings))
    host.at("/proc/driver/nvidia/version").unlink()
    assert is_silent(host.probe())
    ((message, _),) = notes(host.after_failure())
    assert message.endswith("no NVIDIA driver is loaded on this machine")


def test_a_missing_toolkit_is_one_finding_for_both_engines(host):
    host.install("docker", "dockerd", "podman")
    report = host.probe()
    ((message, hint),) = notes(report)
    assert message.startswith("Docker and Podman cannot") and message.endswith("Toolkit is not installed")
    commands = f"sudo nvidia-ctk runtime configure --runtime=docker && {GENERATE}{CDI}"
    assert hint.startswith("install") and hint.endswith(f": {commands} && sudo systemctl restart docker")
    assert rows(report) == {"Docker": "not set up", "Podman": "not set up"} and not report.failed
    assert findings(host.after_failure().to_dict()) == [("error", "container-host", "run")]
    assert host.after_failure().failed and rows(host.after_failure("podman")) == {"Podman": "not set up"}


def test_a_healthy_host(docker, podman):
    podman.spec()
    report = docker.probe()
    assert rows(report) == {"Docker": (GPUS, RUNTIME), "Podman": (DEVICE,)} and not notes(report)
    assert "\nDocker  set up for --gpus all and --runtime=nvidia\n" in text(report)
    assert docker.after_failure().outcome == "passed"


@pytest.mark.parametrize("content", ["", {}, {"runtimes": None}, "\ufeff{}"])
def test_only_the_runtime_option_needs_the_entry(docker, content):
    docker.write(DAEMON_JSON, content)
    report = docker.probe()
    ((message, hint),) = notes(report)
    assert message.startswith("Docker with --runtime=nvidia cannot") and rows(report) == {"Docker": (GPUS,)}
    assert hint.startswith("run") and "runtime configure" in hint
    failed = [docker.after_failure("docker", option).failed for option in ("", GPUS, RUNTIME)]
    assert failed == [False, False, True]


def test_a_default_runtime_whose_program_is_gone(docker):
    docker.write(
        DAEMON_JSON, {"default-runtime": "nvidia", "runtimes": {"nvidia": {"path": "/gone/runtime"}}}
    )
    docker.at("/run/systemd").rename(docker.at("/run/other"))
    ((message, hint),) = notes(report := docker.probe())
    assert "/gone/runtime, which was not found" in message and "other containers fail too" in message
    assert hint.endswith("sudo service docker restart") and rows(report) == {"Docker": "not set up"}
    assert docker.after_failure("docker", GPUS).failed


def test_a_daemon_that_is_older_than_the_toolkit(docker):
    docker.write("/run/docker.pid", "42")
    docker.write("/proc/42/cmdline", f"/usr/bin/dockerd\0--config-file={DAEMON_JSON}\0")
    assert not notes(docker.probe())
    os.utime(docker.at("/run/docker.pid"), (0, time.time() - 60))
    ((message, hint),) = notes(docker.probe())
    assert "hook has changed since the daemon started" in message and hint.endswith("restart docker")
    assert findings(docker.after_failure().to_dict()) == [("warning", "container-host", "run")]
    docker.write("/proc/42/cmdline", "/usr/bin/dockerd\0--add-runtime\0nvidia=/x\0")
    assert "--add-runtime" in gaps(docker.probe())


def test_rootless_docker_has_its_own_configuration(docker):
    docker.write("/home/u/.docker/config.json", {"currentContext": "mine"})
    meta = {"Name": "mine", "Endpoints": {"docker": {"Host": ROOTLESS["DOCKER_HOST"]}}}
    docker.write("/home/u/.docker/contexts/meta/0a/meta.json", meta)
    (_, cgroups), (_, register) = notes(docker.probe())
    assert cgroups.endswith("--in-place --set nvidia-container-cli.no-cgroups=true")
    config = "/home/u/.config/docker/daemon.json"
    assert (
        register.endswith(f"--config={config} && systemctl --user restart docker") and "sudo" not in register
    )
    docker.write(config, REGISTERED)
    docker.write("/etc/nvidia-container-runtime/config.toml", "[nvidia-container-cli]\nno-cgroups = true\n")
    assert rows(docker.probe()) == rows(docker.probe(ROOTLESS)) == {"rootless Docker": (GPUS, RUNTIME)}
    ((message, hint),) = notes(docker.probe({"DOCKER_CONTEXT": "default"}))
    assert "may be unable" in message and hint.endswith("no-cgroups=false")


def test_jetson_needs_the_runtime(docker):
    docker.write("/etc/nv_tegra_release")
    assert rows(docker.probe()) == {"Docker": (RUNTIME,)}


def test_docker_desktop(docker):
    env = {"DOCKER_HOST": "unix:///home/u/.docker/desktop/docker.sock"}
    ((message, hint),) = notes(docker.probe(env))
    assert (
        message.startswith("Docker Desktop cannot")
        and hint == "run: unset DOCKER_HOST && docker context use default"
    )
    docker.write("/dev/dxg")
    assert not notes(docker.probe(env)) and "virtual machine" in gaps(docker.probe(env))
    client = "/mnt/wsl/docker-desktop/cli-tools/usr/bin/docker"
    script(docker.at(client), "exit 1")
    docker.at("/usr/bin/docker").unlink()
    docker.at("/usr/bin/docker").symlink_to(client)
    assert "Docker Desktop" in gaps(docker.probe())


@pytest.mark.parametrize(
    ("path", "content", "env", "reason"),
    [
        ("/snap/bin/docker", "", {}, "the Docker snap"),
        ("/.dockerenv", "", {}, "this is a container"),
        ("/x", "", {"DOCKER_HOST": "ssh://hunter2@builder"}, "remote"),
        ("/x", "", {"DOCKER_CONTEXT": "hunter2"}, "context does not exist"),
        (DAEMON_JSON, '{"proxies":\n{"http-proxy": "hunter2",}}', {}, "not valid JSON (line 2)"),
        (DAEMON_JSON, {"runtimes": "hunter2"}, {}, "invalid value for runtimes"),
        (DAEMON_JSON, ["hunter2"], {}, "not a valid JSON object"),
        pytest.param(DAEMON_JSON, "[" * 100_000, {}, "not a valid JSON object", id="nested"),
        ("/home/u/.docker/config.json", '{"auths": hunter2}', {}, "config.json is not valid JSON"),
        (CDI, "hunter2", {}, "not a complete CDI specification"),
        ("/etc/cdi/nvidia.json", '{"kind": "nvidia.com/gpu", hunter2', {}, "not valid JSON"),
    ],
)
def test_what_cannot_be_checked_is_skipped(docker, path, content, env, reason):
    docker.write(path, content)
    report = docker.probe(env)
    assert reason in gaps(report) and rows(report) == {"Docker": "not checked"} and not notes(report)
    assert "hunter2" not in json.dumps(report.to_dict())


def test_a_client_without_a_daemon(host):
    host.install("docker")
    assert "only the client" in gaps(host.probe()) and host.after_failure().outcome == "not checked"


@pytest.mark.parametrize("path", [DAEMON_JSON, CDI, "/etc/cdi"])
def test_an_unreadable_file_is_no_pass(docker, path):
    docker.spec()
    docker.closed.add(path)
    assert f"{path} cannot be read" in gaps(report := docker.probe())
    assert rows(report) == {"Docker": "not checked"}


def test_a_fifo_does_not_block(podman):
    podman.at("/etc/cdi").mkdir(parents=True)
    os.mkfifo(podman.at(CDI))
    assert "not a regular file" in gaps(podman.probe())


def test_docker_as_a_name_for_podman(podman):
    script(podman.at("/usr/bin/docker"), 'exec /usr/bin/podman "$@"')
    podman.write("/etc/cdi/amd.json", {"cdiVersion": "0.5.0", "kind": "amd.com/gpu"})
    ((message, hint),) = notes(podman.after_failure("docker"))
    assert message.startswith("Podman cannot") and hint == f"run: {GENERATE}{CDI}"
    podman.spec()
    podman.podman_version("4.9.3")
    assert rows(podman.probe()) == {"Podman": (DEVICE,)} and not notes(podman.probe())
    assert notes(podman.after_failure("docker", GPUS))[0][1] == f"use {DEVICE} instead"


@pytest.mark.parametrize("layout", [YAML, SORTED_YAML, JSON], ids=["yaml", "sorted", "json"])
def test_a_specification_for_another_driver(podman, layout):
    podman.spec(layout=layout)
    assert rows(podman.probe()) == {"Podman": (DEVICE,)}
    podman.spec(driver=OLD_DRIVER, layout=layout)
    report = podman.probe()
    ((message, hint),) = notes(report)
    assert f"]: {message}\n      hint: {hint}\n" in explanation("container-host")
    assert any(each.predicts_failure for each in report.findings if each.code == "container-host")


def test_the_last_directory_wins(podman):
    podman.spec(driver=OLD_DRIVER)
    podman.spec("/var/run/cdi/nvidia.yaml")
    assert not notes(podman.probe())
    podman.write(
        "/etc/containers/containers.conf", '[engine]\ncdi_spec_dirs = [\n"/var/run/cdi",\n"/etc/cdi"]'
    )
    assert notes(podman.probe())[0][1] == f"run: {GENERATE}{CDI}"


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("/usr/bin/nvidia-cdi-hook", f"run: {GENERATE}"),
        (f"/usr/lib/libcuda.so.{DRIVER}", "reboot"),
        ("/dev/nvidia0", "run: sudo nvidia-smi -L && sudo nvidia-ctk system create-device-nodes"),
    ],
)
def test_a_host_file_that_is_gone(podman, path, start):
    podman.spec()
    podman.at(path).unlink()
    ((message, hint),) = notes(podman.probe())
    assert message.endswith(f"{path}, which does not exist") and hint.startswith(start)
    assert podman.after_failure().failed == (path != "/dev/nvidia0")


def test_two_specifications_in_one_directory(docker, podman):
    script(docker.at("/usr/bin/dockerd"), "# nvidia-cdi-hook")
    podman.spec()
    podman.spec("/etc/cdi/nvidia.json", OLD_DRIVER, JSON)
    ((_, hint),) = notes(report := podman.probe())
    assert hint == "run: sudo mv /etc/cdi/nvidia.json /etc/cdi/nvidia.json.disabled"
    assert rows(report) == {"Docker": (GPUS, RUNTIME), "Podman": "not set up"}


def test_only_a_recent_docker_uses_the_specification_for_gpus(docker):
    docker.spec(driver=OLD_DRIVER)
    assert rows(docker.probe()) == {"Docker": (GPUS, RUNTIME)}
    assert not docker.after_failure("docker", GPUS).failed
    script(docker.at("/usr/bin/dockerd"), "#" * ((1 << 20) - 15) + "nvidia-cdi-hook")  # across two reads
    assert rows(docker.probe()) == {"Docker": (RUNTIME,)} and docker.after_failure("docker", GPUS).failed
    docker.spec()
    docker.at("/usr/bin/nvidia-container-runtime-hook").unlink()
    assert rows(docker.probe()) == {"Docker": (GPUS, RUNTIME, DEVICE)}
    docker.write(DAEMON_JSON, {**REGISTERED, "features": {"cdi": False}})
    assert rows(docker.probe()) == {"Docker": (RUNTIME,)}


def test_an_old_podman(podman):
    podman.spec("/var/run/cdi/nvidia.yaml", version="0.7.0")
    podman.podman_version("5.1.0")
    assert not notes(podman.probe())
    podman.podman_version("4.9.3")
    ((message, hint),) = notes(podman.probe())
    assert "Podman 4.9 cannot read" in message and "no-additional-gids" in hint and hint.endswith(CDI)
    podman.spec()
    assert not notes(podman.probe())
    podman.podman_version("3.4.4")
    assert notes(podman.probe())[0][1].startswith("upgrade")


_KEYS = st.sampled_from(["runtimes", "nvidia", "path", "features", "cdi", "cdi-spec-dirs", "default-runtime"])
_TEXT = st.text("/a\0\n\ud800", max_size=4)
_VALUES = st.recursive(
    st.none() | st.booleans() | _TEXT, lambda x: st.lists(x) | st.dictionaries(_KEYS, x), max_leaves=6
)


@hypothesis.given(st.dictionaries(_KEYS, _VALUES), st.integers(0, len(YAML)))
def test_no_content_is_a_crash(docker, podman, config, length):
    docker.write(DAEMON_JSON, config)
    docker.write(CDI, YAML.format(driver=DRIVER, format="0.5.0")[:length])
    assert len(docker.after_failure().engines) == 2


def test_run_checks_the_engine_that_has_failed(docker):
    docker.write(DAEMON_JSON, {})
    clues = find_clues(
        io.BytesIO(b"docker: Error response from daemon: unknown or invalid runtime name: nvidia")
    )

    def report_for(*command):
        return examine(docker.machine({}), Settings(), command, [], clues, explain(clues), [])

    assert f"not registered in {DAEMON_JSON}" in text(report_for("docker", "run", "--runtime=nvidia", "x"))
    assert report_for("ssh", "other", "docker", "run", "--runtime=nvidia", "x") is None
