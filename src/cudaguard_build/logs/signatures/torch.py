"""torch, and the packages that are built against it."""

from ..signature import Cause, Role, Signature
from .common import CPU_TORCH, NO_DRIVER, OLD_DRIVER, REBUILD

_PREBUILT = Cause(
    "the package is a prebuilt wheel for a different torch version[[ (you have {torch_version})]], CUDA version or C++ ABI",
    "install the wheel that matches your torch, its CUDA version and its cxx11abi setting, or install the torch version that the package pins",
)
_TOGETHER = Cause(
    "the packages come from different releases or indexes, or one of them is CPU-only",
    "reinstall them together from the same index[[: {reinstall_torch}]]",
)
_FOR_THE_GPU = (
    Cause(
        "this torch[[ ({torch_version})]] is older than the GPU, which needs CUDA {added} or later",
        "install a newer build that supports the GPU[[: {install_torch}]]",
        "-dropped -old",
    ),
    Cause(
        "this torch[[ ({torch_version})]] no longer supports the GPU",
        "install an older build that supports the GPU[[: {install_torch}]], or build torch from source",
        "dropped",
    ),
    Cause(
        "the GPU is too old for this torch",
        "install an older build that supports the GPU[[ (for a GTX 10 or V100: {install_for_old_gpu})]], build torch from source, or use the CPU",
        "old -dropped",
    ),
    Cause(
        "this torch was built for other GPUs",
        "install the torch build for your GPU[[: {install_torch}]][[; for a GTX 10 or V100: {install_for_old_gpu}]]",
        "-added -dropped -old",
    ),
)

