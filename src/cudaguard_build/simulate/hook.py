"""What a module of `hooks` can say about its package."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..coverage import Weight
from ..host import Host
from ..python_env.extensions import Extension
from ..report import Stage
from .interpreter import Interpreter


class ImportContext(NamedTuple):
    host: Host
    extensions: Sequence[Extension]  # of the whole environment
    start: Interpreter  # that has imported nothing
    after_torch: Interpreter | None  # None where there is no torch that imports
    torch_cuda: str | None  # the release that torch was built for


class BlindSpot(NamedTuple):
    """Something that a package does with CUDA, and that is not simulated."""

    stage: Stage
    reason: str
    weight: Weight = Weight.ESSENTIAL


class Hook(NamedTuple):
    names: str  # a pattern for the canonical names of its distributions
    simulate: Callable[[ImportContext], Iterable[Interpreter]] | None = None  # yields each action's run
    modules: tuple[str, ...] = ()  # top-level ones, whose extension modules are not imported one by one
    blind_spot: BlindSpot | None = None
    rebuild_command: Callable[[Sequence[str]], str] | None = None  # with CUDA, and these CMake options
    rebuild_variables: tuple[str, ...] = ()  # without which an installer does not build it from source
