"""Turns the calls of a build into the input of a check."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...architectures import GpuArch, from_nvcc_flags
from ...coverage import Item
from ...errors import CannotCheck
from ...inputs.code import Code, Compile
from ...inputs.model import Build, CheckInput, Sources, Target, places_files
from ...inputs.nvcc_from_env import with_nvcc_variables
from ...machine.compiler_arguments import host_compiler_in
from ...machine.machine import Machine
from ...machine.nvcc_architectures import built_architectures
from ...machine.nvcc_config import SHAPES_AN_EMPTY_KERNEL, NvccConfig, Route
from ...machine.nvcc_probe import NvccProbe
from ...machine.toolkits import find_nvcc, toolkit_around
from .calls import OBJECTS, Call
from .link_lines import host_link, soname_in, without_language
from .listing import Listing

_LIBRARY_FILE = re.compile(r"[^-].*\.(a|so[\d.]*)")
_FOR_THE_LINKER = re.compile(r"-[lL].*|--?shared|-Xlinker(=.*)?|--linker-options(=.*)?")
_FOR_THE_LINKER_WITH_A_VALUE = ("-l", "-L", "-Xlinker", "--linker-options")
Source = tuple[Call, str, str]  # the call that compiles it, its path and its language


def build_input(machine: Machine, listing: Listing, top: str) -> CheckInput:
    """Return the build whose main directory is `top`."""
    calls, skipped = _keep_first_nvcc(listing.calls, top)
    graph = _Graph(machine, top, calls)
    config = _nvcc_config(machine, calls, graph)
    compiler = NvccProbe(config, machine).toolkit if config else None
    others = (toolkit_around(machine, each.nvcc) for each in find_nvcc(machine))
    copies = any(map(places_files, listing.others))
    return CheckInput(
        machine,
        Build(
            code=tuple(graph.code),
            other_commands=tuple(listing.others),
            may_get_files=listing.may_get_files,
            compiler=compiler,
            directory=top if listing.may_get_files or copies else f"{top}/(build directory)",
            targets=tuple(graph.targets),
        ),
        toolkits=tuple(filter(None, [compiler, *others])),
        skipped=(*listing.skipped, *skipped, *graph.skipped),
        nvcc_config=config,
    )


class _Graph:
    """Follows the object files from their compiles into archives and links."""

    def __init__(self, machine: Machine, top: str, calls: Sequence[Call]) -> None:
        self._machine, self._top = machine, top
        self.targets: list[Target] = []
        self.code: list[Code] = []
        self.skipped: list[Item] = []
        self.owners: dict[Call, str] = {}
        self._archives: dict[str, Code] = {}
        self._device_links: dict[str, Call] = {}  # by the object file or archive that holds the result
        self._objects: dict[str, Source] = {}
        users: dict[Source, list[Call]] = {}
        incomplete = set()
        for call in calls:
            own = [(call, *each) for each in call.sources]
            if call.action == "compile":
                self._objects |= {call.object_of(each[1]): each for each in own}
                users |= {each: [] for each in own}
            if call.action in ("compile", "device code"):
                self.owners[call] = self._name(own[0][1])
            elif call.action == "device link":
                self._device_links[call.output] = call
            else:
                for source in *own, *(self._objects[each] for each in call.objects if each in self._objects):
                    users.setdefault(source, []).append(call)
                if any(each not in self._objects and each not in self._device_links for each in call.objects):
                    incomplete.add(call)
                if device_link := next(filter(None, map(self._device_links.get, call.objects)), None):
                    self._device_links[call.output] = device_link
        self._assemble(calls, users, incomplete)

    def _assemble(
        self, calls: Sequence[Call], users: dict[Source, list[Call]], incomplete: set[Call]
    ) -> None:
        """Build one Code for each archive, and one for each group of objects that go into the same links."""
        members: dict[str, list[Source]] = {}
        groups: dict[tuple[Call, ...], list[Source]] = {}
        for source, own in users.items():
            for archive in (each for each in own if each.action == "archive"):
                members.setdefault(archive.output, []).append(source)
            if (links := tuple(each for each in own if each.action == "link")) or not own:
                groups.setdefault(links, []).append(source)
            if own:
                self.owners[source[0]] = self._name(own[0].output)
        linked: dict[Call, list[Code]] = {}
        for index, (links, sources) in enumerate(groups.items()):
            self.code.append(self._code(f"objects {index + 1}", sources))
            for link in links:
                linked.setdefault(link, []).append(self.code[-1])
        for call in calls:
            if call.action == "archive":
                code = self._code(self._name(call.output), members.get(call.output, []))
                # `ar` keeps the members that an archive has already.
                is_complete = call not in incomplete and not os.path.exists(call.output)
                self._archives[call.output] = replace(code, archive=call.output, is_complete=is_complete)
            elif call.action == "link":
                own_code = linked.get(call, [])
                if call in incomplete:
                    name = f"other objects of {self._name(call.output)}"
                    own_code.append(Code(name, (), is_complete=False))
                    self.code.append(own_code[-1])
                self._add_link(call, own_code)
        self.code = list({each.name: each for each in (*self.code, *self._archives.values())}.values())

    def _name(self, path: str) -> str:
        return path.removeprefix(f"{self._top}/") if path.startswith(self._top) else os.path.basename(path)

    def _code(self, name: str, sources: Sequence[Source]) -> Code:
        alike: dict[Compile, list[str]] = {}
        for call, path, language in sources:
            flags = _compile_flags(call)
            key = Compile(self.owners[call], language, call.launcher, call.program, flags, call.directory, ())
            alike.setdefault(key, []).append(path)
        compiles = tuple(replace(key, sources=tuple(paths)) for key, paths in alike.items())
        return Code(name, compiles, optional=all(call.is_optional for call, _, _ in sources))

    def _add_link(self, call: Call, code: Sequence[Code]) -> None:
        name = self._name(call.output)
        if {"-r", "--relocatable-link"} & {*call.arguments}:
            return  # it writes an object file
        try:
            compiler, arguments = host_link(self._machine, call)
        except CannotCheck as reason:
            self.skipped.append(Item("link", "target", name, str(reason)))
            if "nvcc fatal" in str(reason) and not call.sources:  # the trial finds the flag that it refuses
                flags = tuple(each for each in call.flags if not _LIBRARY_FILE.fullmatch(each))
                command = Compile(name, "CUDA", (), call.program, flags, call.directory, ())
                self.code.append(Code(f"flags of {name}", (command,), optional=call.is_optional))
            return
        is_shared = bool({"-shared", "--shared"} & {*arguments})
        arguments = list(self._with_paths([x for x in arguments if x not in ("-shared", "--shared")], call))
        split = arguments.index(OBJECTS) if OBJECTS in arguments else 0
        archives = [self._archives[each] for each in arguments if each in self._archives]
        compiles = [each for part in (*code, *archives) for each in part.compiles]
        device_links = map(self._device_links.get, [call.output, *(each.archive for each in archives)])
        is_implicit = call.is_nvcc and not {"-nodlink", "--no-device-link"} & {*call.flags}
        device_link = next(filter(None, device_links), call if is_implicit else None)
        dlink = (device_link.program, *without_language(device_link.flags), "-dlink") if device_link else ()
        named = (each for each in call.arguments if each.startswith("-l") or _LIBRARY_FILE.fullmatch(each))
        self.targets = [each for each in self.targets if each.path != call.output]
        self.targets.append(
            Target(
                name=name,
                kind="shared" if is_shared else "program",
                path=call.output,
                soname=soname_in(arguments) if is_shared else None,
                language="CXX",
                compiler=(compiler,),
                directory=call.directory,
                flags=tuple(arguments[:split]),
                libraries=tuple(each for each in arguments[split:] if each != OBJECTS),
                names=frozenset(named),
                sources=tuple(dict.fromkeys(_sources(each, call.is_optional) for each in compiles)),
                optional=call.is_optional,
                code=tuple(each.name for each in code),
                device_link=dlink,
            )
        )

    def _with_paths(self, arguments: Sequence[str], call: Call) -> Iterator[str]:
        """Yield the arguments with absolute paths for library files, and for the build's own archives."""

        def absolute(path: str) -> str:
            return os.path.normpath(os.path.join(call.directory, path))

        pairs = list(itertools.pairwise(["", *arguments]))
        directories = [x.removeprefix("-L") for before, x in pairs if before == "-L" or x.startswith("-L")]
        planned = {each.path for each in self.targets} | self._archives.keys()
        for (before, word), following in zip(pairs, [*arguments[1:], ""], strict=False):
            if word == "-Xlinker" and absolute(following) in planned:
                continue  # Meson's way to name a library, which the compiler passes on just the same
            if word.startswith("-l") and self._archives:
                stems = (f"{each}/lib{word[2:]}" for each in directories if each)
                paths = (absolute(stem + suffix) for stem in stems for suffix in (".so", ".a"))
                found = next((each for each in paths if each in planned or os.path.exists(each)), "")
                yield found if found in self._archives else word
            elif _LIBRARY_FILE.fullmatch(word) and (before != "-Xlinker" or absolute(word) in planned):
                yield absolute(word)
            else:
                yield word


