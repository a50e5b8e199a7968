"""Facts that a log reveals about its machine, whatever failed. A pattern's group is the fact's value."""

import re

_TOOLKIT = r"(?:[\w.+-]{1,60}/){0,8}cuda(?:-?[\d.]{2,8})?)/(?:bin|include|lib64|targets)\b"

_PLATFORM = {
    "windows": (r":\\[\w .-]{1,60}\\", r"\.exe\b", r":/program files", r"\.pyd\b", r"win.amd64"),
    "windows-tool": (
        r"\.dll\b",
        r"dll load failed",
        r"visual studio",
        r"winerror",
        r"cl\.exe",
        r"error (?:lnk|c|msb)\d{4}",
        r"cannot open include file",
    ),
    "cmd": (r":(?<!\bps [a-z]:)\\[\w .\\-]{0,200}>",),
    "linux": (r"lib[\w+-]{1,40}\.so\b", r"/usr/(?:bin|lib|local|include)", r"/home/", r"linux.(?:gnu|x86)"),
    "mac": (r"mac ?os ?x", r"\.dylib", r"apple-darwin", r"/opt/homebrew"),
    "arm": (r"aarch64",),
    "jetson": (r"jetson(?!=)", r"jetpack", r"\btegra", r"\bl4t", r"nvdla"),
    "wsl": (r"\bwsl", r"/mnt/c/", r"/dev/dxg", r"dxcore"),
    "page-file": (r"winerror 1455", r"paging file is too small"),
    "amd": (r"\brocm", r"hip_platform", r"hipcc", r"radeon", r"amdgpu"),
    "harmless-without-gpu": (r"ignore above cudart dlerror",),
    "batch-job": (r"srun\b", r"slurm", r"sbatch"),
    "docker": (r"docker", r"error response from daemon"),
    "docker-desktop": (r"docker.desktop", r"desktop-linux"),
    "snap": (r"/snap/",),
    "podman": (r"podman", r"\bcrun\b"),
    "kubernetes": (r"kubelet", r"kubectl", r"kubernetes", r"k8s\b", r"k3s\b", r"runtimeclass", r"podsandbox"),
    "apptainer": (r"apptainer", r"singularity(?: exec| run| shell|\.d)"),
    "container": (r"containerd", r"oci runtime", r"nvidia-container", r"this container"),
    "image-build": (r"/bin/sh -c .{0,300}did not complete", r"dockerfile", r"executor failed running"),
}
_SOFTWARE = {
    "conda": (r"conda", r"miniforge", r"mamba[/\\]"),
    "uv": (r"\buv (?:pip|sync|add|run)\b", r"/uv/", r"the build backend returned an error"),
    "isolated": (r"build-env-", r"/builds-v\d"),
    "cmake": (r"cmake",),
    "torch-build": (r"cpp_extension", r"dtorch_extension_name", r"torch[/\\]include"),
    "python": (r"-packages", r"traceback", r"importerror", r"oserror", r"runtimeerror", r"\.py\b"),
    "other-language": (
        r"\bsystem\.\w{0,30}exception",
        r"microsoft\.ml",
        r"java\.lang",
        r"node_modules",
        r"tfjs",
        r"\*\* \(\w{1,30}error\)",
        r"panicked at",
    ),
    "torch": (r"torch",),
    "triton": (r"triton[/\\](?:runtime|backends|common|compiler)", r"cuda_utils"),
    "onnxruntime": (r"onnxruntime", r"executionprovider"),
    "tensorflow": (r"tensorflow", r"dso_loader"),
    "jax": (r"\bjax",),
    "cupy": (r"cupy", r"thinc", r"chainer", r"gpu is not accessible"),
    "flashinfer": (r"flashinfer",),
    "ctranslate2": (
        r"ctranslate2",
        r"faster.whisper",
        r"whisperx",
        r"cuda failed with error",
        r"library .{1,30} is not found or cannot be loaded",
    ),
    "ggml": (r"ggml", r"(?<!ex)llama", r"whisper\.cpp"),
    "ollama": (r"ollama", r"source=\w{1,20}\.go"),
    "llama-python": (r"llama.cpp.python", r"packages[/\\]llama_cpp"),
    "opencv": (r"opencv",),
    # These bring their own ptxas or compiler, so their errors say nothing about the user's nvcc.
    "ptxas-of-triton": (r"ptxaserror", r"internal triton ptx", r"triton/[\w/]{1,30}/bin/ptxas"),
    "ptxas-of-xla": (r"ptxas exited with non-zero", r"ptxas returned an error during"),
    "nvrtc": (r"nvrtc",),
}
_TOOLCHAIN = {
    "python-version": (r"[/\\]python(3\.\d{1,2}t?|3\d{1,2})[/\\]",),
    "nvcc-version": (
        r"identification is nvidia (\d{1,2}\.\d)",
        r"compilation tools, release (\d{1,2}\.\d)",
        r"cuda detected: (\d{1,2}\.\d)",
    ),
    "cuda": (
        r"cuda[-/\\]v?(\d\d\.\d|[789]\.\d)\b",
        r"found cuda\w{0,7}: .{0,200}?version \"(\d{1,2}\.\d)",
    ),
    "root": (rf"(/(?<![\w./-]/){_TOOLKIT}", rf" -[il](/{_TOOLKIT}"),
    "cuda-build": (r"nvcc", r"\.cu\b", r"cuda object", r"dwith_cuda"),
    "nvcc-of-distribution": (r"/usr/bin/nvcc", r"/usr/lib/nvidia-cuda-toolkit"),
    "policy-warning": (r"policy cmp0104 is not set",),
    "on-include-path": (
        r" -(?:i|isystem )/\S{0,200}cuda[\d.-]{0,6}/(?:targets/[\w-]{1,20}/)?include/?(?!\S)",
    ),
    "toolkit-found": (r"-- found cuda(?:toolkit)?:",),
    "missing-nvcc": (
        r"/bin/nvcc'?(?: failed)?: (?:(?:command )?not found|no such)",
        r"no such file or directory: '\S{1,200}/bin/nvcc",
    ),
    "torch-version": (
        r"torch(?:-| |: |==| version:? ?|\.__version__\W{1,4})"
        r"(\d\.\d{1,2}\.\d(?:\+(?:cu\d{2,3}|cpu))?)(?![+\w]| with)",
        r"you have (\d\.\d{1,2}\.\d\+(?:cu\d{2,3}|cpu))\b",
    ),
    "torch-cuda": (r"cuda used to build pytorch: (\d\d\.\d)", r"torch\.version\.cuda\W{1,4}(\d\d\.\d)"),
    "gcc": (r"identification is gnu (\d{1,2})\.", r"/include/c\+\+/(\d{1,2})\b"),
    "msvc": (r"msvc[/\\](14\.\d\d)",),
}
_GPU = {
    "driver": (r"driver version:? (\d{3}\.\d{1,3}(?:\.\d\d)?)", r"libcuda\.so\.(\d{3}\.\d{1,3}(?:\.\d\d)?)"),
    "driver-cuda": (r"driver version: [\d.]{3,12} cuda version: (\d\d\.\d)", r" driver=(\d\d\.\d) name="),
    "driver-works": (r"nvidia-smi \d{3}\.", r"\(uuid: gpu-", r"found [1-9] cuda devices", r"id=gpu-"),
    # A capability after "requires" or "minimum" is not the GPU's, so these need the words around it.
    "capability": (
        r"(?:, |has |which is of (?=c))(?:compute|cuda) capability:? (?:\(cc\) )?(\d{1,2}\.\d)",
        r"with cuda capability sm_(\d{2,3})",
        r"compute capability(?: detected)?: (\d{1,2}\.\d)",
        r" compute=(\d{1,2}\.\d)",
        r"compatible with cuda arch (\d{2,3})0\b",
    ),
    "gpu-name": (r"((?:nvidia|geforce|tesla|quadro) (?:[a-z]{1,7} ){0,3}[a-z]{0,2}\d{1,4}\w?.{0,16})",),
    "compiled": (
        r"supports cuda capabilities ((?:(?:sm|compute)_\d{2,3} ?){1,30})",
        r"(?:was compiled for:|cuda : archs =) ([\d,]{3,120})",
        r"supported by this version of pytorch is \([\d.]{3,4}\) - \((\d{1,2}\.\d)\)",
    ),
    "asked-for": (r"value '(?:compute|sm)_(\d{2,3})' is not defined for option 'gpu-architecture",),
    # Only a GPU that works gets this far.
    "gpu-ran": (
        r"cuda out of memory",
        r"outofmemoryerror",
        r"cuda error: out of memory",
        r"cudamalloc failed: out of memory",
        r"oom when allocating",
        r"device-side assert triggered",
        r"illegal memory access",
    ),
}
# Signs that a tool has really stopped.
_ABORTED = (
    r"traceback \(most recent",
    r"make(?:\[\d\])?: \*\*\*",
    r"ninja: build stopped",
    r"errors occurred!",
    r"(?:exit (?:status|code):? [1-9]|returned [1-9] exit)",
    r"\b[1-9]\d{0,4} (?:tests? )?failed",
    r"core dumped",
)
FACTS: dict[str, tuple[str, ...]] = {**_PLATFORM, **_SOFTWARE, **_TOOLCHAIN, **_GPU, "aborted": _ABORTED}
# The labels in a report for the facts that are versions.
VERSIONS = {
    "cuda": "CUDA",
    "torch_version": "torch",
    "driver": "driver",
    "gcc": "gcc",
    "msvc": "MSVC",
    "gpu": "GPU architecture",
}
_FAILING_FILE = re.compile(r"(?<!\S)(\S{1,300}?)(?:\(\d+\)|:\d+(?::\d+)?): (?:fatal )?error(?!.{120})")
_OWNERS = {
    "in_torch": r"/torch/include/",
    "in_toolkit": r"/include/(cccl/)?(cub|thrust|crt|cuda|cooperative_groups)/|/include/cu(da|blas)\w*\.h",
    "in_cuda_source": r"\.cuh?$",
}
# What a build, an installer, a test runner or a CI system prints last when all went well.
_SUCCESS = re.compile(
    r"100% tests passed|\b\d+ passed|test result: ok|successfully (?:installed|built)|\[100%] built target"
    r"|\[(\d+)/\1] linking|(?:build|job) (?:succeeded|successful)|finished: success"
    r"|exit(?:ed with)? (?:code|status):? 0\b|build files have been written to"
)
_NONE_FAILED = re.compile(r"\b0 (?:tests )?(?:failed|error)")


def owner_of_file(text: str) -> tuple[tuple[str, str], ...]:
    """Return the fact that says whose file it is, for the compiler's error that ends a text."""
    file = "".join(_FAILING_FILE.findall(text)[-1:]).replace("\\", "/")
    return tuple((fact, file) for fact, pattern in _OWNERS.items() if re.search(pattern, file))[:1]


def after_the_success(text: str) -> str | None:
    """Return in lower case what follows a text's last report of success, or None if it has none."""
    *before, after = _SUCCESS.split(text.lower())
    return _NONE_FAILED.sub("", after) if before else None
