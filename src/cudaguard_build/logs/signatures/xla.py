"""TensorFlow, JAX and XLA."""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, OF_JAX, OF_TENSORFLOW

SIGNATURES = {
    "libdevice": Signature(
        "XLA",
        {
            r"libdevice not found at": "INTERNAL: libdevice not found at ./libdevice.10.bc",
            r"can't find libdevice directory": "Can't find libdevice directory ${CUDA_DIR}/nvvm/libdevice.",
        },
        "jit-toolkit",
        "compile",
        "XLA did not find libdevice, which comes with nvcc",
        (
            Cause(
                "the toolkit is in a directory that XLA does not search",
                "export XLA_FLAGS=--xla_gpu_cuda_data_dir=/usr/local/cuda (the directory that contains nvvm/libdevice)",
            ),
            Cause(
                "nvcc is not installed; conda's cudatoolkit, for example, does not include it",
                "run conda install cuda-nvcc or {pip} install nvidia-cuda-nvcc-cu12, and set --xla_gpu_cuda_data_dir to its directory",
            ),
            Cause(
                "setting --xla_gpu_cuda_data_dir has no effect",
                "copy the toolkit's nvvm/libdevice/libdevice.10.bc into the working directory",
            ),
        ),
    ),
    "xla-ptxas": Signature(
        "XLA",
        {
            r"couldn't (?:invoke|get|find a suitable version of) ptxas": "Couldn't invoke ptxas --version",
            r"failed to launch ptxas": "Failed to launch ptxas",
            r"no ptx compilation provider is available": "No PTX compilation provider is available.",
            r"ptxas (?:too old|does not support cc)": "ptxas too old. Falling back to the driver to compile.",
            r"ptxas.{0,30}(?:has a bug|is known to miscompile)": "ptxas 12.3.103 has a bug that we think can affect XLA.",
        },
        "jit-toolkit",
        "compile",
        "XLA found no usable ptxas",
        (
            Cause(
                "nvcc's tools are not installed, not on PATH, or too old for the GPU",
                "run {pip} install --upgrade nvidia-cuda-nvcc-cu12 or conda install cuda-nvcc, or put a newer toolkit's bin directory first on PATH",
            ),
        ),
    ),
    "jax-library": Signature(
        "JAX",
        {
            r"outdated (?P<name>cu\w{1,12}) installation found": "Outdated cuDNN installation found.",
            r"unable to load (?P<name>cu\w{1,12})\. is it installed": "Unable to load cuSPARSE. Is it installed?",
            r"found (?P<name>cu\w{1,12}) version (?P<have>\d{1,6}), but jax was built against version (?P<needs>\d{1,6})": "Found CUDA version 12010, but JAX was built against version 12020, which is newer.",
        },
        "library-too-old",
        "load",
        "JAX found no usable {name}[[: it found version {have}, but needs {needs}]]",
        (
            Cause("an older copy on LD_LIBRARY_PATH is loaded first", "unset LD_LIBRARY_PATH"),
            Cause(
                "NVIDIA's wheels are missing, or torch pins older versions",
                "{pip} install --upgrade 'jax[cuda12]', in an environment without a CUDA build of torch",
            ),
        ),
        Role.WARNING,
    ),
    "jax-plugin": Signature(
        "JAX",
        {
            r"plugin (?P<package>\w{1,30}) version (?P<have>[\d.]{3,10}) is installed, but it is not compatible with the installed jaxlib version (?P<needs>\d[\d.]{1,8}\d)": "JAX plugin jax_cuda12_plugin version 0.5.0 is installed, but it is not compatible with the installed jaxlib version 0.6.0, so"
        },
        "package-mismatch",
        "load",
        "{package} {have} does not match jaxlib {needs}",
        (
            Cause(
                "one package was upgraded without the other",
                "{pip} install --upgrade 'jax[cuda12]=={needs}' (use cuda13 for CUDA 13)",
            ),
        ),
        Role.WARNING,
    ),
    "jax-cpu": Signature(
        "JAX",
        {
            r"cuda-enabled jaxlib is not installed": "but a CUDA-enabled jaxlib is not installed. Falling back to cpu.",
            r"no gpu/tpu found, falling back to cpu": "No GPU/TPU found, falling back to CPU.",
            r"unknown backend:? '?(?:gpu|cuda)": "Unknown backend: 'gpu' requested, but no platforms that are instances of gpu are present.",
            r"unable to initialize backend 'cuda'": "Unable to initialize backend 'cuda'",
            r"could not find registered platform with name: \"cuda": "Unable to initialize backend 'gpu': NOT_FOUND: Could not find registered platform with name: \"cuda\".",
            r"backend 'cuda' (?:failed to initialize|is not in the list)": "Backend 'cuda' is not in the list of known backends",
        },
        "cuda-absent",
        "run",
        "JAX has no GPU backend",
        (
            Cause(
                "jaxlib is a CPU-only build with no CUDA plugin",
                "{pip} install --upgrade 'jax[cuda12]'; for an old JAX, install the matching jaxlib with +cuda in its version; on Windows, use WSL",
            ),
            OF_JAX._replace(when=""),
            *NO_DRIVER,
        ),
        Role.FALLBACK,
    ),
    "tensorflow-cpu": Signature(
        "TensorFlow",
        {
            r"cannot dlopen some gpu libraries": "Cannot dlopen some GPU libraries. Please make sure the missing libraries are installed",
            r"could not find cuda drivers on your machine.{0,1000}?(?:\[\]|available: 0)": "Could not find cuda drivers on your machine, GPU will not be used. []",
            r"list_physical_devices\(.gpu.\)\)?[^\[]{0,600}\[\](?!\S)": "print(tf.config.list_physical_devices('GPU')) []",
            r"num gpus available: 0": "Num GPUs Available: 0",
        },
        "library-unreachable",
        "load",
        "TensorFlow is using the CPU because it found no GPU or is missing CUDA libraries",
        (
            OF_TENSORFLOW._replace(when=""),
            Cause(
                "the libraries are in NVIDIA's wheels, which some TensorFlow releases do not search",
                "put each {site}/nvidia/*/lib on LD_LIBRARY_PATH; TF_CPP_MAX_VLOG_LEVEL=3 shows which library is missing",
            ),
            Cause(
                "TensorFlow after 2.10 has no GPU support on native Windows",
                "use WSL, or tensorflow<2.11 with CUDA 11.2 and cuDNN 8.1",
            ),
            Cause(
                "the driver is not working",
                "check that nvidia-smi lists the GPU; start the container with --gpus all",
            ),
        ),
        Role.FALLBACK,
    ),
}
