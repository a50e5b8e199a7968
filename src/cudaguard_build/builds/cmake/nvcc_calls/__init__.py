"""nvcc where CMake's CUDA language does not call it: FindCUDA, wrappers and custom commands."""
