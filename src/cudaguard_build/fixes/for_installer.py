"""Formats package changes for the tool that manages an environment, and says how to persist a variable."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ..checks.cuda_absent import cpu_only_torch
from ..edits import ChangePackage
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..python_env.environment import Environment
from ..python_env.installer import conda_command, pip_command, rebuild_command
from ..python_env.project import Project, is_conda, project_of
from ..report import Finding
from ..settings import Settings
from ..simulate.hooks import hook_for
from ..simulator import Simulator
from .apply import summary
from .plan import Command, FixPlan

_PIP_FLAGS = {
    "install": (),
    "alone": ("--no-deps",),
    "again": ("--force-reinstall", "--no-deps"),
    "upgrade": ("--upgrade",),
}
_DIR_OPTION = {"uv": "--project", "poetry": "--directory", "pixi": "--manifest-path"}
# These leave the environment alone. A sync would also remove what the user has added by hand.
_ONLY_IN_THE_MANIFEST = {"uv": ("--no-sync",), "poetry": ("--lock",), "pixi": ("--no-install", "--pypi")}
_RESTORE = {"uv": ("sync", "--inexact"), "poetry": ("install",)}


def install_commands(
    machine: Machine, python: Environment, changes: Sequence[ChangePackage]
) -> list[Command]:
    """Return the commands: removals first, then installs, then the packages that are built against those."""

    def install(name: str) -> Command:
        return pip_command(machine, python, "install", python.packages.get(name))

    project = project_of(machine, python)
    if project and any(each.index or each.specifier.startswith("===") for each in changes):
        raise CannotCheck("the project's manifest decides which package index is used")
    commands = list(_removals(machine, python, project, [each.name for each in changes if not each.version]))
    kept = [each for each in changes if each.version]
    if from_conda := [each for each in kept if each.how == "conda"]:
        specifications = [x.name + (x.specifier or f"={x.version}").removesuffix("=*") for x in from_conda]
        if project and project.tool == "pixi":
            commands.append((*_start(machine, project, "add"), *specifications))
        else:
            commands.append(conda_command(machine, python.prefix, *specifications))
    new = [each for each in kept if each.how in ("install", "alone")]
    commands += _in_project(machine, project, new) if project else with_pip(install, new)
    if project and project.environment != "default" and (new or from_conda):
        commands.append((*_start(machine, project, "install"), "--environment", project.environment))
    # A project's tool leaves these alone afterwards, since the locked version does not change.
    commands += with_pip(install, [each for each in kept if each.how == "again"])
    for package in (python.packages[each.name] for each in kept if each.how == "rebuild"):
        variables = hook_for(machine, package.name).rebuild_variables
        commands.append(rebuild_command(machine, python, package, variables))
    return commands


def replace_cpu_torch(
    machine: Machine, settings: Settings, python: Environment, effect: str
) -> tuple[Finding, FixPlan | None]:
    """Return the error for an environment's CPU-only torch, and the plan that installs a CUDA build.

    `effect` ends the message. Without a plan, the finding says what to do by hand.
    """
    simulation = Simulator(machine, settings).run(CheckInput(machine, python=python))
    problem = cpu_only_torch(simulation, "error", effect)
    for remedy in problem.remedies:
        with suppress(CannotCheck):
            commands = install_commands(machine, python, [x for x in remedy if isinstance(x, ChangePackage)])
            return problem.finding, FixPlan(remedy, summary(remedy), verified=(), commands=tuple(commands))
    return problem.finding, None


def _removals(
    machine: Machine, python: Environment, project: Project | None, names: list[str]
) -> Iterator[Command]:
    if project and (declared := list(filter(project.declares, names))):
        yield *_start(machine, project, "remove"), *_ONLY_IN_THE_MANIFEST[project.tool], *declared
    if names:
        yield *pip_command(machine, python, "uninstall", python.packages.get(names[0])), *names


def with_pip(start: Callable[[str], Command], changes: Sequence[ChangePackage]) -> Iterator[Command]:
    """Yield as few commands as the flags allow, so that the installer resolves the packages together.

    `start` returns the install command for a package's name.
    """
    by_flags: dict[Command, list[ChangePackage]] = {}
    for each in changes:
        flags = (*_PIP_FLAGS[each.how], *(["--index-url", each.index] if each.index else []))
        by_flags.setdefault(flags, []).append(each)
    for flags, alike in by_flags.items():
        yield *start(alike[0].name), *flags, *(each.requirement for each in alike)


def _in_project(machine: Machine, project: Project, changes: Sequence[ChangePackage]) -> Iterator[Command]:
    locked = {name: (version, version.partition("+")[0]) for name, version in project.locked.items()}
    is_locked = (each.version in locked.get(each.name, ()) and not each.extras for each in changes)
    if changes and all(is_locked):
        verb, *flags = _RESTORE[project.tool]
        yield *_start(machine, project, verb), *flags
    elif changes:
        if (options := project.add_options(each.name for each in changes)) is None:
            raise CannotCheck("one Poetry command cannot add packages from several sources")
        yield *_start(machine, project, "add"), *options, *(each.requirement for each in changes)


def _start(machine: Machine, project: Project, verb: str) -> Command:
    is_here = machine.fs.resolve(project.directory) == machine.fs.resolve(machine.cwd)
    return project.tool, verb, *(() if is_here else (_DIR_OPTION[project.tool], project.directory))


def where_variables_last(machine: Machine, python: Environment) -> str:
    """Return how to make a change to a variable permanent for this environment."""
    project = project_of(machine, python)
    if project and project.tool == "pixi":
        return f"set the variable under [activation.env] in {project.manifest}"
    if is_conda(python):
        return f"set the variable in {python.prefix}/etc/conda/activate.d/cuda.sh"
    if not machine.fs.exists(f"{python.prefix}/bin/activate"):
        return "set the variable in your shell's startup file"
    # A project tool's `run` command does not read the activate script.
    others = f", or in your shell's startup file for `{project.tool} run`" if project else ""
    return f"set the variable in {python.prefix}/bin/activate{others}"
