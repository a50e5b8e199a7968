"""The CMake variables that can carry a fix's linker flags."""

from collections.abc import Iterator, Sequence

from ..cmake_files.build_dir import BuildDir
from ..edits import FLAG_VARIABLES, Edit
from ..inputs.model import CheckInput
from .apply import linker_flags, must_go_last, with_flags


def flag_choices(
    directory: BuildDir, check_input: CheckInput, edits: Sequence[Edit], *, is_rehearsed: bool
) -> list[dict[str, str]]:
    """Return each set of variables that could carry the linker flags, in the order to try.

    Projects often overwrite CMAKE_*_LINKER_FLAGS, and hardly ever CMAKE_*_STANDARD_LIBRARIES. So the latter
    come first unless a rehearsal checks the result. They also follow the project's own RUNPATH.
    """
    languages = dict.fromkeys(target.language for target in check_input.build.targets)
    flags = linker_flags(edits, separate_words=True)
    names = [f"CMAKE_{language}_STANDARD_LIBRARIES" for language in languages if flags]
    last_on_the_line = {name: with_flags(directory.value(name), flags) for name in names}
    choices = [] if must_go_last(check_input, edits) else list(_linker_flag_variables(directory, edits))
    if last_on_the_line or not flags:  # a configure that has failed has no targets yet
        choices.insert(1 if is_rehearsed else 0, last_on_the_line)
    # Prefer empty variables: the command would have to read any existing flags back, which makes it longer.
    return sorted(choices, key=lambda choice: any(directory.value(name).strip() for name in choice))


def _linker_flag_variables(directory: BuildDir, edits: Sequence[Edit]) -> Iterator[dict[str, str]]:
    value = directory.value
    flags = {name: found for kind, name in FLAG_VARIABLES.items() if (found := linker_flags(edits, kind))}
    if directory.is_skbuild:  # whose older releases cannot be given a value with a space
        flags = {name: _as_one_word(found) for name, found in flags.items()}
    configurations = value("CMAKE_CONFIGURATION_TYPES") if "Multi" in directory.generator else ""
    names = (configurations or value("CMAKE_BUILD_TYPE")).upper().split(";")
    for suffixes in [[""], *([[f"_{name}" for name in names]] if all(names) else [])]:
        yield {
            name + suffix: with_flags(value(name + suffix), found)
            for name, found in flags.items()
            for suffix in suffixes
        }


def _as_one_word(flags: list[str]) -> list[str]:
    """Return the flags joined into one -Wl option, if they are all of that form."""
    if not all(each.startswith("-Wl,") for each in flags):
        return flags
    return [",".join(["-Wl", *(each.removeprefix("-Wl,") for each in flags)])]
