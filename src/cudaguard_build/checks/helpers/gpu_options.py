"""Decides which of a container engine's options can give a container a GPU."""

import itertools
import os
import shlex
from typing import NamedTuple

from ...machine import container_commands as commands
from ...machine.cdi import Cdi, Spec
from ...machine.container_commands import Command
from ...machine.container_engines import (
    HOOK,
    RUNTIME_PROGRAM,
    ContainerHost,
    Docker,
    DockerDesktop,
    Engine,
    Podman,
)
from ...machine.versions import dotted

GPUS, RUNTIME, DEVICE = "--gpus all", "--runtime=nvidia", "--device nvidia.com/gpu=all"
_INSTALL = f"install the package nvidia-container-toolkit ({commands.INSTALL_GUIDE})"
_NO_TOOLKIT = "the NVIDIA Container Toolkit is not installed"
_NAMES = "{} names {}, which does not exist"


class Obstacle(NamedTuple):
    reason: str
    commands: tuple[Command, ...] = ()
    first: str = ""  # what to do by hand, before the commands
    is_broken: bool = False  # it has been set up, and no longer works
    is_doubtful: bool = False
    is_unresolved: bool = False  # CDI has no such device, so --gpus falls back on the hook

    @property
    def hint(self) -> str:
        line = " && ".join(map(shlex.join, dict.fromkeys(self.commands)))
        stops = " (restarting Docker stops its containers)" * any("restart" in x for x in self.commands)
        return ", then ".join(filter(None, (self.first, line and f"run{stops}: {line}")))


def gpu_options(host: ContainerHost, engine: Engine) -> dict[str, Obstacle | None]:
    """Return each option that can be checked, with what is in its way, if anything."""
    if isinstance(engine, DockerDesktop):
        reason = "on Linux it runs containers in a virtual machine that has no GPU"
        first = "" if engine.has_alternative else "install Docker Engine"
        unset = (("unset", *engine.variables),) if engine.variables else ()
        return {GPUS: Obstacle(reason, (*unset, ("docker", "context", "use", "default")), first)}
    if not isinstance(engine, Docker | Podman):
        return {}
    options = _docker_options(host, engine) if isinstance(engine, Docker) else _podman_options(host, engine)
    if not host.has_driver:
        first = "install the NVIDIA driver, and check that nvidia-smi lists the GPU"
        return dict.fromkeys(options, Obstacle("no NVIDIA driver is loaded on this machine", first=first))
    return options


def _docker_options(host: ContainerHost, docker: Docker) -> dict[str, Obstacle | None]:
    restart = commands.restart_docker(rootless=docker.is_rootless, systemd=host.has_systemd)
    register = commands.register_runtime(docker.config if docker.is_rootless else None)
    # The hook alone serves --gpus, and a rootless one cannot change cgroups.
    cgroups = (commands.set_no_cgroups(True),) if docker.is_rootless and not docker.no_cgroups else ()
    options: dict[str, Obstacle | None] = {}
    device = _cdi_obstacle(host, docker.cdi)
    if docker.prefers_cdi and not (device and device.is_unresolved):
        options[GPUS] = None if docker.gaps else device
    elif not host.is_jetson:  # there the hook refuses to run without the runtime
        options[GPUS] = _hook_obstacle(docker, (*cgroups, restart))
    options[RUNTIME] = _runtime_obstacle(docker, (register, restart))
    # Few Docker users need CDI, so a specification that was never generated is not worth a remark.
    is_relevant = (device.is_broken or host.failed_option == DEVICE) if device else docker.has_cdi
    if is_relevant and docker.cdi.directories and not docker.gaps:
        options[DEVICE] = device
    if docker.runtime_is_default and options[RUNTIME]:
        return dict.fromkeys(options, options[RUNTIME])
    if changed := docker.changed_since_start:
        stale = Obstacle(f"{changed} has changed since the daemon started", (restart,), is_doubtful=True)
        option = RUNTIME if changed == docker.config or host.is_jetson else GPUS
        options[option] = options.get(option) or stale
    return options


def _hook_obstacle(docker: Docker, setup: tuple[Command, ...]) -> Obstacle | None:
    if HOOK not in docker.toolkit:
        return Obstacle(f"{HOOK} is not installed" if docker.toolkit else _NO_TOOLKIT, setup, _INSTALL)
    if docker.no_cgroups == docker.is_rootless:
        return None
    change = (commands.set_no_cgroups(docker.is_rootless),)
    if docker.is_rootless:
        return Obstacle("without root, the toolkit needs the setting no-cgroups = true", change)
    reason = "the toolkit's setting no-cgroups = true is meant for rootless Docker and LXC"
    return Obstacle(reason, change, is_doubtful=True)


