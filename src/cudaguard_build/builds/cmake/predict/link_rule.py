"""What a directory's variables put on each link line of one kind and language."""

import re
from typing import NamedTuple

from ....cmake_files.module_dump import Row
from ....cmake_values import list_items
from ....edits import LinkKind
from ..commands import split_command
from .graph import Unsure
from .items import Items, plain_words

# The CMAKE_ variables for each kind: the rule, the rule's own flags, and the user's flags.
_VARIABLES = {
    "program": ("LINK_EXECUTABLE", "{}_LINK_FLAGS", "EXE_LINKER_FLAGS"),
    "shared": ("CREATE_SHARED_LIBRARY", "SHARED_LIBRARY_CREATE_{}_FLAGS", "SHARED_LINKER_FLAGS"),
    "module": ("CREATE_SHARED_MODULE", "SHARED_MODULE_CREATE_{}_FLAGS", "MODULE_LINKER_FLAGS"),
}
_CROSS_COMPILES = re.compile(r"CMAKE_(SYSROOT\w*|\w+_COMPILER_(TARGET|EXTERNAL_TOOLCHAIN))")
_PLACEHOLDER = re.compile(r"(-o )?<[A-Z_]+>")


class Languages(NamedTuple):
    """The languages of what is linked."""

    linked_as: str
    languages: frozenset[str]
    cuda_runtime: str  # the target's choice of cudart, if it has made one


class LinkRule(NamedTuple):
    first: tuple[str, ...]  # the words before the target's own
    last: tuple[str, ...]
    link_dirs: tuple[str, ...]
    implicit_dirs: tuple[str, ...]  # which CMake leaves off the link line


def predict_link_rule(
    variables: Row, configuration: str, kind: LinkKind, code: Languages, items: Items
) -> LinkRule:
    if unusual := next(filter(_CROSS_COMPILES.fullmatch, variables), None):
        raise Unsure(f"{unusual} is set")

    def value(name: str) -> str:
        return variables.get(f"CMAKE_{name}", "")

    def flags(name: str) -> tuple[str, ...]:
        return split_command(f"{value(name)} {value(f'{name}_{configuration.upper()}')}")

    language = code.linked_as
    rule_name, rule_flags, linker_flags = _VARIABLES[kind]
    rule = value(f"{language}_{rule_name}")
    if not rule.startswith("<CMAKE_") or ";" in rule:
        raise Unsure(f"the project defines its own {language} link rule")
    first = flags(f"{language}_FLAGS") if re.search("<(LANGUAGE_COMPILE_)?FLAGS>", rule) else ()
    first += flags(rule_flags.format(language)) + flags(linker_flags)

    implicit = list_items(value("PLATFORM_IMPLICIT_LINK_DIRECTORIES"))
    implicit += list_items(value(f"{language}_IMPLICIT_LINK_DIRECTORIES"))
    # Code of another language brings what that language's compiler would have added by itself.
    libraries, directories = [], []
    if "CUDA" in code.languages:
        runtime = code.cuda_runtime or value("CUDA_RUNTIME_LIBRARY_DEFAULT")
        libraries += list_items(value(f"CUDA_RUNTIME_LIBRARY_LINK_OPTIONS_{runtime.upper()}"))
    for other in sorted(code.languages - {language}):
        libraries += list_items(value(f"{other}_IMPLICIT_LINK_LIBRARIES"))
        directories += list_items(value(f"{other}_IMPLICIT_LINK_DIRECTORIES"))
    known = list_items(value(f"{language}_IMPLICIT_LINK_LIBRARIES"))
    last = [f"-L{each}" for each in items.explicit(directories, implicit)]
    last += (word for library in libraries if library not in known for word in plain_words(library))
    last += split_command(f"{value(f'{language}_STANDARD_LIBRARIES')} {_PLACEHOLDER.sub('', rule)}")
    return LinkRule(
        first=tuple(word for word in first if word != "-shared"),
        last=tuple(last),
        link_dirs=tuple(list_items(value(f"{language}_STANDARD_LINK_DIRECTORIES"))),
        implicit_dirs=tuple(implicit),
    )
