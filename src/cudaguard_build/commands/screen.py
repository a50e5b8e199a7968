"""Clears a CMake build from its one real configure, where that is enough."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..checks import find_faults
from ..checks.helpers.protocol import Fault
from ..errors import CannotCheck
from ..host import list_folder
from ..inputs.cmake.predict.build import Prediction, predict
from ..inputs.cmake.predict.graph import Unsure
from ..inputs.cmake.project import Project
from ..inputs.model import Scene
from ..report import Skipped
from ..simulate.result import Survey
from ..simulate.simulator import Surveyor

_INSTALL_UNKNOWN = (
    "install rules were not read, and a library is found only through the build folder's RUNPATH"
)


class Screening(NamedTuple):
    cleared: Survey | None = None
    predicted: Scene | None = None  # of a build that is not cleared, where it could be worked out
    reason: str = ""  # why it is not


def screen(project: Project, surveyor: Surveyor) -> Screening:
    """A build is cleared only if it has no error or warning in any of the forms that it may take."""
    try:
        prediction = predict(project.folder, project.declared)
        scenes = [project.predicted_scene(targets, prediction.sources) for targets in prediction.orders]
        surveys = []
        for scene in scenes:
            survey = surveyor.survey(scene)
            faults = find_faults(survey)
            if serious := next((each for each in faults if each.finding.severity != "note"), None):
                return Screening(predicted=scene, reason=f"it seems to have the fault {serious.finding.code}")
            if reason := next(_loose_ends(survey, prediction), None):
                raise Unsure(reason)
            surveys.append((survey, faults))
    except (Unsure, CannotCheck) as reason:
        return Screening(reason=str(reason))
    survey = surveys[0][0]
    if not survey.scene.wheel and not all(_installs_anywhere(*each) for each in surveys):
        survey = replace(
            survey,
            attempts=[attempt for attempt in survey.attempts if attempt.stage != "install"],
            checked=survey.checked - {"install"},
            skipped=[*survey.skipped, Skipped("install", _INSTALL_UNKNOWN)],
        )
    return Screening(cleared=survey)


def _installs_anywhere(survey: Survey, faults: list[Fault]) -> bool:
    return not any(fault.finding.stage == "install" for fault in faults)


def _loose_ends(survey: Survey, prediction: Prediction) -> Iterator[str]:
    """Yield what a prediction has passed over, and what could make the real build differ."""
    host = survey.scene.host
    folders = [*host.entries("LD_LIBRARY_PATH"), *host.entries("LD_RUN_PATH")]
    for planned in survey.planned.values():
        name = planned.target.name
        for found in planned.linked.inputs if planned.has_cuda else ():
            if found.item.searched and not (found.item.implicit or found.library or found.archive):
                yield f"{name} links {found.item.name}, which is neither a target nor a library in sight"
            if found.library and not found.library.soname:
                yield f"{found.library.title} has no SONAME, so CMake may link it in another way"
        folders += [*planned.line.rpath, *planned.line.rpath_link]
        installed = planned.installed()
        for entry in (installed.runpath or installed.rpath or "").split(":") if survey.scene.wheel else ():
            if "$" in entry and entry.rstrip("/.") not in ("$ORIGIN", "${ORIGIN}"):
                yield f"where {entry} leads depends on where {name} is installed"
    # Targets that are alike were judged through one of them, but a search goes by each one's name.
    for folder in {host.absolute(each) for each in folders} - prediction.output_folders:
        for name in prediction.library_names.intersection(list_folder(folder)):
            yield f"{os.path.join(folder, name)} has the name of a library of this build"
