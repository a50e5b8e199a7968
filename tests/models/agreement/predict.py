"""What the models make of a world, in the form that observe.py gives."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

from observe import endings, entries, files_of

sys.path.append(str(Path(__file__).parents[2]))
from support.machine import SystemBelow


class Model:
    """`package` is the product, or a copy of it with one rule broken."""

    def __init__(self, package="cudaguard_build"):
        def module(name):
            return importlib.import_module(f"{package}.{name}")

        self.binary = module("formats.elf.binary")
        self.files, self.local, self.rooted, self.tree = map(
            module, ["machine.files", "platforms.local", "machine.rooted", "machine.tree"]
        )
        for name in "glibc", "loader", "link", "link_inputs", "linker_query", "ld_so_conf":
            setattr(self, name, module(f"platforms.linux.{name}"))
        self._tools = None

    def _machine(self, env, cwd, **fields):
        return replace(self.local.local_machine(env), cwd=cwd, **fields)

    def load(self, job):
        tree = job.chroot and self.tree.tree_on_disk(job.chroot)
        fs = self.rooted.RootedFileSystem(tree) if tree else SystemBelow(job.root)
        host = self._machine(job.env, job.cwd, fs=fs)
        files = self.files.Files(self.files.Disk(host))
        program = files.open(job.program)
        loader = self.loader.Loader(
            host, files, self.glibc.read_glibc(host, program.arch, program.interpreter)
        )
        process = self.loader.Process(loader, program)
        said, tried = {"starts": process.started.works}, list(_tried(process.started))
        if said["starts"]:
            said["opens"] = []
            for name, share in job.opens:
                opened = process.dlopen_name(name, program, share=share)
                said["opens"].append(opened.works)
                tried += _tried(opened)
            said["loaded"] = files_of(job, process.paths())
        return {**said, "searches": endings(job, tried)}

    def linked(self, job, flavour):
        host = self._machine(job.link_env, job.cwd)
        # The linkers are asked once for all worlds, so ld.so.conf has to be read again here.
        self._tools = self._tools or self.linker_query.LinkerQuery(
            self._machine({"PATH": job.env["PATH"]}, "/")
        )
        arguments = [f"-fuse-ld={flavour}", *job.link_arguments]
        linker, line = self._tools.link_command([job.compiler], arguments, job.cwd)
        if flavour == "bfd":
            linker = replace(linker, configured=self.ld_so_conf.configured_dirs(host, linker.sysroot))

        anchors = {f"cudnnAnchor{letter.upper()}" for letter in job.link_calls}

        def called(inputs):
            """Stands for the code, which the model cannot see. What is left in `anchors` is undefined."""
            used, taken = [], set()
            for found in inputs:
                own = set() if found.name in taken else set(filter(found.library.symbols.defines, anchors))
                anchors.difference_update(own)
                if own or flavour != "bfd" or not found.item.as_needed:
                    taken.add(found.name)
                used += [found] if own or found.name == "libc.so.6" else []
            return used

        output = self.binary.Binary(f"{job.cwd}/linked", linker.arch, target="linked")
        finder = self.link_inputs.InputFinder(linker, host, self.files.Files(self.files.Disk(host)))
        resolution = self.link.link(output, line, finder, called).resolution
        may_be_undefined = line.shared and "defs" not in line.keywords
        said = {"links": resolution.works and (may_be_undefined or not anchors)}
        if said["links"]:
            root = resolution.root
            met = (each.found or each.obstacle for each in resolution.searches)
            said["opened"] = files_of(job, [each.path for each in met if each])
            said["needed"] = [name for name in root.needed if "libcudnn_" in name]
            said["rpath"], said["runpath"] = entries(root.rpath), entries(root.runpath)
        return said


def _tried(resolution):
    """ld.so ends at the first failure. The model goes on, to tell of the others too."""
    for search in resolution.searches:
        is_searched = search.steps and str(search.rule) not in ("LD_PRELOAD", "full path")
        if is_searched and not search.earlier:
            yield search.name, [step.path for step in search.steps if step.path]
        if not search.found:
            return
