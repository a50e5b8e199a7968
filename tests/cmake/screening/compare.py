"""Configures a drawn project with the screen alone, and with a rehearsal."""

import shutil

from screening.draw import draw
from support import parts
from support.project import Project
from support.sandbox import Sandbox, findings
from support.world import World, fake_driver


class Bench:
    """One build folder serves all projects, so the compilers are detected once."""

    def __init__(self, home, toolkit, cmake, generator):
        self.sandbox, self.toolkit = Sandbox(home), toolkit
        self.sandbox.put_first("PATH", parts.cmake(cmake))
        self.project = Project(self.sandbox, toolkit, audits=False)
        self.project.generator = generator
        self.env = dict(self.sandbox.env)
        self.driver = fake_driver(home / "driver")
        world = World(home)
        for library in toolkit.glob("lib64/lib*.so*"):
            world.path(f"near/{library.name}").symlink_to(library)
        world.path("bad/libcudart.so.13").touch()
        world.library("bad/libother.so")
        world.library("vendor/libshadowed.so")
        world.library(
            "vendor/libvendor.so", "int cudaFree(); void *p = cudaFree;", toolkit / "lib64/libcudart.so"
        )
        self.places = {name: home / name for name in ("near", "bad", "vendor")}
        self.places |= {"toolkit": toolkit, "old": parts.cudart12(4)}

    def verdicts(self, seed):
        """Return whether the screen clears a project, and the rehearsal's findings or None."""
        drawing, project = draw(seed), self.project
        shutil.rmtree(project.source)
        world = World(project.source)
        for name in "k.cu", "a.cpp", "b.cpp", "c.c":
            world.path(name).touch()
        for folder, lines in drawing.lists.items():
            world.path(f"{folder}/CMakeLists.txt").write_text("\n".join(lines).format(**self.places) + "\n")
        registered = [self.toolkit / "lib64"] * drawing.is_registered + [self.driver] * drawing.has_driver
        self.sandbox.listed = self.sandbox.cached = registered
        self.sandbox.env = self.env | {
            name: value.format(**self.places) for name, value in drawing.env.items()
        }
        # WARN spares the rehearsals of a fix. A trial would find that the empty sources call no library.
        project.defines |= drawing.defines | {"CUDAGUARD_MODE": "WARN", "CUDAGUARD_TRIAL": "never"}
        found = []
        for setting in "never", "always":
            done = project.configure(f"-DCUDAGUARD_REHEARSE={setting}")
            assert "internal error" not in done.stderr, f"seed {seed}: {done.stderr}"
            found.append(findings(project.report))
        screened, rehearsed = found
        is_judged = not any(code == "not-checked" for _, code, _ in rehearsed)
        return not screened, rehearsed if is_judged else None


def tally(bench, seeds):
    """Return the seeds of each outcome."""
    outcomes = {"cleared": [], "sent on": [], "faulty": [], "not judged": [], "wrongly cleared": []}
    for seed in seeds:
        is_cleared, rehearsed = bench.verdicts(seed)
        if rehearsed is None:
            outcome = "not judged"
        elif rehearsed:
            outcome = "wrongly cleared" if is_cleared else "faulty"
        else:
            outcome = "cleared" if is_cleared else "sent on"
        outcomes[outcome].append(seed)
    return outcomes
