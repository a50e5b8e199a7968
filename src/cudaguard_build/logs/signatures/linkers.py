"""The linkers and the loader. Their lines name libraries and symbols, so `libraries.py` reads them."""

from ..signature import Cause, Role, Signature
from .common import NO_DRIVER, OF_PACKAGES, OLD_DRIVER

_OTHER_MAJOR = Cause(
    "CUDA {major} is not installed, only a different major version",
    "install CUDA {major} alongside it, or use a build for the installed CUDA version",
)
_NOT_LOADED = (
    Cause(
        "cuDNN {cudnn} (not part of the toolkit) is missing or not on the loader's search path, or a different major version is installed",
        "install cuDNN {cudnn}[[, for example with {pip} install {wheels}]], and put its lib directory[[ ({site}/{folders})]] on LD_LIBRARY_PATH",
    ),
    Cause(
        "TensorRT {tensorrt} (not part of the toolkit) is missing, or a different major version is installed",
        "{pip} install 'tensorrt=={tensorrt}.*', and put {site}/tensorrt_libs or TensorRT's lib directory on LD_LIBRARY_PATH",
    ),
    *OF_PACKAGES,
    Cause(
        "the package was built for CUDA {major}, but torch[[ {torch_version}]] and the system provide a different version",
        "install a build of the package for torch's CUDA version, or rebuild it; or install torch for CUDA {major}",
        "python -onnxruntime -ctranslate2 -tensorflow -jax -cupy",
    ),
    Cause(
        "the NVIDIA wheel that provides the library is missing, or the package does not search its directory",
        "{pip} install {wheels}, and put {folders} (under {site}) on LD_LIBRARY_PATH",
        "python|ctranslate2|onnxruntime -cudnn",
    ),
    Cause(
        "CUDA[[ {major}]] is installed in a directory that the loader does not search",
        "export LD_LIBRARY_PATH=/usr/local/cuda[[-{cuda}]]/lib64:$LD_LIBRARY_PATH, or link with an -rpath to that directory",
        "-cudnn -tensorrt",
    ),
    Cause(
        "the image does not include the CUDA libraries",
        "base the image on the nvidia/cuda runtime image for that major version",
        "container",
    ),
    _OTHER_MAJOR,
)
_NO_DRIVER_LIBRARY = (
    Cause(
        "no driver is available during an image build, and this step runs a program that needs one",
        "run the step after the container has started; or, for this step only, put the toolkit's compat directory or a libcuda.so.1 symlink to lib64/stubs/libcuda.so on LD_LIBRARY_PATH",
        "image-build",
    ),
    *NO_DRIVER,
    Cause(
        "the driver is in a directory that the loader does not search, as happens under WSL",
        "put the driver's directory on LD_LIBRARY_PATH: /usr/lib/wsl/lib, or in a container /usr/local/nvidia/lib64 or /usr/local/cuda/compat",
    ),
    Cause("the machine has no NVIDIA GPU", "use a CPU-only build"),
)