def _compile_flags(call: Call) -> tuple[str, ...]:
    """Return the flags of a compile, without those for the linker if the same call links."""
    if call.action == "compile":
        return call.flags
    return tuple(
        word
        for before, word in itertools.pairwise(("", *call.flags))
        if before not in _FOR_THE_LINKER_WITH_A_VALUE
        and (before == "-Xcompiler" or not (_is_for_the_linker(word) or _LIBRARY_FILE.fullmatch(word)))
    )


def _is_for_the_linker(word: str) -> bool:
    return bool(_FOR_THE_LINKER.fullmatch(word)) and word not in ("-lineinfo", "-ldir", "-lto")


def _sources(command: Compile, is_optional: bool) -> Sources:
    is_cuda = command.language == "CUDA"
    owner, flags = (command.owner, " ".join(command.flags)) if is_cuda else ("", "")
    return Sources(command.language, owner=owner, flags=flags, optional=is_optional)


def _keep_first_nvcc(calls: Sequence[Call], top: str) -> tuple[list[Call], list[Item]]:
    """Return the calls that use no nvcc but the first, and a skipped item for each of the others."""
    nvccs = {each.program: os.path.realpath(each.program) for each in calls if each.is_nvcc}
    first = next(iter(nvccs.values()), "")
    skipped = [
        Item(
            "compile" if each.sources else "link",
            "file",
            os.path.relpath(each.sources[0][0] if each.sources else each.output, top),
            f"it is built by {each.program}, and only one nvcc per build is checked",
        )
        for each in calls
        if nvccs.get(each.program, first) != first
    ]
    return [each for each in calls if nvccs.get(each.program, first) == first], skipped


