"""Reads the machine: toolkits, the toolchain, a CMake build, built files."""
