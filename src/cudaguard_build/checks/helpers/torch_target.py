"""Describes the environment that is checked to the planner of torch's installs."""

import re
from collections.abc import Iterator

from ...machine.machine import Machine
from ...machine.versions import Version, numbers
from ...python_env.environment import Environment
from ...python_env.project import project_of
from ...simulate.result import Simulation
from ...torch_family.planner import Target
from ...torch_family.releases import COMPANIONS, PYPI, index_in


def target_of(simulation: Simulation, python: Environment) -> Target:
    machine, project = simulation.machine, project_of(simulation.machine, python)
    majors = [each for each in machine.platform.lowest_driver if simulation.driver_runs(each, "torch")]
    is_free_threaded = re.search(r"3\d+t\b", python.suffix)
    urls = {name: project.indexes(name, python) for name in ("torch", *COMPANIONS)} if project else {}
    return Target(
        f"{machine.platform.name} {machine.arch}",
        "{}.{}".format(*python.version) + ("t" if is_free_threaded else ""),
        (python.version, *(project.supported_pythons if project else ())),
        min(_old_glibc(machine), default=()),
        tuple(filter(None, simulation.gpus() or ())),
        max(majors, default=10),
        {name: _index(own) for name, own in urls.items()},
    )


def _index(urls: list[str] | None) -> str | None:
    """Return the first of a project's indexes that is PyTorch's. Any other is taken for a mirror of PyPI."""
    if urls is None:
        return None
    first = next((each for each in urls if index_in(each) or "pytorch.org" in each), None)
    return index_in(first) if first else PYPI


def _old_glibc(machine: Machine) -> Iterator[Version]:
    """Yield glibc's version from the file's name, which had it until 2.34. No wheel needs a later one."""
    for directory in "/lib64", f"/lib/{machine.arch}-linux-gnu":
        if version := numbers(machine.fs.resolve(f"{directory}/libc.so.6").rpartition("/libc-")[2]):
            yield version