def _nvcc_config(machine: Machine, calls: Sequence[Call], graph: _Graph) -> NvccConfig | None:
    nvcc_calls = sorted((each for each in calls if each.is_nvcc), key=lambda each: each.is_optional)
    if not nvcc_calls:
        return None
    with_cuda = [each for each in nvcc_calls if any(language == "CUDA" for _, language in each.sources)]
    flags = {each: with_nvcc_variables(machine, each.flags) for each in with_cuda or nvcc_calls}
    owners = {each: graph.owners.get(each) or os.path.basename(each.output) for each in flags}
    first, first_flags = next(iter(flags.items()))
    host_compiler = host_compiler_in(first_flags) or machine.env.get("NVCC_CCBIN")
    if host_compiler and "/" in host_compiler:
        host_compiler = os.path.join(first.directory, host_compiler)
    can_be_asked = with_cuda and machine.which(first.program)

    def architectures(own: Sequence[str]) -> Iterable[GpuArch]:
        if can_be_asked:
            return built_architectures(machine, first.program, host_compiler, own)
        return from_nvcc_flags(" ".join(own))

    asked = ((arch, owners[call]) for call, own in flags.items() for arch in architectures(own))
    return NvccConfig(
        first.program if "/" in first.program else None,
        host_compiler=host_compiler,
        flags=tuple(filter(SHAPES_AN_EMPTY_KERNEL.fullmatch, first.flags)),
        architectures=tuple(dict.fromkeys(asked)),
        targets=tuple(dict.fromkeys(owners[each] for each in with_cuda)),
        optional=frozenset(owners.values()) - {owners[each] for each in flags if not each.is_optional},
        native="warned" if any(re.search(r"-arch[= ]native", " ".join(x)) for x in flags.values()) else None,
        compiles=bool(with_cuda),
        required=not first.is_optional,
        routes=frozenset([Route.COMMAND]),
    )
