"""The settings, each taken from the first source that has it: flag, variable, pyproject.toml."""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .catalog import DRIVER_BRANCH
from .cmake_values import constant
from .errors import InputError
from .gpu_names import Gpu, parse_gpus
from .machine.machine import Machine
from .pyproject_file import read_our_table
from .run_journal import is_under_run

_PREFIX = "CUDAGUARD_"
_KEYS = (
    "mode",
    "ignore",
    "fail-on",
    "required",
    "runtime",
    "target-driver",
    "target-arch",
    "require-driver",
    "expect-cuda",
    "rehearse",
    "trial",
    "shell",
    "verbose",
)
_CHOICES = {
    "mode": ("ERROR", "WARN", "OFF", "REPAIR"),
    "fail-on": ("error", "warning"),
    "runtime": ("here", "elsewhere"),
    "rehearse": ("auto", "always", "never"),
    "trial": ("auto", "never"),
    "shell": ("sh", "fish", "csh", "powershell", "cmd"),
}
_SAME_AS = {"bash": "sh", "dash": "sh", "ksh": "sh", "zsh": "sh", "tcsh": "csh", "pwsh": "powershell"}
_LONGEST_WORD = 200
_BOOLEANS = ("on", "true", "yes", "y", "1", "off", "false", "no", "n", "0")
_BUILDS_FOR_OTHER_MACHINES = ("CIBUILDWHEEL", "CONDA_BUILD")


@dataclass(frozen=True)
class Settings:
    mode: str = "ERROR"
    ignore: frozenset[str] = frozenset()
    fail_on: str = "error"
    required: bool = False
    runtime: str = "here"
    target_driver: str | None = None
    target_arch: tuple[int, ...] = ()
    target_gpus: tuple[Gpu, ...] = ()  # the same, with what their names tell
    require_driver: bool = False
    expect_cuda: bool = False
    rehearse: str = "auto"
    trial: str = "auto"
    shell: str | None = None
    verbose: bool = False
    cuda_may_be_elsewhere: bool = False  # expect-cuda applies to a command that runs several builds
    only_packages: frozenset[str] = frozenset()  # if any are named, nothing else is reported
    mode_is_cmake_variable: bool = False  # so the environment cannot change the mode


def load_settings(
    machine: Machine,
    codes: Collection[str],
    *,
    project: str,
    library: str | None = None,
    flags: Mapping[str, object] | None = None,
    cmake_variables: Mapping[str, str] | None = None,
    cross_compiling: bool = False,
) -> Settings:
    """Read every source, so that a mistake is rejected even where a higher source overrides it.

    `library` is the directory of a subproject that enabled the guard. Its settings rank lowest.
    """
    # `run` has already warned about misspelled environment variables, and must not fail a command for them.
    names = [*(() if is_under_run(machine.env) else machine.env), *(cmake_variables or ())]
    if mistake := next(misspelled_variables(names), None):
        raise mistake
    elsewhere = cross_compiling or any(machine.env.get(name) for name in _BUILDS_FOR_OTHER_MACHINES)
    values: dict[str, Any] = {"runtime": "elsewhere"} if elsewhere else {}
    lowest_first = [
        *(_from_pyproject(library) if library else ()),
        *_from_pyproject(project),
        *_from_variables(machine.env),
        *_from_variables(cmake_variables or {}),
        *((f"--{key}", key, value) for key, value in (flags or {}).items() if value is not None),
    ]
    for origin, key, value in lowest_first:
        values[key.replace("-", "_")] = _parse(origin, key, value, codes)
    gpus = values["target_gpus"] = values.get("target_arch", ())
    values["target_arch"] = tuple(dict.fromkeys(each.architecture for each in gpus))
    return Settings(**values, mode_is_cmake_variable=bool((cmake_variables or {}).get(_variable("mode"))))


def as_variables(machine: Machine, flags: Mapping[str, object]) -> dict[str, str]:
    """Return the variables that hand the flags, and the working directory's pyproject.toml, on to a build."""
    table = _from_pyproject(machine.cwd)
    own = {key: value for _, key, value in table if not machine.env.get(_variable(key))}
    own.update((key, value) for key, value in flags.items() if value is not None)
    return {_variable(key): ",".join(_words(value)) for key, value in own.items()}


def variables_of(settings: Settings) -> dict[str, str]:
    """Return the variables from which `load_settings` makes the same settings again."""
    values = {key: getattr(settings, key.replace("-", "_")) for key in _KEYS}
    return {_variable(key): ",".join(_words(value)) for key, value in values.items() if value is not None}


