"""TensorFlow, JAX and XLA."""

from ...edits import ChangePackage, PrependPathEntry, SetVariable
from ...fixes.plan import reference
from .. import remedies
from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, NO_GPU_ON_WINDOWS, OF_JAX, OF_TENSORFLOW

SIGNATURES = {
    "libdevice": Signature(
        "XLA",
        (r"libdevice not found at", r"can't find libdevice directory"),
        "jit-toolkit",
        "compile",
        "XLA did not find libdevice, which comes with nvcc",
        (
            Cause(
                "the toolkit is in a directory that XLA does not search",
                "give XLA the directory that contains nvvm/libdevice in --xla_gpu_cuda_data_dir",
                "",
                (SetVariable("XLA_FLAGS", reference("XLA_FLAGS") + " --xla_gpu_cuda_data_dir={toolkit}"),),
            ),
            Cause(
                "nvcc is not installed; conda's cudatoolkit, for example, does not include it",
                "install conda's cuda-nvcc or the wheel nvidia-cuda-nvcc-cu12, and give XLA its directory",
            ),
            Cause(
                "this release ignores that option",
                "copy the toolkit's nvvm/libdevice/libdevice.10.bc into the working directory",
            ),
        ),
    ),
    "xla-ptxas": Signature(
        "XLA",
        (
            r"couldn't (?:invoke|get|find a suitable version of) ptxas",
            r"failed to launch ptxas",
            r"no ptx compilation provider is available",
            r"ptxas (?:too old|does not support cc)",
            r"ptxas.{0,30}(?:has a bug|is known to miscompile)",
        ),
        "jit-toolkit",
        "compile",
        "XLA found no usable ptxas",
        (
            Cause(
                "the toolkit's bin directory is not on PATH",
                "put it first",
                "",
                (PrependPathEntry("PATH", "{toolkit}/bin"),),
            ),
            Cause(
                "ptxas is not installed, or too old for the GPU",
                "install a current one for the package's CUDA major version, such as conda's cuda-nvcc or this wheel for CUDA 12",
                "",
                (ChangePackage("nvidia-cuda-nvcc-cu12", "*", how="upgrade"),),
            ),
        ),
        hides=("error-209", "error-222"),
    ),
    "jax-library": Signature(
        "JAX",
        (
            r"outdated (?P<name>cu\w{1,12}) installation found",
            r"unable to load (?P<name>cu\w{1,12})\. is it installed",
            r"found (?P<name>cu\w{1,12}) version (?P<have>\d{1,6}), but jax was built against version (?P<needs>\d{1,6})",
            r"the (?P<name>cu\w{1,12}) library was not found",
        ),
        "library-too-old",
        "load",
        "JAX found no usable {name}[[: it found version {have}, but needs {needs}]]",
        (
            OF_JAX._replace(when=""),
            Cause(
                "torch pins older versions of those wheels",
                "use an environment without a CUDA build of torch",
            ),
        ),
        Role.WARNING,
    ),
    "jax-plugin": Signature(
        "JAX",
        (
            r"plugin (?P<package>\w{1,30}) version (?P<have>[\d.]{3,10}) is installed, but it is not compatible with the installed jaxlib version (?P<jaxlib>\d[\d.]{1,8}\d)",
        ),
        "package-mismatch",
        "load",
        "{package} {have} does not match jaxlib {jaxlib}",
        (
            Cause(
                "one package was upgraded without the other",
                "install them together",
                "",
                (remedies.jax_with_cuda,),
            ),
        ),
        Role.WARNING,
    ),
    "jax-cpu": Signature(
        "JAX",
        (
            r"cuda-enabled jaxlib is not installed",
            r"no gpu/tpu found, falling back to cpu",
            r"unknown backend:? '?(?:gpu|cuda)",
            r"unable to initialize backend 'cuda'",
            r"could not find registered platform with name: \"cuda",
            r"backend 'cuda' (?:failed to initialize|is not in the list)",
        ),
        "cuda-absent",
        "run",
        "JAX has no GPU backend",
        (
            Cause("JAX has no CUDA build for native Windows", "use WSL", "windows"),
            Cause(
                "jaxlib is a CPU-only build with no CUDA plugin",
                "install JAX with its CUDA extra; an old JAX needs the matching jaxlib with +cuda in its version",
                "-windows",
                (remedies.jax_with_cuda,),
            ),
            *NO_DRIVER,
        ),
        Role.FALLBACK,
    ),
    "tensorflow-cpu": Signature(
        "TensorFlow",
        (
            r"cannot dlopen some gpu libraries",
            r"could not find cuda drivers on your machine.{0,1000}?(?:\[\]|available: 0)",
            r"list_physical_devices\(.gpu.\)\)?[^\[]{0,600}\[\](?!\S)",
            r"num gpus available: 0",
            r"registered devices: \[cpu(?:, ?xla_cpu)?\].{0,60}device='gpu'",
        ),
        "library-unreachable",
        "load",
        "TensorFlow is using the CPU because it found no GPU or is missing CUDA libraries",
        (
            NO_GPU_ON_WINDOWS,
            OF_TENSORFLOW._replace(when="-windows"),
            Cause(
                "the libraries are installed where this TensorFlow does not search, as NVIDIA's wheels are for some releases",
                "put their directories on {library_path}; TF_CPP_MAX_VLOG_LEVEL=3 shows which library is missing",
            ),
            *NO_DRIVER,
        ),
        Role.FALLBACK,
    ),
}
