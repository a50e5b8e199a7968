"""The commands that set a container engine up for GPUs. Both `probe` and the advice for logs print these."""

Command = tuple[str, ...]

CDI_FILE = "/etc/cdi/nvidia.yaml"


def register_runtime(rootless_config: str | None = None) -> Command:
    """Return the command that adds NVIDIA's runtime to daemon.json: the system's, or a rootless daemon's."""
    command = "nvidia-ctk", "runtime", "configure", "--runtime=docker"
    return (*command, f"--config={rootless_config}") if rootless_config else ("sudo", *command)


def restart_docker(*, rootless: bool = False) -> Command:
    """Return the command that restarts the daemon, which looks for the toolkit only when it starts."""
    systemctl = ("systemctl", "--user") if rootless else ("sudo", "systemctl")
    return *systemctl, "restart", "docker"


def generate_cdi(path: str = CDI_FILE) -> Command:
    """Return the command that writes the CDI specification for the installed driver."""
    return "sudo", "nvidia-ctk", "cdi", "generate", f"--output={path}"