def as_options(flags: Mapping[str, object]) -> list[str]:
    """Return the flags as they are written on a command line."""
    return [
        f"--{'' if value else 'no-'}{key}"
        if isinstance(value, bool)
        else f"--{key}={','.join(_words(value))}"
        for key, value in flags.items()
        if value is not None
    ]


def _variable(key: str) -> str:
    return _PREFIX + key.upper().replace("-", "_")


def refuse(what: str, given: object, valid: Collection[str]) -> InputError:
    by_folded = {name.lower(): name for name in valid}
    nearest = _close_matches(str(given).lower(), by_folded, 0)
    return InputError(f"{what} {given!r}; did you mean {by_folded[nearest[0]]!r}?")


def _close_matches(word: str, valid: Collection[str], cutoff: float) -> list[str]:
    return difflib.get_close_matches(word[:_LONGEST_WORD], valid, n=1, cutoff=cutoff)


def _from_variables(variables: Mapping[str, str]) -> Iterator[tuple[str, str, object]]:
    return ((_variable(key), key, value) for key in _KEYS if (value := variables.get(_variable(key))))


def misspelled_variables(names: Iterable[str]) -> Iterator[InputError]:
    """Yield an error for near misses only, since projects define their own, such as CUDAGUARD_ROOT."""
    known = list(map(_variable, _KEYS))
    meant = [name.removeprefix(_PREFIX) for name in known]
    for name in names:
        is_unknown = name.startswith(_PREFIX) and name not in known and name != "CUDAGUARD_PYTHON"
        if is_unknown and _close_matches(name.removeprefix(_PREFIX).upper(), meant, 0.75):
            yield refuse("unknown variable", name, known)


def _from_pyproject(directory: str) -> Iterator[tuple[str, str, object]]:
    path = os.path.join(directory, "pyproject.toml")
    table = read_our_table(directory)
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.cudaguard must be a table")
    for key, value in table.items():
        if key not in _KEYS:
            raise refuse(f"{path}: unknown [tool.cudaguard] key", key, _KEYS)
        yield f"{path}: {key}", key, value


def _parse(origin: str, key: str, value: object, codes: Collection[str]) -> object:
    if key == "ignore":
        names = _words(value)
        for name in names:
            if name not in codes:
                raise refuse(f"{origin}: unknown code", name, codes)
        return frozenset(names)
    if key == "target-arch":
        return _target_architectures(origin, value)
    if key == "target-driver":
        return _target_driver(origin, value)
    if key == "shell":
        value = _SAME_AS.get(str(value), value)
    if key in _CHOICES:
        chosen: object = next((each for each in _CHOICES[key] if each.lower() == str(value).lower()), None)
    else:
        chosen = constant(str(value)) if value != "" else None
    if chosen is None:
        raise refuse(f"{origin}: unknown value", value, _CHOICES.get(key, _BOOLEANS))
    return chosen


def _target_architectures(origin: str, value: object) -> tuple[Gpu, ...]:
    expected = (
        'expected a list of compute capabilities or GPU names, such as 86,90 or 8.6 or H100 or "RTX 4090"'
    )
    try:
        architectures = parse_gpus(" ".join(_words(value)))
    except ValueError as error:
        raise InputError(f"{origin}: unknown or ambiguous GPU {str(error)!r}; {expected}") from None
    if not architectures:
        raise InputError(f"{origin}: the list is empty; {expected}")
    return architectures


def _target_driver(origin: str, value: object) -> str:
    if cuda := re.fullmatch(r"(?i)(?:cuda\D*)?([89]|1\d)(?:\.(\d{1,2}))?(?:\.\d+)?", str(value)):
        major, minor = int(cuda[1]), int(cuda[2] or 0)
        branch = DRIVER_BRANCH.get((major, minor))
        raise InputError(
            f"{origin}: {value!r} is a CUDA version, not a driver version;"
            ' use the number that nvidia-smi shows after "Driver Version"'
            + (f" (CUDA {major}.{minor} corresponds to driver {branch})" if branch else ", such as 580.65.06")
        )
    if isinstance(value, float) or not re.fullmatch(r"\d{3,4}(\.\d+){0,2}", str(value)):
        raise InputError(f'{origin}: invalid driver version {value!r}; expected a string such as "580.65.06"')
    return str(value)


def _words(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple | frozenset) else [value]
    return [word for item in items for word in re.split(r"[;,\s]+", str(item)) if word]
