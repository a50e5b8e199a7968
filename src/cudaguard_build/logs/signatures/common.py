"""Causes that several families share."""

from ...edits import ChangePackage, SetVariable
from .. import remedies, torch_installs
from ..signature import Cause

GPU_NOT_GIVEN = Cause(
    "the container was started without the GPU",
    "{give_gpu}; the host needs the NVIDIA Container Toolkit",
    "container -image_build",
)
AMD_GPU = Cause(
    "the log mentions ROCm or an AMD GPU, for which CUDA does not work",
    "use the ROCm build of torch or of the program, with HIP_PLATFORM set to amd",
    "amd -has_gpu -ggml",
)
WSL_DRIVER = Cause(
    "WSL does not reach the Windows driver, whose libraries are in /usr/lib/wsl/lib",
    "update the driver in Windows and WSL itself, and remove any Linux driver",
    "wsl",
)
NO_WORKING_DRIVER = Cause(
    "the NVIDIA driver is missing, not working or very old, or there is no NVIDIA GPU",
    "install the current driver (under WSL, only in Windows), reboot, and check that nvidia-smi lists the GPU; without a GPU, use the program's CPU option or build",
    "-has_gpu",
)
OFF_THE_PATH = Cause(
    "the driver's library is in a directory that the loader does not search",
    "put that directory on LD_LIBRARY_PATH: /usr/lib/wsl/lib under WSL, /run/opengl-driver/lib on NixOS, or /usr/local/nvidia/lib64 in a container",
    "-image_build -windows",
)
NO_DRIVER = (
    AMD_GPU,
    Cause(
        "no GPU or driver is available while an image is built",
        "move this step to the container's start",
        "image_build",
    ),
    GPU_NOT_GIVEN,
    WSL_DRIVER,
    NO_WORKING_DRIVER,
    Cause(
        "this container, notebook or job was given no GPU",
        "{give_gpu}; on Colab or a cluster, choose a runtime or node with a GPU",
        "-container -windows",
    ),
)
VIDEO_LIBRARY = Cause(
    "the driver's video libraries are not installed, or not given to the container",
    "install the driver's encode and decode packages; for a container, add video to NVIDIA_DRIVER_CAPABILITIES",
    "video",
)
NO_GPU_NEEDED = Cause(
    "the machine has no NVIDIA GPU",
    "ignore the message, or use the CPU package",
    "harmless_without_gpu -has_gpu",
)
HIDDEN_GPU = Cause(
    "CUDA_VISIBLE_DEVICES is empty or lists a GPU that does not exist",
    "remove the variable, and check that the program does not set it",
    "-batch_job",  # there it names the job's own GPUs
    (SetVariable("CUDA_VISIBLE_DEVICES", None),),
)
OLD_DRIVER = Cause(
    "the driver[[ {driver}]] is too old for the CUDA version of this build",
    "install a newer driver (525 or later for CUDA 12, 580 for CUDA 13), on the host if this is a container; or use a build for the CUDA version that nvidia-smi shows[[ ({driver_cuda})]]",
    "-driver_fits",
)
CPU_TORCH = (
    Cause(
        "this torch is not NVIDIA's build for the Jetson",
        "install the torch wheel for your JetPack version",
        "jetson",
    ),
    Cause(
        "a CPU-only wheel of torch[[ ({torch_version})]] is installed, as PyPI's are for Windows",
        "install a CUDA build with the Python that runs the program",
        "-torch_cuda -jetson -other_language",
        (torch_installs.cuda_torch,),
    ),
)
TORCH_FOR_GPU = Cause(
    "this torch[[ ({torch_version})]] is older than the GPU[[, which needs CUDA {added} or later]]",
    "install a torch for a newer CUDA version, and upgrade its extensions too",
    "-dropped -old torch_cuda<added",
    (torch_installs.cuda_torch,),
)
OLD_TORCH_FOR_GPU = Cause(
    "the GPU is too old for this torch[[ ({torch_version})]], as a GTX 10 or V100 is for the builds for CUDA 12.8 and later",
    "install a build that still supports the GPU, or build torch from source",
    "number<75",
    (torch_installs.torch_for_old_gpu,),
)
# What a package that opens CUDA's libraries by name needs, where the log shows the package.
OF_ONNXRUNTIME = Cause(
    "the CUDA and cuDNN major versions of this onnxruntime-gpu are missing or not on {library_path}: 11 and 8 up to release 1.18 on PyPI, 12 and 9 from 1.19, and CUDA 13 for the newest",
    "install them, or the release that matches yours; with NVIDIA's wheels, call onnxruntime.preload_dlls() before creating the first session",
    "onnxruntime",
    (ChangePackage("onnxruntime-gpu", "*", extras=("cuda", "cudnn")),),
)
OF_CTRANSLATE2 = Cause(
    "this CTranslate2 does not match the installed libraries: 4.5 and later needs CUDA 12 and cuDNN 9, 4.0 to 4.4 needs CUDA 12 and cuDNN 8, and 3.24 needs CUDA 11",
    "install the release that matches your libraries",
    "ctranslate2",
)
OF_TENSORFLOW = Cause(
    "the CUDA and cuDNN major versions that this TensorFlow release needs are missing",
    "install the versions listed at tensorflow.org/install/source#gpu; from 2.14 on, the and-cuda extra has them",
    "tensorflow -windows -jax major>=12",
    (ChangePackage("tensorflow", "*", extras=("and-cuda",)),),
)
NO_GPU_ON_WINDOWS = Cause(
    "TensorFlow after 2.10 has no GPU support on native Windows",
    "use WSL, or TensorFlow 2.10 with CUDA 11.2 and cuDNN 8.1 on PATH",
    "windows",
)
OF_JAX = Cause(
    "NVIDIA's wheels are missing or too old for JAX, or a copy on LD_LIBRARY_PATH is loaded in their place",
    "install JAX with its CUDA extra, and clear LD_LIBRARY_PATH",
    "jax -windows",
    (SetVariable("LD_LIBRARY_PATH", None), remedies.jax_with_cuda),
)
OF_CUPY = Cause(
    "the CuPy wheel is for another CUDA major version, or that version's libraries are not installed",
    "keep only the package for your CUDA version (cupy-cuda12x or cupy-cuda13x), and install it with the [ctk] extra",
    "cupy",
)
OF_PACKAGES = (OF_ONNXRUNTIME, OF_CTRANSLATE2, OF_TENSORFLOW, OF_JAX, OF_CUPY)
