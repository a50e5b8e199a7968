"""Calls of nvcc that bypass CMake's CUDA language: FindCUDA, wrappers and custom commands."""
