"""Runs the linker and loader models over a scene. The checks read the result."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from .. import catalog
from ..edits import ChangePackage, FileEdit, MakeLink
from ..elf.binary import Binary
from ..elf.device_code import has_device_code
from ..errors import CannotCheck
from ..host import Host
from ..report import Skipped, Stage
from ..resolve.files import Disk, Files
from ..resolve.glibc import read_glibc
from ..resolve.loader import Loader, Process
from ..resolve.trace import Search
from ..settings import Settings
from .attempt import Attempt
from .driver import NAME as DRIVER
from .driver import Driver
from .planned import Plan, PlannedTarget
from .python.imports import Importer, Imports, needs_torch
from .python.triton import Triton, read_triton
from .scene import Root, Scene, Target
from .toolchain import Toolchain


@dataclass
class Survey:
    scene: Scene
    disk: Disk
    settings: Settings
    planned: Mapping[str, PlannedTarget] = field(default_factory=dict)  # by target name
    attempts: list[Attempt] = field(default_factory=list)
    in_new_shell: list[Attempt] = field(default_factory=list)  # the loads without LD_LIBRARY_PATH
    checked: list[Stage] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    gaps: list[Skipped] = field(default_factory=list)  # whole parts that could not be judged
    driver: Driver | None = None  # None where this machine's is not the one to judge
    imports: Imports | None = None
    triton: Triton | None = None

    def target_of(self, binary: Binary) -> Target | None:
        planned = self.planned.get(binary.target or "")
        return planned.target if planned else None

    def uses_cuda(self) -> bool:
        return any(each.has_cuda for each in self.planned.values()) or any(
            map(involves_cuda, (binary for each in self.attempts for binary in each.resolution.binaries()))
        )


def involves_cuda(binary: Binary) -> bool:
    """One that has cudart linked in statically names no CUDA library."""
    names = (binary.soname or binary.title, *binary.needed)
    return any(map(catalog.is_cuda_library, names)) or "cuda" in binary.title or has_device_code(binary)


class Surveyor:
    """Holds what does not change between the scenes of one check."""

    def __init__(self, host: Host, settings: Settings) -> None:
        self.disk = Disk()
        self.settings = settings
        self._toolchain = Toolchain(host)
        self._glibc = cache(lambda machine, interpreter: read_glibc(host, machine, interpreter))

    def survey(self, scene: Scene) -> Survey:
        survey = Survey(scene, self.disk, self.settings)
        if scene.targets:
            self._survey_build(survey)
        if scene.roots or scene.python:
            self._survey_files(survey)
        self._survey_driver(survey)
        return survey

    def _survey_files(self, survey: Survey) -> None:
        scene = survey.scene
        files = _files_after(scene.changes, self.disk)
        loader_for = self._loaders(scene.host, files, {})
        roots = scene.roots
        if scene.python:
            importer = Importer(scene, files, loader_for)
            opened = {root: files.open(root.path) for root in roots if not root.opened_by}
            libraries = {
                root: each
                for root, each in opened.items()
                if isinstance(each, Binary) and not each.is_program
            }
            roots = tuple(root for root in roots if root not in libraries)
            for library in libraries.values():
                importer.play_file(library)
            if not scene.roots:
                importer.play_all()
                survey.triton = read_triton(
                    scene, files, self._glibc(os.uname().machine, None), self._toolchain
                )
            survey.imports = importer.result
            survey.attempts += importer.result.attempts
            survey.skipped += importer.result.skipped
        survey.attempts += _open_roots(roots, files, loader_for)
        survey.checked += [] if "load" in survey.checked else ["load"]

    def _survey_driver(self, survey: Survey) -> None:
        """cudart opens the driver by name, unless something that was loaded needs it outright."""
        scene = survey.scene
        if (scene.build_folder or scene.roots) and not survey.uses_cuda():
            return
        if self.settings.target_driver:
            survey.checked.append("run")
        elif "load" in survey.checked or not survey.scene.targets:
            loads = [attempt.resolution for attempt in survey.attempts if attempt.stage == "load"]
            needed = next(filter(None, (each.search_for(DRIVER) for each in loads)), None)
            search = needed or self.find(survey.scene.host, DRIVER, loads[0].root if loads else None)
            survey.driver = Driver(survey.scene.host, self.disk, search)
            if survey.driver.version:
                survey.checked.append("run")
            elif survey.driver.library:
                survey.skipped.append(
                    Skipped("driver-too-old", "this driver's files do not state its version")
                )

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


def _files_after(changes: Sequence[FileEdit], disk: Disk) -> Files:
    files = Files(disk)
    for change in changes:
        if isinstance(change, MakeLink):
            files.links[change.path] = change.target
        for path in change.libraries if isinstance(change, ChangePackage) else ():
            name = os.path.basename(path)
            files.plan(Binary(path, os.uname().machine, soname=name, target=name))
    return files


def _open_roots(
    roots: Sequence[Root], files: Files, loader_for: Callable[[Binary], Loader]
) -> Iterator[Attempt]:
    binaries = {root.path: files.open(root.path) for root in roots}
    programs = [each for each in binaries.values() if isinstance(each, Binary) and each.is_program]
    for root in roots:
        binary, opener = binaries[root.path], root.opened_by and files.open(root.opened_by)
        assert isinstance(binary, Binary)
        if isinstance(opener, Binary):
            yield Attempt("load", Process(loader_for(opener), opener).dlopen(binary))
        else:
            yield _load(loader_for(binary), binary, programs)


def _load(loader: Loader, root: Binary, programs: list[Binary]) -> Attempt:
    """Start a program, or open a library whose host is unknown and may be one of `programs`."""
    if root.is_program:
        return Attempt("load", Process(loader, root).started)
    attempt = Attempt("load", Process(loader).dlopen(root))
    if attempt.works:
        return attempt
    if needs_torch(root):
        return replace(attempt, doubt="it may work after `import torch`, which loads libraries first")
    for program in programs:
        process = Process(loader, program)
        if Attempt("load", process.started).works and Attempt("load", process.dlopen(root)).works:
            return replace(attempt, doubt=f"it works when {program.title} opens it")
    return attempt
