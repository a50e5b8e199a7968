"""The compile commands of a build, as the trial build needs them."""

from dataclasses import dataclass, replace

from ..machine.machine import Machine
from ..machine.toolkits import toolkit_at
from ..machine.versions import headers_version


@dataclass(frozen=True)
class Compile:
    """One compile command, and the sources that it is run on."""

    owner: str  # the target, or else the file that it writes
    language: str  # CUDA, CXX or C
    launcher: tuple[str, ...]  # such as ccache
    compiler: str
    flags: tuple[str, ...]  # without the source, `-c` and `-o FILE`
    directory: str  # where it runs
    sources: tuple[str, ...]  # absolute paths, which the build may have yet to generate

    def with_headers_of(self, machine: Machine, root: str) -> "Compile":
        """Return the command with a toolkit's include directory in place of that of any other."""

        def moved(flag: str) -> str:
            option, slash, rest = flag.partition("/")
            directory, _, below = (slash + rest).partition("/cccl")
            is_include = option in ("", "-I", "-isystem=") and slash and not below
            if not (is_include and headers_version(machine, directory)):
                return flag
            return flag.replace(directory, next(iter(toolkit_at(machine, root).include_dirs), directory))

        return replace(self, flags=tuple(map(moved, self.flags)))


@dataclass(frozen=True)
class Code:
    """Object files that are linked together: those of a target, or of a static library."""

    name: str  # by which a Target refers to it; unique in a build
    compiles: tuple[Compile, ...]
    archive: str = ""  # the absolute path by which link lines name it, if it is a static library
    is_complete: bool = True  # otherwise it also has object files that are made in some other way
    optional: bool = False  # not part of the default build