def _runtime_obstacle(docker: Docker, setup: tuple[Command, ...]) -> Obstacle | None:
    if docker.runtime_exists:
        return None
    first = "" if RUNTIME_PROGRAM in docker.toolkit else _INSTALL
    effect = "; it is the default runtime, so other containers fail too" if docker.runtime_is_default else ""
    if docker.runtime:
        reason = f"the runtime nvidia in {docker.config} is {docker.runtime}, which was not found"
    elif first and not docker.toolkit and not effect:
        reason = _NO_TOOLKIT
    else:
        reason = f"the runtime nvidia is not registered in {docker.config}"
    return Obstacle(reason + effect, setup, first, is_broken=bool(docker.runtime or effect))


def _podman_options(host: ContainerHost, podman: Podman) -> dict[str, Obstacle | None]:
    if podman.gaps:
        return {}
    version, cdi = podman.version or (99,), podman.cdi
    if version < (4, 1):
        reason = f"Podman {dotted(version)} is too old for NVIDIA's CDI specifications"
        return {DEVICE: Obstacle(reason, first="upgrade to Podman 4.3 or later")}
    is_old = version < (5, 1)
    readable = tuple(each for each in cdi.specs if not is_old or each.format < (0, 7))
    obstacle = _cdi_obstacle(host, cdi._replace(specs=readable), is_old)
    if obstacle and cdi.specs and not readable:
        spec = cdi.specs[-1]
        reason = (
            f"Podman {dotted(version)} cannot read {spec.path}, which has CDI version {dotted(spec.format)}"
        )
        # The toolkit's service would overwrite a file in /var/run/cdi again.
        obstacle = _regenerate(host, reason, _new_path(cdi), is_old)
    if not obstacle and host.failed_option == GPUS and version < (5,):
        reason = f"Podman {dotted(version)} ignores that option"
        return {DEVICE: None, GPUS: Obstacle(reason, first=f"use {DEVICE} instead")}
    return {DEVICE: obstacle}


def _cdi_obstacle(host: ContainerHost, cdi: Cdi, old_format: bool = False) -> Obstacle | None:
    if not cdi.specs:
        where = " or ".join(cdi.directories) or "any directory that it searches"
        reason = f"there is no CDI specification for the GPUs in {where}" if host.has_ctk else _NO_TOOLKIT
        return _regenerate(host, reason, _new_path(cdi), old_format)._replace(is_broken=False)
    for one, other in itertools.combinations(cdi.specs, 2):
        if os.path.dirname(one.path) == os.path.dirname(other.path) and one.devices & other.devices:
            spare = other if _staleness(host, other) or not _staleness(host, one) else one
            reason = f"{one.path} and {other.path} define the same devices, so both are ignored"
            disable = "sudo", "mv", spare.path, f"{spare.path}.disabled"
            return Obstacle(reason, (disable,), is_broken=True, is_unresolved=True)
    if not (spec := next((each for each in reversed(cdi.specs) if "all" in each.devices), None)):
        reason = f"{cdi.specs[-1].path} does not define the device nvidia.com/gpu=all"
        first = "name one of the devices that nvidia-ctk cdi list shows"
        return Obstacle(reason, first=first, is_doubtful=True, is_unresolved=True)
    if stale := _staleness(host, spec):
        obstacle = _regenerate(host, stale, spec.path, old_format)
        # nvidia-ctk fails until the kernel module matches the new libraries.
        is_upgraded = any(each.endswith(f"/libcuda.so.{host.module_version}") for each in spec.missing)
        return obstacle._replace(first=obstacle.first or "reboot to load the upgraded driver" * is_upgraded)
    if not spec.missing:
        return None
    # Only device files are missing. Generated without them, the specification would lack what CUDA needs.
    obstacle = _regenerate(host, _NAMES.format(spec.path, spec.missing[0]), spec.path, old_format)
    create = commands.CREATE_DEVICES if host.module_version else ()
    return obstacle._replace(commands=(*create, *obstacle.commands), is_doubtful=True)


def _staleness(host: ContainerHost, spec: Spec) -> str | None:
    if spec.driver and host.module_version and spec.driver != host.module_version:
        return f"{spec.path} is for driver {spec.driver}, but the kernel module is {host.module_version}"
    files = (each for each in spec.missing if "/dev/" not in each)
    return next((_NAMES.format(spec.path, each) for each in files), None)


def _new_path(cdi: Cdi) -> str:
    """Return where to write a specification: in the first directory, over one that is there."""
    directory = cdi.directories[0] if cdi.directories else os.path.dirname(commands.CDI_FILE)
    there = (each.path for each in cdi.specs if os.path.dirname(each.path) == directory)
    return next(there, os.path.join(directory, os.path.basename(commands.CDI_FILE)))


def _regenerate(host: ContainerHost, reason: str, path: str, old_format: bool) -> Obstacle:
    generate = commands.generate_cdi(path, old_format=old_format)
    return Obstacle(reason, (generate,), "" if host.has_ctk else _INSTALL, is_broken=True)
