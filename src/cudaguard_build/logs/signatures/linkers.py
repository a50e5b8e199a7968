"""The linkers and the loader. Their lines name libraries and symbols, so `libraries.py` reads them."""

from ...edits import PrependPathEntry, SetVariable
from ...fixes.plan import reference
from .. import remedies
from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, NO_GPU_NEEDED, OF_PACKAGES, OFF_THE_PATH, OLD_DRIVER, VIDEO_LIBRARY

_OTHER_MAJOR = Cause(
    "CUDA {major} is not installed[[; the log shows {cuda}]]",
    "install CUDA {major} alongside any other version, or use a build for the installed CUDA version",
    "-add_on",
    (remedies.new_libraries,),
)
_NOT_LOADED = (
    Cause(
        "cuDNN {cudnn} (not part of the toolkit) is missing or not on the loader's search path, or a different major version is installed",
        "install cuDNN {cudnn}, and put its lib directory (of the wheel: nvidia/cudnn/lib) on LD_LIBRARY_PATH",
        "",
        (remedies.library_wheels,),
    ),
    Cause(
        "TensorRT {tensorrt} (not part of the toolkit) is missing, or a different major version is installed",
        "install TensorRT {tensorrt}, and put its lib directory (of the wheel: tensorrt_libs) on LD_LIBRARY_PATH",
    ),
    Cause(
        "JetPack's CUDA libraries are missing, or the package is for another JetPack version",
        "install nvidia-jetpack, and the build of the package for that version",
        "jetson",
    ),
    *OF_PACKAGES,
    Cause(
        "the package was built for CUDA {major}, but torch[[ {torch_version}]] or the system provides a different version",
        "install a build of the package for your CUDA version, or rebuild it; or install torch for CUDA {major}",
        "python -onnxruntime -ctranslate2 -tensorflow -jax -cupy -torch_cuda|other_torch",
    ),
    Cause(
        "NVIDIA's wheel with the library is missing, or the package does not search its directory under site-packages/nvidia",
        "install the wheel, and put that directory on LD_LIBRARY_PATH",
        "python|ctranslate2|onnxruntime -cudnn -tensorrt major>=11",
        (remedies.library_wheels,),
    ),
    Cause(
        "CUDA[[ {major}]] is installed in a directory that the loader does not search",
        "put that directory on LD_LIBRARY_PATH, or link with an -rpath to it",
        "-add_on -other_toolkit",
        (PrependPathEntry("LD_LIBRARY_PATH", "{toolkit}/lib64"),),
    ),
    Cause(
        "the image does not include the CUDA libraries",
        "base it on the nvidia/cuda runtime image for that major version",
        "container -add_on",
    ),
    _OTHER_MAJOR.only("-cuda|other_toolkit"),
    Cause(
        "the library is missing, or not on the loader's search path",
        "install it for your CUDA version, and put its directory on LD_LIBRARY_PATH",
        "-major -cudnn -tensorrt",
    ),
)
_NO_DRIVER_LIBRARY = (
    Cause(
        "no driver is available during an image build, and this step runs a program that needs one",
        "run the step after the container has started; or, for this step only, put the toolkit's compat directory or a libcuda.so.1 symlink to lib64/stubs/libcuda.so on LD_LIBRARY_PATH",
        "image_build",
    ),
    VIDEO_LIBRARY,
    *(each.only("-image_build") for each in NO_DRIVER),
    OFF_THE_PATH,
)

