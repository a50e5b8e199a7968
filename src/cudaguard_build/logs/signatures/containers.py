"""Docker, Kubernetes and NVIDIA's container toolkit."""

from ..signature import Cause, Signature

SIGNATURES = {
    "no-container-toolkit": Signature(
        "Docker, Podman, containerd, Kubernetes, NVIDIA's device plugin and the shell",
        {
            r"could not select device driver": 'could not select device driver "" with capabilities: [[gpu]].',
            r"unknown (?:or invalid runtime name:|runtime specified) nvidia": "unknown or invalid runtime name: nvidia",
            r"unresolvable cdi devices": "unresolvable CDI devices nvidia.com/gpu=all",
            r"failed to discover gpu vendor from cdi": "failed to discover GPU vendor from CDI: no known GPU vendor found",
            r"nvidia-container-runtime(?:-hook)?\"?: (?:executable file not found|no such file)": 'exec: "nvidia-container-runtime": executable file not found in $PATH',
            r"no runtime for \"nvidia\" is configured": 'no runtime for "nvidia" is configured',
            r"nvidia-docker: (?:command )?not found": "sh: nvidia-docker: command not found",
            r"runtimeclass \"nvidia\" not found": 'RuntimeClass "nvidia" not found',
            r"incompatible (?:platform|strategy) detected.{0,200}nvidia container toolkit": "Incompatible platform detected. If this is a GPU node, did you configure the NVIDIA Container Toolkit?",
        },
        "driver-absent",
        "run",
        "Docker or another container runtime cannot give the container a GPU",
        (
            Cause(
                "the NVIDIA Container Toolkit is not installed on the host, or not registered",
                "install nvidia-container-toolkit, run nvidia-ctk runtime configure --runtime=docker, and restart docker",
            ),
            Cause(
                "Podman or CDI has no specification for the GPUs",
                "nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml",
            ),
            Cause("the host has no NVIDIA GPU", "remove --gpus, or the GPU reservation in Compose"),
        ),
    ),
    "image-too-new": Signature(
        "nvidia-container-cli",
        {
            r"unsatisfied condition: cuda ?>= ?(?P<wanted>\d{1,2}\.\d)": "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver"
        },
        "driver-too-old",
        "run",
        "the image requires a driver that supports CUDA {wanted}, but the host driver is older",
        (
            Cause("the host driver is too old", "install a newer driver[[ ({lowest_driver} or later)]]"),
            Cause(
                "the image is too new for a driver that you cannot upgrade",
                "use an image for the CUDA version that nvidia-smi shows; within the same major version, NVIDIA_DISABLE_REQUIRE=1 often works",
            ),
        ),
    ),
    "host-driver": Signature(
        "nvidia-container-cli",
        {
            r"nvidia-container-cli: initialization error: (?!nvml error: driver/library)": "nvidia-container-cli: initialization error: load library failed: libnvidia-ml.so.1: cannot open shared object file",
            r"nvidia-container-cli: (?:device|detection) error": "nvidia-container-cli: device error: 1: unknown device",
            r"nvidia-container-cli\.real: (?:initialization|device|detection) error": "nvidia-container-cli.real: initialization error: driver rpc error: timed out",
        },
        "driver-absent",
        "run",
        "the container toolkit could not find a working driver or the requested GPU on the host",
        (
            Cause(
                "the host driver is missing or not loaded",
                "get nvidia-smi working on the host (under WSL, install the Windows driver), and restart Docker",
            ),
            Cause(
                "the container toolkit is broken, or older than the driver",
                "reinstall nvidia-container-toolkit, run ldconfig and nvidia-ctk runtime configure --runtime=docker, and restart Docker",
            ),
            Cause(
                "under WSL, this release of Docker Desktop or WSL does not pass the GPU through",
                "check that wsl -l -v shows version 2, on Windows 10 21H2 or later; run wsl --update and wsl --shutdown; upgrade Docker Desktop, or go back to the release that worked",
            ),
            Cause(
                "Docker Desktop on Linux and the Docker snap cannot access the GPU",
                "use Docker Engine from docker-ce, and run: docker context use default",
            ),
        ),
        hides=("driver-load",),
    ),
    "image-has-driver": Signature(
        "nvidia-container-cli",
        {
            r"nvidia-container-cli: mount error: file creation failed": "nvidia-container-cli: mount error: file creation failed: /x/libnvidia-ml.so.1: file exists"
        },
        "driver-shadowed",
        "run",
        "the image already has files at the paths where the driver is mounted",
        (
            Cause(
                "the image was built or committed with the driver in it",
                "delete libnvidia-* and libcuda.so* from /usr/lib/x86_64-linux-gnu in the image, and build the image without the NVIDIA runtime",
            ),
        ),
    ),
    "container-lost-gpu": Signature(
        "nvidia-smi",
        {
            r"failed to initialize nvml: (?:unknown error|insufficient permissions|gpu access blocked)": "Failed to initialize NVML: Unknown Error"
        },
        "driver-unusable",
        "run",
        "the process is not allowed to access the GPU device files",
        (
            Cause(
                "systemd revoked a running container's access, or the container toolkit is configured not to manage cgroups",
                "set no-cgroups = false in /etc/nvidia-container-runtime/config.toml, or native.cgroupdriver=cgroupfs in daemon.json; then restart Docker",
            ),
            Cause(
                "SELinux or the group permissions of the device files deny access",
                "pass --security-opt label=disable, or add the user to the group that owns the device files",
            ),
        ),
    ),
    "container-mount": Signature(
        "nvidia-container-cli, CDI and runc",
        {
            r"nvidia-container-cli(?:\.real)?: (?:mount|ldcache|container) error: (?!file creation)": "nvidia-container-cli: mount error: mount operation failed: /x: no such file or directory",
            r"failed to stat cdi host device \"/dev/nvidia": 'failed to stat CDI host device "/dev/nvidia-uvm": no such file or directory',
            r"(?:error mounting|cannot stat|fulfil mount request: open) ['\"]?\S{0,80}(?:lib\w{0,8}nvidia|libcuda|nvidia-persistenced)": "failed to fulfil mount request: open /usr/lib/libEGL_nvidia.so.570.1: no such file or directory",
        },
        "driver-unusable",
        "run",
        "the container toolkit could not mount the host driver into the container",
        (
            Cause(
                "the driver was upgraded while Docker was running, or after the CDI file was generated",
                "run systemctl restart docker, or reboot; with CDI, run nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml",
            ),
            Cause(
                "the container toolkit is too old for this host, or is not allowed to change cgroups (as in rootless Docker or LXC)",
                "upgrade nvidia-container-toolkit; without root, set no-cgroups = true in /etc/nvidia-container-runtime/config.toml",
            ),
            Cause(
                "the container toolkit is configured with the wrong path to ldconfig",
                "in its config.toml, set ldconfig to the path on the host: @/sbin/ldconfig, or @/sbin/ldconfig.real on Ubuntu",
            ),
        ),
    ),
}
