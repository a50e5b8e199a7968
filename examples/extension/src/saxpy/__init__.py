from ._native import runtime_version, saxpy

__all__ = ["runtime_version", "saxpy"]
