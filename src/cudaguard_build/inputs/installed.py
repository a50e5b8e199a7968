"""The toolkits that a new build would find on the machine."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from ..coverage import Item, Weight
from ..edits import FLAG_VARIABLES
from ..errors import CannotCheck, InputError
from ..machine.machine import Machine
from ..machine.toolkit import Toolkit
from ..machine.toolkits import ask_nvcc, find_nvcc, toolkit_around, toolkit_at
from ..machine.versions import dotted
from ..platforms.linux.known_good_gcc import is_known_to_compile
from ..platforms.windows.files import path_key
from ..platforms.windows.toolkits import roots
from ..report import ToolkitRow
from .model import Build, CheckInput
from .msvc import nvcc_of_the_shell, toolkits_in_sight, typical_msvc_build
from .nvcc_from_env import for_cmake
from .reference_build import cmake_version, default_compiler, mixed_program, typical_targets


class InstalledToolkits:
    """This machine's toolkits, and the build that it would make.

    Runs only the nvcc that a build would run; the others are described from their files.
    """

    def __init__(self, machine: Machine, nvcc: str | None = None) -> None:
        if nvcc and not machine.which(nvcc):
            raise InputError(f"{nvcc} does not exist or cannot be run")
        self.machine = machine.changed({"CUDACXX": nvcc}) if nvcc else machine
        self._is_named = bool(nvcc)
        self._candidates = find_nvcc(self.machine)
        self._cmake = cache(partial(cmake_version, machine))
        self._is_known_to_compile = cache(partial(is_known_to_compile, machine=machine))
        self._with_nvcc = tuple(toolkit_around(machine, each.nvcc) for each in self._candidates)
        self.toolkits = self._with_nvcc if machine.platform.models_builds else toolkits_in_sight(self.machine)

    def compiler(self, machine: Machine | None = None) -> Toolkit | None:
        machine = machine or self.machine
        used = nvcc_of_the_shell(machine)
        if not used or "clang" in used.rpartition("/")[2]:
            return None
        return ask_nvcc(machine, used, machine.env.get("CUDAHOSTCXX") or None)

    def require_working_nvcc(self) -> None:
        """Raise InputError if nvcc hangs or its output cannot be parsed."""
        try:
            self.compiler()
        except CannotCheck as reason:
            raise InputError(str(reason)) from None

    def typical_build(self, machine: Machine, *, trial: Literal["always", "in doubt", "never"]) -> CheckInput:
        """Return a build of llama.cpp's shape, with no targets where the toolkit or g++ is missing."""
        compiler = self.compiler(machine)
        if not machine.platform.models_builds:
            return typical_msvc_build(machine, compiler, self.toolkits, is_named=self._is_named)
        config = for_cmake(machine, compiler.nvcc if compiler else None, compiles=trial != "never")
        if trial == "in doubt" and compiler and not (config.flags or config.host_compiler):
            config = replace(config, compiles=not self._is_known_to_compile(compiler))
        toolkits = tuple(filter(None, [compiler, *self.toolkits]))
        check_input = CheckInput(machine, Build(compiler=compiler), toolkits=toolkits, nvcc_config=config)
        if not compiler or config.nvcc != compiler.nvcc:
            skipped = Item("link", "build", "", "nvcc was not found", Weight.MINOR)
            return replace(check_input, skipped=(skipped,))
        libraries = toolkit_at(machine, config.root) if config.root else compiler
        try:
            targets = typical_targets(
                machine,
                nvcc=compiler,
                libraries=libraries if libraries.version else compiler,
                compiler=default_compiler(machine),
                flags=dict.fromkeys(FLAG_VARIABLES, machine.env.get("LDFLAGS", "")),
                cmake=self._cmake(),
            )
            targets += mixed_program(machine, like=targets[-1])
        except CannotCheck as reason:
            return replace(check_input, skipped=(Item("link", "build", "", str(reason)),))
        return check_input.with_targets(targets)

    def toolkit_rows(self) -> Iterator[ToolkitRow]:
        compiler = self.compiler()
        for candidate, described in zip(self._candidates, self._with_nvcc, strict=True):
            toolkit = compiler if compiler and compiler.nvcc == candidate.nvcc else described
            found_by = "--nvcc" if self._is_named and candidate.found_by == "CUDACXX" else candidate.found_by
            is_used = toolkit is compiler
            yield ToolkitRow(candidate.nvcc, toolkit.root, dotted(toolkit.version), found_by, is_used)
        for each in (each for each in self.toolkits if not self.machine.fs.exists(each.nvcc)):
            ways = (how for root, how in roots(self.machine) if path_key(root) == path_key(each.root))
            yield ToolkitRow("", each.root, dotted(each.version), next(ways, ""), used=False)
