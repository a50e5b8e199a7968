"""Runs the linker and loader models over a scene. The checks read the result."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from .. import catalog
from ..elf.binary import Binary
from ..errors import CannotCheck
from ..host import Host
from ..report import Skipped, Stage
from ..resolve.files import Disk, Files
from ..resolve.glibc import read_glibc
from ..resolve.linker import Linker
from ..resolve.loader import Loader, Process
from ..resolve.trace import Resolution, Search
from .planned import Plan, PlannedTarget
from .scene import Scene, Target
from .toolchain import Toolchain


@dataclass(frozen=True)
class Attempt:
    """One link or one load."""

    stage: Stage
    resolution: Resolution
    linker: Linker | None = None  # the one that links, or linked, the root
    doubt: str | None = None  # why a failure here is only likely

    @property
    def works(self) -> bool:
        """A driver that is missing at load does not count: builders often have none."""
        failed = self.resolution.failed
        if self.stage != "link":
            failed = [search for search in failed if not catalog.is_driver_library(search.name)]
        return not failed and not self.resolution.unbound


@dataclass
class Survey:
    scene: Scene
    disk: Disk
    planned: Mapping[str, PlannedTarget] = field(default_factory=dict)  # by target name
    attempts: list[Attempt] = field(default_factory=list)
    in_new_shell: list[Attempt] = field(default_factory=list)  # the loads without LD_LIBRARY_PATH
    checked: list[Stage] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    driver: Search | None = None

    def target_of(self, binary: Binary) -> Target | None:
        return self.planned[binary.target].target if binary.target else None


class Surveyor:
    """Holds what does not change between the scenes of one check."""

    def __init__(self, host: Host) -> None:
        self.disk = Disk()
        self._toolchain = Toolchain(host)
        self._glibc = cache(lambda machine, interpreter: read_glibc(host, machine, interpreter))

    def survey(self, scene: Scene) -> Survey:
        survey = Survey(scene, self.disk)
        if scene.targets:
            self._survey_build(survey)
        elif scene.roots:
            survey.attempts = list(self._open_roots(scene))
            survey.checked = ["load"]
        if "load" in survey.checked and survey.attempts:
            survey.driver = self.find(scene.host, "libcuda.so.1", survey.attempts[0].resolution.root)
        return survey

    def find(self, host: Host, name: str, like: Binary | None = None) -> Search:
        """The loader's search on behalf of a program with no search path of its own."""
        machine = like.machine if like else os.uname().machine
        program = Binary("/", machine, is_program=True, interpreter=like.interpreter if like else None)
        return self._loaders(host, Files(self.disk), {})(program).search(name, (program,), program)

    def _survey_build(self, survey: Survey) -> None:
        scene = survey.scene
        plan = Plan(scene, self._toolchain, self.disk, uses_inherited=False)
        survey.planned = {each.target.name: each for each in plan.targets.values()}
        survey.checked = ["compile", "link"]
        survey.attempts = self._links(plan)
        try:
            survey.attempts += self._loads(plan, scene.host)
            survey.checked.append("load")
            if scene.host.env.get("LD_LIBRARY_PATH"):
                survey.in_new_shell = self._loads(plan, scene.host.changed({"LD_LIBRARY_PATH": None}))
            survey.attempts += self._installs(plan, scene.host.changed({"LD_LIBRARY_PATH": None}))
            survey.checked.append("install")
        except CannotCheck as reason:
            survey.skipped += [Skipped(stage, str(reason)) for stage in ("load", "install")]
        if any(not attempt.works and attempt.stage != "install" for attempt in survey.attempts):
            self._doubt_what_inherited_libraries_save(survey)

    def _doubt_what_inherited_libraries_save(self, survey: Survey) -> None:
        plan = Plan(survey.scene, self._toolchain, self.disk, uses_inherited=True)
        attempts = self._links(plan) + (
            self._loads(plan, survey.scene.host) if "load" in survey.checked else []
        )
        doomed = {attempt.resolution.root.path for attempt in attempts if not attempt.works}
        doubt = "it works if the code also calls a library that its target only inherits"
        survey.attempts = [
            attempt if attempt.resolution.root.path in doomed else replace(attempt, doubt=doubt)
            for attempt in survey.attempts
        ]

    def _links(self, plan: Plan) -> list[Attempt]:
        return [
            Attempt("link", planned.linked.resolution, planned.linker, planned.doubt)
            for planned in plan.with_cuda()
        ]

    def _loaders(self, host: Host, files: Files, assumed: Mapping[str, Binary]) -> Callable[[Binary], Loader]:
        shared = cache(lambda machine, path: Loader(host, files, self._glibc(machine, path), assumed))
        return lambda root: shared(root.machine, root.interpreter)

    def _loads(self, plan: Plan, host: Host) -> list[Attempt]:
        """A target that is installed may be meant to find the project's own libraries only there."""
        built = [each.binary for each in plan.targets.values()]
        strict = self._loaders(host, plan.files, {})
        lenient = self._loaders(host, plan.files, {each.soname: each for each in built if each.soname})
        programs = [binary for binary in built if binary.is_program]
        attempts = []
        for planned in plan.load_roots():
            root = planned.binary
            if root.machine != os.uname().machine:
                raise CannotCheck(f"the build is for {root.machine}, so it will not run on this machine")
            attempt = _load((lenient if planned.target.install else strict)(root), root, programs)
            attempts.append(replace(attempt, linker=planned.linker, doubt=planned.doubt or attempt.doubt))
        return attempts

    def _installs(self, plan: Plan, host: Host) -> list[Attempt]:
        """The project's own libraries are taken as found: that is the install prefix's business."""
        files = Files(self.disk)
        final = {path: each.installed() for path, each in plan.targets.items()}
        for binary in final.values():
            files.plan(binary)
        loader_for = self._loaders(host, files, {each.soname: each for each in final.values() if each.soname})
        roots = [final[each.target.path] for each in plan.load_roots() if each.target.install]
        return [replace(_load(loader_for(root), root, []), stage="install") for root in roots]

    def _open_roots(self, scene: Scene) -> Iterator[Attempt]:
        files = Files(self.disk)
        loader_for = self._loaders(scene.host, files, {})
        binaries = {root.path: files.open(root.path) for root in scene.roots}
        programs = [each for each in binaries.values() if isinstance(each, Binary) and each.is_program]
        for root in scene.roots:
            binary, opener = binaries[root.path], root.opened_by and files.open(root.opened_by)
            assert isinstance(binary, Binary)
            if isinstance(opener, Binary):
                process = Process(loader_for(opener), opener)
                yield Attempt("load", process.dlopen(binary))
            else:
                yield _load(loader_for(binary), binary, programs)


def _load(loader: Loader, root: Binary, programs: list[Binary]) -> Attempt:
    """Start a program, or open a library whose host is unknown and may be one of `programs`."""
    if root.is_program:
        return Attempt("load", Process(loader, root).started)
    attempt = Attempt("load", Process(loader).dlopen(root))
    if attempt.works:
        return attempt
    if any(name.startswith(("libc10", "libtorch")) for name in root.needed):
        return replace(attempt, doubt="it may work after `import torch`, which loads libraries first")
    for program in programs:
        process = Process(loader, program)
        if Attempt("load", process.started).works and Attempt("load", process.dlopen(root)).works:
            return replace(attempt, doubt=f"it works when {program.title} opens it")
    return attempt
