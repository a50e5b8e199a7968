"""cuDNN, and the checks of it in its users."""

from ..signature import Cause, Role, Signature
from .common import OF_CTRANSLATE2, OF_ONNXRUNTIME

_TWO_COPIES = Cause(
    "another cuDNN, usually the system copy, comes first on LD_LIBRARY_PATH or PATH",
    "unset LD_LIBRARY_PATH, or put {site}/nvidia/cudnn/lib first on it; keep only one cuDNN",
)

SIGNATURES = {
    "cudnn-part": Signature(
        "cuDNN",
        {
            r"unable to load any of \{libcudnn_\w{1,30}\.so\.(?P<cudnn>\d{1,2})": "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9}",
            r"could not (?:locate|load library) cudnn_\w{1,20}64_(?P<cudnn>\d{1,2})\.dll": "Could not locate cudnn_ops64_9.dll. Please make sure it is in your library path!",
            r"invalid handle\. cannot load symbol cudnn": "Invalid handle. Cannot load symbol cudnnCreate",
        },
        "library-unreachable",
        "load",
        "cuDNN[[ {cudnn}]] could not find its sublibraries",
        (
            Cause(
                "the sublibraries are missing, from a different major version, or in a wheel directory that the loader does not search",
                "{pip} install [['nvidia-cudnn-cu12=={cudnn}.*' ]]nvidia-cublas-cu12, and put {site}/nvidia/cudnn/lib on LD_LIBRARY_PATH",
                "-windows",
            ),
            Cause(
                "the sublibraries are missing, from a different major version, or not on PATH",
                "install cuDNN[[ {cudnn}]] for your CUDA version, and put its bin directory on PATH; cuDNN 8 also needs zlibwapi.dll",
                "windows",
            ),
            OF_CTRANSLATE2._replace(when="-onnxruntime -tensorflow"),
            OF_ONNXRUNTIME,
        ),
    ),
    "cudnn-version": Signature(
        "XLA, torch and cuDNN",
        {
            r"loaded runtime cudnn library: (?P<have>[\d.]{3,9}) .{0,60}?compiled with:? (?P<needs>\d[\d.]{1,7}\d)": "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0.",
            r"cudnn version incompatibility: pytorch was compiled against \((?P<needs>[\d, ]{5,12})\) but found runtime version \((?P<have>[\d, ]{5,12})\)": "cuDNN version incompatibility: PyTorch was compiled against (9, 8, 0) but found runtime version (9, 1, 0).",
            r"cudnn_status_(?:sublibrary_(?:version_mismatch|loading_failed)|version_mismatch)": "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
            r"cudnn version mismatch: pytorch was compiled against": "cuDNN version mismatch: PyTorch was compiled against 7102 but linked against 7604",
        },
        "library-too-old",
        "load",
        "the loaded cuDNN[[ ({have})]] is not the required version[[ ({needs})]]",
        (
            Cause(
                "the installed cuDNN is too old, often because torch pins an older version",
                "install the required cuDNN[[ ({needs})]] or a later release of the same major version: {pip} install --upgrade nvidia-cudnn-cu12; or use a release of the package that was built for the installed cuDNN",
            ),
            _TWO_COPIES,
        ),
    ),
    "cudnn-header": Signature(
        "the compiler, CMake and TensorFlow's configure",
        {
            r"cudnn(?:_version)?\.h'?: no such file": "fatal error: cudnn.h: No such file or directory",
            r"could not find cudnn(?: \(missing|: found unsuitable)": "Could NOT find CUDNN (missing: CUDNN_LIBRARY)",
            r"requires cudnn\. please resolve": "DNN: CUDA backend requires cuDNN. Please resolve dependency",
            r"cudnn_convolution_(?:fwd|bwd_\w{4,6})_(?:prefer_fastest|specify_workspace_limit)'? (?:undeclared|was not)": "'CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT' undeclared",
            r"cannot open include file: 'cudnn\.h": "fatal error C1083: Cannot open include file: 'cudnn.h'",
            r"could not find any (?:lib)?cudnn": "Could not find any cudnn.h matching version '8'",
        },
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
        {
            r"cudnn_status_not_initialized": "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
            r"could not create cudnn handle": "Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR",
            r"dnn library (?:initialization failed|is not found)": "DNN library initialization failed.",
            r"because cudnn failed to initialize": "This is probably because cuDNN failed to initialize",
            r"unable to find an engine to execute": "GET was unable to find an engine to execute this computation",
        },
        "library-too-old",
        "load",
        "cuDNN could not initialize",
        (
            Cause(
                "the loaded cuDNN is too old for this build, or is for a CUDA major version that the driver does not support",
                "install the cuDNN that this release needs (with pip, use the package's CUDA extra), and unset LD_LIBRARY_PATH so that no other copy is loaded first",
            ),
            Cause(
                "the GPU's memory is already in use",
                "stop other GPU processes; export TF_FORCE_GPU_ALLOW_GROWTH=true or XLA_PYTHON_CLIENT_PREALLOCATE=false",
            ),
        ),
        Role.EFFECT,
    ),
}
