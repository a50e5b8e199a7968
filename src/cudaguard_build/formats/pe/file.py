"""A program or DLL as the loader model sees it."""

from dataclasses import dataclass

from ..elf.binary import Binary

NOT_FOUND = "The specified module could not be found (error 126)"
NO_EXPORT = "The specified procedure could not be found (error 127, or exit status 0xC0000139)"
NOT_A_DLL = "is not a valid Win32 application (error 193)"


@dataclass(frozen=True, eq=False)
class PeFile(Binary):
    """`needed` holds the DLLs of its import table, spelled as they are there."""

    linker: tuple[int, int] = (0, 0)  # the version of link.exe, which is that of the MSVC toolset
    is_microsofts: bool = False
