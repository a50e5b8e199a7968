"""Predicts a CMake build from what its one real configure has declared. `build` is the entry point."""
