"""Chooses the links to try, and decides which of their failures the real build would also have."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from .. import catalog, cuda_headers
from ..filesystem import LOCAL
from ..formats.elf.binary import Binary
from ..formats.elf.read import read_binary
from ..inputs.code import Compile
from ..inputs.model import CheckInput
from ..machine.tool_output import error_line
from ..simulate.link_plan import PlannedTarget
from ..simulate.trial_result import Culprit, Inconclusive, LinkFailure, Trial
from .arguments import Option, can_be_blamed
from .compiles import CompileTrial
from .linker import STUB, Attempt, Linker, undefined_symbols
from .narrow import as_culprit, culprit_option, is_same_error
from .undefined import explain_undefined
from .workspace import Workspace

_SMALL_TARGET, _SMALL_BYTES = 8, 200_000  # of all sources that go into one link
_SAMPLE = 2  # sources of a larger target, to see which symbol versions it needs
_MAX_ROUNDS = 6  # LLD names only 20 symbols at a time
# The models report libraries that are not found. The rest is about the project's code.
_NOT_OURS = re.compile(rf"needed by .*, not found|multiple definition|duplicate symbol|{STUB}\.[co]: .*TLS")
_NOT_PIC = re.compile(r"recompile with -fPI[CE]")
_LTO_CLASH = "fatbinData"  # each of nvcc's objects has that label, so any two clash
_ESSENTIAL = re.compile(r"-(l|L|Wl,-+rpath|Xlinker -+rpath|dlink|forward-unknown|ccbin)|[^-]")


class LinkTrial:
    def __init__(
        self, check_input: CheckInput, space: Workspace, compiles: CompileTrial, trial: Trial
    ) -> None:
        self._input = check_input
        self._compiles = compiles
        self._trial = trial
        self._planned: Sequence[PlannedTarget] = ()
        self._with_whole_archives: list[str] = []  # sketches that may have more code than the real library
        self._linker = Linker(check_input, space, compiles)

    def measure(self, planned: PlannedTarget, *, for_versions: bool) -> None:
        """Record what a target's real code needs, to replace the linker model's assumptions."""
        with suppress(Inconclusive):
            is_complete = self._complete(planned)
            if not is_complete and not for_versions:
                return
            if not is_complete:
                own = [pair for pair in self._sources(planned) if pair[0].owner == planned.target.name]
                self._compiles.compile_also([x for x in own if x[0].language != "CUDA"][:_SAMPLE])
            attempt = self._link(planned, is_sketch=False, has_all_code=is_complete)
            output = None if attempt.error else read_binary(LOCAL, attempt.output)
            if not isinstance(output, Binary):
                return
            name, binary = planned.target.name, planned.binary
            self._trial.versions[name] = {key: list(value) for key, value in output.version_needs.items()}
            if is_complete and attempt.has_all_inputs and not planned.target.alike:
                own_libraries = [each for each in binary.needed if binary.linked_against[each].planned]
                self._trial.calls[name] = [*output.needed, *(set(own_libraries) - binary.unused)]

    def run(self, targets: Sequence[PlannedTarget], doomed: Collection[str]) -> None:
        """Try each distinct link. `doomed` are the targets whose link fails on the model."""
        is_whole, self._planned = not doomed, targets
        for planned in self._distinct(targets):
            if planned.target.name in doomed:
                continue
            try:
                if self._calls_cuda_from_host_code(planned):
                    self._complete(planned)
                attempt = self._link(planned, is_sketch=True)
                if not attempt.error:
                    self._linker.keep(attempt)
                    if any(each.archive and each.compiles for each in self._linker.code_of(planned)):
                        self._with_whole_archives.append(planned.target.soname or planned.target.path)
                    continue
                if failure := self._explain(attempt):
                    self._trial.link_failures.append(failure)
                    return
            except Inconclusive as reason:
                self._trial.gaps.append(str(reason))
                is_whole = False
        if is_whole:
            self._trial.passed.append("link")

    def _distinct(self, targets: Sequence[PlannedTarget]) -> list[PlannedTarget]:
        """Return one target for each way of linking with CUDA, after the libraries that it needs."""
        chosen: dict[object, PlannedTarget] = {}
        for planned in sorted(targets, key=lambda each: not each.target.name.endswith("server")):
            target, code = planned.target, self._linker.code_of(planned)
            commands = frozenset(x.flags for each in code for x in each.compiles if x.language == "CUDA")
            below = frozenset(filter(catalog.is_cuda_library, planned.below))
            named = tuple(x.name for x in planned.linked.inputs if catalog.is_cuda_library(x.name))
            has_objects = any(pair in self._compiles.objects for pair in self._sources(planned))
            key = target.kind, target.compiler, target.flags, target.device_link, commands, below, named
            chosen.setdefault((key, has_objects and target.name), planned)
        needed = {name for each in chosen.values() for name in each.below}
        paths = {each.target.path for each in chosen.values()}
        return [each for each in targets if each.target.path in paths or each.target.soname in needed]

    def _sources(self, planned: PlannedTarget) -> list[tuple[Compile, str]]:
        code = self._linker.code_of(planned)
        return [(x, path) for each in code for x in each.compiles for path in x.sources]

    def _calls_cuda_from_host_code(self, planned: PlannedTarget) -> bool:
        """Return whether a target with no CUDA sources includes CUDA's headers, as for the driver API."""
        pairs = self._sources(planned)
        names = (name for _, path in pairs for name in self._compiles.includes.names(path))
        return all(each.language != "CUDA" for each, _ in pairs) and any(map(cuda_headers.package_of, names))

    def _complete(self, planned: PlannedTarget) -> bool:
        """Compile all sources of a small target, and return whether the trial has all of its objects."""
        pairs, code = self._sources(planned), self._linker.code_of(planned)
        if not planned.target.code or len(pairs) > _SMALL_TARGET or not all(x.is_complete for x in code):
            return False
        sizes = [os.path.getsize(path) if os.path.isfile(path) else _SMALL_BYTES for _, path in pairs]
        if sum(sizes) < _SMALL_BYTES:
            self._compiles.compile_also(pairs)
        return all(pair in self._compiles.objects for pair in pairs)

    def _link(self, planned: PlannedTarget, *, is_sketch: bool, has_all_code: bool = False) -> Attempt:
        """Link a target, and again with each symbol of the project's other code defined by the stub."""
        attempt = self._linker.prepare(planned, is_sketch=is_sketch, has_all_code=has_all_code)
        attempt = self._linker.device_link(attempt, self._linker.device_options(attempt))
        for _ in range(0 if attempt.error else _MAX_ROUNDS):
            attempt = self._linker.run(attempt, is_sketch=is_sketch)
            symbols = undefined_symbols(attempt.error or "")
            new = [each for each in symbols if "@" not in each and each not in attempt.defined]
            if not new or self._undefined(attempt):
                break
            attempt = attempt._replace(defined=(*attempt.defined, *new))
        return attempt

    def _undefined(self, attempt: Attempt) -> LinkFailure | None:
        planned = attempt.planned
        below = [each for each in self._planned if each.target.soname in planned.below]
        code = [each for target in (planned, *below) for each in self._linker.code_of(target)]
        if not (attempt.has_all_inputs and all(each.is_complete for each in code)):
            return None
        if _NOT_OURS.search(attempt.error or ""):
            return None
        compiled = {path for _, path in self._compiles.objects}
        commands = (x for each in code for x in each.compiles)
        pairs = ((each, path) for each in commands for path in each.sources if path not in compiled)
        uncompiled = list(dict.fromkeys(file for pair in pairs for file in self._compiles.files_of(*pair)))
        others = (each for each in list(self._compiles.includes.sizes) if each not in compiled)
        return explain_undefined(self._input, attempt, uncompiled, others)

    def _explain(self, sketch: Attempt) -> LinkFailure | None:
        """Return the reason why a sketch has failed, or None if the target's real code links."""
        planned = sketch.planned
        if _NOT_OURS.search(sketch.error or "") and _LTO_CLASH not in (sketch.error or ""):
            raise Inconclusive(f"linking {planned.target.name} requires code that was not compiled")
        is_complete = self._complete(planned)
        real = self._link(planned, is_sketch=False, has_all_code=is_complete)
        if is_complete and not real.error:
            self._linker.keep(real)
            return None
        is_sketch = not real.error
        attempt = sketch if is_sketch else real
        failure = self._cause(attempt, is_sketch)
        if not failure:
            raise Inconclusive(f"linking {planned.target.name} requires code that was not compiled")
        if _LTO_CLASH in failure.output and self._links_two_cuda_objects(planned):
            return replace(failure, doubt=planned.doubt)
        if is_sketch or any(each in failure.output for each in self._with_whole_archives):
            doubt = "the trial build skipped some sources and assumed that every listed library is used"
            return replace(failure, doubt=doubt)
        if not (attempt.has_all_options or failure.culprit):
            doubt = "the trial build omitted linker options that refer to the project's symbols"
            return replace(failure, doubt=doubt)
        return replace(failure, doubt=failure.doubt or planned.doubt)

    def _links_two_cuda_objects(self, planned: PlannedTarget) -> bool:
        """Return whether two CUDA objects are certain to be linked. Members of an archive are not."""
        commands = (x for code in self._linker.code_of(planned) if not code.archive for x in code.compiles)
        return sum(len(each.sources) for each in commands if each.language == "CUDA") > 1

    def _cause(self, attempt: Attempt, is_sketch: bool) -> LinkFailure | None:
        output, target = attempt.error or "", attempt.planned.target
        failure = LinkFailure(target, output, is_of_device=attempt.is_of_device)
        if _LTO_CLASH in output:
            commands = (piece.command for piece in attempt.objects)
            flags = (x for each in commands if each.language == "CUDA" for x in each.flags)
            flag = next((match[0] for each in flags if (match := re.search(r"-flto[\w=-]*", each))), "-flto")
            return replace(failure, culprit=Culprit("flag", flag))
        if undefined_symbols(error_line(output)):
            return self._undefined(attempt)
        if _NOT_OURS.search(output) or "cannot open" in error_line(output):
            return None
        line = next((each for each in output.splitlines() if _NOT_PIC.search(each)), "")
        named = (each for each in attempt.objects if line and os.path.basename(each.path) in output)
        if piece := next(named, None):
            return replace(failure, not_pic=piece.command)

        def fails(options: Sequence[Option]) -> bool:
            if attempt.is_of_device:
                retried = self._linker.device_link(attempt._replace(error=None), options)
            else:
                retried = self._linker.run(attempt._replace(options=list(options)), is_sketch=is_sketch)
            return is_same_error(retried.error, output)

        options = self._linker.device_options(attempt) if attempt.is_of_device else attempt.options
        candidates = [each for each in options if not _ESSENTIAL.match(" ".join(each))]
        if option := culprit_option(options, candidates, output, fails):
            culprit = as_culprit(option, output)._replace(of_a_link=True)
            return replace(failure, culprit=culprit) if can_be_blamed(option, target.directory) else None
        # Without a culprit, report only an error about a file of CUDA or of the system.
        return None if STUB in error_line(output) or "cannot find" in error_line(output) else failure
