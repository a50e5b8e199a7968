"""Checks a container image as NVIDIA's runtime would start it, without running anything in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO

from .. import catalog
from ..checks import find_problems
from ..coverage import Item, Weight
from ..errors import CannotCheck, InputError
from ..fixes.for_dockerfile import DockerfileBackend
from ..gpu_names import EXAMPLES, ONLY_ON_ARM
from ..images.config import variables
from ..images.requirements import lowest_branch, requirements
from ..images.runtime import PLATFORMS, machine_at_rest, started
from ..images.scripts import library_path_after
from ..images.sources import StoredImage, open_image
from ..images.survey import survey
from ..inputs.image import read_image
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..machine.versions import dotted, numbers
from ..report import GpuRow, ImageRow, Report
from ..settings import Settings
from ..simulate.gpu_code import gpu_code
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulator import Simulator
from .pipeline import not_checked, report_on
from .tables import file_library_rows, file_rows

_OPEN_FILES = 10_000


def probe_image(
    here: Machine,
    settings: Settings,
    source: str | IO[bytes],
    paths: Sequence[str],
    python: str | None,
    platform: str | None,
    more_env: Sequence[str],
) -> Report:
    """Check an image, or only the `paths` and the `python` in it. `more_env` has NAME=VALUE texts."""
    if not all(each.partition("=")[0] and "=" in each for each in more_env):
        raise InputError("--image-env expects NAME=VALUE")
    subject = source if isinstance(source, str) else "the image"
    # The image is where the programs will run, so no failure is excused as that of a build machine.
    settings = replace(settings, runtime="here", trial="never")
    try:
        if here.platform.name != "Linux":
            raise CannotCheck(f"--image is not supported on {here.platform.name}; use WSL")
        _allow_more_open_files()
        with open_image(source, platform) as image:
            if platform and not image.config.platform:
                raise InputError(f"--platform cannot be applied, because {subject} states none")
            env = {**image.config.env, **variables(more_env)}
            config = replace(image.config, env=env, knows_env=image.config.knows_env or bool(more_env))
            return _check(image._replace(config=config), settings, subject, paths, python)
    except CannotCheck as reason:
        return not_checked(subject, str(reason), here, settings)


def _allow_more_open_files() -> None:
    """Raise this process's soft limit. Each library that is loaded stays open, and an image has many."""
    import resource  # not available on Windows

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _check(
    image: StoredImage, settings: Settings, subject: str, paths: Sequence[str], python: str | None
) -> Report:
    at_rest = machine_at_rest(image, verbose=settings.verbose)
    simulator, found = Simulator(at_rest, settings), survey(at_rest)
    reason = "one platform is checked at a time; choose it with --platform"
    others = [
        Item("load", "environment", x, reason, Weight.MINOR, "unrelated") for x in image.other_platforms
    ]

    def input_for(machine: Machine, *, as_scripted: bool) -> CheckInput:
        container = started(machine, image.config, settings.target_driver)
        check_input = read_image(simulator.disk.of(container), image.config, found, paths, python)
        check_input = replace(check_input, skipped=(*check_input.skipped, *others))
        return (as_scripted and _with_the_scripts_path(check_input)) or check_input

    # A script's assignment may be conditional, so the image has to work both with and without it.
    plain = input_for(at_rest, as_scripted=False)
    scripted = _with_the_scripts_path(plain)
    simulation = simulator.run(scripted or plain)
    is_scripted = bool(scripted) and any(map(_depends_on_the_path, find_problems(simulation)))
    if scripted and not is_scripted:
        simulation = simulator.run(plain)
    backend = DockerfileBackend(at_rest, image.config, plain, partial(input_for, as_scripted=is_scripted))
    narrowed = ", ".join([*paths, *filter(None, [python])])
    report = report_on(f"{narrowed} in {subject}" if narrowed else subject, simulation, simulator, backend)
    return replace(
        report,
        image=_needs(simulation),
        files=tuple(file_rows(simulation, paths)),
        libraries=tuple(file_library_rows(simulation)),
    )


def _with_the_scripts_path(check_input: CheckInput) -> CheckInput | None:
    """Return the input under the LD_LIBRARY_PATH that the entry scripts set, if that is known."""
    machine, container = check_input.machine, check_input.container
    assert container
    value = library_path_after(container.launch, machine.env.get("LD_LIBRARY_PATH", ""))
    return (
        None if value is None else replace(check_input, machine=machine.changed({"LD_LIBRARY_PATH": value}))
    )


def _depends_on_the_path(problem: Problem) -> bool:
    return problem.finding.severity != "note" and bool(problem.finding.libraries)


def _needs(simulation: Simulation) -> ImageRow:
    machine, imports, container = simulation.machine, simulation.imports, simulation.input.container
    assert container
    major = max((major for _, major in simulation.majors()), default=None)
    loads = (each.resolution for each in simulation.outcomes if not (each.optional or each.package))
    releases = [simulation.release_of(binary) for each in loads for binary in each.binaries()]
    releases += [numbers(imports.built_for(run.package) or "") for run in imports.runs] if imports else []
    release = max((each[:2] for each in releases if each[:1] == (major,)), default=())
    drivers = [machine.platform.lowest_driver.get(major or 0, "")]
    drivers += (str(lowest_branch(each) or "") for each in requirements(machine.env))
    return ImageRow(
        platform=next((name for name, arch in PLATFORMS.items() if arch == machine.arch), machine.arch),
        entry_point=container.launch.first or None,
        cuda=major,
        release=dotted(release) if len(release) == 2 else None,
        lowest_driver=max(drivers, key=numbers) or None,
        gpus=_covered_gpus(simulation),
    )


def _covered_gpus(simulation: Simulation) -> tuple[GpuRow, ...] | None:
    """Return the GPUs on which all of the GPU code runs, or None if there is none."""
    codes = [each for each in gpu_code(simulation) if each.paths]

    def rows() -> Iterator[GpuRow]:
        for gpu, example in EXAMPLES.items():
            is_possible = gpu not in ONLY_ON_ARM or simulation.machine.arch == "aarch64"
            if is_possible and all(catalog.supports(each.major or 0, gpu) for each in codes):
                entries = [each.entry_for(gpu) for each in codes]
                if all(entries):
                    yield GpuRow(gpu, example, any(each and each.arch.is_ptx for each in entries))

    return tuple(rows()) if codes else None
