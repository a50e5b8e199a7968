"""Turns a CMake build, files, a wheel or the machine into a `CheckInput`."""
