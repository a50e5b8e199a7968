"""Causes that several families share."""

from ..signature import Cause

NO_DRIVER = (
    Cause(
        "the container was started without the GPU",
        "start the container with --gpus all, or reserve a GPU in Compose or Kubernetes; the host needs nvidia-container-toolkit",
        "container",
    ),
    Cause(
        "WSL uses the Windows driver, which is in /usr/lib/wsl/lib",
        "update the driver in Windows, do not install a Linux driver, and put /usr/lib/wsl/lib first on LD_LIBRARY_PATH",
        "wsl",
    ),
    Cause(
        "there is no working NVIDIA driver",
        "install the current driver, reboot, and check that nvidia-smi lists the GPU",
    ),
    Cause(
        "this container, notebook or job was given no GPU",
        "start the container with --gpus all (the host needs nvidia-container-toolkit); on Colab or a cluster, choose a runtime or node with a GPU",
        "-container -windows",
    ),
)
OLD_DRIVER = Cause(
    "the driver[[ {driver}]] is too old for the CUDA version of this build",
    "install a newer driver (525 or later for CUDA 12, 580 for CUDA 13), on the host if this is a container",
)
CPU_TORCH = Cause(
    "a CPU-only wheel of torch[[ ({torch_version})]] is installed (on PyPI, those for Windows are, and those for ARM before 2.11)",
    "install a CUDA build in the program's Python environment[[: {install_torch}]][[; for a GTX 10 or V100: {install_for_old_gpu}]]; on a Jetson, use NVIDIA's wheel for your JetPack version",
)
REBUILD = Cause(
    "the package was built from source against a different torch, or torch was changed afterwards",
    "rebuild the package with {pip} install --force-reinstall --no-deps --no-build-isolation --no-cache-dir[[ --no-binary {package} {package}]]",
)
# What a package that opens CUDA's libraries by name needs, where the log shows the package.
OF_ONNXRUNTIME = Cause(
    "each onnxruntime-gpu release needs specific CUDA and cuDNN major versions: CUDA 11 and cuDNN 8 up to 1.18 on PyPI, CUDA 12 and cuDNN 9 from 1.19, and CUDA 13 for the newest",
    "install the release that matches your CUDA version; or run {pip} install 'onnxruntime-gpu[cuda,cudnn]', then call onnxruntime.preload_dlls() or import torch before creating the first session",
    "onnxruntime",
)
OF_CTRANSLATE2 = Cause(
    "CTranslate2 4.5 and later needs CUDA 12 and cuDNN 9, 4.0 to 4.4 needs CUDA 12 and cuDNN 8, and 3.24 needs CUDA 11",
    "install the release that matches your libraries, such as ctranslate2==4.4.0 for cuDNN 8 or the newest for cuDNN 9",
    "ctranslate2",
)
OF_TENSORFLOW = Cause(
    "each TensorFlow release needs specific CUDA and cuDNN major versions",
    "{pip} install 'tensorflow[and-cuda]' (2.14 and later), or install the versions listed at tensorflow.org/install/source#gpu",
    "tensorflow -windows",
)
OF_JAX = Cause(
    "the NVIDIA wheels that JAX needs are missing",
    "{pip} install --upgrade 'jax[cuda12]', and unset LD_LIBRARY_PATH",
    "jax",
)
OF_CUPY = Cause(
    "each CuPy wheel needs one CUDA major version and does not include the CUDA libraries",
    "keep only the package that matches your CUDA version (cupy-cuda12x or cupy-cuda13x), and install it with the [ctk] extra",
    "cupy",
)
OF_PACKAGES = (OF_ONNXRUNTIME, OF_CTRANSLATE2, OF_TENSORFLOW, OF_JAX, OF_CUPY)
