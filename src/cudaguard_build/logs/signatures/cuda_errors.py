"""CUDA's error codes that indicate a setup problem, matched by cudart's messages and by their names.

`libraries.py` reads their numbers.
"""

from ...edits import SetVariable
from .. import remedies, torch_installs
from ..signature import Cause, Role, Signature
from .common import (
    GPU_NOT_GIVEN,
    HIDDEN_GPU,
    NO_DRIVER,
    OLD_DRIVER,
    OLD_TORCH_FOR_GPU,
    TORCH_FOR_GPU,
    WSL_DRIVER,
)

_OLDER_BUILD = Cause(
    "the build is too new for a driver that you cannot upgrade",
    "use a build or toolkit for the CUDA version that nvidia-smi shows[[ ({driver_cuda})]] or an older one",
    "",
    (torch_installs.torch_for_driver,),
)
_STUCK_MODULE = Cause(
    "the kernel module nvidia_uvm has hung after a suspend or a crash, or is not loaded",
    "reload that module, or reboot",
    "-windows -wsl",
)
_BROKEN_DRIVER = Cause(
    "the driver is broken, partly upgraded, or incompatible with this build",
    "check that nvidia-smi works; reinstall the current driver (under WSL, in Windows, and update Windows and WSL), and reboot",
)

