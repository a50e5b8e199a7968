"""Explains the options in a fix that many users have never seen."""

import re

# What a fix contains, as a regular expression, and what that does.
_EXPLANATIONS = {
    r"""\s['"]?-U(CMAKE|CUDA)""": "-U removes cached CMake variables, so that CMake detects them again",
    r"\b\d+[af]?-real\b": "-real means machine code only, without PTX for later GPU generations",
    r"\bsed -n ": "sed reads your current value from CMakeCache.txt, so that it is kept",
    r"--push-state\b": "--push-state and --pop-state apply the option between them to one library only",
    r"--no-as-needed\b": "--no-as-needed links the library even if nothing has used it yet",
    r"--disable-new-dtags\b|--force-rpath\b": "the path is stored as RPATH, which overrides LD_LIBRARY_PATH",
    r"-rpath-link\b": "-rpath-link lets the linker find indirect dependencies; it is not stored anywhere",
    r"(?<![\w-])-ccbin\b": "-ccbin selects the C++ compiler that nvcc uses for host code",
    r"-allow-unsupported-compiler\b": "-allow-unsupported-compiler skips nvcc's compiler version check",
    r"\bNVCC_(APPEND|PREPEND)_FLAGS\b": "nvcc adds the flags in that variable to each of its commands",
    r"--no-deps\b": "--no-deps leaves your other packages as they are",
    r"--no-build-isolation\b": "--no-build-isolation builds against the packages that you have installed",
    r"--no-binary\b": "--no-binary builds from source instead of using a prebuilt wheel",
    r"--no-sync\b": "--no-sync updates the project's files without installing anything yet",
    r"--inexact\b": "--inexact keeps installed packages that the project does not list",
}


def explain_options(commands: str) -> list[str]:
    """Return one sentence for each unusual option in the commands."""
    return [sentence for pattern, sentence in _EXPLANATIONS.items() if re.search(pattern, commands)]
