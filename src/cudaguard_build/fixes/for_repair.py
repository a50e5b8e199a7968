"""CUDAGUARD_MODE=REPAIR: edits that the module makes to this build, in place of a fix to paste."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence

from ..edits import FLAG_VARIABLES, Edit, LinkEdit, LinkKind
from ..errors import CannotCheck
from ..facts.cmake.folder import BuildFolder
from ..facts.cmake.project import Project
from ..facts.scene import Scene
from ..facts.toolkit import find_nvcc, is_wheels, toolkit_around
from ..host import Host
from ..report import Fix, Stage
from .apply import apply, linker_flags, summary

LINKED_TOOLKIT = "cudaguard-toolkit"  # in the build folder; CudaGuard.cmake knows this name too


class Repairer:
    """Adds linker flags to the targets. It changes no variable of the shell, and no toolkit."""

    def __init__(self, project: Project, scene: Scene) -> None:
        self._project = project
        self._scene = scene
        self.flags: dict[LinkKind, str] = {}
        self.repaired: Scene | None = None

    def scene_after(self, edits: Sequence[Edit]) -> Scene:
        if not self._project.can_rehearse or not all(isinstance(edit, LinkEdit) for edit in edits):
            raise CannotCheck("only search paths are repaired, and only where a rehearsal can check them")
        return apply(self._scene, edits)

    def spell(
        self, edits: Sequence[Edit], holds: Callable[[Scene], bool], stages: tuple[Stage, ...]
    ) -> Fix | None:
        flags = {kind: shlex.join(found) for kind in FLAG_VARIABLES if (found := linker_flags(edits, kind))}
        try:
            repaired = self._project.rehearse(repairs=flags)
        except CannotCheck:
            return None
        if not holds(repaired):
            return None
        self.flags, self.repaired = flags, repaired
        return Fix(summary(edits), stages, "")


def link_wheels(host: Host, folder: BuildFolder, variables: Mapping[str, str]) -> str | None:
    """Where the toolkit that the user chose is NVIDIA's wheels, link it in the build folder."""
    root = variables.get("CUDAToolkit_ROOT") or host.env.get("CUDAToolkit_ROOT")
    named = variables.get("CMAKE_CUDA_COMPILER", "").partition(";")[0] or host.env.get("CUDACXX")
    sightings = find_nvcc(host)
    chosen = (
        named or (root and f"{root}/bin/nvcc") or next((each.nvcc for each in sightings if each.usable), None)
    )
    # With no choice made, the wheels are taken only if there is no other toolkit to mean.
    nvcc = host.which(chosen) if chosen else sightings[0].nvcc if len(sightings) == 1 else None
    if not nvcc or not is_wheels(toolkit := toolkit_around(nvcc)):
        return None
    if root and os.path.realpath(root) != os.path.realpath(toolkit.root):
        return None
    from .link_toolkit import link_toolkit  # few configures need it, or what it imports

    link_toolkit(host, f"{folder.path}/{LINKED_TOOLKIT}", nvcc, ())
    return f"use the wheels in {toolkit.root} through links in {folder.path}/{LINKED_TOOLKIT}"