SIGNATURES = {
    "torch-abi": Signature(
        "the loader",
        {},
        "torch-mismatch",
        "load",
        "an extension[[ ({package})]] was built for a different torch than the one installed[[; it uses the {abi} C++ ABI]]",
        (_PREBUILT, REBUILD),
        examples=("/x/attn.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs",),
    ),
    "torch-library": Signature(
        "the loader",
        {},
        "torch-mismatch",
        "load",
        "an extension needs {library}, which this torch does not have",
        (_PREBUILT, CPU_TORCH, REBUILD),
        examples=("OSError: libtorch_cuda_cu.so: cannot open shared object file",),
    ),
    "torch-first": Signature(
        "the loader",
        {},
        "torch-mismatch",
        "load",
        "an extension did not find torch's {library}",
        (Cause("the extension is imported before torch", "import torch first"), _PREBUILT),
        Role.EFFECT,
        examples=("ImportError: libc10.so: cannot open shared object file",),
    ),
    "companion-cuda": Signature(
        "torchvision, torchaudio and torch-scatter",
        {
            r"pytorch and (?P<package>\w{1,20}) were compiled with different cuda.{0,40}?has cuda version[= ](?P<wanted>\d\d\.\d).{0,40}?has cuda version[= ](?P<own>\d\d\.\d)": "Detected that PyTorch and torchvision were compiled with different CUDA major versions. PyTorch has CUDA Version=12.6 and torchvision has CUDA Version=11.8."
        },
        "torch-mismatch",
        "load",
        "{package} was built for CUDA {own}, but torch was built for CUDA {wanted}",
        (
            Cause(
                "the two packages come from different indexes",
                "reinstall them together from the same index[[: {reinstall_torch}]]; for torch-scatter and related packages, use data.pyg.org",
            ),
        ),
    ),
    "xformers-build": Signature(
        "xformers",
        {
            r"please reinstall xformers \(see": "Please reinstall xformers (see its README)",
            r"xformers was built for: pytorch (?P<own>\S{1,30}) with cuda \S{1,8} \(you have (?P<have>[^ )]{1,30})": "xFormers was built for: PyTorch 2.6.0+cu124 with CUDA 1204 (you have 2.8.0+cu128)",
            r"xformers wasn't buil[dt] with cuda support": "xFormers wasn't build with CUDA support",
            r"xformers can't load c\+\+/cuda extensions": "xFormers can't load C++/CUDA extensions.",
            r"need to compile c\+\+ extensions to (?:use all xformers|get sparse attention)": "Need to compile C++ extensions to use all xFormers features.",
        },
        "torch-mismatch",
        "load",
        "xformers was built for a different torch[[ ({own}) than the one installed ({have})]]",
        (
            Cause(
                "torch or xformers was changed without the other",
                "install releases that match[[: {install_xformers}]]",
            ),
            Cause(
                "xformers does not match a torch that you need to keep",
                "install the xformers wheel that pins your torch version, with --no-deps",
            ),
        ),
        Role.WARNING,
    ),
    "torchvision": Signature(
        "torchvision",
        {
            r"operator torchvision::\w{1,30} does not exist": "RuntimeError: operator torchvision::nms does not exist",
            r"no such operator torchvision::": "No such operator torchvision::nms",
            r"couldn't load custom c\+\+ ops": "Couldn't load custom C++ ops.",
            r"could not run 'torchvision::\w{1,30}' with arguments from the 'cuda'": "Could not run 'torchvision::nms' with arguments from the 'CUDA' backend.",
            r"module 'torchvision' has no attribute 'extension'": "partially initialized module 'torchvision' has no attribute 'extension'",
        },
        "torch-mismatch",
        "load",
        "torchvision was built for a different torch than the one installed, or without CUDA",
        (_TOGETHER,),
    ),
    "extension-dll": Signature(
        "Python on Windows",
        {
            r"dll load failed while importing (?P<module>_c|_ext|_c_\w{1,30}|flash_attn\w{0,10}|_fused|_qattn\w{0,8}|\w{1,30}_(?:ext|kernels|cuda)|_\d\d_c)\b": "ImportError: DLL load failed while importing flash_attn_2_cuda"
        },
        "torch-mismatch",
        "load",
        "Windows could not load the extension {module}",
        (
            _PREBUILT,
            REBUILD,
            Cause(
                "the torch or CUDA DLLs cannot be found",
                "import torch first, and call os.add_dll_directory on the toolkit's bin directory",
            ),
        ),
        hides=("dll",),
    ),
    "extension-for-cpu": Signature(
        "extensions' own checks",
        {
            r"no module named '\w{1,30}\.\w{1,30}_cuda'": "No module named 'torch_scatter.scatter_cuda'",
            r"not compiled with (?:gpu|cuda) support": "RuntimeError: Not compiled with GPU support",
            r"is not compiled with cuda": "Detectron2 is not compiled with CUDA",
            r"implementation for device cuda:\d not found": "nms_impl: implementation for device cuda:0 not found.",
            r"failed to load custom c\+\+ ops\. running on cpu": "Failed to load custom C++ ops. Running on CPU mode Only!",
            r"name '_c' is not defined": "NameError: name '_C' is not defined",
            r"cuda extension not installed": "CUDA extension not installed.",
            r"no module named '(?:mmcv\._ext|fused_layer_norm_cuda|amp_c|\w{1,30}_cuda)'": "No module named 'fused_layer_norm_cuda'",
            r"torch_(?:sparse|scatter|cluster|spline_conv).{0,400}?has no attribute 'origin'": "torch_scatter/__init__.py AttributeError: 'NoneType' object has no attribute 'origin'",
            r"could not find module '_\w{1,20}_(?:cuda|cpu)' in": "Could not find module '_version_cpu' in /x",
            r"cuda kernels for \w{1,30} (?:are )?not installed": "CUDA kernels for auto_gptq are not installed",
            r"no module named '(?:(?!torch\.)\w{1,30}\.[_]c|multiscaledeformableattention)'": "No module named 'vllm._C'",
            r"cannot import name '(?:[_]c|\w{1,30}_cuda)' from": "ImportError: cannot import name '_C' from 'sam2'",
        },
        "cuda-absent",
        "run",
        "an extension was built without CUDA support",
        (
            Cause(
                "the extension's build skipped CUDA because it found no toolkit or no GPU, or because CUDA was not enabled",
                "export CUDA_HOME=/usr/local/cuda (a toolkit that matches torch), FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST; delete the extension's build directory; then reinstall it with {pip} install --no-build-isolation --no-cache-dir and its own CUDA option (apex: --cuda_ext)",
            ),
            Cause(
                "the installed wheel is CPU-only, or for a different torch",
                "uninstall the extension, and install its CUDA wheel for your torch version",
            ),
        ),
        Role.EFFECT,
    ),
    "torch-nvcc": Signature(
        "torch, apex and DeepSpeed",
        {
            r"detected cuda version \((?P<cuda>[\d.]{1,8})\) mismatches(?:.{0,80}?pytorch \((?P<wanted>[\d.]{1,8})\))?": "The detected CUDA version (13.0) mismatches the version that was used to compile PyTorch (12.8).",
            r"mismatches the version that was used to compile.{0,90}?'(?P<cuda>\d\d\.\d)', '(?P<wanted>\d\d\.\d)'": "(%s) mismatches the version that was used to compilePyTorch (%s).', '13.0', '12.8')",
            r"installed cuda version (?P<cuda>\d\d\.\d) does not match the version torch was compiled with (?P<wanted>\d\d\.\d)(?! but)": "Installed CUDA version 12.1 does not match the version torch was compiled with 11.8, unable",
            r"does not match the version used to compile pytorch binaries(?:.{0,60}?with cuda (?P<wanted>\d{1,2}\.\d))?": "does not match the version used to compile Pytorch binaries. Pytorch binaries were compiled with Cuda 11.7.",
        },
        "parts-mismatch",
        "compile",
        "nvcc's CUDA version[[ ({cuda})]] differs from the one that torch was built for[[ ({wanted})]]",
        (
            Cause(
                "CUDA_HOME or PATH points to a different toolkit",
                "install the toolkit that matches torch.version.cuda[[ ({wanted})]], set CUDA_HOME to it, and put its bin directory first on PATH",
            ),
            Cause(
                "torch does not match a toolkit that you need to keep",
                "install the torch build for that toolkit[[: {install_for_toolkit}]]",
            ),
            Cause(
                "pip built the package against a different torch, in an isolated environment",
                "pass --no-build-isolation",
            ),
        ),
    ),
    "torch-no-architecture": Signature(
        "torch and tiny-cuda-nn",
        {
            r"arch_list\[-1\] \+= '\+ptx'": "    arch_list[-1] += '+PTX'",
            r"unknown compute capability\. specify the target": "Unknown compute capability. Specify the target compute capabilities in the TCNN_CUDA_ARCHITECTURES",
            r"no gpus found\. please specify the target gpu": "No GPUs found. Please specify the target GPU architectures",
        },
        "arch-native",
        "compile",
        "the build found no GPU from which to detect the architecture",
        (
            Cause(
                "the build runs with no GPU (for example in Docker), and no architecture is set",
                "set the architecture of the target GPU, for example export TORCH_CUDA_ARCH_LIST=8.6 (tiny-cuda-nn: TCNN_CUDA_ARCHITECTURES=86)",
            ),
            CPU_TORCH,
        ),
    ),
    "torch-architecture": Signature(
        "torch",
        {
            r"unknown cuda arch \((?P<arch>[^(){} ]{1,60})\)": "ValueError: Unknown CUDA arch (8.0,8.6) or GPU not supported"
        },
        "arch-unsupported",
        "compile",
        "torch does not accept the architecture {arch}",
        (
            Cause(
                "this torch is older than the GPU[[, which needs CUDA {added}]]",
                "upgrade torch[[ ({install_torch})]], or export TORCH_CUDA_ARCH_LIST=8.0+PTX",
            ),
            Cause(
                "TORCH_CUDA_ARCH_LIST is written with commas or without dots", "use the format '8.0;8.6+PTX'"
            ),
        ),
    ),
    "torch-gpu": Signature(
        "torch",
        {
            r"capability sm_(?P<arch>\d{2,3}) is not compatible with the current pytorch": "RTX 5070 with CUDA capability sm_120 is not compatible with the current PyTorch installation.",
            # Code for 12.0 runs on 12.1, although torch 2.9 warns that it does not.
            r"which is of (?:cuda|compute) capability (?:\(cc\) )?(?!12\.1.{0,120}?\(12\.0\))(?P<arch>\d{1,2}\.\d)": "Found GPU0 V100 which is of compute capability (CC) 7.0.",
            r"pytorch no longer supports this gpu because it is too (?P<old>old)": "PyTorch no longer supports this GPU because it is too old.",
        },
        "arch-uncovered",
        "run",
        "this torch has no code for the GPU[[ (sm_{number})]]",
        _FOR_THE_GPU,
    ),
    "gpu-too-old": Signature(
        "flash-attn, xformers, vLLM, Triton, FlashInfer and torch",
        {
            r"flashattention only supports (?:ampere|turing)": "FlashAttention only supports Ampere GPUs or newer.",
            r"only supported on gpus with compute capability": "Bfloat16 is only supported on GPUs with compute capability of at least 8.0.",
            r"too old to be supported by the triton gpu compiler": "Found GTX 1080 which is too old to be supported by the triton GPU compiler",
            r"requires device with capability .{0,30}but your gpu has capability": "requires device with capability > (8, 0) but your GPU has capability (7, 5) (too old)",
            r"is not supported for the current gpu\. minimum capability": "The quantization method awq is not supported for the current GPU. Minimum capability: 75.",
            r"(?:type )?fp8e4nv (?:data type is )?not supported": "type fp8e4nv not supported in this architecture.",
            r"triton only supports devices of cuda capability": "Triton only supports devices of CUDA Capability >= 7.0",
            r"flashinfer requires (?:gpus with )?sm75": "FlashInfer requires GPUs with sm75 or higher",
            r"current cuda device does not support bfloat16": "Current CUDA Device does not support bfloat16.",
        },
        "arch-uncovered",
        "run",
        "a package does not support the requested feature on this GPU",
        (
            Cause(
                "the GPU is too old for the feature",
                "turn the feature off: use float16 (--dtype half), use sdpa attention, or disable torch.compile",
            ),
            Cause(
                "the GPU is newer than the package's wheel",
                "upgrade the package together with torch, or build it with your GPU's architecture in TORCH_CUDA_ARCH_LIST",
            ),
        ),
        Role.EFFECT,
    ),
    "cpu-torch": Signature(
        "torch",
        {
            r"torch not compiled with cuda enabled": "AssertionError: Torch not compiled with CUDA enabled",
            r"'torch\._c' has no attribute '_cuda_": "module 'torch._C' has no attribute '_cuda_setDevice'",
            r"pytorch is not linked with support for cuda": "PyTorch is not linked with support for cuda devices",
            r"cannot initialize cuda without aten_cuda library": "Cannot initialize CUDA without ATen_cuda library.",
            r"could not run 'aten::empty(?:_strided|\.memory_format)' with arguments from the 'cuda'": "Could not run 'aten::empty_strided' with arguments from the 'CUDA' backend.",
            r"type torch\.cuda\.\w{3,12} not available": "TypeError: type torch.cuda.FloatTensor not available.",
        },
        "cuda-absent",
        "run",
        "torch was built without CUDA",
        (
            CPU_TORCH,
            Cause(
                "the machine has no NVIDIA GPU",
                "run the program on the CPU, with an option such as --cpu",
            ),
            Cause(
                "a C++ program uses the CPU build of libtorch, or the linker dropped torch_cuda",
                "use the CUDA build of libtorch, and link with -Wl,--no-as-needed",
                "-python",
            ),
        ),
    ),
    "torch-sees-no-gpu": Signature(
        "torch and its applications",
        {
            r"torch is not able to use gpu": "RuntimeError: Torch is not able to use GPU; add --skip-torch-cuda-test",
            r"torch\.cuda\.is_available\(\) (?:is|should be true but is) false": "on a CUDA device but torch.cuda.is_available() is False.",
            r"(?P<cudabuild>no cuda gpus) are available": "RuntimeError: No CUDA GPUs are available",
            r"failed to infer device type": "RuntimeError: Failed to infer device type",
            r"unsloth.{0,40}(?:no nvidia gpu found|cannot find any torch accelerator)": "Unsloth: No NVIDIA GPU found?",
            r"cuda driver initialization failed": "CUDA driver initialization failed, you might not have a CUDA gpu.",
            r"torch\.cuda\.is_available\(\)\W{0,5}false": "torch.cuda.is_available(): False",
            r"invalid cuda '--?device.{0,20}requested": "AssertionError: Invalid CUDA '--device 0' requested",
            r"invalid cuda 'device=.{0,20}requested": "ValueError: Invalid CUDA 'device=0' requested.",
            r"cuda unavailable, invalid device": "AssertionError: CUDA unavailable, invalid device 0 requested",
            r"no supported gpu backend found": "MisconfigurationException: No supported gpu backend found!",
            r"processgroupnccl is only supported with gpus": "ProcessGroupNCCL is only supported with GPUs, no GPUs found!",
            r"you requested gpus?: .{0,30}but your machine only has: \[\]": "You requested gpu: [0] But your machine only has: []",
            r"device_type of 'cuda', but cuda is not available": "User provided device_type of 'cuda', but CUDA is not available. Disabling",
        },
        "cuda-absent",
        "run",
        "torch found no GPU",
        (
            CPU_TORCH._replace(when="-cudabuild"),
            OLD_DRIVER,
            Cause(
                "there is no working driver, or this process has no access to a GPU",
                "check that nvidia-smi lists the GPU in the same environment, that CUDA_VISIBLE_DEVICES includes it, and that any container is started with --gpus all",
            ),
        ),
        Role.EFFECT,
    ),
    "no-driver": Signature(
        "torch and nvidia-smi",
        {
            r"found no nvidia driver": "RuntimeError: Found no NVIDIA driver on your system.",
            r"the nvidia driver was not detected": "WARNING: The NVIDIA Driver was not detected.",
            r"nvml shared library not found": "NVML Shared Library Not Found",
            r"(?:couldn't|could not|cannot|failed to|unable to) (?:find|load|dlopen|open) (?:libcuda\.so|libnvidia-ml\.so|libnvcuvid\.so|libnvidia-encode\.so|nvml\.dll)": "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.",
        },
        "driver-absent",
        "run",
        "no NVIDIA driver was found",
        (
            *NO_DRIVER,
            Cause("the machine has no NVIDIA GPU", "use a CPU-only build, or the program's CPU option"),
        ),
    ),
    "bitsandbytes-library": Signature(
        "bitsandbytes",
        {
            r"bitsandbytes was compiled without gpu": "The installed version of bitsandbytes was compiled without GPU support.",
            r"cuda setup failed despite": "CUDA Setup failed despite GPU being available.",
            r"(?:could not find the bitsandbytes cuda binary|configured cuda binary not found) at": "Could not find the bitsandbytes CUDA binary at PosixPath('x')",
            r"libbitsandbytes_cpu\.so: undefined symbol": "libbitsandbytes_cpu.so: undefined symbol: cget_col_row_stats",
            r"required library version not found: libbitsandbytes": "CUDA SETUP: Required library version not found: libbitsandbytes_cuda124.so",
            r"cuda setup: (?:setup failed|problem: the main issue|cuda detection failed)": "CUDA SETUP: Setup Failed!",
            r"could not load bitsandbytes native library": "Could not load bitsandbytes native library",
            r"no libcudart\.so found! install cuda": "WARNING: No libcudart.so found! Install CUDA or the cudatoolkit package",
            r"has no attribute 'c(?:quantize_blockwise|adam32bit)\w{0,20}'": "'NoneType' object has no attribute 'cquantize_blockwise_fp16_nf4'",
        },
        "package-mismatch",
        "load",
        "bitsandbytes did not load its CUDA library",
        (
            Cause(
                "this bitsandbytes release has no library for torch's CUDA version; releases before 0.43 have none for Windows",
                "{pip} install --upgrade bitsandbytes, and unset BNB_CUDA_VERSION",
            ),
            Cause(
                "bitsandbytes cannot find libcudart, or torch finds no GPU",
                "install a CUDA build of torch, and put the lib64 directory of that CUDA version on LD_LIBRARY_PATH",
            ),
        ),
        Role.FALLBACK,
    ),
    "torch-mkl": Signature(
        "the loader",
        {},
        "package-mismatch",
        "load",
        "conda's torch was built for an older MKL",
        (
            Cause(
                "MKL 2024.1 removed iJIT_NotifyEvent",
                "conda install 'mkl<2024.1', or install torch with pip",
            ),
        ),
        examples=("libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent",),
    ),
    "torch-api": Signature(
        "the compiler, on torch's headers",
        {
            r"(?P<name>thc/thc\w{0,20}\.h)'?: no such file": "fatal error: THC/THC.h: No such file or directory",
            r"(?P<name>at_check|thcudacheck|thcstate_getcurrentstream)['\"] (?:was not declared|is undefined)": "error: 'AT_CHECK' was not declared in this scope",
            r"'const at::(?P<name>deprecatedtypeproperties)' to 'c10::scalartype": "cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'",
            r"\"const at::(?P<name>deprecatedtypeproperties)\" to \"c10::scalartype": 'no suitable conversion function from "const at::DeprecatedTypeProperties" to "c10::ScalarType" exists',
        },
        "torch-mismatch",
        "compile",
        "the extension uses {name} in a way that this torch no longer supports",
        (
            Cause(
                "the extension was written for an older torch",
                "use a newer release of the extension, or the torch version that it requires (THC was removed in 1.11)",
            ),
            Cause(
                "the extension's source needs updating",
                "replace AT_CHECK with TORCH_CHECK, THC headers with ATen headers, and x.type() with x.scalar_type()",
            ),
        ),
    ),
    "torch-too-old": Signature(
        "xformers",
        {
            r"xformers was built for.{0,1000}?(?:cannot import name '\w{1,40}' from|module) 'torch": "xFormers was built for: x ImportError: cannot import name 'y' from 'torch.utils'"
        },
        "torch-mismatch",
        "load",
        "xformers was built for a different torch, and uses an API that the installed torch does not have",
        (
            Cause(
                "torch or xformers was changed without the other",
                "install the xformers release that pins your torch version, or reinstall both[[: {install_xformers}]]",
            ),
        ),
        hides=("xformers-build",),
    ),
    "torchaudio": Signature(
        "torch, on loading an extension",
        {
            r"could not load this library: \S{0,300}(?P<package>torchaudio|torchvision|torch_(?:scatter|sparse|cluster)|pyg)": "OSError: Could not load this library: /x/torchaudio/lib/libtorchaudio.so",
            r"'_opnamespace' '(?P<module>_c\w{0,20}|_moe_c|torchvision|torchaudio|torch_\w{1,20}|xformers|sgl_kernel)' object has no attribute": "AttributeError: '_OpNamespace' '_C' object has no attribute 'rms_norm'",
        },
        "torch-mismatch",
        "load",
        "an extension[[ ({package})]] failed to load with this torch",
        (
            _PREBUILT,
            REBUILD,
        ),
        Role.EFFECT,
    ),
    "torch-index": Signature(
        "pip and uv",
        {
            r"no matching distribution found for (?P<name>torch\w{0,6}==[\d.]{3,8}\+cu\d{2,3})": "ERROR: No matching distribution found for torch==2.1.0+cu118",
            r"there is no version of (?P<name>torch\w{0,6}==[\d.]{3,8}\+cu\d{2,3})": "Because there is no version of torch==2.1.0+cu118",
        },
        "package-mismatch",
        "load",
        "the installer could not find {name}",
        (
            Cause(
                "versions with a CUDA tag are not on PyPI",
                "add --extra-index-url https://download.pytorch.org/whl/ followed by the tag, such as cu118",
            ),
            Cause(
                "that release has no wheel for this Python version or platform (for example macOS)",
                "use a Python version that the release supports, or a newer torch",
            ),
        ),
    ),
}