SIGNATURES = {
    "jetson-driver": Signature(
        "GNU ld",
        (r"libnv(?:dla|rm|os|media)\w{0,20}\.so, needed by|undefined reference to '(?:nvdla::|nvrm[a-z])",),
        "library-unreachable",
        "link",
        "the Jetson's driver libraries are missing or empty",
        (
            Cause(
                "a container runs or is built without the NVIDIA runtime, which mounts them",
                "start it with --runtime nvidia; for a build, make that Docker's default runtime and turn BuildKit off, or link with -Wl,--allow-shlib-undefined",
            ),
            Cause(
                "JetPack's packages are incomplete",
                "install nvidia-l4t-dla-compiler and the rest of nvidia-jetpack",
            ),
        ),
        hides=("sysroot",),
    ),
    "sysroot": Signature(
        "GNU ld",
        (),
        "sysroot-mixed",
        "link",
        "the linker did not find the system libraries that {library} needs",
        (
            Cause(
                "conda's ld searches its own sysroot instead of the system directories",
                "add the system's library directory with -Wl,-rpath-link, or rename the environment's compiler_compat/ld so that the system linker is used",
                "conda",
            ),
            Cause(
                "the linker's C library is too old for the toolkit, or not on the linker's search path",
                "use the system compiler and linker",
            ),
        ),
        hides=("link", "driver-link"),
    ),
    "sysroot-script": Signature(
        "GNU ld",
        (
            r"(?:-lcudart|libcudart|linking cuda).{0,600}?cannot find /(?:usr/)?lib64/lib(?:c|m|mvec|pthread)[._]",
        ),
        "sysroot-mixed",
        "link",
        "the linker used the C library from another compiler's sysroot",
        (
            Cause(
                "nvcc uses conda's g++ as its host compiler, but the system compiler does the linking",
                "set CC and CXX to conda's compilers too, or remove CUDAHOSTCXX; then use a clean build directory",
            ),
        ),
    ),
    "device-link": Signature(
        "GNU ld",
        (),
        "symbol-missing",
        "link",
        "code compiled with -rdc was linked without a device link step",
        (
            Cause(
                "the target that links this code has no device-link step",
                "set CUDA_SEPARABLE_COMPILATION and CUDA_RESOLVE_DEVICE_SYMBOLS to ON on the CUDA library",
                "-torch_build",
            ),
            Cause(
                "the code is linked by the host compiler",
                "link with nvcc, or add the object file that its -dlink option makes and -lcudadevrt; for torch, pass dlink=True",
            ),
        ),
    ),
    "link": Signature(
        "GNU ld",
        (),
        "library-unreachable",
        "link",
        "the linker did not find {libraries}[[ (CUDA {major})]]",
        (
            Cause(
                "the toolkit's library directory is not in ld.so.conf or in the RUNPATH of the library that needs it",
                "link with an -rpath to that directory, or put it on LD_LIBRARY_PATH",
                "-other_toolkit",
                (PrependPathEntry("LD_LIBRARY_PATH", "{toolkit}/lib64"),),
            ),
            Cause(
                "the linker uses a sysroot, as conda's linker does",
                "add the toolkit's library directory as an -rpath-link to the linker flags",
                "conda",
            ),
            _OTHER_MAJOR.only("-cuda|other_toolkit"),
        ),
        hides=("unlinked",),
    ),
    "unlinked": Signature(
        "GNU ld, gold, LLD and mold",
        (),
        "symbol-missing",
        "link",
        "the linker found no definition of {symbol} from {libraries}",
        (
            Cause(
                "the target does not link the library",
                "link CUDA::{stem}, or pass the toolkit's library directory with -L, and -l{stem} after the code that uses it",
            ),
            Cause(
                "the headers and the library are from different releases, as happens with two toolkits[[ ({toolkits})]]",
                "use one toolkit for both, and a clean build directory",
            ),
        ),
    ),
    "no-flag": Signature(
        "GNU ld, gold, LLD and mold",
        (),
        "library-unreachable",
        "link",
        "the linker did not find {libraries}",
        (
            Cause(
                "conda keeps its libraries in lib, but the build searches lib64",
                "add the environment's lib directory to LIBRARY_PATH",
                "conda -add_on -root",
                (PrependPathEntry("LIBRARY_PATH", reference("CONDA_PREFIX") + "/lib"),),
            ),
            Cause(
                "no -L option points to the toolkit's library directory",
                "add that directory to LIBRARY_PATH",
                "-add_on",
                (PrependPathEntry("LIBRARY_PATH", "{toolkit}/lib64"),),
            ),
            Cause(
                "the library's development package is not installed, or only its versioned file is, as in NVIDIA's wheels",
                "install the development package for your CUDA version[[; with apt: {apt_package}]][[; with conda: {conda_package}]]",
            ),
            Cause(
                "the library is not part of the toolkit, and the build was not told where it is",
                "add its directory to LIBRARY_PATH",
                "add_on",
            ),
        ),
    ),
    "driver-link": Signature(
        "GNU ld, gold, LLD and mold",
        (),
        "library-unreachable",
        "link",
        "the linker did not find the driver library, {library}",
        (
            Cause(
                "the link lacks the driver's import library",
                "add the toolkit's lib\\x64 directory with -L, and -l{stem}",
                "windows",
            ),
            Cause(
                "the build machine has no driver or only libcuda.so.1, and the toolkit's stub library is not on the linker's path",
                "add the stubs directory to LIBRARY_PATH, but never to LD_LIBRARY_PATH",
                "-symbol -video -windows",
                (PrependPathEntry("LIBRARY_PATH", "{toolkit}/lib64/stubs"),),
            ),
            VIDEO_LIBRARY,
            Cause(
                "the build machine has no driver, and the stub library is not on the program's link line",
                "add the toolkit's lib64/stubs/libcuda.so or -Wl,--allow-shlib-undefined to CMAKE_EXE_LINKER_FLAGS",
                "-video -windows",
            ),
            Cause(
                "the target does not link the driver library",
                "link CUDA::cuda_driver or CUDA::nvml, or pass -l{stem} after the code that uses it",
                "symbol",
            ),
            Cause(
                "ggml uses the driver API, which you may not need",
                "configure with -DGGML_CUDA_NO_VMM=ON",
                "ggml",
            ),
        ),
    ),
    "load": Signature(
        "the loader",
        (),
        "library-unreachable",
        "load",
        "the loader did not find {libraries}[[ (CUDA {major})]]",
        _NOT_LOADED,
    ),
    "load-tried": Signature(
        "TensorFlow",
        (),
        "library-unreachable",
        "load",
        "the loader did not find {libraries}[[ (CUDA {major})]], so the GPU is not used",
        (NO_GPU_NEEDED, *_NOT_LOADED),
        Role.WARNING,
    ),
    "driver-load": Signature(
        "the loader",
        (),
        "driver-absent",
        "run",
        "the loader did not find the driver library {library}",
        _NO_DRIVER_LIBRARY,
    ),
    "driver-load-tried": Signature(
        "TensorFlow",
        (),
        "driver-absent",
        "run",
        "the loader did not find the driver library {library}, so the GPU is not used",
        _NO_DRIVER_LIBRARY,
        Role.WARNING,
    ),
    "bad-file": Signature(
        "the loader",
        (),
        "library-shadowed",
        "load",
        "the file found for {libraries} is not a valid library",
        (
            Cause(
                "the file is an empty placeholder in a container image, which the driver did not replace",
                "{give_gpu}",
            ),
            Cause("the file was truncated", "reinstall it"),
        ),
    ),
    "version": Signature(
        "the loader",
        (),
        "symbol-missing",
        "load",
        "the file found for {libraries} is from a different major version",
        (
            Cause(
                "a symlink with that name points to a different major version",
                "remove the symlink, and install the required CUDA version[[ ({major})]]",
            ),
        ),
    ),
    "driver-symbol": Signature(
        "the loader",
        (),
        "symbol-missing",
        "load",
        "the driver's libcuda does not define {symbol}, or was not linked",
        (
            OLD_DRIVER._replace(when=""),
            Cause(
                "the file was linked without the driver library",
                "rebuild it with -lcuda, and with the toolkit's lib64/stubs on LIBRARY_PATH",
            ),
        ),
    ),
    "symbol": Signature(
        "the loader",
        (),
        "symbol-missing",
        "load",
        "the loaded {library} is too old[[ (older than {release})]]: it does not define {symbol}",
        (
            Cause(
                "an older copy is loaded first, usually the system copy through LD_LIBRARY_PATH",
                "clear that variable, or put the right directory first on it",
                "",
                (SetVariable("LD_LIBRARY_PATH", None),),
            ),
            Cause(
                "the library's wheel is older than the version that torch pins",
                "reinstall torch, which installs the matching wheels",
                "python",
            ),
            Cause(
                "the code was built with a newer toolkit than the one that is loaded, or without linking the library",
                "rebuild with the CUDA version that is used at run time, or with torch's CUDA version",
            ),
        ),
        hides=("load",),
    ),
}
