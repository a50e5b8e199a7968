"""Learns the real link lines of a CMake project."""
