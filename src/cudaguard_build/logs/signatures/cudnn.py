"""cuDNN, and the checks of it in its users."""

from ...edits import SetVariable
from .. import remedies
from ..signature import Cause, Role, Signature
from .common import OF_CTRANSLATE2, OF_ONNXRUNTIME

SIGNATURES = {
    "cudnn-part": Signature(
        "cuDNN",
        (
            r"unable to load any of \{libcudnn_\w{1,30}\.so\.(?P<cudnn>\d{1,2})",
            r"could not (?:locate|load library) cudnn_\w{1,20}64_(?P<cudnn>\d{1,2})\.dll",
            r"invalid handle\. cannot load symbol cudnn",
        ),
        "library-unreachable",
        "load",
        "cuDNN[[ {cudnn}]] could not find its sublibraries",
        (
            Cause(
                "cuDNN[[ {cudnn}]] is not installed, or is in a wheel's nvidia/cudnn/lib, which the loader does not search",
                "install it, and put that directory on LD_LIBRARY_PATH",
                "-windows",
                (remedies.library_wheels,),
            ),
            Cause(
                "cuDNN[[ {cudnn}]] is not installed, or not on PATH",
                "install it for your CUDA version, and put its bin directory on PATH; cuDNN 8 also needs zlibwapi.dll",
                "windows",
            ),
            OF_CTRANSLATE2._replace(when="-onnxruntime -tensorflow"),
            OF_ONNXRUNTIME,
        ),
    ),
    "cudnn-version": Signature(
        "XLA, torch and cuDNN",
        (
            r"loaded runtime cudnn library: (?P<have>[\d.]{3,9}) .{0,60}?compiled with:? (?P<needs>\d[\d.]{1,7}\d)",
            r"cudnn version incompatibility: pytorch was compiled against \((?P<needs>[\d, ]{5,12})\) but found runtime version \((?P<have>[\d, ]{5,12})\)",
            r"cudnn_status_(?:sublibrary_(?:version_mismatch|loading_failed)|version_mismatch)",
            r"cudnn version mismatch: pytorch was compiled against",
            r"libcudnn v(?P<have>\d) with header v(?P<needs>\d) unmatched",
        ),
        "library-too-old",
        "load",
        "the loaded cuDNN[[ ({have})]] is not the required version[[ ({needs})]]",
        (
            Cause(
                "another cuDNN, usually the system copy, comes first on {library_path}",
                "remove its directory from that variable, and keep only one cuDNN",
            ),
            Cause(
                "the installed cuDNN is not the one that the package was built for, often because torch pins another version",
                "install the required cuDNN[[ ({needs})]], or a release of the package that was built for the installed one",
            ),
        ),
    ),
    "cudnn-header": Signature(
        "the compiler, CMake and TensorFlow's configure",
        (
            r"(?:\*\*\*|error:|\(message\):) \W{0,3}cudnn (?:was )?not found",
            r"cudnn(?:_version)?\.h'?: no such file",
            r"could not find cudnn(?: \(missing|: found unsuitable)",
            r"requires cudnn\. please resolve",
            r"cannot open include file: 'cudnn\.h",
            r"could not find any (?:lib)?cudnn",
        ),
        "toolkit-incomplete",
        "compile",
        "the build found no usable cuDNN",
        (
            Cause(
                "cuDNN is not part of the toolkit",
                "install the cuDNN development package (libcudnn9-dev-cuda-12), or point the build at the cuDNN include and lib directories, for example with CPATH or CUDNN_INCLUDE_DIR",
            ),
            Cause(
                "the project was written for an older cuDNN",
                "use a newer release of the project, or build it with cuDNN disabled",
            ),
        ),
    ),
    "cudnn-start": Signature(
        "XLA, torch and cuDNN",
        (
            r"cudnn_status_not_initialized",
            r"could not create cudnn handle",
            r"dnn library (?:initialization failed|is not found)",
            r"because cudnn failed to initialize",
            r"unable to find an engine to execute",
        ),
        "library-too-old",
        "load",
        "cuDNN could not initialize",
        (
            Cause(
                "cuDNN is not installed or not found, is too old for this build, or is for a CUDA major version that the driver does not support",
                "install the cuDNN that this release needs (the package's CUDA extra has it), and take other copies off {library_path}",
            ),
            Cause("the GPU's memory is already in use", "stop other GPU processes"),
            Cause(
                "TensorFlow has reserved all of the GPU's memory",
                "let it allocate as needed",
                "tensorflow -jax",
                (SetVariable("TF_FORCE_GPU_ALLOW_GROWTH", "true"),),
            ),
            Cause(
                "JAX has reserved most of the GPU's memory",
                "let it allocate as needed",
                "jax",
                (SetVariable("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),),
            ),
        ),
        Role.EFFECT,
    ),
}
