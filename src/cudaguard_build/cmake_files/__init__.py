"""Readers for a CMake project's cache, its list files, and what the module records of a configure."""
