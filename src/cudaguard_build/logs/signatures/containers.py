"""Docker, Kubernetes and NVIDIA's container toolkit."""

from .. import remedies
from ..signature import Cause, Signature

_NO_TOOLKIT = (
    Cause(
        "the runtime is not registered in the configuration of the node's containerd or CRI-O",
        "install the NVIDIA Container Toolkit on the node, register it for that runtime, restart the runtime, and create the RuntimeClass nvidia",
        "kubernetes",
    ),
    Cause(
        "Podman has no CDI specification for the GPUs",
        "install the NVIDIA Container Toolkit and generate one; then {give_gpu}, which needs Podman 4.1",
        "podman",
        (remedies.set_up_engine,),
    ),
    Cause(
        "Docker Desktop has GPU support only on Windows with the WSL 2 backend",
        "there, turn that backend on and use --gpus all in place of the nvidia runtime; on Linux, use Docker Engine",
        "docker_desktop|windows",
    ),
    Cause(
        "the Docker snap does not use the host's container toolkit",
        "replace it with Docker Engine from docker-ce",
        "snap",
    ),
    Cause(
        "the NVIDIA Container Toolkit is not installed on the host, or Docker has not been configured and restarted since",
        "install the package nvidia-container-toolkit from NVIDIA's repository, and register it; the restart stops running containers",
        "-kubernetes -podman -docker_desktop -windows -snap",
        (remedies.set_up_engine,),
    ),
    Cause(
        "the engine is Docker Desktop or the Docker snap, which do not use the host's toolkit",
        "on Linux, use Docker Engine from docker-ce and its default context; on Windows, use the WSL 2 backend and --gpus all",
        "-kubernetes -podman -docker_desktop -windows -snap",
    ),
    Cause("the host has no NVIDIA GPU", "remove the GPU option or reservation", "-has_gpu"),
)

