"""Explains the undefined symbols of a trial link: who needs them, and which library has them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from .. import catalog
from ..filesystem import LOCAL
from ..formats.elf.binary import Binary
from ..formats.elf.read import read_binary
from ..inputs.model import CheckInput
from ..local_files import list_dir, read_bytes
from ..machine.compiler_arguments import host_compiler_in
from ..simulate.trial_result import Culprit, LinkFailure
from .linker import Attempt, undefined_symbols
from .objects import defined_in_archive, undefined_in

_NEEDS_A_DEVICE_LINK = "__cudaRegisterLinkedBinary"
_RELOCATABLE = re.compile(r"-rdc(=true)?|-dc|--relocatable-device-code(=true)?|--device-c")
_ARCHIVE = re.compile(r"([\w.+-]+\.a)\(")
_RENAMED = re.compile(r"_v\d$")
_NEEDED_BY_NVCC = ("libcudadevrt.a", "libculibos.a")  # whose symbols have no prefix of their own
_SYSTEM_LIBRARIES = ("libc.so.6", "libm.so.6", "libstdc++.so", "libdl.so.2", "librt.so.1", "libpthread.so.0")
_MAX_SYMBOLS = 200


def explain_undefined(
    check_input: CheckInput, attempt: Attempt, uncompiled: Sequence[str], others: Iterable[str]
) -> LinkFailure | None:
    """Return the failure, or None where the project's own code may define the symbols.

    `uncompiled` are the sources of this link that the trial lacks, with their headers. `others` are the
    uncompiled files of the whole project.
    """
    output, target = attempt.error or "", attempt.planned.target
    named = undefined_symbols(output)[:_MAX_SYMBOLS]
    symbols = [each.partition("@")[0] for each in named]
    if unlinked := [each for each in symbols if each.startswith(_NEEDS_A_DEVICE_LINK)]:
        flags = (x for piece in attempt.objects for x in piece.command.flags if _RELOCATABLE.fullmatch(x))
        flag = next(flags, None)
        is_linked = target.device_link or any("link" in each for each in check_input.build.other_commands)
        if flag and not is_linked:
            return LinkFailure(target, output, Culprit("flag", flag), tuple(unlinked))
    provided = ((path, _defined(path, named)) for path in _libraries(check_input, attempt, symbols))
    unknown = [each for each in symbols if catalog.is_cuda_symbol(each)]
    provider, symbols = next((pair for pair in provided if pair[1]), ("", []))
    # A header renames a function for each new version of it, so such a name is not the project's own.
    symbols = symbols or [each for each in unknown if _RENAMED.search(each)]
    # One of the project's shared libraries may contain the static library and export its symbols.
    inherited = attempt.planned.below - {each.name for each in attempt.planned.linked.inputs}
    if not symbols or any(each.startswith(f"lib{catalog.stem(provider)}_static.") for each in inherited):
        return None
    # A project may load a library by itself, and define its functions to do so.
    mention = os.fsencode(r"\b(?:{})".format("|".join(re.escape(_RENAMED.sub("", x)) for x in symbols)))
    definition = re.compile(rb"(?:%s)\w*\s*\([^;{}()]*\)\s*\{" % mention)
    if not all(map(os.path.exists, uncompiled)) or any(definition.search(read_bytes(x)) for x in others):
        return None
    is_mentioned = any(re.search(mention + rb"|\bdlsym\b", read_bytes(each)) for each in uncompiled)
    doubt = "it may be defined in sources that the trial build did not compile" if is_mentioned else None
    return LinkFailure(target, output, None, tuple(symbols), _user(attempt, symbols), provider, doubt=doubt)


def _libraries(check_input: CheckInput, attempt: Attempt, symbols: Sequence[str]) -> Iterator[str]:
    """Yield the libraries that may define the symbols: those of the toolkits, and of the compilers."""
    inputs = [each for each in attempt.planned.linked.inputs if catalog.is_cuda_library(each.name)]
    linked = [each.archive or (each.library.path if each.library else "") for each in inputs]
    directories = [*map(os.path.dirname, filter(None, linked))]
    directories += (each for toolkit in check_input.toolkits for each in toolkit.library_dirs)
    archive = _ARCHIVE.search(attempt.error or "")
    prefers_static = archive and catalog.is_cuda_library(archive[1])
    endings = ("_static.a", ".so") if prefers_static else (".so", "_static.a")
    prefixes = {each.prefix for each in map(catalog.library_of_symbol, symbols) if each}
    for directory in dict.fromkeys(x for each in directories for x in (each, f"{each}/stubs")):
        names = [x for x in list_dir(directory) if (row := catalog.library_of(x)) and row.prefix in prefixes]
        yield from filter(os.path.exists, (f"{directory}/{each}" for each in _NEEDED_BY_NVCC))
        yield from (f"{directory}/{name}" for ending in endings for name in names if name.endswith(ending))
    machine, commands = check_input.machine, (x for code in check_input.build.code for x in code.compiles)
    host_compilers = (host_compiler_in(each.flags) or "gcc" for each in commands if each.language == "CUDA")
    compilers = dict.fromkeys([attempt.planned.target.compiler[0], *host_compilers, "g++"])
    for compiler in filter(None, map(machine.which, compilers)):
        for name in _SYSTEM_LIBRARIES:
            if (key := (compiler, name)) not in machine.answers:
                machine.answers[key] = machine.run([compiler, f"-print-file-name={name}"]).stdout.strip()
            yield machine.answers[key]


def _defined(path: str, named: Sequence[str]) -> list[str]:
    """Return those of the symbols, given with any version, that a library defines."""
    symbols = [each.partition("@")[0] for each in named]
    if path.endswith(".a"):
        index = defined_in_archive(path)
        return [each for each in symbols if each in index]
    library = read_binary(LOCAL, path) if os.path.isabs(path) else None
    table = library.symbols if isinstance(library, Binary) else None
    versions = dict(each.replace("@@", "@").partition("@")[::2] for each in named)
    return [each for each in symbols if table and table.defines(each, versions.get(each) or None)]


def _user(attempt: Attempt, symbols: Sequence[str]) -> str:
    """Return the source or the archive that refers to the symbols, if it can be determined."""
    for piece in (each for each in attempt.objects if each.source):
        with open(piece.path, "rb") as file:
            if undefined_in(file.read()).intersection(symbols):
                return piece.source
    archive = _ARCHIVE.search(attempt.error or "")
    return archive[1] if archive else ""
