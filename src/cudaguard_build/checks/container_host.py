"""Check that Docker and Podman can give a container a GPU."""

from collections.abc import Iterator

from ..machine.container_engines import ContainerHost
from ..report import Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.gpu_options import Obstacle, gpu_options

CODE = "container-host"
EXPLANATION = """\
Docker or Podman on this machine is not set up to give a container a GPU.

Both need the NVIDIA Container Toolkit. Docker's `--gpus` needs only its hook, but `--runtime=nvidia` also
needs an entry in `daemon.json`. Podman needs a CDI specification, and Docker 29.2 and later prefer one. That
file lists the driver's libraries by version, so it has to be generated again after a driver upgrade.

`probe` reads these files and runs no engine. It reports a note, because you may not need GPU containers.
Once a container has failed to start, this is an error.

The hint gives the commands to run. Most need root, so cudaguard has not tried them.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (host := simulation.input.container_host):
        return
    causes: dict[str, tuple[Obstacle, list[str], bool]] = {}
    for subject, obstacle, is_needed in _obstacles(host):
        known, subjects, was_needed = causes.get(obstacle.reason, (obstacle, [], False))
        # A restart has to follow the commands that change the configuration.
        commands = sorted(dict.fromkeys(known.commands + obstacle.commands), key=lambda x: "restart" in x)
        merged = known._replace(commands=tuple(commands))
        causes[obstacle.reason] = merged, [*subjects, subject], is_needed or was_needed
    for obstacle, subjects, is_needed in causes.values():
        who = " and ".join(dict.fromkeys(subjects))
        verb = "may be unable to" if obstacle.is_doubtful else "cannot"
        is_error = host.has_failed and is_needed
        finding = Finding(
            CODE,
            "error" if is_error else "note",
            "run",
            f"{who} {verb} give a container a GPU: {obstacle.reason}",
            alternatives=(obstacle.hint,),
            predicts_failure=obstacle.is_broken and not (obstacle.is_doubtful or is_error),
        )
        yield Problem(finding, is_doubtful=obstacle.is_doubtful)


def _obstacles(host: ContainerHost) -> Iterator[tuple[str, Obstacle, bool]]:
    """Yield each obstacle, with what it blocks and whether it can explain a container's failure."""
    for engine in host.engines:
        options = gpu_options(host, engine)
        for obstacle in filter(None, dict.fromkeys(options.values())):
            blocked = [option for option, x in options.items() if x and x.reason == obstacle.reason]
            is_whole = len(blocked) == len(options)
            if host.failed_option in options:
                is_needed = host.failed_option in blocked
            else:  # an option that was never set up is no problem beside one that works
                is_needed = obstacle.is_broken or obstacle.is_doubtful or all(options.values())
            yield (
                engine.name if is_whole else f"{engine.name} with {' or '.join(blocked)}",
                obstacle,
                is_needed,
            )
