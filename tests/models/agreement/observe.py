"""What the real ld.so and the real linkers make of a world, in the form that predict.py gives too."""

import os
import pickle
import re
import subprocess
import traceback
from dataclasses import dataclass, replace

from elftools.elf.elffile import ELFFile

FLAVOURS = ("bfd", "gold", "lld", "mold")
_OURS = "libcudnn_"


@dataclass(frozen=True)
class Job:
    """All that the real tools and the model are told."""

    program: str
    opens: tuple[tuple[str, bool], ...]
    env: dict[str, str]
    cwd: str
    compiler: str
    link_arguments: tuple[str, ...]
    link_calls: tuple[str, ...]
    root: str  # of the system that the program runs on
    emulator: str | None
    chroot: str | None = None  # the only place where the world exists, if any

    @property
    def link_env(self):
        """A preloaded library would go into the linker itself."""
        return {name: value for name, value in self.env.items() if name != "LD_PRELOAD"}


def job_for(world, builder):
    objects = [builder.object("main"), *(builder.object("call anchor", each) for each in world.link_calls)]
    is_native, machine = builder.is_native, builder.machine
    return Job(
        program=builder.build(world),
        opens=tuple((builder.real(name), share) for name, share in world.opens),
        env={"PATH": os.environ["PATH"], **{name: builder.real(value) for name, value in world.env.items()}},
        cwd=builder.real("@/cwd"),
        compiler=f"{builder.prefix}gcc",
        link_arguments=(*builder.options, *objects, *map(builder.real, world.link_arguments)),
        link_calls=world.link_calls,
        root="/" if is_native else f"/usr/{machine}-linux-gnu",
        emulator=None if is_native else f"qemu-{machine}",
    )


def _in_the_chroot(function):
    """Runs a function of a job in a child under the job's chroot, if it has one."""

    def wrapper(job, *arguments):
        if not job.chroot:
            return function(job, *arguments)
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                os.chroot(job.chroot)
                os.write(writer, pickle.dumps(function(replace(job, chroot=None), *arguments)))
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as answer:
            result = pickle.load(answer)
        os.waitpid(child, 0)
        return result

    return wrapper


@_in_the_chroot
def files_of(job, paths):
    """The world's own among `paths`, each as the real file."""
    real = (os.path.realpath(os.path.join(job.cwd, path)) for path in paths if _OURS in path)
    return sorted(set(real))


@_in_the_chroot
def endings(job, searches):
    """For each name with the paths that were tried for it, the file at which that search ended."""
    last = [(name, os.path.join(job.cwd, paths[-1] if paths else "none")) for name, paths in searches]
    return [(name, files_of(job, filter(os.path.exists, [path]))) for name, path in last if _OURS in name]


def entries(search_path):
    """ld.so ignores an entry that it has met before."""
    return list(dict.fromkeys(search_path.split(":"))) if search_path else []


@_in_the_chroot
def observe_load(job):
    done = _start(job, [("G" if share else "L") + name for name, share in job.opens])
    lines = done.stdout.splitlines()
    # libc is the program's first need, so the searches before it are those for LD_PRELOAD.
    searches = done.stderr.partition("find library=libc.so.6")[2].split("find library=")[1:]
    tried = [(each.split()[0], re.findall(r"trying file=(.*)", each)) for each in searches]
    seen = {"starts": "started" in lines, "searches": endings(job, tried)}
    if seen["starts"]:
        seen["opens"] = [line == "opened" for line in lines if line in ("opened", "refused")]
        if done.returncode:  # a cut file, or an assertion of ld.so, has ended the program
            seen["opens"].append(False)
        else:
            seen["loaded"] = files_of(job, [line.removeprefix("loaded ") for line in lines])
    return seen


def _start(job, arguments):
    env, argv = {**job.env, "LD_DEBUG": "libs"}, [job.program, *arguments]
    if job.emulator:  # its own loader must not see the variables
        assignments = [word for name, value in env.items() for word in ("-E", f"{name}={value}")]
        env, argv = {"PATH": env["PATH"]}, [job.emulator, "-L", job.root, *assignments, *argv]
    return subprocess.run(argv, env=env, cwd=job.cwd, capture_output=True, text=True, timeout=60)


def observe_link(job, flavour):
    """Also returns what the linker said."""
    output = f"{job.cwd}/linked-by-{flavour}"
    telling = {"bfd": "--verbose", "mold": "--trace,--no-fork"}.get(flavour, "--trace")
    argv = [job.compiler, f"-fuse-ld={flavour}", f"-Wl,{telling}", "-o", output, *job.link_arguments]
    done = subprocess.run(
        argv, env=job.link_env, cwd=job.cwd, capture_output=True, text=True, errors="replace", timeout=60
    )
    seen = {"links": done.returncode == 0}
    if seen["links"]:
        taken = r"^(?:attempt to open (?=\S+ succeeded)|found \S+ at )(\S+)" if flavour == "bfd" else r"\S+$"
        trace = done.stdout + (re.sub(r".*warning:.*", "", done.stderr) if flavour == "gold" else "")
        found = re.findall(taken, trace, re.MULTILINE)
        skipped = re.findall(r"skipping incompatible (\S+)", done.stderr)
        seen["opened"] = files_of(job, set(found).difference(skipped))
        with open(output, "rb") as file:
            tags = list(ELFFile(file).get_section_by_name(".dynamic").iter_tags())
        seen["needed"] = [tag.needed for tag in tags if _OURS in getattr(tag, "needed", "")]
        for name in "rpath", "runpath":
            seen[name] = entries(next((getattr(tag, name) for tag in tags if hasattr(tag, name)), None))
    return seen, done.stderr
