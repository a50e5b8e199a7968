"""The CUDA libraries that a project links, and that CMake has not found."""

import re
from collections.abc import Iterable, Iterator

from ... import catalog
from ...cmake_files.module_dump import ModuleDump

_IN_COMPLAINT = re.compile(r"(?:links to:? (?:target )?\"?|contains: )CUDA::(\w+)")
_UNSET_IN_COMPLAINT = re.compile(r"(\w+) (?:\(ADVANCED\) )?linked by target")
_END_OF_NAMES = re.compile(r"\s(?:HINTS|PATHS|PATH_SUFFIXES|DOC)\s")
_KEYWORDS = ("NAMES", "NAMES_PER_DIR", "REQUIRED", "NO_DEFAULT_PATH")
_LINK_ITEMS = ("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES")


def missing_components(declared: ModuleDump, complaint: str) -> tuple[str, ...]:
    """Return the CUDA:: targets that are linked and do not exist. CMake names only one per target."""
    named = _IN_COMPLAINT.findall(complaint)
    if not (named or unfound_libraries(declared, complaint)):
        return ()
    known = {*declared.imported, *declared.aliases}
    for row in declared.targets.values():
        # One inside a generator expression may never be linked.
        items = re.findall(r"(?:^|;|LINK_ONLY:)CUDA::(\w+)", ";".join(row.get(x, "") for x in _LINK_ITEMS))
        named += (name for name in items if f"CUDA::{name}" not in known)
    return tuple(dict.fromkeys(named))


def unfound_libraries(declared: ModuleDump, complaint: str) -> tuple[tuple[str, str], ...]:
    """Return each linked variable that find_library() left NOTFOUND, with the CUDA library that it sought."""
    names = _UNSET_IN_COMPLAINT.findall(complaint)
    found = ((name, next(sought_libraries(declared.own_code(), name), "")) for name in names)
    return tuple(dict.fromkeys(pair for pair in found if pair[1]))


def names_in_calls(code: Iterable[str], command: str, variable: str) -> list[str]:
    """Return the literal names that the calls of a command such as find_path() seek for a variable."""
    call = re.compile(rf"(?i:{command})\s*\(\s*{re.escape(variable)}\s([^)]*)")
    calls = (arguments for text in code for arguments in call.findall(text))
    words = (word.strip('"') for each in calls for word in _END_OF_NAMES.split(each)[0].split())
    return [word for word in words if word not in _KEYWORDS and re.fullmatch(r"[\w.+-]+", word)]


def sought_libraries(code: Iterable[str], variable: str) -> Iterator[str]:
    """Yield the CUDA libraries that a variable may refer to, from its find_library() call or its name."""
    names = names_in_calls(code, "find_library", variable)
    by_folded = {library.stem.lower(): library.stem for library in catalog.LIBRARIES}
    core = re.sub(r"^CUDA_(?=\w+_LIB)|_LIB(RARY|RARIES)?(_PATH)?$", "", variable).lower()
    for name in names or [by_folded.get(core, core)]:
        stem = catalog.stem(name).removesuffix("_static")
        if catalog.is_cuda_library(stem):
            yield stem + "_static" * ("_static" in name)
