"""Docker, Podman and the NVIDIA Container Toolkit, as their files describe them. Nothing here is run."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import CannotCheck
from .cdi import DEFAULT_DIRS, Cdi, read_cdi
from .config_files import JsonFile, read_config
from .driver import Driver
from .machine import Machine
from .versions import Version, numbers

HOOK, RUNTIME_PROGRAM, CTK = "nvidia-container-runtime-hook", "nvidia-container-runtime", "nvidia-ctk"
_SERVICE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CDI_HOOK = "nvidia-cdi-hook"


@dataclass(frozen=True)
class Engine:
    """An engine of which nothing is known. Its subclasses are those whose files could be read."""

    name: str
    commands: tuple[str, ...]  # that start it
    gaps: tuple[str, ...]  # why it is not fully checked


@dataclass(frozen=True)
class DockerDesktop(Engine):
    """Docker Desktop for Linux, whose virtual machine has no GPU."""

    has_alternative: bool  # Docker Engine is installed too
    variables: tuple[str, ...]  # that select it, and outrank `docker context use`


@dataclass(frozen=True)
class Docker(Engine):
    config: str  # the path of daemon.json
    is_rootless: bool
    toolkit: frozenset[str]  # the toolkit's programs that the daemon can find
    runtime: str | None  # the program of the runtime named nvidia
    runtime_exists: bool
    runtime_is_default: bool
    no_cgroups: bool
    changed_since_start: str | None  # a file that the running daemon may not have seen
    cdi: Cdi
    has_cdi: bool  # CDI is known to be enabled
    prefers_cdi: bool  # --gpus uses a specification if there is one, and otherwise the hook


@dataclass(frozen=True)
class Podman(Engine):
    version: Version  # empty if it is not known
    cdi: Cdi


@dataclass(frozen=True)
class ContainerHost:
    engines: tuple[Engine, ...]
    has_driver: bool
    module_version: str | None
    has_ctk: bool
    has_systemd: bool
    is_jetson: bool
    has_failed: bool = False  # a container is known not to have started
    failed_option: str = ""  # the option with which it asked for a GPU, if that is known


def read_container_host(driver: Driver) -> ContainerHost:
    """Return the engines on the driver's machine, with the facts that they share."""
    machine, fs = driver.machine, driver.machine.fs
    has_gpu = driver.library and any(map(fs.exists, machine.platform.gpu_signs(machine)))
    return ContainerHost(
        tuple(_engines(driver)),
        has_driver=bool(driver.module_version or has_gpu),
        module_version=driver.module_version,
        has_ctk=bool(_as_service(machine, with_own_path=True).which(CTK)),
        has_systemd=fs.is_dir("/run/systemd/system"),
        is_jetson=fs.exists("/etc/nv_tegra_release"),
    )


def _engines(driver: Driver) -> Iterator[Engine]:
    machine = driver.machine
    docker, podman = machine.which("docker"), machine.which("podman")
    is_shim = bool(docker and podman) and _starts_podman(machine, docker or "")
    found = (
        ("Docker", ("docker",), None if is_shim else docker, _read_docker),
        ("Podman", ("podman", "docker") if is_shim else ("podman",), podman, _read_podman),
    )
    for name, commands, program, read in found:
        try:
            if program and not machine.platform.has_kernel_module:
                raise CannotCheck("on Windows it runs in a virtual machine, whose files cannot be read")
            if program and driver.in_container:
                raise CannotCheck("this is a container; run the check on its host")
            if program:
                yield read(driver, program, commands)
        except CannotCheck as reason:
            yield Engine(name, commands, (str(reason),))


def _starts_podman(machine: Machine, docker: str) -> bool:
    is_script = re.match(rb"(?s)#!.*\nexec \S*podman\b", machine.fs.read_bytes(docker, 4096))
    return bool(is_script) or os.path.basename(machine.fs.resolve(docker)) == "podman"


def _as_service(machine: Machine, *, with_own_path: bool) -> Machine:
    own = machine.entries("PATH") if with_own_path else []
    return machine.changed({"PATH": ":".join([*own, _SERVICE_PATH])})


def _config_home(machine: Machine) -> str:
    return machine.env.get("XDG_CONFIG_HOME") or f"{machine.env.get('HOME', '')}/.config"


def _docker_endpoint(machine: Machine) -> str:
    """Return the address that the client would connect to, which may hold a credential."""
    if host := machine.env.get("DOCKER_HOST"):
        return host
    home = machine.env.get("DOCKER_CONFIG") or f"{machine.env.get('HOME', '')}/.docker"
    context = machine.env.get("DOCKER_CONTEXT")
    context = context or JsonFile(machine.fs, f"{home}/config.json").get(str, "currentContext")
    if not context or context == "default":
        return "unix:///run/docker.sock"
    for meta in (JsonFile(machine.fs, x) for x in machine.fs.glob(f"{home}/contexts/meta", "*/meta.json")):
        if meta.get(str, "Name") == context:
            return meta.get(str, "Endpoints", "docker", "Host") or ""
    raise CannotCheck("the selected Docker context does not exist")


