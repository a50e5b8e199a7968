"""The commands that set a container engine up for GPUs. Both `probe` and the advice for logs print these."""

Command = tuple[str, ...]

CDI_FILE = "/etc/cdi/nvidia.yaml"
INSTALL_GUIDE = "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html"
# nvidia-smi creates the files of the GPUs, and nvidia-ctk the others, such as /dev/nvidia-uvm.
CREATE_DEVICES: tuple[Command, ...] = (
    ("sudo", "nvidia-smi", "-L"),
    ("sudo", "nvidia-ctk", "system", "create-device-nodes", "--control-devices", "--load-kernel-modules"),
)


def register_runtime(rootless_config: str | None = None) -> Command:
    """Return the command that adds NVIDIA's runtime to daemon.json: the system's, or a rootless daemon's."""
    command = "nvidia-ctk", "runtime", "configure", "--runtime=docker"
    return (*command, f"--config={rootless_config}") if rootless_config else ("sudo", *command)


def restart_docker(*, rootless: bool = False, systemd: bool = True) -> Command:
    """Return the command that restarts the daemon, which looks for the toolkit only when it starts."""
    if rootless:
        return "systemctl", "--user", "restart", "docker"
    return ("sudo", "systemctl", "restart", "docker") if systemd else ("sudo", "service", "docker", "restart")


def generate_cdi(path: str = CDI_FILE, *, old_format: bool = False) -> Command:
    """Return the command that writes the CDI specification. Podman before 5.1 needs `old_format`."""
    # An older nvidia-ctk writes that format anyway. It ignores the variable, but would reject the option.
    flags = "env", "NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS=no-additional-gids-for-device-nodes"
    return "sudo", *(flags if old_format else ()), "nvidia-ctk", "cdi", "generate", f"--output={path}"


def set_no_cgroups(value: bool) -> Command:
    """Return the command that stops NVIDIA's hook from changing cgroups, or allows it to."""
    setting = f"nvidia-container-cli.no-cgroups={str(value).lower()}"
    return "sudo", "nvidia-ctk", "config", "--in-place", "--set", setting
