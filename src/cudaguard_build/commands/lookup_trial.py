"""Distinguishes a fix for cuDNN or NCCL that the project ignores from one that uncovers another failure."""

from ..builds.cmake.lookups import named_in_errors
from ..builds.cmake.project import Project
from ..builds.cmake.rehearsal import ConfigureFailed
from ..checks import find_problems, toolkit_incomplete
from ..edits import NameLibrary
from ..errors import CannotCheck
from ..fixes.compiler_change import compiler_defines
from ..simulate.result import Simulation


def gets_past_lookups(project: Project, simulation: Simulation) -> bool:
    """Return whether a configure finds the missing libraries once they are named, whatever fails later."""
    config = simulation.input.nvcc_config
    if not config or not config.cmake.lookups:
        return False
    remedies = (x for each in find_problems(simulation, [toolkit_incomplete.CODE]) for x in each.remedies)
    if not (edits := next((each for each in remedies if isinstance(each[0], NameLibrary)), None)):
        return False
    defines = compiler_defines(project.machine, project.directory, edits)
    try:
        project.rehearse([f"-D{name}={value}" for name, value in defines.items()])
    except ConfigureFailed as error:
        return not any(named_in_errors(error.complaint, each.stem) for each in config.cmake.lookups)
    except CannotCheck:
        pass
    finally:
        project.rehearsal.undo_changes()
    return True