SIGNATURES = {
    "no-container-toolkit": Signature(
        "Docker, Podman, containerd, Kubernetes, NVIDIA's device plugin and the shell",
        (
            r"could not select device driver",
            r"unknown (?:or invalid runtime name:|runtime specified) nvidia",
            r"nvidia-container-runtime(?:-hook)?\"?: (?:executable file not found|no such file)",
            r"no runtime for \"nvidia\" is configured",
            r"nvidia-docker: (?:command )?not found",
            r"runtimeclass \"nvidia\" not found",
            r"incompatible (?:platform|strategy) detected.{0,200}nvidia container toolkit",
            r"nvidia-container-runtime: find runc path",
            r"oci runtime \"nvidia\" not found",
            r"nvidia-(?:ctk|container-cli|container-toolkit|cdi-hook)\W{0,3}(?::|stat) ?.{0,40}?(?:executable file not found|command not found)",
        ),
        "container-host",
        "run",
        "the container engine is not set up to give a container a GPU",
        (*_NO_TOOLKIT,),
    ),
    "no-cdi-file": Signature(
        "Docker, Podman and containerd",
        (
            r"unresolvable cdi devices \S{0,20}nvidia\.com",
            r"failed to discover gpu vendor from cdi",
            r"stat nvidia\.com/gpu=\S{1,60} no such file",
        ),
        "container-host",
        "run",
        "the container engine has no CDI specification for the GPU",
        (
            Cause(
                "no specification was generated",
                "install the NVIDIA Container Toolkit on the engine's host, and generate one",
                "",
                (remedies.new_cdi_file,),
            ),
            Cause(
                "the engine is too old for CDI, or for the specification's version",
                "upgrade it: CDI needs Podman 4.1, or Docker 25 with the feature turned on",
            ),
            _NO_TOOLKIT[-1],
        ),
    ),
    "stale-cdi-file": Signature(
        "CDI, crun and runc",
        (
            r"mount error: stat failed: (?P<device>/dev/nvidia[\w-]{0,20})",
            r"failed to stat cdi host device \"/dev/(?:nvidia|dri)",
            r"(?:error mounting|cannot stat|stat'ing file|fulfil mount request: open) ['\"]?\S{0,80}(?:lib\w{0,12}nvidia|libcuda|libnv|/nvidia-)",
        ),
        "container-host",
        "run",
        "a file or device of the driver that the container should get is missing on the host",
        (
            Cause(
                "the host has not created {device}, as happens without a display",
                "load the driver's modules on the host, or limit NVIDIA_DRIVER_CAPABILITIES to compute,utility",
            ),
            Cause(
                "the driver has changed since the CDI specification was generated",
                "generate it again, and recreate the container",
                "",
                (remedies.new_cdi_file,),
            ),
            Cause(
                "the driver is not fully loaded, or nvidia-persistenced is not running",
                "reboot, check that nvidia-smi works on the host, and start that service",
            ),
        ),
    ),
    "container-without-gpu": Signature(
        "runc, crun and the shell",
        (r"nvidia-smi\W{0,8}(?:executable file )?not found in \$path", r"exec: nvidia-smi: not found"),
        "container-host",
        "run",
        "the container has no nvidia-smi, which comes from the host with the GPU",
        (
            Cause("the container was started without the GPU", "{give_gpu}"),
            *(each.only("-apptainer") for each in _NO_TOOLKIT[:5]),
            Cause(
                "NVIDIA_DRIVER_CAPABILITIES in the image lacks utility",
                "set it to compute,utility",
                "-apptainer",
            ),
        ),
    ),
    "no-gpu-node": Signature(
        "Kubernetes",
        (r"insufficient nvidia\.com/gpu",),
        "container-host",
        "run",
        "no node offers as many free GPUs as the pod requests",
        (
            Cause(
                "NVIDIA's device plugin is not running, or finds no GPU",
                "read the plugin's log; its node needs the driver, and the container toolkit as the default runtime or a RuntimeClass",
            ),
            Cause(
                "other pods hold the GPUs, or the pod requests more than one node has",
                "compare the request with the node's allocatable nvidia.com/gpu",
            ),
        ),
    ),
    "old-docker": Signature(
        "Docker",
        (r"unknown flag: --gpus",),
        "container-host",
        "run",
        "this engine has no --gpus option",
        (Cause("Docker is older than 19.03", "upgrade Docker, and install the NVIDIA Container Toolkit"),),
    ),
    "image-too-new": Signature(
        "nvidia-container-cli",
        (
            r"unsatisfied condition: cuda ?>= ?(?P<wanted>\d{1,2}\.\d)",
            r"unsupported cuda version: driver [\d.]{3,5} < image (?P<wanted>\d{1,2}\.\d)",
            r"nvidia-container-cli: requirement error",
        ),
        "driver-too-old",
        "run",
        "the host driver does not meet the image's requirement[[ of CUDA {wanted}]]",
        (
            Cause("the host driver is too old", "install a newer driver[[ ({lowest_driver} or later)]]"),
            Cause(
                "the image is too new for a driver that you cannot upgrade",
                "use an image for the CUDA version that nvidia-smi shows; within one major version, NVIDIA_DISABLE_REQUIRE=1 in the container often works",
            ),
        ),
    ),
    "host-driver": Signature(
        "nvidia-container-cli",
        (
            r"nvidia-container-cli: initialization error: (?!nvml error: (?:driver/library|insufficient perm))",
            r"nvidia-container-cli(?:\.real)?: (?:(?P<device>device)|detection) error",
            r"nvidia-container-cli\.real: initialization error",
        ),
        "container-host",
        "run",
        "the container toolkit could not find a working driver or the requested GPU on the host",
        (
            Cause(
                "the requested GPU does not exist on the host",
                "request one that nvidia-smi lists there",
                "device",
            ),
            Cause(
                "WSL or Docker Desktop does not pass the GPU through",
                "use WSL 2 on Windows 10 21H2 or later, install the driver in Windows and none in Linux, and update WSL and Docker Desktop",
                "wsl|windows",
            ),
            Cause(
                "the host driver is missing or not loaded",
                "get nvidia-smi working on the host, and restart the engine",
                "-driver_works",
            ),
            Cause(
                "the engine is Docker Desktop or the Docker snap, which cannot reach the driver on Linux",
                "use Docker Engine from docker-ce and its default context; under WSL, update WSL and Docker Desktop",
                "-podman -kubernetes -wsl -windows",
            ),
            Cause(
                "the container toolkit is broken, or older than the driver",
                "reinstall the current nvidia-container-toolkit, and register it again",
                "-windows",
                (remedies.set_up_engine,),
            ),
        ),
        hides=("driver-load",),
    ),
    "image-has-driver": Signature(
        "nvidia-container-cli",
        (r"nvidia-container-cli: mount error: file creation failed",),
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
        (
            r"nvml error: (?P<denied>insufficient permissions)",
            r"failed to initialize nvml: (?:unknown error|(?P<denied>insufficient permissions)|(?P<blocked>gpu access blocked))",
        ),
        "driver-unusable",
        "run",
        "NVML could not access the GPU",
        (
            Cause(
                "this version of Windows or WSL has no GPU support, or the driver does not",
                "use WSL 2 on Windows 10 21H2 or later, and update WSL and the Windows driver",
                "blocked|wsl",
            ),
            Cause(
                "the driver was upgraded, and the old kernel module is still loaded",
                "reboot",
                "-denied -blocked -container",
            ),
            Cause(
                "systemd revoked a running container's access, or the container toolkit is configured not to manage cgroups",
                "restart the container; set no-cgroups = false in the toolkit's config.toml, or use CDI or the cgroupfs driver",
                "-denied -blocked",
            ),
            Cause(
                "SELinux or the group of the device files denies access",
                "start a container with --security-opt label=disable, or add the user to the group that owns /dev/nvidia*",
                "-blocked",
            ),
        ),
    ),
    "container-mount": Signature(
        "nvidia-container-cli, CDI and runc",
        (
            r"nvidia-container-cli(?:\.real)?: (?:mount|(?P<ldcache>ldcache)|container) error: (?!file creation|stat failed: /dev)(?:.{0,200}?(?P<cgroup>cgroup|device rules))?",
        ),
        "container-host",
        "run",
        "the container toolkit could not mount the host driver into the container",
        (
            Cause(
                "the container toolkit may not change cgroups, as in rootless Docker or LXC, or is too old for cgroup v2",
                "upgrade nvidia-container-toolkit; without root, set no-cgroups = true in its config.toml",
                "cgroup",
            ),
            Cause(
                "the container toolkit cannot run ldconfig",
                "upgrade it, and set ldconfig in its config.toml to the host's: @/sbin/ldconfig, or @/sbin/ldconfig.real on Ubuntu",
                "ldcache",
            ),
            Cause(
                "the driver was upgraded while the engine was running",
                "restart the engine, or reboot",
                "-cgroup -ldcache",
            ),
            Cause(
                "the container toolkit is too old for this driver or kernel",
                "upgrade nvidia-container-toolkit",
                "-cgroup -ldcache",
            ),
        ),
    ),
}
