"""Reads or predicts the compile and link commands of a CMake project."""
