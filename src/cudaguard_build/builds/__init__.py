"""The compile and link commands of a build, from CMake, Ninja or make."""