SIGNATURES = {
    "error-34": Signature(
        "CUDA",
        (r"driver is a stub library", r"error_stub_library"),
        "driver-shadowed",
        "run",
        "the toolkit's stub library was loaded instead of the driver (error 34)",
        (
            Cause(
                "a stubs directory is on LD_LIBRARY_PATH or in a RUNPATH",
                "remove the stubs directory from that path",
            ),
            *NO_DRIVER,
        ),
    ),
    "error-35": Signature(
        "CUDA, torch, FFmpeg, NVIDIA's images and applications",
        (
            r"driver version is insufficient",
            r"error_insufficient_driver",
            r"driver on your system is too old(?: \(found version (?P<encoded>\d{4,5}))?",
            r"nvidia insufficient driver",
            r"insufficient cuda driver",
            r"(?:nvidia|cuda|gpu) driver (?:version )?(?:[\d.]{2,10} )?(?:is )?too old",
        ),
        "driver-too-old",
        "run",
        "the driver is missing or too old for this CUDA major version (error 35)[[: it supports CUDA {driver_cuda}]]",
        (
            OLD_DRIVER,
            _OLDER_BUILD.only("torch driver_cuda -driver_fits"),
            Cause(
                "an old libcuda or the toolkit's stub is loaded in place of the driver's",
                "take its directory off {library_path}",
                "driver_fits",
            ),
            *(each.only("-encoded") for each in NO_DRIVER),
        ),
    ),
    "newer-driver": Signature(
        "FFmpeg, OptiX, NVIDIA's images and applications",
        (
            r"driver does not support the required nvenc api",
            r"(?:this container|image) was built for nvidia driver release (?P<release>\d{3})",
            r"optix_error_unsupported_abi_version",
        ),
        "driver-too-old",
        "run",
        "the program needs a newer driver[[ ({release} or later)]]",
        (
            Cause(
                "the driver is older than this build",
                "install a newer driver, on the host if this is a container; or use an older release of the program or image",
            ),
        ),
    ),
    "error-36": Signature(
        "CUDA",
        (r"not supported in the installed cuda driver", r"callrequiresnewerdriver"),
        "driver-too-old",
        "run",
        "a CUDA call needs a newer driver (error 36)",
        (
            Cause("the driver is older than the toolkit's minor version", "install a newer driver"),
            _OLDER_BUILD,
        ),
    ),
    "error-46": Signature(
        "CUDA",
        (r"busy or unavailable", r"error_devices?_unavailable"),
        "driver-refuses",
        "run",
        "the GPU is busy or unavailable (error 46)",
        (
            Cause(
                "the GPU is in exclusive compute mode, and another process is using it",
                "stop that process, choose another GPU with CUDA_VISIBLE_DEVICES, or have the compute mode set to default",
            ),
            Cause(
                "the GPU is out of memory, has hung, or is a virtual GPU without a license",
                "look at nvidia-smi, and reboot",
            ),
            _BROKEN_DRIVER,
        ),
    ),
    "module-not-loaded": Signature(
        "nvidia-smi, NVML, XLA, modprobe and the driver's installer",
        (
            r"couldn't communicate with the nvidia driver",
            r"nvml error: driver not loaded",
            r"modprobe: (?:fatal: module|error: could not insert) '?nvidia",
            r"nvml_?error_driver_?not_?loaded",
            r"unable to load the (?:kernel module 'nvidia|'nvidia-drm' kernel)",
            r"nvrm: (?:the nvidia probe routine|no nvidia (?:graphics adapter|devices?) probed)",
            r"(?:bad return status for module build.{0,200}?dkms/nvidia|error occurred while performing the step: \"building kernel modules)",
            r"nouveau kernel driver is currently in use",
        ),
        "driver-unusable",
        "run",
        "the driver's kernel module is not loaded",
        (
            WSL_DRIVER,
            Cause(
                "the module was not built for this kernel, or the driver is too old for it",
                "install the kernel's headers and a current driver with DKMS, and reboot",
                "-wsl",
            ),
            Cause(
                "Secure Boot rejects the module, or nouveau or vfio holds the GPU",
                "sign the module or turn off Secure Boot, disable the other driver, and reboot",
                "-wsl",
            ),
            Cause(
                "the machine has no NVIDIA GPU, or is WSL without GPU support",
                "use a machine or cloud instance that has one; under WSL, use WSL 2 with the Windows driver and no Linux driver",
                "-has_gpu",
            ),
        ),
    ),
    "error-100": Signature(
        "CUDA and TensorFlow",
        (
            r"no cuda-capable device",
            r"cuda_error_no_device",
            r"kernel driver does not appear to be running on this host",
            r"cudaerrornodevice",
        ),
        "driver-unusable",
        "run",
        "CUDA found no GPU (error 100)",
        (
            Cause(
                "the job did not request a GPU",
                "add --gres=gpu:1, use a partition that has GPUs, and leave CUDA_VISIBLE_DEVICES as the scheduler sets it",
                "batch_job",
            ),
            *NO_DRIVER[:4],
            HIDDEN_GPU,
            *NO_DRIVER[4:],
        ),
        Role.WARNING,
    ),
    "error-102": Signature(
        "CUDA",
        (r"have valid grid license", r"error_device_not_licensed"),
        "driver-refuses",
        "run",
        "the virtual GPU has no license (error 102)",
        (
            Cause(
                "nvidia-gridd could not reach its license server",
                "look at the license status in nvidia-smi, and fix the client token",
            ),
        ),
    ),
    "error-209": Signature(
        "CUDA, llama.cpp, torch and xformers",
        (
            r"gpu architecture in your current machine is \w{1,12}, which is not compatible",
            r"no kernel image is available",
            r"errornokernelimage",
            r"error_no_binary_for_gpu",
            r"invalid device function",
            r"(?:device kernel image is invalid|cuda_error_invalid_(?:image|source)|(?<!cudnn.)status_arch_mismatch)",
            r"(?:kernel (?P<kernel>\w{1,60}) )?has no device code compatible with cuda arch",
            r"named symbol not found",
            r"no kernel image available",
            r"invaliddevicefunction",
            r"is for sm\d{2,3}-sm\d{2,3}, but was built for sm",
            r"ggml was not compiled with any cuda arch",
        ),
        "arch-uncovered",
        "run",
        "the build has no code for the GPU[[ architecture sm_{number}]]",
        (
            Cause(
                "the build has code for this GPU, but the kernel[[ {kernel}]] is left out on it, as flash attention is on old GPUs",
                "turn off the feature that uses the kernel (for llama.cpp, --flash-attn), or use a newer release",
                "covered kernel",
            ),
            Cause(
                "another library in the process has no code for this GPU",
                "rebuild or replace the extension that fails",
                "covered -kernel",
            ),
            *(each.only("torch -covered") for each in (TORCH_FOR_GPU, OLD_TORCH_FOR_GPU)),
            Cause(
                "the code was compiled for other architectures[[ ({compiled_for})]]",
                "delete the build directory, and rebuild with your GPU's architecture[[ ({gpu})]] in TORCH_CUDA_ARCH_LIST, CMAKE_CUDA_ARCHITECTURES or nvcc's -arch option",
                "-covered",
                (remedies.gpu_architecture,),
            ),
            Cause(
                "the prebuilt package is older than the GPU",
                "use a newer release, or its build for a newer CUDA version[[ ({added} or later)]]",
                "-covered -torch number>=75",
            ),
            Cause(
                "the prebuilt package no longer supports the GPU",
                "use an older release, its build for an older CUDA version, or another backend",
                "-covered number<80",
            ),
        ),
    ),
    "error-221": Signature(
        "CUDA",
        (r"ptx jit compiler library not found", r"error_jit_compiler_not_found"),
        "driver-absent",
        "run",
        "the driver is missing libnvidia-ptxjitcompiler (error 221)",
        (
            Cause(
                "only part of the driver is installed or mounted",
                "install all of the driver libraries, or compile machine code for the GPU",
            ),
        ),
    ),
    "error-222": Signature(
        "CUDA",
        (
            r"compiled with an unsupported toolchain",
            r"unsupported_ptx_version",
            r"a ptx jit compilation failed",
            r"cuda_error_invalid_ptx",
            r"ptxas application ptx input.{0,40}unsupported \.version",
        ),
        "driver-ptx",
        "run",
        "the driver cannot compile the PTX in this build (error 222 or 218)",
        (
            Cause(
                "the driver[[ {driver}]] is older than the toolkit[[ ({cuda})]] that generated the PTX",
                "install a newer driver, or build with the CUDA version that nvidia-smi shows (with conda, pin cuda-version or cudatoolkit to it)",
                "driver_cuda<cuda",
            ),
            Cause(
                "the build has no machine code for the GPU",
                "rebuild for the GPU's architecture, or use a newer wheel that supports it",
            ),
        ),
        hides=("parts",),
    ),
    "error-304": Signature(
        "CUDA",
        (r"os call failed or operation not supported", r"cuda_error_operating_system"),
        "driver-refuses",
        "run",
        "the operating system rejected a call from the driver (error 304)",
        (
            Cause(
                "a sandbox blocks the call: seccomp, AppArmor, SELinux or a hardened service",
                "allow access to /dev/nvidia*; for a container, update its runtime or try --security-opt seccomp=unconfined",
            ),
            Cause("this is WSL 1 or an old version of WSL", "update to the current WSL 2", "wsl"),
        ),
    ),
    "async-allocator": Signature(
        "torch and ComfyUI",
        (r"cudamallocasync.{0,1000}?cuda error: operation not supported",),
        "driver-refuses",
        "run",
        "this GPU or driver does not support the cudaMallocAsync allocator (error 801)",
        (
            Cause(
                "old GPUs and virtual GPUs do not support this allocator",
                "start ComfyUI with --disable-cuda-malloc; for other programs, choose torch's own allocator",
                "",
                (SetVariable("PYTORCH_CUDA_ALLOC_CONF", "backend:native"),),
            ),
        ),
    ),
    "error-801": Signature(
        "CUDA",
        (r"cuda (?:driver )?error: operation not supported",),
        "driver-refuses",
        "run",
        "this GPU or driver does not support an operation (error 801)",
        (
            Cause(
                "an old or virtual GPU does not support memory pools or virtual memory",
                "turn those features off: pass --disable-cuda-malloc to ComfyUI, set GGML_CUDA_NO_VMM=ON, or disable torch's expandable_segments; on a vGPU, enable unified memory",
            ),
        ),
        Role.EFFECT,
    ),
    "error-802": Signature(
        "CUDA",
        (r"system not yet initialized", r"error_system_not_ready"),
        "driver-refuses",
        "run",
        "the machine's NVSwitch fabric is not ready (error 802)",
        (
            Cause(
                "the fabric manager is not running, or its version differs from the driver's",
                "install the nvidia-fabricmanager version that exactly matches the driver, and start it",
            ),
        ),
    ),
    "error-803": Signature(
        "CUDA, NVML, XLA and the kernel module",
        (
            r"unsupported display driver",
            r"error_system_driver_mismatch",
            r"driver/library version mismatch",
            r"kernel version (?P<module>[\d.]{5,12}) does not match dso version (?P<own>\d[\d.]{3,10}\d)",
            r"nvrm: api mismatch",
            r"nvml_?error_lib_?rm_?version_?mismatch",
            r"nvml/rm version mismatch",
        ),
        "driver-mismatch",
        "run",
        "libcuda[[ {own}]] does not match the kernel module[[ {module}]] (error 803)",
        (
            Cause(
                "the driver was upgraded without a reboot, or two drivers are installed",
                "reboot; if the error persists, remove all NVIDIA driver packages and install a single driver",
            ),
            Cause(
                "a container image or a cuda-compat package has its own libcuda",
                "remove the compat directory from LD_LIBRARY_PATH and ld.so.conf.d",
                "-windows",
            ),
        ),
    ),
    "error-804": Signature(
        "CUDA",
        (r"forward compatibility was attempted", r"compat_not_supported"),
        "driver-mismatch",
        "run",
        "the loaded libcuda is newer than the kernel module, which this GPU does not support (error 804)",
        (
            Cause(
                "the image's CUDA version is too new for the host driver",
                "install a newer driver, use an older image, or remove cuda-compat from the image",
            ),
            Cause("the driver was upgraded without a reboot", "reboot"),
        ),
    ),
    "error-999": Signature(
        "CUDA and torch",
        (
            r"cuda unknown error",
            r"cuinit:? (?:cuda error:? |\w{1,12}: )?(?:cuda_error_unknown|unknown error)(?! \((?!999)-?\d)",
            r"(?:initialize cuda|failed with error|init failure|cuinit err):? (?:unknown error|999)",
            r"cudagetdevicecount.{0,160}?unknown error",
            r"cuda runtime error \((?:30|999)\)",
            r"code 999, cuda_error_unknown",
        ),
        "driver-refuses",
        "run",
        "the driver could not initialize CUDA (error 999)",
        (
            _STUCK_MODULE,
            Cause(
                "the container is missing /dev/nvidia-uvm",
                "restart the container once that file exists on the host",
                "-windows",
            ),
            _BROKEN_DRIVER,
        ),
    ),
    "error-500": Signature(
        "torch, Ollama and XLA",
        (
            r"named symbol not found \(error 500\)",
            r"error 500: named symbol",
            r"(?:cuinit err|init failure): 500\b",
            r"cuinit: cuda_error_not_found",
        ),
        "driver-mismatch",
        "run",
        "the container has only part of the driver (error 500)",
        (
            Cause(
                "the container toolkit is older than the driver, as happens under WSL with driver 555 and later",
                "upgrade Docker Desktop to 4.31 or later, or nvidia-container-toolkit to 1.14.4 or later",
            ),
        ),
        hides=("error-209",),
    ),
    "init-failed": Signature(
        "torch, CUDA and their users",
        (
            r"cuinit\(\) failed|cuda failed to initialize",
            r"(?:cannot|could not|unable to|failed to) (?:initiali[sz]e|init) (?:the )?(?:cuda|nvidia) (?:driver|runtime|context|device)",
            r"cuda failure 'initialization error'",
            r"unable to query number of cuda devices",
            r"unexpected error from cudagetdevicecount",
            r"cuda failure 3: initialization error",
            r"cuinit(?:\(0\))?(?::| err:| failed| results in| returned(?! 0| cuda_success)) (?!0)",
            r"cudagetdevicecount(?:\(\))? (?:failed|returned [1-9])",
            r"error at driver init:",
            r"(?:cudart|nvcuda|cuda driver library) init failure: \d",
        ),
        "driver-refuses",
        "run",
        "the driver could not initialize CUDA",
        (
            GPU_NOT_GIVEN,
            _BROKEN_DRIVER,
            _STUCK_MODULE,
            Cause(
                "one of several GPUs is failing, or WSL cannot initialize them all",
                "list fewer GPUs in CUDA_VISIBLE_DEVICES; under WSL, update and restart it",
                "wsl|windows",
            ),
            Cause(
                "the process was forked after it had used CUDA",
                "start worker processes with the spawn method",
                "-windows",
            ),
        ),
        Role.FALLBACK,
    ),
    "gpu-lost": Signature(
        "nvidia-smi and the kernel module",
        (
            r"unable to determine the device handle for gpu",
            r"has fallen off the bus",
            r"rminitadapter failed",
            r"nvidia-smi.{0,60}no devices were found",
            r"requires use of the nvidia open kernel modules",
        ),
        "driver-unusable",
        "run",
        "the driver cannot reach the GPU",
        (
            Cause(
                "the GPU has hung or dropped off the bus",
                "power the machine off and on; if the error returns, look for Xid in the kernel's log, and check the card's power and cooling",
            ),
            Cause(
                "the driver does not support the GPU; an RTX 50 needs the open kernel modules",
                "install the current driver (nvidia-open), and reboot",
            ),
            Cause(
                "a container or virtual machine has only partial access to the device",
                "check that nvidia-smi works on the host, and check the passthrough settings",
            ),
        ),
    ),
    "unknown-error": Signature(
        "CUDA and Triton",
        (
            r"cuda_error_unknown",
            r"cudasuccess \((?:30|999) vs\. 0\)",
            r"cudaerror (?:30|999) \(unknown error\)",
            r"cuda error: unknown error",
            r"cuda: error- unknown",
        ),
        "driver-refuses",
        "run",
        "the driver failed without giving a reason (error 999)",
        (_STUCK_MODULE, _BROKEN_DRIVER),
        Role.FALLBACK,
    ),
}