def _read_docker(driver: Driver, program: str, commands: tuple[str, ...]) -> Engine:
    machine = driver.machine
    real, endpoint = machine.fs.resolve(program), _docker_endpoint(machine)
    dockerd = _as_service(machine, with_own_path=True).which("dockerd")
    is_desktop = "/.docker/desktop/" in endpoint
    if re.search("/docker-desktop/|/Docker/resources/", real) or (is_desktop and driver.is_wsl):
        raise CannotCheck("Docker Desktop has its own toolkit, in a virtual machine that cannot be read")
    if is_desktop:
        variables = tuple(each for each in ("DOCKER_HOST", "DOCKER_CONTEXT") if machine.env.get(each))
        return DockerDesktop("Docker Desktop", commands, (), bool(dockerd), variables)
    if not (local := re.fullmatch(r"unix://(?:/var)?/run(/user/\d+)?/docker\.sock", endpoint)):
        raise CannotCheck("DOCKER_HOST or the Docker context selects a remote or nonstandard daemon")
    if not local[1] and machine.fs.exists("/snap/bin/docker", follow=False):
        raise CannotCheck(
            "the Docker snap has its own toolkit; see snap logs docker.nvidia-container-toolkit"
        )
    if not dockerd:
        raise CannotCheck("only the client is installed here")
    return _read_daemon(machine, dockerd, f"/run{local[1]}" if local[1] else None)


def _read_daemon(machine: Machine, dockerd: str, user_dir: str | None) -> Docker:
    """Read the system's daemon, or the rootless one whose runtime directory is `user_dir`."""
    fs, service = machine.fs, _as_service(machine, with_own_path=bool(user_dir))
    homes = ["/etc", _config_home(machine)] if user_dir else ["/etc"]
    config, pid_file = JsonFile(fs, f"{homes[-1]}/docker/daemon.json"), f"{user_dir or '/run'}/docker.pid"
    pid = fs.read_text(pid_file, 16).strip()
    arguments = fs.read_text(f"/proc/{pid}/cmdline").replace("\0", " ") if pid.isdigit() else ""
    other = rf"--(add-runtime|cdi-spec-dir|config-file(?![ =]{re.escape(config.path)}))"
    if option := re.search(other, arguments):
        raise CannotCheck(f"the daemon was started with {option[0]}, which is not checked")

    toolkit = {name: path for name in (HOOK, RUNTIME_PROGRAM, _CDI_HOOK) if (path := service.which(name))}
    runtime = config.get(str, "runtimes", "nvidia", "path")
    runtime = runtime or config.get(str, "runtimes", "nvidia", "runtimeType")
    settings = "\n".join(read_config(fs, f"{x}/nvidia-container-runtime/config.toml") for x in homes)
    started = fs.status(pid_file) if "dockerd" in arguments else None
    # A package manager preserves a program's mtime, so only its ctime shows when it was installed.
    changes = ((x, fs.status(x)) for x in (toolkit.get(HOOK, ""), config.path if runtime else ""))
    changed = (x for x, status in changes if started and status and status.st_ctime > started.st_mtime)

    is_enabled, directories = config.get(bool, "features", "cdi"), config.get(list, "cdi-spec-dirs")
    if directories is None:
        directories = [*DEFAULT_DIRS, *((f"{homes[-1]}/cdi", f"{user_dir}/cdi") if user_dir else ())]
    directories = (each for each in directories if isinstance(each, str) and each.startswith("/"))
    cdi = Cdi() if is_enabled is False else read_cdi(fs, directories)
    # The daemon states its version in no file. It has looked for this program since 29.2.
    is_recent = bool(cdi.specs) and _contains(machine, dockerd, _CDI_HOOK.encode())
    return Docker(
        "rootless Docker" if user_dir else "Docker",
        ("docker",),
        cdi.gaps,
        config=config.path,
        is_rootless=bool(user_dir),
        toolkit=frozenset(toolkit),
        runtime=runtime,
        runtime_exists=bool(runtime and service.which(runtime)),
        runtime_is_default=config.get(str, "default-runtime") == "nvidia",
        no_cgroups=bool(re.search(r"(?m)^[ \t]*no-cgroups[ \t]*=[ \t]*true", settings)),
        changed_since_start=next(changed, None),
        cdi=cdi,
        has_cdi=bool(is_enabled) or is_recent,
        prefers_cdi=is_recent and _CDI_HOOK in toolkit,
    )


def _contains(machine: Machine, path: str, text: bytes) -> bool:
    """Return whether a large file contains some text, without holding the file in memory."""
    with contextlib.suppress(OSError), open(machine.fs.locate(path), "rb") as file:
        window = b""
        while chunk := file.read(1 << 20):
            if text in (window := window[-len(text) :] + chunk):
                return True
    return False


def _read_podman(driver: Driver, program: str, commands: tuple[str, ...]) -> Engine:
    machine, fs = driver.machine, driver.machine.fs
    if machine.env.get("CONTAINER_HOST") or machine.env.get("CONTAINER_CONNECTION"):
        raise CannotCheck("CONTAINER_HOST or CONTAINER_CONNECTION selects a remote service")
    directories = list(DEFAULT_DIRS)
    for base in (f"{x}/containers/containers.conf" for x in ("/usr/share", "/etc", _config_home(machine))):
        for path in base, *fs.glob(f"{base}.d", "*.conf"):
            if setting := re.search(r"(?m)^[ \t]*cdi_spec_dirs\s*=\s*\[([^]]*)", read_config(fs, path)):
                named = re.findall(r"""["'](/[^"']*)""", re.sub("#.*", "", setting[1]))
                directories = [*directories, *named] if "append" in setting[1] else named
    cdi = read_cdi(fs, directories)
    hooks = [
        x for top in ("/usr/share", "/etc") for x in fs.glob(top, "containers/oci/hooks.d/*nvidia*.json")
    ]
    gaps = cdi.gaps + tuple(f"{each} is a deprecated OCI hook" for each in hooks[:1] if not cdi.specs)
    # Debian and Ubuntu have the releases that are too old for NVIDIA's current files.
    packages = fs.read_text("/var/lib/dpkg/status") if fs.resolve(program) == "/usr/bin/podman" else ""
    version = re.search(r"(?m)^Package: podman\n(?:.+\n)*?Version: (?:\d+:)?(\d+\.\d+)", packages)
    return Podman("Podman", commands, gaps, numbers(version[1]) if version else (), cdi)
