"""torch, and the packages that are built against it."""

from ...edits import ChangePackage, SetVariable
from .. import remedies, torch_installs
from ..signature import Cause, Role, Signature
from .common import (
    CPU_TORCH,
    HIDDEN_GPU,
    NO_DRIVER,
    OFF_THE_PATH,
    OLD_DRIVER,
    OLD_TORCH_FOR_GPU,
    TORCH_FOR_GPU,
    VIDEO_LIBRARY,
)

_PREBUILT = Cause(
    "the package is a prebuilt wheel for a different torch version[[ (you have {torch_version})]], CUDA version or C++ ABI",
    "install the wheel that matches your torch, its CUDA version and its cxx11abi setting, or install the torch version that the package pins",
)
_REBUILD = Cause(
    "the package was built from source against a different torch, or torch was changed afterwards",
    "build it again against the installed torch, without build isolation and without the installer's cache",
    "-companion",
    (ChangePackage("{on_pypi}", "*", how="rebuild"),),
)
_TOGETHER = Cause(
    "torch and its companions come from different releases or indexes, or one of them is CPU-only",
    "reinstall them together from the same index",
    "",
    (torch_installs.torch_with_companions,),
)
_OF_AN_EXTENSION = (_TOGETHER.only("companion"), _PREBUILT.only("-companion"), _REBUILD)
_WITH_XFORMERS = Cause(
    "torch or xformers was changed without the other",
    "install the xformers release that pins your torch version, or reinstall both",
    "",
    (torch_installs.torch_with_xformers,),
)

