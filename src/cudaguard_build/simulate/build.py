"""Links, loads and installs a build's targets on the models."""

import os
from dataclasses import replace

from ..elf.binary import Binary
from ..errors import CannotCheck
from ..host import Host
from ..inputs.model import Scene
from ..inputs.wheel import Wheel
from ..report import Skipped
from ..resolve.files import Files
from ..system.linker_query import Toolchain
from .link_plan import Plan
from .load import Loads
from .outcome import Attempt
from .result import Survey
from .wheel import load_installed


def survey_build(survey: Survey, toolchain: Toolchain, loads: Loads) -> None:
    scene = survey.scene
    new_shell = scene.host.changed({"LD_LIBRARY_PATH": None})
    plan = Plan(scene, toolchain, survey.disk, uses_inherited=False)
    survey.planned = {each.target.name: each for each in plan.targets.values()}
    survey.checked |= {"compile", "link"}
    survey.attempts = _links(plan)

    def run(plan: Plan, host: Host) -> list[Attempt]:
        foreign = [
            each.binary.machine for each in plan.with_cuda() if each.binary.machine != os.uname().machine
        ]
        if foreign:
            raise CannotCheck(f"the build is for {foreign[0]}, so it will not run on this machine")
        # Nobody runs the build folder of a wheel.
        if scene.wheel:
            return _in_wheel(survey, scene.wheel, plan, host, loads)
        return _in_place(scene, plan, host, loads)

    try:
        survey.attempts += run(plan, scene.host)
        survey.in_new_shell = run(plan, new_shell) if scene.host.env.get("LD_LIBRARY_PATH") else []
        installed = [] if scene.wheel else _installed(scene, plan, new_shell, loads)
        survey.attempts = [*_excused_by_bundling(scene, survey.attempts, installed), *installed]
        survey.checked |= {"load", "install"}
    except CannotCheck as reason:
        survey.skipped += [Skipped(stage, str(reason)) for stage in ("load", "install")]
    if any(not attempt.works and not attempt.optional for attempt in survey.attempts):
        plan = Plan(scene, toolchain, survey.disk, uses_inherited=True)
        attempts = _links(plan) + (run(plan, scene.host) if "load" in survey.checked else [])
        doomed = {attempt.resolution.root.path for attempt in attempts if not attempt.works}
        doubt = "it works if the code also calls a library that its target only inherits"
        survey.attempts = [
            each
            if each.optional or each.works or each.resolution.root.path in doomed
            else replace(each, doubt=doubt)
            for each in survey.attempts
        ]


def _links(plan: Plan) -> list[Attempt]:
    return [Attempt("link", each.linked.resolution, each.linker, each.doubt) for each in plan.with_cuda()]


def _by_soname(binaries: list[Binary]) -> dict[str, Binary]:
    return {binary.soname: binary for binary in binaries if binary.soname}


def _in_place(scene: Scene, plan: Plan, host: Host, loads: Loads) -> list[Attempt]:
    """A target that is installed may be meant to find the project's own libraries only there."""
    built = [each.binary for each in plan.targets.values()]
    strict, lenient = loads.loaders(host, plan.files), loads.loaders(host, plan.files, _by_soname(built))
    programs = [binary for binary in built if binary.is_program]
    attempts = []
    for planned in plan.load_roots():
        root = planned.binary
        loader_for = lenient if planned.target.install and scene.knows_installs else strict
        attempt = loads.load(loader_for(root), root, programs)
        attempts.append(replace(attempt, linker=planned.linker, doubt=planned.doubt or attempt.doubt))
    return attempts


def _installed(scene: Scene, plan: Plan, host: Host, loads: Loads) -> list[Attempt]:
    """The project's own libraries are taken as found: that is the install prefix's business."""
    files = Files(plan.files.disk)
    final = {path: each.installed() for path, each in plan.targets.items()}
    for binary in final.values():
        files.plan(binary)
    files.place(scene.bundled)
    loader_for = loads.loaders(host, files, _by_soname(list(final.values())))
    roots = [final[each.target.path] for each in plan.load_roots() if each.target.install]
    return [replace(loads.load(loader_for(root), root), stage="install", optional=True) for root in roots]


def _excused_by_bundling(scene: Scene, attempts: list[Attempt], installed: list[Attempt]) -> list[Attempt]:
    """What is installed beside copies of its CUDA libraries need not load in the build folder."""
    places = {os.path.normpath(place) for place, _ in scene.bundled}
    self_contained = {
        attempt.resolution.root.target
        for attempt in installed
        if attempt.works
        and any(os.path.normpath(each.path) in places for each in attempt.resolution.binaries())
    }
    doubt = "once installed it works, beside the CUDA libraries that the project installs with it"
    return [
        replace(each, doubt=doubt)
        if each.stage == "load" and each.resolution.root.target in self_contained
        else each
        for each in attempts
    ]


def _in_wheel(survey: Survey, wheel: Wheel, plan: Plan, host: Host, loads: Loads) -> list[Attempt]:
    installed = [each.installed() for each in plan.with_cuda() if each.target.install]
    binaries = [replace(binary, path=wheel.place(binary.path)) for binary in installed]
    others = _by_soname([each.binary for each in plan.targets.values() if not each.has_cuda])
    attempts = load_installed(wheel, binaries, others, host, loads, survey)
    return [replace(attempt, doubt=attempt.doubt or survey.scene.doubt) for attempt in attempts]
