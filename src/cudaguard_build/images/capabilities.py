"""Which of the host's driver libraries NVIDIA_DRIVER_CAPABILITIES asks for."""

from collections.abc import Mapping

VARIABLE = "NVIDIA_DRIVER_CAPABILITIES"
# From nvc_info.c of libnvidia-container: those of each capability that a program may link or open by name.
LIBRARIES = {
    "compute": (
        *("libcuda.so.1", "libcudadebugger.so.1", "libnvidia-allocator.so.1", "libnvidia-nvvm.so.4"),
        *("libnvidia-opencl.so.1", "libnvidia-ptxjitcompiler.so.1"),
    ),
    "utility": ("libnvidia-ml.so.1", "libnvidia-cfg.so.1"),
    "video": ("libnvcuvid.so.1", "libnvidia-encode.so.1", "libnvidia-opticalflow.so.1"),
    "graphics": ("libnvoptix.so.1", "libnvidia-fbc.so.1", "libEGL_nvidia.so.0", "libGLX_nvidia.so.0"),
    "ngx": ("libnvidia-ngx.so.1",),
    "display": (),
    "compat32": (),
}
PROGRAMS = {
    "compute": ("nvidia-cuda-mps-control", "nvidia-cuda-mps-server"),
    "utility": ("nvidia-smi", "nvidia-debugdump", "nvidia-persistenced"),
}


def requested(env: Mapping[str, str]) -> list[str]:
    """Return the capabilities that an image asks for, including any that do not exist."""
    is_legacy = env.get("CUDA_VERSION") and not env.get("NVIDIA_REQUIRE_CUDA")
    value = env.get(VARIABLE, "all" if is_legacy else "") or "compute,utility"
    names = [name for each in value.split(",") if (name := each.strip())]
    return list(LIBRARIES) if "all" in names else names


def capability_with(library: str) -> str | None:
    return next((name for name, libraries in LIBRARIES.items() if library in libraries), None)
