"""Check for truncated or corrupt programs and libraries among CUDA files."""

import os
from collections.abc import Iterator

from ..report import Evidence, Finding, Stage
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed, with_link_target

CODE = "file-damaged"
EXPLANATION = """\
A directory or wheel with CUDA files contains a truncated or corrupt program or library.

The usual cause is an interrupted download or copy, or a full disk. The file cannot load anywhere, so this is
an error even with `runtime = elsewhere`. Files for other processors, separate debug information and cubins
are not reported.

Download, copy or build the file again.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    files = list(simulation.damaged.values())
    if not files:
        return
    users = dict.fromkeys(
        outcome.resolution.root.title
        for outcome in simulation.outcomes
        if any(map(simulation.ends_at_damage, outcome.resolution.failed))
    )
    names = [os.path.basename(path) for path in simulation.damaged]
    links = _symlinks(simulation)
    evidence = []
    for path, file in list(simulation.damaged.items())[:3]:
        shown = with_link_target(simulation.machine, links.get(path, file.path), is_bad=True)
        evidence.append(Evidence("file", f"{shown} is {file.what}"))
    evidence += [Evidence("needed by", listed(list(users)))] if users else []
    stage: Stage = "load" if any(each.damaged for each in simulation.named.directories) else "install"
    found = Finding(
        CODE,
        "error",
        stage,
        f"{listed(names)} will not load: {'they are' if files[1:] else 'it is'} truncated or corrupt",
        tuple(evidence),
        symptom=files[0].loader_says,
        alternatives=(f"download, copy or build {listed(names)} again",),
        libraries=tuple(names),
        targets=tuple(users),
    )
    yield Problem(found, extent=len(files), is_shipped=True)


def _symlinks(simulation: Simulation) -> dict[str, str]:
    """Map unusable files to a symlink that leads to them, preferring one that the loader opens."""
    files = [each for directory in simulation.named.directories for each in directory.damaged]
    files += [x.obstacle for outcome in simulation.outcomes for x in outcome.resolution.failed if x.obstacle]
    return {simulation.disk.real_path(x.path): x.path for x in files if simulation.machine.fs.is_link(x.path)}
