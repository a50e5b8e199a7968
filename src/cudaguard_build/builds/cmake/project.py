"""A CMake project as an input: predicted, read from its build files, rehearsed, or guessed."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ...cmake_files.build_dir import BuildDir
from ...cmake_files.module_dump import ModuleDump
from ...cmake_files.origins import Origins
from ...coverage import Item, Weight
from ...edits import FLAG_VARIABLES
from ...errors import CannotCheck
from ...inputs.code import Code
from ...inputs.model import Build, CheckInput, Sources, Target
from ...inputs.reference_build import cmake_version, default_compiler, typical_targets
from ...machine.machine import Machine
from ...machine.nvcc_config import NvccConfig
from ...machine.toolkit import Toolkit
from ...machine.toolkits import ask_nvcc, find_nvcc, toolkit_around, toolkit_at
from .build_files import Generated
from .commands import BuildFiles
from .external_projects import unchecked_projects
from .lookups import with_lookups
from .nvcc_from_cache import from_failure, of_failed_configure, of_targets
from .rehearsal import ConfigureFailed, Rehearsal
from .repairs import read_repairs
from .skbuild_wheel import read_wheel_plan

_TOOLKIT_ENTRIES = ("CUDAToolkit_BIN_DIR", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR")


class Project:
    """Builds the CheckInput of a CMake project.

    `declared` comes from the last configure. A command passes `module`; without it, a configure is running.
    """

    def __init__(
        self, machine: Machine, directory: BuildDir, declared: ModuleDump, module: str | None = None
    ) -> None:
        self.machine = machine
        self.directory = directory
        self.declared = declared
        self.has_rehearsed = False
        self._module = module
        self._doubt: str | None = None

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return Rehearsal(self.machine, self.directory, self._module)

    def predicted_input(
        self, targets: tuple[Target, ...], sources: list[Sources], code: Sequence[Code]
    ) -> CheckInput:
        check_input = self._input(self.machine, targets, sources)
        return replace(check_input, build=replace(check_input.build, knows_installs=False, code=tuple(code)))

    def generated_input(self, files: BuildFiles) -> CheckInput:
        generated = Generated(self.machine, self.directory, files, self.declared, reads_built=True)
        return self._input(self.machine, generated.targets, generated.sources, generated)

    def rehearsed_input(self) -> CheckInput:
        """Return the rehearsed build. A failure raises CannotCheck, unless the toolchain caused it."""
        try:
            check_input = self.rehearse()
        except ConfigureFailed as error:
            failure = self.machine, self.directory, self.declared, error.complaint
            if nvcc_config := with_lookups(from_failure(*failure), *failure):
                # If true, the fix is rehearsed too.
                self.has_rehearsed = bool(nvcc_config.cmake.lookups or nvcc_config.cmake.limit)
                # Even if no check finds the cause, this must not pass.
                failed = Item(
                    "link", "build", "", "the CMake configure fails before generating link commands"
                )
                return replace(self.toolchain_input(nvcc_config), skipped=(failed,))
            # In a directory whose last configure failed, the toolchain is the first suspect.
            if self._module and re.search("CUDA|nvcc", error.complaint):
                nvcc_config = of_failed_configure(self.machine, self.directory)
                failed = Item("link", "build", "", str(error), Weight.LOUD)
                return replace(self.toolchain_input(nvcc_config), skipped=(failed,))
            raise
        self.has_rehearsed = True
        return check_input

    def guessed_input(self, obstacle: str) -> CheckInput:
        """Return a build of llama.cpp's shape with the cached toolkit, or raise CannotCheck."""
        try:
            return self._guess(f"{obstacle}, so a typical CUDA project was checked instead")
        except CannotCheck:
            raise CannotCheck(obstacle) from None

    def toolchain_input(self, nvcc_config: NvccConfig) -> CheckInput:
        """Return the toolchain alone, for a configure that does not get as far as link lines."""
        build = Build(directory=self.directory.path, origins=Origins(self.directory, self.declared))
        return CheckInput(self.machine, build, toolkits=self._toolkits(None), nvcc_config=nvcc_config)

    def rehearse(
        self, arguments: Sequence[str] = (), variables: Sequence[tuple[str, str]] = ()
    ) -> CheckInput:
        """Return the build of another configure, with `arguments` and `variables`, without its repairs.

        The earlier repairs are rehearsed too, or make would see other link lines and link again.
        """
        generated, declared = self.rehearsal.run(arguments, dict(variables))
        is_plain_repeat = not (arguments or variables or self._module)
        if is_plain_repeat and (change := self.declared.first_difference(declared)):
            self._doubt = f"{change} changes on a second CMake configure, and only the second was checked"
        targets = tuple(map(read_repairs(self.directory).taken_off, generated.targets))
        machine = self.machine.changed(dict(variables))
        return replace(self._input(machine, targets, generated.sources, generated), doubt=self._doubt)

    def sets(self, variable: str) -> bool:
        """Return whether the project sets a variable to something other than its cached value."""
        cached = self.directory.value(variable)
        return any(row.get(variable, cached) != cached for row in self.declared.variables.values())

    def _input(
        self,
        machine: Machine,
        targets: tuple[Target, ...],
        sources: list[Sources],
        generated: Generated | None = None,
    ) -> CheckInput:
        bundled, custom = (generated.bundled, generated.custom) if generated else ((), [])
        calls, hidden = (generated.calls, generated.hidden) if generated else ([], [])
        config = of_targets(machine, self.directory, self.directory.language_facts("CUDA"), sources, calls)
        compiler = None
        if config and config.nvcc and not config.is_clang and os.path.exists(config.nvcc):
            compiler = ask_nvcc(machine, config.nvcc, config.host_compiler)
        return CheckInput(
            machine,
            Build(
                code=generated.code if generated else (),
                other_commands=tuple(" ".join([*x.outputs, x.command]) for x in custom if x.is_default),
                origins=Origins(self.directory, self.declared),
                compiler=compiler,
                directory=self.directory.path,
                source_dir=self.directory.source,
                bundled=bundled,
                wheel=read_wheel_plan(machine, self.directory, bundled),
                targets=targets,
            ),
            toolkits=self._toolkits(compiler),
            skipped=(*hidden, *unchecked_projects(self.declared, custom)),
            nvcc_config=config,
        )

    def _toolkits(self, compiler: Toolkit | None) -> tuple[Toolkit, ...]:
        binaries, *named = map(self.directory.value, _TOOLKIT_ENTRIES)
        found = [toolkit_at(self.machine, root) for root in (os.path.dirname(binaries), *named) if root]
        others = [toolkit_around(self.machine, candidate.nvcc) for candidate in find_nvcc(self.machine)]
        return tuple(filter(None, [compiler, *found, *others]))

    def _guess(self, doubt: str) -> CheckInput:
        value = self.directory.value
        nvcc = value("CMAKE_CUDA_COMPILER") or value("CUDAToolkit_NVCC_EXECUTABLE")
        if not nvcc:
            raise CannotCheck("the CMake cache does not specify a toolkit")
        compiler = ask_nvcc(self.machine, nvcc, value("CMAKE_CUDA_HOST_COMPILER"))
        toolkits = self._toolkits(compiler)
        cudart = value("CUDA_cudart_LIBRARY")
        targets = typical_targets(
            self.machine,
            nvcc=compiler,
            libraries=next((toolkit for toolkit in toolkits if cudart and toolkit.holds(cudart)), compiler),
            compiler=(cxx,) if (cxx := value("CMAKE_CXX_COMPILER")) else default_compiler(self.machine),
            flags={kind: value(name) for kind, name in FLAG_VARIABLES.items()},
            cmake=cmake_version(self.machine, self.directory.cmake),
        )
        build = Build(compiler=compiler, targets=targets)
        return CheckInput(self.machine, build, toolkits=toolkits, doubt=doubt)
