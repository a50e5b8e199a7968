"""Runs one of a build's link lines on the trial's objects, with a stub for the rest of the code."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .. import catalog
from ..inputs.code import Code, Compile
from ..inputs.model import CheckInput
from ..platforms.linux.link_inputs import Resolved
from ..simulate.link_plan import PlannedTarget
from ..simulate.trial_result import Inconclusive
from .arguments import Option, pieces, read_options, relocate
from .compiles import CompileTrial
from .workspace import Workspace

STUB = "cudaguard-stub"
# These name symbols or sections of code that the trial does not have, or would reject its stub.
_NEEDS_ALL_CODE = re.compile(
    r"-+(version-script|dynamic-list|T.*|script|e|entry|u|undefined|require-defined|defsym|wrap|init|fini"
    r"|export-dynamic-symbol.*|retain-symbols-file|symbol-ordering-file|fatal-warnings|Werror.*)(=|$)"
)
_NEEDS_MORE_DEVICE_CODE = re.compile(r"Undefined reference|Multiple definition|not (find|open)|No such file")
_UNDEFINED = re.compile(
    r"undefined (?:reference to (?:symbol )?[`']|(?:hidden |protected )?symbol:? [`']?)([\w.$@]+)"
)


class Piece(NamedTuple):
    """An object file of the trial."""

    path: str
    command: Compile
    source: str  # empty for a synthetic kernel


class Attempt(NamedTuple):
    """One link, and all that is needed to run it again."""

    planned: PlannedTarget
    options: list[Option]
    objects: list[Piece]  # also those inside archives
    has_all_inputs: bool  # no library on its line is yet to be written
    has_all_options: bool  # none was left out for the sake of the stub
    defined: tuple[str, ...] = ()  # what the stub defines, in place of code that was not compiled
    error: str | None = None
    is_of_device: bool = False  # the error comes from the device link
    output: str = ""


def undefined_symbols(output: str) -> list[str]:
    return list(dict.fromkeys(_UNDEFINED.findall(output)))


class Linker:
    """Links targets in order. The trial's shared libraries stand in for the project's own."""

    def __init__(self, check_input: CheckInput, space: Workspace, compiles: CompileTrial) -> None:
        self._space = space
        self._compiles = compiles
        self._code = {each.name: each for each in check_input.build.code}
        self._archives = {each.archive: each for each in check_input.build.code if each.archive}
        self._directory = space.new_directory()
        self.libraries: dict[str, str] = {}  # the trial's, by the real path

    def code_of(self, planned: PlannedTarget) -> list[Code]:
        """Return a target's own code, and that of the project's archives on its link line."""
        own = (self._code[name] for name in planned.target.code if name in self._code)
        return list(dict.fromkeys([*own, *filter(None, map(self._archive, planned.linked.inputs))]))

    def prepare(self, planned: PlannedTarget, *, is_sketch: bool, has_all_code: bool) -> Attempt:
        """Return a link that has not run yet.

        A sketch has synthetic kernels, takes all objects of an archive, and calls each library that the
        target names. Otherwise the link has only real code, and `main` where that is missing.
        """
        target = planned.target
        own = [self._code[name] for name in target.code if name in self._code]
        kernels: set[bytes] | None = set() if is_sketch else None
        objects: list[Piece] = []

        def files(code: Code) -> list[str]:
            members = list(self._pieces(code, kernels))
            objects.extend(members)
            return self._pack(code, members) if code.archive and not is_sketch else [x.path for x in members]

        options: list[Option] = [(path,) for code in own for path in files(code)]
        replaced: dict[str, list[str]] = {}
        has_all_inputs = has_all_options = True
        for found in (each for each in planned.linked.inputs if not (each.item.implicit or each.script)):
            word = f"-l{found.item.name}" if found.item.searched else found.item.name
            if word in replaced:
                continue
            if code := self._archive(found):
                replaced[word] = [] if code in own else files(code)
            elif found.library and found.library.planned:
                replaced[word] = list(filter(None, [self.libraries.get(found.library.path)]))
            elif not (
                found.library or found.archive or found.obstacle or catalog.is_cuda_library(found.name)
            ):
                replaced[word], has_all_inputs = [], False
        for option in read_options([*target.flags, *target.libraries], target.directory):
            if (word := "".join(option)) in replaced:
                options += [(each,) for each in replaced[word]]
                # An object can be on the line only once, and an archive may have to be there twice.
                replaced[word] = [each for each in replaced[word] if not each.endswith(".o")]
            elif has_all_code or not any(map(_NEEDS_ALL_CODE.match, pieces(option))):
                options.append(option)
            else:
                has_all_options = False
        return Attempt(planned, options, objects, has_all_inputs, has_all_options)

    def run(self, attempt: Attempt, *, is_sketch: bool) -> Attempt:
        target, directory = attempt.planned.target, self._space.new_directory()
        output = f"{directory}/output"
        shared = [] if target.kind == "program" else ["-shared"]
        shared += ["-Xlinker", f"-soname={target.soname}"] if target.soname else []
        stub = self._stub(attempt, self._calls(attempt.planned) if is_sketch else ())
        words = relocate(attempt.options, target.directory, directory)
        own = ["-Wl,--no-demangle", "-Xlinker", f"-rpath-link={self._directory}"]
        argv = [*target.compiler, *shared, *own, stub, *words, "-o", output]
        error = self._space.run(argv, directory, target.directory)
        return attempt._replace(error=error, output=output)

    def device_options(self, attempt: Attempt) -> list[Option]:
        """Return the options of a target's device link, without the project's own archives."""
        target = attempt.planned.target
        origin = target.directory
        options = read_options(target.device_link[1:], origin)
        return [x for x in options if os.path.normpath(os.path.join(origin, x[0])) not in self._archives]

    def device_link(self, attempt: Attempt, options: Sequence[Option]) -> Attempt:
        """Return the attempt with the object of its device link, if it has one, or with that step's error."""
        target, directory = attempt.planned.target, self._space.new_directory()
        objects = [each.path for each in attempt.objects if each.command.language == "CUDA"]
        if not (target.device_link and objects):
            return attempt
        output = f"{directory}/device-link.o"
        words = relocate(options, target.directory, directory)
        argv = [target.device_link[0], *objects, *words, "-o", output]
        if not (error := self._space.run(argv, directory, target.directory)):
            return attempt._replace(options=[(output,), *attempt.options])
        if _NEEDS_MORE_DEVICE_CODE.search(error):
            return attempt
        return attempt._replace(error=error, is_of_device=True)

    def keep(self, attempt: Attempt) -> None:
        """Offer a shared library to the links that follow. Delete any other output, which may be large."""
        target = attempt.planned.target
        if target.kind == "shared":
            path = f"{self._directory}/{os.path.basename(target.soname or target.path)}"
            os.replace(attempt.output, path)
            self.libraries[target.path] = path
        else:
            os.remove(attempt.output)

    def _archive(self, found: Resolved) -> Code | None:
        paths = (os.path.normpath(step.path) for step in found.steps if step.path)
        return next((self._archives[each] for each in paths if each in self._archives), None)

    def _pieces(self, code: Code, kernels: set[bytes] | None) -> Iterator[Piece]:
        """Yield the objects of some code. With `kernels`, also synthetic ones that are not yet in it."""
        for command in code.compiles:
            real = [each for each in command.sources if (command, each) in self._compiles.objects]
            for source in real:
                name = re.sub(r"[^\w.-]", "_", os.path.basename(source))
                path = self._space.write(f"{name}.o", self._compiles.objects[command, source])
                yield Piece(path, command, source)
            for kernel in () if real else self._compiles.kernels(command):
                if kernels is not None and kernel not in kernels:
                    kernels.add(kernel)
                    yield Piece(self._space.write("kernel.o", kernel), command, "")

    def _pack(self, code: Code, members: Sequence[Piece]) -> list[str]:
        if not members:
            return []
        directory = self._space.new_directory()
        path = f"{directory}/{os.path.basename(code.archive)}"
        if self._space.run(["ar", "qcs", path, *(each.path for each in members)], directory, directory):
            raise Inconclusive(f"cannot create the archive {os.path.basename(path)}")
        return [path]

    def _calls(self, planned: PlannedTarget) -> Iterator[str]:
        """Yield a symbol of each library that the linker model assumes the target calls."""
        binary = planned.binary
        for found in (each for each in planned.linked.inputs if not each.item.implicit):
            sample = catalog.sample_symbol(found.name)
            is_used = found.name in binary.needed and found.name not in binary.unused
            if found.library and found.library.path in self.libraries and is_used:
                yield _marker(found.library.path)
            elif found.archive:
                yield from [sample] if sample.isidentifier() else ()
            elif is_used and found.library and found.library.symbols:
                yield from [sample] if found.library.symbols.defines(sample) else ()

    def _stub(self, attempt: Attempt, calls: Iterable[str]) -> str:
        target, names = attempt.planned.target, list(dict.fromkeys(calls))
        lines = [f'extern void call{n}(void) __asm__("{name}");' for n, name in enumerate(names)]
        lines += [
            f'__attribute__((weak)) void own{n}(void) __asm__("{name}"); void own{n}(void) {{}}'
            for n, name in enumerate(attempt.defined)
        ]
        body = "".join(f"call{n}();" for n in range(len(names)))
        lines.append(f"void {_marker(target.path)}(void) {{ {body} }}")
        if target.kind == "program":
            lines.append(f"__attribute__((weak)) int main(void) {{ {_marker(target.path)}(); return 0; }}")
        source = self._space.write(f"{STUB}.c", "\n".join(lines).encode())
        directory, output = os.path.dirname(source), f"{source[:-2]}.o"
        arch = [each for each in target.flags if re.match(r"--target=|-m(32|64)$", each)]
        argv = [*target.compiler, *arch, "-x", "c", "-w", "-fPIC", "-c", source, "-o", output]
        if self._space.run(argv, directory, directory):
            raise Inconclusive(f"{target.compiler[0]} cannot compile C")
        return output


def _marker(path: str) -> str:
    return "cudaguard_" + os.fsencode(path).hex()