SIGNATURES = {
    "torch-abi": Signature(
        "the loader",
        (),
        "torch-mismatch",
        "load",
        "an extension[[ ({package})]] was built for a different torch than the one installed[[; it uses the {abi} ABI]]",
        (
            Cause(
                "the libraries of another torch are loaded with this one",
                "remove the other installation, and take its lib directory off {library_path}",
                "torch_itself",
            ),
            *(each.only("-torch_itself") for each in _OF_AN_EXTENSION),
        ),
    ),
    "torch-library": Signature(
        "the loader",
        (),
        "torch-mismatch",
        "load",
        "an extension needs {library}, which this torch does not have",
        (*_OF_AN_EXTENSION, *CPU_TORCH),
    ),
    "torch-first": Signature(
        "the loader",
        (),
        "torch-mismatch",
        "load",
        "an extension did not find torch's {library}",
        (Cause("the extension is imported before torch", "import torch first"), _PREBUILT),
        Role.EFFECT,
    ),
    "companion-cuda": Signature(
        "torchvision, torchaudio and torch-scatter",
        (
            r"pytorch and (?P<package>\w{1,20}) were compiled with different cuda.{0,40}?has cuda version[= ](?P<torchCuda>\d\d\.\d).{0,40}?has cuda version[= ](?P<own>\d\d\.\d)",
        ),
        "torch-mismatch",
        "load",
        "{package} was built for CUDA {own}, but torch was built for CUDA {torch_cuda}",
        (
            _TOGETHER.only("companion"),
            Cause(
                "{package} comes from the index for another CUDA version",
                "reinstall it from the index for torch's version; that of torch-scatter and its relatives is data.pyg.org",
                "-companion",
            ),
        ),
    ),
    "xformers-build": Signature(
        "xformers",
        (
            r"please reinstall xformers \(see",
            r"xformers was built for: pytorch (?P<own>\S{1,30}) with cuda \S{1,8} \(you have (?P<have>[^ )]{1,30})",
            r"xformers wasn't buil[dt] with cuda support",
            r"xformers can't load c\+\+/cuda extensions",
            r"need to compile c\+\+ extensions to (?:use all xformers|get sparse attention)",
        ),
        "torch-mismatch",
        "load",
        "xformers was built for a different torch[[ ({own}) than the one installed ({have})]]",
        (_WITH_XFORMERS,),
        Role.WARNING,
    ),
    "torchvision": Signature(
        "torchvision",
        (
            r"operator torchvision::\w{1,30} does not exist",
            r"no such operator torchvision::",
            r"couldn't load custom c\+\+ ops",
            r"could not run 'torchvision::\w{1,30}' with arguments from the 'cuda'",
            r"module 'torchvision' has no attribute 'extension'",
        ),
        "torch-mismatch",
        "load",
        "torchvision was built for a different torch than the one installed, or without CUDA",
        (_TOGETHER,),
    ),
    "extension-dll": Signature(
        "Python on Windows",
        (
            r"dll load failed while importing (?P<module>_c|_ext|_c_\w{1,30}|flash_attn\w{0,10}|_fused|_qattn\w{0,8}|\w{1,30}_(?:ext|kernels|cuda)|_\d\d_c)\b",
        ),
        "torch-mismatch",
        "load",
        "Windows could not load the extension {module}",
        (
            *_OF_AN_EXTENSION,
            Cause(
                "the torch or CUDA DLLs cannot be found",
                "import torch first, and call os.add_dll_directory on the toolkit's bin directory",
            ),
        ),
        hides=("dll",),
    ),
    "extension-for-cpu": Signature(
        "extensions' own checks",
        (
            r"could not run '(?!aten::|torchvision::|quantized::)\w{1,30}::\w{1,60}' with arguments from the 'cuda'",
            r"(?:sm\d{2,3}|awq|cuda) kernels? (?:is not available|could not be loaded|are not available)",
            r"no module named '\w{1,30}\.\w{1,30}_cuda'",
            r"not compiled with (?:gpu|cuda) support",
            r"is not compiled with cuda",
            r"implementation for device cuda:\d not found",
            r"failed to load custom c\+\+ ops\. running on cpu",
            r"name '_c' is not defined",
            r"cuda extension not installed",
            r"no module named '(?:mmcv\._ext|fused_layer_norm_cuda|amp_c|\w{1,30}_cuda)'",
            r"torch_(?:sparse|scatter|cluster|spline_conv).{0,400}?has no attribute 'origin'",
            r"could not find module '_\w{1,20}_(?:cuda|cpu)' in",
            r"cuda kernels for \w{1,30} (?:are )?not installed",
            r"no module named '(?:(?!torch\.)\w{1,30}\.[_]c|multiscaledeformableattention)'",
            r"cannot import name '(?:[_]c|\w{1,30}_cuda)' from",
        ),
        "cuda-absent",
        "run",
        "an extension's CUDA code was not built",
        (
            Cause(
                "the extension's build skipped CUDA because it found no toolkit or no GPU, or because CUDA was not enabled",
                "with a toolkit that matches torch, delete the extension's build directory and reinstall it with --no-build-isolation, --no-cache-dir and any CUDA option of its own",
                "",
                (remedies.use_toolkit, SetVariable("FORCE_CUDA", "1")),
            ),
            Cause(
                "the installed wheel is CPU-only, or for a different torch",
                "uninstall the extension, and install its CUDA wheel for your torch version",
            ),
            Cause(
                "Python imports the extension's source directory, which was never built",
                "build the extension, or start Python in another directory",
            ),
        ),
        Role.EFFECT,
    ),
    "torch-nvcc": Signature(
        "torch, apex and DeepSpeed",
        (
            r"detected cuda version \((?P<cuda>[\d.]{1,8})\) mismatches(?:.{0,80}?pytorch \((?P<torchCuda>[\d.]{1,8})\))?",
            r"mismatches the version that was used to compile.{0,90}?'(?P<cuda>\d\d\.\d)', '(?P<torchCuda>\d\d\.\d)'",
            r"installed cuda version (?P<cuda>\d\d\.\d) does not match the version torch was compiled with (?P<torchCuda>\d\d\.\d)(?! but)",
            r"does not match the version used to compile pytorch binaries(?:.{0,60}?with cuda (?P<torchCuda>\d{1,2}\.\d))?",
        ),
        "parts-mismatch",
        "compile",
        "nvcc's CUDA version[[ ({cuda})]] differs from the one that torch was built for[[ ({torch_cuda})]]",
        (
            Cause(
                "the installer built the package against another torch, in an isolated environment",
                "install it with --no-build-isolation",
                "isolated",
            ),
            Cause(
                "CUDA_HOME or PATH points to a different toolkit than torch's",
                "install the toolkit that matches torch[[ ({torch_cuda})]], and point both to it",
                "",
                (remedies.new_toolkit,),
            ),
            Cause(
                "torch does not match a toolkit that you need to keep",
                "install the torch build for that CUDA major version",
                "",
                (torch_installs.torch_for_toolkit,),
            ),
        ),
    ),
    "torch-no-architecture": Signature(
        "torch and tiny-cuda-nn",
        (
            r"arch_list\[-1\] \+= '\+ptx'",
            r"unknown compute capability\. specify the target",
            r"no gpus found\. please specify the target gpu",
        ),
        "arch-native",
        "compile",
        "the build found no GPU from which to detect the architecture",
        (
            Cause(
                "the build runs with no GPU (for example in Docker), and no architecture is set",
                "set TORCH_CUDA_ARCH_LIST to the target GPU's architecture, such as 8.6 (for tiny-cuda-nn, TCNN_CUDA_ARCHITECTURES to 86)",
                "",
                (remedies.gpu_architecture,),
            ),
            *CPU_TORCH,
        ),
    ),
    "torch-architecture": Signature(
        "torch",
        (r"unknown cuda arch \((?P<arch>[^(){} ]{1,60})\)",),
        "arch-unsupported",
        "compile",
        "torch does not accept the architecture {arch}",
        (
            TORCH_FOR_GPU.only("number"),
            Cause(
                "TORCH_CUDA_ARCH_LIST is written with commas or without dots",
                "write it as 8.0;8.6+PTX, in quotes",
                "-number",
            ),
            Cause(
                "TORCH_CUDA_ARCH_LIST names an architecture that this torch does not know",
                "remove it from the list; code for an older one with +PTX also runs on a newer GPU",
            ),
        ),
    ),
    "torch-gpu": Signature(
        "torch",
        (
            r"capability sm_(?P<capability>\d{2,3}) is not compatible with the current pytorch",
            r"which is of (?:cuda|compute) capability (?:\(cc\) )?(?P<capability>\d{1,2}\.\d)",
            r"pytorch no longer supports this gpu because it is too (?P<old>old)",
        ),
        "arch-uncovered",
        "run",
        "this torch has no code for the GPU[[ (sm_{number})]]",
        (
            TORCH_FOR_GPU,
            OLD_TORCH_FOR_GPU,
            Cause(
                "this torch was built for other GPUs",
                "install the build for your GPU",
                "number>=75 torch_cuda added torch_cuda>=added",
                (torch_installs.cuda_torch,),
            ),
        ),
        when="-covered",  # code for 12.0 runs on 12.1, although torch 2.9 warns that it does not
    ),
    "gpu-too-old": Signature(
        "flash-attn, xformers, vLLM, Triton, FlashInfer and torch",
        (
            r"expected is_sm\w{2}(?: \|\| is_sm\w{2}){0,3} to be true",
            r"compute capability \d\.\d\)? or (?:newer|higher|above|later|greater) (?:architecture )?is required",
            r"has outdated cuda compute capability",
            r"cublas_status_not_supported when calling.{0,200}?cuda_r_16bf",
            r"flashattention only supports (?:ampere|turing)",
            r"only supported on gpus with compute capability",
            r"too old to be supported by the triton gpu compiler",
            r"requires device with capability .{0,30}but your gpu has capability",
            r"is not supported for the current gpu\. minimum capability",
            r"(?:type )?fp8e4nv (?:data type is )?not supported",
            r"triton only supports devices of cuda capability",
            r"flashinfer requires (?:gpus with )?sm75",
            r"current cuda device does not support bfloat16",
            r"(?:requires?|needs?) (?:an? )?(?:nvidia |cuda-enabled )?(?:gpus? |devices? )?(?:with |of )?(?:at least |a minimum )?(?:cuda |compute ){1,2}capability (?:of )?(?:at least |>=? ?)?\d",
            r"kernel requires \d\.\d capability",
            r"gpu, which is not supported (?:by|in) this",
            r"(?:minimum required cuda capability is|cudnn_status_arch_mismatch|unsupported (?:cuda )?compute capability)",
        ),
        "arch-uncovered",
        "run",
        "a package does not support the requested feature on this GPU",
        (
            Cause(
                "the GPU is too old for the feature",
                "turn the feature off or choose another kernel: use float16, use sdpa attention, or disable torch.compile; or use an older release",
                "gpu<90",
            ),
            Cause(
                "the GPU is newer than the package's build",
                "upgrade the package together with torch, or build it for your GPU's architecture",
                "gpu>=89",
            ),
            Cause(
                "FlashInfer compiles with a toolkit that is older than the GPU",
                "point CUDA_HOME to a newer toolkit[[ (CUDA {added} or later)]]",
                "flashinfer gpu>=89",
                (remedies.new_toolkit,),
            ),
        ),
        Role.EFFECT,
    ),
    "cpu-torch": Signature(
        "torch",
        (
            r"torch not compiled with cuda enabled",
            r"'torch\._c' has no attribute '_cuda_",
            r"pytorch is not linked with support for cuda",
            r"cannot initialize cuda without aten_cuda library",
            r"could not run 'aten::empty(?:_strided|\.memory_format)' with arguments from the 'cuda'",
            r"type torch\.cuda\.\w{3,12} not available",
        ),
        "cuda-absent",
        "run",
        "torch was built without CUDA",
        (
            *CPU_TORCH,
            Cause(
                "the program runs in another Python environment than the one with the CUDA build",
                "install that build with the Python that runs the program",
                "torch_cuda",
            ),
            Cause(
                "the program uses the CPU build of libtorch, or the linker dropped torch_cuda",
                "use the CUDA build of libtorch, and link with -Wl,--no-as-needed",
                "-python|other_language",
            ),
            Cause(
                "the machine has no NVIDIA GPU",
                "run the program on the CPU, with an option such as --cpu",
                "-has_gpu",
            ),
        ),
    ),
    "torch-sees-no-gpu": Signature(
        "torch and its applications",
        (
            r"torch is not able to use gpu",
            r"torch\.cuda\.is_available\(\) (?:is|should be true but is) false",
            r"(?P<cudabuild>no cuda gpus) are available",
            r"failed to infer device type",
            r"unsloth.{0,40}(?:no nvidia gpu found|cannot find any torch accelerator)",
            r"cuda driver initialization failed",
            r"torch\.cuda\.is_available\(\)\W{0,5}false",
            r"invalid cuda '--?device.{0,20}requested",
            r"invalid cuda 'device=.{0,20}requested",
            r"cuda unavailable, invalid device",
            r"no supported gpu backend found",
            r"processgroupnccl is only supported with gpus",
            r"you requested gpus?: .{0,30}but your machine only has: \[\]",
            r"device_type of 'cuda', but cuda is not available",
        ),
        "cuda-absent",
        "run",
        "torch found no GPU",
        (
            *(each.only("-cudabuild") for each in CPU_TORCH),
            OLD_DRIVER.only("-torch_cpu driver_cuda"),
            HIDDEN_GPU.only("-torch_cpu cudabuild|torch_cuda"),
            Cause(
                "the driver is missing, not working or too old for this torch, or this process was given no GPU",
                "check that nvidia-smi lists the GPU in the same environment, and shows torch's CUDA major version or a later one; in a container, {give_gpu}",
                "-torch_cpu",
            ),
            Cause(
                "the job did not request a GPU",
                "add --gres=gpu:1, and use a partition that has GPUs",
                "batch_job",
            ),
        ),
        Role.EFFECT,
    ),
    "no-driver": Signature(
        "torch and nvidia-smi",
        (
            r"no cuda driver (?:was |is )?found",
            r"(?:could not|failed to|unable to) load nvml(?: library)?",
            r"cuda driver library \S{0,20} ?could not be found",
            r"unable to (?:find cuda lib under the names|dynamically load the \"cuda\" shared)",
            r"found no nvidia driver",
            r"the nvidia driver was not detected",
            r"nvml shared library not found",
            r"(?:couldn't|could not|cannot|failed to|unable to) (?:find|load|dlopen|open) (?:library )?\W?(?:libcuda\b|libnvidia-ml\.so|(?P<video>libnvcuvid|libnvidia-encode)\.so|nvml\.dll)",
        ),
        "driver-absent",
        "run",
        "the NVIDIA driver[['s library {video}]] was not found",
        (
            VIDEO_LIBRARY,
            *NO_DRIVER,
            OFF_THE_PATH,
        ),
    ),
    "bitsandbytes-library": Signature(
        "bitsandbytes",
        (
            r"cuda setup: warning! libcuda\.so not found",
            r"bitsandbytes was compiled without gpu",
            r"cuda setup failed despite",
            r"(?:could not find the bitsandbytes cuda binary|configured cuda binary not found) at",
            r"libbitsandbytes_cpu\.so: undefined symbol",
            r"required library version not found: libbitsandbytes",
            r"cuda setup: (?:setup failed|problem: the main issue|cuda detection failed)",
            r"could not load bitsandbytes native library",
            r"no libcudart\.so found! install cuda",
            r"has no attribute 'c(?:quantize_blockwise|adam32bit)\w{0,20}'",
        ),
        "package-mismatch",
        "load",
        "bitsandbytes did not load its CUDA library",
        (
            Cause(
                "this bitsandbytes release has no library for torch's CUDA version; releases before 0.43 have none for Windows",
                "upgrade it, and let it choose the library",
                "",
                (SetVariable("BNB_CUDA_VERSION", None), ChangePackage("bitsandbytes", "*", how="upgrade")),
            ),
            Cause(
                "bitsandbytes cannot find the CUDA runtime, or torch finds no GPU",
                "install a CUDA build of torch, and put the libraries of that CUDA version on {library_path}",
            ),
            Cause(
                "bitsandbytes is imported from a source directory that was not built",
                "build it, or use the wheel",
            ),
        ),
        Role.FALLBACK,
    ),
    "torch-mkl": Signature(
        "the loader",
        (),
        "package-mismatch",
        "load",
        "conda's torch was built for an older MKL",
        (
            Cause(
                "MKL 2024.1 removed iJIT_NotifyEvent",
                "pin conda's mkl to 2024.0, or replace torch with a wheel",
            ),
        ),
    ),
    "torch-api": Signature(
        "the compiler, on torch's headers",
        (
            r"(?P<name>thc/thc\w{0,20}\.h)'?: no such file",
            r"(?P<name>at_check|thcudacheck|thcstate_getcurrentstream)['\"] (?:was not declared|is undefined)",
            r"'const at::(?P<name>deprecatedtypeproperties)' to 'c10::scalartype",
            r"\"const at::(?P<name>deprecatedtypeproperties)\" to \"c10::scalartype",
        ),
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
        (r"xformers was built for.{0,1000}?(?:cannot import name '\w{1,40}' from|module) 'torch",),
        "torch-mismatch",
        "load",
        "xformers was built for a different torch, and uses an API that the installed torch does not have",
        (_WITH_XFORMERS,),
        hides=("xformers-build",),
    ),
    "torchaudio": Signature(
        "torch, on loading an extension",
        (
            r"cannot find (?P<package>dgl) c\+\+ \w{1,12} library",
            r"could not load this library: \S{0,300}(?P<package>torchaudio|torchvision|torch_(?:scatter|sparse|cluster)|pyg)",
            r"'_opnamespace' '(?P<module>_c\w{0,20}|_moe_c|torchvision|torchaudio|torch_\w{1,20}|xformers|sgl_kernel)' object has no attribute",
        ),
        "torch-mismatch",
        "load",
        "an extension[[ ({package})]] failed to load with this torch",
        (*_OF_AN_EXTENSION,),
        Role.EFFECT,
    ),
    "torch-index": Signature(
        "pip and uv",
        (
            r"distribution '(?P<name>torch\w{0,6}==\S{1,20}) @ registry\+\S{1,60}/cu\d{3}\S{0,2} can't be installed",
            r"no matching distribution found for (?P<name>torch\w{0,6}==[\d.]{3,8}\+cu\d{2,3})",
            r"there is no version of (?P<name>torch\w{0,6}==[\d.]{3,8}\+cu\d{2,3})",
        ),
        "package-mismatch",
        "load",
        "the installer could not find {name}",
        (
            Cause(
                "versions with a CUDA tag are not on PyPI",
                "give the installer PyTorch's index for that tag, such as https://download.pytorch.org/whl/cu118, with --extra-index-url",
            ),
            Cause(
                "that release has no wheel for this Python version or platform",
                "use a Python version that the release supports, or a newer torch",
            ),
        ),
    ),
}
