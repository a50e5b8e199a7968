"""CUDA's error codes that indicate a setup problem, matched by cudart's messages and by their names.

`libraries.py` reads their numbers.
"""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, OLD_DRIVER

_OLDER_BUILD = Cause(
    "the build is too new for a driver that you cannot upgrade",
    "use a build or toolkit for the CUDA version that nvidia-smi shows[[ ({driver_cuda})]] or an older one[[; for torch: {install_for_driver}]]",
)

SIGNATURES = {
    "error-34": Signature(
        "CUDA",
        {
            r"driver is a stub library": "CUDA driver is a stub library",
            r"error_stub_library": "CUDA_ERROR_STUB_LIBRARY",
        },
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
        {
            r"driver version is insufficient": "CUDA driver version is insufficient for CUDA runtime version",
            r"error_insufficient_driver": "cudaErrorInsufficientDriver",
            r"driver on your system is too old(?: \(found version (?P<encoded>\d{4,5}))?": "The NVIDIA driver on your system is too old (found version 11040).",
            r"nvidia insufficient driver": "WARNING: NVIDIA Insufficient driver!",
            r"insufficient cuda driver": "Insufficient CUDA driver: 11040",
            r"driver does not support the required nvenc api": "Driver does not support the required nvenc API version.",
            r"(?:this container|image) was built for nvidia driver release": "ERROR: This container was built for NVIDIA Driver Release 560.35 or later",
            r"(?:nvidia|cuda|gpu) driver (?:version )?(?:[\d.]{2,10} )?(?:is )?too old": "CUDA driver version is too old",
        },
        "driver-too-old",
        "run",
        "the driver is missing or too old for this CUDA major version (error 35)[[: it supports CUDA {driver_cuda}]]",
        (
            OLD_DRIVER,
            _OLDER_BUILD,
            *(each._replace(when=f"{each.when} -encoded") for each in NO_DRIVER),
            Cause(
                "CTranslate2 4 is built for CUDA 12",
                "if the driver supports only CUDA 11, run: {pip} install ctranslate2==3.24.0",
                "ctranslate2",
            ),
        ),
    ),
    "error-36": Signature(
        "CUDA",
        {
            r"not supported in the installed cuda driver": "API call is not supported in the installed CUDA driver",
            r"callrequiresnewerdriver": "cudaErrorCallRequiresNewerDriver",
        },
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
        {
            r"busy or unavailable": "CUDA-capable device(s) is/are busy or unavailable",
            r"error_devices?_unavailable": "cudaErrorDevicesUnavailable",
        },
        "driver-refuses",
        "run",
        "the GPU is busy or unavailable (error 46)",
        (
            Cause(
                "the GPU is in exclusive compute mode, and another process is using it",
                "stop that process, choose another GPU with CUDA_VISIBLE_DEVICES, or run nvidia-smi -c DEFAULT as root",
            ),
            Cause(
                "the GPU is out of memory, has hung, or is a virtual GPU without a license",
                "check nvidia-smi, and reboot",
            ),
        ),
    ),
    "module-not-loaded": Signature(
        "nvidia-smi, NVML, XLA, modprobe and the driver's installer",
        {
            r"couldn't communicate with the nvidia driver": "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
            r"nvml error: driver not loaded": "nvml error: driver not loaded",
            r"modprobe: (?:fatal: module|error: could not insert) '?nvidia": "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service",
            r"nvml_?error_driver_?not_?loaded": "NVMLError_DriverNotLoaded",
            r"unable to load the (?:kernel module 'nvidia|'nvidia-drm' kernel)": "ERROR: Unable to load the kernel module 'nvidia.ko'.",
        },
        "driver-unusable",
        "run",
        "the driver's kernel module is not loaded",
        (
            Cause(
                "the module was not built for this kernel, or Secure Boot rejects it",
                "install the kernel headers, reinstall the driver (dkms), sign the module or turn off Secure Boot, and reboot",
            ),
        ),
    ),
    "error-100": Signature(
        "CUDA and TensorFlow",
        {
            r"no cuda-capable device": "no CUDA-capable device is detected",
            r"cuda_error_no_device": "CUDA_ERROR_NO_DEVICE",
            r"kernel driver does not appear to be running on this host": "kernel driver does not appear to be running on this host (x): /proc/driver/nvidia/version does not exist",
            r"cudaerrornodevice": "cudaErrorNoDevice",
        },
        "driver-unusable",
        "run",
        "CUDA found no GPU (error 100)",
        (
            Cause(
                "the job did not request a GPU",
                "add --gres=gpu:1, and use a partition that has GPUs",
                "batch-job",
            ),
            Cause(
                "CUDA_VISIBLE_DEVICES is empty or lists a GPU that does not exist",
                "unset CUDA_VISIBLE_DEVICES, and check that the program does not set it",
            ),
            *NO_DRIVER,
        ),
        Role.WARNING,
    ),
    "error-102": Signature(
        "CUDA",
        {
            r"have valid grid license": "device doesn't have valid Grid license",
            r"error_device_not_licensed": "cudaErrorDeviceNotLicensed",
        },
        "driver-refuses",
        "run",
        "the virtual GPU has no license (error 102)",
        (
            Cause(
                "nvidia-gridd could not reach its license server",
                "check nvidia-smi -q, and fix the client token",
            ),
        ),
    ),
    "error-209": Signature(
        "CUDA, llama.cpp, torch and xformers",
        {
            r"no kernel image is available": "no kernel image is available for execution on the device",
            r"errornokernelimage": "cudaErrorNoKernelImageForDevice",
            r"error_no_binary_for_gpu": "CUDA_ERROR_NO_BINARY_FOR_GPU",
            r"invalid device function": "CUDA error: invalid device function",
            r"(?:device kernel image is invalid|cuda_error_invalid_(?:image|source)|status_arch_mismatch)": "CUDA error: device kernel image is invalid",
            r"has no device code compatible with cuda arch": "ERROR: CUDA kernel mul_mat has no device code compatible with CUDA arch 520.",
            r"named symbol not found": "CUDA error: named symbol not found",
            r"no kernel image available": "CUDA error: no kernel image available",
            r"invaliddevicefunction": "cudaErrorInvalidDeviceFunction",
            r"is for sm\d{2,3}-sm\d{2,3}, but was built for sm": "FATAL: kernel `fmha` is for sm80-sm100, but was built for sm50",
            r"ggml was not compiled with any cuda arch": "ggml was not compiled with any CUDA arch <= 610",
        },
        "arch-uncovered",
        "run",
        "the build has no code for the GPU[[ architecture sm_{number}]] (error 209)",
        (
            Cause(
                "the wheel is older than the GPU, or no longer supports it",
                "install a build for a different CUDA version, and upgrade its extensions too[[; for torch: {install_torch}]][[; for a GTX 10 or V100: {install_for_old_gpu}]]",
                "python|torch",
            ),
            Cause(
                "the code was compiled for other architectures",
                "delete the build directory, and rebuild with your GPU's architecture[[ ({dotted})]] in TORCH_CUDA_ARCH_LIST, CMAKE_CUDA_ARCHITECTURES or nvcc's -arch option",
            ),
            Cause(
                "the prebuilt program is older than the GPU, or no longer supports it",
                "use a build of the program for a different CUDA version",
                "-python -torch",
            ),
            Cause(
                "the GPU is too old for any build of this package",
                "use an older release of the package, another backend, or a newer GPU",
            ),
        ),
    ),
    "error-221": Signature(
        "CUDA",
        {
            r"ptx jit compiler library not found": "PTX JIT compiler library not found",
            r"error_jit_compiler_not_found": "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
        },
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
        {
            r"compiled with an unsupported toolchain": "the provided PTX was compiled with an unsupported toolchain",
            r"unsupported_ptx_version": "cudaErrorUnsupportedPtxVersion",
            r"a ptx jit compilation failed": "a PTX JIT compilation failed",
            r"cuda_error_invalid_ptx": "CUDA_ERROR_INVALID_PTX",
            r"ptxas application ptx input.{0,40}unsupported \.version": "ptxas application ptx input, line 9; fatal : Unsupported .version 8.4; current version is '8.2'",
        },
        "driver-ptx",
        "run",
        "the driver cannot compile the PTX in this build (error 222 or 218)",
        (
            Cause(
                "the driver[[ {driver}]] is older than the toolkit[[ ({cuda})]] that generated the PTX",
                "install a newer driver, or install the CUDA version that nvidia-smi shows and build with it (with conda, pin cuda-version or cudatoolkit to that version)",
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
        {
            r"os call failed or operation not supported": "OS call failed or operation not supported on this OS",
            r"cuda_error_operating_system": "cudaErrorOperatingSystem",
        },
        "driver-refuses",
        "run",
        "the operating system rejected a call from the driver (error 304)",
        (
            Cause(
                "a sandbox blocks the call: seccomp, AppArmor, SELinux or a hardened service",
                "allow access to /dev/nvidia*; for a container, try --security-opt seccomp=unconfined",
            ),
            Cause("this is WSL 1 or an old version of WSL", "wsl --update", "wsl"),
        ),
    ),
    "async-allocator": Signature(
        "torch and ComfyUI",
        {
            r"cudamallocasync.{0,1000}?cuda error: operation not supported": "Device: cuda:0 : cudaMallocAsync RuntimeError: CUDA error: operation not supported"
        },
        "driver-refuses",
        "run",
        "this GPU or driver does not support the cudaMallocAsync allocator (error 801)",
        (
            Cause(
                "old GPUs and virtual GPUs do not support this allocator",
                "start ComfyUI with --disable-cuda-malloc, or export PYTORCH_CUDA_ALLOC_CONF=backend:native",
            ),
        ),
    ),
    "error-801": Signature(
        "CUDA",
        {r"cuda (?:driver )?error: operation not supported": "CUDA error: operation not supported"},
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
        {
            r"system not yet initialized": "Error 802: system not yet initialized",
            r"error_system_not_ready": "CUDA_ERROR_SYSTEM_NOT_READY",
        },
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
        {
            r"unsupported display driver": "system has unsupported display driver / cuda driver combination",
            r"error_system_driver_mismatch": "cudaErrorSystemDriverMismatch",
            r"driver/library version mismatch": "Failed to initialize NVML: Driver/library version mismatch",
            r"kernel version (?P<module>[\d.]{5,12}) does not match dso version (?P<own>\d[\d.]{3,10}\d)": "kernel version 535.54.3 does not match DSO version 535.86.5",
            r"nvrm: api mismatch": "NVRM: API mismatch: the client has the version 550.54",
            r"nvml_?error_lib_?rm_?version_?mismatch": "NVMLError_LibRmVersionMismatch",
        },
        "driver-mismatch",
        "run",
        "libcuda[[ {own}]] does not match the kernel module[[ {module}]] (error 803)",
        (
            Cause(
                "the driver was upgraded without a reboot, or two drivers are installed",
                "reboot; if the error persists, remove all NVIDIA driver packages and install a single driver",
            ),
            Cause(
                "the container image has its own libcuda",
                "remove /usr/local/cuda/compat from LD_LIBRARY_PATH and ld.so.conf.d, or put the host's libcuda first",
            ),
        ),
    ),
    "error-804": Signature(
        "CUDA",
        {
            r"forward compatibility was attempted": "forward compatibility was attempted on non supported HW",
            r"compat_not_supported": "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
        },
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
        {
            r"cuda unknown error": "CUDA unknown error - this may be due to an incorrectly set up environment",
            r"cuinit:? (?:cuda error:? |\w{1,12}: )?(?:cuda_error_unknown|unknown error)(?! \((?!999)-?\d)": "failed call to cuInit: CUDA_ERROR_UNKNOWN",
            r"(?:initialize cuda|failed with error|init failure|cuinit err):? (?:unknown error|999)": "failed to initialize CUDA: unknown error",
            r"cudagetdevicecount.{0,160}?unknown error": "cudaGetDeviceCount returned 30 -> unknown error",
            r"cuda runtime error \((?:30|999)\)": "cuda runtime error (30) : unknown error",
        },
        "driver-refuses",
        "run",
        "the driver could not initialize CUDA (error 999)",
        (
            Cause(
                "nvidia_uvm has hung after a suspend or a crash, or is not loaded",
                "run rmmod nvidia_uvm and modprobe nvidia_uvm as root, or reboot; install nvidia-modprobe",
            ),
            Cause(
                "the container is missing /dev/nvidia-uvm",
                "restart the container once that file exists on the host",
            ),
            Cause(
                "the driver is broken, or incompatible with the CUDA version of this build",
                "reinstall the current driver (under WSL, do this in Windows and run wsl --update), and reboot",
            ),
        ),
    ),
    "error-500": Signature(
        "torch, Ollama and XLA",
        {
            r"error 500: named symbol": "Unexpected error from cudaGetDeviceCount(). Error 500: named symbol not found",
            r"(?:cuinit err|init failure): 500\b": "cuInit err: 500",
            r"cuinit: cuda_error_not_found": "failed call to cuInit: CUDA_ERROR_NOT_FOUND: named symbol not found",
        },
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
        {
            r"cuda failure 'initialization error'": "Cuda failure 'initialization error'",
            r"unable to query number of cuda devices": "Unable to query number of CUDA devices! Is an nVidia driver installed?",
            r"unexpected error from cudagetdevicecount": "Unexpected error from cudaGetDeviceCount(). Error 2: out of memory",
            r"cuda failure 3: initialization error": "CUDA failure 3: initialization error",
            r"cuinit(?:\(0\))?(?::| err:| failed| results in| returned(?! 0| cuda_success)) (?!0)": "failed call to cuInit: UNKNOWN ERROR (303)",
            r"cudagetdevicecount(?:\(\))? (?:failed|returned [1-9])": "cudaGetDeviceCount returned 3",
            r"error at driver init:": "Error at driver init: [3]",
            r"(?:cudart|nvcuda|cuda driver library) init failure: \d": "cudart init failure: 3",
        },
        "driver-refuses",
        "run",
        "the driver could not initialize CUDA",
        (
            Cause(
                "the driver is missing, partly upgraded, or too old for this build",
                "check that nvidia-smi works; install the current driver, and reboot",
            ),
            Cause(
                "nvidia_uvm is not loaded, or the container is missing the GPU device files",
                "run modprobe nvidia_uvm as root; start the container with --gpus all",
                "-windows",
            ),
            Cause(
                "one of several GPUs is failing, or WSL cannot initialize them all",
                "list fewer GPUs in CUDA_VISIBLE_DEVICES; under WSL, run wsl --update and wsl --shutdown in Windows",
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
        {
            r"unable to determine the device handle for gpu": "Unable to determine the device handle for GPU0: Unknown Error",
            r"has fallen off the bus": "NVRM: Xid 79, GPU has fallen off the bus.",
            r"rminitadapter failed": "NVRM: GPU 0: RmInitAdapter failed!",
            r"nvidia-smi.{0,60}no devices were found": "$ nvidia-smi No devices were found",
            r"requires use of the nvidia open kernel modules": "NVRM: installed in this system requires use of the NVIDIA open kernel modules.",
        },
        "driver-unusable",
        "run",
        "the driver cannot reach the GPU",
        (
            Cause(
                "the GPU has hung or dropped off the bus",
                "power the machine off and on; if the error returns, look for Xid in dmesg, and check the card's power and cooling",
            ),
            Cause(
                "the driver does not support the GPU; an RTX 50 needs the open kernel modules",
                "install the current driver (nvidia-open), and reboot",
            ),
            Cause(
                "a container or virtual machine has only partial access to the device",
                "check that nvidia-smi works on the host, and restart the container with --gpus all",
            ),
        ),
    ),
    "unknown-error": Signature(
        "CUDA and Triton",
        {
            r"cudaerror (?:30|999) \(unknown error\)": "cudaError 30 (unknown error) calling 'cudaFree(0)'",
            r"cuda error: unknown error": "RuntimeError: CUDA error: unknown error",
            r"cuda: error- unknown": "RuntimeError: CUDA: Error- unknown",
        },
        "driver-refuses",
        "run",
        "the driver failed without giving a reason (error 999)",
        (
            Cause(
                "the driver has hung, for example after a suspend, a crash or an upgrade",
                "reboot; on Linux, running rmmod nvidia_uvm and modprobe nvidia_uvm as root may be enough",
            ),
            Cause(
                "the driver is incompatible with this build, which is common under WSL",
                "install the current driver (under WSL, do this in Windows and run wsl --update) and a current build of the package",
            ),
        ),
        Role.FALLBACK,
    ),
}