SIGNATURES = {
    "sysroot": Signature(
        "GNU ld",
        {},
        "sysroot-mixed",
        "link",
        "the linker did not find the system libraries that {library} needs",
        (
            Cause(
                "conda's ld searches its own sysroot instead of the system directories",
                "rename the environment's compiler_compat/ld so that the system linker is used, or export LDFLAGS=-Wl,-rpath-link,/usr/lib/x86_64-linux-gnu",
                "conda",
            ),
            Cause(
                "the linker's C library is too old for the toolkit, or not on the linker's search path",
                "use the system compiler and linker, or add -Wl,-rpath-link,/usr/lib/x86_64-linux-gnu",
            ),
        ),
        hides=("link", "driver-link"),
        examples=("ld: warning: libdl.so.2, needed by /usr/local/cuda/lib64/libcudart.so.12, not found",),
    ),
    "sysroot-script": Signature(
        "GNU ld",
        {
            r"(?:-lcudart|libcudart|linking cuda).{0,600}?cannot find /(?:usr/)?lib64/lib(?:c|m|mvec|pthread)[._]": "-lcudart_static -lrt && : /usr/bin/ld: cannot find /lib64/libm.so.6: No such file or directory"
        },
        "sysroot-mixed",
        "link",
        "the linker used the C library from another compiler's sysroot",
        (
            Cause(
                "nvcc uses conda's g++ as its host compiler, but the system compiler does the linking",
                "set CC and CXX to conda's compilers too, or unset CUDAHOSTCXX; then use a clean build directory",
            ),
        ),
    ),
    "device-link": Signature(
        "GNU ld",
        {},
        "symbol-missing",
        "link",
        "code compiled with -rdc was linked without a device link step",
        (
            Cause(
                "the target that links this code has no device-link step",
                "set CUDA_SEPARABLE_COMPILATION and CUDA_RESOLVE_DEVICE_SYMBOLS to ON on the CUDA library",
                "-torch-build",
            ),
            Cause(
                "the code is linked by g++",
                "link with nvcc, or add the object file from nvcc -dlink and -lcudadevrt; for torch, pass dlink=True",
            ),
        ),
        examples=("undefined reference to `__cudaRegisterLinkedBinary_5be0_k_cu'",),
    ),
    "link": Signature(
        "GNU ld",
        {},
        "library-unreachable",
        "link",
        "the linker did not find {libraries}[[ (CUDA {major})]]",
        (
            Cause(
                "the toolkit's library directory is not in ld.so.conf or in the RUNPATH of the library that needs it",
                "add -Wl,-rpath,/usr/local/cuda[[-{cuda}]]/lib64 (adjust the path to your toolkit) to CMAKE_SHARED_LINKER_FLAGS, or put that directory on LD_LIBRARY_PATH",
            ),
            _OTHER_MAJOR,
            Cause(
                "the linker uses a sysroot, as conda's linker does",
                "also add the toolkit's library directory as an -rpath-link to CMAKE_EXE_LINKER_FLAGS",
            ),
        ),
        hides=("unlinked",),
        examples=("ld: libk.so: undefined reference to `cudaFree@libcudart.so.13'",),
    ),
    "unlinked": Signature(
        "GNU ld, gold, LLD and mold",
        {},
        "symbol-missing",
        "link",
        "the linker found no definition of {symbol} from {libraries}",
        (
            Cause(
                "the target does not link the library",
                "link CUDA::{stem}, or pass -L/usr/local/cuda/lib64 -l{stem} after the code that uses it",
            ),
            Cause(
                "the headers and the library are from different releases, as happens with two toolkits",
                "use one toolkit for both: set CUDAToolkit_ROOT and CUDACXX, and use a clean build directory",
            ),
        ),
        examples=("main.o: undefined reference to `cudaFree'",),
    ),
    "no-flag": Signature(
        "GNU ld, gold, LLD and mold",
        {},
        "library-unreachable",
        "link",
        "the linker did not find {libraries}",
        (
            Cause(
                "the library's development package is not installed",
                "install the development package for your CUDA version[[; with apt: {apt_package}]][[; with conda: {conda_package}]]",
            ),
            Cause(
                "conda keeps its libraries in lib, but the build searches lib64",
                "export LIBRARY_PATH=$CONDA_PREFIX/lib, or make lib64 a symlink to lib",
                "conda",
            ),
            Cause(
                "no -L option points to the toolkit's library directory",
                "export LIBRARY_PATH=/usr/local/cuda[[-{cuda}]]/lib64, and check that CUDA_HOME points to the toolkit",
            ),
            Cause(
                "the toolkit was installed from pip wheels, which have no unversioned library names",
                "run `cudaguard link-toolkit`",
            ),
            Cause(
                "only the versioned library file exists",
                "in the toolkit's lib64 directory, use ln -s to create lib{stem}.so as a symlink to the versioned file",
            ),
        ),
        examples=("ld: cannot find -lcurand",),
    ),
    "driver-link": Signature(
        "GNU ld, gold, LLD and mold",
        {},
        "library-unreachable",
        "link",
        "the linker did not find the driver library, {library}",
        (
            Cause(
                "the build machine has no driver or only libcuda.so.1, and the toolkit's stub library is not on the link line",
                "export LIBRARY_PATH=/usr/local/cuda[[-{cuda}]]/lib64/stubs (under WSL, use /usr/lib/wsl/lib; with conda, use $CONDA_PREFIX/lib/stubs)",
                "-symbol",
            ),
            Cause(
                "the build machine has no driver, and the stub library is not on the program's link line",
                "add /usr/local/cuda/lib64/stubs/libcuda.so or -Wl,--allow-shlib-undefined to CMAKE_EXE_LINKER_FLAGS; CMake 3.29 and later passes the stub library on",
            ),
            Cause(
                "the target does not link the driver library",
                "link CUDA::cuda_driver, or pass -lcuda",
                "symbol",
            ),
            Cause("ggml uses the driver API, which you may not need", "set GGML_CUDA_NO_VMM=ON", "ggml"),
        ),
        examples=(
            "ld: libk.so: undefined reference to `cuMemCreate'",
            "ld : libk.so : référence indéfinie vers « cuMemMap »",
        ),
    ),
    "load": Signature(
        "the loader",
        {},
        "library-unreachable",
        "load",
        "the loader did not find {libraries}[[ (CUDA {major})]]",
        _NOT_LOADED,
        examples=(
            "app: error while loading shared libraries: libcudart.so.13: cannot open shared object file",
        ),
    ),
    "load-tried": Signature(
        "TensorFlow",
        {},
        "library-unreachable",
        "load",
        "the loader did not find {libraries}[[ (CUDA {major})]], so the GPU is not used",
        _NOT_LOADED,
        Role.WARNING,
        examples=(
            "Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object",
        ),
    ),
    "driver-load": Signature(
        "the loader",
        {},
        "driver-absent",
        "run",
        "the loader did not find the driver library {library}",
        _NO_DRIVER_LIBRARY,
        examples=("ImportError: libcuda.so.1: cannot open shared object file",),
    ),
    "driver-load-tried": Signature(
        "TensorFlow",
        {},
        "driver-absent",
        "run",
        "the loader did not find the driver library {library}, so the GPU is not used",
        _NO_DRIVER_LIBRARY,
        Role.WARNING,
        examples=(
            "Could not load dynamic library 'libcuda.so.1'; dlerror: libcuda.so.1: cannot open shared object",
        ),
    ),
    "bad-file": Signature(
        "the loader",
        {},
        "library-shadowed",
        "load",
        "the file found for {libraries} is not a valid library",
        (
            Cause(
                "the file is an empty placeholder in a container image, or was truncated",
                "remove or reinstall the file; start the container with --gpus all",
            ),
        ),
        examples=("libcuda.so.1: file too short",),
    ),
    "version": Signature(
        "the loader",
        {},
        "symbol-missing",
        "load",
        "the file found for {libraries} is from a different major version",
        (
            Cause(
                "a symlink with that name points to a different major version",
                "remove the symlink, and install the required CUDA version[[ ({major})]]",
            ),
        ),
        examples=("version `libcudart.so.12' not found",),
    ),
    "driver-symbol": Signature(
        "the loader",
        {},
        "symbol-missing",
        "load",
        "the driver's libcuda does not define {symbol}, or was not linked",
        (
            OLD_DRIVER,
            Cause(
                "the file was linked without the driver library",
                "rebuild it with -lcuda, and with LIBRARY_PATH set to the toolkit's lib64/stubs directory",
            ),
        ),
        examples=("/x/k.so: undefined symbol: cuTensorMapEncodeTiled",),
    ),
    "symbol": Signature(
        "the loader",
        {},
        "symbol-missing",
        "load",
        "the loaded {library} is too old[[ (older than {release})]]: it does not define {symbol}",
        (
            Cause(
                "an older copy is loaded first, usually the system copy through LD_LIBRARY_PATH",
                "unset LD_LIBRARY_PATH, or put the correct directory[[ ({folders} under {site})]] first on it",
            ),
            Cause(
                "the library's wheel is older than the version that torch pins",
                "reinstall torch, which installs the matching wheels[[; or run {pip} install --upgrade {wheels}]]",
                "python",
            ),
            Cause(
                "the code was built with a newer toolkit than the one that is loaded, or without linking the library",
                "rebuild with the CUDA version that is used at run time, or with torch's CUDA version",
            ),
        ),
        hides=("load",),
        examples=(
            "/x/libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink.so.12",
        ),
    ),
}
