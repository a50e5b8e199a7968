"""Runs the models over a scene."""

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..edits import ChangePackage, FileEdit, MakeLink
from ..elf.binary import Binary
from ..elf.cuda import involves_cuda, needs_torch
from ..errors import CannotCheck
from ..host import Host
from ..inputs.model import Root, Scene
from ..report import Skipped
from ..resolve.files import Disk, Files
from ..resolve.loader import Process
from ..resolve.trace import Search
from ..settings import Settings
from ..system import driver
from ..system.linker_query import Toolchain
from ..system.nvcc_config import Examination
from .build import survey_build
from .hooks.triton import read_triton
from .imports import Importer
from .load import LoaderFor, Loads
from .outcome import Attempt
from .result import Survey
from .wheel import survey_wheel_file


class Surveyor:
    """Holds what does not change between the scenes of one check. Trial compiles go into `scratch`."""

    def __init__(self, host: Host, settings: Settings, scratch: str | None = None) -> None:
        self.disk = Disk()
        self._settings = settings
        self._scratch = scratch
        self._toolchain = Toolchain(host)
        self._loads = Loads(host, self.disk)
        self._examinations: dict[object, Examination] = {}

    def under(self, settings: Settings) -> "Surveyor":
        """Another, which shares what this one has read."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    def survey(self, scene: Scene) -> Survey:
        survey = Survey(scene, self.disk, self._settings)
        if scene.setup:
            self._examine(survey)
        if scene.targets:
            try:
                survey_build(survey, self._toolchain, self._loads)
            except CannotCheck as reason:
                survey.gaps.append(Skipped("link", str(reason)))
        for wheel in scene.wheel_files:
            survey_wheel_file(survey, wheel, self._loads)
        if scene.roots or scene.python:
            self._survey_files(survey)
        self._survey_driver(survey)
        return survey

    def find(self, host: Host, name: str, like: Binary | None = None) -> Search:
        """The loader's search on behalf of a program with no search path of its own."""
        machine = like.machine if like else os.uname().machine
        program = Binary("/", machine, is_program=True, interpreter=like.interpreter if like else None)
        return self._loads.loaders(host, Files(self.disk))(program).search(name, (program,), program)

    def _examine(self, survey: Survey) -> None:
        setup, host = survey.scene.setup, survey.scene.host
        assert setup
        key = (setup, *(host.env.get(name) for name in ("NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH")))
        examined = self._examinations.setdefault(key, Examination(setup, host, self._scratch))
        survey.examined = examined
        if setup.is_clang:
            reason = "clang compiles the CUDA sources, and only nvcc can be asked"
            survey.skipped += [
                Skipped(code, reason) for code in ("host-compiler", "parts-mismatch", "arch-unsupported")
            ]
        elif examined.toolkit:
            survey.checked.add("compile")

    def _survey_files(self, survey: Survey) -> None:
        scene = survey.scene
        files = _files_after(scene.changes, self.disk)
        loader_for = self._loads.loaders(scene.host, files)
        roots = list(scene.roots)
        if scene.python:
            importer = Importer(scene, files, loader_for)
            for root in scene.roots:
                library = files.open(root.path)
                if not isinstance(library, Binary) or library.is_program or root.opened_by:
                    continue
                if not root.only_if_cuda or needs_torch(library):
                    importer.play_file(library)
                    roots.remove(root)
            if not scene.roots and not scene.wheel_files:
                importer.play_all()
                glibc = self._loads.glibc(os.uname().machine, None)
                survey.triton = read_triton(scene, files, glibc, self._toolchain)
            survey.imports = importer.result
            survey.attempts += importer.result.attempts
            survey.skipped += importer.result.skipped
        survey.attempts += self._open_roots(roots, files, loader_for, survey)
        if survey.attempts or scene.python or scene.wheel_files:
            survey.checked.add("load")

    def _open_roots(
        self, roots: Sequence[Root], files: Files, loader_for: LoaderFor, survey: Survey
    ) -> Iterator[Attempt]:
        binaries = {root.path: files.open(root.path) for root in roots}
        programs = [each for each in binaries.values() if isinstance(each, Binary) and each.is_program]
        unrelated = 0
        for root in roots:
            binary, opener = binaries[root.path], root.opened_by and files.open(root.opened_by)
            assert isinstance(binary, Binary)
            try:
                if isinstance(opener, Binary):
                    attempt = Attempt("load", Process(loader_for(opener), opener).dlopen(binary))
                else:
                    attempt = self._loads.load(loader_for(binary), binary, programs)
            except CannotCheck as reason:
                record = survey.skipped if root.only_if_cuda else survey.gaps
                record.append(Skipped("load", f"{binary.title}: {reason}"))
                continue
            failed = {search.name for search in attempt.resolution.failed}
            if root.only_if_cuda and not _leads_to_cuda(attempt):
                unrelated += 1
            elif failed and failed <= root.neighbours and not binary.is_program:
                yield replace(attempt, doubt="the program that opens it may have loaded that already")
            else:
                yield attempt
        if unrelated:
            what = "programs and libraries that have nothing to do with CUDA"
            survey.skipped.append(Skipped("load", f"{what} were not judged: {unrelated}"))

    def _survey_driver(self, survey: Survey) -> None:
        """cudart opens the driver by name, unless something that was loaded needs it outright."""
        scene = survey.scene
        if not (scene.is_whole_machine or (scene.python and not scene.roots) or survey.uses_cuda()):
            return
        if self._settings.target_driver:
            survey.checked.add("run")
        elif "load" in survey.checked or not scene.targets:
            loads = [
                each.resolution for each in survey.attempts if each.stage != "link" and not each.optional
            ]
            needed = next(filter(None, (each.search_for(driver.NAME) for each in loads)), None)
            search = needed or self.find(scene.host, driver.NAME, loads[0].root if loads else None)
            survey.driver = driver.Driver(scene.host, self.disk, search)
            if survey.driver.version:
                survey.checked.add("run")
            elif survey.driver.library:
                survey.skipped.append(
                    Skipped("driver-too-old", "this driver's files do not state its version")
                )


def _leads_to_cuda(attempt: Attempt) -> bool:
    """A library that is not found can be told only by its name, as libggml-cuda.so can."""
    is_named_so = any("cuda" in search.name.lower() for search in attempt.resolution.failed)
    return is_named_so or any(map(involves_cuda, attempt.resolution.binaries()))


def _files_after(changes: Sequence[FileEdit], disk: Disk) -> Files:
    files = Files(disk)
    for change in changes:
        if isinstance(change, MakeLink):
            files.links[change.path] = change.target
        for path in change.libraries if isinstance(change, ChangePackage) else ():
            name = os.path.basename(path)
            files.plan(Binary(path, os.uname().machine, soname=name, target=name), aliases=False)
    return files
